"""The vectors of the labelled operations, the key schedule and message protection."""

from mls_driver.mls import framing, key_schedule
from mls_driver.mls.key_schedule import EpochSecrets
from mls_driver.mls.messages import (
    AuthenticatedContent,
    Commit,
    Framed,
    FramedContent,
    GroupContext,
    HPKECiphertext,
    PreSharedKeyID,
    PrivateMessage,
    Proposal,
    PublicMessage,
    unwrap,
    wrap,
)
from mls_driver.mls.policy import UNCHECKED, Violation
from mls_driver.mls.registry import MLS10, ContentType, PSKType, WireFormat
from mls_driver.mls.secret_tree import SecretTree
from mls_driver.mls.suites import CipherSuite
from mls_driver.vectors.vector import ENV, STRICT, Failure, Vector

_EPOCH_SECRETS = (
    "init_secret",
    "sender_data_secret",
    "encryption_secret",
    "exporter_secret",
    "epoch_authenticator",
    "external_secret",
    "confirmation_key",
    "membership_key",
    "resumption_psk",
)
_PROTECTED = {
    "proposal": ("proposal_priv", "proposal_pub"),
    "commit": ("commit_priv", "commit_pub"),
    "application": ("application_priv",),
}


def crypto_basics(vector: Vector) -> None:
    suite = vector.suite
    with vector.part():
        part = vector.child("ref_hash")
        part.expect("out", suite.ref_hash(part.text("label"), part.hex("value")))
    with vector.part():
        part = vector.child("expand_with_label")
        inputs = part.hex("secret"), part.text("label"), part.hex("context")
        part.expect("out", suite.expand_with_label(*inputs, part.length("length", suite)))
    with vector.part():
        part = vector.child("derive_secret")
        part.expect("out", suite.derive_secret(part.hex("secret"), part.text("label")))
    with vector.part():
        part = vector.child("derive_tree_secret")
        sizes = part.number("generation"), part.length("length", suite)
        part.expect("out", suite.derive_tree_secret(part.hex("secret"), part.text("label"), *sizes))
    with vector.part():
        _signing(suite, vector.child("sign_with_label"))
    with vector.part():
        _encryption(suite, vector.child("encrypt_with_label"))


def _signing(suite: CipherSuite, part: Vector) -> None:
    public, signed = part.hex("pub"), (part.text("label"), part.hex("content"))
    with part.part():
        verifies = suite.verify_with_label(public, *signed, part.hex("signature"))
        part.confirm("signature", verifies, "does not verify")
    fresh = suite.sign_with_label(part.private_key("priv", suite.signature, public), *signed)
    part.confirm("priv", suite.verify_with_label(public, *signed, fresh), "does not sign for pub")


def _encryption(suite: CipherSuite, part: Vector) -> None:
    key = part.private_key("priv", suite.kem, part.hex("pub") if part.has("pub") else None)
    info = part.text("label"), part.hex("context")
    with part.part(), part.using("ciphertext"):
        given = HPKECiphertext(part.hex("kem_output"), part.hex("ciphertext"))
        part.expect("plaintext", suite.decrypt_with_label(key, *info, given))
    with part.using("pub"):
        fresh = suite.encrypt_with_label(part.hex("pub"), *info, part.hex("plaintext"), ENV.random)
        part.expect("plaintext", suite.decrypt_with_label(key, *info, fresh))


def secret_tree(vector: Vector) -> None:
    suite = vector.suite
    with vector.part():
        part = vector.child("sender_data")
        secret, ciphertext = part.hex("sender_data_secret"), part.hex("ciphertext")
        key, nonce = framing.sender_data_key(suite, secret, ciphertext)
        part.expect("key", key)
        part.expect("nonce", nonce)

    leaves = vector.items("leaves")
    vector.require("leaves", len(leaves), "there are none")
    width = 1 << (len(leaves) - 1).bit_length()
    tree = SecretTree(suite, vector.hex("encryption_secret"), width)
    ratchets = {"handshake": ContentType.COMMIT, "application": ContentType.APPLICATION}
    for index in range(len(leaves)):
        for entry in leaves.children(index):
            for name, kind in ratchets.items():
                with entry.using("generation"):
                    key, nonce = tree.take(index, kind, entry.number("generation"), UNCHECKED)
                entry.expect(f"{name}_key", key)
                entry.expect(f"{name}_nonce", nonce)


def epochs(vector: Vector) -> None:
    suite = vector.suite
    init_secret = vector.hex("initial_init_secret")
    vector.require("epochs", vector.children("epochs"), "there are none")
    for number, epoch in enumerate(vector.children("epochs")):
        context = _epoch_context(epoch, suite, vector, number)
        joiner = key_schedule.joiner_secret(suite, init_secret, epoch.hex("commit_secret"), context)
        epoch.expect("joiner_secret", joiner)
        psk = bytes(suite.hash_size) if epoch.is_null("psk_secret") else epoch.hex("psk_secret")
        epoch.expect("welcome_secret", key_schedule.welcome_secret(suite, joiner, psk))
        secrets = EpochSecrets.from_joiner(suite, joiner, psk, context)
        for name in _EPOCH_SECRETS:
            epoch.expect(name, getattr(secrets, name))
        epoch.expect("external_pub", secrets.external_key.public)
        with epoch.part():
            exporter = epoch.child("exporter")
            label, length = exporter.text("label"), exporter.length("length", suite)
            exporter.expect("secret", secrets.export(label, exporter.hex("context"), length))
        init_secret = secrets.init_secret


