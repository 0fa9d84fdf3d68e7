"""Random valid scripts, steered toward tree shapes and proposal lists not yet seen."""

from collections import Counter
from collections.abc import Hashable
from random import Random

from mls_driver.explore import moves
from mls_driver.explore.moves import SIGNER, GroupChange, Move
from mls_driver.explore.world import World

NAMES = moves.NAMES[:16]
DRAWS = 4  # candidates for each move, of which the least familiar is played

# Each script switches on a few of these, so that a client which lacks one feature, or has a
# bug in it, still gets to the end of most scripts.
RARE_MOVES = {"join": 3, "export": 1, "verify": 1, "publish": 1, "branch": 1, "reinit": 1}
RARE_CHANGES = ("psk", "resume", "extend", "clear", "signer")
RARE_OPTIONS = ("forcePath", "externalTree", "psks", "extensions", "changeCipherSuite", "replay")
FEATURES = (*RARE_MOVES, *RARE_CHANGES, *RARE_OPTIONS, "rival", "knock")
COMMON_OPTIONS = ("stepwise", "long", "authenticatedData", "late")


class Scenarios:
    """The sequence of scripts depends on the seed alone."""

    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.shapes: Counter[Hashable] = Counter()
        self.mixes: Counter[Hashable] = Counter()
        self.enabled: list[str] = []

    def draw(self) -> World:
        random = self.random
        self.enabled = [feature for feature in FEATURES if random.random() < 0.18]
        size = random.choice((1, 2, 3, 3, 4, 4, 5, 5, 6, 7, 8, 9))
        world = World([Move("create", NAMES[0], tuple(NAMES[1:size]))])
        for _ in range(random.randint(3, 8)):
            kind = self._kind()
            candidates = [self._move(kind, world) for _ in range(DRAWS)]
            rated = [(move, *_traits(world, move)) for move in candidates]
            move, shape, mix = min(rated, key=self._familiarity)
            if world.play(move) and kind in ("commit", "join"):
                self.shapes[shape] += 1
                self.mixes[mix] += 1
        # Only a message shows that the secret tree of the last epoch is right.
        world.play(self._move("talk", world))
        return world

    def _familiarity(self, rated: tuple[Move, Hashable, Hashable]) -> int:
        return min(self.shapes[rated[1]], 3) + min(self.mixes[rated[2]], 3)

    def _kind(self) -> str:
        weights = {"commit": 7, "talk": 1} | {
            kind: weight * 2 for kind, weight in RARE_MOVES.items() if kind in self.enabled
        }
        return self.random.choices(list(weights), list(weights.values()))[0]

    def _move(self, kind: str, world: World) -> Move:
        random = self.random
        actor = random.choice(world.members())
        rest = world.members(actor)
        possible = [*COMMON_OPTIONS, *(name for name in RARE_OPTIONS if name in self.enabled)]
        options = frozenset(name for name in possible if random.random() < 0.3)
        others = random.sample(rest, min(len(rest), random.randint(1, 3)))
        changes: list[GroupChange] = []
        if kind == "talk":
            return _talk(actor, others, options)
        if kind == "join":
            others = [random.choice(others[:1] + _outsiders(world)[:1])]
        elif kind == "commit":
            others = others[:1] if "rival" in self.enabled and random.random() < 0.4 else []
            changes = self._changes(world, actor)
        return Move(kind, actor, tuple(others), tuple(changes), options)

    def _changes(self, world: World, committer: str) -> list[GroupChange]:
        random = self.random
        rest = world.members(committer)
        removed = random.sample(rest, min(len(rest), random.choice((0, 0, 1, 1, 2, 3))))
        if random.random() < 0.3:
            removed = self._copath_subtree(world, committer)
        updated = random.sample(rest, min(len(rest), random.choice((0, 0, 1, 2))))
        added = _outsiders(world)[: random.choice((0, 0, 1, 1, 2, 3))]
        wanted = [
            *(("remove", name) for name in removed),
            *(("update", name) for name in updated),
            *(("add", name) for name in added),
            *(
                (kind, "")
                for kind in RARE_CHANGES
                if kind in self.enabled and random.random() < 0.5
            ),
        ]
        random.shuffle(wanted)
        changes = [
            GroupChange(kind, name, self._sender(world, kind, name)) for kind, name in wanted
        ]
        return sorted(changes, key=lambda change: change.kind == "psk")

    def _copath_subtree(self, world: World, committer: str) -> list[str]:
        """The members under one node of the copath. Scattered removals rarely blank all of them."""
        height = self.random.randrange((len(world.leaves) - 1).bit_length() or 1)
        start = (world.leaves.index(committer) >> height ^ 1) << height
        return [name for name in world.leaves[start : start + (1 << height)] if name]

    def _sender(self, world: World, kind: str, target: str) -> str:
        if kind == "update":
            return target
        member = self.random.choice(world.members())
        if kind == "signer":
            return member
        senders = ["", member]
        senders += [SIGNER] if world.signers else []
        senders += [target] if kind == "add" and "knock" in self.enabled else []
        return self.random.choice(senders)


def _talk(actor: str, readers: list[str], options: frozenset[str]) -> Move:
    order: tuple[int, ...] = (1, 0) if "late" in options else (0,)
    if "replay" in options:
        order += order[:1]
    length = 16384 if "long" in options else None
    context = len("header") if "authenticatedData" in options else 0
    kept = options & {"forcePath"}  # it means nothing here, but steers the choice among the draws
    return Move("talk", actor, tuple(readers), (), kept, frozenset(), order, length, context)


def _outsiders(world: World) -> list[str]:
    return [name for name in NAMES if name not in world.leaves]


def _traits(world: World, move: Move) -> tuple[Hashable, Hashable]:
    """The tree that the move leads to, with its actor's place, and the kinds of its proposals."""
    after = world.fork()
    after.play(move)
    shape = tuple((name is not None) + (name == move.actor) for name in after.leaves)
    mix = frozenset((change.kind, bool(change.sender)) for change in move.changes)
    return shape, (move.kind, mix, "forcePath" in move.options)
