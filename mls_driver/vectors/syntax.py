"""The vectors of the wire format: length headers and messages."""

from typing import Any

from mls_driver.mls.codec import Codec, Struct, read_length
from mls_driver.mls.messages import (
    Commit,
    GroupInfo,
    GroupSecrets,
    MLSMessage,
    PrivateMessage,
    Proposal,
    PublicMessage,
    Welcome,
    unwrap,
)
from mls_driver.mls.nodes import RATCHET_TREE, KeyPackage
from mls_driver.mls.registry import ContentType, ProposalType
from mls_driver.vectors.vector import Vector

_BARE = {"ratchet_tree": RATCHET_TREE, "group_secrets": GroupSecrets.codec, "commit": Commit.codec}
_PUBLIC = {f"public_message_{kind.name.lower()}": kind for kind in ContentType}
_WRAPPED: dict[str, type[Any]] = {
    "mls_welcome": Welcome,
    "mls_group_info": GroupInfo,
    "mls_key_package": KeyPackage,
    "private_message": PrivateMessage,
} | dict.fromkeys(_PUBLIC, PublicMessage)
_PROPOSALS = {
    "add_proposal": ProposalType.ADD,
    "update_proposal": ProposalType.UPDATE,
    "remove_proposal": ProposalType.REMOVE,
    "pre_shared_key_proposal": ProposalType.PSK,
    "re_init_proposal": ProposalType.REINIT,
    "external_init_proposal": ProposalType.EXTERNAL_INIT,
    "group_context_extensions_proposal": ProposalType.GROUP_CONTEXT_EXTENSIONS,
}
MESSAGE_FIELDS = (*_BARE, *_WRAPPED, *_PROPOSALS)


def deserialization(vector: Vector) -> None:
    header = vector.hex("vlbytes_header")
    with vector.using("vlbytes_header"):
        length, end = read_length(header, 0, len(header))
    vector.require("vlbytes_header", end == len(header), "more bytes follow the header")
    vector.expect("length", length)


def messages(vector: Vector) -> None:
    for name, codec in _BARE.items():
        with vector.part():
            _round_trip(vector, name, codec)
    for name, proposal_type in _PROPOSALS.items():  # which come without their type
        with vector.part():
            _round_trip(vector, name, Proposal.codec, proposal_type.to_bytes(2))
    for name, kind in _WRAPPED.items():
        if not vector.has(name):
            continue
        _round_trip(vector, name, MLSMessage.codec)
        with vector.using(name):
            body = unwrap(vector.hex(name), kind)
        if name in _PUBLIC:
            right = body.content.content_type == _PUBLIC[name]
            vector.require(name, right, "it has another content type")


def _round_trip(vector: Vector, name: str, codec: Codec, prefix: bytes = b"") -> None:
    with vector.using(name):
        value = codec.decode(prefix + vector.hex(name))
    vector.expect(name, codec.write(_afresh(value)).removeprefix(prefix))


def _afresh(value: Any) -> Any:
    """A copy that has to be encoded from its fields. A parsed struct remembers its bytes."""
    if isinstance(value, Struct):
        return type(value)(*(_afresh(getattr(value, name)) for name in value.names))
    return tuple(map(_afresh, value)) if isinstance(value, tuple) else value
