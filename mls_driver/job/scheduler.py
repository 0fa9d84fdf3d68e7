"""Runs a plan on as many cores and servers as there are, and hands back outcomes in plan order."""

import gc
import sys
import tempfile
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from itertools import tee

from mls_driver.job.parallel import cores, map_processes, map_threads
from mls_driver.job.perform import Outcome, perform, skipped
from mls_driver.run.case import Options, Run
from mls_driver.run.plan import Plan, Planned

# An RPC costs a server a millisecond or two, so this many runs hide a round trip of 10 ms.
IN_FLIGHT = 16
# In steps and actors. Below the first, a whole plan ends sooner than workers could start. From
# the second on, one run holds enough memory that it should not be one of sixteen.
TINY_PLAN = 100
LARGE_RUN = 500


def schedule(
    plan: Plan, options: Options, jobs: int | None = None
) -> Generator[tuple[Planned, Outcome], None, None]:
    """An outcome's steps can be read until the next outcome is asked for."""
    gc.freeze()  # what is loaded stays, so need not be scanned again, or copied after a fork
    gc.set_threshold(20_000)
    ahead, behind = tee(plan)
    with tempfile.TemporaryDirectory(prefix="mls-driver-", ignore_cleanup_errors=True) as folder:
        in_process = all(client.in_process for client in plan.clients.values())
        strategy = _on_cores if in_process else _on_threads
        with closing(strategy(plan, ahead, options, jobs, folder)) as outcomes:
            for outcome, planned in zip(outcomes, behind, strict=True):
                if planned.job.name:
                    outcome.run["configuration"] = planned.job.name
                yield planned, outcome
                outcome.steps.discard()


def _on_cores(
    plan: Plan, runs: Iterator[Planned], options: Options, jobs: int | None, folder: str
) -> Generator[Outcome, None, None]:
    # The workers inherit the scripts, and get a run with an empty one in its place.
    scripts = {id(script): script for job in plan.jobs for script in job.scripts}

    def pack(planned: Planned) -> tuple[Run, int, str]:
        script = planned.run.script
        stub = replace(script, steps=(), actors=())
        return replace(planned.run, script=stub), id(script), planned.skip

    def work(task: tuple[Run, int, str]) -> Outcome:
        stub, script, skip = task
        run = replace(stub, script=scripts[script])
        return skipped(run, skip) if skip else perform(run, plan.clients, options, folder)

    workers = min(jobs or cores(), len(plan))
    if workers < 2 or plan.steps < TINY_PLAN:
        yield from map(work, map(pack, runs))
    else:
        yield from map_processes(work, map(pack, runs), workers)


def _on_threads(
    plan: Plan, runs: Iterator[Planned], options: Options, jobs: int | None, folder: str
) -> Generator[Outcome, None, None]:
    cancel = threading.Event()
    few = threading.Semaphore(jobs or cores())

    def work(planned: Planned) -> Outcome:
        run = planned.run
        if planned.skip:
            return skipped(run, planned.skip)
        large = len(run.script.steps) + len(run.script.actors) >= LARGE_RUN
        with few if large else nullcontext():
            return perform(run, plan.clients, options, folder, cancel)

    with _quick_turns():
        yield from map_threads(work, runs, jobs or max(IN_FLIGHT, 2 * cores()), cancel)


@contextmanager
def _quick_turns() -> Iterator[None]:
    """A thread whose reply has come may hold a server's only turn, and must not wait Python's
    usual 5 ms behind a thread that computes."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(0.0005)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)
