"""Records as JSON Lines, and a place for a run's lines to wait for their turn."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

from mls_driver.transcript.records import Record
from mls_driver.transcript.repeats import elide, restore

_IN_MEMORY = 256 * 1024
_encoder = json.JSONEncoder(separators=(",", ":"), check_circular=False)


def encode(record: Mapping[str, Any]) -> bytes:
    """One line. It is ASCII, so no name can act on a terminal or depend on the locale."""
    return _encoder.encode(elide(record)).encode() + b"\n"


class Spool:
    """Encoded records. Given a folder, it moves them there once they are large.

    It holds no open file, so it can be pickled.
    """

    def __init__(self, folder: str | None = None) -> None:
        self._folder = folder
        self._path = ""
        self._lines: list[bytes] = []
        self._size = 0

    def add(self, record: Mapping[str, Any]) -> None:
        self._lines.append(encode(record))
        self._size += len(self._lines[-1])
        if self._folder and self._size > _IN_MEMORY:
            self._path = self._path or os.path.join(self._folder, os.urandom(12).hex())
            with open(self._path, "ab") as file:
                file.writelines(self._lines)
            self._lines, self._size = [], 0

    def lines(self) -> Iterator[bytes]:
        if self._path:
            with open(self._path, "rb") as file:
                yield from file
        yield from self._lines

    def __iter__(self) -> Iterator[Record]:
        return (restore(json.loads(line)) for line in self.lines())

    def discard(self) -> None:
        if self._path:
            os.unlink(self._path)
        self._path, self._lines = "", []
