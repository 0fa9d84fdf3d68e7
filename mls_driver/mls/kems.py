"""The KEMs of HPKE, composed from `cryptography`: DHKEM (RFC 9180, section 4.1), and ML-KEM and
its hybrids (draft-ietf-hpke-pq).
"""

import hashlib
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import mlkem
from cryptography.hazmat.primitives.kdf.hkdf import HKDF, HKDFExpand

from mls_driver.mls import keys
from mls_driver.mls.keys import CryptoError, Curve, KeyType, NistCurve, PrivateKey, Random, RawKeys

LABELLED = "labelled"

DERIVATIONS = {
    LABELLED: "the labelled SHAKE256 of draft-ietf-hpke-pq",
    "unlabelled": "the unlabelled SHAKE256 of the X-Wing draft",
    "none": "the secret itself as the seed",
}
"""The ways in which implementations get the seed of a post-quantum key pair in DeriveKeyPair."""


class LabeledKdf:
    def __init__(self, hash: hashes.HashAlgorithm, suite_id: bytes) -> None:
        self.hash = hash
        self.prefix = b"HPKE-v1" + suite_id

    def extract(self, salt: bytes, label: bytes, ikm: bytes) -> bytes:
        return HKDF.extract(self.hash, salt or None, self.prefix + label + ikm)

    def expand(self, prk: bytes, label: bytes, info: bytes, length: int) -> bytes:
        labeled_info = length.to_bytes(2) + self.prefix + label + info
        return HKDFExpand(self.hash, length, labeled_info).derive(prk)


class Kem(KeyType):
    id: int
    public_size: int  # Npk
    output_size: int  # Nenc
    post_quantum = True

    @abstractmethod
    def encap(self, public: bytes, random: Random) -> tuple[bytes, bytes]:
        """The shared secret and the KEM output. ML-KEM takes its randomness from the system."""

    @abstractmethod
    def decap(self, key: PrivateKey, output: bytes) -> bytes: ...

    def derive_key_pair(self, ikm: bytes, derivation: str = LABELLED) -> PrivateKey:
        """DeriveKeyPair, for a KEM whose private key is a seed."""
        if derivation == "none":
            return self.private_key(ikm)
        if derivation == LABELLED:
            label = b"DeriveKeyPair"
            ikm += b"HPKE-v1KEM" + self.id.to_bytes(2)
            ikm += len(label).to_bytes(2) + label + self.size.to_bytes(2)
        return self.private_key(hashlib.shake_256(ikm).digest(self.size))


def _first_scalar(curve: NistCurve, candidates: Iterable[bytes]) -> PrivateKey:
    mask = (1 << curve.order.bit_length()) - 1
    for candidate in candidates:
        scalar = int.from_bytes(candidate) & mask
        if 0 < scalar < curve.order:
            return curve.private_key(scalar.to_bytes(curve.size))
    raise CryptoError("DeriveKeyPair found no key")


class DhKem(Kem):
    post_quantum = False

    def __init__(self, id: int, curve: Curve, hash: hashes.HashAlgorithm) -> None:
        self.id = id
        self.curve = curve
        self.size, self.form = curve.size, curve.form
        self.public_size = self.output_size = curve.public_size
        self._kdf = LabeledKdf(hash, b"KEM" + id.to_bytes(2))

    def _private(self, secret: bytes) -> PrivateKey:
        return self.curve._private(secret)

    def _public(self, public: bytes) -> Any:
        return self.curve.public_key(public)

    def derive_key_pair(self, ikm: bytes, derivation: str = LABELLED) -> PrivateKey:
        return self.derive(self.curve, ikm)

    def derive(self, kind: KeyType, ikm: bytes) -> PrivateKey:
        """A key of this kind, made as DeriveKeyPair makes one."""
        prk = self._kdf.extract(b"", b"dkp_prk", ikm)
        if not isinstance(kind, NistCurve):
            return kind.private_key(self._kdf.expand(prk, b"sk", b"", kind.size))
        counters = (bytes([counter]) for counter in range(256))
        return _first_scalar(
            kind, (self._kdf.expand(prk, b"candidate", counter, kind.size) for counter in counters)
        )

    def _shared_secret(self, dh: bytes, output: bytes, recipient: bytes) -> bytes:
        prk = self._kdf.extract(b"", b"eae_prk", dh)
        size = self._kdf.hash.digest_size
        return self._kdf.expand(prk, b"shared_secret", output + recipient, size)

    def encap(self, public: bytes, random: Random) -> tuple[bytes, bytes]:
        ephemeral = self.derive_key_pair(random(self.size))
        dh = self.curve.exchange(ephemeral, public)
        return self._shared_secret(dh, ephemeral.public, public), ephemeral.public

    def decap(self, key: PrivateKey, output: bytes) -> bytes:
        return self._shared_secret(self.curve.exchange(key, output), output, key.public)


