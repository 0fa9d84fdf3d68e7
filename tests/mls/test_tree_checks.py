"""Each check that a joiner makes, on a real tree with one node changed."""

import pytest

from mls_driver.mls import joining, rules
from mls_driver.mls.environment import Hooks
from mls_driver.mls.extensions import RequiredCapabilities, make_extension
from mls_driver.mls.leaves import new_key_package, new_leaf
from mls_driver.mls.messages import Add
from mls_driver.mls.nodes import Extension
from mls_driver.mls.policy import Policy
from mls_driver.mls.registry import ExtensionType
from mls_driver.mls.suites import SUITES
from mls_driver.mls.tree import RatchetTree
from mls_driver.mls.tree_checks import check_tree
from tests.groups import environment, make_group

SUITE = SUITES[1]


@pytest.fixture(scope="module")
def nodes():
    """Four leaves. Nodes 1 and 3 are filled, and leaf 3 is unmerged at node 3."""
    group = make_group(3)[0].commit().merged
    own = new_key_package(environment(5), SUITE, b"last")
    made = group.commit(group.inline(Add(own.key_package)))
    return joining.join(environment(), own, made.welcome).state.tree.contents()


def broken(nodes, changes=(), extensions=(), group_id=b"group"):
    contents, notes = list(nodes), []
    for index, node in dict(changes).items():
        contents[index] = node
    check_tree(RatchetTree.of(SUITE, contents), group_id, extensions, Policy((), notes))
    return {note.rule for note in notes}


def test_the_tree_itself_is_valid(nodes):
    assert nodes[3].unmerged_leaves == (3,)
    assert broken(nodes) == set()


def test_a_leaf_from_a_commit_is_bound_to_its_group(nodes):
    assert broken(nodes, group_id=b"another") == {rules.LEAF_SIGNATURE}


@pytest.mark.parametrize(
    ("index", "changes", "rule"),
    [
        (1, {"parent_hash": bytes(32)}, rules.TREE_PARENT_HASH),
        (3, {"unmerged_leaves": ()}, rules.TREE_PARENT_HASH),
        (3, {"unmerged_leaves": (3, 2)}, rules.UNMERGED_SORTED),
        (3, {"unmerged_leaves": (1, 3)}, rules.UNMERGED_BETWEEN),
        (1, {"unmerged_leaves": (2,)}, rules.UNMERGED_BELOW),
    ],
)
def test_a_changed_parent(nodes, index, changes, rule):
    assert rule in broken(nodes, {index: nodes[index].replace(**changes)})


def test_a_parent_shares_no_key(nodes):
    copy = nodes[3].replace(encryption_key=nodes[2].encryption_key)
    assert rules.PARENT_KEY_UNIQUE in broken(nodes, {3: copy})


def test_a_leaf_twice(nodes):
    twice = {rules.LEAF_KEY_UNIQUE, rules.SIGNATURE_KEY_UNIQUE, rules.IDENTITY_UNIQUE}
    assert broken(nodes, {6: nodes[4]}) == twice


@pytest.mark.parametrize(
    ("listed", "wanted"),
    [
        ({"cipher_suites": (2,)}, {rules.LEAF_PARAMETERS}),
        ({"versions": ()}, {rules.LEAF_PARAMETERS}),
        ({"credentials": (2,)}, {rules.LEAF_OWN_CREDENTIAL, rules.LEAF_CREDENTIALS}),
        ({"proposals": (1,)}, {rules.LEAF_DEFAULTS}),
        ({"extensions": (0x0A0A,), "cipher_suites": (0xF000, 1)}, set()),
    ],
)
def test_a_leafs_capabilities(nodes, listed, wanted):
    def change(leaf):
        return leaf.replace(capabilities=leaf.capabilities.replace(**listed))

    leaf = new_leaf(environment(6, hooks=Hooks(leaf_node=change)), SUITE, b"new").node
    assert broken(nodes, {6: leaf}) == wanted


def test_members_support_what_the_group_uses_or_requires(nodes):
    def required(*types):
        return (make_extension(ExtensionType.REQUIRED_CAPABILITIES, RequiredCapabilities(types)),)

    assert broken(nodes, extensions=required(ExtensionType.EXTERNAL_PUB)) == set()
    assert broken(nodes, extensions=required(0xF000)) == {rules.LEAF_REQUIRED}
    assert broken(nodes, extensions=(Extension(0xF000, b""),)) == {rules.GROUP_EXTENSION}
