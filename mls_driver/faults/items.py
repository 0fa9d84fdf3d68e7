"""The proposals that a fault puts in a commit. One that is not `sent` goes by value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mls_driver.faults.edits import UNKNOWN, signed_leaf
from mls_driver.faults.forger import BEN, FAY, GUS, Capability, Edit, Edits, Forger, identity
from mls_driver.mls import joining
from mls_driver.mls.extensions import ExternalSender, RequiredCapabilities, make_extension
from mls_driver.mls.leaves import basic, new_key_package
from mls_driver.mls.messages import (
    Add,
    GroupContextExtensions,
    PreSharedKey,
    PreSharedKeyID,
    Proposal,
    ReInit,
    Remove,
    Sender,
    Update,
)
from mls_driver.mls.nodes import Extension, Extensions, KeyPackage
from mls_driver.mls.proposals import Proposed
from mls_driver.mls.registry import (
    MLS10,
    CredentialType,
    ExtensionType,
    LeafNodeSource,
    PSKType,
    SenderType,
)
from mls_driver.mls.resumption import resumption_id

Inline = Callable[[Forger], Proposal]

SIGNER = GUS  # the group's external sender
NEW_GROUP = b"next"
EXTERNAL = Sender(SenderType.EXTERNAL)
NEW_MEMBER_PROPOSAL = Sender(SenderType.NEW_MEMBER_PROPOSAL)
NEW_MEMBER_COMMIT = Sender(SenderType.NEW_MEMBER_COMMIT)


class _Foreign(Proposal):
    proposal_type = UNKNOWN
    data: bytes


def key_package(forger: Forger, who: int, edits: Edits) -> KeyPackage:
    """A new one, with that person's identity and signature key."""
    env, key = forger.env(edits, "key package"), forger.key(who, edits)
    return new_key_package(env, forger.suite, identity(who), key).key_package


def add(who: int = FAY, **edits: Edit) -> Inline:
    return lambda forger: Add(key_package(forger, who, edits))


def add_usual(who: int) -> Inline:
    """An Add of the KeyPackage that this person always has, whose keys `key_of` knows."""
    return lambda forger: Add(forger.person(who).key_package)


def remove(who: int) -> Inline:
    return lambda forger: Remove(forger.seat(who))


def update(who: int = BEN, **edits: Edit) -> Inline:
    def make(forger: Forger) -> Proposal:
        leaf = forger.leaf(who).replace(
            encryption_key=forger.fresh_key(),
            leaf_node_source=LeafNodeSource.UPDATE,
            lifetime=None,
            parent_hash=b"",
        )
        return Update(signed_leaf(forger, leaf, who, edits))

    return make


def psk(name: bytes = b"psk", shared: bool = True) -> Inline:
    """An external PSK. Two of one name are the same in all, the nonce included."""

    def make(forger: Forger) -> Proposal:
        psk_id, suite = name + forger.token, forger.suite
        if shared and psk_id not in forger.psks:
            forger.psks[psk_id] = forger.random("psk")(suite.hash_size)
        nonce = suite.mac(forger.secrets.exporter_secret, psk_id)
        return PreSharedKey(PreSharedKeyID(PSKType.EXTERNAL, psk_id, psk_nonce=nonce))

    return make


def resumption(usage: int, back: int = 0) -> Inline:
    """The resumption PSK of the current epoch, or of the one that the forger had `back` ago."""

    def make(forger: Forger) -> Proposal:
        context = forger.epochs[-1 - back].state.context
        nonce = forger.random("nonce")(forger.suite.hash_size)
        return PreSharedKey(resumption_id(usage, context.group_id, context.epoch, nonce))

    return make


def extensions(*new: Extension) -> Inline:
    return lambda _: GroupContextExtensions(new)


def reinit(*new: Extension) -> Inline:
    return lambda forger: ReInit(NEW_GROUP + forger.token, MLS10, forger.suite.id, new)


def external_init(forger: Forger) -> Proposal:
    info = forger.group_info(external_tree=True)
    env = forger.env(purpose="external init")
    proposal, forger.init_secret = joining.external_init(env, forger.suite, info)
    return proposal


def unknown_type(forger: Forger) -> Proposal:
    return _Foreign(b"")


def edited(item: Inline, edit: Edit) -> Callable[[Forger], Any]:
    return lambda forger: edit(item(forger), forger)


@dataclass(frozen=True, eq=False)
class Referenced:
    """A proposal in a message of its own, signed by `by`, who is also the default `sender`."""

    item: Inline
    by: int
    sender: Sender | None
    edits: Edits
    place: Callable[[Forger], Forger] | None = None  # if it is made in another epoch or group
    withheld: bool = False  # the client never gets it

    def __call__(self, forger: Forger) -> Proposed:
        if self.place:
            forger = self.place(forger)
        proposal, sender = self.item(forger), self.sender or forger.member(self.by)
        signed = forger.sign(sender, forger.key(self.by, self.edits), proposal, self.edits)
        packet = forger.protect(signed, self.edits)
        if not self.withheld:
            forger.outbox.append(packet)
        return forger.remember(signed, proposal, sender)


Item = Inline | Referenced


def sent(item: Inline, by: int = BEN, sender: Sender | None = None, **edits: Edit) -> Referenced:
    return Referenced(item, by, sender, edits)


# Group extensions


def required(**types: tuple[int, ...]) -> Extension:
    """required_capabilities. Unless told otherwise, it asks for what every client has."""
    types = {"credential_types": (CredentialType.BASIC,), **types}
    return make_extension(ExtensionType.REQUIRED_CAPABILITIES, RequiredCapabilities(**types))


def requiring_optional(forger: Forger) -> Extensions:
    """Asks for the capability that the client lists beyond what every client has."""
    assert isinstance(forger.optional, Capability)
    name = forger.optional.field.removesuffix("s") + "_types"
    return (required(**{name: (forger.optional.value,)}),)


def require_optional(forger: Forger) -> Proposal:
    return GroupContextExtensions(requiring_optional(forger))


def external_senders(*senders: ExternalSender) -> Extension:
    return make_extension(ExtensionType.EXTERNAL_SENDERS, senders)


def signer(forger: Forger, who: int = SIGNER) -> ExternalSender:
    return ExternalSender(forger.key(who).public, basic(identity(who)))


def two_extensions(forger: Forger) -> Extensions:
    """Those that any group can have, in ascending order."""
    return required(), external_senders(signer(forger))
