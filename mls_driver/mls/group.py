"""A member's view of its group (sections 11, 12 and 15).

A Group is immutable: each operation returns the next one, so a refusal leaves the state as it was.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from mls_driver.mls import framing, rules, transition
from mls_driver.mls.commit import Committer, create_commit
from mls_driver.mls.environment import Environment
from mls_driver.mls.epoch import Epoch
from mls_driver.mls.extensions import ExternalPub, make_extension
from mls_driver.mls.keys import PrivateKey
from mls_driver.mls.leaves import sign_leaf
from mls_driver.mls.messages import (
    Framed,
    FramedContent,
    GroupInfo,
    PreSharedKeyID,
    Proposal,
    Update,
    Welcome,
    header,
)
from mls_driver.mls.nodes import LeafNode
from mls_driver.mls.policy import Violation
from mls_driver.mls.proposals import Proposed, check_proposal
from mls_driver.mls.registry import ContentType, ExtensionType, LeafNodeSource, PSKType, WireFormat
from mls_driver.mls.state import PublicState
from mls_driver.mls.suites import CipherSuite
from mls_driver.mls.treekem import Keyring
from mls_driver.mls.welcome import create_welcome, sign_group_info

PAST_EPOCHS = 64  # kept for late messages and resumption PSKs


@dataclass(frozen=True)
class Committed:
    commit: Framed
    welcome: Welcome | None
    waiting: "Group"  # the committer in the old epoch, should another commit win
    merged: "Group"  # the committer in the new epoch


@dataclass(frozen=True)
class Group:
    env: Environment
    epoch: Epoch
    leaf_index: int
    signature_key: PrivateKey
    keys: Keyring  # of its leaf and direct path, and all the keys of its pending Updates
    encrypt_handshake: bool = False
    psks: Mapping[bytes, bytes] = field(default_factory=dict)  # external ones, by ID
    past: tuple[Epoch, ...] = ()  # the most recent first
    proposals: Mapping[Framed, Proposed] = field(default_factory=dict)  # of this epoch
    removed: bool = False

    @property
    def state(self) -> PublicState:
        return self.epoch.state

    @property
    def suite(self) -> CipherSuite:
        return self.epoch.secrets.suite

    @property
    def leaf(self) -> LeafNode:
        leaf = self.state.tree.leaf(self.leaf_index)
        if leaf is None:
            raise Violation(rules.SENDER_LEAF, "leaf_index", found=self.leaf_index)
        return leaf

    @property
    def _wire_format(self) -> WireFormat:
        if self.encrypt_handshake:
            return WireFormat.MLS_PRIVATE_MESSAGE
        return WireFormat.MLS_PUBLIC_MESSAGE

    def psk(self, psk_id: PreSharedKeyID) -> bytes | None:
        if psk_id.psktype == PSKType.EXTERNAL:
            return self.psks.get(psk_id.psk_id)
        for epoch in (self.epoch, *self.past):
            context = epoch.state.context
            if (context.group_id, context.epoch) == (psk_id.psk_group_id, psk_id.psk_epoch):
                return epoch.secrets.resumption_psk
        return None

    def check_active(self) -> None:
        if self.removed:
            self.env.policy.broken(rules.REMOVED)
        if self.state.reinit:
            self.env.policy.broken(rules.AFTER_REINIT)

    def _entering(self, epoch: Epoch, new_keys: Keyring) -> "Group":
        held = {**self.keys, **new_keys}
        trail = [above.content for above in epoch.state.tree.descend(2 * self.leaf_index)]
        keys = {key: held[key] for node in trail if node and (key := node.encryption_key) in held}
        past = (self.epoch, *self.past[: PAST_EPOCHS - 1])
        signer = self.signature_key
        if isinstance(leaf := trail[-1], LeafNode):
            signer = held.get(leaf.signature_key, signer)
        return replace(self, epoch=epoch, signature_key=signer, keys=keys, past=past, proposals={})

    def _new_signature_key(self, source: LeafNodeSource) -> PrivateKey | None:
        if self.env.hooks.new_signature_key(False, source):
            return self.suite.new_signature_key(self.env.random)
        return None

    # Sending

    def protect(self, plaintext: bytes, authenticated_data: bytes = b"") -> tuple["Group", Framed]:
        self.check_active()
        if self.proposals:
            self.env.policy.broken(rules.COMMIT_FIRST, found=f"{len(self.proposals)} proposals")
        signed = framing.sign(
            self.env,
            self.suite,
            self.state.context,
            framing.member(self.leaf_index),
            self.signature_key,
            WireFormat.MLS_PRIVATE_MESSAGE,
            plaintext,
            authenticated_data,
        )
        epoch, message = self.epoch.protect(self.env, signed)
        return replace(self, epoch=epoch), message

    def propose(self, proposal: Proposal) -> tuple["Group", Framed]:
        self.check_active()
        env, sender = self.env, framing.member(self.leaf_index)
        if not isinstance(proposal, Update):  # which holds nothing from outside
            check_proposal(env, self.state, Proposed(proposal, sender))
        key, context = self.signature_key, self.state.context
        signed = framing.sign(env, self.suite, context, sender, key, self._wire_format, proposal)
        epoch, message = self.epoch.protect(env, signed)
        reference = framing.proposal_ref(self.suite, signed)
        proposed = Proposed(signed.content.proposal or proposal, sender, reference)
        return replace(self, epoch=epoch, proposals={**self.proposals, message: proposed}), message

    def propose_update(self) -> tuple["Group", Framed]:
        key = self.suite.new_encryption_key(self.env.random)
        keys, leaf = {**self.keys, key.public: key}, self.leaf
        if signer := self._new_signature_key(LeafNodeSource.UPDATE):
            keys[signer.public], leaf = signer, leaf.replace(signature_key=signer.public)
        leaf = leaf.replace(
            encryption_key=key.public,
            leaf_node_source=LeafNodeSource.UPDATE,
            lifetime=None,
            parent_hash=b"",
        )
        group_id, signer = self.state.context.group_id, signer or self.signature_key
        leaf = sign_leaf(self.env, self.suite, leaf, signer, group_id, self.leaf_index)
        return replace(self, keys=keys).propose(Update(leaf))

    def inline(self, *proposals: Proposal) -> list[Proposed]:
        """These proposals, for `commit` to carry by value."""
        return [Proposed(proposal, framing.member(self.leaf_index)) for proposal in proposals]

    def commit(
        self,
        proposals: Sequence[Proposed] = (),
        force_path: bool = False,
        external_tree: bool = False,
        parent: "Group | None" = None,
    ) -> Committed:
        """Commits exactly `proposals`. `parent` is the group that this first commit resumes."""
        self.check_active()
        env, key = self.env, self.signature_key
        sender, init_secret = framing.member(self.leaf_index), self.epoch.secrets.init_secret
        lookup = (parent or self).psk
        new_key = self._new_signature_key(LeafNodeSource.COMMIT)
        by = Committer(sender, self.leaf, key, self._wire_format, init_secret, lookup, new_key)
        new = create_commit(env, self.state, by, proposals, force_path, parent is not None)
        epoch, message = self.epoch.protect(env, new.signed)
        if new_key and new.path:  # the old key signs the commit, and the new one all that follows
            key = new_key
        welcome = create_welcome(env, new, key, not external_tree) if new.changes.added else None
        waiting, keys = replace(self, epoch=epoch), {**new.keys(), key.public: key}
        merged = waiting._entering(Epoch(new.state, new.scheduled.secrets), keys)
        return Committed(message, welcome, waiting, merged)

    def merge(self, committed: Committed) -> "Group":
        """Enters the epoch of its own commit, keeping what it has read or stored since."""
        merged = committed.merged
        keys = {**merged.keys, merged.signature_key.public: merged.signature_key}
        return self._entering(merged.epoch, keys)

    def group_info(self, external_tree: bool = False) -> GroupInfo:
        external_pub = ExternalPub(self.epoch.secrets.external_key.public)
        extensions = (make_extension(ExtensionType.EXTERNAL_PUB, external_pub),)
        return sign_group_info(
            self.env, self.state, self.leaf_index, self.signature_key, not external_tree, extensions
        )

    def export(self, label: bytes, context: bytes, length: int) -> bytes:
        return self.env.hooks.exported_secret(self.epoch.secrets.export(label, context, length))

    # Receiving

    def unprotect(self, message: Framed) -> tuple["Group", FramedContent]:
        _check_content_type(message, ContentType.APPLICATION)
        epochs = [self.epoch, *self.past]
        age = self.state.context.epoch - header(message).epoch
        if age >= len(epochs) > PAST_EPOCHS:
            raise Violation(rules.PAST_EPOCH, "epoch", found=header(message).epoch)
        age = age if 0 <= age < len(epochs) else 0
        epochs[age], opened = epochs[age].unprotect(message, self.env.policy)
        return replace(self, epoch=epochs[0], past=tuple(epochs[1:])), opened.signed.content

    def handle_proposals(self, messages: Sequence[Framed]) -> "Group":
        """Caches proposals, which a commit's validation covers. One already held is skipped."""
        if not messages:
            return self
        epoch, proposals = self.epoch, dict(self.proposals)
        for message in messages:
            if message in proposals:
                continue
            _check_content_type(message, ContentType.PROPOSAL)
            epoch, (signed, *_) = epoch.unprotect(message, self.env.policy)
            assert signed.content.proposal is not None
            reference = framing.proposal_ref(self.suite, signed)
            proposals[message] = Proposed(signed.content.proposal, signed.content.sender, reference)
        return replace(self, epoch=epoch, proposals=proposals)

    def handle_commit(self, message: Framed) -> "Group":
        """The member in the next epoch or, if the commit removes it, marked `removed`."""
        self.check_active()
        _check_content_type(message, ContentType.COMMIT)
        env, policy = self.env, self.env.policy
        old, (signed, *_) = self.epoch.unprotect(message, policy)
        received = {proposed.reference: proposed for proposed in self.proposals.values()}
        step = transition.advance(env, self.state, signed, received)
        if self.leaf_index in step.changes.removed:
            return replace(self, removed=True)
        commit_secret, keys = None, {}
        if step.path:
            path = step.path.open(self.leaf_index, self.keys, policy)
            commit_secret = env.hooks.commit_secret(path.commit_secret, step.state.tree, path.last)
            keys = path.keyring()
        init_secret = transition.init_secret(old.secrets, step.changes, policy)
        secrets = transition.schedule(
            env, step.changes, step.state.context, init_secret, commit_secret, self.psk
        ).secrets
        transition.check_confirmation(step.state, secrets, policy)
        return self._entering(Epoch(step.state, secrets), keys)


def _check_content_type(message: Framed, wanted: ContentType) -> None:
    found = header(message).content_type
    if found != wanted:
        names = wanted.name.lower(), ContentType(found).name.lower()
        raise Violation(rules.MESSAGE_KIND, "content_type", *names)
