"""Smaller versions of a scenario, the boldest first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mls_driver.explore.generate import NAMES
from mls_driver.explore.moves import Change, Move, World

Moves = Sequence[Move]


def size(world: World) -> tuple[int, int]:
    """What shrinking lowers. It must fall at each gain, so shrinking ends."""
    return len(world.steps), len(str(world.steps))


def up_to(world: World, step: int) -> World:
    """The scenario without the moves after the one that holds `step`."""
    count = sum(end <= step for end in world.ends) + 1
    return World(world.moves[:count])


def smaller(world: World) -> Iterator[World]:
    for edit in (_shortcuts, _without_moves, _without_actors, _plainer_moves):
        for moves in edit(world.moves):
            candidate = World(moves)
            if candidate.steps and size(candidate) < size(world):
                yield candidate


def _shortcuts(moves: Moves) -> Iterator[Moves]:
    """Replace a history by the shortest way to the same members in the same leaves."""
    for count in range(len(moves), 1, -1):
        leaves, rest = World(moves[:count]).leaves, moves[count:]
        needed = {*leaves, *_names(rest)}
        spare = (name for name in [*NAMES, *(f"{name}2" for name in NAMES)] if name not in needed)
        names = [name or next(spare) for name in leaves]
        blanks = tuple(Change("remove", name) for name in names if name not in leaves)
        create = Move("create", names[0], tuple(names[1:]))
        # The next move may blank those leaves as well as its own.
        if rest and rest[0].kind == "commit":
            yield [create, replace(rest[0], changes=blanks + rest[0].changes), *rest[1:]]
        yield [create, *rest]
        yield [create, Move("commit", names[-1], changes=blanks), *rest]


def _without_moves(moves: Moves) -> Iterator[Moves]:
    for place in range(len(moves) - 1, 0, -1):
        yield [*moves[:place], *moves[place + 1 :]]


def _without_actors(moves: Moves) -> Iterator[Moves]:
    names = _names(moves)[::-1]
    # Several at a time, as taking a whole subtree away often keeps the shape that matters.
    for width in (4, 2, 1):
        for start in range(len(names) - width + 1):
            gone = names[start : start + width]
            yield [_without(move, gone) for move in moves]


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


def _plainer_moves(moves: Moves) -> Iterator[Moves]:
    for place in range(len(moves) - 1, -1, -1):
        members = World(moves[: place + 1]).members()
        for plainer in _plainer(moves[place], members):
            yield [*moves[:place], plainer, *moves[place + 1 :]]


def _plainer(move: Move, members: list[str]) -> Iterator[Move]:
    changes = move.changes
    by_value = tuple(replace(change, sender="") for change in changes)
    yield replace(move, changes=by_value, options=frozenset())
    # A committer may put references before values or after, which decides the joiners' leaves.
    for references_first in (True, False):
        ordered = sorted(changes, key=lambda change: bool(change.sender), reverse=references_first)
        yield replace(move, changes=tuple(replace(change, sender="") for change in ordered))
    yield replace(move, options=frozenset())
    for kind in dict.fromkeys(change.kind for change in changes):
        yield replace(move, changes=tuple(change for change in changes if change.kind != kind))
    for place in range(len(changes)):
        before, after = changes[:place], changes[place + 1 :]
        yield replace(move, changes=before + after)
        yield replace(move, changes=(*before, by_value[place], *after))
    for option in sorted(move.options):
        yield replace(move, options=move.options - {option})
    for name in move.others:
        yield replace(move, others=tuple(other for other in move.others if other != name))
    for name in members:
        yield replace(move, absent=move.absent | {name})


def _names(moves: Moves) -> list[str]:
    named = ((move.actor, *move.others, *(c.target for c in move.changes)) for move in moves)
    return list(dict.fromkeys(name for names in named for name in names if name))
