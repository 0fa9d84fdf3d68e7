"""Records as JSON Lines, and a place for a run's lines to wait for their turn."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from mls_driver.transcript.records import Record
from mls_driver.transcript.repeats import elide, restore

_IN_MEMORY = 256 * 1024


def encode(record: Mapping[str, Any]) -> bytes:
    """One line. It is ASCII, so no name can act on a terminal or depend on the locale."""
    record = elide(record)
    with suppress(UnicodeEncodeError):  # half of a surrogate pair
        line = msgspec.json.encode(record)
        if line.isascii() and b"\x7f" not in line:
            return line + b"\n"
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"  # slower, but it escapes


def decode(line: bytes | str) -> Any:
    """The inverse of `encode`. The record's shape is not checked."""
    try:
        return restore(msgspec.json.decode(line))
    except (msgspec.DecodeError, UnicodeEncodeError):
        # The standard parser takes half of a surrogate pair, and says more about an error.
        return restore(json.loads(line))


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
        return map(decode, self.lines())

    def discard(self) -> None:
        if self._path:
            os.unlink(self._path)
        self._path, self._lines = "", []
