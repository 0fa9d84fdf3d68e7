"""The signature schemes: EdDSA, ECDSA, and pure ML-DSA with an empty context."""

from abc import abstractmethod
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, mldsa

from mls_driver.mls import kems
from mls_driver.mls.kems import DhKem
from mls_driver.mls.keys import KeyType, NistCurve, PrivateKey, Random, RawKeys


class SignatureScheme(KeyType):
    post_quantum = False
    _options: tuple[Any, ...] = ()

    @abstractmethod
    def generate(self, random: Random) -> PrivateKey: ...

    def sign(self, key: PrivateKey, message: bytes) -> bytes:
        signature: bytes = key.loaded.sign(message, *self._options)
        return signature

    def verify(self, public: bytes, message: bytes, signature: bytes) -> bool:
        try:
            self.public_key(public).verify(signature, message, *self._options)
        except (InvalidSignature, ValueError):
            return False
        return True


# The two schemes on curves make a key as the DHKEM `like` does, whatever the suite's KEM is.
# The bytes that a seed gives, and so every stored golden transcript, depend on that.


class EdDsa(RawKeys, SignatureScheme):
    def __init__(self, private: Any, public: Any, size: int, like: DhKem) -> None:
        super().__init__(private.from_private_bytes, public, size, f"{size} bytes")
        self._like = like

    def generate(self, random: Random) -> PrivateKey:
        return self._like.derive(self, random(self.size))


class Ecdsa(NistCurve, SignatureScheme):
    def __init__(self, curve: ec.EllipticCurve, hash: hashes.HashAlgorithm, like: DhKem) -> None:
        super().__init__(curve)
        self.hash = hash
        self._like = like
        # RFC 6979 signatures keep a seeded run repeatable.
        self._options = (ec.ECDSA(hash, deterministic_signing=True),)

    def generate(self, random: Random) -> PrivateKey:
        return self._like.derive(self, random(self.size))


class MlDsa(RawKeys, SignatureScheme):
    """It signs with the system's randomness, which `cryptography` gives no way to fix."""

    post_quantum = True

    def __init__(self, private: Any, public: Any, public_size: int) -> None:
        super().__init__(private.from_seed_bytes, public, 32, f"{public_size} bytes")

    def generate(self, random: Random) -> PrivateKey:
        return self.private_key(random(self.size))


# By the names that they have inside the names of cipher suites.
SIGNATURE_SCHEMES: dict[str, SignatureScheme] = {
    "Ed25519": EdDsa(ed25519.Ed25519PrivateKey, ed25519.Ed25519PublicKey, 32, kems.DHKEM_X25519),
    "Ed448": EdDsa(ed448.Ed448PrivateKey, ed448.Ed448PublicKey, 57, kems.DHKEM_X448),
    "P256": Ecdsa(ec.SECP256R1(), hashes.SHA256(), kems.DHKEM_P256),
    "P384": Ecdsa(ec.SECP384R1(), hashes.SHA384(), kems.DHKEM_P384),
    "P521": Ecdsa(ec.SECP521R1(), hashes.SHA512(), kems.DHKEM_P521),
    "MLDSA44": MlDsa(mldsa.MLDSA44PrivateKey, mldsa.MLDSA44PublicKey, 1312),
    "MLDSA65": MlDsa(mldsa.MLDSA65PrivateKey, mldsa.MLDSA65PublicKey, 1952),
    "MLDSA87": MlDsa(mldsa.MLDSA87PrivateKey, mldsa.MLDSA87PublicKey, 2592),
}
