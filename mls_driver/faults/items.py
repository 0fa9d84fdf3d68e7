"""The proposals that a fault puts in a commit. One that is not `sent` goes by value."""

from collections.abc import Callable
from typing import Any

from mls_driver.faults.edits import UNKNOWN
from mls_driver.faults.forger import BEN, FAY, GUS, Edit, Edits, Forger, identity
from mls_driver.mls import framing, joining
from mls_driver.mls.extensions import ExternalSender, RequiredCapabilities, make_extension
from mls_driver.mls.leaves import basic, new_key_package, sign_leaf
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
Referenced = Callable[[Forger], Proposed]
Item = Inline | Referenced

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
    env, key = forger.env(edits), forger.key(who)
    return new_key_package(env, forger.suite, identity(who), key).key_package


def add(who: int = FAY, **edits: Edit) -> Inline:
    return lambda forger: Add(key_package(forger, who, edits))


def remove(leaf_index: int) -> Inline:
    return lambda _: Remove(leaf_index)


def update(who: int = BEN, **edits: Edit) -> Inline:
    def make(forger: Forger) -> Proposal:
        leaf = forger.leaf(who).replace(
            encryption_key=forger.fresh_key(),
            leaf_node_source=LeafNodeSource.UPDATE,
            lifetime=None,
            parent_hash=b"",
        )
        env, group_id = forger.env(edits), forger.state.context.group_id
        return Update(sign_leaf(env, forger.suite, leaf, forger.key(who), group_id, who))

    return make


def psk(name: bytes = b"psk", shared: bool = True) -> Inline:
    """An external PSK. Two of one name are the same in all, the nonce included."""

    def make(forger: Forger) -> Proposal:
        psk_id, suite = name + forger.token, forger.suite
        if shared and psk_id not in forger.psks:
            forger.psks[psk_id] = forger.random(suite.hash_size)
        nonce = suite.mac(forger.secrets.exporter_secret, psk_id)
        return PreSharedKey(PreSharedKeyID(PSKType.EXTERNAL, psk_id, psk_nonce=nonce))

    return make


def resumption(usage: int, back: int = 0) -> Inline:
    """The resumption PSK of the current epoch, or of the one that the forger had `back` ago."""

    def make(forger: Forger) -> Proposal:
        context = forger.epochs[-1 - back].state.context
        nonce = forger.random(forger.suite.hash_size)
        return PreSharedKey(resumption_id(usage, context.group_id, context.epoch, nonce))

    return make


def extensions(*new: Extension) -> Inline:
    return lambda _: GroupContextExtensions(new)


def reinit(*new: Extension) -> Inline:
    return lambda forger: ReInit(NEW_GROUP + forger.token, MLS10, forger.suite.id, new)


def external_init(forger: Forger) -> Proposal:
    info = forger.group_info(external_tree=True)
    proposal, forger.init_secret = joining.external_init(forger.env(), forger.suite, info)
    return proposal


def unknown_type(forger: Forger) -> Proposal:
    return _Foreign(b"")


def edited(item: Inline, edit: Edit) -> Callable[[Forger], Any]:
    return lambda forger: edit(item(forger), forger)


def sent(item: Inline, by: int = BEN, sender: Sender | None = None, **edits: Edit) -> Referenced:
    """The proposal in a message of its own, signed by `by`, who is also the default `sender`."""

    def make(forger: Forger) -> Proposed:
        proposal, claimed = item(forger), sender or framing.member(by)
        signed = forger.sign(claimed, by, proposal, edits)
        forger.outbox.append(forger.protect(signed, edits))
        return Proposed(proposal, claimed, framing.proposal_ref(forger.suite, signed))

    return make


def withheld(item: Referenced) -> Referenced:
    def make(forger: Forger) -> Proposed:
        proposed = item(forger)
        forger.outbox.pop()
        return proposed

    return make


def made_in(place: Callable[[Forger], Forger], item: Referenced) -> Referenced:
    return lambda forger: item(place(forger))


# Group extensions


def required(**types: tuple[int, ...]) -> Extension:
    """required_capabilities. Unless told otherwise, it asks for what every client has."""
    types = {"credential_types": (CredentialType.BASIC,), **types}
    return make_extension(ExtensionType.REQUIRED_CAPABILITIES, RequiredCapabilities(**types))


def with_signer(forger: Forger) -> Extensions:
    sender = ExternalSender(forger.key(SIGNER).public, basic(identity(SIGNER)))
    return (make_extension(ExtensionType.EXTERNAL_SENDERS, (sender,)),)
