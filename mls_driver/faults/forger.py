"""The other members of a group, who hold all its secrets and will sign anything."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from random import Random
from typing import Any, NamedTuple

from mls_driver.mls import framing, transition
from mls_driver.mls.commit import Committer, NewCommit, create_commit
from mls_driver.mls.environment import Environment, Hooks
from mls_driver.mls.epoch import Epoch
from mls_driver.mls.group import Group
from mls_driver.mls.key_schedule import EpochSecrets
from mls_driver.mls.keys import PrivateKey
from mls_driver.mls.leaves import PrivateKeyPackage, new_key_package
from mls_driver.mls.messages import (
    AuthenticatedContent,
    Body,
    GroupContext,
    GroupInfo,
    PreSharedKeyID,
    Proposal,
    Sender,
    Welcome,
    unwrap_framed,
    wrap,
)
from mls_driver.mls.nodes import Extensions, LeafNode, Lifetime
from mls_driver.mls.policy import UNCHECKED, Policy
from mls_driver.mls.proposals import Proposed
from mls_driver.mls.registry import MLS10, PSKType, SenderType, WireFormat
from mls_driver.mls.secret_tree import SecretTree
from mls_driver.mls.state import PublicState
from mls_driver.mls.suites import CipherSuite
from mls_driver.mls.tree import Content, RatchetTree
from mls_driver.mls.welcome import create_welcome, open_group_info, open_group_secrets

# The people. Unless a recipe seats them otherwise, each one's number is its leaf index, and the
# client under test joins after them, in a tree of eight leaves:
#
#                7
#        3               11
#    1       5       9       13
#  ana ben cat dan eve client _ _
#
# Dan sends nothing but the traffic that follows a fault, so that none of his keys is spent.
ANA, BEN, CAT, DAN, EVE, CLIENT = range(6)
MEMBERS = (ANA, BEN, CAT, DAN, EVE)
FAY, GUS, HAL, IVY = range(6, 10)  # outsiders
BLANK = GUS  # his seat is a leaf that nobody fills
ROOT = 7

Seats = Mapping[int, int]
"""The leaf index of each person who is not at the leaf of their own number."""

Edit = Callable[[Any, "Forger"], Any]
"""Gets a correct value, and returns the one to use."""

Edits = Mapping[str, Edit]
"""By a name in `EDITS`."""

_HOOKS = frozenset(hook.name for hook in fields(Hooks)) - {"proposals"}  # a recipe lists those
EDITS = _HOOKS | {
    "signature_key",  # the private key that a new leaf presents and is signed with
    "ratchet",  # the leaf index and the content type that choose a PrivateMessage's key
    "packet",  # the finished MLSMessage
}
NO_EDITS: Edits = {}
PUBLIC, PRIVATE = WireFormat.MLS_PUBLIC_MESSAGE, WireFormat.MLS_PRIVATE_MESSAGE


class Capability(NamedTuple):
    """An entry of a leaf's capabilities."""

    field: str  # extensions, proposals or credentials
    value: int


class Forged(NamedTuple):
    """A value that went into a message, and what it was before an edit."""

    name: str
    value: Any
    before: Any
    edit: Edit | None = None


def identity(who: int) -> bytes:
    return b"member %d" % who


def _usual(leaf: LeafNode, lifetime: Lifetime, optional: Capability | None) -> LeafNode:
    if optional and optional.value not in (listed := getattr(leaf.capabilities, optional.field)):
        more = leaf.capabilities.replace(**{optional.field: (*listed, optional.value)})
        leaf = leaf.replace(capabilities=more)
    return leaf.replace(lifetime=lifetime) if leaf.lifetime else leaf


@lru_cache(maxsize=512)  # every trial has the same people, in a group with new secrets
def _person(
    suite: CipherSuite, who: int, lifetime: Lifetime, optional: Capability | None
) -> PrivateKeyPackage:
    hooks = Hooks(leaf_node=lambda leaf: _usual(leaf, lifetime, optional))
    env = Environment(Random(who).randbytes, hooks=hooks)
    return new_key_package(env, suite, identity(who))


