"""Planted bugs: `builtin:NAME` is the embedded client with one defect in what it sends or derives.

Most are defects that real implementations have shipped. A hook keeps no state, since all the
actors and runs of a client share it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mls_driver.mls import rules, tree_math
from mls_driver.mls.codec import read_length
from mls_driver.mls.environment import Hooks
from mls_driver.mls.messages import (
    Framed,
    FramedContent,
    GroupContextExtensions,
    GroupInfo,
    PreSharedKey,
    PublicMessage,
    Sender,
)
from mls_driver.mls.nodes import Extension, Extensions, LeafNode, Lifetime, ParentNode
from mls_driver.mls.registry import ExtensionType, LeafNodeSource, SenderType
from mls_driver.mls.rules import Rule
from mls_driver.mls.tree import Content, RatchetTree, encode_nodes


@dataclass(frozen=True)
class Bug:
    summary: str
    section: str  # the one that the defect misreads
    rule: str  # the one that its packets break first, where the defect shows in its simplest form
    _hooks: Hooks

    def hooks(self) -> Hooks:
        return self._hooks


def _bug(summary: str, section: str, rule: Rule, **hooks: Any) -> Bug:
    return Bug(summary, section, rule.id, Hooks(**hooks))


def _padded(tree: RatchetTree, n_leaves: int) -> list[Content]:
    contents = tree.contents()
    return contents + [None] * (tree_math.node_width(n_leaves) - len(contents))


def _extra_root_secret(secret: bytes, tree: RatchetTree, _: bytes) -> bytes:
    filtered_out = tree.root.content is None
    return tree.suite.derive_secret(secret, b"path") if filtered_out else secret


def _untruncated(new: RatchetTree, old: RatchetTree) -> RatchetTree:
    if new.n_leaves >= old.n_leaves:
        return new
    return RatchetTree.of(new.suite, _padded(new, old.n_leaves))


def _with_old_parents(keep: Callable[[Content], bool]) -> Callable[..., RatchetTree]:
    """A hook that undoes the proposals' change to each parent whose new value `keep` picks."""

    def restore(new: RatchetTree, old: RatchetTree) -> RatchetTree:
        contents = _padded(new, new.n_leaves)
        for parent in old.census.parents:
            if parent.index < len(contents) and keep(contents[parent.index]):
                contents[parent.index] = parent.content
        return RatchetTree.of(new.suite, contents)

    return restore


def _without_length(extensions: Extensions, kind: ExtensionType) -> Extensions:
    def bare(data: bytes) -> bytes:
        return data[read_length(data, 0, len(data))[1] :]

    return tuple(
        Extension(kind, bare(e.extension_data)) if e.extension_type == kind else e
        for e in extensions
    )


def _bare_external_pub(info: GroupInfo) -> GroupInfo:
    return info.replace(extensions=_without_length(info.extensions, ExtensionType.EXTERNAL_PUB))


def _bare_external_senders(content: FramedContent) -> FramedContent:
    if not isinstance(proposal := content.proposal, GroupContextExtensions):
        return content
    extensions = _without_length(proposal.extensions, ExtensionType.EXTERNAL_SENDERS)
    return content.replace(proposal=GroupContextExtensions(extensions))


def _short_psk_nonce(content: FramedContent) -> FramedContent:
    if not isinstance(proposal := content.proposal, PreSharedKey):
        return content
    psk = proposal.psk.replace(psk_nonce=proposal.psk.psk_nonce[:12])
    return content.replace(proposal=PreSharedKey(psk))


def _short_membership_tag(message: Framed) -> Framed:
    if not isinstance(message, PublicMessage):
        return message
    return message.replace(membership_tag=message.membership_tag[:16])


def _update_as_commit(leaf: LeafNode) -> LeafNode:
    if leaf.leaf_node_source != LeafNodeSource.UPDATE:
        return leaf
    return leaf.replace(leaf_node_source=LeafNodeSource.COMMIT)


