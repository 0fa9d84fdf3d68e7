"""Validating a ratchet tree: after a commit, and in full when joining (sections 7.3, 12.4.3.1)."""

from functools import lru_cache
from itertools import pairwise

from mls_driver.mls import rules, tree_math
from mls_driver.mls.codec import opaque
from mls_driver.mls.extensions import extension_content
from mls_driver.mls.leaves import (
    check_certificate,
    check_features,
    check_parameters,
    check_signature_key,
    leaf_is_signed,
)
from mls_driver.mls.nodes import Extensions, ParentNode
from mls_driver.mls.policy import Policy
from mls_driver.mls.registry import (
    DEFAULT_EXTENSIONS,
    DEFAULT_PROPOSALS,
    CredentialType,
    ExtensionType,
)
from mls_driver.mls.rules import Rule
from mls_driver.mls.suites import CipherSuite
from mls_driver.mls.tree import RatchetTree, Subtree


def parent_hash(suite: CipherSuite, node: ParentNode, copath: Subtree) -> bytes:
    """The parent hash of `node` with this copath child (section 7.9)."""
    sibling = copath.without(node.unmerged_leaves).hash(suite)
    return suite.hash(opaque(node.encryption_key) + opaque(node.parent_hash) + opaque(sibling))


def check_members(
    tree: RatchetTree, extensions: Extensions, policy: Policy, required: Rule = rules.LEAF_REQUIRED
) -> None:
    """The checks across members. `required` is the rule that unmet required capabilities break."""
    if not policy.verify:
        return
    census = tree.census
    if len(census.signature_keys) < len(census.leaves):
        for index, leaf in census.leaves.items():
            if (first := census.signature_keys[leaf.signature_key]) != index:
                found = f"leaves {first} and {index}"
                policy.broken(rules.SIGNATURE_KEY_UNIQUE, "signature_key", found=found)
    if len(census.credentials) < len(census.leaves):
        policy.broken(rules.IDENTITY_UNIQUE, "credential")
    for first, second in census.shared_encryption_keys:
        rule = rules.PARENT_KEY_UNIQUE if first % 2 or second % 2 else rules.LEAF_KEY_UNIQUE
        policy.broken(rule, "encryption_key", found=f"nodes {first} and {second}")

    kinds = {index: census.leaves[index] for index in census.kinds.values()}
    in_use = {leaf.credential.credential_type for leaf in kinds.values()}
    # Each demand: its rule, the list in capabilities that has to meet it, and the types it needs.
    demands = [(rules.LEAF_CREDENTIALS, "credentials", in_use)]
    if needs := extension_content(extensions, ExtensionType.REQUIRED_CAPABILITIES):
        demands += [
            (required, "extensions", set(needs.extension_types) - DEFAULT_EXTENSIONS),
            (required, "proposals", set(needs.proposal_types) - DEFAULT_PROPOSALS),
            (required, "credentials", set(needs.credential_types)),
        ]
    group_types = {extension.extension_type for extension in extensions} - DEFAULT_EXTENSIONS
    demands.append((rules.GROUP_EXTENSION, "extensions", group_types))
    for rule, name, wanted in demands:
        for index, leaf in kinds.items() if wanted else ():
            listed = getattr(leaf.capabilities, name)
            if not wanted.issubset(listed):
                field = f"leaf[{index}].capabilities.{name}"
                policy.broken(rule, field, sorted(wanted), list(listed))


def check_tree(tree: RatchetTree, group_id: bytes, extensions: Extensions, policy: Policy) -> None:
    """All that a joiner checks of a tree but its hash.

    Lifetimes are left out: one member's old leaf would otherwise shut every joiner out.
    """
    if not policy.verify:
        return
    census = tree.census
    for index in _malformed_keys(tree):
        policy.broken(rules.KEY_VALID, f"ratchet_tree[{index}].encryption_key")
    for index in _unsigned_leaves(tree, group_id):
        check_signature_key(
            tree.suite, census.leaves[index].signature_key, f"leaf[{index}]", policy
        )
        policy.broken(rules.LEAF_SIGNATURE, f"leaf[{index}].signature")
    for index in census.kinds.values():
        check_features(census.leaves[index], f"leaf[{index}]", policy)
        check_parameters(tree.suite, census.leaves[index], f"leaf[{index}]", policy)
    if any(census.leaves[index].credential.certificates for index in census.kinds.values()):
        for index, leaf in census.leaves.items():
            if leaf.credential.credential_type == CredentialType.X509:
                check_certificate(leaf, f"leaf[{index}]", policy)
    check_members(tree, extensions, policy)
    for subtree in census.parents:
        _check_unmerged(tree, subtree, policy)
    for index, chains in _parent_hash_chains(tree):
        if chains != 1:
            policy.broken(rules.TREE_PARENT_HASH, f"ratchet_tree[{index}]", "1 chain", chains)


def _check_unmerged(tree: RatchetTree, subtree: Subtree, policy: Policy) -> None:
    assert isinstance(subtree.content, ParentNode)
    unmerged = subtree.content.unmerged_leaves
    if not unmerged:
        return
    field = f"ratchet_tree[{subtree.index}].unmerged_leaves"
    if any(first >= second for first, second in pairwise(unmerged)):
        policy.broken(rules.UNMERGED_SORTED, field, found=list(unmerged))
    under = tree_math.leaves_under(subtree.index)
    # A child's resolution holds a leaf just when the nearest filled node on the way lists it.
    # That node's own turn then covers the rest of the way down.
    reached = {*subtree.children[0].resolution(), *subtree.children[1].resolution()}
    for leaf in unmerged:
        if leaf not in under or leaf not in tree.census.leaves:
            policy.broken(rules.UNMERGED_BELOW, field, found=f"leaf {leaf}")
        elif 2 * leaf not in reached:
            policy.broken(rules.UNMERGED_BETWEEN, field, found=f"leaf {leaf}")


# The joiners of one commit get the same tree, and share the parsing, hashing and verifying.
@lru_cache(maxsize=4)
def _malformed_keys(tree: RatchetTree) -> list[int]:
    valid = tree.suite.kem.is_public_key
    return [index for key, index in tree.census.encryption_keys.items() if not valid(key)]


@lru_cache(maxsize=4)
def _unsigned_leaves(tree: RatchetTree, group_id: bytes) -> list[int]:
    leaves = tree.census.leaves.items()
    return [i for i, leaf in leaves if not leaf_is_signed(tree.suite, leaf, group_id, i)]


@lru_cache(maxsize=4)
def _parent_hash_chains(tree: RatchetTree) -> list[tuple[int, int]]:
    """For each filled parent, the descendants whose parent hash is valid for it (7.9.2)."""

    def links(node: ParentNode, child: Subtree, sibling: Subtree) -> bool:
        under = tree_math.leaves_under(child.index)
        unmerged = {2 * leaf for leaf in node.unmerged_leaves if leaf in under}
        resolution = set(child.resolution())
        rest = resolution - unmerged
        if len(rest) != 1 or not unmerged <= resolution:
            return False
        below = tree.node(rest.pop())
        return below is not None and below.parent_hash == parent_hash(tree.suite, node, sibling)

    return [
        (s.index, links(s.content, *s.children) + links(s.content, *s.children[::-1]))
        for s in tree.census.parents
        if isinstance(s.content, ParentNode)
    ]
