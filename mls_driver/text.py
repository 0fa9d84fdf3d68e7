"""Text from users and clients: reading it from files, and showing it safely."""

import gzip
import io
import json
import zlib
from pathlib import Path
from typing import Any

from mls_driver.errors import InputError

FILE_BYTES = 128 << 20
_NO_MEMORY = "there is not enough memory to read the file"


def printable(text: str) -> str:
    """`text` on one line, with every character that a terminal could act on escaped."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def clipped(text: str, length: int) -> str:
    return f"{text[:length]}..." if len(text) > length else text


def unzipped(file: io.BufferedReader) -> io.BufferedReader:
    """`file`, or its content if it is gzipped. A gzip stream that is cut short just ends."""
    if file.peek(2).startswith(b"\x1f\x8b"):
        return io.BufferedReader(_Unzipped(file), 1 << 16)
    return file


class _Unzipped(io.RawIOBase):
    def __init__(self, file: io.BufferedReader) -> None:
        self._gzip = gzip.GzipFile(fileobj=file, mode="rb")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._gzip.readinto1(buffer)
        except EOFError:
            return 0
        except (gzip.BadGzipFile, zlib.error) as error:
            raise OSError(f"the gzip data is damaged ({error})") from None


def read_json(path: str | Path, *, limit: int = FILE_BYTES, **options: Any) -> Any:
    """The JSON value in a file of at most `limit` bytes. `options` go to `json.loads`."""
    try:
        with open(path, "rb") as file:
            data = _read_at_most(unzipped(file), limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except ValueError as error:  # a name that no file can have
        raise InputError(f"{path}: {error}") from None
    except MemoryError:
        raise InputError(f"{path}: {_NO_MEMORY}") from None
    if len(data) > limit:
        raise InputError(f"{path}: the file is larger than the limit of {limit >> 20} MiB")
    return parse_json(data, path, **options)


def parse_json(data: str | bytearray, path: str | Path, **options: Any) -> Any:
    """The JSON value in `data`. A message about it names `path`."""
    try:
        return json.loads(data, **options)
    except json.JSONDecodeError as error:
        problem = _syntax_problem(error)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = f"line {line}: this is not {error.encoding.upper()} text; save the file as UTF-8"
    except RecursionError:
        problem = "lists and objects are nested too deeply"
    except MemoryError:
        problem = _NO_MEMORY
    except ValueError as error:
        problem = str(error).partition(";")[0]  # what follows is advice for Python programmers
    raise InputError(f"{path}: {problem}")


def _read_at_most(file: io.BufferedReader, limit: int) -> bytearray:
    """In pieces, because one read would first set aside memory for the whole limit."""
    data = bytearray()
    while piece := file.read(min(1 << 20, limit - len(data))):
        data += piece
    return data


def _syntax_problem(error: json.JSONDecodeError) -> str:
    """Where the JSON breaks, and why, in terms of the mistakes that people make."""
    text, at = error.doc, error.pos
    before, rest = text[:at].rstrip(), text[at:].lstrip(" \t\r\n")
    if not before and not rest:
        return "the file is empty"
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    if error.msg.startswith(("Expecting", "Extra", "Illegal")):
        if before.endswith(",") and rest.startswith(("]", "}")):
            at, cause = len(before) - 1, "JSON allows no trailing comma"
        elif "trailing comma" in error.msg:
            cause = "JSON allows no trailing comma"
        elif rest.startswith(("//", "/*", "#")):
            cause = 'JSON has no comments; use a "comment" key'
        elif rest.startswith(tuple("'\u2018\u2019\u201c\u201d")):
            cause = "JSON needs straight double quotes"
        elif error.msg.startswith("Extra") and rest.startswith('{"type":'):
            cause = "this is a transcript, which diff, audit, report and run --expect read"
        elif not rest:
            cause = "the file ends before its last list or object is closed"
        elif not rest[0].isprintable():
            cause = f"JSON does not allow the character U+{ord(rest[0]):04X} here"
        else:
            cause += f", found {rest[:20].splitlines()[0]!r}"
    line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
    return f"line {line}, column {column}: {cause}"
