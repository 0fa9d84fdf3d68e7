"""Types that are deployed and are not in RFC 9420, for reading packets and for nothing else.

The numbers are those that draft-ietf-mls-extensions suggests (editor's copy of July 2026), with
draft-ietf-mls-targeted-messages and two private ones. `mls/` does not know them, so they are never
default types, and no verdict turns on them.
"""

from enum import IntEnum
from functools import cache
from typing import Annotated, Any

from mls_driver.mls import messages, rules
from mls_driver.mls.codec import (
    Codec,
    DecodeError,
    Optional,
    Struct,
    StructCodec,
    Uint,
    Uint32,
    Uint64,
    Vector,
    When,
    codec_of,
)
from mls_driver.mls.messages import Proposal
from mls_driver.mls.registry import (
    CredentialType,
    ExtensionType,
    ProposalType,
    PSKType,
    WireFormat,
)

_TARGETED, _APPLICATION_PSK = 6, 3

_MORE_NAMES: dict[type[IntEnum], dict[int, str]] = {
    ExtensionType: {
        0x0006: "app_data_dictionary",
        0x0007: "supported_wire_formats",
        0x0008: "required_wire_formats",
        0x000A: "last_resort",
        0xF2EE: "marmot_group_data",
    },
    ProposalType: {
        0x0008: "app_data_update",
        0x0009: "app_ephemeral",
        0x000A: "self_remove",
        0xF003: "self_remove",  # in mls-rs
    },
    CredentialType: {0x0003: "multi", 0x0004: "weak_multi"},
    WireFormat: {_TARGETED: "mls_targeted_message"},
    PSKType: {_APPLICATION_PSK: "application"},
}


class Component(IntEnum):
    APP_COMPONENTS = 1
    SAFE_AAD = 2
    CONTENT_MEDIA_TYPES = 3
    LAST_RESORT_KEY_PACKAGE = 4
    APP_ACK = 5


class Operation(IntEnum):
    UPDATE = 1
    REMOVE = 2


ComponentID = Annotated[int, Uint(2, Component)]


class ComponentData(Struct):
    component_id: ComponentID
    data: bytes


class AppDataDictionary(Struct):
    component_data: tuple[ComponentData, ...]


class WireFormats(Struct):
    wire_formats: tuple[Annotated[int, Uint(2, WireFormat)], ...]


class AppDataUpdate(Proposal):
    component_id: ComponentID
    op: Annotated[int, Uint(1, Operation, closed=True)]
    update: Annotated[bytes, When(lambda proposal: proposal.op == Operation.UPDATE)] = b""


class AppEphemeral(Proposal):
    component_id: ComponentID
    data: bytes


class SelfRemove(Proposal):
    """It has no fields."""


class UnknownProposal(Proposal):
    """The RFC gives an unknown type no syntax. One opaque vector is the convention."""

    data: bytes


class TargetedMessage(Struct):
    group_id: bytes
    epoch: Uint64
    recipient_leaf_index: Uint32
    authenticated_data: bytes
    encrypted_sender_auth_data: bytes
    ciphertext: bytes


class MLSMessage(messages.MLSMessage):
    targeted_message: Annotated[
        TargetedMessage | None, When(lambda message: message.wire_format == _TARGETED)
    ] = None


_application = When(lambda psk: psk.psktype == _APPLICATION_PSK)


class PreSharedKeyID(messages.PreSharedKeyID):
    component_id: Annotated[ComponentID, _application] = 0


# An application's PSK has its component, and then an ID as an external one has.
_kind, (_id, _opaque, _), *_others, _component = PreSharedKeyID.layout
PreSharedKeyID.layout = (
    _kind,
    _component,
    (_id, _opaque, lambda psk: psk.psktype != PSKType.RESUMPTION),
    *_others,
)

_WIDER: dict[type[Struct], type[Struct]] = {
    messages.MLSMessage: MLSMessage,
    messages.PreSharedKeyID: PreSharedKeyID,
}
_PROPOSALS: dict[int, type[Proposal]] = {
    **messages.PROPOSALS,
    0x0008: AppDataUpdate,
    0x0009: AppEphemeral,
    0x000A: SelfRemove,
    0xF003: SelfRemove,
}
EXTENSION_CONTENTS: dict[int, Codec] = {
    0x0006: AppDataDictionary.codec,
    0x0007: WireFormats.codec,
    0x0008: WireFormats.codec,
}
COMPONENT_CONTENTS: dict[int, Codec] = dict.fromkeys(
    (Component.APP_COMPONENTS, Component.SAFE_AAD), codec_of(tuple[ComponentID, ...])
)


class AnyProposal(StructCodec):
    """Reads the deployed proposal types too and, if `unknown`, any other by the convention."""

    def __init__(self, unknown: bool) -> None:
        super().__init__(Proposal, ())
        self.unknown = unknown

    def arm(self, data: bytes, pos: int, end: int) -> Codec:
        try:
            code, _ = Uint(2).read(data, pos, end)
            if code not in _PROPOSALS and not (self.unknown and code):
                raise DecodeError(rules.PROPOSAL_TYPE, pos, "a known type", f"{code:#06x}")
        except DecodeError as error:
            error.inside("proposal_type")
            raise
        return widened(_PROPOSALS.get(code, UnknownProposal).codec, self.unknown)

    def read(self, data: bytes, pos: int, end: int) -> tuple[Any, int]:
        return self.arm(data, pos, end).read(data, pos, end)


@cache
def widened(codec: Codec, unknown: bool = False) -> Codec:
    """The codec that reads all that `codec` does, and the deployed types."""
    if codec is Proposal.codec:
        return AnyProposal(unknown)
    if isinstance(codec, StructCodec):
        kind = _WIDER.get(codec.kind, codec.kind)
        layout = tuple((name, widened(part, unknown), holds) for name, part, holds in kind.layout)
        return StructCodec(kind, layout)
    if isinstance(codec, Vector | Optional):
        return type(codec)(widened(codec.item, unknown))
    if isinstance(codec, Uint):
        for registry, more in _MORE_NAMES.items():
            if codec.names == Uint(codec.size, registry).names:
                wider = Uint(codec.size, closed=codec.closed)
                wider.names = codec.names | more
                return wider
    return codec
