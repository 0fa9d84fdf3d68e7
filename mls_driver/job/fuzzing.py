"""Runs random scenarios, and shrinks the first failure of each cause."""

import hashlib
import json
import re
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from random import Random

from mls_driver.clients.base import Client
from mls_driver.explore.generate import NAMES, Scenarios
from mls_driver.explore.moves import SIGNER
from mls_driver.explore.shrink import smaller, up_to
from mls_driver.explore.world import World
from mls_driver.job.parallel import cores, map_processes, map_threads
from mls_driver.job.perform import Outcome, perform
from mls_driver.job.summary import FAILING, Summary, cause_of
from mls_driver.run.case import Options, Run
from mls_driver.run.plan import Handshake
from mls_driver.script.load import load_document

SHRINK_SECONDS = 30.0
_BATCH_A_CORE = 32  # makes the cost of forking small


@dataclass(frozen=True)
class Case:
    world: World
    suite: int
    handshake: Handshake
    cast: Mapping[str, str]  # a label for each name; one that shrinking brings in gets the first

    def run(self, number: int) -> Run:
        (script,) = load_document({"scripts": {"case": self.world.steps}}, "fuzz").scripts
        first = next(iter(self.cast.values()))
        actors = {actor: self.cast.get(actor, first) for actor in script.actors}
        return Run(number, script, self.suite, self.handshake, actors)

    def identity(self) -> str:
        return str((self.world.steps, self.suite, self.handshake, self.cast))


@dataclass(frozen=True)
class Trial:
    case: Case
    outcome: Outcome
    cause: tuple[str, ...]  # empty unless it failed


@dataclass(frozen=True)
class Finding:
    case: Case
    outcome: Outcome
    original: Case
    repeats: bool  # whether it failed in the same way a second time

    @property
    def name(self) -> str:
        """Fit for a file, and different for different findings."""
        run, result = self.outcome.run, self.outcome.result
        words = re.findall(r"[A-Za-z0-9]+", result.get("rule") or result["verdict"])
        identity = str((self.case.identity(), cause_of(run, result))).encode()
        return "-".join([*words, hashlib.sha256(identity).hexdigest()[:6]])

    def file(self, rerun: str) -> str:
        """The text of a script file, with one step a line."""
        comment = json.dumps([self.outcome.result.get("message", ""), rerun])
        steps = ",\n".join(f"    {json.dumps(step)}" for step in self.case.world.steps)
        return f'{{\n  "comment": {comment},\n  "scripts": {{"{self.name}": [\n{steps}\n  ]}}\n}}\n'


class Fuzzer:
    def __init__(
        self,
        clients: Mapping[str, Client],
        suites: Sequence[int],
        handshakes: Sequence[Handshake],
        options: Options,
    ) -> None:
        """With no `suites`, it uses those that two of the clients share, if there are any."""
        self.clients, self.handshakes, self.options = clients, handshakes, options
        offered = {suite for client in clients.values() for suite in client.suites}
        shared = {suite for suite in offered if len(self._pool(suite)) > 1}
        self.suites = sorted(offered.intersection(suites) if suites else shared or offered)
        self._scenarios = Scenarios(options.seed)
        self.summary = Summary()
        self._causes: set[tuple[str, ...]] = set()

    def explore(
        self,
        runs: int | None,
        seconds: float | None,
        jobs: int | None,
        shard: tuple[int, int] = (1, 1),
        record: Callable[[Outcome], None] = lambda outcome: None,
    ) -> Generator[Finding | None, None, None]:
        """For each scenario, a finding if it failed in a new way. `record` sees each."""
        deadline = time.monotonic() + (seconds or float("inf"))
        cases = islice(
            enumerate(self._cases() if self.suites else ()), shard[0] - 1, runs, shard[1]
        )
        in_process = all(client.in_process for client in self.clients.values())
        jobs = jobs or cores() * (1 if in_process else 2)
        spread = map_processes if in_process else map_threads
        # In batches, so that the servers are left to the shrinker while it works.
        while batch := list(islice(cases, jobs * (_BATCH_A_CORE if in_process else 2))):
            failures = []
            with closing(spread(lambda item: self._try(*item), batch, jobs)) as trials:
                for trial in trials:
                    outcome = trial.outcome
                    record(outcome)
                    self.summary.add(outcome.run, outcome.result, outcome.incidents)
                    # Skipped before any step: a server is down for good.
                    if outcome.result["verdict"] == "skip" and "step" not in outcome.result:
                        self.summary.stopped = outcome.result["message"]
                    if trial.cause and trial.cause not in self._causes:
                        self._causes.add(trial.cause)
                        failures.append(trial)
                    else:
                        yield None
                    if time.monotonic() > deadline:
                        break
            yield from map(self._shrink, failures)
            if self.summary.stopped or time.monotonic() > deadline:
                return

    def _pool(self, suite: int) -> list[str]:
        return [label for label, client in self.clients.items() if suite in client.suites]

    def _cases(self) -> Iterator[Case]:
        random = Random(f"cast/{self.options.seed}")
        while True:
            # Few bugs depend on the suite, and the first is as a rule the fastest.
            suite = random.choice(self.suites) if random.random() < 0.5 else self.suites[0]
            pool = self._pool(suite)
            cast = {name: random.choice(pool) for name in (*NAMES, SIGNER)}
            yield Case(self._scenarios.draw(), suite, random.choice(self.handshakes), cast)

    def _try(self, number: int, case: Case) -> Trial:
        outcome = perform(case.run(number), self.clients, self.options)
        failed = outcome.result["verdict"] in FAILING
        return Trial(case, outcome, cause_of(outcome.run, outcome.result) if failed else ())

    def _shrink(self, failure: Trial) -> Finding:
        deadline = time.monotonic() + SHRINK_SECONDS
        best, tried = failure, set()
        # After a gain, go on from the same place in the list: what came before has just been
        # tried on nearly the same case. A round with no gain is the last.
        place, gained = 0, False
        candidates = list(self._simpler(best))
        while time.monotonic() < deadline and (place < len(candidates) or gained):
            if place >= len(candidates):
                place, gained = 0, False
            candidate = candidates[place]
            if (key := candidate.identity()) not in tried:
                tried.add(key)
                if (trial := self._try(0, candidate)).cause == failure.cause:
                    best, gained = trial, True
                    candidates = list(self._simpler(best))
                    continue
            place += 1
        return Finding(best.case, best.outcome, failure.case, repeats=best is not failure)

    def _simpler(self, failure: Trial) -> Iterator[Case]:
        case, step = failure.case, failure.outcome.result.get("step")
        # This is the first trial, so it also shows whether the failure repeats.
        yield case if step is None else replace(case, world=up_to(case.world, step))
        actors = failure.outcome.run["actors"]
        labels = [label for label in self.clients if label in actors.values()]
        if self.suites[0] < case.suite and set(labels) <= set(self._pool(self.suites[0])):
            yield replace(case, suite=self.suites[0])
        for world in smaller(case.world):
            yield replace(case, world=world)
        if case.handshake != self.handshakes[0]:
            yield replace(case, handshake=self.handshakes[0])
        # Then fewer clients, and fewer actors on any but the one that plays the most.
        if len(labels) > 1:
            yield from (replace(case, cast=dict.fromkeys(actors, label)) for label in labels)
            main = max(labels, key=list(actors.values()).count)
            for actor in (actor for actor, label in actors.items() if label != main):
                yield replace(case, cast=actors | {actor: main})
