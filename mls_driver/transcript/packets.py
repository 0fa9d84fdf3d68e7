"""The packets of a step: which struct each is, who made it, and the structs nested in its bytes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mls_driver.mls.codec import Codec, DecodeError, Field, Uint
from mls_driver.mls.extensions import CONTENTS, ExternalSender
from mls_driver.mls.messages import MLSMessage
from mls_driver.mls.nodes import RATCHET_TREE, Extension
from mls_driver.transcript.records import PACKETS, UNKNOWN, Record

_BARE = {"ratchetTree": RATCHET_TREE, "externalSender": ExternalSender.codec}

# How the name of an RPC that makes each packet ends.
_MAKERS = {
    "keyPackage": ("CreateKeyPackage",),
    "proposal": ("Proposal", "AddExternalSigner"),
    "commit": ("Commit", "ExternalJoin"),
    "welcome": ("Commit", "ReInitWelcome", "CreateBranch"),
    "ratchetTree": ("Commit", "ReInitWelcome", "CreateBranch", "GroupInfo"),
    "groupInfo": ("GroupInfo",),
    "externalSender": ("CreateExternalSigner",),
    "ciphertext": ("Protect",),
}

_TEXT = ("identity", "application_data", "authenticated_data", "group_id", "psk_group_id")


class Packet(NamedTuple):
    name: str  # of the output; `keyPackage` for each of `keyPackages`
    actor: str | None  # who made it
    data: bytes


def codec_for(output: str) -> Codec:
    return _BARE.get(output, MLSMessage.codec)


def packets(step: Record) -> Iterator[Packet]:
    for name, value in step["outputs"].items():
        if name not in PACKETS:
            continue
        name = name.removesuffix("s")
        made = value if isinstance(value, dict) else {_maker(step, name): value}
        for actor, packet in made.items():
            if packet and packet != UNKNOWN:
                yield Packet(name, actor, bytes.fromhex(packet))


def _maker(step: Record, output: str) -> str | None:
    for call in reversed(step["calls"]):
        rpc = call["rpc"]
        if rpc.endswith(_MAKERS[output]) and not (rpc.startswith("Handle") or call.get("probe")):
            return str(call["actor"])
    actor: str | None = step["actor"]
    return actor


def content_of(extension: Extension) -> tuple[Codec, Any] | None:
    """The parsed content of an extension whose type is known. Raises DecodeError."""
    codec = CONTENTS.get(extension.extension_type)
    return (codec, codec.decode(extension.extension_data)) if codec else None


def children(field: Field) -> Iterator[Field]:
    """As `Field.children`, with the data of a known extension parsed if it can be."""
    for child in field.children():
        if child.name == "extension_data":
            try:
                content = content_of(field.value)
            except DecodeError:
                content = None
            if content:
                child = child._replace(codec=content[0], value=content[1])
        yield child


def join(path: str, name: str) -> str:
    return path + name if name.startswith("[") or not path else f"{path}.{name}"


def show(name: str, codec: Codec, value: Any, width: int | None = None) -> str:
    """A field's own value in words. Bytes beyond `width` are left out."""
    if isinstance(value, bytes):
        return _show_bytes(value, name in _TEXT, width)
    if isinstance(value, int):
        label = codec.names.get(value) if isinstance(codec, Uint) else None
        return f"{label} ({value:d})" if label else f"{value:d}"
    if isinstance(value, tuple):
        return "1 item" if len(value) == 1 else f"{len(value)} items"
    return "absent" if value is None else type(value).__name__


def as_text(value: bytes) -> str | None:
    """The bytes as text, if that is what they are."""
    text = value.decode(errors="surrogateescape")
    return text if text.isprintable() else None


def _show_bytes(value: bytes, may_be_text: bool, width: int | None) -> str:
    if not value:
        return "empty"
    cut = f"... ({len(value):,} bytes)" if width and len(value) > width else ""
    if may_be_text and (text := as_text(value)):
        return f'"{text[:width]}"{cut}'
    return value[:width].hex() + cut
