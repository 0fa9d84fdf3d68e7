import os
import subprocess
import sys
import time
from contextlib import closing
from itertools import count, islice

import pytest

from mls_driver.job.parallel import AHEAD, map_threads
from tests.driving import ROOT


def test_threads_keep_the_order_and_do_not_run_far_ahead():
    taken = count()

    def work(item):
        time.sleep(0.05 if item == 0 else 0)
        return -item

    with closing(map_threads(work, taken, 3)) as results:
        assert list(islice(results, 5)) == [0, -1, -2, -3, -4]
    assert next(taken) <= 5 + 3 * AHEAD


def forked(code):
    """In a process of its own, since this one may have used gRPC, which forbids a fork."""
    opening = "import os, time, itertools\nfrom mls_driver.job.parallel import *\n"
    command = [sys.executable, "-c", opening + code]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, cwd=ROOT)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
class TestProcesses:
    def test_order_and_bounded_lead(self):
        done = forked(
            "taken = itertools.count()\n"
            "work = lambda n: (time.sleep(0.3 * (n == 0)), n, os.getpid())\n"
            "found = list(itertools.islice(map_processes(work, taken, 2), 10))\n"
            "print([n for _, n, _ in found] == list(range(10)), len({p for *_, p in found}),"
            " next(taken) <= 12 + 2 * AHEAD)"
        )
        assert done.stdout == "True 2 True\n"

    def test_an_exception_reaches_the_caller(self):
        done = forked("list(map_processes(lambda n: 1 / n, [1, 0], 2))")
        assert "ZeroDivisionError" in done.stderr

    def test_a_dead_worker_is_reported(self):
        done = forked("list(map_processes(lambda n: os._exit(1), [1, 2], 2))")
        assert "it died" in done.stderr
