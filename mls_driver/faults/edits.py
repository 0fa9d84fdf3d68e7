"""The words in which a fault says what it changes."""

from collections.abc import Callable, Sequence
from typing import Any

from mls_driver.faults.forger import ROOT, Edit, Edits, Forger
from mls_driver.mls import registry, tree_math
from mls_driver.mls.codec import Field, Struct, read_length
from mls_driver.mls.leaves import sign_leaf
from mls_driver.mls.messages import MLSMessage
from mls_driver.mls.nodes import Extension, LeafNode
from mls_driver.mls.registry import WireFormat
from mls_driver.mls.tree import Content, RatchetTree

UNKNOWN = 0xF123  # a code point for private use, which no client knows
GREASE = 0x3A3A
# A client that happens to list one GREASE type may take it for supported. None lists them all.
ALL_GREASE = tuple(Extension(value, b"") for value in sorted(registry.GREASE))
ODD = Extension(UNKNOWN, b"odd")


def at(path: str, edit: Edit) -> Edit:
    """Edits the part at a dotted path of field names, tuple positions and dictionary keys."""
    if not path:
        return edit
    name, _, rest = path.partition(".")
    inner = at(rest, edit)

    def apply(value: Any, forger: Forger) -> Any:
        if isinstance(value, Struct):
            return value.replace(**{name: inner(getattr(value, name), forger)})
        parts = dict(value) if isinstance(value, dict) else list(value)
        parts[int(name)] = inner(parts[int(name)], forger)
        return parts if isinstance(parts, dict) else tuple(parts)

    return apply


def put(path: str, value: Any) -> Edit:
    """Sets a part to `value` or, if that is a function, to what it makes of the forger."""
    return at(path, lambda _, forger: value(forger) if callable(value) else value)


def alter(path: str, change: Callable[[Any], Any]) -> Edit:
    return at(path, lambda value, _: change(value))


def append(path: str, *items: Any) -> Edit:
    return alter(path, lambda old: (*old, *items))


def chain(*edits: Edit) -> Edit:
    def apply(value: Any, forger: Forger) -> Any:
        for edit in edits:
            value = edit(value, forger)
        return value

    return apply


def flip(data: bytes) -> bytes:
    """The last bit, so that an ECDSA signature still parses and a short comparison still passes."""
    return data[:-1] + bytes([data[-1] ^ 1])


def shorten(data: Any) -> Any:
    return data[:-1]


def lengthen(data: bytes) -> bytes:
    return data + b"\0"


def damages(noun: str, path: str = "") -> list[tuple[str, str, Edit]]:
    """The ways to spoil a tag or a signature: a name, a summary and the edit of `path`."""
    return [
        ("flipped", f"{noun} has one bit flipped", alter(path, flip)),
        ("empty", f"{noun} is empty", put(path, b"")),
        ("short", f"{noun} lacks its last byte", alter(path, shorten)),
        ("long", f"{noun} has one byte more", alter(path, lengthen)),
    ]


def seat_of(who: int) -> Callable[[Forger], int]:
    return lambda forger: forger.seat(who)


def key_of(who: int) -> Callable[[Forger], bytes]:
    return lambda forger: forger.leaf(who).encryption_key


def other_suite(forger: Forger) -> int:
    """One with the same kinds of key, where there is one."""
    return {1: 3, 4: 6, 6: 4}.get(forger.suite.id, 1)


def carrying(*extensions: Extension) -> Edit:
    """Gives a leaf these extensions, and lists them in its capabilities."""
    types = dict.fromkeys(extension.extension_type for extension in extensions)
    return chain(append("extensions", *extensions), append("capabilities.extensions", *types))


def unlisting(leaf: LeafNode, forger: Forger) -> Any:
    """Takes the capability that the client has, and that not every client has, out of a leaf."""
    assert forger.optional
    name, value = forger.optional
    others = alter(f"capabilities.{name}", lambda old: tuple(x for x in old if x != value))
    return others(leaf, forger)


# Keys and signatures


def signed_by(who: int, wire_format: WireFormat | None = None, **context: Any) -> Edit:
    """Signs content with this person's key, perhaps for another wire format or GroupContext."""
    return lambda signed, forger: forger.signed_again(signed, who, wire_format, **context)


