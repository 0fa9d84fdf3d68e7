"""The runs of a plan as work for the loop."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from mls_driver.job.baseline import Place
from mls_driver.job.perform import Outcome, RunTask
from mls_driver.job.task import Attempt
from mls_driver.job.work import Item, Work
from mls_driver.job.workload import Workload
from mls_driver.run.case import Options, Run
from mls_driver.run.plan import Plan, Planned


class RunItem(Item):
    def __init__(self, planned: Planned, options: Options) -> None:
        self.planned, self._options = planned, options
        self.baseline, self.key = planned.job.baseline, planned.key

    def do(self, attempt: Attempt) -> Sequence[Outcome]:
        return [self.outcome_of(self.planned.run, attempt)]

    def outcome_of(self, run: Run, attempt: Attempt) -> Outcome:
        planned = self.planned
        task = RunTask(run, self._options)
        outcome = task.skipped(planned.skip) if planned.skip else attempt(task)
        if planned.job.name:
            outcome.run["configuration"] = planned.job.name
        return outcome


def run_work(workload: Workload, plan: Plan, options: Options, fail_fast: bool = False) -> Work:
    def cases(baseline: Path | None) -> Iterator[str] | None:
        # Without a client, the others meet in other casts, so entries may match nothing today.
        if any(client.absent for client in plan.clients.values()):
            return None
        return chain(_run_keys(plan, baseline), _trial_keys(plan))

    return Work(
        workload.header(plan.clients, options, fail_fast),
        (_named(RunItem(planned, options)) for planned in plan),
        len(plan),
        plan.steps * len(plan) / plan.total,
        plan.clients,
        workload.specs,
        workload.baselines,
        cases,
    )


def _named(item: RunItem) -> RunItem:
    """Which casts a plan has depends on its clients, but it has each of them alone."""
    run = item.planned.run
    if len(set(run.actors.values())) == 1:
        item.place = Place("run_scripts", f"{run.script.config}/{run.script.name}")
    return item


def _run_keys(plan: Plan, baseline: Path | None) -> Iterator[str]:
    for planned in plan.unfiltered():
        if baseline in (None, planned.job.baseline):
            yield planned.key


def _trial_keys(plan: Plan) -> Iterator[str]:
    """One baseline serves all commands. The catalogue is loaded only if an entry is left over."""
    from mls_driver.job.trials import every_key

    yield from every_key(plan.clients)
