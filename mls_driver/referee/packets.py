"""Checking KeyPackages, application messages and proposals as they are emitted."""

from collections.abc import Sequence
from typing import Any

from mls_driver.mls import framing, rules
from mls_driver.mls.extensions import external_senders
from mls_driver.mls.key_encodings import load_key
from mls_driver.mls.leaves import check_key_package
from mls_driver.mls.messages import (
    AuthenticatedContent,
    PreSharedKey,
    PrivateMessage,
    Proposal,
    PublicMessage,
    Sender,
    header,
    unwrap_framed,
)
from mls_driver.mls.nodes import Extension, KeyPackage
from mls_driver.mls.policy import Violation
from mls_driver.mls.proposals import Proposed, check_proposal
from mls_driver.mls.registry import ContentType, CredentialType, ExtensionType, SenderType
from mls_driver.mls.suites import SUITES
from mls_driver.referee.findings import REQUEST, ignoring
from mls_driver.referee.intents import Intent
from mls_driver.referee.ledger import Actor, Ledger, Package, Sent, SentMessage, SentProposal
from mls_driver.transcript.records import Opened


def follow_key_package(
    ledger: Ledger,
    actor: Actor,
    key_package: KeyPackage,
    suite_id: int,
    response: Any,
    encodings: Sequence[str],
) -> None:
    """Checks a KeyPackage, and takes the private keys that came with it, if any did."""
    leaf, suite = key_package.leaf_node, SUITES.get(suite_id)
    previous, package = actor.package, Package(actor.name, key_package)
    actor.package = ledger.packages[leaf] = package
    ledger.names[leaf.signature_key] = actor.name
    with ledger.judging(actor.name, "KeyPackage", package.doubts):
        ledger.policy.equal(REQUEST, "cipher_suite", suite_id, key_package.cipher_suite)
        if previous and previous.key_package.init_key == key_package.init_key:
            ledger.policy.broken(rules.INIT_KEY_UNIQUE, "key_package.init_key")
        if suite:
            check_key_package(ledger.env, suite, key_package)
    ledger.habits(actor.name).update(package.doubts)
    credential = leaf.credential
    if credential.credential_type == CredentialType.BASIC and (
        credential.identity != actor.name.encode()
    ):
        ledger.seen.ignored.append(ignoring(actor.name, "identity", "its credential has another"))
    if suite and hasattr(response, "init_priv"):
        curve = suite.kem
        package.init_key = load_key(curve, response.init_priv, key_package.init_key, encodings)
        if key := load_key(curve, response.encryption_priv, leaf.encryption_key, encodings):
            ledger.keyring[key.public] = key


def open_framed(
    ledger: Ledger, sent: Sent, data: bytes, content_type: ContentType, sender_type: SenderType
) -> tuple[AuthenticatedContent | None, bool]:
    """The content, or None if it is sealed; and whether all of its framing could be checked."""
    era, policy, actor = sent.era, ledger.policy, ledger.actor(sent.sender)
    message = unwrap_framed(data)
    clear, private = header(message), isinstance(message, PrivateMessage)
    policy.equal(rules.GROUP_ID, "group_id", era.group_id, clear.group_id)
    policy.equal(rules.EPOCH, "epoch", era.number, clear.epoch)
    policy.equal(rules.MESSAGE_KIND, "content_type", content_type.value, clear.content_type)
    if sender_type != SenderType.MEMBER:
        if private:
            policy.broken(rules.EXTERNAL_PUBLIC, "wire_format")
    elif content_type != ContentType.APPLICATION and private != actor.encrypt:
        sent.doubts.add("wire-format")
        ledger.habits(actor.name).add("wire-format")
        evidence = f"it sent a {type(message).__name__}"
        ledger.seen.ignored.append(ignoring(actor.name, "encrypt_handshake", evidence))
    if era.keys:
        era.keys, (signed, padding, generation, _) = era.keys.unprotect(message, policy)
        if isinstance(sent, SentMessage):
            sent.generation = generation
        if private:
            ledger.seen.opened = Opened(padding=len(padding))
            if content_type != ContentType.APPLICATION:
                ledger.seen.opened["content"] = signed.wire.hex()
    elif isinstance(message, PublicMessage):
        signed = message.authenticated
        framing.check_not_application(signed.content, policy)
        if era.state:
            era.state.authenticate(signed, policy)
    else:
        return None, False
    _check_sender(ledger, sent, signed.content.sender, sender_type)
    tag_checked = era.keys is not None or sender_type != SenderType.MEMBER
    return signed, ledger.checking and era.state is not None and tag_checked


