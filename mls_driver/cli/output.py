"""Where a command writes: standard output, or a file that is safe until there is something new."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mls_driver.errors import InputError


def check_output(path: Path | None, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse, before any work is done, a file that cannot be written or that is also an input."""
    if path is None or str(path) == "-":
        return
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file to write")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"{path}: permission denied")
    if any(_same_file(path, other) for other in inputs):
        raise InputError(f"{path}: is also an input, and would be overwritten")


def _same_file(path: Path, other: str | Path) -> bool:
    if not path.exists():  # such as a baseline that the same job is to write
        return os.path.realpath(path) == os.path.realpath(other)
    return path.is_file() and os.path.exists(other) and path.samefile(other)


def write_lines(stream: BinaryIO, lines: Iterable[str]) -> None:
    stream.writelines(f"{line}\n".encode() for line in lines)


@contextmanager
def open_output(path: Path | None) -> Iterator[BinaryIO]:
    """The file, emptied; standard output for None or `-`.

    Enter only when nothing can keep the work from starting any more.
    """
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
        return
    try:
        with path.open("wb") as stream:
            yield stream
    except OSError as error:
        error.filename = error.filename or str(path)  # a failed write names no file
        raise


@contextmanager
def staged_output(path: Path | None) -> Iterator[BinaryIO]:
    """For work that reads its input as it writes: the file changes only if the block succeeds."""
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
        return
    with tempfile.TemporaryFile() as staged:
        yield staged
        staged.seek(0)
        with open_output(path) as stream:
            shutil.copyfileobj(staged, stream)
