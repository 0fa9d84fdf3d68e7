"""The vectors of the ratchet tree."""

from collections.abc import Callable

from mls_driver.mls import rules, tree_math
from mls_driver.mls.keys import PrivateKey
from mls_driver.mls.leaves import leaf_is_signed
from mls_driver.mls.messages import Add, GroupContext, Proposal, Remove, Update, UpdatePath
from mls_driver.mls.nodes import LeafNode
from mls_driver.mls.policy import Policy
from mls_driver.mls.registry import MLS10
from mls_driver.mls.tree import RatchetTree
from mls_driver.mls.tree_checks import check_tree
from mls_driver.mls.treekem import (
    Keyring,
    NewPath,
    PathSecrets,
    SentPath,
    merge_path,
    path_recipients,
)
from mls_driver.vectors.vector import ENV, STRICT, Failure, Vector

# A test tree belongs to no group, so its leaves need not suit one another.
_STRUCTURE = Policy(
    (
        rules.LEAF_SIGNATURE,
        rules.TREE_PARENT_HASH,
        rules.UNMERGED_BELOW,
        rules.UNMERGED_BETWEEN,
    )
)


def indices(vector: Vector) -> None:
    n_leaves = vector.number("n_leaves")
    vector.require("n_leaves", n_leaves.bit_count() == 1, "expected a power of two")
    width, root = tree_math.node_width(n_leaves), tree_math.root(n_leaves)
    vector.expect("n_nodes", width)
    vector.expect("root", root)
    relatives: dict[str, Callable[[int], int | None]] = {
        "left": lambda node: tree_math.left(node) if node % 2 else None,
        "right": lambda node: tree_math.right(node) if node % 2 else None,
        "parent": lambda node: None if node == root else tree_math.parent(node),
        "sibling": lambda node: None if node == root else tree_math.sibling(node),
    }
    for name, relative in relatives.items():
        with vector.part():
            listed = vector.items(name, width)
            for node in range(width):
                listed.expect(node, relative(node))


def _tree(vector: Vector, name: str) -> RatchetTree:
    with vector.using(name):
        return RatchetTree.decode(vector.suite, vector.hex(name), STRICT)


def _member(vector: Vector, name: str, tree: RatchetTree) -> tuple[int, LeafNode]:
    index = vector.number(name)
    if leaf := tree.leaf(index):
        return index, leaf
    raise Failure(vector.path(name), f"the tree has no leaf {index}")


def operations(vector: Vector) -> None:
    tree = _tree(vector, "tree_before")
    vector.expect("tree_hash_before", tree.hash)
    with vector.using("proposal"):
        proposal = Proposal.decode(vector.hex("proposal"))
    if isinstance(proposal, Add):
        tree, _ = tree.add(proposal.key_package.leaf_node)
    elif isinstance(proposal, Update):
        tree = tree.update(_member(vector, "proposal_sender", tree)[0], proposal.leaf_node)
    elif isinstance(proposal, Remove) and tree.leaf(proposal.removed):
        tree = tree.remove(proposal.removed)
    else:
        raise Failure("proposal", "expected an Add, an Update or the Remove of a member")
    vector.expect("tree_after", tree.wire)
    vector.expect("tree_hash_after", tree.hash)


def validation(vector: Vector) -> None:
    tree = _tree(vector, "tree")
    width = tree_math.node_width(tree.n_leaves)
    with vector.part():
        resolutions = vector.items("resolutions", width)
        for subtree in tree.subtrees():
            resolutions.expect(subtree.index, list(subtree.resolution()))
    with vector.part():
        hashes = vector.items("tree_hashes", width)
        for subtree in tree.subtrees():
            hashes.expect(subtree.index, subtree.hash(tree.suite))
    with vector.using("tree"):
        check_tree(tree, vector.hex("group_id"), (), _STRUCTURE)
    vector.progress.checks += 1


