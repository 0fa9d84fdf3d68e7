"""Faults as work for the loop: each fault is one item, with its trials against every client."""

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Self

from mls_driver.clients.base import Client
from mls_driver.clients.spec import ClientSpec
from mls_driver.clients.suites import default_suites
from mls_driver.errors import InputError
from mls_driver.faults import choice, records
from mls_driver.faults.catalogue import FAULTS
from mls_driver.faults.fault import Fault
from mls_driver.faults.trial import Bench, Setting
from mls_driver.job.grading import dissenters
from mls_driver.job.summary import Summary
from mls_driver.job.task import Attempt, Task, TaskContext, own_defect
from mls_driver.job.work import Item, Row, Sink, Work
from mls_driver.mls.numbering import show_number, write_numbering
from mls_driver.mls.suites import SUITES
from mls_driver.run.case import Options
from mls_driver.transcript.records import Record
from mls_driver.transcript.rerun import fault_command

TRIAL_COST = 8  # in steps


@dataclass(frozen=True)
class Scope:
    """The trials of the `faults` command. Empty values leave the choice to the default."""

    suites: tuple[int, ...] = ()
    handshakes: tuple[str, ...] = choice.HANDSHAKES

    def suites_of(self, client: Client) -> list[int]:
        wanted = self.suites or default_suites([client])
        return [s for s in client.numbering if s in wanted]

    def settings(self, fault: Fault, client: Client) -> list[Setting]:
        """A check is the same code in every suite, so most faults take the client's first."""
        suites = choice.fitting_suites(fault, self.suites_of(client), client.numbering)
        if not self.suites and not (fault.every_suite and fault.via.main):
            del suites[1:]
        return [Setting(*pair) for pair in product(suites, choice.modes(fault, self.handshakes))]

    def trials(self, fault: Fault, client: Client, attempt: Attempt) -> list[Setting]:
        """The settings, in the light of what the client turns out to be able to do."""
        return self.settings(fault, client)

    def check(self, clients: Mapping[str, Client]) -> None:
        usable = {suite for client in clients.values() for suite in client.numbering}
        if any(client.absent for client in clients.values()):
            return
        if missing := sorted(set(self.suites) - usable):
            have = ", ".join(map(show_number, sorted(usable))) or "none"
            raise InputError(
                *(f"suite {suite}: the suites that can be tested are {have}" for suite in missing)
            )


@dataclass(frozen=True)
class SampledScope(Scope):
    """The trials of `test`, where the suites take turns.

    A suite in which the client cannot follow a plain commit is left out, or it would hide faults.
    The scripts report that suite.
    """

    thorough: bool = False
    _usable: dict[str, list[int]] = field(default_factory=dict, compare=False)
    _asking: threading.Lock = field(default_factory=threading.Lock, compare=False)

    def settings(self, fault: Fault, client: Client) -> list[Setting]:
        return self._settings(fault, client, self.suites_of(client))

    def _settings(self, fault: Fault, client: Client, suites: Sequence[int]) -> list[Setting]:
        return choice.settings(fault, suites, self.handshakes, self.thorough, client.numbering)

    def trials(self, fault: Fault, client: Client, attempt: Attempt) -> list[Setting]:
        with self._asking:
            if client.label not in self._usable:
                suites = tuple(self.suites_of(client))
                self._usable[client.label] = attempt(_UsableSuites(client.label, suites))
        usable = self._settings(fault, client, self._usable[client.label])
        return usable or self.settings(fault, client)


@dataclass(frozen=True)
class _UsableSuites(Task[list[int]]):
    label: str
    suites: tuple[int, ...]

    @property
    def labels(self) -> Collection[str]:
        return [self.label]

    def skipped(self, reason: str) -> list[int]:
        return list(self.suites)

    def perform(self, context: TaskContext) -> list[int]:
        return Bench(context.clients[self.label], 0).usable_suites(self.suites)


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

    @property
    def makes_signers(self) -> bool:
        return FAULTS[self.fault].recipe.makes_signer

    def verdicts(self, value: Record) -> Collection[str]:
        return [value["verdict"]]

    def caused_crash(self, value: Record) -> bool:
        """A crash on valid traffic may be the late effect of an earlier trial."""
        return bool(value["outcome"] == "crashed")

    def skipped(self, reason: str) -> Record:
        return _skipped(FAULTS[self.fault], self.label, reason)

    def reseeded(self, offset: int) -> Self:
        return replace(self, options=replace(self.options, seed=self.options.seed + offset))

    def perform(self, context: TaskContext) -> Record:
        fault, options = FAULTS[self.fault], self.options
        key = (Bench, self.label, options.seed)  # it remembers the controls that have worked
        client = context.clients[self.label]
        if key not in context.kept:
            context.kept[key] = Bench(client, options.seed, self.strict, options.rpc)
        try:
            result = context.kept[key].run(fault, self.setting)
        except Exception as error:
            return self.skipped("") | self.setting._asdict() | own_defect(error)
        record = records.record(fault, self.label, self.setting, result)
        if (number := self.setting.suite) not in SUITES:
            record["numbering"] = write_numbering({number: client.numbering[number]})
        return dict(record)


def _skipped(fault: Fault, label: str, reason: str) -> Record:
    skip = {"outcome": "skip", "verdict": "skip", "message": reason}
    return {"type": "fault", **records.describe(fault), "client": label, **skip}


@dataclass
class FaultItem(Item):
    fault: Fault
    clients: Sequence[Client]
    scope: Scope
    header: Record
    options: Options
    baseline: Path | None = None

    def do(self, attempt: Attempt) -> Sequence[Row]:
        return [Row([self._cell(client, attempt) for client in self.clients])]

    def _cell(self, client: Client, attempt: Attempt) -> dict[str, Record]:
        fault, label, trials = self.fault, client.label, {}
        for setting in self.scope.trials(fault, client, attempt):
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
    settings = [Setting(*pair) for pair in product(SUITES, choice.HANDSHAKES)]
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
    # A fault that is made for other suites, such as the post-quantum ones, is no part of the job.
    offers = [(scope.suites_of(client), client.numbering) for client in receivers]
    if not any(suites for suites, _ in offers):
        offers = [(list(SUITES), SUITES)]
    faults = [f for f in faults if any(choice.fitting_suites(f, *o) for o in offers)] or faults
    items = [FaultItem(f, receivers, scope, header, options, baseline) for f in faults]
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
        self._disputed: set[str] = set()
        self._tried: set[str] = set()
        self._counted: set[str] = set()

    def row(self, cells: Sequence[Record], summary: Summary) -> None:
        first = cells[0]
        defect = first["defect"]
        is_new = any("known" not in cell for cell in dissenters(cells, self._clients))
        if is_new and "reason" not in first and defect not in self._disputed:
            self._disputed.add(defect)
            summary.problems.append(
                f"{first['fault']}: the majority {first['majority']} it, the embedded client "
                f"{first['expected']} it, and the catalogue gives no reason"
            )
        for cell in cells:
            if "trials" in cell:
                self._tried.add(cell["client"])
            if cell["verdict"] not in ("unsupported", "skip"):
                self._counted.add(cell["client"])

    def end(self, summary: Summary) -> None:
        # A few chosen faults may all be beyond a sound client.
        if self._sampled and not summary.stopped:
            idle = sorted(self._tried - self._counted)
            summary.problems += [f"{label} accepted no valid control" for label in idle]
