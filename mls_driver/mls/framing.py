"""Signing, tagging and encrypting messages, and the reverse (section 6)."""

from functools import lru_cache
from typing import NamedTuple

from mls_driver.mls import rules
from mls_driver.mls.codec import opaque
from mls_driver.mls.environment import Environment
from mls_driver.mls.keys import CryptoError, PrivateKey
from mls_driver.mls.messages import (
    AuthenticatedContent,
    Commit,
    Framed,
    FramedContent,
    GroupContext,
    PrivateMessage,
    PrivateMessageContent,
    Proposal,
    PublicMessage,
    Sender,
    SenderData,
    header,
)
from mls_driver.mls.policy import UNCHECKED, Policy
from mls_driver.mls.registry import MLS10, ContentType, SenderType, WireFormat
from mls_driver.mls.secret_tree import SecretTree
from mls_driver.mls.suites import CipherSuite


def member(leaf_index: int) -> Sender:
    return Sender(SenderType.MEMBER, leaf_index)


def to_be_signed(wire_format: int, content: FramedContent, context: GroupContext) -> bytes:
    """FramedContentTBS."""
    bound = content.sender.sender_type in (SenderType.MEMBER, SenderType.NEW_MEMBER_COMMIT)
    return MLS10.to_bytes(2) + wire_format.to_bytes(2) + content.wire + context.wire * bound


def sign(
    env: Environment,
    suite: CipherSuite,
    context: GroupContext,
    sender: Sender,
    key: PrivateKey,
    wire_format: WireFormat,
    body: bytes | Proposal | Commit,
    authenticated_data: bytes = b"",
) -> AuthenticatedContent:
    """Frames and signs `body`. A commit's confirmation tag is left empty."""
    start = (context.group_id, context.epoch, sender, authenticated_data)
    if isinstance(body, Proposal):
        content = FramedContent(*start, ContentType.PROPOSAL, proposal=body)
    elif isinstance(body, Commit):
        content = FramedContent(*start, ContentType.COMMIT, commit=body)
    else:
        content = FramedContent(*start, ContentType.APPLICATION, body)
    content = env.hooks.content(content)
    signature = suite.sign_with_label(
        key, b"FramedContentTBS", to_be_signed(wire_format, content, context)
    )
    return env.hooks.signed_content(AuthenticatedContent(wire_format, content, signature))


@lru_cache(maxsize=64)
def is_signed(
    suite: CipherSuite, signed: AuthenticatedContent, context: GroupContext, key: bytes
) -> bool:
    tbs = to_be_signed(signed.wire_format, signed.content, context)
    return suite.verify_with_label(key, b"FramedContentTBS", tbs, signed.signature)


@lru_cache(maxsize=64)
def proposal_ref(suite: CipherSuite, signed: AuthenticatedContent) -> bytes:
    return suite.ref_hash(b"MLS 1.0 Proposal Reference", signed.wire)


@lru_cache(maxsize=64)
def _membership_tag(
    suite: CipherSuite, key: bytes, signed: AuthenticatedContent, context: GroupContext
) -> bytes:
    """The MAC of AuthenticatedContentTBM."""
    auth = signed.wire[2 + len(signed.content.wire) :]
    return suite.mac(key, to_be_signed(signed.wire_format, signed.content, context) + auth)


def check_not_application(content: FramedContent, policy: Policy) -> None:
    if content.content_type == ContentType.APPLICATION:
        policy.broken(rules.APPLICATION_PRIVATE, "wire_format", "PrivateMessage", "PublicMessage")


def to_public(
    env: Environment,
    suite: CipherSuite,
    signed: AuthenticatedContent,
    context: GroupContext,
    membership_key: bytes = b"",
) -> Framed:
    """The PublicMessage for `signed`. Only a member needs the key."""
    check_not_application(signed.content, env.policy)
    tag = _membership_tag(suite, membership_key, signed, context) if membership_key else b""
    message = PublicMessage(signed.content, signed.signature, signed.confirmation_tag, tag)
    return env.hooks.message(message)


def check_header(message: Framed, context: GroupContext, policy: Policy) -> None:
    clear = header(message)
    policy.equal(rules.GROUP_ID, "group_id", context.group_id, clear.group_id)
    policy.equal(rules.EPOCH, "epoch", context.epoch, clear.epoch)


