"""Settings for a process that does nothing but one command. The Python API does not make them."""

import gc
import sys

from mls_driver.clients.polling import prefer_direct_polling


def collect_rarely() -> None:
    """Before the imports, which make many objects and no garbage."""
    gc.set_threshold(20_000)


def tune_start() -> None:
    """The first thing that a command or a worker does."""
    collect_rarely()
    prefer_direct_polling()


def tune_process(calls_servers: bool) -> None:
    """After the imports, and before a job."""
    gc.freeze()  # what is loaded stays, so need not be scanned again
    collect_rarely()
    if calls_servers:
        # A thread whose reply has come may hold a server's only turn, and must not wait Python's
        # usual 5 ms behind a thread that computes.
        sys.setswitchinterval(0.0005)
