import hashlib

import pytest

from mls_driver.mls import rules
from mls_driver.mls.leaves import new_leaf
from mls_driver.mls.nodes import ParentNode
from mls_driver.mls.policy import CLIENT
from mls_driver.mls.suites import SUITES
from mls_driver.mls.tree import RatchetTree, encode_nodes
from tests.groups import broken_rule, environment

SUITE = SUITES[1]
LEAVES = [new_leaf(environment(n), SUITE, b"%d" % n).node for n in range(6)]
A, B, C, D, E, F = LEAVES


def parent(*unmerged):
    return ParentNode(b"key", b"", unmerged)


def tree(*contents):
    return RatchetTree.of(SUITE, contents)


def test_a_resolution_is_that_of_figure_10():
    figure = tree(A, None, B, parent(1), None, None, D, None, E, parent(), F, None, None, None, A)
    resolutions = {subtree.index: subtree.resolution() for subtree in figure.subtrees()}
    assert [resolutions[node] for node in (3, 4, 7)] == [(3, 2), (), (3, 2, 9, 14)]


def test_a_filtered_direct_path_skips_a_node_whose_copath_child_is_empty():
    sparse = tree(A, None, B, None, None, None, None, None, E)
    assert [node for node, _ in sparse.filtered_direct_path(0)] == [1, 7]
    assert [(node, copath.index) for node, copath in sparse.filtered_direct_path(4)] == [(7, 3)]


def test_an_add_takes_the_leftmost_blank_and_is_unmerged_above_it():
    added, index = tree(A, None, None, parent(3), None, parent(3), D).add(B)
    assert (index, added.contents()) == (1, [A, None, B, parent(1, 3), None, parent(3), D])


def test_an_add_doubles_a_full_tree_and_a_remove_halves_it_again():
    full = tree(A, parent(), B)
    added, index = full.add(C)
    assert (index, added.n_leaves, added.contents()) == (2, 4, [A, parent(), B, None, C])
    assert added.remove(2) == full
    assert tree(A, *[None] * 7, E).remove(4).n_leaves == 1


def test_an_update_blanks_the_direct_path_and_leaves_the_old_tree_alone():
    old = tree(A, parent(), B, parent(), C, parent(), D)
    assert old.update(1, E).contents() == [A, None, E, None, C, parent(), D]
    assert (old.leaf(1), old.leaf(4), old.find(C.credential)) == (B, None, 2)


def test_the_tree_hash_is_that_of_section_7_8():
    def digest(data):
        return hashlib.sha256(data).digest()

    left, right = digest(b"\1\0\0\0\0\0"), digest(b"\1\0\0\0\1\1" + B.wire)
    root = digest(b"\2\1" + parent(1).wire + b"\x20" + left + b"\x20" + right)
    assert tree(None, parent(1), B).hash == root


@pytest.mark.parametrize(
    ("contents", "rule"),
    [([], rules.TREE_LAST_NODE), ([A, None], rules.TREE_LAST_NODE), ([A, B], rules.TREE_NODE_TYPE)],
)
def test_a_misshapen_encoding_is_refused(contents, rule):
    assert broken_rule(RatchetTree.decode, SUITE, encode_nodes(contents), CLIENT) is rule


def test_decoded_trees_share_what_is_equal_within_one_suite():
    def decoded(suite, last):
        return RatchetTree.decode(suite, encode_nodes([A, None, B, None, last]), CLIENT)

    first, second, other = decoded(SUITE, C), decoded(SUITE, D), decoded(SUITES[4], C)
    assert first.root.children[0] is second.root.children[0]
    assert (first, second) == (tree(A, None, B, None, C), tree(A, None, B, None, D))
    assert other.hash == RatchetTree.of(SUITES[4], first.contents()).hash


def test_only_recent_large_trees_keep_their_census():
    trees = [tree(A, *[None] * 63, B) for _ in range(40)]
    first = [each.census for each in trees]
    assert trees[-1].census is first[-1]
    assert trees[0].census is not first[0]
    assert trees[0].census.leaves == {0: A, 32: B}