def from_public(
    suite: CipherSuite,
    message: PublicMessage,
    context: GroupContext,
    membership_key: bytes | None,
    policy: Policy,
) -> AuthenticatedContent:
    """The content, with its signature still to check. Without the key, the tag is unchecked."""
    check_not_application(message.content, policy)
    signed = message.authenticated
    if membership_key and message.content.sender.sender_type == SenderType.MEMBER:
        tag = _membership_tag(suite, membership_key, signed, context)
        policy.equal(rules.MEMBERSHIP_TAG, "membership_tag", tag, message.membership_tag)
    return signed


def aads(clear: FramedContent | PrivateMessage) -> tuple[bytes, bytes]:
    """SenderDataAAD and PrivateContentAAD."""
    start = opaque(clear.group_id) + clear.epoch.to_bytes(8) + clear.content_type.to_bytes(1)
    return start, start + opaque(clear.authenticated_data)


def guarded(nonce: bytes, reuse_guard: bytes) -> bytes:
    return (int.from_bytes(nonce[:4]) ^ int.from_bytes(reuse_guard)).to_bytes(4) + nonce[4:]


def sender_data_key(suite: CipherSuite, secret: bytes, ciphertext: bytes) -> tuple[bytes, bytes]:
    return suite.key_and_nonce(secret, ciphertext[: suite.hash_size])


def to_private(
    env: Environment, signed: AuthenticatedContent, keys: SecretTree, sender_data_secret: bytes
) -> Framed:
    """The PrivateMessage for `signed`. It takes the sender's next key from `keys`."""
    suite, content = keys.suite, signed.content
    leaf_index, kind = content.sender.leaf_index, content.content_type
    inner = PrivateMessageContent(
        kind,
        content.application_data,
        content.proposal,
        content.commit,
        signed.signature,
        signed.confirmation_tag,
    )
    generation = env.hooks.generation(keys.next_generation(leaf_index, kind))
    key, nonce = keys.take(leaf_index, kind, generation, UNCHECKED)
    data = SenderData(leaf_index, generation, env.hooks.reuse_guard(env.random(4)))
    data_aad, content_aad = aads(content)
    plaintext = env.hooks.private_content(inner).wire[1:]
    ciphertext = suite.aead.seal(key, guarded(nonce, data.reuse_guard), content_aad, plaintext)
    key, nonce = sender_data_key(suite, sender_data_secret, ciphertext)
    sealed = suite.aead.seal(key, nonce, data_aad, env.hooks.sender_data(data).wire)
    return env.hooks.message(
        PrivateMessage(
            content.group_id, content.epoch, kind, content.authenticated_data, sealed, ciphertext
        )
    )


class Decrypted(NamedTuple):
    signed: AuthenticatedContent
    padding: bytes = b""
    generation: int = 0
    reuse_guard: bytes = b""


def from_private(
    message: PrivateMessage, keys: SecretTree, sender_data_secret: bytes, policy: Policy
) -> Decrypted:
    """The content, with its signature still to check. It takes the key from `keys`."""
    suite = keys.suite
    data_aad, _ = aads(message)
    key, nonce = sender_data_key(suite, sender_data_secret, message.ciphertext)
    try:
        data = SenderData.decode(
            suite.aead.open(key, nonce, data_aad, message.encrypted_sender_data)
        )
    except CryptoError:
        raise policy.fatal(rules.SENDER_DATA, "encrypted_sender_data") from None
    key, nonce = keys.take(data.leaf_index, message.content_type, data.generation, policy)
    try:
        decrypted = _decrypt(suite, message, data, key, nonce)
    except CryptoError:
        raise policy.fatal(rules.CONTENT, "ciphertext") from None
    if decrypted.padding.strip(b"\0"):
        policy.broken(rules.PADDING, "padding", found=decrypted.padding)
    return decrypted


@lru_cache(maxsize=64)  # only a member that has derived the same key can look it up
def _decrypt(
    suite: CipherSuite, message: PrivateMessage, data: SenderData, key: bytes, nonce: bytes
) -> Decrypted:
    _, aad = aads(message)
    plaintext = suite.aead.open(key, guarded(nonce, data.reuse_guard), aad, message.ciphertext)
    inner = PrivateMessageContent.decode(message.content_type.to_bytes(1) + plaintext)
    content = FramedContent(
        message.group_id,
        message.epoch,
        member(data.leaf_index),
        message.authenticated_data,
        message.content_type,
        inner.application_data,
        inner.proposal,
        inner.commit,
    )
    signed = AuthenticatedContent(
        WireFormat.MLS_PRIVATE_MESSAGE, content, inner.signature, inner.confirmation_tag
    )
    return Decrypted(signed, inner.padding, data.generation, data.reuse_guard)
