"""The enums and IANA registries of RFC 9420."""

from enum import IntEnum

MLS10 = 1

GREASE = frozenset(range(0x0A0A, 0xEAEB, 0x1010))
# Each leaf of a client may list other GREASE values, and some clients count 0xFAFA as one.
DRAWN_AT_RANDOM = GREASE | {0xFAFA}


class ProtocolVersion(IntEnum):
    MLS10 = 1


class WireFormat(IntEnum):
    MLS_PUBLIC_MESSAGE = 1
    MLS_PRIVATE_MESSAGE = 2
    MLS_WELCOME = 3
    MLS_GROUP_INFO = 4
    MLS_KEY_PACKAGE = 5


class ContentType(IntEnum):
    APPLICATION = 1
    PROPOSAL = 2
    COMMIT = 3


class SenderType(IntEnum):
    MEMBER = 1
    EXTERNAL = 2
    NEW_MEMBER_PROPOSAL = 3
    NEW_MEMBER_COMMIT = 4


class CredentialType(IntEnum):
    BASIC = 1
    X509 = 2


class ExtensionType(IntEnum):
    APPLICATION_ID = 1
    RATCHET_TREE = 2
    REQUIRED_CAPABILITIES = 3
    EXTERNAL_PUB = 4
    EXTERNAL_SENDERS = 5


class ProposalType(IntEnum):
    ADD = 1
    UPDATE = 2
    REMOVE = 3
    PSK = 4
    REINIT = 5
    EXTERNAL_INIT = 6
    GROUP_CONTEXT_EXTENSIONS = 7


class ProposalOrRefType(IntEnum):
    PROPOSAL = 1
    REFERENCE = 2


class LeafNodeSource(IntEnum):
    KEY_PACKAGE = 1
    UPDATE = 2
    COMMIT = 3


class NodeType(IntEnum):
    LEAF = 1
    PARENT = 2


class PSKType(IntEnum):
    EXTERNAL = 1
    RESUMPTION = 2


class ResumptionPSKUsage(IntEnum):
    APPLICATION = 1
    REINIT = 2
    BRANCH = 3


# Every client supports these without listing them (section 7.2).
DEFAULT_EXTENSIONS = frozenset(map(int, ExtensionType))
DEFAULT_PROPOSALS = frozenset(map(int, ProposalType))
