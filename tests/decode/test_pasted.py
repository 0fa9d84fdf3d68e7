"""The ways in which people paste bytes."""

import base64
import json
import textwrap
from urllib.parse import quote

import pytest

from mls_driver.decode.packets import find_packets
from mls_driver.errors import InputError
from mls_driver.mls.leaves import new_key_package
from mls_driver.mls.messages import wrap
from mls_driver.mls.suites import SUITES
from tests.groups import environment

# Its identity has quotes, a backslash, UTF-8, and enough zeros for a dump to leave lines out.
IDENTITY = 'it\'s "é" \\ \u2028 // 1u8'.encode() + bytes(70) + b"ab cd ef"
PACKET = wrap(new_key_package(environment(), SUITES[1], IDENTITY).key_package)
HEX, B64 = PACKET.hex(), base64.b64encode(PACKET).decode()
SIGNED = [byte - 256 * (byte > 127) for byte in PACKET]


def each(form, separator=", ", values=PACKET):
    return separator.join(form.format(value) for value in values)


def wrapped(text, width, form="{}", separator="\n"):
    return separator.join(form.format(text[i : i + width]) for i in range(0, len(text), width))


def dump(line, width=16, end="", squeeze=False):
    lines, previous = [], None
    for offset in range(0, len(PACKET), width):
        row = PACKET[offset : offset + width]
        text = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in row)
        if not (squeeze and row == previous):
            lines.append(line(offset, row, text))
        elif lines[-1] != "*":
            lines.append("*")
        previous = row
    return "\n".join([*lines, end.format(len(PACKET))])


def halves(row, between):
    return between.join(filter(None, (row[:8].hex(" "), row[8:].hex(" "))))


def words(row):
    return " ".join(row[i : i + 2][::-1].hex().zfill(4) for i in range(0, len(row), 2))


def go_quoted():
    def character(c):
        if "\udc80" <= c <= "\udcff" or c < " " or c == "\x7f":
            return f"\\x{ord(c) & 0xFF:02x}"
        return "\\" + c if c in '"\\' else c if c.isprintable() else ascii(c)[1:-1]

    text = PACKET.decode(errors="surrogateescape")
    text = "".join(f"\\u{ord(c):04x}" if "\x80" <= c <= "\xad" else character(c) for c in text)
    return f'"{text}"'


