"""The cipher suites of section 17.1, and the labelled operations of sections 5 and 8."""

import hashlib
import hmac
from collections.abc import Callable
from functools import lru_cache

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.hkdf import HKDF, HKDFExpand

from mls_driver.mls import keys
from mls_driver.mls.codec import opaque
from mls_driver.mls.hpke import NONCE_SIZE, Aead, Hpke
from mls_driver.mls.keys import Curve, PrivateKey
from mls_driver.mls.messages import HPKECiphertext

Random = Callable[[int], bytes]
"""Returns that many random bytes."""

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
    def __init__(
        self, id: int, kem: tuple[int, Curve], aead: Aead, kdf_id: int, signature: Curve
    ) -> None:
        self.id = id
        self.aead = aead
        self.signature = signature
        self._hash = (hashes.SHA256, hashes.SHA384, hashes.SHA512)[kdf_id - 1]()
        self._digest = getattr(hashlib, self._hash.name)
        self.hash_size = self._hash.digest_size  # KDF.Nh
        self.hpke = Hpke(*kem, kdf_id, self._hash, aead)

    def hash(self, data: bytes) -> bytes:
        digest: bytes = self._digest(data).digest()
        return digest

    def mac(self, key: bytes, data: bytes) -> bytes:
        return hmac.digest(key, data, self._hash.name)

    def ref_hash(self, label: bytes, value: bytes) -> bytes:
        return self.hash(opaque(label) + opaque(value))

    def extract(self, salt: bytes, ikm: bytes) -> bytes:
        return HKDF.extract(self._hash, salt, ikm)

    def expand_with_label(self, secret: bytes, label: bytes, context: bytes, length: int) -> bytes:
        info = length.to_bytes(2) + _label(label) + opaque(context)
        return HKDFExpand(self._hash, length, info).derive(secret)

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

    def new_encryption_key(self, random: Random) -> PrivateKey:
        return self.hpke.derive_key_pair(random(self.hpke.curve.size))

    def new_signature_key(self, random: Random) -> PrivateKey:
        return self.hpke.derive_key_pair(random(self.signature.size), self.signature)

    def sign_with_label(self, key: PrivateKey, label: bytes, content: bytes) -> bytes:
        return self.signature.sign(key, _label(label) + opaque(content))

    def verify_with_label(
        self, public: bytes, label: bytes, content: bytes, signature: bytes
    ) -> bool:
        message = _label(label) + opaque(content)
        memo = hashlib.sha256(bytes([self.id]) + opaque(public) + opaque(signature))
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
        ephemeral = self.new_encryption_key(random)
        ciphertext = self.hpke.seal(public, ephemeral, _encrypt_context(label, context), plaintext)
        return HPKECiphertext(ephemeral.public, ciphertext)

    def decrypt_with_label(
        self, key: PrivateKey, label: bytes, context: bytes, sealed: HPKECiphertext
    ) -> bytes:
        info = _encrypt_context(label, context)
        return self.hpke.open(key, sealed.kem_output, info, sealed.ciphertext)


_AES128 = Aead(1, AESGCM, 16)
_AES256 = Aead(2, AESGCM, 32)
_CHACHA = Aead(3, ChaCha20Poly1305, 32)

SUITES = {
    suite.id: suite
    for suite in (
        CipherSuite(1, (0x20, keys.X25519), _AES128, 1, keys.ED25519),
        CipherSuite(2, (0x10, keys.P256), _AES128, 1, keys.P256),
        CipherSuite(3, (0x20, keys.X25519), _CHACHA, 1, keys.ED25519),
        CipherSuite(4, (0x21, keys.X448), _AES256, 3, keys.ED448),
        CipherSuite(5, (0x12, keys.P521), _AES256, 3, keys.P521),
        CipherSuite(6, (0x21, keys.X448), _CHACHA, 3, keys.ED448),
        CipherSuite(7, (0x11, keys.P384), _AES256, 2, keys.P384),
    )
}
