"""Smaller versions of a generated script, and the search for the smallest that still fails."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from mls_driver.explore.moves import GroupChange, Move, Requirement, commit, names_in
from mls_driver.explore.staging import ways_to
from mls_driver.explore.world import World

Moves = Sequence[Move]

TRIALS = 300
SECONDS = 30.0  # which only a server that hangs should reach


def size(world: World) -> tuple[int, int]:
    """What shrinking lowers. It must fall at each gain, so shrinking ends."""
    return len(world.steps), len(str(world.steps))


def up_to(world: World, step: int) -> World:
    """The script without the moves after the one that holds `step`."""
    return World(world.moves[: world.move_at(step) + 1])


def shrink(world: World, failing_step: Callable[[World], int | None]) -> World:
    """`failing_step` runs a script, and gives None unless it fails as `world` does."""
    deadline, tried = time.monotonic() + SECONDS, set[str]()
    # After a gain, go on from the same place in the list: what came before has just been tried on
    # nearly the same script. A whole round with no gain is the last.
    start = 0
    while True:
        for place, candidate in smaller(world, start):
            if len(tried) >= TRIALS or time.monotonic() > deadline:
                return world
            if (text := str(candidate.steps)) not in tried:
                tried.add(text)
                if (step := failing_step(candidate)) is not None:
                    before, world = world, up_to(candidate, step)
                    start = 0 if len(world.moves) < len(before.moves) else place
                    break
        else:
            if not start:
                return world
            start = 0


def smaller(world: World, start: int = 0) -> Iterator[tuple[int, World]]:
    """Each with its place in the list of edits, which has the boldest first."""
    edits = (shortcuts, _without_moves, _without_actors, _joined_moves, _plainer_moves)
    edited = (moves for edit in edits for moves in edit(world.moves))
    limit = size(world)
    for place, moves in islice(enumerate(edited), start, None):
        candidate = World(moves)
        if candidate.steps and size(candidate) < limit:
            yield place, candidate


def shortcuts(moves: Moves) -> Iterator[Moves]:
    """The last few moves, after a short way to the group that they start from."""
    for kept in (1, 2, 3, 4, 6, 9, 14, 0):
        if kept < len(moves) - 1:
            cut = len(moves) - kept
            rest = moves[cut:]
            for way in ways_to(World(moves[:cut]), names_in(rest)):
                yield [*way, *rest]


def _without_moves(moves: Moves) -> Iterator[Moves]:
    for place in range(len(moves) - 1, -1, -1):
        yield [*moves[:place], *moves[place + 1 :]]


def _without_actors(moves: Moves) -> Iterator[Moves]:
    names = names_in(moves)[::-1]
    # Several at a time, as taking a whole subtree away often keeps the shape that matters.
    for width in (8, 4, 2, 1):
        for start in range(len(names) - width + 1):
            gone = names[start : start + width]
            yield [_without(move, gone) for move in moves]
    # Every other leaf, which takes a level out of the tree
    for start in (0, 1):
        yield [_without(move, names[start::2]) for move in moves]


def _without(move: Move, gone: list[str]) -> Move:
    actor, others = move.actor, [name for name in move.others if name not in gone]
    if move.kind == "create" and actor in gone and others:
        actor = others.pop(0)
    changes = tuple(
        replace(change, sender="") if change.sender in gone else change
        for change in move.changes
        if change.target not in gone
    )
    return replace(move, actor=actor, others=tuple(others), changes=changes)


def _joined_moves(moves: Moves) -> Iterator[Moves]:
    """One move in place of two, or a member who is there from the start in place of a joiner."""
    first = moves[0]
    for place in range(len(moves) - 1, 0, -1):
        before, move, after = moves[place - 1], moves[place], moves[place + 1 :]
        if before.kind == move.kind == "commit":
            for kept in (move, before):
                both = replace(kept, changes=before.changes + move.changes)
                yield [*moves[: place - 1], both, *after]
        joiners = [change.target for change in move.changes if change.kind == "add"]
        rest = replace(move, changes=tuple(c for c in move.changes if c.kind != "add"))
        if move.kind == "join":
            joiners, rest = [move.others[0]], commit(move.others[0])
        if first.kind == "create" and joiners:
            members = list(dict.fromkeys((first.actor, *first.others, *joiners)))
            for order in (members, members[::-1]):
                start = replace(first, actor=order[0], others=tuple(order[1:]))
                yield [start, *moves[1:place], *after]
                yield [start, *moves[1:place], rest, *after]


def _plainer_moves(moves: Moves) -> Iterator[Moves]:
    for place in range(len(moves) - 1, -1, -1):
        members = World(moves[: place + 1]).members()
        for plainer in _plainer(moves[place], members):
            yield [*moves[:place], plainer, *moves[place + 1 :]]


def _plainer(move: Move, members: list[str]) -> Iterator[Move]:
    yield Move(move.kind, move.actor, move.others)
    for changes in _plainer_changes(move.changes):
        yield replace(move, changes=changes)
    yield replace(move, options=frozenset())
    for option in sorted(move.options):
        yield replace(move, options=move.options - {option})
    yield replace(move, order=(0,))
    for count in range(1, min(len(move.order), 4)):
        yield replace(move, order=move.order[:count])
    yield replace(move, length=None)
    yield replace(move, context=0)
    for name in move.others:
        yield replace(move, others=tuple(other for other in move.others if other != name))
    if move.kind in ("commit", "join"):
        yield replace(move, absent=frozenset(members))
        for name in members:
            yield replace(move, absent=move.absent | {name})


def _plainer_changes(changes: tuple[GroupChange, ...]) -> Iterator[tuple[GroupChange, ...]]:
    # A committer may put references before values or after, which decides the joiners' leaves.
    for references_first in (True, False):
        ordered = sorted(changes, key=lambda change: bool(change.sender), reverse=references_first)
        yield tuple(replace(change, sender="") for change in ordered)
    for kind in dict.fromkeys(change.kind for change in changes):
        yield tuple(change for change in changes if change.kind != kind)
    for place, change in enumerate(changes):
        before, after = changes[:place], changes[place + 1 :]
        yield before + after
        yield (*before, replace(change, sender=""), *after)
        yield (*before, replace(change, required=Requirement()), *after)
        if change.kind == "update":  # a Remove blanks the same path, and takes no step
            yield (*before, GroupChange("remove", change.target), *after)
        elif change.kind == "signer":  # other extensions can be set by value
            yield (*before, GroupChange("extend"), *after)