WAYS = {
    "hex": HEX,
    "upper-case hex": HEX.upper(),
    "0x hex": f"0x{HEX}",
    "hex with spaces": PACKET.hex(" "),
    "hex with colons": PACKET.hex(":"),
    "hex in words": PACKET.hex(" ", -4),
    "hex wrapped at an odd column": wrapped(HEX, 79),
    "hex with CRLF": wrapped(HEX, 60, separator="\r\n"),
    "openssl text": wrapped(PACKET.hex(":"), 45, "    {}"),
    "C# BitConverter": PACKET.hex("-").upper(),
    "PostgreSQL bytea": f"\\x{HEX}",
    "SQL blob": f"X'{HEX}'",
    "quoted hex": f'"{HEX}",',
    "Markdown fence": f"```text\n{HEX}\n```",
    "base64": B64,
    "base64url": base64.urlsafe_b64encode(PACKET).decode().rstrip("="),
    "MIME base64": base64.encodebytes(PACKET).decode(),
    "base64 through echo": wrapped(B64, 76, separator=" "),
    "PEM": f"-----BEGIN KEY PACKAGE-----\n{wrapped(B64, 64)}\n-----END KEY PACKAGE-----\n",
    "data URL": f"data:message/mls;base64,{B64}",
    "YAML": f"kind: key\npackage: !!binary |\n{wrapped(B64, 76, '  {}')}\nnext: 1",
    "percent-encoded": quote(PACKET),
    "Rust {:?}": str(list(PACKET)),
    "Rust {:#?}": "[\n" + each("    {},", "\n") + "\n]",
    "Rust {:x?}": f"[{each('{:x}')}]",
    "Rust {:02X?}": f"[{each('{:02X}')}]",
    "Rust {:#04x?}": f"[{each('{:#04x}')}]",
    "Rust vec!": f"let bytes = vec![0u8, {each('{}', values=PACKET[1:])}];",
    "Rust array": f"const KP: [u8; {len(PACKET)}] = [{each('{:#04x}_u8')}];",
    "Rust dbg!": f"[src/main.rs:12:5] bytes = VLBytes {{ vec: {list(PACKET)} }}",
    "Rust hex!": f'hex!("{HEX}")',
    "Rust byte string": 'b"' + each("\\x{:02x}", "") + '"',
    "Go %v": f"[{each('{}', ' ')}]",
    "Go %#v": f"[]byte{{{each('{:#x}')}}}",
    "Go %q": go_quoted(),
    "Go hex.Dump": dump(lambda o, r, t: f"{o:08x}  {halves(r, '  '):48}  |{t}|"),
    "Java Arrays.toString": str(SIGNED),
    "Java array": f"new byte[] {{ {each('(byte) {:#04x}')} }};",
    "Java strings": "Hex.decode(" + wrapped(HEX, 64, '"{}"', "\n    + ") + ");",
    "Kotlin": f"byteArrayOf({each('{:#04x}.toByte()')})",
    "Node Uint8Array": f"Uint8Array({len(PACKET)}) [\n{textwrap.fill(each('{:3}'), 60)}\n]",
    "Node Buffer": f"<Buffer {PACKET.hex(' ')}>",
    "JavaScript toString": each("{}", ","),
    "JSON of a Uint8Array": json.dumps(dict(enumerate(PACKET))),
    "JSON of a Buffer": json.dumps({"type": "Buffer", "data": list(PACKET)}),
    "JSON string": json.dumps(B64).replace("/", "\\/"),
    "JSON in JSON": json.dumps({"body": json.dumps({"id": "ab" * 32, "kp": B64})}),
    "JSON Lines": '{"n": 1}\n' + json.dumps({"kp": HEX}),
    "Nostr frame": json.dumps(["EVENT", "sub", {"content": B64, "sig": "3c" * 64}]),
    "Python repr": repr(PACKET),
    "Python bytearray": repr(bytearray(PACKET)),
    "Python pprint": "(" + "\n ".join(repr(PACKET[i : i + 20]) for i in range(0, 600, 20)) + ")",
    "Python dict": repr({"id": 7, "key_package": PACKET}),
    "Python fromhex": f"bytes.fromhex('{HEX}')",
    "bare escapes": each("\\x{:02x}", ""),
    "C array": f"unsigned char kp[] = {{\n{wrapped(each('{:#04x}'), 72)}\n}};\nint kp_len = 9;",
    "C array with comments": "{\n" + wrapped(each("{:#04x}"), 72, "  {} // part 1") + "\n}",
    "gdb string": '$1 = "' + each("\\{:03o}", "") + '"',
    "gdb x/xb": dump(
        lambda o, r, t: f"{o + 0x5555A0:#x} <kp+{o}>:\t" + each("{:#04x}", "\t", r), 8
    ),
    "lldb": dump(lambda o, r, t: f"{o + 0x16FDFF000:#x}: {r.hex(' '):47}  {t}"),
    "Objective-C NSData": f"<{PACKET.hex(' ', -4)}>",
    "Swift NSData": f"{{length = {len(PACKET)}, bytes = 0x{PACKET.hex(' ', -4)}}}",
    "Erlang": f"<<{each('{}', ',')}>>",
    "PowerShell": each("{}", "\r\n"),
    "Format-Hex": "Path: kp\n\n" + dump(lambda o, r, t: f"{o:08X}   {r.hex(' ').upper():47}  {t}"),
    "xxd": dump(lambda o, r, t: f"{o:08x}: {r.hex(' ', -2):39}  {t}"),
    "hexdump -C": dump(lambda o, r, t: f"{o:08x}  {halves(r, '  '):48}  |{t}|", 16, "{:08x}", True),
    "hexdump": dump(lambda o, r, t: f"{o:07x} {words(r)}", 16, "{:07x}", True),
    "od -x": dump(lambda o, r, t: f"{o:07o} {words(r)}", 16, "{:07o}", True),
    "od -t x1": dump(lambda o, r, t: f"{o:07o} {r.hex(' ')}", 16, "{:07o}", True),
    "Wireshark": dump(lambda o, r, t: f"{o:04x}   {r.hex(' '):47}   {t}"),
    "tcpdump": dump(lambda o, r, t: f"\t0x{o:04x}:  {r.hex(' ', -2):39}  {t}"),
    "OpenSSL BIO_dump": dump(lambda o, r, t: f"{o:04x} - {halves(r, '-'):47}   {t}"),
    "log line": f"2026-07-01T12:00:01Z INFO it's refused id={'ab' * 16} key_package={HEX} n=3",
    "logfmt": f'level=warn msg="bad package {list(PACKET)}" user=ben',
    "log with base64": f"12:00:00 start\n12:00:01 got {B64}\n12:00:02 done",
}


