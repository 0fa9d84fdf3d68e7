"""Checking KeyPackages, application messages and proposals as they are emitted."""

from typing import Any

from mls_driver.interface.rpcs import ADD_EXTERNAL_SIGNER
from mls_driver.mls import framing, rules
from mls_driver.mls.extensions import external_senders
from mls_driver.mls.key_encodings import load_key
from mls_driver.mls.leaves import check_key_package
from mls_driver.mls.messages import (
    AuthenticatedContent,
    FramedContent,
    PrivateMessage,
    PublicMessage,
    Sender,
    header,
    unwrap_framed,
)
from mls_driver.mls.nodes import Credential, Extension, KeyPackage, LeafNode
from mls_driver.mls.policy import Violation
from mls_driver.mls.proposals import Proposed, check_proposal
from mls_driver.mls.registry import ContentType, CredentialType, ExtensionType, SenderType
from mls_driver.referee.intents import Intent
from mls_driver.referee.knowledge import (
    Feature,
    Knowledge,
    ObservedActor,
    Package,
    Request,
    Sent,
    SentMessage,
    SentProposal,
)
from mls_driver.transcript.records import Opened
from mls_driver.verdict.evidence import REQUEST, BrokenRule
from mls_driver.verdict.obligation import SHORT_LIFETIME, Ability

_OUTPUTS = {
    ContentType.APPLICATION: "ciphertext",
    ContentType.PROPOSAL: "proposal",
    ContentType.COMMIT: "commit",
}


def check_identity(known: Knowledge, actor: str, credential: Credential) -> None:
    if credential.credential_type == CredentialType.BASIC and credential.identity != actor.encode():
        known.ignored(actor, "identity", "its credential has another")


def lifetime_features(leaf: LeafNode) -> list[Feature]:
    span = leaf.lifetime.not_after - leaf.lifetime.not_before if leaf.lifetime else 0
    return [Feature(Ability.LONG_LIFETIME, span)] if span > SHORT_LIFETIME else []


def follow_key_package(
    known: Knowledge, actor: ObservedActor, key_package: KeyPackage, suite_id: int, response: Any
) -> None:
    """Checks a KeyPackage, and takes the private keys that came with it, if any did."""
    leaf, suite = key_package.leaf_node, known.suites.get(suite_id)
    package = actor.package = known.packages[leaf] = Package(actor.name, key_package)
    known.names[leaf.signature_key] = actor.name
    with known.checking_packet(actor.name, "KeyPackage", package.features):
        known.policy.equal(REQUEST, "cipher_suite", suite_id, key_package.cipher_suite)
        known.freshness.check_key_package(key_package)
        if suite:
            check_key_package(known.env, suite, key_package)
    package.features.update(lifetime_features(leaf))
    known.own_features(actor.name).update(package.features)
    check_identity(known, actor.name, leaf.credential)
    if suite and hasattr(response, "init_priv"):
        kem, encodings = suite.kem, known.encodings[known.labels[actor.name]]
        package.init_key = load_key(kem, response.init_priv, key_package.init_key, encodings)
        if key := load_key(kem, response.encryption_priv, leaf.encryption_key, encodings):
            known.keyring[key.public] = key


def outsiders_content(data: bytes) -> FramedContent:
    """The content of a message from one who is not in the group, and so cannot encrypt to it."""
    message = unwrap_framed(data)
    if not isinstance(message, PublicMessage):
        raise Violation(rules.EXTERNAL_PUBLIC, "wire_format")
    return message.content


def open_framed(
    known: Knowledge, sent: Sent, data: bytes, content_type: ContentType, sender_type: SenderType
) -> tuple[AuthenticatedContent | None, bool]:
    """The content, or None if it is sealed; and whether all of its framing could be checked."""
    epoch, policy, actor = sent.epoch, known.policy, known.actor(sent.sender)
    message = unwrap_framed(data)
    clear, private = header(message), isinstance(message, PrivateMessage)
    handshake = content_type != ContentType.APPLICATION
    policy.equal(rules.GROUP_ID, "group_id", epoch.group_id, clear.group_id)
    policy.equal(rules.EPOCH, "epoch", epoch.number, clear.epoch)
    policy.equal(rules.MESSAGE_KIND, "content_type", content_type.value, clear.content_type)
    if isinstance(message, PublicMessage):  # before its tag and signature, which depend on it
        rule = rules.EXTERNAL_SENDER if sender_type == SenderType.NEW_MEMBER_COMMIT else REQUEST
        found = message.content.sender.sender_type
        policy.equal(rule, "sender.sender_type", sender_type.value, found)
    if sender_type != SenderType.MEMBER:
        if private:
            policy.broken(rules.EXTERNAL_PUBLIC, "wire_format")
    elif handshake and private != actor.encrypt:
        feature = Feature(Ability.WIRE_FORMAT, actor.encrypt)
        sent.features.add(feature)
        known.own_features(actor.name).add(feature)
        known.ignored(actor.name, "encrypt_handshake", f"it sent a {type(message).__name__}")
    if private:
        sent.generation = epoch.sent[actor.name, handshake]
        epoch.sent[actor.name, handshake] += 1
    if epoch.keys:
        epoch.keys, opened = epoch.keys.unprotect(message, policy)
        signed = opened.signed
        if private:
            sent.generation = opened.generation
            shown = known.opened[_OUTPUTS[content_type]] = Opened(padding=len(opened.padding))
            if handshake:
                shown["content"] = signed.wire.hex()
            _check_reuse_guard(known, actor.name, content_type, opened.reuse_guard)
    elif isinstance(message, PublicMessage):
        signed = message.authenticated
        framing.check_not_application(signed.content, policy)
        if epoch.state:
            epoch.state.authenticate(signed, policy)
    else:
        return None, False
    _check_sender(known, sent, signed.content.sender, sender_type)
    tag_checked = epoch.keys is not None or sender_type != SenderType.MEMBER
    return signed, known.checking and epoch.state is not None and tag_checked