def _epoch_context(epoch: Vector, suite: CipherSuite, vector: Vector, number: int) -> GroupContext:
    """From its parts or, if the vector lacks one of those, as it is given whole."""
    with epoch.part():
        hashes = epoch.hex("tree_hash"), epoch.hex("confirmed_transcript_hash")
        context = GroupContext(MLS10, suite.id, vector.hex("group_id"), number, *hashes)
        epoch.expect("group_context", context.wire)
        return context
    with epoch.using("group_context"):
        return GroupContext.decode(epoch.hex("group_context"))


def psk_secret(vector: Vector) -> None:
    entries = vector.children("psks")
    vector.require("psks", len(entries) < 1 << 16, "there are more than a uint16 can count")
    psks = [
        (
            PreSharedKeyID(PSKType.EXTERNAL, x.hex("psk_id"), psk_nonce=x.hex("psk_nonce")),
            x.hex("psk"),
        )
        for x in entries
    ]
    vector.expect("psk_secret", key_schedule.psk_secret(vector.suite, psks))


def transcript_hashes(vector: Vector) -> None:
    suite, name = vector.suite, "authenticated_content"
    with vector.using(name):
        signed = AuthenticatedContent.decode(vector.hex(name))
    vector.require(name, signed.content.commit, "it holds no Commit")
    before = vector.hex("interim_transcript_hash_before")
    confirmed = key_schedule.confirmed_transcript_hash(suite, before, signed)
    vector.expect("confirmed_transcript_hash_after", confirmed)
    with vector.part():
        tag = suite.mac(vector.hex("confirmation_key"), confirmed)
        vector.confirm(name, tag == signed.confirmation_tag, "its tag is not by confirmation_key")
    interim = key_schedule.interim_transcript_hash(suite, confirmed, signed.confirmation_tag)
    vector.expect("interim_transcript_hash_after", interim)


def message_protection(vector: Vector) -> None:
    sender = _Protection(vector)
    for raw, names in _PROTECTED.items():
        for name in names:
            with vector.part():
                sender.check(raw, name)
    with vector.part():
        try:
            sender.protect(vector.hex("application"), WireFormat.MLS_PUBLIC_MESSAGE)
        except Violation:
            return
        raise Failure("application", "it could be sent as a PublicMessage")


class _Protection:
    """Leaf 1 of a group of two sends, and the other reads."""

    def __init__(self, vector: Vector) -> None:
        self.vector, self.suite = vector, vector.suite
        hashes = vector.hex("tree_hash"), vector.hex("confirmed_transcript_hash")
        epoch = vector.number("epoch", 64)
        self.context = GroupContext(MLS10, self.suite.id, vector.hex("group_id"), epoch, *hashes)

    def _keys(self) -> SecretTree:
        return SecretTree(self.suite, self.vector.hex("encryption_secret"), 2)

    def _membership_key(self) -> bytes:
        key = self.vector.hex("membership_key")
        self.vector.require("membership_key", key, "it is empty")
        return key

    def check(self, raw: str, name: str) -> None:
        """The vector's message, and one that is made here, both have to give the raw value."""
        vector, public = self.vector, name.endswith("_pub")
        kind: type[Framed] = PublicMessage if public else PrivateMessage
        with vector.using(name):
            content = self._read(name, unwrap(vector.hex(name), kind))
        vector.expect(raw, _raw(content))
        body = content.proposal or content.commit or content.application_data
        wire = WireFormat.MLS_PUBLIC_MESSAGE if public else WireFormat.MLS_PRIVATE_MESSAGE
        with vector.using(name):
            fresh = unwrap(wrap(self.protect(body, wire)), kind)
            vector.expect(raw, _raw(self._read("signature_priv", fresh)))

    def protect(self, body: Proposal | Commit | bytes, wire: WireFormat) -> Framed:
        vector, suite = self.vector, self.suite
        key = vector.private_key("signature_priv", suite.signature, vector.hex("signature_pub"))
        signed = framing.sign(ENV, suite, self.context, framing.member(1), key, wire, body)
        if wire == WireFormat.MLS_PUBLIC_MESSAGE:
            return framing.to_public(ENV, suite, signed, self.context, self._membership_key())
        return framing.to_private(ENV, signed, self._keys(), vector.hex("sender_data_secret"))

    def _read(self, name: str, message: Framed) -> FramedContent:
        vector, suite, context = self.vector, self.suite, self.context
        framing.check_header(message, context, STRICT)
        if isinstance(message, PublicMessage):
            signed = framing.from_public(suite, message, context, self._membership_key(), STRICT)
        else:
            secret = vector.hex("sender_data_secret")
            signed = framing.from_private(message, self._keys(), secret, STRICT).signed
        vector.require(name, signed.content.sender == framing.member(1), "the sender is not leaf 1")
        with vector.part():
            verifies = framing.is_signed(suite, signed, context, vector.hex("signature_pub"))
            vector.confirm(name, verifies, "the signature does not verify with signature_pub")
        return signed.content


def _raw(content: FramedContent) -> bytes:
    body = content.proposal or content.commit
    return body.wire if body else content.application_data
