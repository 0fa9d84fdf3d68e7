import pytest

from mls_driver.mls import rules
from mls_driver.mls.extensions import check_extensions
from mls_driver.mls.framing import member
from mls_driver.mls.leaves import new_key_package
from mls_driver.mls.messages import (
    Add,
    ExternalInit,
    GroupContextExtensions,
    PreSharedKey,
    PreSharedKeyID,
    ReInit,
    Remove,
    Sender,
    Update,
)
from mls_driver.mls.nodes import Extension
from mls_driver.mls.policy import CLIENT, Policy
from mls_driver.mls.proposals import Proposed, apply_proposals, preferred
from mls_driver.mls.registry import SenderType
from mls_driver.mls.resumption import BRANCH, resumption_id
from mls_driver.mls.suites import SUITES
from tests.groups import broken_rule, environment, make_group

GROUP = make_group(3)
ADD = Add(new_key_package(environment(1), SUITES[1], b"new").key_package)
PSK = PreSharedKey(PreSharedKeyID(1, b"id", psk_nonce=bytes(32)))
REINIT, INIT = ReInit(b"next", 1, 1), ExternalInit(bytes(32))
EXTENSIONS = GroupContextExtensions(())
JOINER = Sender(SenderType.NEW_MEMBER_COMMIT)
COMMITTER = member(0)


def update_by(index):
    (proposed,) = GROUP[index].propose_update()[0].proposals.values()
    return proposed


def listed(proposals, sender=COMMITTER):
    return [p if isinstance(p, Proposed) else Proposed(p, sender) for p in proposals]


def apply(proposals, sender=COMMITTER):
    return apply_proposals(environment(), GROUP[0].state, listed(proposals, sender), sender)


@pytest.mark.parametrize(
    ("proposals", "rule"),
    [
        ([update_by(0)], rules.COMMITTER_UPDATE),
        ([Remove(0)], rules.COMMITTER_REMOVE),
        ([Remove(3)], rules.REMOVE_LEAF),
        ([Remove(1), update_by(1)], rules.LEAF_ONCE),
        ([Proposed(Update(GROUP[1].leaf), member(1))], rules.LEAF_SOURCE),
        ([Proposed(update_by(1).proposal, member(2))], rules.LEAF_SIGNATURE),
        ([ADD, ADD], rules.ADD_TWICE),
        ([Add(ADD.key_package.replace(cipher_suite=3))], rules.PACKAGE_SUITE),
        ([Add(ADD.key_package.replace(signature=bytes(64)))], rules.PACKAGE_SIGNATURE),
        ([PSK, PSK], rules.PSK_TWICE),
        ([PreSharedKey(PSK.psk.replace(psk_nonce=b""))], rules.PSK_NONCE),
        ([PreSharedKey(resumption_id(BRANCH, b"group", 1, bytes(32)))], rules.PSK_BRANCH),
        ([EXTENSIONS, EXTENSIONS], rules.EXTENSIONS_TWICE),
        ([REINIT, PSK], rules.REINIT_ALONE),
        ([REINIT.replace(version=0)], rules.REINIT_VERSION),
        ([INIT], rules.MEMBER_EXTERNAL_INIT),
    ],
)
def test_a_members_list(proposals, rule):
    assert broken_rule(apply, proposals) is rule


@pytest.mark.parametrize(
    ("proposals", "rule"),
    [
        ([], rules.EXTERNAL_INIT_ONCE),
        ([INIT, INIT], rules.EXTERNAL_INIT_ONCE),
        ([INIT, Remove(1), Remove(2)], rules.EXTERNAL_REMOVE_ONCE),
        ([INIT, ADD], rules.EXTERNAL_PROPOSALS),
    ],
)
def test_a_joiners_list(proposals, rule):
    assert broken_rule(apply, proposals, JOINER) is rule


def test_adds_come_last_whatever_the_order_of_the_list():
    update = update_by(2)
    changes = apply([ADD, Remove(1), update])
    leaves = [GROUP[0].leaf, ADD.key_package.leaf_node, update.proposal.leaf_node]
    assert changes.tree.contents()[::2] == leaves
    assert (changes.added, changes.removed) == ({1: ADD.key_package}, {1: GROUP[1].leaf})


def test_which_lists_need_a_path():
    lists = [[], [Remove(1)], [update_by(1)], [ADD, EXTENSIONS], [ADD, PSK], [REINIT]]
    assert [apply(proposals).path_required for proposals in lists] == [True] * 4 + [False] * 2


def test_a_committer_prefers_a_remove_then_the_latest_update():
    early, late = update_by(1), update_by(1)
    assert preferred([early, update_by(0), late], 0) == [late]
    assert preferred(listed([early, Remove(1), late, Remove(1)]), 0) == listed([Remove(1)])
    assert preferred(listed([REINIT, PSK]), 0) == listed([PSK])
    assert preferred(listed([REINIT, REINIT]), 0) == listed([REINIT])


@pytest.mark.parametrize(
    ("types", "home", "wanted"),
    [
        ([0xF000, 0xF000], "LeafNode", [rules.EXTENSION_UNIQUE]),
        ([1], "GroupContext", [rules.EXTENSION_PLACE]),
        ([0x0A0A], "GroupContext", [rules.GROUP_GREASE]),
        ([0x0A0A, 1], "LeafNode", []),
    ],
)
def test_a_list_of_extensions(types, home, wanted):
    notes = []
    check_extensions(tuple(Extension(kind, b"") for kind in types), home, Policy((), notes))
    assert [note.rule for note in notes] == wanted


def test_a_default_extension_of_a_group_has_to_parse():
    malformed = (Extension(3, b"\0"),)
    assert broken_rule(check_extensions, malformed, "GroupContext", CLIENT) is rules.SYNTAX
