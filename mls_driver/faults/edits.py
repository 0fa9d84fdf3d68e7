"""The words in which a fault says what it changes."""

from collections.abc import Callable
from typing import Any

from mls_driver.faults.forger import Edit, Forger
from mls_driver.mls import framing
from mls_driver.mls.codec import Field, Struct, read_length
from mls_driver.mls.leaves import sign_leaf
from mls_driver.mls.messages import AuthenticatedContent, MLSMessage
from mls_driver.mls.nodes import Extension, LeafNode
from mls_driver.mls.registry import WireFormat
from mls_driver.mls.tree import RatchetTree

UNKNOWN = 0xF123  # a code point for private use, which no client knows
GREASE = 0x3A3A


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


def key_of(who: int) -> Callable[[Forger], bytes]:
    return lambda forger: forger.leaf(who).encryption_key


def other_suite(forger: Forger) -> int:
    """One with the same kinds of key, where there is one."""
    return {1: 3, 4: 6, 6: 4}.get(forger.suite.id, 1)


def carrying(*extensions: Extension) -> Edit:
    """Gives a leaf these extensions, and lists them in its capabilities."""
    types = dict.fromkeys(extension.extension_type for extension in extensions)
    return chain(append("extensions", *extensions), append("capabilities.extensions", *types))


# Signing again


def signed_by(who: int, wire_format: WireFormat | None = None, **context: Any) -> Edit:
    """Signs content with this member's key, perhaps for another wire format or GroupContext."""

    def apply(signed: AuthenticatedContent, forger: Forger) -> AuthenticatedContent:
        again = framing.sign(
            forger.env({"content": put("", signed.content)}),
            forger.suite,
            forger.state.context.replace(**context),
            signed.content.sender,
            forger.key(who),
            wire_format or WireFormat(signed.wire_format),
            b"",
        )
        return signed.replace(signature=again.signature)

    return apply


def taking_key(who: int, leaf_index: int) -> Edit:
    """Gives the leaf at `leaf_index` this member's signature key, and a signature to match."""

    def apply(leaf: LeafNode, forger: Forger) -> LeafNode:
        key, group_id = forger.key(who), forger.state.context.group_id
        leaf = leaf.replace(signature_key=key.public)
        return sign_leaf(forger.env(), forger.suite, leaf, key, group_id, leaf_index)

    return apply


# Trees


def node(index: int, edit: Edit) -> Edit:
    """Edits one node of a tree, and leaves the nodes above it as they are."""

    def apply(tree: RatchetTree, forger: Forger) -> RatchetTree:
        return RatchetTree.of(tree.suite, at(str(index), edit)(tree.contents(), forger))

    return apply


def leaf(who: int, **edits: Edit) -> Edit:
    """Has a member sign its leaf in a tree again, under `edits`."""

    def apply(old: LeafNode, forger: Forger) -> LeafNode:
        group_id = forger.state.context.group_id
        return sign_leaf(forger.env(edits), forger.suite, old, forger.key(who), group_id, who)

    return node(2 * who, apply)


# Bytes


def _spliced(root: Field, path: str, change: Callable[[bytes], bytes]) -> bytes:
    place = root
    for name in path.split("."):
        place = next(child for child in place.children() if child.name == name)
    data, end = root.codec.write(root.value), place.offset + place.size
    return data[: place.offset] + change(data[place.offset : end]) + data[end:]


def splice(path: str, change: Callable[[bytes], bytes]) -> Edit:
    """Changes the encoding of one field of an MLSMessage's body. It must not be in a vector."""

    def apply(packet: bytes, _: Forger) -> bytes:
        body = MLSMessage.decode(packet).body
        return packet[: -len(body.wire)] + _spliced(body.codec.field("", body), path, change)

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
