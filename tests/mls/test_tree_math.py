"""The arithmetic on node indices, against a tree that is built by halving."""

from itertools import permutations

import pytest

from mls_driver.mls import tree_math


def parents(first, last):
    """Each parent among these nodes, with its children and its leaves."""
    if first < last:
        node = (first + last) // 2
        children = (first + node - 1) // 2, (node + 1 + last) // 2
        yield node, children, range(first // 2, last // 2 + 1)
        yield from parents(first, node - 1)
        yield from parents(node + 1, last)


@pytest.mark.parametrize("n_leaves", [2, 4, 32])
def test_every_relation(n_leaves):
    found = list(parents(0, tree_math.node_width(n_leaves) - 1))
    assert len(found) == n_leaves - 1
    assert tree_math.root(n_leaves) == found[0][0]
    for node, (left, right), leaves in found:
        assert (tree_math.left(node), tree_math.right(node)) == (left, right)
        assert tree_math.parent(left) == tree_math.parent(right) == node
        assert (tree_math.sibling(left), tree_math.sibling(right)) == (right, left)
        assert tree_math.leaves_under(node) == leaves
        assert 2 ** tree_math.level(node) == len(leaves)
    for one, other in permutations(range(n_leaves), 2):
        above = [node for node, _, leaves in found if one in leaves and other in leaves]
        assert tree_math.common_ancestor(one, other) == above[-1]