@pytest.mark.parametrize("way", WAYS)
def test_each_way_gives_the_packet(way):
    (packet,) = find_packets(WAYS[way].encode(), None, "x")
    assert (packet.reading.data, packet.reading.start, packet.problems) == (PACKET, 0, [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(encoding):
    (packet,) = find_packets(f"{list(PACKET)}\r\n".encode(encoding), None, "x")
    assert packet.reading.data == PACKET


def test_every_packet_in_json_is_named_by_its_field():
    document = {"id": "11" * 32, "items": [{"kp": B64}, {"kp": PACKET[4:].hex()}], "n": [1, 2]}
    found = find_packets(json.dumps(document).encode(), None, "x")
    assert [(packet.spelled.place, packet.reading.roots[0].name) for packet in found] == [
        ("items[0].kp", "message"),
        ("items[1].kp", "key-package"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        f"Uint8Array(400) [ {each('{}', values=PACKET[:100])}, ... 300 more items ]",
        f"<Buffer {PACKET[:50].hex(' ')} ... 350 more bytes>",
    ],
)
def test_a_print_that_leaves_the_end_out_is_not_a_malformed_packet(text):
    (packet,) = find_packets(text.encode(), None, "x")
    (problem,) = packet.problems
    assert packet.unreadable and problem.startswith('the text stops at "..."')


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("my key package was refused, why?", "in no form that decode reads"),
        ("please look at this one", "in no form that decode reads"),
        (base64.b85encode(PACKET).decode(), "decode reads"),
        (json.dumps({"id": "ab" * 32}), "no MLS packet was found in the text"),
        ("[0, 1, 0, 5, 300, 1]", "number 5 of the list, 300, is not a byte"),
        (HEX[:-1], "an odd number of hex digits"),
        (base64.b64encode(HEX.encode()).decode(), "encoded twice"),
        ("[" * 100_000 + '"', "in no form that decode reads"),
    ],
    ids=range(8),
)
def test_other_text_is_refused_without_blaming_a_packet(text, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        list(find_packets(text.encode(), None, "x"))
    assert "malformed" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "status", "said"),
    [
        ("event.json", 0, ["In content, as base64", "key-package: KeyPackage", "0x000a", "0xf2ee"]),
        ("rust-array.txt", 0, ["mls_key_package (5)", '"sample user"']),
        ("xxd.txt", 0, ["mls_key_package (5)", '"sample user"']),
        ("opcode-then-key-package.hex", 0, ["A KeyPackage starts at offset 1."]),
        ("external-sender.hex", 0, ["external-sender: ExternalSender"]),
        ("proposal-list.hex", 0, ["messages: 1 item", "proposal: Add"]),
        ("self-remove.hex", 0, ["proposal: SelfRemove", "membership_tag: cdcd"]),
        ("targeted-message.hex", 0, ["TargetedMessage", "recipient_leaf_index: 1"]),
        ("stray-byte-in-lifetime.hex", 1, ["A damaged KeyPackage", "not_after", "at offset 259"]),
        ("lists-default-type.hex", 1, ["rule leaf-defaults (RFC 9420 section 7.2)"]),
        ("bad-signature.hex", 1, ["rule key-package-signature"]),
    ],
)
def test_inputs_shaped_like_real_reports(cli, cases, name, status, said):
    done = cli("decode", "--check", cases / "pasted" / name)
    assert done.returncode == status
    assert [text for text in said if text not in done.stdout + done.stderr] == []
    assert ("malformed" in done.stderr) == ("stray" in name)
