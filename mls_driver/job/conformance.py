"""The work of `test`: scripts, the tour and the faults, against each client with a partner."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from mls_driver.builtin.choices import drawn
from mls_driver.clients.base import Client
from mls_driver.clients.spec import BUILTIN, ClientSpec
from mls_driver.clients.suites import shared_suites
from mls_driver.errors import InputError
from mls_driver.explore.play import Player
from mls_driver.explore.tour import walks
from mls_driver.explore.walk import CONFIG, Walk
from mls_driver.faults import choice
from mls_driver.faults.catalogue import FAULTS
from mls_driver.faults.fault import Fault
from mls_driver.job import sampling
from mls_driver.job.baseline import Place
from mls_driver.job.baseline_file import PlaceKind
from mls_driver.job.clients import ClientSetup
from mls_driver.job.perform import Outcome, RunTask
from mls_driver.job.runs import RunItem
from mls_driver.job.task import Attempt, own_defect
from mls_driver.job.trials import TRIAL_COST, FaultItem, SampledScope
from mls_driver.job.work import Item, Work
from mls_driver.job.workload import Workload
from mls_driver.run.case import Options, Run
from mls_driver.run.interpreter import run_record
from mls_driver.run.plan import Handshake, Job, Plan, Planned, check_suites
from mls_driver.run.selection import Selection
from mls_driver.script.model import Script
from mls_driver.transcript.findings import parts
from mls_driver.transcript.records import Record
from mls_driver.transcript.writer import Spool


def _tagged(script: Script) -> Script:
    """Each of the three parts of a job has a tag for all its cases."""
    return replace(script, tags=(*script.tags, "scripts"))


def _listing(case: Walk | Fault) -> Script:
    """What --script and --tag are matched against."""
    if isinstance(case, Walk):
        return Script(CONFIG, case.name, (), (), tags=case.tags)
    return Script("faults", case.id, (), (), tags=("faults", *case.tags))


class ConformanceWorkload(Workload):
    """Each of its jobs ends with the label of the partner."""

    def __init__(
        self,
        files: Sequence[str],
        setup: ClientSetup,
        selection: Selection,
        baseline: Path | None = None,
        thorough: bool = False,
    ) -> None:
        self.thorough = thorough
        self._listings = [*map(_listing, walks(thorough)), *map(_listing, FAULTS.values())]
        super().__init__(files, (), setup, selection, baseline)

    def _selectable(self, scripts: Sequence[Script]) -> Sequence[Script]:
        return [*map(_tagged, scripts), *self._listings]

    def _add_job(self, job: Job) -> None:
        if job.labels == [BUILTIN] and not self.setup.named:
            raise InputError(
                "name the client to test, with --launch LABEL='CMD {port}', --client HOST:PORT "
                "or a harness; to see what a job looks like, try --client builtin:nonzero-padding"
            )
        plain = [label for label in job.labels if self.specs[label].spec == BUILTIN]
        has_partner = plain and len(job.labels) > 1
        partner = plain[-1] if has_partner else self._enlist_partner(job.labels)
        labels = [*(label for label in job.labels if label != partner), partner]
        scripts = list(map(_tagged, job.scripts))
        # Script files with the same clients are one job, so that they share the sample.
        if (
            self.jobs
            and not job.name
            and replace(job, labels=labels, scripts=()) == replace(self.jobs[-1], scripts=())
        ):
            scripts = [*self.jobs.pop().scripts, *scripts]
        super()._add_job(replace(job, labels=labels, scripts=scripts))

    def _enlist_partner(self, taken: Sequence[str]) -> str:
        label = next(label for label in (BUILTIN, "partner", "(partner)") if label not in taken)
        return self._enlist([ClientSpec(label, BUILTIN)], "partner")[label]


class SampleItem(RunItem):
    """A run in which the partner makes some choices.

    A client that refuses one would fail every run that has it, and show nothing else there. So the
    run is repeated without that choice, which `refused` then keeps from the job's later runs.
    """

    stride = 0  # between the numbers of its runs, which no other item's runs may have

    def __init__(self, planned: Planned, options: Options, refused: set[tuple[str, str]]) -> None:
        super().__init__(planned, options)
        self._refused = refused  # each a client's label and a choice

    def do(self, attempt: Attempt) -> Sequence[Outcome]:
        run, outcomes = self.planned.run, list[Outcome]()
        while True:
            labels = set(run.actors.values())
            choices = frozenset(
                name
                for name in run.choices
                if not any((label, name) in self._refused for label in labels)
            )
            if outcomes and choices == run.choices:
                return outcomes
            number = self.planned.run.number + len(outcomes) * self.stride
            run = replace(run, number=number, choices=choices)
            outcomes.append(self.outcome_of(run, attempt))
            blamed = {
                (part["blame"], part["choice"])
                for part in parts(outcomes[-1].result)
                if part.get("blame") and part.get("choice")
            }
            if not blamed:
                return outcomes
            self._refused |= blamed


@dataclass
class WalkItem(Item):
    walk: Walk
    suite: int
    client: str
    partner: str
    options: Options
    player: Player
    baseline: Path | None
    number: int = 0
    stride: int = 0  # between the numbers of its runs, which no other item's runs may have

    def __post_init__(self) -> None:
        walk = self.walk
        self.key = f"{CONFIG}/{walk.name}/{self.suite}/{walk.handshake}/{self.client}"

    def do(self, attempt: Attempt) -> Sequence[Outcome]:
        def try_run(run: Run, reruns: bool) -> Outcome:
            return attempt(RunTask(run, replace(self.options, reruns=reruns)))

        outcomes: list[Outcome] = []
        try:
            outcomes += self.player.play(
                self.walk, self.number, self.suite, self.client, self.partner, try_run
            )
        except Exception as error:
            outcomes.append(self._broken(own_defect(error)))
        return [
            _renumbered(outcome, self.number + place * self.stride)
            for place, outcome in enumerate(outcomes)
        ]

    def _broken(self, result: Record) -> Outcome:
        walk = self.walk
        script = walk.script()
        cast = walk.cast(self.client, self.partner)
        actors = {actor: cast[actor] for actor in script.actors}
        run = run_record(Run(self.number, script, self.suite, walk.handshake, actors))
        return Outcome(run, Spool(), {"type": "result", "run": self.number, **result})


def _renumbered(outcome: Outcome, number: int) -> Outcome:
    if outcome.run["run"] == number:
        return outcome
    steps = Spool()
    for step in outcome.steps:
        steps.add(step | {"run": number})
    outcome.steps.discard()
    return Outcome(outcome.run | {"run": number}, steps, outcome.result | {"run": number})


class _Chooser:
    """The items of a job, in all its shards."""

    def __init__(
        self,
        workload: ConformanceWorkload,
        clients: Mapping[str, Client],
        header: Record,
        options: Options,
    ) -> None:
        self._workload, self._clients = workload, clients
        self._header, self._options = header, options
        self._player = Player()
        self._refused: set[tuple[str, str]] = set()
        self._taken: set[tuple[object, ...]] = set()  # two configurations may ask for the same
        self._possible_faults: set[str] = set()  # those that the job has if no filter is given
        self.items: list[tuple[Item, int]] = []  # each with its cost

    def add_runs(self, job: Job) -> None:
        for planned in self._planned(job):
            run = replace(planned.run, number=len(self.items))
            item = SampleItem(replace(planned, run=run), self._options, self._refused)
            outsiders = set(run.actors.values()) - {job.labels[-1]}
            if self.samples(job) and len(outsiders) == 1 and self._is_usual():
                item.place = Place("scripts", f"{run.script.config}/{run.script.name}")
            self.items.append((item, sampling.cost(run.script)))

    def samples(self, job: Job) -> bool:
        """Whether the choice of casts is left to it."""
        selections = (job.selection, self._workload.selection)
        return not (
            self._workload.thorough or any(s.assign or s.pins or s.cast for s in selections)
        )

    def _is_usual(self) -> bool:
        """Whether the cases of a script, a walk or a fault are the same as with no option."""
        selection = self._workload.selection
        is_default = selection.handshake in ("", "both") and not selection.choices
        return is_default and not self._workload.thorough

    def covered(self) -> list[PlaceKind]:
        """The kinds of place of which the items leave none out."""
        scripts = (script for job in self._workload.jobs for script in job.scripts)
        every: dict[PlaceKind, set[str]] = {
            "scripts": {f"{script.config}/{script.name}" for script in scripts},
            "walks": {walk.name for walk in walks()},
            "faults": self._possible_faults,
        }
        places = {item.place for item, _ in self.items}
        return [
            kind
            for kind, names in every.items()
            if names and all(Place(kind, name) in places for name in names)
        ]

    def _planned(self, job: Job) -> Iterator[Planned]:
        if not self.samples(job):
            plan = self._plan(job)
            plan.check_size()
            partner_alone = {job.labels[-1]}
            for planned in plan:
                if set(planned.run.actors.values()) != partner_alone:
                    yield replace(planned, run=self._varied(planned.run, job))
            return
        scripts = [script for script in job.scripts if self._keeps(job, script)]
        handshakes = self._handshakes(job)
        if not (scripts and handshakes):
            return
        for sample in self._samples(job, scripts, handshakes):
            run = Run(0, sample.script, sample.suite, sample.handshake, sample.actors)
            yield Planned(self._varied(run, job), job)
        # What cannot run must not go unmentioned, but one script is enough to say so.
        witness = min(scripts, key=lambda script: abs(len(script.actors) - 2))
        yield from (p for p in self._plan(replace(job, scripts=[witness])) if p.skip)

    def _varied(self, run: Run, job: Job) -> Run:
        """The partner makes a few of the choices that the RFC leaves to a sender."""
        if job.labels[-1] not in run.actors.values():
            return run
        script = run.script
        name = f"{script.config}/{script.name}/{run.suite}/{run.handshake}"
        return replace(run, choices=frozenset(self._workload.selection.choices) or drawn(name))

    def _plan(self, job: Job) -> Plan:
        selection = replace(self._workload.selection, shard=None)
        return Plan([job], self._clients, selection, self._options.seed)

    def _samples(
        self, job: Job, scripts: Sequence[Script], handshakes: Sequence[Handshake]
    ) -> Iterator[sampling.Sample]:
        *tested, partner = job.labels
        for label in tested:
            shared = self._suites(job, label, partner)
            yield from sampling.with_partner(scripts, shared, handshakes, label, partner)
            own = [suite for suite in self._suites(job, label) if suite not in shared]
            yield from sampling.alone(scripts, own, handshakes, label, bool(shared))
        pairs = [(*pair, self._suites(job, *pair)) for pair in combinations(tested, 2)]
        yield from sampling.between(scripts, [pair for pair in pairs if pair[2]], handshakes)

    def add_walks(self, job: Job) -> None:
        *tested, partner = job.labels
        handshakes = self._handshakes(job)
        chosen = [w for w in walks(self._workload.thorough) if self._keeps(job, w)]
        for label in tested if handshakes else ():
            suites = self._suites(job, label, partner)
            for place, walk in enumerate(chosen if suites else ()):
                if walk.handshake not in handshakes:
                    walk = replace(walk, handshake=handshakes[0])
                turn = suites[place % len(suites)] if self._workload.thorough else suites[0]
                for suite in dict.fromkeys((suites[0], turn)):
                    item = WalkItem(
                        walk, suite, label, partner, self._options, self._player, job.baseline
                    )
                    item.number = len(self.items)
                    item.place = Place("walks", walk.name) if self._is_usual() else None
                    self._add_once(item, walk.cost, item.key)

    def add_faults(self, job: Job) -> None:
        *tested, partner = job.labels
        handshakes = self._handshakes(job)
        receivers = [self._clients[label] for label in tested if self._suites(job, label, partner)]
        if not (receivers and handshakes):
            return
        scope = SampledScope(self._asked(job), tuple(handshakes), self._workload.thorough)
        for fault in choice.chosen(FAULTS.values(), self._workload.thorough):
            trials = sum(len(scope.settings(fault, client)) for client in receivers)
            if trials:
                self._possible_faults.add(fault.id)
            if trials and self._keeps(job, fault):
                item = FaultItem(fault, receivers, scope, self._header, self._options, job.baseline)
                item.place = Place("faults", fault.id) if self._is_usual() else None
                self._add_once(item, trials * TRIAL_COST, fault.id, scope, *tested)

    def _add_once(self, item: Item, cost: int, *key: object) -> None:
        if key not in self._taken:
            self._taken.add(key)
            self.items.append((item, cost))

    def _keeps(self, job: Job, case: Script | Walk | Fault) -> bool:
        listing = case if isinstance(case, Script) else _listing(case)
        return job.selection.keeps(listing) and self._workload.selection.keeps(listing)

    def _handshakes(self, job: Job) -> Sequence[Handshake]:
        return job.handshakes(self._workload.selection)

    def _asked(self, job: Job) -> tuple[int, ...]:
        return tuple(sorted(job.suites(self._workload.selection) or ()))

    def _suites(self, job: Job, *labels: str) -> list[int]:
        """Those on which these clients can share a group, and that the filters leave."""
        clients = [self._clients[label] for label in labels]
        return shared_suites(clients, job.suites(self._workload.selection))


def conformance_work(
    workload: ConformanceWorkload,
    clients: Mapping[str, Client],
    options: Options,
    strict: bool = False,
    fail_fast: bool = False,
) -> Work:
    """Raises InputError if the filters leave nothing to do."""
    selection = workload.selection
    tested = {label: clients[label] for job in workload.jobs for label in job.labels[:-1]}
    check_suites(workload.jobs, tested, selection)
    header = workload.header(clients, options, fail_fast)
    header.update(command="test", strict=strict)
    header["plan"]["tested"] = list(tested)
    if workload.thorough:
        header["plan"]["thorough"] = True
    chooser = _Chooser(workload, clients, header, options)
    for add in (chooser.add_runs, chooser.add_walks, chooser.add_faults):
        for job in workload.jobs:
            add(job)
    if not chooser.items:
        raise InputError("the filters leave no case")
    for item, _ in chooser.items:
        if isinstance(item, SampleItem | WalkItem):
            item.stride = len(chooser.items)
    shard, shards = selection.shard or (1, 1)
    mine = chooser.items[shard - 1 :: shards]
    return Work(
        header,
        [item for item, _ in mine],
        len(mine),
        sum(cost for _, cost in mine),
        clients,
        workload.specs,
        workload.baselines,
        covers=chooser.covered() if shards == 1 else (),
        whole=selection == Selection() and not any(c.absent for c in clients.values()),
    )
