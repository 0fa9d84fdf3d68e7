"""Every shape of up to four leaves, the commits between them, and short ways through them."""

import heapq
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

from mls_driver.explore.shape import Applied, Shape, ShapeChange, apply

LEAVES = 4


class Edge(NamedTuple):
    before: Shape
    transition: ShapeChange
    applied: Applied

    @property
    def receivers(self) -> list[int]:
        """The leaves of those who process the commit and stay."""
        others = (self.transition.committer, *self.transition.removes)
        return [leaf for leaf in self.before.members if leaf not in others]

    @property
    def cost(self) -> int:
        """The steps that it takes in a script."""
        return 1 + len(self.transition.updates) + self.transition.adds


Goals = Callable[[Edge], Iterable[Hashable]]


def transitions(shape: Shape) -> Iterator[ShapeChange]:
    """Every commit that leaves at most four members, the plainest first."""
    members = shape.members
    for committer in members:
        others = [leaf for leaf in members if leaf != committer]
        for fates in product(("stays", "removed", "updated"), repeat=len(others)):
            fate = dict(zip(others, fates, strict=True))
            removes = tuple(leaf for leaf in others if fate[leaf] == "removed")
            updates = tuple(leaf for leaf in others if fate[leaf] == "updated")
            for adds in range(LEAVES - len(members) + len(removes) + 1):
                if adds and not removes and not updates:
                    yield ShapeChange(committer, adds=adds, path=False)
                yield ShapeChange(committer, removes, updates, adds)
    if len(members) < LEAVES:
        yield ShapeChange(None)
    if len(members) > 1:  # someone else has to supply the GroupInfo
        yield from (ShapeChange(None, (leaf,)) for leaf in members)


@cache
def graph() -> dict[Shape, list[Edge]]:
    """The commits from each shape that a new group can reach."""
    edges: dict[Shape, list[Edge]] = {}
    waiting = deque([Shape()])
    while waiting:
        shape = waiting.popleft()
        if shape not in edges:
            edges[shape] = [Edge(shape, t, apply(shape, t)) for t in transitions(shape)]
            waiting += dict.fromkeys(edge.applied.after for edge in edges[shape])
    return edges


@cache
def routes(start: Shape | None = None) -> dict[Shape, tuple[Edge, ...]]:
    """The way to each shape in the fewest steps, by members' commits.

    With no `start` it is from a new group, whose first Adds take no step of their own.
    """
    waiting: list[tuple[int, int, Shape, tuple[Edge, ...]]] = [(0, 0, start or Shape(), ())]
    if start is None:
        firsts = (edge for edge in graph()[Shape()] if not edge.transition.path)
        waiting += [(0, edge.cost, edge.applied.after, (edge,)) for edge in firsts]
    found: dict[Shape, tuple[Edge, ...]] = {}
    count = len(waiting) + 1  # breaks ties by age
    while waiting:
        cost, _, shape, route = heapq.heappop(waiting)
        if shape not in found:
            found[shape] = route
            for after, edge in _cheapest(shape).items():
                if after not in found:
                    count += 1
                    heapq.heappush(waiting, (cost + edge.cost, count, after, (*route, edge)))
    return found


@cache
def _cheapest(shape: Shape) -> dict[Shape, Edge]:
    by_cost = sorted(graph()[shape], key=lambda edge: edge.cost)
    cheapest: dict[Shape, Edge] = {}
    for edge in by_cost:
        if edge.transition.committer is not None:
            cheapest.setdefault(edge.applied.after, edge)
    return cheapest


def cover(goals: Goals) -> list[Edge]:
    """Edges that between them meet every goal. As far as it can, each starts where the last ended.

    Where one does not, the caller takes a route to it.
    """
    ids: dict[Hashable, int] = {}  # numbers are faster to compare than what they stand for
    useful = {
        shape: [(edge, {ids.setdefault(goal, len(ids)) for goal in goals(edge)}) for edge in edges]
        for shape, edges in graph().items()
    }
    met: set[int] = set()
    chosen: list[Edge] = []

    def left(shape: Shape) -> list[tuple[Edge, set[int]]]:
        useful[shape] = [(edge, new) for edge, old in useful[shape] if (new := old - met)]
        return useful[shape]

    def worth(option: tuple[Edge, set[int]]) -> tuple[int, int, int]:
        """The goals that it meets, less the commits that it then takes to get to the next."""
        edge, new = option
        after = edge.applied.after
        detour = next((len(way) for shape, way in routes(after).items() if useful[shape]), 0)
        return 2 * len(new) - detour, len(routes()[after]), -edge.cost

    shape = Shape()
    while len(met) < len(ids):
        nearest = next(filter(left, routes(shape)))
        edge, new = max(useful[nearest], key=worth)
        chosen.append(edge)
        met |= new
        shape = edge.applied.after
    return chosen
