"""Compares two stateUpdate lists by meaning."""

import re
from typing import Any

from mls_driver.diff.equality import equal, hex_bytes
from mls_driver.diff.meaning import Meaning
from mls_driver.mls.codec import DecodeError
from mls_driver.mls.messages import PreSharedKeyID
from mls_driver.mls.nodes import LeafNode
from mls_driver.transcript.packets import join
from mls_driver.transcript.records import UNKNOWN, Record

_INDEX = re.compile(r"[0-9]{1,10}")
_NO_NONCE = b"\0"  # what a listed PSK lacks of a PreSharedKeyID


def compare_updates(meaning: Meaning, path: str, old: list[Any], new: list[Any]) -> int:
    """Raises Mismatch. Returns the number of values that neither side knows."""
    a, b = _entries(old), _entries(new)
    if a is None or b is None:
        equal(path, old, new)
        return 0
    if meaning.trees.reseated or meaning.reordered:
        b = _rearranged(meaning, a, b)
    for key in a | b:
        place, name = join(path, key), key.partition("[")[0]
        first, second = hex_bytes(a.get(key)), hex_bytes(b.get(key))
        if first and second and name == "removedLeaf":
            meaning.packet(place, LeafNode.codec, first, second)
        elif first and second and name == "psks":
            meaning.packet(place, PreSharedKeyID.codec, first + _NO_NONCE, second + _NO_NONCE)
        elif name == "added" and meaning.trees.reseated and key in a and key in b:
            continue  # which blanks are leftmost depends on where the members sat
        elif not same_member(meaning, a.get(key), b.get(key)):
            equal(place, a.get(key), b.get(key))
    equal(path, list(a), list(b))
    return list(a.values()).count(UNKNOWN)


def same_member(meaning: Meaning, old: Any, new: Any) -> bool:
    """Whether two outputs are leaf indices that stand for one member."""
    indices = [int(x) for x in (old, new) if isinstance(x, str) and _INDEX.fullmatch(x)]
    return len(indices) == 2 and meaning.trees.same_member(*indices)


def _same_seat(meaning: Meaning, old: Any, new: Any) -> bool:
    return same_member(meaning, old, new) and meaning.trees.seats.get(int(old), int(new)) == int(
        new
    )


def _same_identity(meaning: Meaning, old: Any, new: Any) -> bool:
    try:
        a, b = (LeafNode.decode(hex_bytes(leaf) or b"") for leaf in (old, new))
    except DecodeError:
        return False
    return a.credential == b.credential


def _same_psk(meaning: Meaning, old: Any, new: Any) -> bool:
    try:
        a, b = (PreSharedKeyID.decode((hex_bytes(x) or b"") + _NO_NONCE) for x in (old, new))
    except DecodeError:
        return False
    marks = meaning.relations.mark(0, a.psk_id), meaning.relations.mark(1, b.psk_id)
    return (a.psktype, a.psk_epoch, marks[0]) == (b.psktype, b.psk_epoch, marks[1])


def _rearranged(meaning: Meaning, old: Record, new: Record) -> Record:
    """The new entries in the order of the old ones, as far as they match."""
    moved = dict(new)
    for same, name, *companions in (
        (_same_seat, "updated"),
        (_same_identity, "removedLeaf", "removedIndex"),
        (_same_psk, "psks"),
    ):
        keys = [key for key in new if key.startswith(f"{name}[")]
        free = list(keys)
        for key in keys:
            source = next((x for x in free if same(meaning, old.get(key), new[x])), free[0])
            free.remove(source)
            for part in (name, *companions):
                moved[key.replace(name, part)] = new.get(source.replace(name, part))
    return moved


def _entries(update: list[Any]) -> Record | None:
    """A stateUpdate as one object, or None if it is not a list of distinct one-key objects."""
    if not all(isinstance(item, dict) and len(item) == 1 for item in update):
        return None
    merged = {key: value for item in update for key, value in item.items()}
    return merged if len(merged) == len(update) else None
