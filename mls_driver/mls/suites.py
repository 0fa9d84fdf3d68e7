"""The cipher suites of section 17.1 and of draft-ietf-mls-pq-ciphersuites-08, and the labelled
operations of sections 5 and 8.
"""

import hashlib
import hmac
from functools import cache, lru_cache
from typing import Any, NamedTuple

from cryptography.hazmat.primitives.kdf.hkdf import HKDF, HKDFExpand

from mls_driver.mls.codec import opaque
from mls_driver.mls.hpke import AEADS, KDFS, NONCE_SIZE, Hpke
from mls_driver.mls.kems import DERIVATIONS, KEMS, LABELLED
from mls_driver.mls.keys import PrivateKey
from mls_driver.mls.keys import Random as Random
from mls_driver.mls.messages import HPKECiphertext
from mls_driver.mls.signatures import SIGNATURE_SCHEMES

# A name spells out the parts: MLS_LVL_KEM_AEAD_HASH_SIG. A suite is added by adding its row.
_RFC_9420 = {
    0x0001: "MLS_128_DHKEMX25519_AES128GCM_SHA256_Ed25519",
    0x0002: "MLS_128_DHKEMP256_AES128GCM_SHA256_P256",
    0x0003: "MLS_128_DHKEMX25519_CHACHA20POLY1305_SHA256_Ed25519",
    0x0004: "MLS_256_DHKEMX448_AES256GCM_SHA512_Ed448",
    0x0005: "MLS_256_DHKEMP521_AES256GCM_SHA512_P521",
    0x0006: "MLS_256_DHKEMX448_CHACHA20POLY1305_SHA512_Ed448",
    0x0007: "MLS_256_DHKEMP384_AES256GCM_SHA384_P384",
}
_DRAFT = {  # the numbers that the draft requests
    0x0010: "MLS_128_MLKEM768X25519_AES128GCM_SHA256_Ed25519",
    0x0011: "MLS_128_MLKEM768X25519_AES256GCM_SHA384_Ed25519",
    0x0012: "MLS_128_MLKEM768P256_AES128GCM_SHA256_P256",
    0x0013: "MLS_128_MLKEM768P256_AES256GCM_SHA384_P256",
    0x0014: "MLS_192_MLKEM1024P384_AES256GCM_SHA384_P384",
    0x0015: "MLS_128_MLKEM768_AES256GCM_SHA384_Ed25519",
    0x0016: "MLS_128_MLKEM768_AES256GCM_SHA384_P256",
    0x0017: "MLS_192_MLKEM1024_AES256GCM_SHA384_P384",
    0x0020: "MLS_128_MLKEM768X25519_CHACHA20POLY1305_SHA384_MLDSA44",
    0x0021: "MLS_192_MLKEM768_AES256GCM_SHA384_MLDSA65",
    0x0022: "MLS_256_MLKEM1024_AES256GCM_SHA384_MLDSA87",
}


class Parts(NamedTuple):
    """What a cipher suite is, whatever its number."""

    kem: str
    aead: str
    hash: str
    signature: str
    kdf: str  # the hash of HKDF, which is `hash` in every named suite
    derivation: str = LABELLED

    @classmethod
    def named(cls, name: str) -> "Parts":
        kem, aead, hash, signature = name.split("_")[2:]
        return cls(kem, aead, hash, signature, hash)

    def derivations(self) -> list[str]:
        """Those that can work with this KEM and KDF."""
        kem = KEMS[self.kem]
        if not kem.post_quantum:
            return [LABELLED]
        secret_fits = KDFS[self.kdf].hash.digest_size == kem.size
        return [name for name in DERIVATIONS if name != "none" or secret_fits]


NAMED = {name: Parts.named(name) for name in (_RFC_9420 | _DRAFT).values()}
_NAMES = {parts: name for name, parts in NAMED.items()}

# Digests of the signatures seen to verify: every member of a group checks the same ones.
_verified: set[bytes] = set()
_VERIFIED_LIMIT = 1 << 15


@lru_cache(maxsize=64)
def _label(label: bytes) -> bytes:
    return opaque(b"MLS 1.0 " + label)


@lru_cache(maxsize=8)
def _encrypt_context(label: bytes, context: bytes) -> bytes:
    return _label(label) + opaque(context)


