"""Ctrl-C and its like, for a program that asks for them to be handled here."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

# For this long after the first signal, the job may tidy up undisturbed. A signal that comes later
# ends the process at once, and its servers and workers follow by themselves.
TIDY_SECONDS = 3.0


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, SIGTERM or SIGHUP. The argument is the signal's number."""


class _Handler:
    def __init__(self) -> None:
        self.deferring = 0  # how many `uninterrupted` blocks are open
        self.deferred: int | None = None
        self._first: float | None = None

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self._first is not None:
            if time.monotonic() - self._first > TIDY_SECONDS:
                os._exit(128 + number)
            return
        self._first = time.monotonic()
        if not self.deferring:
            raise Interrupted(number)
        self.deferred = number


def handle_signals() -> None:
    """From now on, a signal raises `Interrupted`, unless the parent process had it ignored."""
    handler = _Handler()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off a signal until the block is done, so that nothing is left half done."""
    handlers = map(signal.getsignal, (signal.SIGINT, signal.SIGTERM))
    handler = next((found for found in handlers if isinstance(found, _Handler)), None)
    if handler is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    handler.deferring += 1
    try:
        yield
    finally:
        handler.deferring -= 1
    if handler.deferred and not handler.deferring:
        number, handler.deferred = handler.deferred, None
        raise Interrupted(number)
