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
from mls_driver.mls.registry import DEFAULT_EXTENSIONS, DEFAULT_PROPOSALS, GREASE, CredentialType
from mls_driver.run.case import Run
from mls_driver.script.values import Json
from mls_driver.transcript.findings import identify, parts
from mls_driver.transcript.records import FAILING, Record
from mls_driver.transcript.writer import Spool

# A walk may perform this many times its own steps, shrinking aside. Only a client that fails at
# most of its moves gets there.
PATIENCE = 8
_SHORTCUTS = 4  # tried for each failure, before the whole stretch stands as its script


class Performed(Protocol):
    """The records of one run."""

    run: Record
    steps: Spool
    result: Record


T = TypeVar("T", bound=Performed)


def cause(run: Record, part: Record) -> str:
    """What two failures share if they are one defect, whoever has been blamed for them so far."""
    return identify(run, {**part, "blame": "", "client": ""}, {}).id


class Player(Generic[T]):
    """`try_run(run, reruns)` performs a run, with or without the reruns that settle its blame.

    One player serves a whole job, on any number of threads, and shrinks each cause once.
    """

    def __init__(self, try_run: Callable[[Run, bool], T]) -> None:
        self.try_run = try_run
        self._shrunk: set[tuple[str, str]] = set()
        self._lock = threading.Lock()

    def play(self, walk: Walk, number: int, suite: int, client: str, partner: str) -> Iterator[T]:
        """The runs that belong in the transcript.

        They are named WALK for the first stretch, WALK@7 for what went wrong at move 7, and WALK+8
        for the stretch that goes on from move 8.
        """
        return _Attempt(self, walk, number, suite, client, partner).outcomes()

    def is_new(self, client: str, found: str) -> bool:
        with self._lock:
            new = (client, found) not in self._shrunk
            self._shrunk.add((client, found))
            return new


@dataclass
class _Attempt(Generic[T]):
    player: Player[T]
    walk: Walk
    number: int
    suite: int
    client: str
    partner: str
    spent: int = 0  # steps
    shown: set[str] = field(default_factory=set)  # the causes in what has been recorded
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
            outcome = self._try(name, world.steps, reruns=self.spent > allowed)
            done = sum(1 for _ in outcome.steps.lines())
            if not done:  # a server is down
                yield outcome
                return
            if self.spent > allowed:
                yield self._cut_short(outcome, len(world.steps) - done)
                return
            self.spent += done
            # The index in `moves` of each move that was played; less than `start` on the way there.
            places = [start + place - len(ways[0]) for place in world.places]
            choices = self.walk.choices
            yield from self._worth_recording(outcome, world, places, start)
            if done == len(world.steps):
                return
            at = world.move_at(done - 1)
            self.working.update(*(features(move) for move in world.moves[:at]))
            if places[at] < start and ways[1:]:
                ways = ways[1:]
                continue
            start = max(places[at], start)
            rest = moves[start:]
            if outcome.result["verdict"] not in FAILING:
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

    def _try(self, name: str, steps: Sequence[Json], reruns: bool = False) -> T:
        script, cast = inline_script(name, steps), self.walk.cast(self.client, self.partner)
        actors = {actor: cast[actor] for actor in script.actors}
        run = Run(self.number, script, self.suite, self.walk.handshake, actors, self.walk.choices)
        return self.player.try_run(run, reruns)

    def _cut_short(self, outcome: T, left: int) -> T:
        if left:
            message = f"the walk stopped so often that its last {left} steps were not tried"
            skipped = {"verdict": "skip", "message": message}
            outcome.result["others"] = [*outcome.result.get("others", ()), skipped]
        return outcome

    def _worth_recording(
        self, outcome: T, world: World, places: list[int], start: int
    ) -> Iterator[T]:
        """The run itself or, if it failed, a short run for each thing that it showed."""
        found = [part for part in parts(outcome.result) if part["verdict"] != "pass"]
        if all(part["verdict"] not in FAILING for part in found):
            yield self._recorded(outcome)
            return
        last, kept = sum(1 for _ in outcome.steps.lines()) - 1, False
        for part in found:
            step = part.get("step")
            place = start if step is None else places[world.move_at(step)]
            # Each move that fails is recorded, but not what a client does wrong all along.
            stopped_here = step == last and part["verdict"] in FAILING and place >= start
            if cause(outcome.run, part) in self.shown and not stopped_here:
                continue
            if step is not None:
                name = f"{self.walk.name}@{max(place, start)}"
                if short := self._isolate(name, shrink.up_to(world, step), outcome.run, part):
                    yield self._recorded(short)
                    continue
            kept = True  # it did not happen a second time
        if kept:
            yield self._recorded(outcome)
        else:
            outcome.steps.discard()

    def _recorded(self, outcome: T) -> T:
        for part in parts(outcome.result):
            self.shown.add(cause(outcome.run, part))
            if choice := part.get("choice"):
                self.walk = replace(self.walk, choices=self.walk.choices - {choice})
        return outcome

    def _isolate(self, name: str, world: World, run: Record, part: Record) -> T | None:
        """A short run that ends as `part` did, with its blame settled."""
        wanted, undecided = cause(run, part), part["verdict"] == "fail" and not part.get("blame")

        def step_in(outcome: T, candidate: World) -> int | None:
            nonlocal wanted, undecided
            for other in parts(outcome.result):
                step: int | None = other.get("step")
                if step is None or other["verdict"] != part["verdict"]:
                    continue
                # In a shorter run the referee holds more keys, and may see who broke what.
                at_end = candidate.move_at(step) == len(candidate.moves) - 1
                if undecided and at_end and other.get("blame"):
                    wanted, undecided = cause(outcome.run, other), False
                if cause(outcome.run, other) == wanted:
                    return step
            return None

        def failing_step(candidate: World) -> int | None:
            outcome = self._try(name, candidate.steps)
            outcome.steps.discard()
            return step_in(outcome, candidate)

        candidates = [*islice(map(World, shrink.shortcuts(world.moves)), _SHORTCUTS), world]
        if part["verdict"] in FAILING and self.player.is_new(self.client, wanted):
            candidates = [shrink.shrink(world, failing_step), world]
        for candidate in candidates:
            outcome = self._try(name, candidate.steps, reruns=True)
            self.spent += 2 * len(candidate.steps)
            if step_in(outcome, candidate) is not None or _settled_like(outcome.result, part):
                return outcome
            outcome.steps.discard()
        return None

    def _for_this_client(self, moves: list[Move]) -> list[Move]:
        """Puts what the client lists beyond its partner where the moves ask for that.

        If it lists nothing more, they cannot be played.
        """
        if not any(c.required == BEYOND_THE_PARTNER for move in moves for c in move.changes):
            return moves
        outcome = self._try(
            self.walk.name, [{"action": "createKeyPackage", "actor": moves[0].actor}]
        )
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


def _settled_like(result: Record, part: Record) -> bool:
    """Whether this is the same refusal, to which the reruns have given another rule."""
    return bool(part.get("said")) and result.get("said") == part["said"]


def _beyond_the_defaults(key_package: bytes) -> Requirement:
    listed = unwrap(key_package, KeyPackage).leaf_node.capabilities

    def beyond(types: Sequence[int], defaults: frozenset[int]) -> tuple[int, ...]:
        return tuple(sorted(set(map(int, types)) - defaults - set(GREASE)))

    return Requirement(
        beyond(listed.extensions, frozenset(DEFAULT_EXTENSIONS)),
        beyond(listed.proposals, frozenset(DEFAULT_PROPOSALS)),
        beyond(listed.credentials, frozenset({CredentialType.BASIC})),
    )
