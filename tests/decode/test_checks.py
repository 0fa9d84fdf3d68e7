"""The rules that decode checks, and the deployed types that it reads."""

from dataclasses import replace

import pytest

from mls_driver.decode.checks import Known, check
from mls_driver.decode.packets import find_packets
from mls_driver.mls import joining
from mls_driver.mls.codec import DecodeError, opaque
from mls_driver.mls.environment import Hooks
from mls_driver.mls.leaves import new_key_package
from mls_driver.mls.messages import Add, MLSMessage, Sender, wrap
from mls_driver.mls.nodes import Extension, Lifetime
from mls_driver.mls.registry import SenderType
from mls_driver.mls.suites import ALL_SUITES, SUITES
from mls_driver.mls.tree import encode_nodes
from tests.groups import environment, make_group

NOW = 1_800_000_000


def decoded(data, **known):
    (packet,) = find_packets(data.hex().encode(), None, "x")
    checked = check(packet.reading.roots, Known(NOW, **known))
    return packet, checked, "\n".join(packet.lines(checked, 64))


def broken(data, **known):
    return [(v.rule.id, v.field) for v in decoded(data, **known)[1].broken]


def package(suite=1, **hooks):
    return new_key_package(environment(hooks=Hooks(**hooks)), ALL_SUITES[suite], b"ben").key_package


def listing(**lists):
    return lambda leaf: leaf.replace(capabilities=leaf.capabilities.replace(**lists))


def unsigned(struct):
    return struct.replace(signature=bytes(len(struct.signature)))


@pytest.fixture(scope="module")
def group():
    return make_group(4)[0].commit(force_path=True).merged


@pytest.mark.parametrize("suite", [*range(1, 8), 0x11, 0x14, 0x21])
def test_valid_packets_break_nothing(suite):
    member = make_group(3, suite)[1]
    made = member.commit(force_path=True)
    for data in (
        wrap(package(suite)),
        package(suite).leaf_node.wire,
        wrap(member.propose_update()[1]),
        wrap(made.commit),
        wrap(made.merged.group_info()),
        made.merged.state.tree.wire,
    ):
        _, checked, shown = decoded(data)
        assert checked.broken == [] and "Checked: " in shown


@pytest.mark.parametrize(
    ("hooks", "rule", "field"),
    [
        ({"signed_key_package": unsigned}, "key-package-signature", "signature"),
        ({"signed_leaf_node": unsigned}, "leaf-signature", "leaf_node.signature"),
        ({"leaf_node": listing(proposals=(1,))}, "leaf-defaults", "leaf_node.capabilities"),
        (
            {"leaf_node": listing(credentials=(2,))},
            "leaf-own-credential",
            "leaf_node.capabilities.credentials",
        ),
        (
            {"leaf_node": lambda leaf: leaf.replace(extensions=(Extension(6, b"\0"),))},
            "leaf-extensions",  # a deployed type is not a default one
            "leaf_node.capabilities.extensions",
        ),
        ({"key_package": lambda p: p.replace(init_key=b"\1" * 33)}, "key-valid", "init_key"),
    ],
)
def test_a_key_package_is_checked_wherever_it_is(hooks, rule, field):
    bad = package(**hooks)
    assert broken(bad.wire) == [(rule, field)]
    assert broken(Add(bad).wire) == [(rule, f"key_package.{field}")]


def test_only_a_must_sets_the_exit_status_and_only_with_check(cli):
    forged = wrap(package(signed_key_package=unsigned)).hex()
    assert [cli("decode", *flag, forged).returncode for flag in ([], ["--check"])] == [0, 1]
    old = package(leaf_node=lambda leaf: leaf.replace(lifetime=Lifetime(0, 86400)))
    done = cli("decode", "--check", wrap(old).hex())
    assert done.returncode == 0
    assert "Breaks a SHOULD: rule leaf-lifetime" in done.stdout
    assert "to 1970-01-02 00:00:00 UTC, and it is now" in done.stdout


def test_a_tree_has_its_parent_hashes_checked_and_its_signatures_given_the_group(group):
    nodes = group.state.tree.contents()
    assert broken(encode_nodes(nodes), group_id=b"group") == []
    assert broken(encode_nodes(nodes), group_id=b"other") == [
        ("leaf-signature", "leaf[0].signature")
    ]
    nodes[3] = nodes[3].replace(encryption_key=package().init_key)
    assert broken(encode_nodes(nodes)) == [("tree-parent-hash", "ratchet_tree[3]")]


