"""Lets one run of a process compute at a time, from one reply to its next wait.

Python runs one thread at a time anyway, but changes threads at every signature, key exchange and
gRPC operation. With a dozen runs ready, those changes cost a quarter of the driver's CPU.

The lock guards no data. A run that waits too long for it goes on without it, so a thread that
blocks while it holds the lock can delay the others but not stop them.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
_PATIENCE = 0.1  # seconds

_lock = threading.Lock()


class _Thread(threading.local):
    in_run = False
    holds = False


_this = _Thread()


@contextmanager
def held() -> Iterator[None]:
    """For the length of a run."""
    outer, _this.in_run = _this.in_run, True
    try:
        _acquire()
        yield
    finally:
        _this.in_run = outer
        _release()


def released_for(wait: Callable[[], T]) -> T:
    _release()
    try:
        return wait()
    finally:
        _acquire()


def _acquire() -> None:
    if _this.in_run and not _this.holds:
        _this.holds = _lock.acquire(timeout=_PATIENCE)


def _release() -> None:
    if _this.holds:
        _this.holds = False
        _lock.release()
