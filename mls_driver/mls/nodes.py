"""The structs that describe a client or a node of the tree (sections 5.3, 7 and 10)."""

from functools import cached_property
from typing import Annotated

from mls_driver.mls.codec import Struct, Uint, Uint16, Uint32, Uint64, When, codec_of, opaque
from mls_driver.mls.registry import (
    CredentialType,
    ExtensionType,
    LeafNodeSource,
    NodeType,
    ProposalType,
    ProtocolVersion,
)

Version = Annotated[int, Uint(2, ProtocolVersion)]
ExtensionCode = Annotated[int, Uint(2, ExtensionType)]
ProposalCode = Annotated[int, Uint(2, ProposalType)]
CredentialCode = Annotated[int, Uint(2, CredentialType)]


def unsigned(struct: "Struct", signature: bytes) -> bytes:
    """The encoding of a struct without its last field, the signature."""
    return struct.wire[: -len(opaque(signature))]


class Extension(Struct):
    extension_type: ExtensionCode
    extension_data: bytes


Extensions = tuple[Extension, ...]


class Certificate(Struct):
    cert_data: bytes


class Credential(Struct):
    credential_type: CredentialCode
    # The RFC gives an unknown type no syntax. One opaque vector is the convention.
    identity: Annotated[bytes, When(lambda c: c.credential_type != CredentialType.X509)] = b""
    certificates: Annotated[
        tuple[Certificate, ...], When(lambda c: c.credential_type == CredentialType.X509)
    ] = ()


class Capabilities(Struct):
    versions: tuple[Version, ...]
    cipher_suites: tuple[Uint16, ...]
    extensions: tuple[ExtensionCode, ...]
    proposals: tuple[ProposalCode, ...]
    credentials: tuple[CredentialCode, ...]


class Lifetime(Struct):
    not_before: Uint64
    not_after: Uint64


class LeafNode(Struct):
    encryption_key: bytes
    signature_key: bytes
    credential: Credential
    capabilities: Capabilities
    leaf_node_source: Annotated[int, Uint(1, LeafNodeSource, closed=True)]
    lifetime: Annotated[
        Lifetime | None, When(lambda n: n.leaf_node_source == LeafNodeSource.KEY_PACKAGE)
    ] = None
    parent_hash: Annotated[bytes, When(lambda n: n.leaf_node_source == LeafNodeSource.COMMIT)] = b""
    extensions: Extensions = ()
    signature: bytes = b""

    def tbs(self, group_id: bytes, leaf_index: int) -> bytes:
        """LeafNodeTBS. A leaf from a KeyPackage is bound to no group."""
        content = unsigned(self, self.signature)
        if self.leaf_node_source == LeafNodeSource.KEY_PACKAGE:
            return content
        return content + opaque(group_id) + leaf_index.to_bytes(4)

    @cached_property
    def features(self) -> tuple[int, bytes, tuple[bytes, ...]]:
        """All that the checks on capabilities read, so that like leaves are checked once."""
        extensions = tuple(extension.wire for extension in self.extensions)
        return self.credential.credential_type, self.capabilities.wire, extensions


class ParentNode(Struct):
    encryption_key: bytes
    parent_hash: bytes
    unmerged_leaves: tuple[Uint32, ...] = ()


class Node(Struct):
    node_type: Annotated[int, Uint(1, NodeType, closed=True)]
    leaf_node: Annotated[LeafNode | None, When(lambda n: n.node_type == NodeType.LEAF)] = None
    parent_node: Annotated[ParentNode | None, When(lambda n: n.node_type == NodeType.PARENT)] = None


RATCHET_TREE = codec_of(tuple[Node | None, ...])


class KeyPackage(Struct):
    version: Version
    cipher_suite: Uint16
    init_key: bytes
    leaf_node: LeafNode
    extensions: Extensions = ()
    signature: bytes = b""

    @cached_property
    def tbs(self) -> bytes:
        return unsigned(self, self.signature)
