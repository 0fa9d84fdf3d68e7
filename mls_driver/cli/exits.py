"""How every command ends on bad input, a signal, a closed pipe or a full disk."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from mls_driver.errors import InputError
from mls_driver.job.signals import Interrupted, handle_signals
from mls_driver.text import printable

_BROKEN_PIPE = 141  # as a shell shows a death by SIGPIPE
_OUT_OF_MEMORY = "out of memory; a job needs less with --jobs 1, or with smaller groups"


@contextmanager
def clean_exit(bad_input: int = 2) -> Iterator[None]:
    """Turn what can go wrong around a command into one line and an exit status."""
    handle_signals()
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
        _exit(_BROKEN_PIPE)
    except OSError as error:
        if error.errno == errno.ENOMEM:
            _exit(bad_input, _OUT_OF_MEMORY)
        _exit(bad_input, f"{error.filename or 'output'}: {error.strerror or error}")
    except MemoryError:
        _exit(bad_input, _OUT_OF_MEMORY)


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
