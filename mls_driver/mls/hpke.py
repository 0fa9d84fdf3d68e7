"""HPKE in base mode with DHKEM (RFC 9180), composed from `cryptography`.

That library's own HPKE has no DeriveKeyPair, no export and no X448, all of which MLS needs.
"""

from dataclasses import dataclass
from functools import lru_cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import HashAlgorithm
from cryptography.hazmat.primitives.kdf.hkdf import HKDF, HKDFExpand

from mls_driver.mls.keys import CryptoError, Curve, PrivateKey

NONCE_SIZE = 12
TAG_SIZE = 16


@dataclass(frozen=True)
class Aead:
    id: int
    cipher: type[AESGCM] | type[ChaCha20Poly1305]
    key_size: int

    def seal(self, key: bytes, nonce: bytes, aad: bytes, plaintext: bytes) -> bytes:
        return self.cipher(key).encrypt(nonce, plaintext, aad)

    def open(self, key: bytes, nonce: bytes, aad: bytes, ciphertext: bytes) -> bytes:
        try:
            return self.cipher(key).decrypt(nonce, ciphertext, aad)
        except InvalidTag:
            raise CryptoError("the ciphertext does not decrypt") from None


class _LabeledKdf:
    def __init__(self, hash: HashAlgorithm, suite_id: bytes) -> None:
        self.hash = hash
        self.prefix = b"HPKE-v1" + suite_id

    def extract(self, salt: bytes, label: bytes, ikm: bytes) -> bytes:
        return HKDF.extract(self.hash, salt or None, self.prefix + label + ikm)

    def expand(self, prk: bytes, label: bytes, info: bytes, length: int) -> bytes:
        labeled_info = length.to_bytes(2) + self.prefix + label + info
        return HKDFExpand(self.hash, length, labeled_info).derive(prk)


class Hpke:
    """One HPKE suite. In every MLS suite, the KEM and the key schedule share a hash."""

    def __init__(
        self, kem_id: int, curve: Curve, kdf_id: int, hash: HashAlgorithm, aead: Aead
    ) -> None:
        self.curve = curve
        self.aead = aead
        self._kem = _LabeledKdf(hash, b"KEM" + kem_id.to_bytes(2))
        ids = kem_id.to_bytes(2) + kdf_id.to_bytes(2) + aead.id.to_bytes(2)
        self._kdf = _LabeledKdf(hash, b"HPKE" + ids)
        self._size = hash.digest_size

    def derive_key_pair(self, ikm: bytes, curve: Curve | None = None) -> PrivateKey:
        """DeriveKeyPair. Given a `curve`, it makes a key of that curve in the same way."""
        curve = curve or self.curve
        prk = self._kem.extract(b"", b"dkp_prk", ikm)
        if curve.order is None:
            return curve.private_key(self._kem.expand(prk, b"sk", b"", curve.size))
        mask = (1 << curve.order.bit_length()) - 1
        for counter in range(256):
            candidate = self._kem.expand(prk, b"candidate", bytes([counter]), curve.size)
            scalar = int.from_bytes(candidate) & mask
            if 0 < scalar < curve.order:
                return curve.private_key(scalar.to_bytes(curve.size))
        raise CryptoError("DeriveKeyPair found no key")

    def _secret(self, dh: bytes, enc: bytes, recipient: bytes) -> bytes:
        prk = self._kem.extract(b"", b"eae_prk", dh)
        shared_secret = self._kem.expand(prk, b"shared_secret", enc + recipient, self._size)
        return self._kdf.extract(shared_secret, b"secret", b"")

    def _send(self, public: bytes, ephemeral: PrivateKey) -> bytes:
        return self._secret(self.curve.exchange(ephemeral, public), ephemeral.public, public)

    def _receive(self, key: PrivateKey, enc: bytes) -> bytes:
        return self._secret(self.curve.exchange(key, enc), enc, key.public)

    def _key_and_nonce(self, secret: bytes, info: bytes) -> tuple[bytes, bytes]:
        context = _key_schedule_context(self._kdf, info)
        return (
            self._kdf.expand(secret, b"key", context, self.aead.key_size),
            self._kdf.expand(secret, b"base_nonce", context, NONCE_SIZE),
        )

    def _export(self, secret: bytes, label: bytes) -> bytes:
        context = _key_schedule_context(self._kdf, b"")
        exporter_secret = self._kdf.expand(secret, b"exp", context, self._size)
        return self._kdf.expand(exporter_secret, b"sec", label, self._size)

    def seal(self, public: bytes, ephemeral: PrivateKey, info: bytes, plaintext: bytes) -> bytes:
        """SealBase with no AAD. The KEM output is the ephemeral public key."""
        key, nonce = self._key_and_nonce(self._send(public, ephemeral), info)
        return self.aead.seal(key, nonce, b"", plaintext)

    def open(self, key: PrivateKey, enc: bytes, info: bytes, ciphertext: bytes) -> bytes:
        aead_key, nonce = self._key_and_nonce(self._receive(key, enc), info)
        return self.aead.open(aead_key, nonce, b"", ciphertext)

    def send_export(self, public: bytes, ephemeral: PrivateKey, label: bytes) -> bytes:
        return self._export(self._send(public, ephemeral), label)

    def receive_export(self, key: PrivateKey, enc: bytes, label: bytes) -> bytes:
        return self._export(self._receive(key, enc), label)


@lru_cache(maxsize=8)  # a Welcome's info is the whole GroupInfo, and is the same for each joiner
def _key_schedule_context(kdf: _LabeledKdf, info: bytes) -> bytes:
    return b"\0" + kdf.extract(b"", b"psk_id_hash", b"") + kdf.extract(b"", b"info_hash", info)
