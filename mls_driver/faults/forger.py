"""The other members of a group, who hold all its secrets and will sign anything."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from random import Random
from typing import Any

from mls_driver.mls import framing
from mls_driver.mls.commit import Committer, NewCommit, create_commit
from mls_driver.mls.environment import Environment, Hooks
from mls_driver.mls.epoch import Epoch
from mls_driver.mls.group import Group
from mls_driver.mls.key_schedule import EpochSecrets
from mls_driver.mls.keys import PrivateKey
from mls_driver.mls.leaves import PrivateKeyPackage, new_key_package
from mls_driver.mls.messages import (
    AuthenticatedContent,
    GroupContext,
    GroupInfo,
    PreSharedKeyID,
    Proposal,
    Sender,
    wrap,
)
from mls_driver.mls.nodes import Extensions, LeafNode, Lifetime
from mls_driver.mls.policy import UNCHECKED
from mls_driver.mls.proposals import Proposed
from mls_driver.mls.registry import MLS10, PSKType, SenderType, WireFormat
from mls_driver.mls.state import PublicState
from mls_driver.mls.suites import CipherSuite
from mls_driver.mls.tree import RatchetTree

# The members' leaf indices. The client under test joins after them, in a tree of eight leaves:
#
#                7
#        3               11
#    1       5       9       13
#  ana ben cat dan eve client _ _
#
# Dan sends nothing but the traffic that follows a refusal, so that none of his keys is spent.
ANA, BEN, CAT, DAN, EVE, CLIENT = range(6)
MEMBERS = (ANA, BEN, CAT, DAN, EVE)
FAY, GUS = 6, 7  # outsiders
BLANK = 7  # a leaf that nobody fills
ROOT = 7

Edit = Callable[[Any, "Forger"], Any]
"""Gets a correct value, and returns the one to use."""

Edits = Mapping[str, Edit]
"""By the name of a field of `Hooks`."""

NO_EDITS: Edits = {}
PUBLIC, PRIVATE = WireFormat.MLS_PUBLIC_MESSAGE, WireFormat.MLS_PRIVATE_MESSAGE


def identity(who: int) -> bytes:
    return b"member %d" % who


def _dated(leaf: LeafNode, lifetime: Lifetime) -> LeafNode:
    return leaf.replace(lifetime=lifetime) if leaf.lifetime else leaf


@lru_cache(maxsize=128)  # every trial has the same cast, in a group with new secrets
def _person(suite: CipherSuite, who: int, lifetime: Lifetime) -> PrivateKeyPackage:
    hooks = Hooks(leaf_node=lambda leaf: _dated(leaf, lifetime))
    env = Environment(Random(who).randbytes, hooks=hooks)
    return new_key_package(env, suite, identity(who))


@dataclass
class Forger:
    suite: CipherSuite
    random: Callable[[int], bytes]
    token: bytes  # makes names unique, as servers keep groups and PSKs from earlier trials
    lifetime: Lifetime
    handshake: WireFormat
    epochs: tuple[Epoch, ...] = ()  # of this group and any before it; the current one is last
    psks: dict[bytes, bytes] = field(default_factory=dict)  # external ones, which the client gets
    outbox: list[bytes] = field(default_factory=list)  # the proposals to go with the next commit
    init_secret: bytes = b""  # of the ExternalInit in the next commit

    @property
    def state(self) -> PublicState:
        return self.epochs[-1].state

    @property
    def secrets(self) -> EpochSecrets:
        return self.epochs[-1].secrets

    def env(self, edits: Edits = NO_EDITS) -> Environment:
        def hook(edit: Edit) -> Any:
            return lambda value, *_: edit(value, self)

        def leaf_node(leaf: LeafNode) -> Any:
            leaf = _dated(leaf, self.lifetime)
            return edits["leaf_node"](leaf, self) if "leaf_node" in edits else leaf

        hooks: dict[str, Any] = {name: hook(edit) for name, edit in edits.items()}
        hooks["leaf_node"] = leaf_node
        return Environment(self.random, policy=UNCHECKED, hooks=Hooks(**hooks))

    def person(self, who: int) -> PrivateKeyPackage:
        return _person(self.suite, who, self.lifetime)

    def key(self, who: int) -> PrivateKey:
        return self.person(who).signature_key

    def leaf(self, who: int) -> LeafNode:
        """Their leaf in the tree or, for an outsider, that of their KeyPackage."""
        return self.state.tree.leaf(who) or self.person(who).key_package.leaf_node

    def fresh_key(self) -> bytes:
        return self.suite.new_encryption_key(self.random).public

    def found(
        self,
        name: bytes = b"group",
        members: Sequence[int] = MEMBERS,
        extensions: Extensions = (),
        epoch: int = 0,
    ) -> None:
        """Starts a group. No joiner can tell that its first members came without a commit."""
        tree = RatchetTree.of(self.suite, [self.person(members[0]).key_package.leaf_node])
        for who in members[1:]:
            tree, _ = tree.add(self.person(who).key_package.leaf_node)
        group_id = name + self.token
        context = GroupContext(MLS10, self.suite.id, group_id, epoch, tree.hash, b"", extensions)
        secrets = EpochSecrets(self.suite, self.random(self.suite.hash_size))
        state = PublicState(context, tree, secrets.confirmation_tag(context))
        self.epochs += (Epoch(state, secrets),)

    def protect(self, signed: AuthenticatedContent, edits: Edits = NO_EDITS) -> bytes:
        epoch, message = self.epochs[-1].protect(self.env(edits), signed)
        self.epochs = (*self.epochs[:-1], epoch)
        return wrap(message)

    def sign(
        self,
        sender: Sender,
        who: int,
        body: bytes | Proposal,
        edits: Edits = NO_EDITS,
        wire_format: WireFormat | None = None,
    ) -> AuthenticatedContent:
        wire_format = wire_format or self._wire_format(sender)
        context, key = self.state.context, self.key(who)
        return framing.sign(self.env(edits), self.suite, context, sender, key, wire_format, body)

    def commit(
        self,
        sender: Sender,
        who: int,
        proposals: Sequence[Proposed],
        path: bool,
        edits: Edits = NO_EDITS,
    ) -> NewCommit:
        """A commit that the group does not follow until it is given to `enter`."""
        init_secret, self.init_secret = self.init_secret or self.secrets.init_secret, b""
        wire_format = self._wire_format(sender)
        by = Committer(sender, self.leaf(who), self.key(who), wire_format, init_secret, self._psk)
        return create_commit(self.env(edits), self.state, by, proposals, path)

    def enter(self, commit: NewCommit) -> None:
        self.epochs += (Epoch(commit.state, commit.scheduled.secrets),)

    def group_info(self, edits: Edits = NO_EDITS, external_tree: bool = False) -> GroupInfo:
        group = Group(self.env(edits), self.epochs[-1], ANA, self.key(ANA), {})
        return group.group_info(external_tree)

    def fork(self) -> "Forger":
        """A copy that can go its own way. The outbox and the PSKs stay shared."""
        return replace(self)

    def _wire_format(self, sender: Sender) -> WireFormat:
        return self.handshake if sender.sender_type == SenderType.MEMBER else PUBLIC

    def _psk(self, psk: PreSharedKeyID) -> bytes | None:
        if psk.psktype == PSKType.EXTERNAL:
            return self.psks.get(psk.psk_id)
        for epoch in self.epochs:
            context = epoch.state.context
            if (context.group_id, context.epoch) == (psk.psk_group_id, psk.psk_epoch):
                return epoch.secrets.resumption_psk
        return None
