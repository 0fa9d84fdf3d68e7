"""Where a command writes: standard output, or a file that is safe until there is something new."""

import os
import sys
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
    if path.is_file() and any(os.path.exists(other) and path.samefile(other) for other in inputs):
        raise InputError(f"{path}: is also an input, and would be overwritten")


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
