"""The key schedule, transcript hashes and pre-shared keys (section 8)."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

from mls_driver.mls.codec import opaque
from mls_driver.mls.keys import PrivateKey
from mls_driver.mls.messages import AuthenticatedContent, GroupContext, PreSharedKeyID
from mls_driver.mls.policy import Policy
from mls_driver.mls.rules import Rule
from mls_driver.mls.suites import CipherSuite

EXTERNAL_INIT_LABEL = b"MLS 1.0 external init secret"

PskLookup = Callable[[PreSharedKeyID], bytes | None]


def _derived(label: bytes) -> "cached_property[bytes]":
    return cached_property(lambda self: self.suite.derive_secret(self.epoch_secret, label))


class EpochSecrets:
    """The secrets of one epoch, each derived when it is first needed."""

    def __init__(self, suite: CipherSuite, epoch_secret: bytes) -> None:
        self.suite = suite
        self.epoch_secret = epoch_secret

    @classmethod
    def from_joiner(
        cls, suite: CipherSuite, joiner: bytes, psk_secret: bytes, context: GroupContext
    ) -> "EpochSecrets":
        secret = suite.extract(joiner, psk_secret)
        return cls(suite, suite.expand_with_label(secret, b"epoch", context.wire, suite.hash_size))

    init_secret = _derived(b"init")
    sender_data_secret = _derived(b"sender data")
    encryption_secret = _derived(b"encryption")
    exporter_secret = _derived(b"exporter")
    external_secret = _derived(b"external")
    confirmation_key = _derived(b"confirm")
    membership_key = _derived(b"membership")
    resumption_psk = _derived(b"resumption")
    epoch_authenticator = _derived(b"authentication")

    @cached_property
    def external_key(self) -> PrivateKey:
        return self.suite.derive_key_pair(self.external_secret)

    def confirmation_tag(self, context: GroupContext) -> bytes:
        return self.suite.mac(self.confirmation_key, context.confirmed_transcript_hash)

    def export(self, label: bytes, context: bytes, length: int) -> bytes:
        secret = self.suite.derive_secret(self.exporter_secret, label)
        return self.suite.expand_with_label(secret, b"exported", self.suite.hash(context), length)


def joiner_secret(
    suite: CipherSuite, init_secret: bytes, commit_secret: bytes, context: GroupContext
) -> bytes:
    secret = suite.extract(init_secret, commit_secret)
    return suite.expand_with_label(secret, b"joiner", context.wire, suite.hash_size)


def welcome_secret(suite: CipherSuite, joiner: bytes, psk_secret: bytes) -> bytes:
    return suite.derive_secret(suite.extract(joiner, psk_secret), b"welcome")


def psk_secret(suite: CipherSuite, psks: Sequence[tuple[PreSharedKeyID, bytes]]) -> bytes:
    secret = zero = bytes(suite.hash_size)
    for index, (psk_id, psk) in enumerate(psks):
        label = psk_id.wire + index.to_bytes(2) + len(psks).to_bytes(2)
        psk_input = suite.expand_with_label(
            suite.extract(zero, psk), b"derived psk", label, suite.hash_size
        )
        secret = suite.extract(psk_input, secret)
    return secret


def resolve_psks(
    ids: Sequence[PreSharedKeyID], lookup: PskLookup, rule: Rule, policy: Policy
) -> list[tuple[PreSharedKeyID, bytes]]:
    """Each ID with its secret. Where the policy lets a missing one through, it is empty."""
    psks = []
    for psk_id in ids:
        psk = lookup(psk_id)
        if psk is None:
            policy.broken(rule, "psk", found=psk_id.without_nonce)
        psks.append((psk_id, psk or b""))
    return psks


@lru_cache(maxsize=8)  # every member hashes the same commit
def confirmed_transcript_hash(
    suite: CipherSuite, interim: bytes, commit: AuthenticatedContent
) -> bytes:
    signed = commit.wire_format.to_bytes(2) + commit.content.wire + opaque(commit.signature)
    return suite.hash(interim + signed)


def interim_transcript_hash(suite: CipherSuite, confirmed: bytes, confirmation_tag: bytes) -> bytes:
    return suite.hash(confirmed + opaque(confirmation_tag))
