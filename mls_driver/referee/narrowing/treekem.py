"""The values of a commit's tree and path (section 7), held against what a client gave away."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from mls_driver.mls import tree_math
from mls_driver.mls.codec import opaque
from mls_driver.mls.messages import (
    GroupSecrets,
)
from mls_driver.mls.transition import Transition
from mls_driver.mls.tree import RatchetTree
from mls_driver.mls.treekem import Recipients, SentPath, path_recipients
from mls_driver.referee.knowledge import Knowledge, Package, SentCommit
from mls_driver.referee.narrowing import values
from mls_driver.referee.narrowing.derivation import Witness
from mls_driver.referee.narrowing.slips import Labelled
from mls_driver.referee.narrowing.trace import Trace

_APPLIED = "ratchet_tree after the proposals"
PROVISIONAL = "provisional GroupContext"

Entry = tuple[Package, GroupSecrets | None]
"""One joiner's part of a Welcome, and what it holds if it decrypts."""


class TreeTrace:
    """Its methods take the commit as `step`, which is None if only a Welcome shows it."""

    def __init__(self, trace: Trace, known: Knowledge, sent: SentCommit) -> None:
        self.trace, self.known, self.sent = trace, known, sent
        self.d, self.suite = trace.d, trace.suite

    # The tree (section 7)

    def tree(self, step: Transition | None) -> None:
        d = self.d
        inputs: tuple[str, ...] = ()
        if step and step.path:
            inputs = self._path_shape(step, step.path)
        tree = step.state.tree if step else None
        formula = "with the path merged" if inputs else "after the proposals"
        d.constant("ratchet_tree", formula, tree, *inputs)
        self.trace.in_infos("ratchet_tree", lambda shown: shown.tree)
        n_leaves = self.sent.epoch.state.tree.n_leaves if self.sent.epoch.state else 1

        def untruncated(_: Labelled, tree: RatchetTree) -> bytes:
            nodes = tree.contents()
            blanks = [None] * (tree_math.node_width(n_leaves) - len(nodes))
            return RatchetTree.of(self.suite, [*nodes, *blanks]).hash

        slips = {"it does not truncate the tree after a Remove (section 12.1.3)": untruncated}
        d.add("tree_hash", "section 7.8", lambda _, tree: tree.hash, "ratchet_tree", slips=slips)
        self.trace.in_infos("tree_hash", lambda shown: shown.info.group_context.tree_hash)
        d.constant("extensions", "of the new epoch", step and step.changes.extensions)
        self.trace.in_infos("extensions", lambda shown: shown.info.group_context.extensions)

    def _path_shape(self, step: Transition, path: SentPath) -> tuple[str, ...]:
        """The values that lead to the merged tree. Returns those that it is made from."""
        d, sent_nodes = self.d, path.path.nodes
        applied = step.changes.tree
        if self.sent.external:
            applied, _ = applied.add(path.path.leaf_node)
        d.constant(_APPLIED, "section 12.3", applied)
        for shown in self.trace.infos:
            if shown.own and shown.tree:
                agrees = partial(_same_off_path, shown.tree, path.sender)
                d.witness(_APPLIED, Witness(shown.source, agrees, shown.tree))
        direct = [above.index for above in applied.descend(2 * path.sender)[-2::-1]]
        filtered = d.constant(
            "filtered direct path",
            f"of leaf {path.sender}, section 4.1.2",
            list(path.recipients),
            _APPLIED,
            lossy=True,
            slips={"it does not filter the direct path": lambda *_: direct},
        )
        count = f"{len(sent_nodes)} nodes"
        self.trace.test(
            filtered, lambda nodes: len(nodes) == len(sent_nodes), found=count, proves=False
        )
        self._resolutions(applied, path)
        link: tuple[str, ...] = ()  # the parent hash that the node above gives
        in_parents = link  # the lowest that a parent node holds; the leaf holds what was sent
        for node, copath in reversed(applied.filtered_direct_path(path.sender)):
            in_parents = link
            link = self._parent_hash(path, node, copath.index, copath.hash(self.suite), link)
        if link:
            self.trace.shows(link[0], path.path.leaf_node.parent_hash)
            if link[0] in d.right:  # the chain of parent hashes runs through just these nodes
                self.trace.test(filtered, lambda _: True)
        return _APPLIED, *in_parents

    def _resolutions(self, applied: RatchetTree, path: SentPath) -> None:
        right = path.recipients
        counts = [len(node.encrypted_path_secret) for node in path.path.nodes]
        slips = {
            "it also encrypts to the leaves that the commit adds (section 12.4.1)": lambda *_: (
                path_recipients(applied, path.sender, frozenset())
            ),
            "it lists each resolution in reverse order": lambda *_: {
                node: targets[::-1] for node, targets in right.items()
            },
            "it sorts each resolution, where unmerged leaves follow their parent": lambda *_: {
                node: tuple(sorted(targets)) for node, targets in right.items()
            },
        }
        formula = "of each copath node, without the leaves that are added"
        inputs = _APPLIED, "filtered direct path"
        self.d.constant("resolutions", formula, right, *inputs, lossy=True, slips=slips)
        self.trace.test(
            "resolutions",
            lambda resolutions: list(map(len, resolutions.values())) == counts,
            found=f"{counts} ciphertexts",
            proves=False,
        )

    def _parent_hash(
        self, path: SentPath, node: int, copath: int, hashed: bytes, above: tuple[str, ...]
    ) -> tuple[str, ...]:
        parent = path.tree.node(node)
        if parent is None:  # the path is too short
            return above
        for shown in self.trace.infos if above else ():
            if shown.own and shown.tree and (theirs := shown.tree.node(node)):
                self.trace.shows(above[0], theirs.parent_hash, shown.source)
        name = f"original_sibling_tree_hash[{node}]"
        sibling = self.d.constant(
            name, f"the tree hash of node {copath}", hashed, _APPLIED, lossy=True
        )

        def compute(_: Labelled, sibling: bytes, link: bytes = b"") -> bytes:
            return self.suite.hash(opaque(parent.encryption_key) + opaque(link) + opaque(sibling))

        formula = f"Hash(the key of node {node}, {above[0] if above else 'no bytes'}, {sibling})"
        slips = {"it leaves it empty": lambda *_: b""}
        return (self.d.add(f"parent_hash[{node}]", formula, compute, sibling, *above, slips=slips),)

    # The path's secrets (section 7.4)

    def _ciphertexts(self, path: SentPath, info: bytes, recipients: Recipients) -> dict[int, Any]:
        """For each node, what the first ciphertext for a key that we hold gives, or None."""
        opened: dict[int, bytes | None] = {}
        for (node, targets), sent in zip(recipients.items(), path.path.nodes, strict=False):
            for target, sealed in zip(targets, sent.encrypted_path_secret, strict=False):
                holder = path.tree.node(target)
                if key := holder and self.known.keyring.get(holder.encryption_key):
                    opened[node] = values.hpke_open(self.suite, key, sealed, info)
                    if opened[node] is None:
                        break
        return opened

    def _encrypted_path(self, path: SentPath) -> dict[int, Any]:
        d, old = self.d, self.sent.epoch.state
        assert old is not None
        values.group_context(d, PROVISIONAL, old.context, path.context, "tree_hash", "extensions")
        d.add(
            "encrypted_path_secret",
            f'EncryptWithLabel(., "UpdatePathNode", {PROVISIONAL}, path_secret)',
            lambda op, context, to: (op.label(b"UpdatePathNode") + opaque(context.wire), to),
            *(PROVISIONAL, "resolutions"),
            labels=(b"UpdatePathNode",),
            shown=False,
        )
        opened = self._ciphertexts(path, *d["encrypted_path_secret"])
        if opened:
            self.trace.test(
                "encrypted_path_secret", lambda how: _all_open(self._ciphertexts(path, *how))
            )
        return opened

    def path_secrets(self, step: Transition | None, entries: Sequence[Entry]) -> None:
        tree, nodes = self.d["ratchet_tree"], []
        opened = self._encrypted_path(step.path) if step and step.path else {}
        found = [(node, secret, "its commit") for node, secret in opened.items() if secret]
        committer = (
            step.committer if step else next((x.info.signer for x in self.trace.infos), None)
        )
        for package, secrets in entries if tree and committer is not None else ():
            leaf = tree.census.signature_keys.get(package.key_package.leaf_node.signature_key)
            if secrets and secrets.path_secret and leaf is not None and committer is not None:
                node = tree_math.common_ancestor(leaf, committer)
                found.append((node, secrets.path_secret, "its Welcome"))
        if step and step.path:
            nodes = list(step.path.recipients)
        elif found and not step and committer is not None and committer < tree.n_leaves:
            nodes = [node for node, _ in tree.filtered_direct_path(committer)]
        previous = ""
        for node in nodes:
            previous = self._path_node(node, previous, [x[1:] for x in found if x[0] == node])
        self._commit_secret(step, previous)

    def _path_node(self, node: int, previous: str, found: Sequence[tuple[bytes, str]]) -> str:
        d, name = self.d, f"path_secret[{node}]"
        if previous:
            slips = {"it uses one path secret for the whole path": lambda _, secret: secret}
            values.derived(d, name, previous, b"path", slips=slips)
        else:
            d.constant(name, "the committer's choice", None)
        for secret, source in found:
            if not d.take(name, "the packets", secret):
                if secret != d[name] or not d.values[name].taken_from:
                    self.trace.shows(name, secret, source)
            elif not self.trace.own:
                d.given(name, "the packets, which gave it")
        slips = {"it derives the key from the path secret itself": lambda _, secret: secret}
        secret_name = values.derived(d, f"node_secret[{node}]", name, b"node", slips=slips)
        values.public_key(d, f"encryption_key[{node}]", secret_name)
        if parent := d["ratchet_tree"].node(node):
            self.trace.shows(f"encryption_key[{node}]", parent.encryption_key)
        return name

    def _commit_secret(self, step: Transition | None, last: str) -> None:
        zero = bytes(self.suite.hash_size)
        if not last:
            pathless = step is not None and step.path is None
            formula = "zero, as the commit has no path" if pathless else "from the path"
            slips = {"it uses no bytes at all": lambda _: b""}
            self.d.constant("commit_secret", formula, zero if pathless else None, slips=slips)
            return

        def further(times: int, op: Labelled, secret: bytes) -> bytes:
            for _ in range(times + 1):
                secret = op.expand(secret, b"path")
            return secret

        mistakes: dict[str, Any] = {
            "it uses a commit secret of zero, though the commit has a path": lambda *_: zero,
            "it uses a commit secret one derivation short (section 12.4.1)": lambda _, secret: (
                secret
            ),
        }
        for extra in range(1, self.d["ratchet_tree"].n_leaves.bit_length()):
            times = "1 more time" if extra == 1 else f"{extra} more times"
            reason = "only nodes on the filtered direct path take a path secret (section 7.4)"
            mistakes[f"it uses a commit secret derived {times}: {reason}"] = partial(further, extra)
        values.derived(self.d, "commit_secret", last, b"path", slips=mistakes)


def _all_open(opened: dict[int, Any]) -> bool:
    return bool(opened) and None not in opened.values()


def _same_off_path(theirs: RatchetTree, committer: int, ours: RatchetTree) -> bool:
    """Whether two trees agree in all but the nodes that the committer's path replaces."""
    if committer >= theirs.n_leaves:
        return False
    return ours.update(committer, None).contents() == theirs.update(committer, None).contents()