def treekem(vector: Vector) -> None:
    group = _Group(vector)
    vector.require("update_paths", vector.children("update_paths"), "there are none")
    for entry in vector.children("update_paths"):
        with entry.part():
            sender, leaf = _member(entry, "sender", group.tree)
            with entry.part(), entry.using("update_path"):
                group.check_given(entry, sender)
            if sender in group.signature_keys:
                with entry.using("sender"):
                    group.check_fresh(entry, sender, leaf)


class _Group:
    """A tree, with the private state of each member."""

    def __init__(self, vector: Vector) -> None:
        self.tree, self.suite = _tree(vector, "ratchet_tree"), vector.suite
        hashes = self.tree.hash, vector.hex("confirmed_transcript_hash")
        epoch = vector.number("epoch", 64)
        self.context = GroupContext(MLS10, self.suite.id, vector.hex("group_id"), epoch, *hashes)
        self.keyrings: dict[int, Keyring] = {}
        self.signature_keys: dict[int, PrivateKey] = {}
        for private in vector.children("leaves_private"):
            self._add(private)
        everyone = self.keyrings.keys() == self.tree.census.leaves.keys()
        vector.require("leaves_private", everyone, "expected an entry for each member")

    def _add(self, private: Vector) -> None:
        suite = self.suite
        index, leaf = _member(private, "index", self.tree)
        with private.part():
            signing = private.private_key("signature_priv", suite.signature, leaf.signature_key)
            self.signature_keys[index] = signing
        key = private.private_key("encryption_priv", suite.kem, leaf.encryption_key)
        keys = {key.public: key}
        for entry in private.children("path_secrets"):
            secrets = PathSecrets.derive(suite, [entry.number("node")], entry.hex("path_secret"))
            with entry.using("path_secret"):
                secrets.check(self.tree, rules.PATH_KEYS, STRICT)
            keys |= secrets.keyring()
        self.keyrings[index] = keys

    def _sent(self, sender: int, path: UpdatePath) -> SentPath:
        recipients = path_recipients(self.tree, sender, frozenset())
        merged = merge_path(self.tree, sender, path, recipients, STRICT)
        context = self.context.replace(tree_hash=merged.hash)
        return SentPath(path, merged, sender, recipients, context)

    def _received(self, sent: SentPath) -> dict[int, PathSecrets]:
        others = (item for item in self.keyrings.items() if item[0] != sent.sender)
        return {index: sent.open(index, keys, STRICT) for index, keys in others}

    def check_given(self, entry: Vector, sender: int) -> None:
        path = UpdatePath.decode(entry.hex("update_path"))
        sent = self._sent(sender, path)
        signed = leaf_is_signed(self.suite, path.leaf_node, self.context.group_id, sender)
        entry.confirm("update_path", signed, "the signature of its leaf does not verify")
        entry.expect("tree_hash_after", sent.tree.hash)
        received = self._received(sent)
        for secrets in received.values():
            entry.expect("commit_secret", secrets.commit_secret)
        listed = entry.items("path_secrets")
        entry.require("path_secrets", len(listed) > max(received, default=-1), "it is too short")
        for index in range(len(listed)):
            if index not in received:
                listed.expect(index, None)
                continue
            listed.expect(index, received[index].secrets[tree_math.common_ancestor(sender, index)])

    def check_fresh(self, entry: Vector, sender: int, leaf: LeafNode) -> None:
        key = self.signature_keys[sender]
        new = NewPath.create(ENV, self.tree, sender, leaf, key, self.context.group_id)
        recipients = path_recipients(self.tree, sender, frozenset())
        path = new.encrypt(ENV, recipients, self.context.replace(tree_hash=new.tree.hash))
        for index, secrets in self._received(self._sent(sender, path)).items():
            agreed = secrets.commit_secret == new.secrets.commit_secret
            entry.require("sender", agreed, f"leaf {index} gets another secret from a new path")
