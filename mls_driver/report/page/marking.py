"""A packet as the page shows it: its fields, with the one that is at issue marked."""

from typing import Any, NamedTuple

from mls_driver.decode.fields import field_outline
from mls_driver.decode.partial import read_partly
from mls_driver.mls.codec import Codec, DecodeError, Field
from mls_driver.report.page.locate import Names, find_field
from mls_driver.transcript.records import Record

MAX_PACKET = 64 << 10
_WIDTH = 32  # bytes of a value


class Part(NamedTuple):
    """A packet, or a struct that was decrypted from one."""

    title: str
    codec: Codec
    data: bytes
    padding: str = ""  # in words, of decrypted content


class Target(NamedTuple):
    """The field to mark, as a rule or a fault names it, and the value that it is said to have."""

    field: str = ""
    value: str = ""
    twin: Part | None = None  # in which the field has another value


def shown(part: Part, target: Target | None = None) -> Record:
    """`marked` holds the position of the field among its siblings, at each depth."""
    packet: Record = {"title": part.title, "size": len(part.data)}
    if len(part.data) > MAX_PACKET:
        return packet
    root, error = _read(part)
    fields = field_outline(root, _WIDTH)[3:]
    packet |= {"hex": part.data.hex(), "fields": fields}
    if error:
        packet["malformed"], target = str(error), Target(error.field)
    target = target or Target()
    twin = _read(target.twin)[0] if target.twin else None
    path = find_field(root, target.field, target.value, twin)
    if part.padding:
        fields.append(["padding", None, part.padding])
        if target.field.endswith("padding"):
            path = ("padding",)
    if marked := _positions(fields, path):
        packet["marked"] = marked
    return packet


def _read(part: Part) -> tuple[Field, DecodeError | None]:
    try:
        return part.codec.field("", part.codec.decode(part.data)), None
    except DecodeError as error:
        return read_partly("", part.codec, part.data, 0, len(part.data)), error


def _positions(fields: list[Any], names: Names) -> list[int]:
    """As far as the outline goes, for it puts a list of numbers on one line."""
    positions = []
    for name in names:
        siblings = [field[0] for field in fields]
        if name not in siblings:
            break
        positions.append(siblings.index(name))
        fields = fields[positions[-1]][3:]
    return positions
