"""HPKE in base mode (RFC 9180) over any KEM, composed from `cryptography`.

That library's own HPKE has no DeriveKeyPair, no export and no X448, all of which MLS needs.
"""

from dataclasses import dataclass
from functools import lru_cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305

from mls_driver.mls.kems import Kem, LabeledKdf
from mls_driver.mls.keys import CryptoError, PrivateKey, Random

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


@dataclass(frozen=True)
class Kdf:
    """HKDF with this hash."""

    id: int
    hash: hashes.HashAlgorithm


AEADS = {
    "AES128GCM": Aead(1, AESGCM, 16),
    "AES256GCM": Aead(2, AESGCM, 32),
    "CHACHA20POLY1305": Aead(3, ChaCha20Poly1305, 32),
}
KDFS = {
    "SHA256": Kdf(1, hashes.SHA256()),
    "SHA384": Kdf(2, hashes.SHA384()),
    "SHA512": Kdf(3, hashes.SHA512()),
}


class Context:
    """An encryption context, good for one message: MLS never sends a second."""

    def __init__(self, kdf: LabeledKdf, aead: Aead, shared_secret: bytes, info: bytes) -> None:
        self._kdf = kdf
        self._aead = aead
        self._secret = kdf.extract(shared_secret, b"secret", b"")
        self._context = _key_schedule_context(kdf, info)

    def _expand(self, label: bytes, length: int) -> bytes:
        return self._kdf.expand(self._secret, label, self._context, length)

    def _key_and_nonce(self) -> tuple[bytes, bytes]:
        return self._expand(b"key", self._aead.key_size), self._expand(b"base_nonce", NONCE_SIZE)

    def seal(self, plaintext: bytes, aad: bytes = b"") -> bytes:
        return self._aead.seal(*self._key_and_nonce(), aad, plaintext)

    def open(self, ciphertext: bytes, aad: bytes = b"") -> bytes:
        return self._aead.open(*self._key_and_nonce(), aad, ciphertext)

    def export(self, label: bytes, length: int) -> bytes:
        exporter_secret = self._expand(b"exp", self._kdf.hash.digest_size)
        return self._kdf.expand(exporter_secret, b"sec", label, length)


class Hpke:
    """One HPKE suite."""

    def __init__(self, kem: Kem, kdf: Kdf, aead: Aead) -> None:
        self._kem = kem
        self._aead = aead
        ids = kem.id.to_bytes(2) + kdf.id.to_bytes(2) + aead.id.to_bytes(2)
        self._kdf = LabeledKdf(kdf.hash, b"HPKE" + ids)

    def setup_sender(self, public: bytes, info: bytes, random: Random) -> tuple[bytes, Context]:
        """SetupBaseS: the KEM output, and the context."""
        shared_secret, output = self._kem.encap(public, random)
        return output, Context(self._kdf, self._aead, shared_secret, info)

    def setup_receiver(self, key: PrivateKey, output: bytes, info: bytes) -> Context:
        """SetupBaseR."""
        return Context(self._kdf, self._aead, self._kem.decap(key, output), info)


@lru_cache(maxsize=8)  # a Welcome's info is the whole GroupInfo, and is the same for each joiner
def _key_schedule_context(kdf: LabeledKdf, info: bytes) -> bytes:
    return b"\0" + kdf.extract(b"", b"psk_id_hash", b"") + kdf.extract(b"", b"info_hash", info)
