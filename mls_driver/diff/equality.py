"""The first place at which two values are not equal."""

import json
from itertools import zip_longest
from typing import Any

from mls_driver.mls.codec import Codec, DecodeError, Field
from mls_driver.text import clipped
from mls_driver.transcript.packets import children, codec_for, join, show
from mls_driver.transcript.records import PACKETS, Record

WIDTH = 24  # bytes of a value that a difference shows


class Mismatch(Exception):
    """A real difference. The arguments are its path, the old value and the new."""


def hex_bytes(value: Any) -> bytes | None:
    """The bytes of a hex string, of which an absent one has none. None for any other value."""
    try:
        return bytes.fromhex("" if value is None else value)
    except (TypeError, ValueError):
        return None


def brief(value: Any) -> str:
    if value is None:
        return "absent"
    text = value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
    return clipped(text, 100)


def equal(path: str, old: Any, new: Any) -> None:
    """Raises Mismatch at the innermost place where two JSON values differ."""
    if old == new and type(old) is type(new):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            equal(join(path, key), old.get(key), new.get(key))
    elif isinstance(old, list) and isinstance(new, list):
        for i, (a, b) in enumerate(zip(old, new, strict=False)):
            equal(f"{path}[{i}]", a, b)
    elif isinstance(old, str) and isinstance(new, str):
        _equal_strings(path, old, new)
    raise Mismatch(path, brief(old), brief(new))


def _equal_strings(path: str, old: str, new: str) -> None:
    """For long strings that begin alike, raises Mismatch with the part where they differ."""
    at = next((i for i, (a, b) in enumerate(zip_longest(old, new)) if a != b), 0) // 2 * 2
    if at > 64:
        raise Mismatch(
            path, *(f"...{brief(side[at - 8 :])} (from character {at - 8})" for side in (old, new))
        )


def equal_packets(path: str, old: Record, new: Record) -> None:
    """Raises Mismatch at the first field that differs in two sets of a step's packets."""
    for name in PACKETS:
        a, b = hex_bytes(old.get(name)), hex_bytes(new.get(name))
        if a and b and a != b:
            _first_unequal(join(path, name), *(_root(codec_for(name), data) for data in (a, b)))


def _root(codec: Codec, data: bytes) -> Field | None:
    try:
        return codec.field("", codec.decode(data))
    except DecodeError:
        return None


def _first_unequal(path: str, old: Field | None, new: Field | None) -> None:
    if old is None or new is None or old.value == new.value:
        return
    for a, b in zip(children(old), children(new), strict=False):
        _first_unequal(join(path, a.name), a, b)
    raise Mismatch(path, *(show(side.name, side.codec, side.value, WIDTH) for side in (old, new)))
