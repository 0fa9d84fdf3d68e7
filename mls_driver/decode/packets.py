"""The packets in what a user pasted, and what there is to say about each."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

from mls_driver.decode import pasted
from mls_driver.decode.checks import Checked, is_tree, level
from mls_driver.decode.drawing import draw
from mls_driver.decode.fields import field_json, field_lines, walk
from mls_driver.decode.pasted import BadText, Spelled
from mls_driver.decode.recognise import Interpretation, read_as, recognise
from mls_driver.errors import InputError
from mls_driver.mls import rules
from mls_driver.mls.codec import DecodeError, Field, Struct
from mls_driver.mls.extensions import CONTENTS
from mls_driver.mls.nodes import RATCHET_TREE, Extension
from mls_driver.mls.policy import Violation
from mls_driver.mls.rules import Level
from mls_driver.mls.tree import decode_nodes
from mls_driver.transcript.packets import join

_RAW = "the bytes themselves"
_LEAST_AMONG_TEXT = 16  # bytes; shorter runs in a log are words and numbers
_IN_MESSAGES = ("key-package", "group-info", "welcome", "public-message", "private-message")
_LEVELS = {
    Level.MUST: "Breaks a MUST",
    Level.SHOULD: "Breaks a SHOULD",
    Level.MAY: "Some implementations refuse this",
}


@dataclass(frozen=True)
class DecodedPacket:
    spelled: Spelled
    reading: Interpretation

    @property
    def unreadable(self) -> bool:
        """Whether the reading stopped for a reason that is no fault of the packet's."""
        error = self.reading.error
        return error is not None and (self.spelled.shortened or error.rule is rules.PROPOSAL_TYPE)

    @cached_property
    def problems(self) -> list[str]:
        """Why it could not be read whole, and what is malformed in its trees and extensions."""
        roots = self.reading.roots
        return [*self._stopped(), *(line for root in roots for line in _malformed_inside(root))]

    def _stopped(self) -> Iterator[str]:
        error, root = self.reading.error, self.reading.roots[-1]
        if error is None:
            return
        if self.spelled.shortened:
            count = len(self.reading.data)
            yield f'the text stops at "..." after {count:,} bytes; print the whole {root.name}'
        elif error.rule is rules.PROPOSAL_TYPE:
            yield (
                f"at offset {error.offset}, in {error.field}: proposal type {error.found} is"
                " unknown. A proposal has no length, so nothing after it can be read"
            )
        else:
            yield f"malformed {root.name}: {_problem(error.field, error, error.offset)}"
            yield _context(self.reading.data, error.offset)

    def preface(self) -> Iterator[str]:
        spelled, start, first = self.spelled, self.reading.start, self.reading.roots[0]
        what = _struct_name(first)
        if spelled.place:
            yield f"In {spelled.place}, as {spelled.form}:"
        if start:
            prefix = spelled.data[:start].hex(" ")
            yield f"{what} starts at offset {start}. What comes before it is not MLS: {prefix}"
        if self.reading.error and not self.unreadable:
            damaged = _struct_name(self.reading.roots[-1]).partition(" ")[2]
            yield f"A damaged {damaged}. These are its fields up to the damage."
        if first.name in _IN_MESSAGES:
            yield f"The {what.partition(' ')[2]} is bare: it is not inside an MLSMessage."

    def lines(self, checked: Checked, width: int | None) -> Iterator[str]:
        yield from self.preface()
        yield "offset  field"
        for root in self.reading.roots:
            yield from field_lines(root, width)
            yield from _drawings(root)
        if checked.broken or checked.remarks:
            yield ""
        yield from checked.remarks
        for violation in checked.broken:
            yield f"{_LEVELS[level(violation)]}: {violation}"

    def json(self, checked: Checked) -> dict[str, Any]:
        """The struct under its name. Other keys are there only when they have something to say."""
        first, *others = self.reading.roots
        more = {
            "place": self.spelled.place,
            "offset": first.offset,
            "following": [{root.name: field_json(root)} for root in others],
            "problems": self.problems,
            "broken": [
                {
                    "rule": violation.rule.id,
                    "section": violation.rule.section,
                    "level": level(violation),
                    "field": violation.field,
                    "message": str(violation),
                }
                for violation in checked.broken
            ],
        }
        return {first.name: field_json(first)} | {key: said for key, said in more.items() if said}


