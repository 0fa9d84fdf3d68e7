"""A packet as the page shows it: its fields, with the one that is at issue marked."""

import re
from typing import Any, NamedTuple

from mls_driver.decode.fields import field_outline, walk, words
from mls_driver.decode.partial import read_partly
from mls_driver.mls.codec import Codec, DecodeError, Field
from mls_driver.transcript.records import Record

MAX_PACKET = 64 << 10
_WIDTH = 32  # bytes of a value
_NAME = re.compile(r"\w+|\[\d+\]")
_IN_TREE = re.compile(r"\b(leaf|node|parent)\[(\d+)\]")
# The names that rules give to fields, where the structs have others.
_STRUCT_NAMES = {"leaf": "leaf_node", "tree": "extension_data"}


class Part(NamedTuple):
    """A packet, or a struct that was decrypted from one."""

    title: str
    codec: Codec
    data: bytes


class Target(NamedTuple):
    """The field to mark, as a rule names it, and the value that it is said to have."""

    field: str = ""
    value: str = ""


def shown(part: Part, target: Target | None = None) -> Record:
    """`marked` holds the position of the field among its siblings, at each depth."""
    packet: Record = {"title": part.title, "size": len(part.data)}
    if len(part.data) > MAX_PACKET:
        return packet
    packet["hex"] = part.data.hex()
    try:
        root = part.codec.field("", part.codec.decode(part.data))
        path = _find(root, target) if target else None
    except DecodeError as error:
        root = read_partly("", part.codec, part.data, 0, len(part.data))
        packet["malformed"] = str(error)
        path = _find(root, Target(error.field))
    packet["fields"] = field_outline(root, _WIDTH)[3:]
    if path and (marked := _positions(packet["fields"], _NAME.findall(path))):
        packet["marked"] = marked
    return packet


def _find(root: Field, target: Target) -> str | None:
    """The path of the field. A rule may leave out the structs round it and between its names."""
    wanted = _names(target.field.partition(" ")[0])  # as in "signature length"
    if not wanted:
        return None
    found = [(path, field) for path, field in walk(root) if _fits(wanted, _NAME.findall(path))]
    with_value = [(path, field) for path, field in found if _has_value(field, target.value)]
    paths = [_NAME.findall(path) for path, _ in with_value or found]
    if not paths:
        return None
    depth = min(map(len, paths))
    # Of several that fit as well as each other, such as a list's items, it is what holds them.
    first, *others = (path for path in paths if len(path) == depth)
    while any(other[: len(first)] != first for other in others):
        first = first[:-1]
    return ".".join(first)


def _names(field: str) -> list[str]:
    def node_index(match: re.Match[str]) -> str:
        if match[1] == "leaf":
            return f"[{2 * int(match[2][:10])}].leaf_node"
        return f"[{match[2]}]"

    names = _NAME.findall(_IN_TREE.sub(node_index, field))
    return [_STRUCT_NAMES.get(name, name) for name in names]


def _fits(wanted: list[str], names: list[str]) -> bool:
    remaining = iter(names)
    return names[-1:] == wanted[-1:] and all(name in remaining for name in wanted)


def _has_value(field: Field, value: str) -> bool:
    if isinstance(field.value, bytes):
        return bool(value) and field.value.hex().startswith(value.partition("...")[0])
    return value in (words(field, None), str(field.value) if isinstance(field.value, int) else None)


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
