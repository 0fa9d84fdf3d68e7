"""A packet as the page shows it: its fields, with the one that is at issue marked."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from mls_driver.decode.fields import field_outline, walk, words
from mls_driver.decode.partial import read_partly
from mls_driver.mls.codec import Codec, DecodeError, Field
from mls_driver.transcript.records import Record

MAX_PACKET = 64 << 10
_WIDTH = 32  # bytes of a value
_NAME = re.compile(r"\w+|\[\d+\]")
_IN_TREE = re.compile(r"\b(leaf|node|parent)\[(\d{1,10})\]")
# The names that rules give to fields, where the structs have others.
_STRUCT_NAMES = {"leaf": "leaf_node", "tree": "extension_data", "ratchet_tree": "extension_data"}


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
    path = _find(root, target) if target else []
    if part.padding:
        fields.append(["padding", None, part.padding])
        if target and target.field.endswith("padding"):
            path = ["padding"]
    if marked := _positions(fields, path):
        packet["marked"] = marked
    return packet


def _read(part: Part) -> tuple[Field, DecodeError | None]:
    try:
        return part.codec.field("", part.codec.decode(part.data)), None
    except DecodeError as error:
        return read_partly("", part.codec, part.data, 0, len(part.data)), error


def _find(root: Field, target: Target) -> list[str]:
    """The names that lead to the field. A rule may leave out the structs round and between them."""
    wanted = _names(target.field.partition(" ")[0])  # as in "signature length"
    if not wanted:
        return []
    fields = dict(walk(root))
    if target.twin:
        same = {path: field.value for path, field in walk(_read(target.twin)[0])}
        fields = {
            path: x for path, x in fields.items() if path not in same or same[path] != x.value
        }
    found = _fitting(wanted, fields)
    # Among the few fields that differ from a twin, the end of the name is enough.
    while target.twin and not found and len(wanted) > 1:
        wanted = wanted[1:]
        found = _fitting(wanted, fields)
    with_value = [path for path in found if _has_value(fields[path], target.value)]
    return _outermost([_NAME.findall(path) for path in with_value or found])


def _names(field: str) -> list[str]:
    def node_index(match: re.Match[str]) -> str:
        if match[1] == "leaf":
            return f"[{2 * int(match[2])}].leaf_node"
        return f"[{match[2]}]"

    names = _NAME.findall(_IN_TREE.sub(node_index, field))
    return [_STRUCT_NAMES.get(name, name) for name in names]


def _fitting(wanted: list[str], paths: Iterable[str]) -> list[str]:
    """The paths that end as `wanted` does, and have all its names in order."""

    def fits(path: str) -> bool:
        names = _NAME.findall(path)
        remaining = iter(names)
        return names[-1:] == wanted[-1:] and all(name in remaining for name in wanted)

    return list(filter(fits, paths))


def _has_value(field: Field, value: str) -> bool:
    if isinstance(field.value, bytes):
        digits = value.rpartition(" ")[2].removesuffix("...")  # a long value is given in part
        return bool(digits) and digits in field.value.hex()
    if isinstance(field.value, int):
        return value == str(int(field.value))
    return value == words(field, None)


def _outermost(paths: list[list[str]]) -> list[str]:
    """The shortest path. Of several as short, such as a list's items, it is what holds them."""
    if not paths:
        return []
    depth = min(map(len, paths))
    first, *others = (path for path in paths if len(path) == depth)
    while any(other[: len(first)] != first for other in others):
        first = first[:-1]
    return first


def _positions(fields: list[Any], names: list[str]) -> list[int]:
    """As far as the outline goes, for it puts a list of numbers on one line."""
    positions = []
    for name in names:
        siblings = [field[0] for field in fields]
        if name not in siblings:
            break
        positions.append(siblings.index(name))
        fields = fields[positions[-1]][3:]
    return positions
