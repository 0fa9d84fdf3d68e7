"""The one thing in which a fault differs from its valid twin."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from mls_driver.faults.forger import Edit, Forged
from mls_driver.mls.codec import Struct
from mls_driver.mls.keys import PrivateKey
from mls_driver.mls.tree import RatchetTree

_SHOWN = 24  # bytes of a long value
# The names of hooks and edits that are not the RFC's for the value.
_FIELDS = {
    "signed_leaf_node": "leaf_node",
    "signed_key_package": "key_package",
    "signed_content": "auth",
    "signed_group_info": "group_info",
    "next_context": "group_context",
    "path_context": "provisional_group_context",
    "applied_tree": "ratchet_tree",
    "encoded_tree": "ratchet_tree",
    "path_parents": "ratchet_tree",
    "update_path": "path",
    "use_path": "has_path",
}
_SECRET = ("joiner_secret", "path_secret", "commit_secret")


class FieldDifference(NamedTuple):
    field: str
    twin: str
    fault: str


def by_edit(made: Sequence[Forged], edits: Collection[Edit]) -> FieldDifference | None:
    """What the first of these edits changed. It takes no twin."""
    changed = (_differ(m.name, m.before, m.value) for m in made if m.edit and m.edit in edits)
    return next(filter(None, changed), None)


def from_twin(made: Sequence[Forged], twins: Sequence[Forged]) -> FieldDifference | None:
    """The first value that differs, in the order of making: all the later ones follow from it."""
    waiting = defaultdict(list)
    for twin in reversed(twins):
        waiting[twin.name].append(twin.value)
    for each in made:
        if each.name == "finished":  # a whole packet, which says nothing of the cause
            continue
        valid = waiting[each.name].pop() if waiting[each.name] else each.before
        if found := _differ(each.name, valid, each.value):
            return found
    return None


def _differ(name: str, valid: Any, sent: Any) -> FieldDifference | None:
    return _compare(_FIELDS.get(name, name), valid, sent)


def _compare(field: str, valid: Any, sent: Any) -> FieldDifference | None:
    if isinstance(valid, RatchetTree):
        valid, sent = tuple(valid.contents()), tuple(sent.contents())
    elif isinstance(valid, PrivateKey):
        valid, sent = valid.public, sent.public
    if valid == sent:
        return None
    parts: list[tuple[str, Any, Any]] = []
    if isinstance(valid, Struct) and type(valid) is type(sent):
        parts = [(f".{name}", getattr(valid, name), getattr(sent, name)) for name in valid.names]
    elif isinstance(valid, dict) and valid.keys() == sent.keys():
        parts = [(f"[{key}]", valid[key], sent[key]) for key in valid]
    elif isinstance(valid, tuple) and isinstance(sent, tuple) and len(valid) == len(sent):
        parts = [(f"[{i}]", *pair) for i, pair in enumerate(zip(valid, sent, strict=True))]
    inner = (_compare(field + name, first, second) for name, first, second in parts)
    if found := next(filter(None, inner), None):
        return found
    if parts and isinstance(valid, Struct):  # the same fields, in another encoding
        return FieldDifference(field, "the canonical encoding", "another encoding")
    if field.endswith(_SECRET) and valid and sent:
        return FieldDifference(field, "the right secret", "another secret")
    if isinstance(valid, bytes) and isinstance(sent, bytes):
        pairs = enumerate(zip(valid, sent, strict=False))
        first = next((i for i, (a, b) in pairs if a != b), min(len(valid), len(sent)))
        return FieldDifference(field, _excerpt(valid, first), _excerpt(sent, first))
    return FieldDifference(field, _show(valid), _show(sent))


def _excerpt(data: bytes, offset: int = 0) -> str:
    """All of a short value, or the part of a long one that is round `offset`."""
    if len(data) <= _SHOWN:
        return data.hex() or "no bytes"
    start = max(0, min(offset - _SHOWN // 2, len(data) - _SHOWN))
    return f"{len(data)} bytes, from byte {start}: {data[start : start + _SHOWN].hex()}"


def _show(value: Any) -> str:
    if value is None:
        return "absent"
    if isinstance(value, bytes):
        return _excerpt(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, Struct):
        kind = getattr(value, "extension_type", None)
        return type(value).__name__ if kind is None else f"extension {kind:#06x}"
    return "[" + ", ".join(map(_show, value)) + "]"
