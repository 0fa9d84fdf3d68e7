import base64
import json
import random

import pytest

from mls_driver.decode.checks import Known, check
from mls_driver.decode.packets import find_packets
from mls_driver.decode.recognise import STRUCTS, recognise
from mls_driver.errors import InputError
from mls_driver.mls.codec import opaque
from mls_driver.mls.leaves import basic
from mls_driver.mls.messages import Add, GroupInfo, PublicMessage, unwrap, wrap
from mls_driver.mls.nodes import Extension, KeyPackage
from tests.recordings import record, runs, step, story


@pytest.fixture(scope="module")
def packets(cli, tmp_path_factory):
    steps = [*story(), step("groupInfo", "ana", externalTree=True)]
    path = record(cli, tmp_path_factory.mktemp("run"), steps, "--handshake", "public")
    found = {}
    for each in runs(path)[0].steps:
        for name, value in each["outputs"].items():
            if isinstance(value, str) and len(value) > 64:
                found.setdefault(name, bytes.fromhex(value))
    return found


def test_every_spelling_gives_the_same_fields(cli, tmp_path, packets):
    data = packets["keyPackage"]
    shown = cli("decode", data.hex()).stdout
    offset = data.index(b"\3ben")
    assert any(line.split() == [str(offset), "identity:", '"ben"'] for line in shown.splitlines())
    assert cli("decode", base64.b64encode(data).decode()).stdout == shown
    assert cli("decode", input=f'"0x{data.hex().upper()}",\n').stdout == shown
    for content in (
        data,
        base64.encodebytes(data),
        base64.urlsafe_b64encode(data).rstrip(b"="),
        f"{data.hex(' ')}\r\n".encode("utf-16"),
    ):
        (tmp_path / "packet").write_bytes(content)
        assert cli("decode", tmp_path / "packet").stdout == shown


def test_bare_structs_are_recognised(packets):
    package = unwrap(packets["keyPackage"], KeyPackage)
    for name, data in {
        "message": packets["welcome"],
        "tree": packets["ratchetTree"],
        "key-package": package.wire,
        "leaf-node": package.leaf_node.wire,
        "group-info": packets["groupInfo"][4:],
    }.items():
        assert recognise(data).roots[0].name == name


def test_a_tree_is_drawn_alone_and_inside_a_group_info(cli, packets):
    for name in ("ratchetTree", "groupInfo"):
        drawing = cli("decode", packets[name].hex()).stdout.split("\n\n")[1].splitlines()
        assert [line.partition(" key ")[0] for line in drawing] == [
            "      ┌─ 0 leaf 0: ana (commit)",
            "   ┌─ 1 blank",
            "   │  └─ 2 leaf 1: blank",
            "── 3",
            "   │  ┌─ 4 leaf 2: cat (update)",
            "   └─ 5 blank",
            "      └─ 6 leaf 3: dan (key_package)",
        ]


def test_json_holds_the_contents_of_known_extensions(cli, packets):
    info = json.loads(cli("decode", "--json", packets["groupInfo"].hex()).stdout)["message"]
    assert info["wire_format"] == "mls_group_info"
    tree = info["group_info"]["extensions"][0]
    assert tree["extension_type"] == "ratchet_tree"
    assert tree["extension_data"][4]["leaf_node"]["credential"]["identity"] == b"cat".hex()
    assert tree["extension_data"][2] is None


def test_malformed_input_gives_the_offset_and_the_field(cli, packets):
    data = packets["keyPackage"]
    at = data.index(b"\3ben")
    for damaged, problem in (
        (data[: at + 2], f"at offset {at + 1}, in key_package.leaf_node.credential.identity"),
        (data[:at] + b"\x40\3" + data[at + 1 :], f"at offset {at}, in key_package.leaf_node.cred"),
        (data + b"\0", f"at offset {len(data)}, in the outermost struct: expected the end"),
        (data[4:-1], "malformed key-package: at offset"),
        (packets["ratchetTree"][:-1], "malformed tree: at offset 2"),
    ):
        done = cli("decode", damaged.hex())
        assert done.returncode == 2
        assert problem in done.stderr


def test_a_malformed_extension_is_shown_and_then_named(cli, packets):
    info = unwrap(packets["groupInfo"], GroupInfo)
    data = wrap(info.replace(extensions=(Extension(4, b"\x20short"),)))
    done = cli("decode", data.hex())
    assert (done.returncode, b"\x20short".hex() in done.stdout) == (2, True)
    place = "group_info.extensions[0].extension_data.external_pub"
    assert f"at offset {data.index(b'short')}, in {place}" in done.stderr


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("packet.bin", "no such file"),
        ("packet", "no such file"),
        ("00010", "odd number"),
        ("-", "nothing"),
    ],
)
def test_what_is_no_packet_is_refused(cli, source, cause):
    done = cli("decode", source, input="")
    assert (done.returncode, cause in done.stderr) == (2, True)


