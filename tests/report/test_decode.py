import base64
import json
import random

import pytest

from mls_driver.errors import InputError
from mls_driver.mls.leaves import basic
from mls_driver.mls.messages import GroupInfo, unwrap, wrap
from mls_driver.mls.nodes import Extension, KeyPackage
from mls_driver.report.decoding import STRUCTS, examine, parse
from mls_driver.report.fields import field_json, field_lines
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
        assert parse(data, None, "").name == name


def test_a_tree_is_drawn_alone_and_inside_a_group_info(cli, packets):
    for name in ("ratchetTree", "groupInfo"):
        drawing = cli("decode", packets[name].hex()).stdout.partition("\n\n")[2].splitlines()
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
    chance, shown = random.Random(0), 0
    for _ in range(1500):
        data = bytearray(chance.choice(list(packets.values())))
        data[chance.randrange(len(data))] = chance.choice([0, 1, 2, 0x40, 0x80, 0xFF])
        data = bytes(data[: chance.choice([None, None, 1, 2, 40])])
        try:
            root = parse(data, chance.choice([None] * 30 + list(STRUCTS)), "")
        except InputError as error:
            assert "at offset" in str(error)
            continue
        examine(root)
        shown += bool(list(field_lines(root, 8)) and json.dumps(field_json(root)))
    assert shown > 100


def test_a_message_that_is_cut_short_is_not_taken_for_another_struct(packets):
    named = set()
    for name in ("keyPackage", "proposal", "commit", "welcome", "groupInfo"):
        for size in range(1, len(packets[name])):
            try:
                parse(packets[name][:size], None, "x")  # a few cuts do leave some whole struct
            except InputError as error:
                named.add(error.problems[0].split(": ")[1])
    assert named == {"malformed message"}
