"""Finds in a decoded packet the field that a rule or a fault names.

They name a field as a person would. `leaf[1].signature` leaves out the structs round the leaf,
`update.leaf_node` starts with a struct's type, and `extensions.external_pub` names an extension
by its type. Where nothing fits, nothing is found: a wrong mark is worse than none.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mls_driver.decode.fields import children, words
from mls_driver.mls.codec import Field
from mls_driver.mls.nodes import Extension
from mls_driver.mls.registry import ExtensionType

Names = tuple[str, ...]

_NAME = re.compile(r"\w+|\[\d+\]")
_IN_TREE = re.compile(r"\b(leaf|node|parent)\[(\d{1,10})\]")
# First names that stand for the struct as a whole, which has no field of that name.
_WHOLES = ("add", "update", "remove", "reinit", "auth", "sender_data", "group_info")
_EXTENSION_NAMES = {kind.value: kind.name.lower() for kind in ExtensionType}


class _Place(NamedTuple):
    path: Names
    spoken: Names  # the same, with each extension's data called by the extension's type
    field: Field


def find_field(root: Field, name: str, value: str = "", twin: Field | None = None) -> Names:
    """The path to the field, or an empty one.

    `value` is what the field is said to hold, and in `twin` it holds something else.
    """
    wanted = _names(name)
    if not wanted:
        return ()
    is_tree = isinstance(root.value, tuple)  # no other packet is a bare vector
    places = list(_places(root, spoken=("ratchet_tree",) if is_tree else ()))
    if twin:
        others = {place.path: place.field.value for place in _places(twin)}
        places = [x for x in places if x.path not in others or others[x.path] != x.field.value]
    for found in _attempts(wanted, places, value, twin is not None):
        if found:
            return _outermost([x for x in found if _has_value(x.field, value)] or found)
    return ()


def _attempts(
    wanted: Names, places: list[_Place], value: str, differ: bool
) -> Iterator[list[_Place]]:
    """The places that fit, by ever looser readings of the name."""
    yield _fitting(wanted, places)
    if len(wanted) > 1 and wanted[0] in _WHOLES:
        yield _fitting(wanted[1:], places)
    # A value of its own, or a difference from the twin, makes the end of the name enough.
    for start in range(1, len(wanted)):
        found = _fitting(wanted[start:], places)
        yield [x for x in found if differ or _has_bytes(x.field, value)]
    # The field may be inside one that could not be read.
    for end in range(len(wanted) - 1, 1, -1):
        yield [x for x in _fitting(wanted[:end], places) if isinstance(x.field.value, bytes)]


def _names(name: str) -> Names:
    def in_array(match: re.Match[str]) -> str:
        if match[1] == "leaf":
            return f"ratchet_tree[{2 * int(match[2])}].leaf_node"
        return f"ratchet_tree[{match[2]}]"

    name = name.partition(" ")[0]  # as in "signature length"
    if name == "has_path":
        return ("commit", "path")
    if name.startswith("group_secrets"):  # they are never shown opened
        return ("encrypted_group_secrets",)
    return tuple(_NAME.findall(_IN_TREE.sub(in_array, name)))


def _places(field: Field, path: Names = (), spoken: Names = ()) -> Iterator[_Place]:
    for child in children(field):
        name = child.name
        if name == "extension_data" and isinstance(field.value, Extension):
            name = _EXTENSION_NAMES.get(field.value.extension_type, name)
        place = _Place((*path, child.name), (*spoken, name), child)
        yield place
        yield from _places(child, place.path, place.spoken)


def _fitting(wanted: Names, places: Iterable[_Place]) -> list[_Place]:
    """Those that end as `wanted` does, and have all its names in order."""

    def fits(names: Names) -> bool:
        remaining = iter(names)
        return names[-1] == wanted[-1] and all(name in remaining for name in wanted)

    return [place for place in places if fits(place.spoken) or fits(place.path)]


def _has_bytes(field: Field, value: str) -> bool:
    digits = value.rpartition(" ")[2].removesuffix("...")  # a long value is given in part
    return isinstance(field.value, bytes) and len(digits) >= 8 and digits in field.value.hex()


def _has_value(field: Field, value: str) -> bool:
    if isinstance(field.value, int):
        return value == str(int(field.value))
    return _has_bytes(field, value) or value == words(field, None)


def _outermost(places: list[_Place]) -> Names:
    """The shortest path. Of several as short, such as a list's items, it is what holds them."""
    depth = min(len(place.path) for place in places)
    first, *others = (place.path for place in places if len(place.path) == depth)
    while any(other[: len(first)] != first for other in others):
        first = first[:-1]
    return first