@lru_cache(maxsize=128)
def _first_tree(suite: CipherSuite, leaves: tuple[tuple[int, LeafNode], ...]) -> RatchetTree:
    contents: list[Content] = [None] * (2 * max(seat for seat, _ in leaves) + 1)
    for seat, leaf in leaves:
        contents[2 * seat] = leaf
    return RatchetTree.of(suite, contents)


class _OneRatchet(SecretTree):
    """Takes every key from one ratchet, whatever the message."""

    ratchet: tuple[int, int]

    def take(
        self, leaf_index: int, content_type: int, generation: int, policy: Policy
    ) -> tuple[bytes, bytes]:
        return super().take(*self.ratchet, generation, policy)


@dataclass
class Forger:
    suite: CipherSuite
    seed: bytes
    token: bytes  # makes names unique, as servers keep groups and PSKs from earlier trials
    lifetime: Lifetime
    handshake: WireFormat
    seats: Seats = field(default_factory=dict)
    optional: Capability | None = None  # one of the client's, which everybody then lists too
    epochs: tuple[Epoch, ...] = ()  # of this group and any before it; the current one is last
    init_secret: bytes = b""  # of the ExternalInit in the next commit
    merged: RatchetTree | None = None  # the tree with the path that is being made

    # A fork shares these.
    psks: dict[bytes, bytes] = field(default_factory=dict)  # external ones, which the client gets
    outbox: list[bytes] = field(default_factory=list)  # the proposals to go with the next commit
    proposed: dict[bytes, Proposed] = field(default_factory=dict)  # by reference
    keys: dict[bytes, PrivateKey] = field(default_factory=dict)  # of leaves and parents
    made: list[Forged] = field(default_factory=list)
    opened: dict[bytes, dict[str, bytes]] = field(default_factory=dict)  # what packets encrypt
    _draws: Counter[str] = field(default_factory=Counter)

    @property
    def state(self) -> PublicState:
        return self.epochs[-1].state

    @property
    def secrets(self) -> EpochSecrets:
        return self.epochs[-1].secrets

    def random(self, purpose: str) -> Callable[[int], bytes]:
        """A new stream, so that a fault and its twin draw the same bytes for the same purpose."""
        self._draws[purpose] += 1
        return Random(b"%s/%s/%d" % (self.seed, purpose.encode(), self._draws[purpose])).randbytes

    def note(self, name: str, value: Any) -> None:
        self.made.append(Forged(name, value, value))

    def edited(self, edits: Edits, name: str, value: Any) -> Any:
        if name not in edits:
            return value
        self.made.append(Forged(name, edits[name](value, self), value, edits[name]))
        return self.made[-1].value

    def env(
        self, edits: Edits = NO_EDITS, purpose: str = "", seen: dict[str, Any] | None = None
    ) -> Environment:
        """Only a `purpose` gets randomness. `seen` gets the first value at each hook in it."""

        def hook(name: str) -> Any:
            def apply(value: Any, *_: Any) -> Any:
                if name == "leaf_node":
                    value = _usual(value, self.lifetime, self.optional)
                value = self.edited(edits, name, value)
                if name == "merged_tree":
                    self.merged = value
                if seen and name in seen and seen[name] is None:
                    seen[name] = value
                return value

            return apply

        names = _HOOKS.intersection(edits).union(("leaf_node", "merged_tree"), seen or ())
        hooks = Hooks(**{name: hook(name) for name in names})
        return Environment(self.random(purpose) if purpose else bytes, None, UNCHECKED, hooks)

    # People

    def person(self, who: int) -> PrivateKeyPackage:
        return _person(self.suite, who, self.lifetime, self.optional)

    def key(self, who: int, edits: Edits = NO_EDITS) -> PrivateKey:
        key: PrivateKey = self.edited(edits, "signature_key", self.person(who).signature_key)
        return key

    def seat(self, who: int) -> int:
        return self.seats.get(who, who)

    def member(self, who: int) -> Sender:
        return framing.member(self.seat(who))

    def leaf(self, who: int) -> LeafNode:
        """Their leaf in the tree or, for an outsider, that of their KeyPackage."""
        seated = self.state.tree.leaf(self.seat(who)) if who <= CLIENT else None
        return seated or self.person(who).key_package.leaf_node

    def fresh_key(self) -> bytes:
        return self.suite.new_encryption_key(self.random("key")).public

    # Epochs

    def found(
        self,
        name: bytes = b"group",
        members: Sequence[int] = MEMBERS,
        extensions: Extensions = (),
        epoch: int = 0,
    ) -> None:
        """Starts a group. No joiner can tell that its first members came without a commit."""
        people = {self.seat(who): self.person(who) for who in members}
        leaves = tuple((seat, own.key_package.leaf_node) for seat, own in people.items())
        self.keys.update({own.encryption_key.public: own.encryption_key for own in people.values()})
        tree = _first_tree(self.suite, leaves)
        group_id = name + self.token
        context = GroupContext(MLS10, self.suite.id, group_id, epoch, tree.hash, b"", extensions)
        secrets = EpochSecrets(self.suite, self.random("group")(self.suite.hash_size))
        state = PublicState(context, tree, secrets.confirmation_tag(context))
        self.epochs += (Epoch(state, secrets),)
        self.note("ratchet_tree", tree)
        self.note("group_context", context)

    def enter(self, commit: NewCommit) -> None:
        self.keys.update(commit.keys())
        self.epochs += (Epoch(commit.state, commit.scheduled.secrets),)

    def read(self, packet: bytes) -> AuthenticatedContent:
        """Opens a message of the client's, and remembers it if it is a proposal."""
        signed = self.epochs[-1].unprotect(unwrap_framed(packet), UNCHECKED)[1].signed
        if signed.content.proposal:
            self.remember(signed, signed.content.proposal, signed.content.sender)
        return signed

    def remember(
        self, signed: AuthenticatedContent, proposal: Proposal, sender: Sender
    ) -> Proposed:
        reference = framing.proposal_ref(self.suite, signed)
        self.proposed[reference] = Proposed(proposal, sender, reference)
        return self.proposed[reference]

    def read_welcome(self, welcome: Welcome, who: int) -> GroupInfo:
        """Opens a Welcome of the client's to someone with their usual KeyPackage."""
        own = self.person(who)
        secrets = open_group_secrets(self.suite, welcome, own.key_package, own.init_key, UNCHECKED)
        return open_group_info(self.env(), self.suite, welcome, secrets, self._psk)[0]

    def follow(self, packet: bytes) -> None:
        """Enters the epoch of a commit of the client's, as Dan would."""
        env = self.env()
        step = transition.advance(env, self.state, self.read(packet), self.proposed)
        commit_secret = None
        if step.path:
            path = step.path.open(self.seat(DAN), self.keys, UNCHECKED)
            commit_secret = path.commit_secret
            self.keys.update(path.keyring())
        init_secret = transition.init_secret(self.secrets, step.changes, UNCHECKED)
        scheduled = transition.schedule(
            env, step.changes, step.state.context, init_secret, commit_secret, self._psk
        )
        self.epochs += (Epoch(step.state, scheduled.secrets),)

    def fork(self) -> "Forger":
        """A copy that can go its own way through the epochs."""
        return replace(self)

    # Messages

    def packet(self, body: Body, edits: Edits = NO_EDITS, **opened: bytes) -> bytes:
        packet: bytes = self.edited(edits, "packet", wrap(body))
        self.opened[packet] = opened
        self.note("finished", packet)
        return packet

    def sign(
        self,
        sender: Sender,
        key: PrivateKey,
        body: bytes | Proposal,
        edits: Edits = NO_EDITS,
        wire_format: WireFormat | None = None,
    ) -> AuthenticatedContent:
        wire_format = wire_format or self._wire_format(sender)
        env, context = self.env(edits), self.state.context
        return framing.sign(env, self.suite, context, sender, key, wire_format, body)

    def signed_again(
        self,
        signed: AuthenticatedContent,
        who: int,
        wire_format: WireFormat | None = None,
        **context: Any,
    ) -> AuthenticatedContent:
        """With this person's signature, perhaps for another wire format or GroupContext."""
        again = framing.sign(
            Environment(bytes, hooks=Hooks(content=lambda _: signed.content)),
            self.suite,
            self.state.context.replace(**context),
            signed.content.sender,
            self.key(who),
            wire_format or WireFormat(signed.wire_format),
            b"",
        )
        return signed.replace(signature=again.signature)

    def protect(self, signed: AuthenticatedContent, edits: Edits = NO_EDITS) -> bytes:
        self.note("content", signed.content)
        self.note("wire_format", signed.wire_format)
        if signed.wire_format == PUBLIC:
            return self.packet(self.epochs[-1].protect(self.env(edits), signed)[1], edits)
        seen: dict[str, Any] = {"private_content": None, "sender_data": None}
        env = self.env(edits, "reuse guard", seen)
        if "ratchet" in edits:  # a receiver that tries the proper key may spend it
            spent, _ = self.epochs[-1].protect(self.env(purpose="unsent"), signed)
            self.epochs = (*self.epochs[:-1], spent)
            keys = _OneRatchet(self.suite, self.secrets.encryption_secret, self.state.tree.n_leaves)
            proper = signed.content.sender.leaf_index, signed.content.content_type
            keys.ratchet = self.edited(edits, "ratchet", proper)
            message = framing.to_private(env, signed, keys, self.secrets.sender_data_secret)
        else:
            epoch, message = self.epochs[-1].protect(env, signed)
            self.epochs = (*self.epochs[:-1], epoch)
        padding, sender_data = seen["private_content"].padding, seen["sender_data"].wire
        return self.packet(
            message, edits, content=signed.wire, padding=padding, senderData=sender_data
        )

    def commit(
        self,
        sender: Sender,
        who: int,
        proposals: Sequence[Proposed],
        path: bool,
        edits: Edits = NO_EDITS,
    ) -> NewCommit:
        """A commit that the group does not follow until it is given to `enter`."""
        self.note("proposals", tuple(proposed.proposal for proposed in proposals))
        self.note("sender", sender)
        init_secret, self.init_secret = self.init_secret or self.secrets.init_secret, b""
        key, new_key = self.key(who), self.key(who, edits)
        if sender.sender_type != SenderType.MEMBER:  # whose old key would sign the commit
            key = new_key
        leaf, wire_format = self.leaf(who), self._wire_format(sender)
        if new_key.public != leaf.signature_key and key is new_key:
            leaf = leaf.replace(signature_key=key.public)
        rotated = None if key is new_key else new_key
        by = Committer(sender, leaf, key, wire_format, init_secret, self._psk, rotated)
        return create_commit(self.env(edits, "commit"), self.state, by, proposals, path)

    def welcome(self, commit: NewCommit, who: int, edits: Edits, external_tree: bool) -> bytes:
        seen: dict[str, Any] = {"group_secrets": None, "signed_group_info": None}
        env = self.env(edits, "welcome", seen)
        welcome = create_welcome(env, commit, self.key(who), not external_tree)
        secrets, info = (value.wire for value in seen.values())
        return self.packet(welcome, edits, groupSecrets=secrets, groupInfo=info)

    def group_info(self, edits: Edits = NO_EDITS, external_tree: bool = False) -> GroupInfo:
        group = Group(self.env(edits), self.epochs[-1], self.seat(ANA), self.key(ANA), {})
        return group.group_info(external_tree)

    def _wire_format(self, sender: Sender) -> WireFormat:
        return self.handshake if sender.sender_type == SenderType.MEMBER else PUBLIC

    def _psk(self, psk: PreSharedKeyID) -> bytes | None:
        """For a group that it never had, what a client finds if it looks only at the epoch."""
        if psk.psktype == PSKType.EXTERNAL:
            return self.psks.get(psk.psk_id)
        same_number = [e for e in self.epochs if e.state.context.epoch == psk.psk_epoch]
        named = [e for e in same_number if e.state.context.group_id == psk.psk_group_id]
        return next((epoch.secrets.resumption_psk for epoch in named + same_number), None)
