"""How every command ends on bad input, a signal, a closed pipe or a full disk."""

import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import NoReturn

from mls_driver.errors import InputError
from mls_driver.text import printable


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, SIGTERM or SIGHUP. The argument is the signal's number."""


_deferred: list[int] | None = None


def _on_signal(number: int, frame: FrameType | None) -> None:
    if _deferred == []:  # a second signal does not wait
        _deferred.append(number)
    else:
        raise Interrupted(number)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off a signal until the block is done, so that no record is left half written."""
    global _deferred
    outer, _deferred = _deferred, []
    try:
        yield
    finally:
        arrived, _deferred = _deferred, outer
    if arrived:
        _on_signal(arrived[0], None)


@contextmanager
def clean_exit(bad_input: int = 2) -> Iterator[None]:
    """Turn what can go wrong around a command into one line and an exit status."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _on_signal)
    _prepare_streams()
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except InputError as error:
        _exit(bad_input, *error.problems)
    except Interrupted as interruption:
        _exit(128 + interruption.args[0], "interrupted")
    except BrokenPipeError:
        _exit(128 + signal.SIGPIPE)
    except OSError as error:
        _exit(bad_input, f"{error.filename or 'output'}: {error.strerror or error}")
    except MemoryError:
        _exit(bad_input, "out of memory")


def _prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # the shell closed it
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names outside the locale's range


def _exit(status: int, *lines: str) -> NoReturn:
    with suppress(OSError):
        for line in lines:
            print(printable(line), file=sys.stderr)
    # Python flushes again as it exits, and would complain about whatever could not be written.
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)
