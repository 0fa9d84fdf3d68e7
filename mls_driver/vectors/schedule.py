"""The vectors of the labelled operations, the key schedule and message protection."""

from mls_driver.mls import framing, key_schedule
from mls_driver.mls.key_schedule import EpochSecrets
from mls_driver.mls.keys import PrivateKey
from mls_driver.mls.messages import (
    AuthenticatedContent,
    Commit,
    Framed,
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


def crypto_basics(vector: Vector) -> None:
    suite = vector.suite
    part = vector.child("ref_hash")
    part.expect("out", suite.ref_hash(part.text("label"), part.hex("value")))

    part = vector.child("expand_with_label")
    inputs = part.hex("secret"), part.text("label"), part.hex("context")
    part.expect("out", suite.expand_with_label(*inputs, part.length("length", suite)))

    part = vector.child("derive_secret")
    part.expect("out", suite.derive_secret(part.hex("secret"), part.text("label")))

    part = vector.child("derive_tree_secret")
    sizes = part.number("generation"), part.length("length", suite)
    part.expect("out", suite.derive_tree_secret(part.hex("secret"), part.text("label"), *sizes))

    _signing(suite, vector.child("sign_with_label"))
    _encryption(suite, vector.child("encrypt_with_label"))


def _signing(suite: CipherSuite, part: Vector) -> None:
    public, signed = part.hex("pub"), (part.text("label"), part.hex("content"))
    verifies = suite.verify_with_label(public, *signed, part.hex("signature"))
    part.require("signature", verifies, "does not verify")
    fresh = suite.sign_with_label(part.private_key("priv", suite.signature), *signed)
    part.require("priv", suite.verify_with_label(public, *signed, fresh), "does not sign for pub")


def _encryption(suite: CipherSuite, part: Vector) -> None:
    key, info = (
        part.private_key("priv", suite.kem),
        (part.text("label"), part.hex("context")),
    )
    with part.using("ciphertext"):
        given = HPKECiphertext(part.hex("kem_output"), part.hex("ciphertext"))
        part.expect("plaintext", suite.decrypt_with_label(key, *info, given))
    with part.using("pub"):
        fresh = suite.encrypt_with_label(part.hex("pub"), *info, part.hex("plaintext"), ENV.random)
        part.expect("plaintext", suite.decrypt_with_label(key, *info, fresh))


def secret_tree(vector: Vector) -> None:
    suite, part = vector.suite, vector.child("sender_data")
    key, nonce = framing.sender_data_key(
        suite, part.hex("sender_data_secret"), part.hex("ciphertext")
    )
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
    suite, group_id = vector.suite, vector.hex("group_id")
    init_secret = vector.hex("initial_init_secret")
    vector.require("epochs", vector.children("epochs"), "there are none")
    for number, epoch in enumerate(vector.children("epochs")):
        hashes = epoch.hex("tree_hash"), epoch.hex("confirmed_transcript_hash")
        context = GroupContext(MLS10, suite.id, group_id, number, *hashes)
        epoch.expect("group_context", context.wire)
        joiner = key_schedule.joiner_secret(suite, init_secret, epoch.hex("commit_secret"), context)
        epoch.expect("joiner_secret", joiner)
        psk = bytes(suite.hash_size) if epoch.is_null("psk_secret") else epoch.hex("psk_secret")
        epoch.expect("welcome_secret", key_schedule.welcome_secret(suite, joiner, psk))
        secrets = EpochSecrets.from_joiner(suite, joiner, psk, context)
        for name in _EPOCH_SECRETS:
            epoch.expect(name, getattr(secrets, name))
        epoch.expect("external_pub", secrets.external_key.public)
        exporter = epoch.child("exporter")
        asked = exporter.text("label"), exporter.hex("context"), exporter.length("length", suite)
        exporter.expect("secret", secrets.export(*asked))
        init_secret = secrets.init_secret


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
    tag = suite.mac(vector.hex("confirmation_key"), confirmed)
    vector.require(name, tag == signed.confirmation_tag, "its tag is not by confirmation_key")
    interim = key_schedule.interim_transcript_hash(suite, confirmed, tag)
    vector.expect("interim_transcript_hash_after", interim)


def message_protection(vector: Vector) -> None:
    sender = _Protection(vector)
    with vector.using("proposal"):
        proposal = Proposal.decode(vector.hex("proposal"))
    with vector.using("commit"):
        commit = Commit.decode(vector.hex("commit"))
    application = vector.hex("application")
    bodies: dict[str, Proposal | Commit | bytes] = {
        "proposal": proposal,
        "commit": commit,
        "application": application,
    }
    for name, body in bodies.items():
        sender.check(name, f"{name}_priv", body, WireFormat.MLS_PRIVATE_MESSAGE)
        if name != "application":
            sender.check(name, f"{name}_pub", body, WireFormat.MLS_PUBLIC_MESSAGE)
    try:
        sender.protect(application, WireFormat.MLS_PUBLIC_MESSAGE)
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
        self.key: PrivateKey = vector.private_key("signature_priv", self.suite.signature)
        self.membership_key = vector.hex("membership_key")
        self.sender_data_secret = vector.hex("sender_data_secret")
        vector.require("membership_key", self.membership_key, "it is empty")

    def _keys(self) -> SecretTree:
        return SecretTree(self.suite, self.vector.hex("encryption_secret"), 2)

    def check(self, raw: str, name: str, body: Proposal | Commit | bytes, wire: WireFormat) -> None:
        """The vector's message, and one that is made here, both have to give the raw value."""
        vector = self.vector
        kind = PublicMessage if wire == WireFormat.MLS_PUBLIC_MESSAGE else PrivateMessage
        with vector.using(name):
            vector.expect(raw, self._read(name, unwrap(vector.hex(name), kind)))  # type: ignore[arg-type]
            fresh = unwrap(wrap(self.protect(body, wire)), kind)
            vector.expect(raw, self._read("signature_priv", fresh))  # type: ignore[arg-type]

    def protect(self, body: Proposal | Commit | bytes, wire: WireFormat) -> Framed:
        signed = framing.sign(
            ENV, self.suite, self.context, framing.member(1), self.key, wire, body
        )
        if wire == WireFormat.MLS_PUBLIC_MESSAGE:
            return framing.to_public(ENV, self.suite, signed, self.context, self.membership_key)
        return framing.to_private(ENV, signed, self._keys(), self.sender_data_secret)

    def _read(self, name: str, message: Framed) -> bytes:
        suite, context = self.suite, self.context
        framing.check_header(message, context, STRICT)
        if isinstance(message, PublicMessage):
            signed = framing.from_public(suite, message, context, self.membership_key, STRICT)
        else:
            signed, *_ = framing.from_private(
                message, self._keys(), self.sender_data_secret, STRICT
            )
        content = signed.content
        self.vector.require(name, content.sender == framing.member(1), "the sender is not leaf 1")
        verifies = framing.is_signed(suite, signed, context, self.vector.hex("signature_pub"))
        self.vector.require(name, verifies, "the signature does not verify with signature_pub")
        body = content.proposal or content.commit
        return body.wire if body else content.application_data