def find_packets(raw: bytes, struct: str | None, source: str) -> Iterator[DecodedPacket]:
    """At least one packet, or an InputError. `struct` says what to read them as."""
    text = pasted.as_text(raw)
    try:
        found = iter([Spelled(raw, _RAW)]) if text is None else pasted.spellings(text)
        first = list(islice(found, 2))
    except BadText as error:
        raise InputError(f"{source}: {error}") from None
    if len(first) == 1 and not first[0].place:
        yield _alone(first[0], struct, source)
        return
    longest, any_packet = Spelled(b"", ""), False
    for spelled in chain(first, found):
        longest = max(longest, spelled, key=lambda candidate: len(candidate.data))
        if len(spelled.data) >= _LEAST_AMONG_TEXT and (reading := _among_text(spelled, struct)):
            any_packet = True
            yield DecodedPacket(spelled, reading)
    if any_packet:
        return
    if len(longest.data) < _LEAST_AMONG_TEXT:
        raise InputError(f"{source}: the text is in no form that decode reads: {pasted.FORMS}")
    if struct is None and not recognise(longest.data):
        raise InputError(
            f"{source}: no MLS packet was found in the text. decode reads {pasted.FORMS}",
            f"The longest run of bytes is in {longest.place}: {_summary(longest)}",
        )
    yield _alone(longest, struct, source)


def _among_text(spelled: Spelled, struct: str | None) -> Interpretation | None:
    """Most runs of bytes in a log or in JSON are keys, hashes and IDs, and are passed over."""
    if struct:
        reading = read_as(struct, spelled.data)
        return None if reading.error else reading
    found = recognise(spelled.data, thorough=False)
    return found if found and found.convincing else None


def _alone(spelled: Spelled, struct: str | None, source: str) -> DecodedPacket:
    reading = read_as(struct, spelled.data) if struct else recognise(spelled.data)
    if reading:
        return DecodedPacket(spelled, reading)
    advice = "If it is a packet, say which struct with --as, and decode shows where it breaks."
    if spelled.form != _RAW and (inner := pasted.as_text(spelled.data)) and inner.isascii():
        advice = f"These bytes are text again, so they may be encoded twice: {inner[:40]}"
    raise InputError(
        f"{source}: this is no MLS struct that decode knows: {_summary(spelled)}", advice
    )


def _summary(spelled: Spelled) -> str:
    data = spelled.data
    return f"read as {spelled.form}, {len(data):,} bytes that start with {data[:8].hex(' ')}"


def _struct_name(root: Field) -> str:
    kind = getattr(root.codec, "kind", None)
    if not (kind and issubclass(kind, Struct)):
        return "A ratchet tree" if root.name == "tree" else f"A list of {root.name}"
    name = kind.__name__
    return f"An {name}" if name.startswith(("A", "E", "MLS", "U")) else f"A {name}"


def _problem(path: str, error: DecodeError, offset: int) -> str:
    rule = f"{error.rule.text}, RFC 9420 section {error.rule.section}"
    values = f"expected {error.expected}, found {error.found}"
    return f"at offset {offset}, in {path or 'the outermost struct'}: {values} ({rule})"


def _context(data: bytes, offset: int) -> str:
    start = max(offset - 8, 0)
    here = data[offset : offset + 1].hex() or "end"
    around = data[start:offset].hex(" "), f"[{here}]", data[offset + 1 : offset + 9].hex(" ")
    return f"  from offset {start}: {' '.join(filter(None, around))}"


def _malformed_inside(root: Field) -> Iterator[str]:
    """Only the RFC's own extensions count, since others may use a draft's number differently."""
    for path, field in walk(root):
        value = field.value
        try:
            if is_tree(field):
                decode_nodes(RATCHET_TREE.write(value))
            elif isinstance(value, Extension) and value.extension_type in CONTENTS:
                CONTENTS[value.extension_type].decode(value.extension_data)
        except DecodeError as error:
            start = field.offset + field.size - len(value.extension_data)
            place = join(join(path, "extension_data"), error.field).rstrip(".")
            yield f"malformed {_problem(place, error, start + error.offset)}"
        except Violation as violation:
            yield f"malformed in the tree at offset {field.offset}: {violation}"


def _drawings(root: Field) -> Iterator[str]:
    for _, field in walk(root):
        if is_tree(field) and field.value:
            try:
                nodes = decode_nodes(RATCHET_TREE.write(field.value))
            except Violation:
                continue  # it is among the problems
            yield ""
            yield from draw(nodes)
