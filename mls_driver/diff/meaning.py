"""Compares the packets of two runs by what they mean.

Random values are free, but both runs must repeat them in the same places: the first time that a
value appears it is paired with the one in its place in the other run, and the pair has to hold.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from mls_driver.diff.choices import may_omit_path
from mls_driver.diff.equality import WIDTH, Mismatch
from mls_driver.diff.relations import Choose, Relations, Trees
from mls_driver.mls.codec import Codec, DecodeError, Optional, Struct, Vector
from mls_driver.mls.framing import proposal_ref
from mls_driver.mls.leaves import key_package_ref
from mls_driver.mls.messages import (
    Add,
    AuthenticatedContent,
    Commit,
    EncryptedGroupSecrets,
    GroupContext,
    GroupContextExtensions,
    GroupInfo,
    PreSharedKey,
    PrivateMessage,
    ProposalOrRef,
    PublicMessage,
    ReInit,
    Remove,
    UpdatePath,
    UpdatePathNode,
    Welcome,
)
from mls_driver.mls.nodes import (
    RATCHET_TREE,
    Capabilities,
    Extension,
    Extensions,
    KeyPackage,
    LeafNode,
    Node,
)
from mls_driver.mls.numbering import Numbering
from mls_driver.mls.registry import GREASE, ContentType, ExtensionType, LeafNodeSource
from mls_driver.transcript.packets import content_of, join, show

_FIXED_SIZE = {
    "encryption_key",
    "signature_key",
    "init_key",
    "external_pub",
    "kem_output",
    "parent_hash",
    "tree_hash",
    "confirmed_transcript_hash",
    "confirmation_tag",
    "membership_tag",
    "reference",
    "new_member",
    "psk_nonce",
    "encrypted_sender_data",
    "ciphertext",
}
_ANY_SIZE = {"signature", "group_id", "psk_group_id", "psk_id", "encrypted_group_info"}

_LEAF_INDICES = ("leaf_index", "removed", "signer")

_SIGNATURE_SLACK = 8  # ECDSA signatures in DER vary in length
_GROUP_WIDE = (GroupContext, GroupContextExtensions, ReInit)
_JOINER_NEEDS = (ExtensionType.RATCHET_TREE, ExtensionType.EXTERNAL_PUB)


class Meaning:
    """Takes the packets of two runs pair by pair, in order. Raises Mismatch."""

    def __init__(self, suite: int, numbering: Numbering, choose: Choose) -> None:
        self.relations = Relations()
        self.choose = choose
        self.trees = Trees(choose)
        self.reordered = False  # some list has come in another order
        self._adds: set[bytes] = set()  # the references of the old run's Add proposals
        self._numbering, self._suite = numbering, numbering.get(suite)
        self._done: set[int] = set()  # the pairs that are known to match

    def packet(self, path: str, codec: Codec, old: bytes, new: bytes) -> None:
        if self._seen(old, new):
            return
        a, b = _decoded(codec, old), _decoded(codec, new)
        if isinstance(a, DecodeError) or isinstance(b, DecodeError):
            if _defect(a) != _defect(b):
                raise Mismatch(path, _defect(a), _defect(b))
        elif codec is LeafNode.codec:
            self._placed_leaf(path, a, b)
        else:
            self._value(path, "", codec, a, b)

    def in_any_order(
        self, path: str, old: Sequence[Any], new: Sequence[Any], key: Callable[[int, Any], Any]
    ) -> Iterable[tuple[str, Any, Any]]:
        """The items that correspond, in a list whose order is up to its sender."""
        if len(old) != len(new):
            raise Mismatch(path, _count(old), _count(new))
        first = sorted(range(len(old)), key=lambda i: key(0, old[i]))
        second = sorted(range(len(new)), key=lambda i: key(1, new[i]))
        pairs = sorted(zip(first, second, strict=True))
        if moved := next((pair for pair in pairs if pair[0] != pair[1]), None):
            self.reordered = True
            self.choose("order", f"{path}[{moved[0]}]", *(f"at position {i}" for i in moved))
        return ((f"{path}[{i}]", old[i], new[j]) for i, j in pairs)

    def _seen(self, old: bytes, new: bytes) -> bool:
        before = len(self._done)
        self._done.add(hash((old, new)))
        return len(self._done) == before

    def _value(self, path: str, name: str, codec: Codec, old: Any, new: Any) -> None:
        if isinstance(old, Struct) and isinstance(new, Struct):
            self._struct(path, old, new)
        elif codec is RATCHET_TREE:
            self._tree(path, old, new)
        elif isinstance(codec, Vector):
            for i, (a, b) in enumerate(zip(old, new, strict=False)):
                self._value(f"{path}[{i}]", name, codec.item, a, b)
            if len(old) != len(new):
                raise Mismatch(path, _count(old), _count(new))
        elif name in _FIXED_SIZE or name in _ANY_SIZE:
            self.relations.pair(path, old, new, name in _FIXED_SIZE)
        elif old != new and not (name in _LEAF_INDICES and self.trees.same_member(old, new)):
            codec = codec.item if isinstance(codec, Optional) else codec
            raise Mismatch(path, show(name, codec, old, WIDTH), show(name, codec, new, WIDTH))

    def _struct(self, path: str, old: Any, new: Any, only: Iterable[str] | None = None) -> None:
        # A selector comes before its arm, so the two have the same fields up to any mismatch.
        for (name, codec, a), (_, _, b) in zip(
            old.codec.parts(old), new.codec.parts(new), strict=True
        ):
            if only is not None and name not in only:
                continue
            inside = join(path, name)
            if special := _SPECIAL.get((type(old), name)):
                special(self, inside, old, new)
            elif type(old) is Capabilities:
                self._listed("capabilities", inside, a, b)
            elif name == "authenticated_data" and old.content_type != ContentType.APPLICATION:
                if a != b:  # the interface gives none to a handshake message
                    self.choose("authenticated data", inside, a[:WIDTH].hex(), b[:WIDTH].hex())
            elif name == "extensions" and not isinstance(old, _GROUP_WIDE):
                self._own_extensions(inside, a, b)
            else:
                self._value(inside, name, codec, a, b)
        self._name(old, new)

    def _name(self, old: Any, new: Any) -> None:
        """Pairs the references by which later packets point to these two."""
        if isinstance(old, PublicMessage):
            old, new = old.authenticated, new.authenticated
        if isinstance(old, AuthenticatedContent):
            if old.content.commit:
                self.trees.sealed_commit = False
            if old.content.proposal and self._suite:
                references = [proposal_ref(self._suite, signed) for signed in (old, new)]
                self.relations.introduce(*references)
                if isinstance(old.content.proposal, Add):
                    self._adds.add(references[0])
        elif isinstance(old, KeyPackage) and (suite := self._numbering.get(old.cipher_suite)):
            self.relations.introduce(key_package_ref(suite, old), key_package_ref(suite, new))

    def _listed(self, topic: str, path: str, old: Sequence[int], new: Sequence[int]) -> None:
        a, b = ([code for code in codes if code not in GREASE] for codes in (old, new))
        if a != b:
            self.choose(topic, path, str(a), str(b))

    def _own_extensions(self, path: str, old: Extensions, new: Extensions) -> None:
        """Those of a leaf, a key package or a GroupInfo, which its maker picks."""
        types = [[extension.extension_type for extension in side] for side in (old, new)]
        for kind in _JOINER_NEEDS:
            if (kind in types[0]) != (kind in types[1]):
                held = ("present" if kind in side else "absent" for side in types)
                raise Mismatch(join(path, kind.name.lower()), *held)
        self._listed("extensions", path, *types)
        for i, a in enumerate(old):
            if a.extension_type in GREASE or a.extension_type not in types[1]:
                continue
            b = new[types[1].index(a.extension_type)]
            if a.extension_type in (*_JOINER_NEEDS, ExtensionType.EXTERNAL_SENDERS):
                self._struct(f"{path}[{i}]", a, b)
            elif a != b:
                self.choose("extensions", f"{path}[{i}]", *map(_data, (a, b)))

    def _extension_data(self, path: str, old: Extension, new: Extension) -> None:
        try:
            a, b = content_of(old), content_of(new)
        except DecodeError:
            a = b = None
        if a and b:
            self._value(path, "", a[0], a[1], b[1])
        elif old != new:
            raise Mismatch(path, _data(old), _data(new))

    def _tree(self, path: str, old: Sequence[Node | None], new: Sequence[Node | None]) -> None:
        if seats := self.trees.seating(path, _credentials(old), _credentials(new)):
            moved = {2 * before: new[2 * after] for before, after in seats.items()}
            new = [moved.get(index) for index in range(len(old))]
        for index, (a, b) in enumerate(zip(old, new, strict=False)):
            place = f"{path}[{index}]"
            if index % 2 and (a is None) != (b is None) and self.trees.sealed_commit:
                self.trees.path_chosen(place, _filled(a), _filled(b))
            if index % 2 and self.trees.diverged:
                continue
            if not a or not b:
                if a or b:
                    raise Mismatch(place, _filled(a), _filled(b))
            elif self._seen(a.wire, b.wire):
                continue
            elif a.leaf_node and b.leaf_node:
                self._placed_leaf(join(place, "leaf_node"), a.leaf_node, b.leaf_node)
            else:
                self._struct(place, a, b)
        if len(old) != len(new):
            raise Mismatch(path, f"{len(old)} nodes", f"{len(new)} nodes")

    def _placed_leaf(self, path: str, old: LeafNode, new: LeafNode) -> None:
        """A leaf that is in a tree, and so may show an earlier choice."""
        if self._seen(b"leaf" + old.wire, new.wire):
            return
        marks = (
            self.relations.mark(0, old.encryption_key),
            self.relations.mark(1, new.encryption_key),
        )
        # The RFC leaves the source of the creator's leaf open, and no packet announces that leaf.
        creator = old.leaf_node_source != new.leaf_node_source and marks == (None, None)
        fresh = [
            leaf.leaf_node_source == LeafNodeSource.COMMIT and not mark
            for leaf, mark in zip((old, new), marks, strict=True)
        ]
        if self.trees.sealed_commit and fresh[0] != fresh[1]:
            self.trees.path_chosen(path, *("new" if is_new else "as before" for is_new in fresh))
        if creator and not self.trees.diverged:
            sources = (str(leaf.leaf_node_source) for leaf in (old, new))
            self.choose("creator's leaf", join(path, "leaf_node_source"), *sources)
        lasting = ("signature_key", "credential", "capabilities")
        self._struct(path, old, new, lasting if creator or self.trees.diverged else None)

    def _sorting(self, side: int, item: ProposalOrRef) -> tuple[float, ...]:
        """A key that sorts the proposals of both runs alike."""
        proposal, rank = item.proposal, self.relations.rank
        if proposal is None:
            return 0, rank(side, item.reference)
        within: tuple[float, ...] = ()
        if isinstance(proposal, Add):
            within = (rank(side, proposal.key_package.init_key),)
        elif isinstance(proposal, PreSharedKey):
            within = rank(side, proposal.psk.psk_id), proposal.psk.psk_epoch
        elif isinstance(proposal, Remove):
            leaf = proposal.removed
            within = (leaf if side else self.trees.seats.get(leaf, leaf),)
        return proposal.proposal_type, *within

    def _proposals(self, path: str, old: Commit, new: Commit) -> None:
        joiners = []
        for place, a, b in self.in_any_order(path, old.proposals, new.proposals, self._sorting):
            self._struct(place, a, b)
            if isinstance(a.proposal, Add) or a.reference in self._adds:
                joiners.append(b)
        joining = set(joiners)
        if joiners != [item for item in new.proposals if item in joining]:
            self.trees.reseat()

    def _path_nodes(self, path: str, old: UpdatePath, new: UpdatePath) -> None:
        self._list(path, old.nodes, new.nodes, any_length=self.trees.reseated)

    def _path(self, path: str, old: Commit, new: Commit) -> None:
        if old.path and new.path:
            self._struct(path, old.path, new.path)
        elif old.path or new.path:
            shown = ["present" if commit.path else "absent" for commit in (old, new)]
            if not may_omit_path(old):
                raise Mismatch(path, *shown)
            self.trees.path_chosen(path, *shown)

    def _path_secrets(self, path: str, old: UpdatePathNode, new: UpdatePathNode) -> None:
        self._list(path, old.encrypted_path_secret, new.encrypted_path_secret, self.trees.diverged)

    def _list(
        self, path: str, old: Sequence[Struct], new: Sequence[Struct], any_length: bool
    ) -> None:
        if len(old) != len(new) and not any_length:
            raise Mismatch(path, _count(old), _count(new))
        for i, pair in enumerate(zip(old, new, strict=False)):
            self._struct(f"{path}[{i}]", *pair)

    def _secrets(self, path: str, old: Welcome, new: Welcome) -> None:
        def key(side: int, entry: EncryptedGroupSecrets) -> float:
            return self.relations.rank(side, entry.new_member)

        for place, a, b in self.in_any_order(path, old.secrets, new.secrets, key):
            self._struct(place, a, b)

    def _group_secrets(
        self, path: str, old: EncryptedGroupSecrets, new: EncryptedGroupSecrets
    ) -> None:
        a, b = old.encrypted_group_secrets, new.encrypted_group_secrets
        self._struct(path, a, b, ("kem_output",))
        self.relations.pair(join(path, "ciphertext"), a.ciphertext, b.ciphertext, same_size=False)
        gap = abs(len(a.ciphertext) - len(b.ciphertext))
        sizes = (f"{len(sealed.ciphertext)} bytes" for sealed in (a, b))
        # A path secret, with its length header, is all that shows of a commit that is not sent.
        if any(gap - suite.hash_size in (1, 2) for suite in self._numbering.values()):
            self.trees.path_chosen(path, *sizes)
        elif gap:
            self.choose("size", path, *sizes)

    def _ciphertext(self, path: str, old: PrivateMessage, new: PrivateMessage) -> None:
        a, b = old.ciphertext, new.ciphertext
        self.relations.pair(path, a, b, same_size=False)
        if old.content_type == ContentType.COMMIT:
            self.trees.sealed_commit = True
        elif (
            old.content_type == ContentType.APPLICATION and abs(len(a) - len(b)) > _SIGNATURE_SLACK
        ):
            self.choose("size", path, f"{len(a)} bytes", f"{len(b)} bytes")

    def _tree_hash(self, path: str, old: GroupContext, new: GroupContext) -> None:
        if not (self.trees.diverged or self.trees.sealed_commit):
            self.relations.pair(path, old.tree_hash, new.tree_hash)

    def _free(self, path: str, old: Struct, new: Struct) -> None:
        """For a field that has no bearing on anything else."""


_SPECIAL: dict[tuple[type, str], Callable[[Meaning, str, Any, Any], None]] = {
    (Commit, "proposals"): Meaning._proposals,
    (Commit, "path"): Meaning._path,
    (UpdatePath, "nodes"): Meaning._path_nodes,
    (UpdatePathNode, "encrypted_path_secret"): Meaning._path_secrets,
    (Welcome, "secrets"): Meaning._secrets,
    (EncryptedGroupSecrets, "encrypted_group_secrets"): Meaning._group_secrets,
    (PrivateMessage, "ciphertext"): Meaning._ciphertext,
    (GroupContext, "tree_hash"): Meaning._tree_hash,
    (Extension, "extension_data"): Meaning._extension_data,
    (LeafNode, "lifetime"): Meaning._free,
    # Whether two GroupInfos of one epoch share a signature is down to GREASE and ECDSA's nonce.
    (GroupInfo, "signature"): Meaning._free,
}


def _decoded(codec: Codec, data: bytes) -> Any:
    try:
        return codec.decode(data)
    except DecodeError as error:
        return error


def _defect(value: Any) -> str:
    if isinstance(value, DecodeError):
        return f"malformed at {value.field or 'the top'} ({value.rule.id})"
    return "well formed"


def _count(items: Sequence[Any]) -> str:
    return "1 item" if len(items) == 1 else f"{len(items)} items"


def _credentials(nodes: Sequence[Node | None]) -> dict[int, bytes]:
    leaves = enumerate(node and node.leaf_node for node in nodes[::2])
    return {index: leaf.credential.wire for index, leaf in leaves if leaf}


def _filled(node: Node | None) -> str:
    return "filled" if node else "blank"


def _data(extension: Extension) -> str:
    return extension.extension_data[:WIDTH].hex() or "empty"
