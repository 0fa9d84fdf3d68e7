"""Runs random scripts, and shrinks the first failure of each cause."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from pathlib import Path
from random import Random

from mls_driver.builtin.choices import drawn as drawn_choices
from mls_driver.clients.base import Client
from mls_driver.clients.suites import all_suites, default_suites, pools
from mls_driver.explore.generate import NAMES, Scenarios
from mls_driver.explore.moves import SIGNER
from mls_driver.explore.shrink import shrink, up_to
from mls_driver.explore.world import World
from mls_driver.job.perform import Outcome, RunTask
from mls_driver.job.summary import Summary
from mls_driver.job.task import Attempt
from mls_driver.job.work import Item, Sink
from mls_driver.run.case import Options, Run
from mls_driver.run.plan import Handshake
from mls_driver.script.load import load_document
from mls_driver.transcript.findings import identify, parts
from mls_driver.transcript.records import FAILING, Record

SCRIPT_COST = 30  # of a random script, in steps


@dataclass(frozen=True)
class Drawn:
    """A random script, and how it is to be run."""

    world: World
    suite: int
    handshake: Handshake
    cast: Mapping[str, str]  # a label for each name; one that shrinking brings in gets the first
    choices: frozenset[str] = frozenset()  # the embedded client's

    def run(self, number: int) -> Run:
        (script,) = load_document({"scripts": {"case": self.world.steps}}, "fuzz").scripts
        first = next(iter(self.cast.values()))
        actors = {actor: self.cast.get(actor, first) for actor in script.actors}
        return Run(number, script, self.suite, self.handshake, actors, self.choices)

    def identity(self) -> str:
        return str((self.world.steps, self.suite, self.handshake, self.cast))


@dataclass(frozen=True)
class Shrunk:
    """A finding, as the smallest script that was seen to show it."""

    id: str
    drawn: Drawn
    outcome: Outcome
    result: Record  # the part of the outcome's result that is this finding
    original: Drawn
    repeats: bool  # whether it failed in the same way a second time

    @property
    def name(self) -> str:
        """Fit for a file, and different for different findings."""
        result = self.result
        words = re.findall(r"[A-Za-z0-9]+", result.get("rule") or result["verdict"])
        identity = str((self.drawn.identity(), self.id)).encode()
        return "-".join([*words, hashlib.sha256(identity).hexdigest()[:6]])

    def file(self, rerun: str) -> str:
        """The text of a script file, with one step a line."""
        comment = json.dumps([self.result.get("message", ""), rerun])
        steps = ",\n".join(f"    {json.dumps(step)}" for step in self.drawn.world.steps)
        return f'{{\n  "comment": {comment},\n  "scripts": {{"{self.name}": [\n{steps}\n  ]}}\n}}\n'


@dataclass
class _DrawnItem(Item):
    number: int
    drawn: Drawn
    options: Options
    baseline: Path | None = None

    def do(self, attempt: Attempt) -> Sequence[Outcome]:
        return [attempt(RunTask(self.drawn.run(self.number), self.options))]


class Fuzzer(Sink):
    """Gives the items of a search, and as a sink shrinks each finding that no baseline lists.

    With no `suites`, it uses those that two of the clients share, if there are any.
    """

    def __init__(
        self,
        clients: Mapping[str, Client],
        suites: Sequence[int],
        handshakes: Sequence[Handshake],
        options: Options,
        show: Callable[[Shrunk], None],
    ) -> None:
        self.clients, self.handshakes, self.options = clients, handshakes, options
        offered = (all_suites if suites else default_suites)(clients.values())
        shared = {suite for suite in offered if len(self._pool(suite)) > 1}
        self.suites = sorted(offered.intersection(suites) if suites else shared or offered)
        self._show = show
        self._names: Mapping[str, str] = {}
        self._seen: set[str] = set()
        self._new: list[Shrunk] = []

    def items(
        self, runs: int | None, shard: tuple[int, int] = (1, 1), baseline: Path | None = None
    ) -> Iterator[Item]:
        numbered = enumerate(self._draw() if self.suites else ())
        for number, drawn in islice(numbered, shard[0] - 1, runs, shard[1]):
            yield _DrawnItem(number, drawn, self.options, baseline)

    def add(self, item: Item, outcome: Outcome, summary: Summary) -> None:
        assert isinstance(item, _DrawnItem)
        self._names = summary.findings.names
        for id, part in self._failures(outcome).items():
            if id not in self._seen:
                self._seen.add(id)
                self._new.append(Shrunk(id, item.drawn, outcome, part, item.drawn, repeats=False))

    def follow_up(self, item: Item) -> Callable[[Attempt], None] | None:
        new, self._new = self._new, []
        return partial(self._shrink_and_show, new) if new else None

    def _shrink_and_show(self, failures: Sequence[Shrunk], attempt: Attempt) -> None:
        for failure in failures:
            self._show(self._shrink(failure, attempt))

    def _failures(self, outcome: Outcome) -> dict[str, Record]:
        """Those that no baseline lists, by the id of their finding."""
        return {
            identify(outcome.run, part, self._names).id: part
            for part in parts(outcome.result)
            if part["verdict"] in FAILING and "known" not in part
        }

    def _pool(self, suite: int) -> list[str]:
        return max(pools(self.clients.values(), suite), key=len)

    def _draw(self) -> Iterator[Drawn]:
        scenarios, random = Scenarios(self.options.seed), Random(f"cast/{self.options.seed}")
        # Against itself, the embedded client must give the same bytes for a seed as it always has.
        varies = not all(client.in_process for client in self.clients.values())
        for number in count():
            # Few bugs depend on the suite, and the first is as a rule the fastest.
            suite = random.choice(self.suites) if random.random() < 0.5 else self.suites[0]
            pool = self._pool(suite)
            cast = {name: random.choice(pool) for name in (*NAMES, SIGNER)}
            choices = drawn_choices(f"{self.options.seed}/{number}") if varies else frozenset()
            yield Drawn(scenarios.draw(), suite, random.choice(self.handshakes), cast, choices)

    def _shrink(self, failure: Shrunk, attempt: Attempt) -> Shrunk:
        best = failure

        def failing_step(drawn: Drawn) -> int | None:
            """Keeps the script if it shows the finding."""
            nonlocal best
            outcome = attempt(RunTask(drawn.run(0), self.options))
            outcome.steps.discard()
            if part := self._failures(outcome).get(failure.id):
                best = replace(best, drawn=drawn, outcome=outcome, result=part, repeats=True)
                return _step_of(part, drawn)
            return None

        def cut() -> Drawn:
            return replace(
                best.drawn, world=up_to(best.drawn.world, _step_of(best.result, best.drawn))
            )

        if failing_step(cut()) is None:
            return failure
        if set(best.outcome.run["actors"].values()) <= set(self._pool(self.suites[0])):
            failing_step(replace(best.drawn, suite=self.suites[0]))
        failing_step(replace(best.drawn, choices=frozenset()))
        shrink(best.drawn.world, lambda world: failing_step(replace(best.drawn, world=world)))
        failing_step(cut())
        failing_step(replace(best.drawn, handshake=self.handshakes[0]))
        # Then one client for all, or else fewer actors on any but the one that plays the most.
        actors: dict[str, str] = best.outcome.run["actors"]
        labels = [label for label in self.clients if label in actors.values()]
        for label in labels:
            if failing_step(replace(best.drawn, cast=dict.fromkeys(actors, label))) is not None:
                return best
        main = max(labels, key=list(actors.values()).count)
        for actor in (actor for actor, label in actors.items() if label != main):
            failing_step(replace(best.drawn, cast=best.outcome.run["actors"] | {actor: main}))
        return best


def _step_of(result: Record, drawn: Drawn) -> int:
    step: int | None = result.get("step")
    return len(drawn.world.steps) - 1 if step is None else step
