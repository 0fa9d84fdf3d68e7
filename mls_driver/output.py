"""The one way to write a file. What is stored there stays whole until what replaces it is whole."""

import errno
import gzip
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from pathlib import Path
from typing import BinaryIO, cast

from mls_driver.errors import InputError
from mls_driver.text import printable, unzipped


class FileKind(Enum):
    TRANSCRIPT = "a transcript"
    GO_OUTPUT = "the Go runner's output"
    SCRIPT = "a script file"
    HARNESS = "a harness file"
    BASELINE = "a baseline"
    PROFILES = "a file of profiles"
    VECTORS = "a file of test vectors"
    OTHER = "something else"  # reports and text, which no command reads


# The sign that comes first in a file of JSON tells its kind. The file is not parsed, since a
# script file with a syntax error is no less worth keeping.
_SIGNS = {
    FileKind.OTHER: r'"format"\s*:\s*"mls-report/',
    FileKind.TRANSCRIPT: r'"type"\s*:\s*"header"|"format"\s*:\s*"mls-transcript/',
    FileKind.GO_OUTPUT: r'"scripts"\s*:\s*\{\s*"[^"]*"\s*:\s*\[\s*\{\s*'
    r'"(?:cipher_suite|actors|encrypt_flag|transcript)"\s*:',
    FileKind.SCRIPT: r'"scripts"\s*:\s*\{|"action"\s*:',
    FileKind.HARNESS: r'"groups"\s*:\s*\{',
    FileKind.BASELINE: r'"known"\s*:\s*\[',
    FileKind.PROFILES: r'"profiles"\s*:\s*\{',
    FileKind.VECTORS: r"\A\s*\[\s*\{",
}
_SIGN = re.compile("|".join(f"(?P<{kind.name}>{sign})" for kind, sign in _SIGNS.items()))
_HEAD = 1 << 18  # the bytes in which a sign is looked for
_GZIP_LEVEL = 3  # hex hardly packs better at the slower levels


def is_stdout(path: Path | None) -> bool:
    return path is None or str(path) == "-"


def check_output(
    path: Path | None, inputs: Iterable[str | Path] = (), writes: FileKind = FileKind.OTHER
) -> None:
    """Refuse, before any work is done, a file that cannot be written or must not be replaced.

    `inputs` are the other files of the command, and `writes` is what it would put at `path`.
    """
    if path is None or is_stdout(path):
        return
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file to write")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"{path}: permission denied")
    if any(_same_file(path, other) for other in inputs):
        raise InputError(f"{path}: is also an input, and would be overwritten")
    stored = kind_of(path)
    if stored not in (writes, FileKind.OTHER):
        raise InputError(
            f"{path}: is {stored.value}, and would be overwritten;"
            " name another file for the output, or delete this one first"
        )


def kind_of(path: Path) -> FileKind:
    if not path.is_file() or _is_stream(path):
        return FileKind.OTHER
    try:
        with path.open("rb") as file:
            head = unzipped(file).read(_HEAD)
    except OSError as error:
        problem = error.strerror or error
        raise InputError(f"{path}: cannot tell what would be overwritten: {problem}") from None
    text = head.decode(json.detect_encoding(head), errors="replace")
    if not text.lstrip().startswith(("{", "[", "//", "/*")):
        return FileKind.OTHER
    sign = _SIGN.search(text)
    return FileKind[sign.lastgroup] if sign and sign.lastgroup else FileKind.OTHER


def _same_file(path: Path, other: str | Path) -> bool:
    if not path.exists():  # such as a baseline that the same job is to write
        return os.path.realpath(path) == os.path.realpath(other)
    return path.is_file() and os.path.exists(other) and path.samefile(other)


def _is_stream(path: Path) -> bool:
    """Whether it is a device, a pipe, or a name for a file that the shell has opened."""
    if path.exists() and not path.is_file():
        return True
    return os.path.abspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/"))


def write_lines(stream: BinaryIO, lines: Iterable[str]) -> None:
    stream.writelines(f"{line}\n".encode() for line in lines)


@contextmanager
def open_output(path: Path | None, live: bool = False) -> Iterator[BinaryIO]:
    """A stream to the file, which is gzipped if its name ends in `.gz`; None or `-` is stdout.

    The file changes in one step when the block ends, and not at all if the block raises.

    `live` is for a job's transcript, of which a part is worth having. A new file then grows as it
    is written. A stored one is still replaced only by a whole job: after Ctrl-C, the part goes to
    a file beside it.
    """
    if path is None or is_stdout(path):
        yield sys.stdout.buffer
        return
    try:
        with _opened(path, live) as file:
            if path.suffix.lower() != ".gz":
                yield file
                return
            with gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) as packed:
                yield cast(BinaryIO, packed)
    except OSError as error:
        error.filename = error.filename or str(path)  # a failed write names no file
        raise


@contextmanager
def _opened(path: Path, live: bool) -> Iterator[BinaryIO]:
    if _is_stream(path):
        with path.open("wb") as file:
            yield file
        return
    target = Path(os.path.realpath(path))  # a symbolic link stays one
    new = None
    if live:
        with suppress(FileExistsError):  # of two jobs with one output, only one creates it
            new = target.open("xb")
    with new or _drafted(target, live) as stream:
        yield stream


@contextmanager
def _drafted(target: Path, keep_part: bool) -> Iterator[BinaryIO]:
    folder = target.parent if os.access(target.parent, os.W_OK) else Path(tempfile.gettempdir())
    draft = folder / f".{target.name[:40]}.{os.urandom(6).hex()}.tmp"
    try:
        with draft.open("xb") as file:
            with suppress(OSError):  # a transcript that holds secrets may have been kept private
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
    except KeyboardInterrupt:
        if keep_part:
            _keep_part(draft, target)
        raise
    else:
        _move(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _move(draft: Path, target: Path) -> None:
    if draft.parent != target.parent:
        shutil.copyfile(draft, target)  # only the file can be written, not its folder
        return
    try:
        draft.replace(target)
    except OSError as error:
        if error.errno == errno.EBUSY:  # the file alone is mounted into a container
            shutil.copyfile(draft, target)
            return
        # Windows replaces no file that another program has open.
        kept = _set_aside(draft, target, "new")
        problem = f"{target}: cannot be replaced ({error.strerror}); the output is in {kept}"
        raise InputError(problem) from None


def _keep_part(draft: Path, target: Path) -> None:
    with suppress(OSError):
        if target.stat().st_size == 0:
            _move(draft, target)
            return
        kept = _set_aside(draft, target, "partial")
        print(printable(f"{target} is unchanged; the unfinished job is in {kept}"), file=sys.stderr)


def _set_aside(draft: Path, target: Path, mark: str) -> Path:
    """Gives the draft a name that is free, and that a pattern such as `*.jsonl` does not match."""
    kept, number = draft.with_name(f"{target.name}.{mark}"), 1
    while kept.exists():
        number += 1
        kept = draft.with_name(f"{target.name}.{mark}{number}")
    return draft.rename(kept)
