"""Making, merging and decrypting an UpdatePath (sections 7.4 to 7.6)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from mls_driver.mls import rules, tree_math
from mls_driver.mls.environment import Environment
from mls_driver.mls.kems import DERIVATIONS
from mls_driver.mls.keys import CryptoError, PrivateKey
from mls_driver.mls.leaves import check_encryption_key, sign_leaf
from mls_driver.mls.messages import GroupContext, UpdatePath, UpdatePathNode
from mls_driver.mls.nodes import LeafNode, ParentNode
from mls_driver.mls.policy import Policy
from mls_driver.mls.registry import LeafNodeSource
from mls_driver.mls.rules import Rule
from mls_driver.mls.suites import CipherSuite
from mls_driver.mls.tree import RatchetTree
from mls_driver.mls.tree_checks import parent_hash

Keyring = Mapping[bytes, PrivateKey]
"""HPKE private keys, by their public keys."""


class Targets(tuple[int, ...]):
    """Node indices, in which each of thousands of members has to find its own."""

    @cached_property
    def positions(self) -> dict[int, int]:
        return {node: position for position, node in reversed(list(enumerate(self)))}


Recipients = dict[int, Targets]
"""For each node of a filtered direct path, leaf first, the nodes its secret is encrypted to."""


def check_derivation(
    suite: CipherSuite, ikm: bytes, found: bytes, field: str, policy: Policy
) -> None:
    """Names the cause of a wrong public key, if another DeriveKeyPair gives it from `ikm`."""
    wanted = suite.parts.derivation
    for other in suite.parts.derivations():
        if other != wanted and suite.kem.derive_key_pair(ikm, other).public == found:
            expected, used = (f"a key derived with {DERIVATIONS[name]}" for name in (wanted, other))
            policy.broken(rules.KEY_DERIVATION, field, expected, used)


@dataclass(frozen=True)
class PathSecrets:
    secrets: dict[int, bytes]  # by node index
    keys: dict[int, PrivateKey]
    commit_secret: bytes

    @classmethod
    def derive(cls, suite: CipherSuite, nodes: Sequence[int], secret: bytes) -> "PathSecrets":
        """The secrets of these nodes of a filtered direct path, from that of the first."""
        secrets, keys = {}, {}
        for node in nodes:
            secrets[node] = secret
            keys[node] = suite.derive_key_pair(suite.derive_secret(secret, b"node"))
            secret = suite.derive_secret(secret, b"path")
        return cls(secrets, keys, secret)

    @property
    def last(self) -> bytes:
        """The secret that the commit secret derives from, if the path has a node."""
        return next(reversed(self.secrets.values()), self.commit_secret)

    def check(self, tree: RatchetTree, rule: Rule, policy: Policy) -> None:
        for index, key in self.keys.items():
            node = tree.node(index)
            field = f"ratchet_tree[{index}].encryption_key"
            if node is None:
                policy.broken(rule, field, key.public, "a blank")
            elif node.encryption_key != key.public:
                node_secret = tree.suite.derive_secret(self.secrets[index], b"node")
                check_derivation(tree.suite, node_secret, node.encryption_key, field, policy)
                policy.broken(rule, field, key.public, node.encryption_key)

    def keyring(self) -> dict[bytes, PrivateKey]:
        return {key.public: key for key in self.keys.values()}


@lru_cache(maxsize=8)
def path_recipients(tree: RatchetTree, sender: int, excluded: frozenset[int]) -> Recipients:
    skipped = {2 * leaf for leaf in excluded}
    return {
        node: Targets(index for index in copath.resolution() if index not in skipped)
        for node, copath in tree.filtered_direct_path(sender)
    }


def _chain(
    tree: RatchetTree, sender: int, parents: Mapping[int, ParentNode]
) -> tuple[dict[int, ParentNode], bytes]:
    """The new parents with their parent hashes, and the parent hash for the sender's leaf."""
    chained, link = {}, b""
    for index, copath in reversed(tree.filtered_direct_path(sender)):
        if index in parents:
            chained[index] = parents[index].replace(parent_hash=link)
            link = parent_hash(tree.suite, chained[index], copath)
    return chained, link


