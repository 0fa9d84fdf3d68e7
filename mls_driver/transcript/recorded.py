"""One whole run of a transcript, in bounded memory however long it is."""

import marshal
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from mls_driver.transcript.records import Record

MAX_LINE = 256 << 20  # characters in one record
_IN_MEMORY = 8 << 20


class Shelf:
    """A temporary file for records that have to wait. It goes when nothing refers to it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def put(self, record: Record) -> tuple[int, int]:
        return self._file.seek(0, 2), self._file.write(marshal.dumps(record))

    def get(self, offset: int, size: int) -> Record:
        self._file.seek(offset)
        record: Record = marshal.loads(self._file.read(size))
        return record


class Steps:
    """Step records, which can be read any number of times. Large runs keep them on disk."""

    def __init__(self, shelf: Shelf | None = None) -> None:
        self._shelf = shelf
        self._places: list[tuple[int, int]] = []
        self._held: list[Record] = []
        self._size = 0

    def add(self, step: Record, size: int = 0) -> None:
        self._held.append(step)
        self._size += size
        if self._shelf or self._size > _IN_MEMORY:
            self._shelf = self._shelf or Shelf()
            self._places += map(self._shelf.put, self._held)
            self._held = []

    def __iter__(self) -> Iterator[Record]:
        if self._shelf:
            for place in self._places:
                yield self._shelf.get(*place)
        yield from self._held


@dataclass
class RecordedRun:
    run: Record
    steps: Iterable[Record]  # can be iterated again
    result: Record
    # The line of the run record, of each step and of the result. Empty if it is from no file.
    lines: Sequence[int] = ()
    by_call: bool = False  # each step is one RPC, as the Go runner records no steps

    def shelve(self, shelf: Shelf) -> None:
        """Moves the steps out of memory."""
        steps = Steps(shelf)
        for step in self.steps:
            steps.add(step)
        self.steps = steps