def test_an_identity_cannot_act_on_the_terminal(cli, packets):
    leaf = unwrap(packets["keyPackage"], KeyPackage).leaf_node
    shown = cli("decode", leaf.replace(credential=basic(b"\x1b[2J")).wire.hex()).stdout
    assert "identity: 1b5b324a" in shown


def test_nothing_but_input_errors_come_of_damaged_packets(packets):
    chance, whole, damaged = random.Random(0), 0, 0
    for _ in range(500):
        data = bytearray(chance.choice(list(packets.values())))
        data[chance.randrange(len(data))] = chance.choice([0, 1, 2, 0x40, 0x80, 0xFF])
        data = bytes(data[: chance.choice([None, None, None, 1, 2, 40])])
        struct = chance.choice([None] * 60 + list(STRUCTS))
        try:
            (packet,) = find_packets(data.hex().encode(), struct, "")
        except InputError as error:
            assert "no MLS struct" in str(error)
            continue
        checked = check(packet.reading.roots, Known(0))
        assert list(packet.lines(checked, 8)) and json.dumps(packet.json(checked))
        assert all("offset" in problem for problem in packet.problems)
        whole, damaged = whole + (not packet.problems), damaged + bool(packet.problems)
    assert whole > 100 and damaged > 100


def test_a_message_that_is_cut_short_is_not_taken_for_another_struct(packets):
    for name in ("keyPackage", "proposal", "commit", "welcome", "groupInfo"):
        data = packets[name]
        for size in [*range(7, 48), *range(48, len(data), 23)]:
            reading = recognise(data[:size])
            assert (reading.roots[0].name, reading.start) == ("message", 0), (name, size)
            assert reading.error


def test_an_add_that_is_cut_after_its_key_package_is_still_a_message(packets):
    message, package = unwrap(packets["proposal"], PublicMessage), packets["keyPackage"][4:]
    content = message.content.replace(proposal=Add(KeyPackage.decode(package)))
    data = wrap(message.replace(content=content))
    reading = recognise(data[: data.index(package) + len(package)])
    assert (reading.roots[0].name, reading.error.field) == ("message", "public_message.signature")


def test_random_bytes_are_not_called_a_packet():
    chance = random.Random(1)
    readings = [recognise(chance.randbytes(chance.choice([32, 64, 300]))) for _ in range(60)]
    assert readings == [None] * 60


@pytest.mark.parametrize("prefix", [b"\x1a", b"\0\1\x1b\0", b"\0\0\0\1\x2a\x0a\xa7\2"])
def test_a_packet_is_found_behind_an_applications_framing(packets, prefix):
    for name, data in {
        "message": packets["commit"],
        "key-package": packets["keyPackage"][4:],
        "tree": packets["ratchetTree"],
    }.items():
        reading = recognise(prefix + data)
        assert (reading.roots[0].name, reading.start, reading.error) == (name, len(prefix), None)


def test_packets_that_follow_one_another_are_each_shown(packets):
    reading = recognise(b"\x1c" + packets["commit"] + packets["welcome"][4:])
    found = [(root.name, root.offset) for root in reading.roots]
    assert found == [("message", 1), ("welcome", 1 + len(packets["commit"]))]
    listed = recognise(opaque(packets["proposal"] * 3))
    assert (listed.roots[0].name, len(listed.roots[0].value)) == ("messages", 3)


def test_a_damaged_struct_is_shown_up_to_the_damage(cli, packets):
    data = packets["keyPackage"][4:]
    at = data.index(b"\xff" * 8) + 8
    done = cli("decode", (data[:at] + b"\xff" + data[at:]).hex())
    assert done.returncode == 2
    assert "A damaged KeyPackage" in done.stdout and 'identity: "ben"' in done.stdout
    assert done.stdout.splitlines()[-1].split() == [str(at), "extensions:", "cannot", "be", "read"]
    assert f"malformed key-package: at offset {at}, in leaf_node.extensions" in done.stderr


def test_a_tree_that_is_cut_short_shows_the_nodes_that_are_there(cli, packets):
    done = cli("decode", "--json", packets["ratchetTree"][:-40].hex())
    nodes = json.loads(done.stdout)["tree"]
    assert nodes[4]["leaf_node"]["credential"]["identity"] == b"cat".hex()
    assert nodes[6]["leaf_node"]["signature"] is None
