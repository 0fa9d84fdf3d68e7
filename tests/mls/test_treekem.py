from dataclasses import replace

import pytest

from mls_driver.mls import rules, transition
from mls_driver.mls.environment import Hooks
from mls_driver.mls.leaves import new_key_package
from mls_driver.mls.messages import Add
from mls_driver.mls.policy import CLIENT
from mls_driver.mls.suites import SUITES
from mls_driver.mls.treekem import PathSecrets, path_recipients
from tests.groups import broken_rule, environment, make_group

SUITE = SUITES[1]


def test_path_secrets_form_the_chain_of_section_7_4():
    first = bytes(32)
    second = SUITE.derive_secret(first, b"path")
    path = PathSecrets.derive(SUITE, [1, 7], first)
    assert (path.secrets, path.last) == ({1: first, 7: second}, second)
    assert path.keys[7] == SUITE.derive_key_pair(SUITE.derive_secret(second, b"node"))
    assert path.commit_secret == SUITE.derive_secret(second, b"path")


def test_new_leaves_are_left_out_of_the_recipients():
    tree = make_group(7)[0].state.tree
    assert path_recipients(tree, 0, frozenset({1, 5})) == {1: (), 3: (4, 6), 7: (8, 12)}


def test_an_unmerged_leaf_has_a_ciphertext_of_its_own():
    members = make_group(7)
    filling = members[4].commit()
    sender = members[0].handle_commit(filling.commit)
    package = new_key_package(environment(3), SUITE, b"last").key_package
    sender = sender.commit(sender.inline(Add(package))).merged
    signed = sender.commit().commit.authenticated
    path = transition.advance(environment(), sender.state, signed, {}).path
    assert path.recipients[7] == (11, 14)
    assert [path.recipient(leaf) for leaf in (4, 6, 7)] == [(7, 11), (7, 11), (7, 14)]
    assert list(path.open(4, filling.merged.keys, CLIENT).secrets) == [7]
    assert broken_rule(path.open, 7, filling.merged.keys, CLIENT) is rules.PATH_DECRYPTS


def with_root(path, **changes):
    return path.replace(nodes=(*path.nodes[:-1], path.nodes[-1].replace(**changes)))


@pytest.mark.parametrize(
    ("hooks", "rule"),
    [
        ({"use_path": lambda _: False}, rules.PATH_REQUIRED),
        ({"update_path": lambda path: path.replace(nodes=path.nodes[1:])}, rules.PATH_LENGTH),
        ({"update_path": lambda p: with_root(p, encrypted_path_secret=())}, rules.PATH_CIPHERTEXTS),
        ({"leaf_node": lambda leaf: leaf.replace(parent_hash=b"")}, rules.PATH_PARENT_HASH),
        ({"path_context": lambda new, old: old}, rules.PATH_DECRYPTS),
        ({"path_secret": lambda secret, node: bytes(32)}, rules.PATH_KEYS),
        ({"commit_secret": lambda secret, tree, last: last}, rules.CONFIRMATION_TAG),
    ],
)
def test_a_receiver_checks_the_path(hooks, rule):
    sender, _, receiver = make_group(3)
    made = replace(sender, env=environment(1, hooks=Hooks(**hooks))).commit()
    assert broken_rule(receiver.handle_commit, made.commit) is rule
