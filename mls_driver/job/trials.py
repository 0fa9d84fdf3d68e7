"""Faults as work for the loop: each fault is one item, with its trials against every client."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Self

from mls_driver.clients.base import Client
from mls_driver.clients.spec import ClientSpec
from mls_driver.errors import InputError
from mls_driver.faults.catalogue import FAULTS
from mls_driver.faults.fault import Fault
from mls_driver.faults.trial import Bench, Result, Setting
from mls_driver.job.grading import dissenters
from mls_driver.job.summary import Summary
from mls_driver.job.task import Attempt, Context, Task
from mls_driver.job.work import Item, Row, Sink, Work
from mls_driver.mls.rules import Level
from mls_driver.mls.suites import SUITES
from mls_driver.run.case import Options
from mls_driver.transcript.records import Record
from mls_driver.transcript.rerun import fault_command

HANDSHAKES = ("public", "private")
TRIAL_COST = 8  # in steps

Settings = Callable[[Fault, Client], Sequence[Setting]]
"""Chooses the trials of a fault against a client."""


def describe(fault: Fault) -> Record:
    """A fault's entry in the catalogue."""
    return {
        "fault": fault.id,
        "rule": fault.rule.id,
        "section": fault.section,
        "level": fault.level.value,
        "kind": fault.kind,
        "summary": fault.summary,
        "expected": fault.expected,
        **({"reason": fault.reason} if fault.reason else {}),
    }


@dataclass(frozen=True)
class Scope:
    """The trials of the `faults` command. Empty values leave the choice to the default."""

    suites: tuple[int, ...] = ()
    handshake: str = ""

    def settings(self, fault: Fault, client: Client) -> list[Setting]:
        """A check is the same code in every suite, so most faults take the client's first."""
        suites = [s for s in client.suites if s in SUITES and s in (self.suites or SUITES)]
        if not self.suites and not fault.every_suite:
            del suites[1:]
        asked = (self.handshake,) if self.handshake in HANDSHAKES else HANDSHAKES
        modes = [mode for mode in asked if fault.recipe.handshake in ("", mode)]
        if not fault.recipe.framed:
            del modes[1:]
        return [Setting(*pair) for pair in product(suites, modes)]

    def check(self, clients: Mapping[str, Client]) -> None:
        usable = {s for c in clients.values() for s in SUITES if c.absent or s in c.suites}
        if missing := sorted(set(self.suites) - usable):
            have = ", ".join(map(str, sorted(usable))) or "none"
            raise InputError(
                *(f"suite {s}: the suites that can be tested are {have}" for s in missing)
            )


@dataclass(frozen=True)
class TrialTask(Task[Record]):
    """Its value is the trial's fault record."""

    fault: str
    label: str
    setting: Setting
    options: Options
    strict: bool

    @property
    def labels(self) -> Collection[str]:
        return [self.label]

    def verdicts(self, value: Record) -> Collection[str]:
        return [value["verdict"]]

    def caused_crash(self, value: Record) -> bool:
        """A crash on valid traffic may be the late effect of an earlier trial."""
        return bool(value["outcome"] == "crashed")

    def skipped(self, reason: str) -> Record:
        return _skipped(FAULTS[self.fault], self.label, reason)

    def reseeded(self, offset: int) -> Self:
        return replace(self, options=replace(self.options, seed=self.options.seed + offset))

    def perform(self, context: Context) -> Record:
        fault, key = FAULTS[self.fault], (Bench, self.label, self.options.seed)
        if key not in context.kept:
            context.kept[key] = Bench(context.clients[self.label], self.options.seed)
        result: Result = context.kept[key].run(fault, self.setting)
        binding = fault.level is Level.MUST or self.strict
        verdict = "fail" if binding and result.outcome != fault.expected else "pass"
        if result.outcome == "unsupported":
            verdict = "unsupported"
        details = {"message": result.message, "log": result.log, "packet": result.packet.hex()}
        return {
            "type": "fault",
            **describe(fault),
            "client": self.label,
            "outcome": result.outcome,
            "verdict": "error" if result.broke else verdict,
            **self.setting._asdict(),
            **{key: value for key, value in details.items() if value},
        }


def _skipped(fault: Fault, label: str, reason: str) -> Record:
    skip = {"outcome": "skip", "verdict": "skip", "message": reason}
    return {"type": "fault", **describe(fault), "client": label, **skip}


@dataclass
class FaultItem(Item):
    fault: Fault
    clients: Sequence[Client]
    settings: Settings
    header: Record
    options: Options
    baseline: Path | None = None

    def do(self, attempt: Attempt) -> Sequence[Row]:
        return [Row([self._cell(client, attempt) for client in self.clients])]

    def _cell(self, client: Client, attempt: Attempt) -> dict[str, Record]:
        fault, label, trials = self.fault, client.label, {}
        for setting in self.settings(fault, client):
            record = attempt(
                TrialTask(fault.id, label, setting, self.options, self.header["strict"])
            )
            if "suite" in record:
                record["rerun"] = fault_command(self.header, record)
            trials[_key(fault.id, setting, label)] = record
        return trials or {"": _skipped(fault, label, self._why_none(client))}

    def _why_none(self, client: Client) -> str:
        if client.absent:
            return f"{client.label} is optional and absent: {client.absent}"
        if mode := self.fault.recipe.handshake:
            return f"it takes {mode} handshakes and a shared cipher suite"
        return "no shared cipher suite"


def _key(fault_id: str, setting: Setting, label: str) -> str:
    return f"{fault_id}/{setting.suite}/{setting.handshake}/{label}"


def every_key(clients: Mapping[str, Client]) -> Iterator[str]:
    """The name that a baseline has for each trial that there could be."""
    settings = [Setting(*pair) for pair in product(SUITES, HANDSHAKES)]
    return (_key(*case) for case in product(FAULTS, settings, clients))


def fault_work(
    faults: Sequence[Fault],
    clients: Mapping[str, Client],
    specs: Mapping[str, ClientSpec],
    scope: Scope,
    header: Record,
    options: Options,
    baseline: Path | None,
) -> Work:
    receivers = list(clients.values())
    items = [FaultItem(f, receivers, scope.settings, header, options, baseline) for f in faults]
    trials = sum(len(scope.settings(fault, client)) for fault in faults for client in receivers)
    baselines = [baseline] if baseline else []
    return Work(
        header,
        items,
        len(items),
        trials * TRIAL_COST,
        clients,
        specs,
        baselines,
        lambda path: every_key(clients),
    )


class MatrixChecks(Sink):
    """What only the rows together show. `sampled` says that they are a fair part of all faults."""

    def __init__(self, header: Record, sampled: bool) -> None:
        self._clients, self._sampled = header["clients"], sampled
        self._tried: set[str] = set()
        self._counted: set[str] = set()

    def row(self, records: Sequence[Record], summary: Summary) -> None:
        first = records[0]
        against = dissenters(records, self._clients)
        if "reason" not in first and any("known" not in record for record in against):
            summary.problems.append(
                f"{first['fault']}: the majority {first['majority']} it, the embedded client "
                f"{first['expected']} it, and the catalogue gives no reason"
            )
        self._tried.update(record["client"] for record in records if "trials" in record)
        self._counted.update(
            record["client"]
            for record in records
            if record["verdict"] not in ("unsupported", "skip")
        )

    def end(self, summary: Summary) -> None:
        # A few chosen faults may all be beyond a sound client.
        if self._sampled and not summary.stopped:
            idle = sorted(self._tried - self._counted)
            summary.problems += [f"{label} accepted no valid control" for label in idle]