def _check_reuse_guard(known: Knowledge, actor: str, kind: ContentType, guard: bytes) -> None:
    """No receiver can tell, so the run goes on, and this hides no other defect."""
    if known.freshness.is_first_bad_guard(known.labels[actor], actor, guard):
        violation = Violation(rules.REUSE_GUARD, "sender_data.reuse_guard", "random bytes", guard)
        packet = "application message" if kind == ContentType.APPLICATION else _OUTPUTS[kind]
        broken = BrokenRule(actor=actor, packet=packet, violation=violation, blocking=False)
        known.found.append(broken)


def _check_sender(known: Knowledge, sent: Sent, sender: Sender, sender_type: SenderType) -> None:
    policy, state = known.policy, sent.epoch.state
    if sender_type == SenderType.MEMBER:
        if (index := known.actor(sent.sender).index()) is not None:
            policy.equal(REQUEST, "sender.leaf_index", index, sender.leaf_index)
    elif sender_type == SenderType.EXTERNAL and state and sent.sender in known.signers:
        signer = external_senders(state.context.extensions)[sender.sender_index]
        policy.equal(REQUEST, "sender.sender_index", known.signers[sent.sender], signer.wire)


def follow_message(known: Knowledge, sent: SentMessage, data: bytes) -> None:
    known.messages[data] = sent
    with known.checking_packet(sent.sender, "application message", sent.features):
        signed, whole = open_framed(known, sent, data, ContentType.APPLICATION, SenderType.MEMBER)
        found = header(unwrap_framed(data)).authenticated_data
        known.policy.equal(REQUEST, "authenticated_data", sent.authenticated_data, found)
        if signed:
            found = signed.content.application_data
            known.policy.equal(REQUEST, "application_data", sent.plaintext, found)
        sent.verified = whole


def follow_proposal(known: Knowledge, sent: SentProposal, data: bytes) -> None:
    epoch, sender_type = sent.epoch, sent.sender_type
    known.proposals[data] = epoch.proposals[data] = sent
    if sender_type == SenderType.MEMBER:
        known.actor(sent.sender).hold([sent])
    if sent.intent.kind == "add" and (package := known.packages.get(sent.intent.value)):
        sent.features |= package.features
    with known.checking_packet(sent.sender, "proposal", sent.features):
        signed, whole = open_framed(known, sent, data, ContentType.PROPOSAL, sender_type)
        if signed is None or signed.content.proposal is None or epoch.suite is None:
            return
        reference = framing.proposal_ref(epoch.suite, signed)
        sent.proposed = Proposed(signed.content.proposal, signed.content.sender, reference)
        if epoch.state:
            check_proposal(known.env, epoch.state, sent.proposed)
        known.freshness.check_proposal(known.labels[sent.sender], sent.proposed.proposal)
        if epoch.leaves is not None or sent.proposed.target() is None:
            asked, sent.intent = sent.intent, known.intent(epoch, sent.proposed)
            _compare(known, sent, asked)
        sent.verified = whole


def check_signer_added(known: Knowledge, sent: SentProposal, after: frozenset[Extension]) -> None:
    """Adding a signer should leave the other signers and extensions as they were."""
    before = sent.epoch.extensions or frozenset()
    lost = {e.extension_type for e in before - after} - {ExtensionType.EXTERNAL_SENDERS}
    if lost or set(external_senders(tuple(before))) - set(external_senders(tuple(after))):
        detail = "in adding a signer, it dropped what was there"
        known.ignored(sent.sender, "extensions", detail, Request(ADD_EXTERNAL_SIGNER.name))


def _compare(known: Knowledge, sent: SentProposal, asked: Intent) -> None:
    found = sent.intent
    if asked.kind == "signer" and found.kind == "extensions" and asked.met_by(found.value):
        check_signer_added(known, sent, found.value)
    elif asked.kind == found.kind == "reinit" and asked.value[:2] == found.value[:2]:
        if asked != found:
            known.ignored(sent.sender, "extensions", "the ReInit has others")
    elif asked != found:
        raise Violation(REQUEST, "proposal", asked, f"another {found}")