def test_a_group_info_is_checked_against_its_tree(group):
    assert broken(unsigned(group.group_info()).wire) == [("group-info-signature", "signature")]
    bare, other = group.group_info(external_tree=True).wire, make_group(3)[0].state.tree.wire
    assert "Give --tree" in decoded(bare)[2]
    assert broken(bare, tree=group.state.tree.wire) == []
    assert ("tree-hash", "group_context.tree_hash") in broken(bare, tree=other)


def test_a_leaf_in_a_message_is_checked_at_its_senders_place(group):
    hooks = Hooks(leaf_binding=lambda binding: (binding[0], 3))
    commit = replace(group, env=environment(hooks=hooks)).commit(force_path=True).commit
    place = "public_message.content.commit.path.leaf_node.signature"
    assert broken(wrap(commit)) == [("leaf-signature", place)]


def test_a_request_to_be_added_has_its_signature_checked(group):
    env, suite = environment(), SUITES[1]
    own, sender = new_key_package(env, suite, b"eve"), Sender(SenderType.NEW_MEMBER_PROPOSAL)
    add, context = Add(own.key_package), group.state.context
    message = joining.outside_proposal(env, suite, context, sender, own.signature_key, add)
    assert broken(wrap(message)) == []
    assert broken(wrap(unsigned(message))) == [("content-signature", "public_message.signature")]


def test_an_unknown_suite_is_not_guessed():
    _, checked, shown = decoded(wrap(package().replace(cipher_suite=0xF123)))
    assert checked.broken == [] and "cipher suite 0xf123 is unknown" in shown


def framed(proposal):
    content = b"\5group" + bytes(8) + b"\1" + bytes(4) + b"\0\2" + proposal
    return b"\0\1\0\1" + content + opaque(b"s" * 64) + opaque(b"t" * 32)


@pytest.mark.parametrize(
    ("proposal", "said"),
    [
        ("000a", "self_remove (0x000a)"),
        ("f003", "self_remove (0xf003)"),
        ("0008 8001 01 02abcd", "update: abcd"),
        ("0008 0003 02", "component_id: content_media_types (3)"),
        ("0009 0005 01ff", "AppEphemeral"),
        ("0004 03 8001 01aa 01bb", "psk_id: aa"),
        ("f123 02abcd", "Proposal type 0xf123 is unknown"),
    ],
)
def test_deployed_proposals_are_read_here_and_by_no_client(proposal, said):
    data = framed(bytes.fromhex(proposal))
    packet, _, shown = decoded(data)
    assert packet.problems == [] and said in shown and "membership_tag: 7474" in shown
    with pytest.raises(DecodeError):
        MLSMessage.decode(data)


def test_a_proposal_of_unknown_syntax_is_shown_up_to_its_type_and_is_not_malformed():
    packet, _, shown = decoded(framed(b"\xf1\x23\xff\xff"))
    assert "content_type: proposal (2)" in shown and packet.unreadable
    assert "0xf123 is unknown" in packet.problems[0] and "malformed" not in packet.problems[0]


def test_deployed_extensions_are_named_and_private_ones_are_in_hex():
    extensions = (Extension(6, opaque(b"\0\4\0")), Extension(0xFF01, b"x"), Extension(7, b"\xff"))
    data = package(
        leaf_node=listing(extensions=(6, 7, 0xFF01)),
        key_package=lambda p: p.replace(extensions=extensions),
    ).wire
    packet, checked, shown = decoded(data)
    assert (packet.problems, checked.broken) == ([], [])
    assert "extensions: [app_data_dictionary, supported_wire_formats, 0xff01]" in shown
    assert "component_id: last_resort_key_package (4)" in shown


def test_a_targeted_message_is_named():
    body = b"\5group" + bytes(8) + (7).to_bytes(4) + b"\0" + opaque(bytes(40)) * 2
    packet, _, shown = decoded(b"\0\1\0\6" + body)
    assert packet.problems == [] and "TargetedMessage" in shown and "leaf_index: 7" in shown
