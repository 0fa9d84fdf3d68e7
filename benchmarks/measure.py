"""The time and memory of a whole command."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

DRIVER = [sys.executable, "-m", "mls_driver"]
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float  # with its worker processes, without servers that it did not start
    megabytes: float  # the peak of its largest process
    failed: bool  # exit status 1: a failure or a difference
    servers_cpu: float = 0.0  # of those that the benchmark launched for it

    @property
    def remark(self) -> str:
        return " (exit 1)" if self.failed else ""


def measure(command: Sequence[object]) -> Cost:
    """Run the command with its output thrown away. Exits if it could not do its work."""
    words = list(map(str, command))
    with tempfile.TemporaryFile() as log:
        began = time.perf_counter()
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        said = log.read().decode(errors="replace")
    if process.returncode not in (0, 1) or "Traceback (most recent" in said:
        sys.exit(f"{' '.join(words)}\nended with status {process.returncode}:\n{said[-2000:]}")
    cpu = usage.ru_utime + usage.ru_stime
    return Cost(seconds, cpu, usage.ru_maxrss * _RSS_UNIT / 1e6, process.returncode == 1)


def in_turn(commands: Iterable[Sequence[object]]) -> Cost:
    costs = [measure(command) for command in commands]
    return Cost(
        sum(cost.seconds for cost in costs),
        sum(cost.cpu for cost in costs),
        max(cost.megabytes for cost in costs),
        any(cost.failed for cost in costs),
    )


def table_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table_head(*titles: str) -> None:
    table_row(*titles)
    table_row(*["---"] * len(titles))
