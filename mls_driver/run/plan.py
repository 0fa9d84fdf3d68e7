"""The runs of a job: each script on each suite and handshake, under each assignment of clients.

Nothing here is stored for each run, so a plan of any size takes the same memory.
"""

import hashlib
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Literal

from mls_driver.clients.base import Client
from mls_driver.clients.suites import all_suites, default_suites, pools, shared_suites
from mls_driver.errors import InputError
from mls_driver.mls.numbering import show_number
from mls_driver.run.case import Run
from mls_driver.run.covering import mixed_rows
from mls_driver.run.selection import Selection
from mls_driver.script.model import Script
from mls_driver.transcript.rerun import CAST_LETTERS

MAX_RUNS = 1_000_000
FEWER_RUNS = "--assign pairwise or random, or narrow it with --pin, --script or --suite"
_ACTORS_IN_KEY = 16

Handshake = Literal["public", "private"]
HANDSHAKES: tuple[Handshake, ...] = ("public", "private")


@dataclass(frozen=True)
class Job:
    """Scripts that run with the same clients: a file, or a configuration of a harness."""

    scripts: Sequence[Script]
    labels: Sequence[str]
    selection: Selection = Selection()  # noqa: RUF009
    name: str = ""
    baseline: Path | None = None

    def handshakes(self, narrowed: Selection) -> list[Handshake]:
        """The modes that both its own selection and the command line's allow."""
        asked = {self.selection.handshake, narrowed.handshake} - {"", "both"}
        return [handshake for handshake in HANDSHAKES if asked <= {handshake}]

    def suites(self, narrowed: Selection) -> set[int] | None:
        """Likewise. None if neither names any."""
        asked = [set(s.suites) for s in (self.selection, narrowed) if s.suites]
        return set.intersection(*asked) if asked else None


@dataclass(frozen=True, slots=True)
class Planned:
    run: Run
    job: Job
    skip: str = ""  # why it cannot run

    @property
    def key(self) -> str:
        """The case's name in a baseline, which no seed, shard or filter changes."""
        run = self.run
        labels = [run.actors[actor] for actor in run.script.actors]
        cast = ",".join(labels)
        if len(labels) > _ACTORS_IN_KEY:
            digest = hashlib.sha256(cast.encode()).hexdigest()[:8]
            distinct = sorted(set(labels))
            cast = ",".join(distinct) + (f"#{digest}" if len(distinct) > 1 else "")
        return f"{run.script.config}/{run.script.name}/{run.suite}/{run.handshake}/{cast}"


