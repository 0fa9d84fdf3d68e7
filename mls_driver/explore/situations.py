"""The classes of situation that RFC 9420's tree algorithms tell apart, in trees of any size.

Two members in one class take the same branches when they make, process or join by a commit. Each
kind of class looks at one algorithm, so that their number is a sum and not a product.
"""

from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from mls_driver.explore.shape import Applied, Shape, ShapeChange, apply, copath
from mls_driver.mls import tree_math

Situation = tuple[Hashable, ...]


class Origin(NamedTuple):
    """The commit that set a parent's key."""

    committer: int
    joiners: tuple[int, ...]


class History(NamedTuple):
    """A shape, with how its members came by their private keys."""

    shape: Shape = Shape()
    leaves: Mapping[int, str] = {0: "creation"}
    parents: Mapping[int, Origin] = {}

    def after(self, transition: ShapeChange) -> "History":
        applied = apply(self.shape, transition)
        leaves = {**self.leaves, **dict.fromkeys(transition.updates, "earlier Update")}
        leaves |= dict.fromkeys(applied.joiners, "KeyPackage")
        parents = dict(self.parents)
        if transition.path:
            external = transition.committer is None
            leaves[applied.committer] = "external commit" if external else "own path"
            path = applied.after.direct_path(applied.committer)
            parents |= dict.fromkeys(path, Origin(applied.committer, applied.joiners))
        return History(applied.after, leaves, parents)

    def source(self, leaf: int, node: int) -> tuple[str, bool]:
        """How the member got this node's key, and whether it derived it from a lower node's."""
        if node == 2 * leaf:
            return self.leaves[leaf], False
        committer, joiners = self.parents[node]
        if leaf == committer:
            return "own path", False
        derived = node != tree_math.common_ancestor(leaf, committer)
        return "Welcome" if leaf in joiners else "another's path", derived


def situations(history: History, transition: ShapeChange) -> set[Situation]:
    """The classes that the members of this commit are in."""
    before, applied = history.shape, apply(history.shape, transition)
    found = set(_resizing(before, transition, applied))
    if transition.path:
        found.add(("sending", _pattern(applied.after, applied.committer)))
        for leaf in before.members:
            if leaf != transition.committer and leaf not in transition.removes:
                found.update(_receiving(history, transition, applied, leaf))
    for leaf in applied.joiners:
        found.update(_joining(transition, applied, leaf))
    if applied.joiners:
        found.update(_parent_hashes(applied.after))
    return found


def _pattern(shape: Shape, leaf: int) -> tuple[bool, ...]:
    """Which nodes of the leaf's direct path are not blank."""
    return tuple(shape.nodes[node] is not None for node in shape.direct_path(leaf))


def _resizing(before: Shape, transition: ShapeChange, applied: Applied) -> Iterator[Situation]:
    """Sections 7.7, 12.1.1 and 12.1.3."""
    least, external = before, transition.committer is None
    for leaf in transition.removes:
        least = least.removed(leaf)
    shrinks, grows = before.width // least.width, applied.after.width // least.width
    yield "resizing", shrinks, grows, least.width == 1, external
    for leaf in (applied.committer,) if external else applied.joiners:
        seat = "freed" if leaf in transition.removes else "blank"
        lists = (applied.proposed.nodes[node] for node in applied.proposed.direct_path(leaf))
        unmerged = [leaves for leaves in lists if leaves]
        shared = any(len(leaves) > 1 for leaves in unmerged)
        yield "placing", seat, leaf >= least.width, len(unmerged), shared, external


def _receiving(
    history: History, transition: ShapeChange, applied: Applied, leaf: int
) -> Iterator[Situation]:
    """Sections 7.5 and 12.4.2: finding the ciphertext, opening it and deriving the rest."""
    tree, sender = applied.proposed, applied.committer
    ancestor = tree_math.common_ancestor(leaf, sender)
    child = copath(ancestor, sender)
    resolution = tree.resolution(child)
    target = next(node for node in (2 * leaf, *tree.direct_path(leaf)) if node in resolution)
    above = [node for node in tree.direct_path(leaf) if node in resolution and node != target]
    if above:
        kind = "unmerged at the child" if above[0] == child else "unmerged lower down"
    else:
        kind = ("parent" if target % 2 else "leaf") + (" lower down" if target != child else "")
    level = tree_math.level(ancestor)
    yield "deriving", _pattern(applied.after, sender), level
    yield "finding", kind, level, leaf < sender
    earlier = resolution[: resolution.index(target)]
    new = [node for node in earlier if node % 2 == 0 and node // 2 in applied.joiners]
    yield "counting", kind, len(earlier) > len(new), bool(new), transition.committer is None
    updated = leaf in transition.updates
    source = ("this commit's Update", False) if updated else history.source(leaf, target)
    # A key above a blank was derived across a node that its path left out.
    below = _pattern(tree, leaf)[: tree_math.level(target)]
    yield "opening", source, bool(above), tree_math.level(target), all(below)


def _joining(transition: ShapeChange, applied: Applied, leaf: int) -> Iterator[Situation]:
    """Section 12.4.3.1: the path secret in a Welcome, or the unmerged leaf that has none."""
    level = tree_math.level(tree_math.common_ancestor(leaf, applied.committer))
    own = _pattern(applied.after, leaf)
    if transition.path:
        yield "welcome with a path", own[level:], level, any(own[: level - 1])
    else:
        yield "welcome without a path", own


def _parent_hashes(tree: Shape) -> Iterator[Situation]:
    """Section 7.9.2, as a joiner checks it at each parent that is not blank."""
    for index in range(1, len(tree.nodes), 2):
        if (unmerged := tree.nodes[index]) is None:
            continue
        sides = []
        for child in (tree_math.left(index), tree_math.right(index)):
            added = {leaf for leaf in unmerged if leaf in tree_math.leaves_under(child)}
            reach = 1 << tree_math.level(child)
            inner = range(child - reach + 2, child + reach - 1, 2)
            lists = [set(tree.nodes[node] or ()) for node in inner]
            blank = tree.nodes[child] is None
            stripped = any(added & leaves for leaves in lists)
            kept = any(leaves - added for leaves in lists)
            sides.append((blank, bool(added), stripped, kept))
        for one, other in (sides, sides[::-1]):
            yield "parent hash", one, other[0]