@dataclass(frozen=True)
class NewPath:
    """A sender's fresh direct path, before its secrets are encrypted."""

    tree: RatchetTree
    sender: int
    leaf: LeafNode
    leaf_key: PrivateKey
    secrets: PathSecrets

    @classmethod
    def create(
        cls,
        env: Environment,
        tree: RatchetTree,
        sender: int,
        old: LeafNode,
        signature_key: PrivateKey,
        group_id: bytes,
    ) -> "NewPath":
        suite = tree.suite
        nodes = [node for node, _ in tree.filtered_direct_path(sender)]
        secrets = PathSecrets.derive(suite, nodes, env.random(suite.hash_size))
        fresh = {node: ParentNode(key.public, b"") for node, key in secrets.keys.items()}
        parents, link = _chain(tree, sender, env.hooks.path_parents(fresh))
        leaf_key = suite.new_encryption_key(env.random)
        leaf = old.replace(
            encryption_key=leaf_key.public,
            leaf_node_source=LeafNodeSource.COMMIT,
            lifetime=None,
            parent_hash=link,
        )
        leaf = sign_leaf(env, suite, leaf, signature_key, group_id, sender)
        merged = tree.with_path(sender, leaf, lambda above: parents.get(above.index))
        return cls(env.hooks.merged_tree(merged), sender, leaf, leaf_key, secrets)

    def encrypt(
        self, env: Environment, recipients: Recipients, context: GroupContext
    ) -> UpdatePath:
        nodes = []
        for index, targets in recipients.items():
            if (parent := self.tree.node(index)) is None:
                continue  # a hook left it out
            secret = env.hooks.path_secret(self.secrets.secrets[index], index)
            ciphertexts = tuple(
                self.tree.suite.encrypt_with_label(
                    target.encryption_key, b"UpdatePathNode", context.wire, secret, env.random
                )
                for target in map(self.tree.node, targets)
                if target
            )
            nodes.append(UpdatePathNode(parent.encryption_key, ciphertexts))
        return env.hooks.update_path(UpdatePath(self.leaf, tuple(nodes)))


@lru_cache(maxsize=8)
def _merged(tree: RatchetTree, sender: int, path: UpdatePath) -> tuple[RatchetTree, bytes]:
    steps = zip(tree.filtered_direct_path(sender), path.nodes, strict=False)
    fresh = {index: ParentNode(node.encryption_key, b"") for (index, _), node in steps}
    parents, link = _chain(tree, sender, fresh)
    return tree.with_path(sender, path.leaf_node, lambda above: parents.get(above.index)), link


def merge_path(
    tree: RatchetTree, sender: int, path: UpdatePath, recipients: Recipients, policy: Policy
) -> RatchetTree:
    """The tree with `path` merged, after the checks on a path that need no private key."""
    policy.equal(rules.PATH_LENGTH, "path.nodes", len(recipients), len(path.nodes))
    for i, (node, targets) in enumerate(zip(path.nodes, recipients.values(), strict=False)):
        if (count := len(node.encrypted_path_secret)) != len(targets):
            field = f"path.nodes[{i}].encrypted_path_secret"
            policy.broken(rules.PATH_CIPHERTEXTS, field, len(targets), count)
        check_encryption_key(tree.suite, node.encryption_key, f"path.nodes[{i}]", policy)
    merged, link = _merged(tree, sender, path)
    policy.equal(
        rules.PATH_PARENT_HASH, "path.leaf_node.parent_hash", link, path.leaf_node.parent_hash
    )
    return merged


@dataclass(frozen=True)
class SentPath:
    """An UpdatePath with all that a receiver needs to decrypt it."""

    path: UpdatePath
    tree: RatchetTree  # with the path merged
    sender: int
    recipients: Recipients
    context: GroupContext  # the provisional one

    def recipient(self, leaf_index: int) -> tuple[int, int] | None:
        """The path node whose secret this member is sent, and the node it is encrypted to."""
        node = tree_math.common_ancestor(self.sender, leaf_index)
        targets = self.recipients[node].positions if node in self.recipients else {}
        # A leaf that is unmerged at a node does not hold its key, so the lowest match counts.
        index = 2 * leaf_index
        while index != node:
            if index in targets:
                return node, index
            index = tree_math.parent(index)
        return None

    def decrypt(self, node: int, target: int, key: PrivateKey, policy: Policy) -> bytes:
        """The path secret of `node`, from its ciphertext for `target`."""
        i, j = list(self.recipients).index(node), self.recipients[node].positions[target]
        try:
            sealed = self.path.nodes[i].encrypted_path_secret[j]
            return self.tree.suite.decrypt_with_label(
                key, b"UpdatePathNode", self.context.wire, sealed
            )
        except (CryptoError, IndexError):
            field = f"path.nodes[{i}].encrypted_path_secret[{j}]"
            raise policy.fatal(rules.PATH_DECRYPTS, field) from None

    def derive(self, node: int, secret: bytes, policy: Policy) -> PathSecrets:
        """The secrets from `node` up, checked against the public keys that were sent."""
        nodes = list(self.recipients)
        secrets = PathSecrets.derive(self.tree.suite, nodes[nodes.index(node) :], secret)
        secrets.check(self.tree, rules.PATH_KEYS, policy)
        return secrets

    def open(self, leaf_index: int, keys: Keyring, policy: Policy) -> PathSecrets:
        """The secrets that the member at this leaf learns."""
        place = self.recipient(leaf_index)
        target = self.tree.node(place[1]) if place else None
        if not place or not target or target.encryption_key not in keys:
            raise policy.fatal(rules.PATH_DECRYPTS, "path", found="no ciphertext for a held key")
        secret = self.decrypt(*place, keys[target.encryption_key], policy)
        return self.derive(place[0], secret, policy)
