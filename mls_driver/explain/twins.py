"""The message of a fault, opened, beside its valid twin."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby, zip_longest

from mls_driver.decode.fields import field_lines
from mls_driver.decode.recognise import read_as
from mls_driver.text import clipped
from mls_driver.transcript.records import Record

_WIDTH = 8  # bytes of a value
_COLUMN = 64
_CONTEXT = 3  # lines around a difference, in a long run of lines that agree
_OFFSET = len("offset  ")
# What a record may hold of the inside of a packet, and the struct that each part is
_OPENED = {
    "senderData": "sender-data",
    "content": "authenticated-content",
    "padding": "",
    "groupSecrets": "group-secrets",
    "groupInfo": "group-info",
    "ratchetTree": "tree",
}


def lines(record: Record, full: bool) -> Iterator[str]:
    difference = record.get("difference")
    if difference:
        yield f"The one field that differs: {difference.get('field')}"
        yield f"  in the valid twin:  {difference.get('twin')}"
        yield f"  in the fault:       {difference.get('fault')}"
    elif record.get("kind") == "delivery":
        yield "The message itself is sound. What is wrong is when or where it is delivered."
    if not record.get("packet"):
        yield "The record holds no packet."
        return
    has_twin = "twinPacket" in record
    if not has_twin:
        yield "The record holds no twin. Run the fault again with --rpc."
    elif difference:
        yield "Any other marked row, such as a signature or a ciphertext, follows from that field."
    fault = record.get("opened", {}) | {"packet": record["packet"]}
    twin = record.get("twinOpened", {}) | {"packet": record.get("twinPacket", "")}
    for name, struct in {"packet": "message", **_OPENED}.items():
        if name not in fault and name not in twin:
            continue
        yield ""
        yield "On the wire:" if name == "packet" else f"Opened, {name}:"
        sent = _rows(fault.get(name, ""), struct, full)
        yield from (
            _beside(_rows(twin.get(name, ""), struct, full), sent, full)
            if has_twin
            else (shown for _, shown in sent)
        )


def _rows(text: str, struct: str, full: bool) -> list[tuple[str, str]]:
    """Each field in full, for comparing, and as it is shown."""
    data = bytes.fromhex(text)
    if not (struct and data):
        return [(text, clipped(text, 2 * _WIDTH) or "absent")]
    reading = read_as(struct, data)
    whole, short = (field_lines(reading.roots[0], width) for width in (None, _WIDTH))
    rows = [(a[_OFFSET:], (a if full else b)[_OFFSET:]) for a, b in zip(whole, short, strict=True)]
    if error := reading.error:
        problem = f"malformed at offset {error.offset}: {error.rule.id}, found {error.found}"
        rows.append((problem, problem))
    return rows


def _beside(twin: list[tuple[str, str]], fault: list[tuple[str, str]], full: bool) -> Iterator[str]:
    column = max(_COLUMN, *(len(shown) for _, shown in twin if len(shown) < 2 * _COLUMN))

    def row(mark: str, left: str, right: str) -> str:
        return f"{mark} {left:{column}}  {right}".rstrip()

    yield row(" ", "valid twin", "fault")
    left_names, right_names = ([x.partition(":")[0] for x, _ in side] for side in (twin, fault))
    matcher = SequenceMatcher(None, left_names, right_names, autojunk=False)
    pairs = [
        pair
        for _, i, i_end, j, j_end in matcher.get_opcodes()
        for pair in zip_longest(twin[i:i_end], fault[j:j_end], fillvalue=("", ""))
    ]
    for agree, stretch in groupby(pairs, key=lambda pair: pair[0] == pair[1]):
        rows = [row(" " if agree else "*", left[1], right[1]) for left, right in stretch]
        if agree and len(rows) > 8 * _CONTEXT and not full:
            hidden = len(rows) - 4 * _CONTEXT
            rows[_CONTEXT : -3 * _CONTEXT] = [f"  ... {hidden:,} rows that agree ..."]
        yield from rows