def _in_milliseconds(leaf: LeafNode) -> LeafNode:
    if leaf.lifetime is None:
        return leaf
    return leaf.replace(lifetime=Lifetime(1_700_000_000_000, 4_000_000_000_000))


def _without_suites(leaf: LeafNode) -> LeafNode:
    return leaf.replace(capabilities=leaf.capabilities.replace(cipher_suites=()))


def _joiner_as_member(content: FramedContent) -> FramedContent:
    if content.sender.sender_type != SenderType.NEW_MEMBER_COMMIT:
        return content
    return content.replace(sender=Sender(SenderType.MEMBER, 0))


BUGS: dict[str, Bug] = {
    # Paths and the key schedule
    "extra-root-secret": _bug(
        "Derives one more path secret for a root that is off the filtered direct path",
        "7.4",
        rules.CONFIRMATION_TAG,
        commit_secret=_extra_root_secret,
    ),
    "commit-secret-short": _bug(
        "Takes the last path secret as the commit secret, one derivation short",
        "12.4.2",
        rules.CONFIRMATION_TAG,
        commit_secret=lambda _secret, _tree, last: last,
    ),
    "missing-path": _bug(
        "Sends no path, even where the proposals require one",
        "12.4",
        rules.PATH_REQUIRED,
        use_path=lambda _: False,
    ),
    "path-to-new-leaves": _bug(
        "Also encrypts path secrets to the leaves that the commit adds",
        "12.4.1",
        rules.PATH_CIPHERTEXTS,
        excluded_leaves=lambda _: frozenset(),
    ),
    "path-old-extensions": _bug(
        "Encrypts the path under the old epoch's group extensions",
        "12.4.1",
        rules.PATH_DECRYPTS,
        path_context=lambda context, old: context.replace(extensions=old.extensions),
    ),
    "path-old-epoch": _bug(
        "Encrypts the path under the old epoch's GroupContext",
        "12.4.1",
        rules.PATH_DECRYPTS,
        path_context=lambda _, old: old,
    ),
    "wrong-path-secret": _bug(
        "Sends path secrets that do not give the path's keys",
        "7.5",
        rules.PATH_KEYS,
        path_secret=lambda secret, _: secret[::-1],
    ),
    "empty-extensions-ignored": _bug(
        "Reads an empty list of group extensions as no change",
        "12.1.7",
        rules.PATH_DECRYPTS,
        extensions=lambda new, old: new or old,
    ),
    "psk-order": _bug(
        "Combines several PSKs in reverse order",
        "8.4",
        rules.CONFIRMATION_TAG,
        psks=lambda psks: psks[::-1],
    ),
    "wrong-exporter": _bug(
        "Returns an exported secret with its bytes reversed",
        "8.5",
        rules.EXPORTER,
        exported_secret=lambda secret: secret[::-1],
    ),
    # The tree
    "no-parent-hash": _bug(
        "Leaves the parent hash of a commit's leaf empty",
        "7.9",
        rules.PATH_PARENT_HASH,
        leaf_node=lambda leaf: leaf.replace(parent_hash=b""),
    ),
    "tree-not-truncated": _bug(
        "Keeps a blank right half of the tree after a Remove",
        "12.1.3",
        rules.PATH_DECRYPTS,
        applied_tree=_untruncated,
    ),
    "path-not-blanked": _bug(
        "Leaves the parents above a removed or updated leaf filled",
        "12.1.3",
        rules.PATH_CIPHERTEXTS,
        applied_tree=_with_old_parents(lambda node: node is None),
    ),
    "no-unmerged-leaves": _bug(
        "Does not list an added leaf as unmerged at the parents above it",
        "12.1.1",
        rules.CONFIRMATION_TAG,
        applied_tree=_with_old_parents(lambda node: isinstance(node, ParentNode)),
    ),
    "tree-trailing-blanks": _bug(
        "Sends the ratchet tree with its trailing blank nodes",
        "12.4.3.3",
        rules.TREE_LAST_NODE,
        encoded_tree=lambda _, tree: encode_nodes(_padded(tree, tree.n_leaves)),
    ),
    # Leaves and KeyPackages
    "leaf-signs-node-index": _bug(
        "Signs a leaf over its node index instead of its leaf index",
        "7.2",
        rules.LEAF_SIGNATURE,
        leaf_binding=lambda binding: (binding[0], 2 * binding[1]),
    ),
    "update-leaf-source": _bug(
        "Gives the leaf of an Update the source commit",
        "7.3",
        rules.LEAF_SOURCE,
        leaf_node=_update_as_commit,
    ),
    "init-key-reused": _bug(
        "Uses a KeyPackage's leaf encryption key as its init key",
        "10.1",
        rules.INIT_KEY,
        key_package=lambda package: package.replace(init_key=package.leaf_node.encryption_key),
    ),
    "zero-init-key": _bug(
        "Leaves a KeyPackage's init key all zero",
        "5.1.1",
        rules.KEY_VALID,
        key_package=lambda package: package.replace(init_key=bytes(len(package.init_key))),
    ),
    "suite-not-listed": _bug(
        "Lists no cipher suite in the capabilities of its leaves",
        "7.2",
        rules.LEAF_PARAMETERS,
        leaf_node=_without_suites,
    ),
    "lifetime-milliseconds": _bug(
        "Writes the lifetime of a leaf in milliseconds",
        "7.2",
        rules.LIFETIME_SENT,
        leaf_node=_in_milliseconds,
    ),
    # Welcome and GroupInfo
    "bare-external-pub": _bug(
        "Writes external_pub without its inner length",
        "12.4.3.2",
        rules.SYNTAX,  # or another encoding rule, by what the key's first byte is read as
        group_info=_bare_external_pub,
    ),
    "extension-after-signing": _bug(
        "Adds an extension to a GroupInfo after signing it",
        "12.4.3",
        rules.INFO_SIGNATURE,
        signed_group_info=lambda info: info.replace(
            extensions=(*info.extensions, Extension(0x0A0A, b""))
        ),
    ),
    "welcome-no-path-secret": _bug(
        "Leaves the path secret out of a Welcome",
        "12.4.1",
        rules.WELCOME_PATH_SECRET,
        group_secrets=lambda secrets: secrets.replace(path_secret=None),
    ),
    "welcome-psk-order": _bug(
        "Lists the PSKs of a Welcome in reverse order",
        "8.4",
        rules.WELCOME_PSK_ORDER,
        group_secrets=lambda secrets: secrets.replace(psks=secrets.psks[::-1]),
    ),
    # Proposals and framing
    "bare-external-senders": _bug(
        "Writes external_senders as an entry instead of a list",
        "12.1.8.1",
        rules.SYNTAX,
        content=_bare_external_senders,
    ),
    "short-psk-nonce": _bug(
        "Gives a PreSharedKey proposal a nonce of the AEAD's length",
        "8.4",
        rules.PSK_NONCE,
        content=_short_psk_nonce,
    ),
    "short-membership-tag": _bug(
        "Cuts the membership tag to 16 bytes",
        "6.2",
        rules.MEMBERSHIP_TAG,
        message=_short_membership_tag,
    ),
    "nonzero-padding": _bug(
        "Pads a PrivateMessage in the manner of PKCS #7, not with zeros",
        "6.3.1",
        rules.PADDING,
        private_content=lambda content: content.replace(padding=b"\4" * 4),
    ),
    "external-commit-as-member": _bug(
        "Frames its external commit as a member's",
        "12.4.3.2",
        rules.EXTERNAL_SENDER,
        content=_joiner_as_member,
    ),
    "zero-reuse-guard": _bug(
        "Never draws a reuse guard, which stays zero",
        "6.3.1",
        rules.REUSE_GUARD,
        reuse_guard=lambda _: bytes(4),
    ),
    "key-reuse": _bug(
        "Never advances its ratchet, so that every message of an epoch has one key",
        "9.2",
        rules.KEY_REUSE,
        generation=lambda _: 0,
    ),
}
