"""The steps of the key schedule and of message framing, as values of a Derivation.

`mls` computes the same things in one go. Here each step is apart, with the mistakes that are known
to be made in it, so that one step at a time can be done wrongly.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from mls_driver.mls import framing, tree_math
from mls_driver.mls.codec import DecodeError, opaque
from mls_driver.mls.hpke import NONCE_SIZE
from mls_driver.mls.keys import CryptoError, PrivateKey
from mls_driver.mls.messages import (
    AuthenticatedContent,
    GroupContext,
    HPKECiphertext,
    PreSharedKeyID,
    PrivateMessage,
    SenderData,
)
from mls_driver.mls.registry import ContentType
from mls_driver.mls.secret_tree import MAX_FORWARD
from mls_driver.mls.suites import CipherSuite
from mls_driver.referee.narrowing.derivation import Derivation
from mls_driver.referee.narrowing.slips import Labelled

OLD = "[n-1]"  # after the name of a value of the epoch before a commit
SWAPPED = "it gives KDF.Extract its salt and its input the wrong way round"

# The secrets of table 4, with their labels
EPOCH_SECRETS = {
    "sender_data_secret": b"sender data",
    "encryption_secret": b"encryption",
    "exporter_secret": b"exporter",
    "external_secret": b"external",
    "confirmation_key": b"confirm",
    "membership_key": b"membership",
    "resumption_psk": b"resumption",
    "epoch_authenticator": b"authentication",
    "init_secret": b"init",
}


def derived(d: Derivation, name: str, source: str, label: bytes, **options: Any) -> str:
    formula = f'DeriveSecret({source}, "{label.decode()}")'
    return d.add(
        name,
        formula,
        lambda op, secret: op.expand(secret, label),
        source,
        labels=(label,),
        **options,
    )


def epoch_secret(d: Derivation, name: str, suffix: str = "") -> str:
    """One of the secrets of table 4. `suffix` tells the epoch."""
    if name + suffix in d.values:
        return name + suffix
    return derived(d, name + suffix, "epoch_secret" + suffix, EPOCH_SECRETS[name])


def key_and_nonce(
    d: Derivation, stem: str, source: str, context: bytes = b"", words: str = '""', **wrong: bytes
) -> tuple[str, str]:
    """`words` describe the context. `wrong` has other contexts, by what to call them."""

    def add(label: bytes, length: int) -> str:
        def expand(context: bytes, op: Labelled, secret: bytes) -> bytes:
            return op.expand(secret, label, context, length)

        slips = {
            f"it uses {name.replace('_', ' ')} as the context": partial(expand, other)
            for name, other in wrong.items()
        }
        formula = f'ExpandWithLabel({source}, "{label.decode()}", {words}, {length})'
        name = f"{stem}_{label.decode()}"
        return d.add(name, formula, partial(expand, context), source, labels=(label,), slips=slips)

    return add(b"key", d.suite.aead.key_size), add(b"nonce", NONCE_SIZE)


def aead_open(suite: CipherSuite, aad: bytes, sealed: bytes, keys: Sequence[bytes]) -> bytes | None:
    try:
        return suite.aead.open(keys[0], keys[1], aad, sealed)
    except CryptoError:
        return None


def hpke_open(
    suite: CipherSuite, key: PrivateKey, sealed: HPKECiphertext, info: bytes
) -> bytes | None:
    try:
        return suite.hpke.setup_receiver(key, sealed.kem_output, info).open(sealed.ciphertext)
    except CryptoError:
        return None


def _sealed_under(d: Derivation, name: str, keys: tuple[str, str], **options: Any) -> str:
    formula = f"AEAD.Seal({', '.join(keys)}, ...)"
    return d.add(name, formula, lambda _, *pair: pair, *keys, shown=False, **options)


# The key schedule (section 8)


def group_context(
    d: Derivation, name: str, old: GroupContext, right: GroupContext, *inputs: str
) -> None:
    """`inputs` are named as the fields that they fill."""

    def compute(_: Labelled, *parts: Any, **stale: Any) -> GroupContext:
        return right.replace(**dict(zip(inputs, parts, strict=True)) | stale)

    slips: dict[str, Any] = {
        f"it keeps the old epoch's {part}": partial(compute, **{part: getattr(old, part)})
        for part in ("epoch", "tree_hash", "confirmed_transcript_hash", "extensions")
    }
    slips["it uses the old epoch's GroupContext"] = lambda *_: old
    slips["it has no confirmed_transcript_hash"] = partial(compute, confirmed_transcript_hash=b"")
    d.add(name, f"of epoch {right.epoch}", compute, *inputs, slips=slips)


def _extract_and_expand(
    d: Derivation, name: str, label: bytes, salt: str, ikm: str, others: dict[str, GroupContext]
) -> None:
    suite = d.suite

    def compute(op: Labelled, salt: bytes, ikm: bytes, context: GroupContext) -> bytes:
        return op.expand(suite.extract(salt, ikm), label, context.wire)

    def under(other: GroupContext, op: Labelled, salt: bytes, ikm: bytes, _: Any) -> bytes:
        return compute(op, salt, ikm, other)

    slips = {f"it uses {words}": partial(under, other) for words, other in others.items()}
    d.add(
        name,
        f'ExpandWithLabel(KDF.Extract({salt}, {ikm}), "{label.decode()}", GroupContext)',
        compute,
        *(salt, ikm, "GroupContext"),
        labels=(label,),
        slips={
            **slips,
            SWAPPED: lambda op, a, b, context: compute(op, b, a, context),
            "it uses an empty context": lambda op, a, b, _: op.expand(suite.extract(a, b), label),
            "it uses the hash of the GroupContext": lambda op, a, b, context: op.expand(
                suite.extract(a, b), label, suite.hash(context.wire)
            ),
            f"it leaves out the KDF.Extract with {ikm}": lambda op, a, _, context: op.expand(
                a, label, context.wire
            ),
        },
    )


def joiner_secret(d: Derivation, init: str, others: dict[str, GroupContext]) -> None:
    """`others` are the contexts that might be used by mistake, each in words."""
    _extract_and_expand(d, "joiner_secret", b"joiner", init, "commit_secret", others)


def psk_secret(d: Derivation, ids: Sequence[PreSharedKeyID], names: Sequence[str]) -> None:
    suite = d.suite
    zero = bytes(suite.hash_size)

    def compute(
        op: Labelled, *psks: bytes, order: int = 1, swapped: bool = False, first: int = 0
    ) -> bytes:
        secret = zero
        for index, (psk_id, psk) in enumerate(list(zip(ids, psks, strict=True))[::order], first):
            label = psk_id.wire + index.to_bytes(2) + len(psks).to_bytes(2)
            psk_input = op.expand(suite.extract(zero, psk), b"derived psk", label)
            secret = suite.extract(*(psk_input, secret)[:: -1 if swapped else 1])
        return secret

    slips: dict[str, Any] = {"it uses no bytes at all": lambda *_: b""}
    if ids:
        slips |= {
            "it combines the PSKs in reverse order": partial(compute, order=-1),
            "it counts the PSKs from 1": partial(compute, first=1),
            "it leaves the PSKs out": lambda *_: zero,
            SWAPPED: partial(compute, swapped=True),
        }
    formula = f"section 8.4, of {', '.join(names)}" if ids else "zero, as there is no PSK"
    labels = (b"derived psk",) if ids else ()
    d.add("psk_secret", formula, compute, *names, labels=labels, slips=slips)


def welcome_keys(d: Derivation) -> str:
    """Returns the name of the encrypted GroupInfo, whose value is its key and nonce."""
    extract = d.suite.extract
    d.add(
        "welcome_secret",
        'DeriveSecret(KDF.Extract(joiner_secret, psk_secret), "welcome")',
        lambda op, joiner, psk: op.expand(extract(joiner, psk), b"welcome"),
        *("joiner_secret", "psk_secret"),
        labels=(b"welcome",),
        slips={
            SWAPPED: lambda op, joiner, psk: op.expand(extract(psk, joiner), b"welcome"),
            "it leaves out the KDF.Extract with psk_secret": lambda op, joiner, _: op.expand(
                joiner, b"welcome"
            ),
        },
    )
    return _sealed_under(d, "encrypted_group_info", key_and_nonce(d, "welcome", "welcome_secret"))


def epoch_secrets(d: Derivation, others: dict[str, GroupContext]) -> None:
    suite = d.suite
    _extract_and_expand(d, "epoch_secret", b"epoch", "joiner_secret", "psk_secret", others)
    for name in EPOCH_SECRETS:
        epoch_secret(d, name)
    d.add(
        "confirmation_tag",
        "MAC(confirmation_key, confirmed_transcript_hash)",
        lambda _, key, confirmed: suite.mac(key, confirmed),
        *("confirmation_key", "confirmed_transcript_hash"),
        slips={
            "it gives the MAC its key and its data the wrong way round": lambda _, key, data: (
                suite.mac(data, key)
            ),
            "it puts a length in front of the hash": lambda _, key, data: suite.mac(
                key, opaque(data)
            ),
        },
    )
    public_key(d, "external_pub", "external_secret")


def public_key(d: Derivation, name: str, secret: str) -> None:
    formula = f"KEM.DeriveKeyPair({secret})"
    d.add(name, formula, lambda _, ikm: d.suite.derive_key_pair(ikm).public, secret)


def exported_secret(d: Derivation, label: bytes, context: bytes, length: int) -> str:
    def compute(hashed: bytes, op: Labelled, secret: bytes) -> bytes:
        return op.expand(op.expand(secret, label), b"exported", hashed, length)

    return d.add(
        "exported secret" if "exported secret" not in d.values else "second exported secret",
        f"MLS-Exporter(exporter_secret, the request's label and context, {length})",
        partial(compute, d.suite.hash(context)),
        "exporter_secret",
        labels=(b"exported",),
        slips={"it does not hash the context": partial(compute, context)},
    )


def transcript_hashes(
    d: Derivation, old: GroupContext, tag: bytes, signed: AuthenticatedContent
) -> None:
    digest, confirmed = d.suite.hash, old.confirmed_transcript_hash
    interim = d.constant(
        f"interim_transcript_hash{OLD}",
        f"Hash(confirmed_transcript_hash{OLD} || confirmation_tag{OLD})",
        digest(confirmed + opaque(tag)),
        slips={
            "it hashes the confirmation tag without its length": lambda _: digest(confirmed + tag),
            "it leaves the confirmation tag out": lambda _: confirmed,
            "it starts from no bytes": lambda _: b"",
        },
    )
    start, content = signed.wire_format.to_bytes(2), signed.content.wire
    signature = opaque(signed.signature)
    whole = d.constant(
        "ConfirmedTranscriptHashInput",
        "wire_format || FramedContent || signature",
        start + content + signature,
        slips={
            "it leaves out the wire format": lambda _: content + signature,
            "it leaves out the signature": lambda _: start + content,
            "it leaves out the signature's length": lambda _: start + content + signed.signature,
            "it has the other wire format": lambda _: (
                (3 - signed.wire_format).to_bytes(2) + content + signature
            ),
        },
    )
    formula = f"Hash({interim} || {whole})"
    d.add("confirmed_transcript_hash", formula, lambda _, a, b: digest(a + b), interim, whole)


# Framing (sections 6 and 9)


def signed_bytes(d: Derivation, signed: AuthenticatedContent, context: GroupContext) -> None:
    """The value of `signature` is the SignContent that it has to cover."""
    start = context.version.to_bytes(2) + signed.wire_format.to_bytes(2) + signed.content.wire
    d.constant(
        "FramedContentTBS",
        "version || wire_format || FramedContent || the sender's GroupContext",
        framing.to_be_signed(signed.wire_format, signed.content, context),
        slips={
            "it leaves out the GroupContext": lambda _: start,
            "it leaves out the version": lambda _: start[2:] + context.wire,
        },
    )
    d.add(
        "signature",
        'SignWithLabel(., "FramedContentTBS", FramedContentTBS)',
        lambda op, tbs: op.label(b"FramedContentTBS") + opaque(tbs),
        "FramedContentTBS",
        labels=(b"FramedContentTBS",),
        shown=False,
    )


def membership_tag(d: Derivation, signed: AuthenticatedContent, suffix: str) -> None:
    key, mac = epoch_secret(d, "membership_key", suffix), d.suite.mac
    auth = signed.wire[2 + len(signed.content.wire) :]
    d.add(
        "membership_tag",
        f"MAC({key}, FramedContentTBS || FramedContentAuthData)",
        lambda _, key, tbs: mac(key, tbs + auth),
        *(key, "FramedContentTBS"),
        slips={
            "it leaves out the FramedContentAuthData": lambda _, key, tbs: mac(key, tbs),
            "it leaves out the confirmation tag": lambda _, key, tbs: mac(
                key, tbs + opaque(signed.signature)
            ),
        },
    )


def sender_data(d: Derivation, message: PrivateMessage, suffix: str) -> SenderData | None:
    secret, whole = epoch_secret(d, "sender_data_secret", suffix), message.ciphertext
    sample = whole[: d.suite.hash_size]
    keys = key_and_nonce(
        d,
        "sender_data",
        secret,
        sample,
        "ciphertext_sample",
        the_whole_ciphertext=whole,
        nothing=b"",
    )
    pair = d[_sealed_under(d, "encrypted_sender_data", keys)]
    aad, _ = framing.aads(message)
    plaintext = pair and aead_open(d.suite, aad, message.encrypted_sender_data, pair)
    try:
        data = SenderData.decode(plaintext) if plaintext else None
    except DecodeError:
        return None
    return data if data and data.generation <= MAX_FORWARD else None


def content_keys(
    d: Derivation, message: PrivateMessage, data: SenderData, n_leaves: int, suffix: str
) -> None:
    """The value of `ciphertext` is its key and its nonce, with the reuse guard applied."""
    secret, node = epoch_secret(d, "encryption_secret", suffix), tree_math.root(n_leaves)
    while node % 2:
        left = 2 * data.leaf_index < node
        side, other = (b"left", b"right") if left else (b"right", b"left")
        node = tree_math.left(node) if left else tree_math.right(node)
        secret = d.add(
            f"tree_node_secret[{node}]",
            f'ExpandWithLabel({secret}, "tree", "{side.decode()}")',
            partial(lambda side, op, parent: op.expand(parent, b"tree", side), side),
            secret,
            labels=(b"tree",),
            slips={
                'it has "left" and "right" the wrong way round': partial(
                    lambda side, op, parent: op.expand(parent, b"tree", side), other
                )
            },
        )
    kind = "application" if message.content_type == ContentType.APPLICATION else "handshake"
    secret = derived(d, f"{kind}_ratchet_secret[0]", secret, kind.encode())
    generation = data.generation

    def ratchet(op: Labelled, secret: bytes) -> bytes:
        for step in range(generation):
            secret = op.expand(secret, b"secret", step.to_bytes(4))
        return secret

    if generation:
        formula = f'DeriveTreeSecret(., "secret", j) for each j below {generation}, from {secret}'
        name = f"{kind}_ratchet_secret[{generation}]"
        secret = d.add(name, formula, ratchet, secret, labels=(b"secret",))
    wrong = {"nothing": b"", "the_next_generation": (generation + 1).to_bytes(4)}
    keys = key_and_nonce(d, "ratchet", secret, generation.to_bytes(4), str(generation), **wrong)
    d.add(
        "ciphertext",
        "AEAD.Seal(ratchet_key, ratchet_nonce XOR reuse_guard, ...)",
        lambda _, key, nonce: (key, framing.guarded(nonce, data.reuse_guard)),
        *keys,
        shown=False,
        slips={"it does not apply the reuse guard": lambda _, key, nonce: (key, nonce)},
    )