@dataclass(frozen=True)
class _Cell:
    """One script, suite and handshake, with the clients that can play it."""

    job: Job
    script: Script
    suite: int
    handshake: Handshake
    pool: Sequence[str]
    pins: Mapping[str, str]
    assign: str
    seed: int
    skip: str = ""

    @cached_property
    def free(self) -> list[str]:
        return [actor for actor in self.script.actors if actor not in self.pins]

    @property
    def possible(self) -> int:
        return int(len(self.pool) ** len(self.free))

    @property
    def size(self) -> int:
        if self.assign == "all" or not self.free:
            return self.possible
        if self.assign == "random":
            return 1
        return len(self.pool) + (0 if self.assign == "solo" else len(self._mixed))

    def actors(self, index: int) -> dict[str, str]:
        chosen = {**dict(zip(self.free, self._row(index), strict=True)), **self.pins}
        return {actor: chosen[actor] for actor in self.script.actors}

    def _row(self, index: int) -> Sequence[str]:
        pool, width = self.pool, len(self.free)
        if self.assign == "all":
            return [pool[index // len(pool) ** place % len(pool)] for place in range(width)][::-1]
        if self.assign == "random":
            return random.Random(f"{self.seed}/{self._name}").choices(pool, k=width)
        if index < len(pool):
            return [pool[index]] * width
        row, labels = self._mixed[index - len(pool)], sorted(pool)
        return [labels[row[column]] for column in self._columns]

    @property
    def _mixed(self) -> Sequence[Sequence[int]]:
        return mixed_rows(len(self.free), len(self.pool))

    @cached_property
    def _columns(self) -> list[int]:
        """Each cell deals the columns differently, so that together they also cover most triples.
        The seed has no say, or a baseline would hold for one seed only."""
        return random.Random(self._name).sample(range(len(self.free)), len(self.free))

    @property
    def _name(self) -> str:
        return f"{self.script.config}/{self.script.name}/{self.suite}/{self.handshake}"


@dataclass(frozen=True)
class Coverage:
    runs: int  # in all shards, without those that are skipped
    possible: int
    assigns: frozenset[str]  # the strategies that had a choice to make


class Plan:
    """The jobs' runs, narrowed by the command line's `selection`."""

    def __init__(
        self, jobs: Sequence[Job], clients: Mapping[str, Client], selection: Selection, seed: int
    ) -> None:
        self.jobs, self.clients, self.selection, self.seed = jobs, clients, selection, seed
        self.total = runs = possible = self.steps = 0
        assigns = set()
        for cell in self._cells():
            self.total += cell.size
            if not cell.skip:
                runs += cell.size
                possible += cell.possible
                self.steps += cell.size * (len(cell.script.steps) + len(cell.script.actors))
                if cell.possible > 1:
                    assigns.add(cell.assign)
        self.coverage = Coverage(runs, possible, frozenset(assigns))
        self._part, self._parts = selection.shard or (1, 1)

    def check(self, instead: str = FEWER_RUNS) -> None:
        """Raises InputError for a suite that no client has, and for a plan too large or empty."""
        check_suites(self.jobs, self.clients, self.selection)
        if not self.total:
            raise InputError("the filters leave no run")
        self.check_size(instead)

    def check_size(self, instead: str = FEWER_RUNS) -> None:
        if self.total > MAX_RUNS:
            raise InputError(
                f"the plan has {approximate(self.total)} runs, and the limit is {MAX_RUNS:,}. "
                f"Use {instead}"
            )

    def __len__(self) -> int:
        return len(range(self._part - 1, self.total, self._parts))

    def __iter__(self) -> Iterator[Planned]:
        first, choices = 0, frozenset(self.selection.choices)
        for cell in self._cells():
            for index in range((self._part - 1 - first) % self._parts, cell.size, self._parts):
                run = Run(
                    first + index,
                    cell.script,
                    cell.suite,
                    cell.handshake,
                    cell.actors(index),
                    choices,
                )
                yield Planned(run, cell.job, cell.skip)
            first += cell.size

    def unfiltered(self) -> "Plan":
        """This plan without the command line's filters and shard, if that is within the limit."""
        chosen = self.selection
        wide = Selection(assign=chosen.assign, pins=chosen.pins)
        plan = Plan(self.jobs, self.clients, wide, self.seed)
        if plan.total > MAX_RUNS:
            return Plan(self.jobs, self.clients, replace(chosen, shard=None), self.seed)
        return plan

    def _cells(self) -> Iterator[_Cell]:
        for job in self.jobs:
            handshakes = job.handshakes(self.selection)
            for script in job.scripts:
                if handshakes and all(s.keeps(script) for s in self._selections(job)):
                    yield from self._script_cells(job, script, handshakes)

    def _selections(self, job: Job) -> tuple[Selection, Selection]:
        return job.selection, self.selection

    def _script_cells(
        self, job: Job, script: Script, handshakes: Sequence[Handshake]
    ) -> Iterator[_Cell]:
        pins = self._pins(job, script)
        assign = self.selection.assign or job.selection.assign or "pairwise"
        involved = list(
            job.labels if len(pins) < len(script.actors) else dict.fromkeys(pins.values())
        )
        asked = job.suites(self.selection)
        clients = [self.clients[label] for label in involved]
        suites = sorted((default_suites(clients) or {1}) if asked is None else asked)

        def skip(suite: int, labels: Sequence[str], reason: str) -> _Cell:
            cast = {a: labels[n % len(labels)] for n, a in enumerate(script.actors)}
            return _Cell(job, script, suite, handshakes[0], labels, cast, assign, 0, reason)

        for suite in suites:
            able = pools(clients, suite)
            for pool in able:
                if set(pins.values()) <= set(pool):
                    for handshake in handshakes:
                        yield _Cell(job, script, suite, handshake, pool, pins, assign, self.seed)
            for label in involved if asked else ():
                if not any(label in pool for pool in able) and not self.clients[label].absent:
                    yield skip(suite, [label], f"{label} does not have suite {show_number(suite)}")
        for label in involved if suites else ():
            if absent := self.clients[label].absent:
                yield skip(suites[0], [label], f"{label} is optional and absent: {absent}")
        if asked is None and len(script.actors) > 1 and (pins or assign != "solo"):
            for group in self._strangers(involved, set(pins.values())):
                yield skip(suites[0], group, f"{' and '.join(group)} share no suite")

    def _strangers(self, labels: Sequence[str], pinned: set[str]) -> Iterator[Sequence[str]]:
        """The clients that ought to meet and cannot, which must not go unmentioned."""
        present = [label for label in labels if not self.clients[label].absent]
        groups: list[Sequence[str]] = list(combinations(present, 2))
        if len(pinned) > 2 and pinned <= set(present):
            groups.append(sorted(pinned))
        for group in groups:
            if not shared_suites([self.clients[label] for label in group]):
                yield group

    def _pins(self, job: Job, script: Script) -> dict[str, str]:
        pins = dict(job.selection.pins + self.selection.pins)
        if cast := self.selection.cast:
            letters = dict(zip(CAST_LETTERS, job.labels, strict=False))
            if len(cast) != len(script.actors) or not set(cast) <= letters.keys():
                raise InputError(
                    f"--cast: {script.config}/{script.name} needs {len(script.actors)} letters, "
                    f"each one of {', '.join(letters)}"
                )
            pins = dict(zip(script.actors, map(letters.__getitem__, cast), strict=True)) | pins
        return {actor: pins[actor] for actor in script.actors if actor in pins}


def check_suites(jobs: Sequence[Job], clients: Mapping[str, Client], selection: Selection) -> None:
    """Raises InputError for a suite that is asked for and that no client has."""
    offered = all_suites(clients.values())
    wanted = {*selection.suites, *(suite for job in jobs for suite in job.selection.suites)}
    if (missing := wanted - offered) and not any(client.absent for client in clients.values()):
        have = ", ".join(map(show_number, sorted(offered)))
        raise InputError(*(f"suite {s}: no client has it; they have {have}" for s in missing))


def approximate(count: int) -> str:
    return f"{count:,}" if count < 10**15 else f"about {Decimal(count):.1e}"