class MlKem(RawKeys, Kem):
    def __init__(
        self, id: int, private: Any, public: Any, public_size: int, output_size: int
    ) -> None:
        form = f"an ML-KEM key of {public_size} bytes whose coefficients are below 3329"
        super().__init__(private.from_seed_bytes, public, 64, form)
        self.id = id
        self.public_size = public_size
        self.output_size = output_size

    def encap(self, public: bytes, random: Random) -> tuple[bytes, bytes]:
        shared_secret, output = self.public_key(public).encapsulate()
        return shared_secret, output

    def decap(self, key: PrivateKey, output: bytes) -> bytes:
        """A wrong output of the right length gives a wrong secret, not an error."""
        if len(output) != self.output_size:
            raise CryptoError("the KEM output has the wrong length")
        shared_secret: bytes = key.loaded.decapsulate(output)
        return shared_secret


class HybridKem(Kem):
    """ML-KEM with a curve. Its public keys and outputs are those of the two, in that order."""

    size = 32

    def __init__(self, id: int, ml_kem: MlKem, curve: Curve, seed_size: int, label: bytes) -> None:
        self.id = id
        self.ml_kem = ml_kem
        self.curve = curve
        self.form = f"{ml_kem.form}, then {curve.form}"
        self.public_size = ml_kem.public_size + curve.public_size
        self.output_size = ml_kem.output_size + curve.public_size
        self._seed_size = seed_size  # of the curve's key
        self._label = label

    def _curve_key(self, seed: bytes) -> PrivateKey:
        curve = self.curve
        if not isinstance(curve, NistCurve):
            return curve.private_key(seed)
        starts = range(0, len(seed), curve.size)
        return _first_scalar(curve, (seed[start : start + curve.size] for start in starts))

    def _private(self, secret: bytes) -> PrivateKey:
        if len(secret) != self.size:
            raise ValueError(f"the seed has to be {self.size} bytes long")
        split = self.ml_kem.size
        seeds = hashlib.shake_256(secret).digest(split + self._seed_size)
        first, second = self.ml_kem.private_key(seeds[:split]), self._curve_key(seeds[split:])
        return PrivateKey(secret, first.public + second.public, (first, second))

    def _public(self, public: bytes) -> Any:
        first, second = public[: self.ml_kem.public_size], public[self.ml_kem.public_size :]
        return self.ml_kem.public_key(first), self.curve.public_key(second)

    def _combine(self, ml_kem_secret: bytes, dh: bytes, ephemeral: bytes, static: bytes) -> bytes:
        return hashlib.sha3_256(ml_kem_secret + dh + ephemeral + static + self._label).digest()

    def encap(self, public: bytes, random: Random) -> tuple[bytes, bytes]:
        first, second = public[: self.ml_kem.public_size], public[self.ml_kem.public_size :]
        secret, output = self.ml_kem.encap(first, random)
        ephemeral = self._curve_key(random(self._seed_size))
        dh = self.curve.exchange(ephemeral, second)
        return self._combine(secret, dh, ephemeral.public, second), output + ephemeral.public

    def decap(self, key: PrivateKey, output: bytes) -> bytes:
        first, second = key.loaded
        split = self.ml_kem.output_size
        secret, ephemeral = self.ml_kem.decap(first, output[:split]), output[split:]
        dh = self.curve.exchange(second, ephemeral)
        return self._combine(secret, dh, ephemeral, second.public)


DHKEM_X25519 = DhKem(0x0020, keys.X25519, hashes.SHA256())
DHKEM_X448 = DhKem(0x0021, keys.X448, hashes.SHA512())
DHKEM_P256 = DhKem(0x0010, keys.P256, hashes.SHA256())
DHKEM_P384 = DhKem(0x0011, keys.P384, hashes.SHA384())
DHKEM_P521 = DhKem(0x0012, keys.P521, hashes.SHA512())
_ML_KEM_768 = MlKem(0x0041, mlkem.MLKEM768PrivateKey, mlkem.MLKEM768PublicKey, 1184, 1088)
_ML_KEM_1024 = MlKem(0x0042, mlkem.MLKEM1024PrivateKey, mlkem.MLKEM1024PublicKey, 1568, 1568)

# By the names that they have inside the names of cipher suites.
KEMS: dict[str, Kem] = {
    "DHKEMX25519": DHKEM_X25519,
    "DHKEMX448": DHKEM_X448,
    "DHKEMP256": DHKEM_P256,
    "DHKEMP384": DHKEM_P384,
    "DHKEMP521": DHKEM_P521,
    "MLKEM768": _ML_KEM_768,
    "MLKEM1024": _ML_KEM_1024,
    "MLKEM768X25519": HybridKem(0x647A, _ML_KEM_768, keys.X25519, 32, b"\\.//^\\"),
    "MLKEM768P256": HybridKem(0x0050, _ML_KEM_768, keys.P256, 128, b"MLKEM768-P256"),
    "MLKEM1024P384": HybridKem(0x0051, _ML_KEM_1024, keys.P384, 48, b"MLKEM1024-P384"),
}
