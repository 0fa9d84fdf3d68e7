"""From commits on a shape to moves with names, and the short way to a group like a given one."""

from collections.abc import Collection, Iterable, Iterator

from mls_driver.explore import small
from mls_driver.explore.moves import NAMES, GroupChange, Move, commit, create, side
from mls_driver.explore.shape import ShapeChange
from mls_driver.explore.world import World


def newcomers(count: int, members: Iterable[str], taken: Collection[str | None] = ()) -> list[str]:
    """Unused names, each on the side that has fewer of the members by then."""
    group = list(members)
    for _ in range(count):
        wanted = int(2 * sum(map(side, group)) < len(group))
        free = [name for name in NAMES if name not in group and name not in taken]
        group.append(min(free, key=lambda name: side(name) != wanted))
    return group[len(group) - count :]


def opposite(name: str, names: Iterable[str]) -> str:
    """The first of `names` on the other side from `name`, or else the first."""
    return min(names, key=lambda other: side(other) == side(name))


def move_for(world: World, transition: ShapeChange) -> Move:
    """The move that makes this commit, with Adds and Removes by value."""

    def at(leaves: Iterable[int]) -> list[str]:
        return [str(world.leaves[leaf]) for leaf in leaves]

    removed = at(transition.removes)
    staying = world.members(*removed)
    if transition.committer is None:
        (joiner,) = removed or newcomers(1, staying)
        return Move("join", opposite(joiner, staying), (joiner,))
    (committer,) = at([transition.committer])
    added = newcomers(transition.adds, staying, removed)
    move = commit(
        committer,
        *(GroupChange("update", name, name) for name in at(transition.updates)),
        *(GroupChange("remove", name) for name in removed),
        *(GroupChange("add", name) for name in added),
    )
    optional = added and not removed and not transition.updates
    return move.having("forcePath") if optional and transition.path else move


def from_new_group(transitions: Iterable[ShapeChange]) -> World:
    """A new group after these commits. The first comes with createGroup, if it only adds."""
    waiting = list(transitions)
    adds = waiting.pop(0).adds if waiting and not waiting[0].path else 0
    world = World([create(*newcomers(1 + adds, []))])
    for transition in waiting:
        world.play(move_for(world, transition))
    return world


def ways_to(world: World, taken: Collection[str]) -> Iterator[list[Move]]:
    """Short lists of moves that put the same members in the same leaves, the most faithful first.

    Those who are needed only on the way get names that are not `taken`.
    """
    spare = [name for name in NAMES if name not in world.leaves]
    spare.sort(key=lambda name: name in taken)
    settings = list(_settings(world))
    if world.shape.width <= small.LEAVES and (route := small.routes().get(world.shape)):
        model = from_new_group(edge.transition for edge in route)
        names = dict(zip(filter(None, model.leaves), filter(None, world.leaves), strict=True))
        passing = [name for name in model.since if name not in names]
        names |= zip(passing, spare, strict=False)
        yield [move.renamed(names) for move in model.moves] + settings
    fillers = iter(spare)
    seated = [name or next(fillers) for name in world.leaves]
    blanks = [GroupChange("remove", name) for name in seated if name not in world.leaves]
    flat = [create(*seated)] + ([commit(seated[-1], *blanks)] if blanks else [])
    if settings:
        yield flat + settings
    yield flat
    if blanks:
        yield [create(*filter(None, world.leaves))]


def _settings(world: World) -> Iterator[Move]:
    """The commits that give a group the extensions of this one."""
    first = world.members()[0]
    if world.required is not None:
        yield commit(first, GroupChange("extend", required=world.required))
    for signer in world.signers:
        yield commit(first, GroupChange("signer", signer, first))
