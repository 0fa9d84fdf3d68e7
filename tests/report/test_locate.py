import pytest

from mls_driver.mls.messages import MLSMessage
from mls_driver.report.page.locate import find_field
from tests.recordings import record, runs, story


@pytest.fixture(scope="module")
def packets(cli, tmp_path_factory):
    """A commit of three Adds with a path, an Update, and a GroupInfo with its tree."""
    folder = tmp_path_factory.mktemp("packets")
    (run,) = runs(record(cli, folder, story(force_path=True), "--handshake", "public"))
    steps, codec = list(run.steps), MLSMessage.codec
    made = {"commit": 4, "proposal": 9, "groupInfo": 16}
    return {
        name: codec.field("", codec.decode(bytes.fromhex(steps[index]["outputs"][name])))
        for name, index in made.items()
    }


@pytest.mark.parametrize(
    ("packet", "name", "ending"),
    [
        ("commit", "signature", "public_message.signature"),
        ("commit", "confirmation_tag length", "public_message.confirmation_tag"),
        ("commit", "path.leaf_node.signature", "commit.path.leaf_node.signature"),
        ("commit", "proposals[1].key_package.init_key", "[1].proposal.key_package.init_key"),
        ("commit", "key_package.init_key", "commit.proposals"),  # it could be any of three
        ("proposal", "update.leaf_node.signature", "proposal.leaf_node.signature"),
        ("groupInfo", "leaf[2].credential", "extension_data.[4].leaf_node.credential"),
        ("groupInfo", "extensions.external_pub", "extensions.[1].extension_data"),
    ],
)
def test_a_rules_name_for_a_field_is_found(packets, packet, name, ending):
    assert ".".join(find_field(packets[packet], name)).endswith(ending)


@pytest.mark.parametrize("name", ["leaf[0].capabilities", "ratchet_tree[1].encryption_key", "?"])
def test_a_field_that_is_not_in_the_packet_marks_nothing(packets, name):
    assert find_field(packets["commit"], name) == ()


def test_a_value_tells_like_fields_apart(packets):
    commit = packets["commit"].value.public_message.content.commit
    value = commit.path.nodes[1].encryption_key.hex()
    path = find_field(packets["commit"], "ratchet_tree[3].encryption_key", value)
    assert path[-3:] == ("nodes", "[1]", "encryption_key")
