"""The structs that travel between clients (sections 6, 8 and 12)."""

from functools import cached_property, lru_cache
from typing import Annotated, Any, ClassVar, TypeVar

from mls_driver.mls import rules
from mls_driver.mls.codec import (
    DecodeError,
    Opaque,
    Rest,
    Struct,
    StructCodec,
    Uint,
    Uint16,
    Uint32,
    Uint64,
    When,
    interned,
)
from mls_driver.mls.nodes import Extensions, KeyPackage, LeafNode, Version, unsigned
from mls_driver.mls.policy import Violation
from mls_driver.mls.registry import (
    MLS10,
    ContentType,
    ProposalOrRefType,
    ProposalType,
    PSKType,
    ResumptionPSKUsage,
    SenderType,
    WireFormat,
)

ContentCode = Annotated[int, Uint(1, ContentType, closed=True)]
WireCode = Annotated[int, Uint(2, WireFormat, closed=True)]


class GroupContext(Struct):
    version: Version
    cipher_suite: Uint16
    group_id: bytes
    epoch: Uint64
    tree_hash: bytes
    confirmed_transcript_hash: bytes
    extensions: Extensions = ()


_external = When(lambda psk: psk.psktype == PSKType.EXTERNAL)
_resumption = When(lambda psk: psk.psktype == PSKType.RESUMPTION)


class PreSharedKeyID(Struct):
    psktype: Annotated[int, Uint(1, PSKType, closed=True)]
    psk_id: Annotated[bytes, _external] = b""
    usage: Annotated[int, Uint(1, ResumptionPSKUsage, closed=True), _resumption] = 0
    psk_group_id: Annotated[bytes, _resumption] = b""
    psk_epoch: Annotated[Uint64, _resumption] = 0
    psk_nonce: bytes = b""

    @property
    def without_nonce(self) -> bytes:
        return unsigned(self, self.psk_nonce)


_PROPOSAL_TYPE = Uint(2, ProposalType)


class Proposal(Struct):
    """Each arm of the RFC's select is a subclass, whose encoding starts with its type."""

    proposal_type: ClassVar[int]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.layout = (("proposal_type", _PROPOSAL_TYPE, None), *cls.layout)
        cls.codec = StructCodec(cls, cls.layout)


class Add(Proposal):
    proposal_type = ProposalType.ADD
    key_package: KeyPackage


class Update(Proposal):
    proposal_type = ProposalType.UPDATE
    leaf_node: LeafNode


class Remove(Proposal):
    proposal_type = ProposalType.REMOVE
    removed: Uint32


class PreSharedKey(Proposal):
    proposal_type = ProposalType.PSK
    psk: PreSharedKeyID


class ReInit(Proposal):
    proposal_type = ProposalType.REINIT
    group_id: bytes
    version: Version
    cipher_suite: Uint16
    extensions: Extensions = ()


class ExternalInit(Proposal):
    proposal_type = ProposalType.EXTERNAL_INIT
    kem_output: bytes


class GroupContextExtensions(Proposal):
    proposal_type = ProposalType.GROUP_CONTEXT_EXTENSIONS
    extensions: Extensions


PROPOSALS: dict[int, type[Proposal]] = {arm.proposal_type: arm for arm in Proposal.__subclasses__()}


class _ProposalCodec(StructCodec):
    def read(self, data: bytes, pos: int, end: int) -> tuple[Any, int]:
        try:
            kind, _ = _PROPOSAL_TYPE.read(data, pos, end)
            if kind not in PROPOSALS:  # a proposal has no length, so it cannot be skipped
                raise DecodeError(rules.PROPOSAL_TYPE, pos, "1 to 7", kind)
        except DecodeError as error:
            error.inside("proposal_type")
            raise
        return PROPOSALS[kind].codec.read(data, pos, end)


Proposal.codec = _ProposalCodec(Proposal, ())


class ProposalOrRef(Struct):
    type: Annotated[int, Uint(1, ProposalOrRefType, closed=True)]
    proposal: Annotated[Proposal | None, When(lambda p: p.type == ProposalOrRefType.PROPOSAL)] = (
        None
    )
    reference: Annotated[bytes, When(lambda p: p.type == ProposalOrRefType.REFERENCE)] = b""


class HPKECiphertext(Struct):
    kem_output: bytes
    ciphertext: bytes


class UpdatePathNode(Struct):
    encryption_key: bytes
    encrypted_path_secret: tuple[HPKECiphertext, ...]


class UpdatePath(Struct):
    leaf_node: LeafNode
    nodes: tuple[UpdatePathNode, ...]


class Commit(Struct):
    proposals: tuple[ProposalOrRef, ...]
    path: UpdatePath | None = None


class Sender(Struct):
    sender_type: Annotated[int, Uint(1, SenderType, closed=True)]
    leaf_index: Annotated[Uint32, When(lambda s: s.sender_type == SenderType.MEMBER)] = 0
    sender_index: Annotated[Uint32, When(lambda s: s.sender_type == SenderType.EXTERNAL)] = 0


_application = When(lambda c: c.content_type == ContentType.APPLICATION)
_proposal = When(lambda c: c.content_type == ContentType.PROPOSAL)
_commit = When(lambda c: c.content_type == ContentType.COMMIT)
_frames_commit = When(lambda m: m.content.content_type == ContentType.COMMIT)