def signing_as(who: int) -> Edit:
    """For `signature_key`: a new leaf presents this person's key."""
    return lambda _, forger: forger.key(who)


def unusable(key: bytes, forger: Forger) -> bytes:
    """An HPKE key of the right length: a point of small order, or one that is not on the curve."""
    is_point = key[:1] == b"\4" and len(key) % 2  # the uncompressed form of a NIST curve
    return flip(key) if is_point else bytes(len(key))


# Trees


Place = Callable[[Forger], int]
"""A node index, which depends on where the people sit."""


def leaf_of(who: int) -> Place:
    return lambda forger: 2 * forger.seat(who)


def parent_of(who: int) -> Place:
    return lambda forger: tree_math.parent(2 * forger.seat(who))


def root(_: Forger) -> int:
    return ROOT


def in_list(place: Place, edit: Edit) -> Edit:
    """Edits one node of a list in array order, which grows if the node lies past its end."""

    def apply(nodes: Sequence[Content], forger: Forger) -> Any:
        index = place(forger)
        padding = [None] * (index + 1 - len(nodes))
        return at(str(index), edit)([*nodes, *padding], forger)

    return apply


def node(place: Place, edit: Edit) -> Edit:
    """Edits one node of a tree, and leaves the nodes above it as they are."""
    change = in_list(place, edit)
    return lambda tree, forger: RatchetTree.of(tree.suite, change(tree.contents(), forger))


def signed_leaf(forger: Forger, old: LeafNode, who: int, edits: Edits) -> LeafNode:
    """`old`, as the member at that person's seat signs it under `edits`."""
    key, group_id = forger.key(who, edits), forger.state.context.group_id
    new = old.replace(signature_key=key.public)
    return sign_leaf(forger.env(edits), forger.suite, new, key, group_id, forger.seat(who))


def leaf(who: int, **edits: Edit) -> Edit:
    """Has a member sign its leaf in a tree again, under `edits`."""
    return node(leaf_of(who), lambda old, forger: signed_leaf(forger, old, who, edits))


# Bytes


def _spliced(whole: Field, path: str, change: Callable[[bytes], bytes]) -> bytes:
    place = whole
    for name in path.split("."):
        place = next(child for child in place.children() if child.name == name)
    data, end = whole.codec.write(whole.value), place.offset + place.size
    return data[: place.offset] + change(data[place.offset : end]) + data[end:]


def splice(path: str, change: Callable[[bytes], bytes]) -> Edit:
    """Changes the encoding of one field of an MLSMessage's body. It must not be in a vector.

    With no path it is the last vector of less than 16 KiB. No signature covers that one's length
    header, so only the parser can object.
    """

    def apply(packet: bytes, _: Forger) -> bytes:
        body = MLSMessage.decode(packet).body
        whole = body.codec.field("", body)
        vectors = [part for part in whole.children() if isinstance(part.value, bytes | tuple)]
        name = path or [part.name for part in vectors if part.size < 0x4000][-1]
        return packet[: -len(body.wire)] + _spliced(whole, name, change)

    return apply


def without_last(count: int) -> Edit:
    """Cuts the last fields off an MLSMessage's body."""

    def apply(packet: bytes, _: Forger) -> bytes:
        body = MLSMessage.decode(packet).body
        fields = list(body.codec.field("", body).children())
        return packet[: -sum(field.size for field in fields[-count:])]

    return apply


def misencode(path: str, change: Callable[[bytes], bytes]) -> Edit:
    """As `splice`, for a struct that is yet to be encrypted."""

    def apply(struct: Struct, _: Forger) -> Struct:
        copy = struct.replace()
        copy.__dict__["wire"] = _spliced(struct.codec.field("", struct), path, change)
        return copy

    return apply


def header(prefix: int, size: int) -> Callable[[bytes], bytes]:
    """Rewrites a vector's length header in `size` bytes, of which the first two bits are given."""

    def change(data: bytes) -> bytes:
        length, start = read_length(data, 0, len(data))
        return (prefix << 8 * size - 2 | length).to_bytes(size) + data[start:]

    return change


def starting(first: bytes) -> Callable[[bytes], bytes]:
    return lambda data: first + data[len(first) :]
