"""A ratchet tree without its keys: which nodes are blank, and who is unmerged where."""

from functools import lru_cache
from typing import NamedTuple

from mls_driver.mls import tree_math

Node = tuple[int, ...] | None
"""None for a blank. Otherwise a parent's unmerged leaves, which are empty for a leaf."""


class Shape(NamedTuple):
    nodes: tuple[Node, ...] = ((),)  # of the full tree, in array order

    @property
    def width(self) -> int:
        """The number of leaves, blank or not."""
        return (len(self.nodes) + 1) // 2

    @property
    def members(self) -> list[int]:
        return [leaf for leaf, node in enumerate(self.nodes[::2]) if node is not None]

    def __str__(self) -> str:
        """In array order: `o` is a leaf, `[2,3]` a parent with its unmerged leaves, `_` a blank."""
        words = []
        for index, node in enumerate(self.nodes):
            if node is None:
                words.append("_")
            else:
                words.append(f"[{','.join(map(str, node))}]" if index % 2 else "o")
        return " ".join(words)

    def direct_path(self, leaf: int) -> tuple[int, ...]:
        return _direct_path(leaf, self.width)

    def resolution(self, index: int) -> tuple[int, ...]:
        """Node indices (section 4.1.1)."""
        node = self.nodes[index]
        if node is not None:
            return (index, *(2 * leaf for leaf in node))
        if index % 2 == 0:
            return ()
        return self.resolution(tree_math.left(index)) + self.resolution(tree_math.right(index))

    def filtered_direct_path(self, leaf: int) -> list[int]:
        """Section 4.1.2."""
        return [node for node in self.direct_path(leaf) if self.resolution(copath(node, leaf))]

    def updated(self, leaf: int) -> "Shape":
        return self._with(dict.fromkeys(self.direct_path(leaf)))

    def removed(self, leaf: int) -> "Shape":
        """With the leaf and its path blank, and then truncated (section 12.1.3)."""
        nodes = self._with(dict.fromkeys((2 * leaf, *self.direct_path(leaf)))).nodes
        while len(nodes) > 1 and all(node is None for node in nodes[len(nodes) // 2 :]):
            nodes = nodes[: len(nodes) // 2]
        return Shape(nodes)

    def added(self) -> tuple["Shape", int]:
        """With a member in the leftmost blank leaf, and that leaf (section 12.1.1)."""
        shape = self
        if None not in self.nodes[::2]:
            shape = Shape(self.nodes + (None,) * (len(self.nodes) + 1))
        leaf = shape.nodes[::2].index(None)
        changes: dict[int, Node] = {2 * leaf: ()}
        for index in shape.direct_path(leaf):
            if (unmerged := shape.nodes[index]) is not None:
                changes[index] = tuple(sorted((*unmerged, leaf)))
        return shape._with(changes), leaf

    def with_path(self, leaf: int) -> "Shape":
        """With an UpdatePath from this leaf merged (section 7.5)."""
        return self.updated(leaf)._with(dict.fromkeys(self.filtered_direct_path(leaf), ()))

    def _with(self, changes: dict[int, Node]) -> "Shape":
        nodes = list(self.nodes)
        for index, node in changes.items():
            nodes[index] = node
        return Shape(tuple(nodes))


@lru_cache(maxsize=1024)
def _direct_path(leaf: int, width: int) -> tuple[int, ...]:
    path = [2 * leaf]
    while path[-1] != tree_math.root(width):
        path.append(tree_math.parent(path[-1]))
    return tuple(path[1:])


def copath(node: int, leaf: int) -> int:
    """The child of `node` that is not above the leaf."""
    return tree_math.right(node) if 2 * leaf < node else tree_math.left(node)


class ShapeChange(NamedTuple):
    """A commit, by what it does to the tree. Its leaves are those of the tree before it."""

    committer: int | None  # None for an external commit
    removes: tuple[int, ...] = ()
    updates: tuple[int, ...] = ()
    adds: int = 0
    path: bool = True


class Applied(NamedTuple):
    proposed: Shape  # after the proposals, and before the path
    after: Shape
    committer: int  # its leaf in the new tree
    joiners: tuple[int, ...]  # those who get a Welcome


@lru_cache(maxsize=1 << 14)
def apply(shape: Shape, transition: ShapeChange) -> Applied:
    """Section 12.3."""
    for leaf in transition.updates:
        shape = shape.updated(leaf)
    for leaf in transition.removes:
        shape = shape.removed(leaf)
    joiners = []
    for _ in range(transition.adds):
        shape, leaf = shape.added()
        joiners.append(leaf)
    committer = transition.committer
    if committer is None:
        shape, committer = shape.added()
    after = shape.with_path(committer) if transition.path else shape
    return Applied(shape, after, committer, tuple(joiners))
