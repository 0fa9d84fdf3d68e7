"""The parts of the tour that go through the shapes of the tree."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import cycle
from random import Random

from mls_driver.explore import large, small
from mls_driver.explore.moves import GroupChange, Move, commit, create, side
from mls_driver.explore.shape import Shape
from mls_driver.explore.small import Edge
from mls_driver.explore.staging import from_new_group, move_for, newcomers, opposite
from mls_driver.explore.world import World

Moves = list[Move]
Dress = Callable[[World, Edge, Move], Iterable[Move]]
"""The moves to play for an edge, given the group before it and its plain move."""

_WALK = 40  # moves, after which a new walk starts

# Of a sender's messages, those that are read: a first one lost, gaps, swaps and replays.
ORDERS = ((1,), (0, 2), (1, 0), (0, 2, 1), (2, 0, 1), (0, 0), (1, 0, 0), (1, 0, 1), (0, 1, 0))


def along(edges: Iterable[Edge], dress: Dress | None = None) -> Iterator[Moves]:
    """Walks that take these edges, and the shortest route wherever two do not meet."""
    world = World()
    for edge in edges:
        if not world.moves or len(world.moves) >= _WALK:
            if world.moves:
                yield world.moves
            world = from_new_group(step.transition for step in small.routes()[edge.before])
        for step in small.routes(world.shape)[edge.before]:
            world.play(move_for(world, step.transition))
        move = move_for(world, edge.transition)
        for dressed in list(dress(world, edge, move)) if dress else [move]:
            world.play(dressed)
    yield world.moves


def stages(edge: Edge) -> Iterator[Hashable]:
    """The cases that a commit is in at each of its stages."""
    before, transition, applied = edge
    external, path = transition.committer is None, transition.path
    yield "start", before, transition.committer
    yield "leaves", tuple(before.members), transition.removes, transition.adds, path, external
    yield "path", applied.proposed, applied.committer, path, external
    for leaf in applied.joiners:
        yield "welcome", applied.after, applied.committer, path, leaf


@cache
def _seat_edges() -> list[Edge]:
    return small.cover(lambda edge: [(edge.before, edge.transition.committer)])


def seats(thorough: bool) -> Iterator[Moves]:
    """A commit from each committer in each shape or, if `thorough`, every commit."""
    return along(small.cover(lambda edge: [edge]) if thorough else _seat_edges())


def other_stages() -> Iterator[Moves]:
    """Each case of each stage that the default `seats` leave out."""
    met = {case for edge in _seat_edges() for case in stages(edge)}
    return along(small.cover(lambda edge: [case for case in stages(edge) if case not in met]))


def large_trees(thorough: bool) -> Iterator[Moves]:
    plans = large.planned()
    if thorough:
        plans += [large.wander(Random(number), 30) for number in range(30)]
    for plan in plans:
        yield from_new_group(plan).moves


def _talk(world: World, sender: str, order: tuple[int, ...] = (0,)) -> Move:
    return Move("talk", sender, (opposite(sender, world.members(sender)),), order=order)


def messages(thorough: bool) -> Iterator[Moves]:
    """From each leaf to each other, for each set of leaves; and from each leaf of 8 and of 16."""
    orders = cycle(ORDERS)

    def goals(edge: Edge) -> list[Hashable]:
        after = edge.applied.after
        return [after if thorough else tuple(after.members)] if len(after.members) > 1 else []

    def dress(world: World, edge: Edge, move: Move) -> Iterator[Move]:
        yield move
        after = world.fork()
        after.play(move)
        for sender in after.members():
            yield Move("talk", sender, tuple(after.members(sender)), order=next(orders))

    yield from along(small.cover(goals), dress)
    world = World([create(*newcomers(8, []))])
    for sender in world.members():
        world.play(_talk(world, sender))
    world.play(
        commit("alice", *(GroupChange("add", name) for name in newcomers(8, world.members())))
    )
    for sender in world.members():
        world.play(_talk(world, sender))
    trio = newcomers(3, [])
    yield world.moves + [
        move
        for order in ORDERS
        for move in (create(*trio), Move("talk", trio[0], (trio[1],), order=order))
    ]
    if thorough:  # a generation that takes two bytes
        yield [create(*trio), Move("talk", trio[0], (trio[1],), order=tuple(range(260)))]


def _fate(edge: Edge, leaf: int) -> str:
    transition, after = edge.transition, edge.applied.after
    if leaf == transition.committer:
        return "commits with a path" if transition.path else "commits"
    if leaf not in transition.removes:
        return "updates" if leaf in transition.updates else "stays"
    if leaf in after.members:
        return "rejoins" if transition.committer is None else "is replaced"
    return "is removed" if leaf < after.width else "is cut off"


def _growth(edge: Edge) -> int:
    return edge.applied.after.width - edge.before.width


def _blanks_before(shape: Shape, leaf: int) -> int:
    return leaf - shape.members.index(leaf)


def late_messages(thorough: bool) -> Iterator[Moves]:
    """Messages that are read after a commit, whatever it does to their sender and their reader."""
    ways = cycle((("hold", (0,)), ("holdRest", (0, 1)), ("hold", (1, 0)), ("holdRest", (1, 0))))
    replays = cycle(((), (), ("replay",)))

    def pairs(edge: Edge) -> Iterator[tuple[int, int]]:
        """Each sender has one reader, as some servers keep one old state for all members."""
        readers = [leaf for leaf in edge.before.members if leaf not in edge.transition.removes]
        for sender in edge.before.members:
            if others := [leaf for leaf in readers if leaf != sender]:
                yield sender, min(others, key=lambda leaf: (leaf < sender, leaf))

    def goals(edge: Edge) -> Iterator[Hashable]:
        where = tuple(edge.before.members) if thorough else None
        for sender, reader in pairs(edge):
            yield _fate(edge, sender), _fate(edge, reader), _growth(edge) > 0, where
            yield _fate(edge, sender), _growth(edge), edge.transition.committer is None
            if sender not in edge.transition.removes:  # or else a client may refuse its message
                yield tuple(edge.before.members), sender
                yield (
                    _blanks_before(edge.before, sender),
                    _blanks_before(edge.applied.after, sender),
                )

    def dress(world: World, edge: Edge, move: Move) -> Iterator[Move]:
        for sender, reader in pairs(edge):
            option, order = next(ways)
            names = str(world.leaves[sender]), (str(world.leaves[reader]),)
            yield Move("talk", *names, order=order).having(option)
        yield move
        yield Move("deliver", move.actor).having(*next(replays))

    yield from along(small.cover(goals), dress)
    alice, bob = newcomers(2, [])
    held = Move("talk", alice, (bob,)).having("hold")
    twice = [held, commit(alice), held, commit(bob), Move("talk", alice, (bob,))]
    yield [create(alice, bob), *twice, Move("deliver", bob).having("replay")]


def _by_reference(move: Move, sender: str) -> Move:
    changes = (replace(c, sender=sender) if c.kind == "remove" else c for c in move.changes)
    return replace(move, changes=tuple(changes))


def removals(thorough: bool) -> Iterator[Moves]:
    """A member is handed the commit that removes it, by value, by reference or at its own wish."""
    ways = cycle(range(3))

    def goals(edge: Edge) -> Iterator[Hashable]:
        transition = edge.transition
        if transition.committer is not None:
            where = tuple(edge.before.members) if thorough else edge.before.width
            for leaf in transition.removes:
                yield where, leaf, _fate(edge, leaf), len(transition.removes) > 1, _growth(edge)

    def dress(world: World, edge: Edge, move: Move) -> Iterator[Move]:
        leaving = next(change.target for change in move.changes if change.kind == "remove")
        yield _by_reference(move, ("", move.actor, leaving)[next(ways)]).having("tellRemoved")

    return along(small.cover(goals), dress)


def proposers(thorough: bool) -> Iterator[Moves]:
    """Among each set of leaves, each is named in another member's Remove."""

    def goals(edge: Edge) -> Iterator[Hashable]:
        where = edge.before if thorough else tuple(edge.before.members)
        if edge.transition.committer is not None:
            yield from ((where, leaf) for leaf in edge.transition.removes)

    def dress(world: World, edge: Edge, move: Move) -> Iterator[Move]:
        yield _by_reference(move, opposite(move.actor, world.members()))

    return along(small.cover(goals), dress)


