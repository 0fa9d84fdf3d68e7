"""Plays a walk to its end: a failure is cut down to a short script, and the walk goes on."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Generic, Protocol, TypeVar

from mls_driver.explore import shrink
from mls_driver.explore.features import BEYOND_THE_PARTNER
from mls_driver.explore.lacking import Feature, features, without
from mls_driver.explore.moves import Move, Requirement, names_in
from mls_driver.explore.staging import ways_to
from mls_driver.explore.walk import Walk, inline_script
from mls_driver.explore.world import World
from mls_driver.mls.messages import unwrap
from mls_driver.mls.nodes import KeyPackage
from mls_driver.mls.registry import (
    DEFAULT_EXTENSIONS,
    DEFAULT_PROPOSALS,
    DRAWN_AT_RANDOM,
    CredentialType,
)
from mls_driver.run.case import Run
from mls_driver.script.values import Json
from mls_driver.transcript.findings import identify, parts
from mls_driver.transcript.records import FAILING, Record
from mls_driver.transcript.writer import Spool

# A walk may perform this many times its own steps, shrinking aside. Only a client that fails at
# most of its moves gets there.
PATIENCE = 8
_NEW_GROUP = 5  # what starting a run costs, in steps
_SHORTCUTS = 4  # tried for each failure, before the whole stretch stands as its script


class Performed(Protocol):
    """The records of one run."""

    run: Record
    steps: Spool
    result: Record


T = TypeVar("T", bound=Performed)
Choices = frozenset[str]


def cause(run: Record, part: Record) -> str:
    """What two failures share if they are one defect, whoever has been blamed for them so far."""
    return identify(run, {**part, "blame": "", "client": ""}, {}).id


def _fails_at(part: Record, step: int) -> bool:
    return part["verdict"] in FAILING and part.get("step") == step


def _symptom(run: Record, part: Record) -> tuple[str, str]:
    return cause(run, part), part.get("rpc", "")


@dataclass
class _Failure:
    """A failure to look for in other runs."""

    part: Record
    cause: str

    def step_in(self, outcome: Performed) -> int | None:
        for other in parts(outcome.result):
            if other["verdict"] == self.part["verdict"] and cause(outcome.run, other) == self.cause:
                return other.get("step")
        return None

    def is_settled_in(self, outcome: Performed) -> bool:
        """Whether it has the same refusal, to which the reruns have given a rule or a choice."""
        said, result = self.part.get("said"), outcome.result
        # A server's words for one defect can change, as a JVM's do once the code is hot.
        by_choice = "choice" in result and result.get("rpc") == self.part.get("rpc")
        return bool(said) and (result.get("said") == said or by_choice)


class Player:
    """One player serves a whole job, on any number of threads. It shrinks each cause once, and the
    partner drops a choice once a client has been blamed for refusing it.
    """

    def __init__(self) -> None:
        self._shrunk: set[tuple[str, str]] = set()
        self._refused: set[tuple[str, str]] = set()  # a client, and a choice of its partner
        self._lock = threading.Lock()

    def play(
        self,
        walk: Walk,
        number: int,
        suite: int,
        client: str,
        partner: str,
        try_run: Callable[[Run, bool], T],
    ) -> Iterator[T]:
        """The runs that belong in the transcript. They show each cause once.

        They are named WALK for the first stretch, WALK@7 for what went wrong at move 7, and WALK+8
        for the stretch that goes on from move 8. `try_run(run, reruns)` performs a run, with or
        without the reruns that settle its blame.
        """
        with self._lock:
            choices = frozenset(c for c in walk.choices if (client, c) not in self._refused)
        walk = replace(walk, choices=choices)
        return _Progress(self, walk, number, suite, client, partner, try_run).outcomes()

    def drop(self, client: str, choices: Choices) -> None:
        with self._lock:
            self._refused.update((client, choice) for choice in choices)

    def is_new(self, client: str, found: str) -> bool:
        with self._lock:
            new = (client, found) not in self._shrunk
            self._shrunk.add((client, found))
            return new


@dataclass
class _Progress(Generic[T]):
    """One client's way through one walk."""

    player: Player
    walk: Walk
    number: int
    suite: int
    client: str
    partner: str
    try_run: Callable[[Run, bool], T]
    spent: int = 0  # steps
    shown: set[tuple[str, str]] = field(default_factory=set)  # the symptoms recorded so far
    working: set[Feature] = field(default_factory=set)  # in the moves that the client got through

    def outcomes(self) -> Iterator[T]:
        moves = self._for_this_client(list(self.walk.moves))
        allowed = PATIENCE * len(World(moves).steps) + 100
        start, ways = 0, [list[Move]()]
        while start < len(moves):
            world = World([*ways[0], *moves[start:]])
            if not world.steps:
                return
            name = f"{self.walk.name}+{start}" if start else self.walk.name
            outcome = self._try(name, world.steps, self.walk.choices, reruns=self.spent > allowed)
            done = sum(1 for _ in outcome.steps.lines())
            if not done:  # a server is down
                yield outcome
                return
            if self.spent > allowed:
                yield self._cut_short(outcome, len(world.steps) - done)
                return
            self.spent += done + _NEW_GROUP
            # The index in `moves` of each move that was played; less than `start` on the way there.
            places = [start + place - len(ways[0]) for place in world.places]
            choices = self.walk.choices
            yield from self._worth_recording(outcome, world, [max(p, start) for p in places])
            if done == len(world.steps):
                return
            at = world.move_at(done - 1)
            self.working.update(*(features(move) for move in world.moves[:at]))
            if places[at] < start and ways[1:]:
                ways = ways[1:]
                continue
            start = max(places[at], start)
            rest = moves[start:]
            if not any(_fails_at(part, done - 1) for part in parts(outcome.result)):
                lacking = features(world.moves[at]) - self.working
                rest = [without(move, lacking) for move in rest]
            # The move is tried again if there is now less in it that the client cannot take.
            again = rest[0] != moves[start] or choices != self.walk.choices
            moves[start:] = rest
            start += 0 if again else 1
            ways = self._ways(moves, start)

    def _ways(self, moves: list[Move], start: int) -> list[list[Move]]:
        """The ways to the group that the walk needs at `start`."""
        if not 0 < start < len(moves) or moves[start].kind == "create":
            return [[]]
        return list(ways_to(World(moves[:start]), names_in(moves[start:])))

    def _try(self, name: str, steps: Sequence[Json], choices: Choices, reruns: bool = False) -> T:
        script, cast = inline_script(name, steps), self.walk.cast(self.client, self.partner)
        actors = {actor: cast[actor] for actor in script.actors}
        run = Run(self.number, script, self.suite, self.walk.handshake, actors, choices)
        return self.try_run(run, reruns)

    def _cut_short(self, outcome: T, left: int) -> T:
        if left:
            message = f"the walk stopped so often that its last {left} steps were not tried"
            skipped = {"verdict": "skip", "message": message}
            outcome.result["others"] = [*outcome.result.get("others", ()), skipped]
        return outcome

    def _worth_recording(self, outcome: T, world: World, places: list[int]) -> Iterator[T]:
        """The run itself or, if it failed, a short run for each new thing that it showed."""
        found = [part for part in parts(outcome.result) if part["verdict"] != "pass"]
        stands = all(part["verdict"] not in FAILING for part in found)
        if not stands:
            for part in found:
                if _symptom(outcome.run, part) in self.shown:
                    continue
                short, choices = None, self.walk.choices
                if (step := part.get("step")) is not None:
                    name = f"{self.walk.name}@{places[world.move_at(step)]}"
                    short = self._isolate(name, shrink.up_to(world, step), outcome.run, part)
                if short is None:  # it did not happen a second time
                    stands = True
                    continue
                if choices == self.walk.choices:  # or else another may be refused in these words
                    self.shown.add(_symptom(outcome.run, part))
                yield short
        if stands:
            self.shown.update(_symptom(outcome.run, part) for part in found)
            yield outcome
        else:
            outcome.steps.discard()

    def _isolate(self, name: str, world: World, run: Record, part: Record) -> T | None:
        """A short run that ends as `part` did, with its blame settled."""
        wanted = _Failure(part, cause(run, part))
        # In a shorter run the referee holds more keys, and may see who broke what.
        ways_to_fail = [wanted, *self._settled(name, world, wanted)]

        def step_in(outcome: T) -> int | None:
            steps = (failure.step_in(outcome) for failure in ways_to_fail)
            return next((step for step in steps if step is not None), None)

        def failing_step(candidate: World, choices: Choices = self.walk.choices) -> int | None:
            outcome = self._try(name, candidate.steps, choices)
            outcome.steps.discard()
            return step_in(outcome)

        subsets = [Choices(), *(Choices({choice}) for choice in sorted(self.walk.choices))]
        if part["verdict"] in FAILING and self.player.is_new(self.client, wanted.cause):
            short = shrink.shrink(world, failing_step)
            enough = (choices for choices in subsets if failing_step(short, choices) is not None)
            candidates = [(short, next(enough, self.walk.choices))]
        else:
            shortcuts = islice(map(World, shrink.shortcuts(world.moves)), _SHORTCUTS)
            candidates = [(short, Choices()) for short in shortcuts]
        for candidate, choices in [*candidates, (world, self.walk.choices)]:
            outcome = self._try(name, candidate.steps, choices, reruns=True)
            self.spent += 2 * len(candidate.steps)
            if step_in(outcome) is not None or wanted.is_settled_in(outcome):
                if named := outcome.result.get("choice"):
                    choices = Choices({named})
                if named or (len(choices) == 1 and candidate is not world):
                    self.player.drop(self.client, choices)
                    self.walk = replace(self.walk, choices=self.walk.choices - choices)
                return outcome
            outcome.steps.discard()
        return None

    def _settled(self, name: str, world: World, failure: _Failure) -> list[_Failure]:
        """What the reruns make of a failure that blames nobody yet."""
        if failure.part["verdict"] != "fail" or failure.part.get("blame"):
            return []
        outcome = self._try(name, world.steps, self.walk.choices, reruns=True)
        outcome.steps.discard()
        result = outcome.result
        is_same = result["verdict"] == "fail" and result.get("step") == failure.part["step"]
        if not (is_same and result.get("incomplete")):
            return []
        return [_Failure(result, cause(outcome.run, result))]

    def _for_this_client(self, moves: list[Move]) -> list[Move]:
        """Puts what the client lists beyond its partner where the moves ask for that.

        If it lists nothing more, they cannot be played.
        """
        if not any(c.required == BEYOND_THE_PARTNER for move in moves for c in move.changes):
            return moves
        asking = {"action": "createKeyPackage", "actor": moves[0].actor}
        outcome = self._try(self.walk.name, [asking], Choices())
        steps = list(outcome.steps)
        outcome.steps.discard()
        if outcome.result["verdict"] != "pass":  # the other walks say why
            return []
        own = _beyond_the_defaults(bytes.fromhex(steps[0]["outputs"]["keyPackage"]))
        fitted = []
        for move in moves:
            changes = (
                replace(change, required=own) if change.required == BEYOND_THE_PARTNER else change
                for change in move.changes
            )
            fitted.append(replace(move, changes=tuple(changes)))
        return fitted if any(own) else []


def _beyond_the_defaults(key_package: bytes) -> Requirement:
    listed = unwrap(key_package, KeyPackage).leaf_node.capabilities

    def beyond(types: Sequence[int], defaults: frozenset[int]) -> tuple[int, ...]:
        return tuple(sorted(set(map(int, types)) - defaults - DRAWN_AT_RANDOM))

    return Requirement(
        beyond(listed.extensions, frozenset(DEFAULT_EXTENSIONS)),
        beyond(listed.proposals, frozenset(DEFAULT_PROPOSALS)),
        beyond(listed.credentials, frozenset({CredentialType.BASIC})),
    )