def _check_sender(ledger: Ledger, sent: Sent, sender: Sender, sender_type: SenderType) -> None:
    policy, state = ledger.policy, sent.era.state
    rule = rules.EXTERNAL_SENDER if sender_type == SenderType.NEW_MEMBER_COMMIT else REQUEST
    policy.equal(rule, "sender.sender_type", sender_type.value, sender.sender_type)
    if sender_type == SenderType.MEMBER:
        if (index := ledger.actor(sent.sender).index()) is not None:
            policy.equal(REQUEST, "sender.leaf_index", index, sender.leaf_index)
    elif sender_type == SenderType.EXTERNAL and state and sent.sender in ledger.signers:
        signer = external_senders(state.context.extensions)[sender.sender_index]
        policy.equal(REQUEST, "sender.sender_index", ledger.signers[sent.sender], signer.wire)


def follow_message(ledger: Ledger, sent: SentMessage, data: bytes) -> None:
    ledger.messages[data] = sent
    with ledger.judging(sent.sender, "application message", sent.doubts):
        signed, whole = open_framed(ledger, sent, data, ContentType.APPLICATION, SenderType.MEMBER)
        found = header(unwrap_framed(data)).authenticated_data
        ledger.policy.equal(REQUEST, "authenticated_data", sent.authenticated_data, found)
        if signed:
            found = signed.content.application_data
            ledger.policy.equal(REQUEST, "application_data", sent.plaintext, found)
        sent.verified = whole


def follow_proposal(
    ledger: Ledger, sent: SentProposal, data: bytes, sender_type: SenderType = SenderType.MEMBER
) -> None:
    era = sent.era
    sent.number = len(ledger.proposals)
    ledger.proposals[data] = era.proposals[data] = sent
    if sender_type == SenderType.MEMBER:
        ledger.actor(sent.sender).hold([sent])
    if sent.intent.kind == "add" and (package := ledger.packages.get(sent.intent.value)):
        sent.doubts |= package.doubts
    with ledger.judging(sent.sender, "proposal", sent.doubts):
        signed, whole = open_framed(ledger, sent, data, ContentType.PROPOSAL, sender_type)
        if signed is None or signed.content.proposal is None or era.suite is None:
            return
        reference = framing.proposal_ref(era.suite, signed)
        sent.proposed = Proposed(signed.content.proposal, signed.content.sender, reference)
        if era.state:
            check_proposal(ledger.env, era.state, sent.proposed)
        check_fresh(ledger, sent.sender, sent.proposed.proposal)
        if era.leaves is not None or sent.proposed.target() is None:
            asked, sent.intent = sent.intent, ledger.intent(era, sent.proposed)
            _compare(ledger, sent, asked)
        sent.verified = whole


def check_fresh(ledger: Ledger, sender: str, proposal: Proposal) -> None:
    if isinstance(proposal, PreSharedKey) and ledger.checking:
        nonce = proposal.psk.psk_nonce
        if (ledger.labels[sender], nonce) in ledger.nonces:
            ledger.policy.broken(rules.PSK_NONCE_FRESH, "psk.psk_nonce", "a new one", nonce)
        ledger.nonces.add((ledger.labels[sender], nonce))


def check_signer_added(ledger: Ledger, sent: SentProposal, after: frozenset[Extension]) -> None:
    """Adding a signer should leave the other signers and extensions as they were."""
    before = sent.era.extensions or frozenset()
    lost = {e.extension_type for e in before - after} - {ExtensionType.EXTERNAL_SENDERS}
    if lost or set(external_senders(tuple(before))) - set(external_senders(tuple(after))):
        evidence = "in adding a signer, it dropped what was there"
        ledger.seen.ignored.append(ignoring(sent.sender, "the group's extensions", evidence))


def _compare(ledger: Ledger, sent: SentProposal, asked: Intent) -> None:
    found = sent.intent
    if asked.kind == "signer" and found.kind == "extensions" and asked.met_by(found.value):
        check_signer_added(ledger, sent, found.value)
    elif asked.kind == found.kind == "reinit" and asked.value[:2] == found.value[:2]:
        if asked != found:
            ledger.seen.ignored.append(ignoring(sent.sender, "extensions", "the ReInit has others"))
    elif asked != found:
        raise Violation(REQUEST, "proposal", asked, f"another {found}")