class FramedContent(Struct):
    group_id: bytes
    epoch: Uint64
    sender: Sender
    authenticated_data: bytes
    content_type: ContentCode
    application_data: Annotated[bytes, _application] = b""
    proposal: Annotated[Proposal | None, _proposal] = None
    commit: Annotated[Commit | None, _commit] = None


# FramedContentAuthData selects on a field outside itself, so its two fields are written inline.
class AuthenticatedContent(Struct):
    wire_format: WireCode
    content: FramedContent
    signature: bytes
    confirmation_tag: Annotated[bytes, _frames_commit] = b""


class PublicMessage(Struct):
    content: FramedContent
    signature: bytes
    confirmation_tag: Annotated[bytes, _frames_commit] = b""
    membership_tag: Annotated[
        bytes, When(lambda m: m.content.sender.sender_type == SenderType.MEMBER)
    ] = b""

    @cached_property
    def authenticated(self) -> AuthenticatedContent:
        return AuthenticatedContent(
            WireFormat.MLS_PUBLIC_MESSAGE, self.content, self.signature, self.confirmation_tag
        )


class PrivateMessage(Struct):
    group_id: bytes
    epoch: Uint64
    content_type: ContentCode
    authenticated_data: bytes
    encrypted_sender_data: bytes = b""
    ciphertext: bytes = b""


class PrivateMessageContent(Struct):
    """What is encrypted is this struct without its first byte, which the PrivateMessage holds."""

    content_type: ContentCode
    application_data: Annotated[bytes, _application] = b""
    proposal: Annotated[Proposal | None, _proposal] = None
    commit: Annotated[Commit | None, _commit] = None
    signature: bytes = b""
    confirmation_tag: Annotated[bytes, _commit] = b""
    padding: Annotated[bytes, Rest()] = b""


class SenderData(Struct):
    leaf_index: Uint32
    generation: Uint32
    reuse_guard: Annotated[bytes, Opaque(4)]


class GroupInfo(Struct):
    group_context: GroupContext
    extensions: Extensions
    confirmation_tag: bytes
    signer: Uint32
    signature: bytes = b""

    @cached_property
    def tbs(self) -> bytes:
        return unsigned(self, self.signature)


class GroupSecrets(Struct):
    joiner_secret: bytes
    path_secret: bytes | None
    psks: tuple[PreSharedKeyID, ...]


class EncryptedGroupSecrets(Struct):
    new_member: bytes
    encrypted_group_secrets: HPKECiphertext


class Welcome(Struct):
    cipher_suite: Uint16
    secrets: tuple[EncryptedGroupSecrets, ...]
    encrypted_group_info: bytes

    @cached_property
    def entries(self) -> dict[bytes, HPKECiphertext]:
        return {entry.new_member: entry.encrypted_group_secrets for entry in self.secrets}


def _carries(wire_format: WireFormat) -> When:
    return When(lambda message: message.wire_format == wire_format)


class MLSMessage(Struct):
    version: Version
    wire_format: WireCode
    public_message: Annotated[PublicMessage | None, _carries(WireFormat.MLS_PUBLIC_MESSAGE)] = None
    private_message: Annotated[PrivateMessage | None, _carries(WireFormat.MLS_PRIVATE_MESSAGE)] = (
        None
    )
    welcome: Annotated[Welcome | None, _carries(WireFormat.MLS_WELCOME)] = None
    group_info: Annotated[GroupInfo | None, _carries(WireFormat.MLS_GROUP_INFO)] = None
    key_package: Annotated[KeyPackage | None, _carries(WireFormat.MLS_KEY_PACKAGE)] = None

    @property
    def body(self) -> "Body":
        body: Body = getattr(self, self.names[1 + self.wire_format])
        return body


Body = PublicMessage | PrivateMessage | Welcome | GroupInfo | KeyPackage
Framed = PublicMessage | PrivateMessage
B = TypeVar("B", bound=Body)

_BODIES = (PublicMessage, PrivateMessage, Welcome, GroupInfo, KeyPackage)


def wrap(body: Body) -> bytes:
    """The encoding of the MLSMessage that carries `body`."""
    wire_format = _BODIES.index(type(body)) + 1
    return MLSMessage(MLS10, wire_format, **{MLSMessage.names[1 + wire_format]: body}).wire  # type: ignore[arg-type]


def _body(data: bytes) -> Body:
    message = MLSMessage.decode(data)
    if message.version != MLS10:
        raise Violation(rules.VERSION, "version", MLS10, message.version)
    return message.body


# Every member of a group parses the same bytes. A parsed message takes several times its size.
_small_body = lru_cache(maxsize=64)(_body)
_large_body = lru_cache(maxsize=4)(_body)


def unwrap(data: bytes, *kinds: type[B]) -> B:
    """The body of an encoded MLSMessage, which has to be one of `kinds`."""
    body = _small_body(data) if len(data) < 1 << 15 else _large_body(interned(data))
    if not isinstance(body, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise Violation(rules.MESSAGE_KIND, "wire_format", wanted, type(body).__name__)
    return body


def unwrap_framed(data: bytes) -> Framed:
    kinds: tuple[type[Framed], ...] = (PublicMessage, PrivateMessage)
    return unwrap(data, *kinds)


def header(message: Framed) -> FramedContent | PrivateMessage:
    """The part that has `group_id`, `epoch`, `content_type` and `authenticated_data` in clear."""
    return message.content if isinstance(message, PublicMessage) else message
