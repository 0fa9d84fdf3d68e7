"""One run as a task, and the records that come of it."""

from collections.abc import Collection, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Self, cast

from mls_driver.clients.base import Client
from mls_driver.clients.incident import Cancelled
from mls_driver.job.task import Task, TaskContext, own_defect
from mls_driver.run.case import Options, Run
from mls_driver.run.interpreter import execute, run_record
from mls_driver.transcript.findings import parts
from mls_driver.transcript.records import Record
from mls_driver.transcript.writer import Spool

LARGE_RUN = 500  # in steps and actors


@dataclass
class Outcome:
    """The records of one run."""

    run: Record
    steps: Spool
    result: Record


@dataclass(frozen=True)
class RunTask(Task[Outcome]):
    run: Run
    options: Options

    @property
    def labels(self) -> Collection[str]:
        return dict.fromkeys(self.run.actors.values())

    @property
    def makes_signers(self) -> bool:
        return any(step.signer for step in self.run.script.steps)

    @property
    def is_large(self) -> bool:
        return len(self.run.script.steps) + len(self.run.script.actors) >= LARGE_RUN

    def verdicts(self, value: Outcome) -> Collection[str]:
        return {part["verdict"] for part in parts(value.result)}

    def skipped(self, reason: str) -> Outcome:
        result = {"type": "result", "run": self.run.number, "verdict": "skip", "message": reason}
        return Outcome(run_record(self.run), Spool(), result)

    def reseeded(self, offset: int) -> Self:
        return replace(self, options=replace(self.options, seed=self.options.seed + offset))

    def perform(self, context: TaskContext) -> Outcome:
        outcome = Outcome(run_record(self.run), Spool(context.folder), {})
        records = execute(self.run, context.clients, self.options)
        try:
            with closing(cast(Generator[Record, None, None], records)):
                for record in records:
                    if context.cancel.is_set():
                        raise Cancelled
                    if record["type"] == "step":
                        outcome.steps.add(record)
                    elif record["type"] == "run":
                        outcome.run = record
                    elif record["type"] == "result":
                        outcome.result = record
        except Exception as error:
            outcome.result = {"type": "result", "run": self.run.number, **own_defect(error)}
        return outcome


def perform(run: Run, clients: Mapping[str, Client], options: Options) -> Outcome:
    """One run on this thread, with none of the engine's care for servers that break."""
    return RunTask(run, options).perform(TaskContext(clients))