class CipherSuite:
    """A suite under one number. Get one from `cipher_suite`, so that equal ones are identical."""

    def __init__(self, id: int, parts: Parts) -> None:
        self.id = id
        self.parts = parts
        self.kem = KEMS[parts.kem]
        self.aead = AEADS[parts.aead]
        self.signature = SIGNATURE_SCHEMES[parts.signature]
        self.hpke = Hpke(self.kem, KDFS[parts.kdf], self.aead)
        self._kdf_hash = KDFS[parts.kdf].hash
        self._hash = KDFS[parts.hash].hash
        self._digest = getattr(hashlib, self._hash.name)
        self.hash_size = self._kdf_hash.digest_size  # KDF.Nh, the size of every secret
        self.mac_size = self._hash.digest_size  # of tags, references and hashes
        # If so, a seed does not fix its bytes: ML-KEM and ML-DSA take the system's randomness.
        self.post_quantum = self.kem.post_quantum or self.signature.post_quantum

    def __reduce__(self) -> tuple[Any, ...]:
        return cipher_suite, (self.id, self.parts)

    @property
    def name(self) -> str:
        parts = self.parts
        name = _NAMES.get(parts._replace(derivation=LABELLED), "_".join(parts[:4]))
        remarks = []
        if parts.kdf != parts.hash:
            remarks.append(f"kdf {parts.kdf}")
        if parts.derivation != LABELLED:
            remarks.append(f"derivation {parts.derivation}")
        return f"{name} ({', '.join(remarks)})" if remarks else name

    def with_derivation(self, derivation: str) -> "CipherSuite":
        return cipher_suite(self.id, self.parts._replace(derivation=derivation))

    def hash(self, data: bytes) -> bytes:
        digest: bytes = self._digest(data).digest()
        return digest

    def mac(self, key: bytes, data: bytes) -> bytes:
        return hmac.digest(key, data, self._hash.name)

    def ref_hash(self, label: bytes, value: bytes) -> bytes:
        return self.hash(opaque(label) + opaque(value))

    def extract(self, salt: bytes, ikm: bytes) -> bytes:
        return HKDF.extract(self._kdf_hash, salt, ikm)

    def expand_with_label(self, secret: bytes, label: bytes, context: bytes, length: int) -> bytes:
        info = length.to_bytes(2) + _label(label) + opaque(context)
        return HKDFExpand(self._kdf_hash, length, info).derive(secret)

    def derive_secret(self, secret: bytes, label: bytes) -> bytes:
        return self.expand_with_label(secret, label, b"", self.hash_size)

    def derive_tree_secret(
        self, secret: bytes, label: bytes, generation: int, length: int
    ) -> bytes:
        return self.expand_with_label(secret, label, generation.to_bytes(4), length)

    def key_and_nonce(self, secret: bytes, context: bytes) -> tuple[bytes, bytes]:
        """The AEAD key and nonce for a ratchet step, for sender data or for a Welcome."""
        return (
            self.expand_with_label(secret, b"key", context, self.aead.key_size),
            self.expand_with_label(secret, b"nonce", context, NONCE_SIZE),
        )

    def derive_key_pair(self, ikm: bytes) -> PrivateKey:
        return self.kem.derive_key_pair(ikm, self.parts.derivation)

    def new_encryption_key(self, random: Random) -> PrivateKey:
        return self.derive_key_pair(random(self.kem.size))

    def new_signature_key(self, random: Random) -> PrivateKey:
        return self.signature.generate(random)

    def sign_with_label(self, key: PrivateKey, label: bytes, content: bytes) -> bytes:
        return self.signature.sign(key, _label(label) + opaque(content))

    def verify_with_label(
        self, public: bytes, label: bytes, content: bytes, signature: bytes
    ) -> bool:
        message = _label(label) + opaque(content)
        scheme = opaque(self.parts.signature.encode())
        memo = hashlib.sha256(scheme + opaque(public) + opaque(signature))
        memo.update(message)
        digest = memo.digest()
        if digest in _verified:
            return True
        if not self.signature.verify(public, message, signature):
            return False
        if len(_verified) >= _VERIFIED_LIMIT:
            _verified.clear()
        _verified.add(digest)
        return True

    def encrypt_with_label(
        self, public: bytes, label: bytes, context: bytes, plaintext: bytes, random: Random
    ) -> HPKECiphertext:
        output, sender = self.hpke.setup_sender(public, _encrypt_context(label, context), random)
        return HPKECiphertext(output, sender.seal(plaintext))

    def decrypt_with_label(
        self, key: PrivateKey, label: bytes, context: bytes, sealed: HPKECiphertext
    ) -> bytes:
        info = _encrypt_context(label, context)
        return self.hpke.setup_receiver(key, sealed.kem_output, info).open(sealed.ciphertext)


@cache
def cipher_suite(id: int, parts: Parts) -> CipherSuite:
    return CipherSuite(id, parts)


SUITES = {id: cipher_suite(id, NAMED[name]) for id, name in _RFC_9420.items()}
"""Those of RFC 9420, whose numbers mean the same to everyone."""

DRAFT_SUITES = {id: cipher_suite(id, NAMED[name]) for id, name in _DRAFT.items()}
ALL_SUITES = SUITES | DRAFT_SUITES