def external_trees(thorough: bool) -> Iterator[Moves]:
    """Each set of leaves is passed beside a Welcome, and beside a GroupInfo."""

    def goals(edge: Edge) -> Iterator[Hashable]:
        before, transition, applied = edge
        if transition.committer is None and not transition.removes:
            yield "GroupInfo", before if thorough else tuple(before.members)
        elif applied.joiners:
            yield "Welcome", applied.after if thorough else tuple(applied.after.members)

    return along(small.cover(goals), lambda world, edge, move: [move.having("externalTree")])


def resumed(kind: str, thorough: bool) -> Iterator[Moves]:
    """A reinit or a branch from each set of leaves, and then use of the new group."""
    chosen: dict[Hashable, list[Edge]] = {}
    for shape, route in small.routes().items():
        if len(shape.members) > 1:
            unmerged = any(shape.nodes)
            key = shape if thorough else (tuple(shape.members), unmerged and shape.members[-1] == 2)
            chosen.setdefault(key, list(route))
    variants = cycle(((), ("otherWelcomes",), ("forcePath",), ("externalTree",), ("sameGroupID",)))
    moves: Moves = []
    for number, edges in enumerate(chosen.values()):
        world = from_new_group(edge.transition for edge in edges)
        members = world.members()
        actor = members[-(number % 2)]
        others = sorted(world.members(actor), key=lambda name: side(name) == side(actor))
        # A branch leaves some behind, and a reinit has a proposer besides its committer.
        world.play(Move(kind, actor, tuple(others[: 1 + number % 3])).having(*next(variants)))
        creator, *joiners = world.members()
        world.play(_talk(world, creator))
        world.play(commit(opposite(creator, joiners)))
        moves += world.moves
        if len(moves) >= _WALK:
            yield moves
            moves = []
    if moves:
        yield moves
