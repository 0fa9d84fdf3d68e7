"""The kinds of key pair that KEMs and signature schemes use, in the encodings of section 5.1.1."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from cryptography.hazmat.primitives.asymmetric import ec, x448, x25519

Random = Callable[[int], bytes]
"""Returns that many random bytes."""


class CryptoError(ValueError):
    """A key is malformed, or a ciphertext does not decrypt."""


@dataclass(frozen=True, slots=True)
class PrivateKey:
    secret: bytes = field(repr=False)
    public: bytes
    loaded: Any = field(repr=False, compare=False)  # loading costs as much as one use


class KeyType(ABC):
    """How key pairs of one kind are read from bytes."""

    size: int  # of a private key
    form: str  # of a public key, in words

    @abstractmethod
    def _private(self, secret: bytes) -> PrivateKey: ...

    @abstractmethod
    def _public(self, public: bytes) -> Any: ...

    def private_key(self, secret: bytes) -> PrivateKey:
        try:
            return self._private(secret)
        except ValueError as error:
            raise CryptoError(f"not a private key: {error}") from None

    def public_key(self, public: bytes) -> Any:
        loaded = _load_public(self, public)
        if loaded is None:
            raise CryptoError("not a public key of this cipher suite")
        return loaded

    def is_public_key(self, public: bytes) -> bool:
        return _load_public(self, public) is not None


@lru_cache(maxsize=2048)
def _load_public(kind: KeyType, public: bytes) -> Any:
    try:
        return kind._public(public)
    except ValueError:
        return None


class RawKeys(KeyType):
    """Keys that are plain byte strings. An ML-KEM or ML-DSA private key is its seed."""

    def __init__(
        self, load_private: Callable[[bytes], Any], public_type: Any, size: int, form: str
    ) -> None:
        self._load_private = load_private
        self.public_type = public_type
        self.size = size
        self.form = form

    def _private(self, secret: bytes) -> PrivateKey:
        key = self._load_private(secret)
        return PrivateKey(secret, key.public_key().public_bytes_raw(), key)

    def _public(self, public: bytes) -> Any:
        return self.public_type.from_public_bytes(public)


class Curve(KeyType):
    """A group for Diffie-Hellman."""

    public_size: int
    _exchange_options: tuple[Any, ...] = ()

    def exchange(self, key: PrivateKey, public: bytes) -> bytes:
        try:
            shared: bytes = key.loaded.exchange(*self._exchange_options, self.public_key(public))
        except ValueError as error:
            raise CryptoError(str(error)) from None
        return shared


class MontgomeryCurve(RawKeys, Curve):
    """X25519 or X448. An exchange with a point of small order gives zeros, which HPKE rejects
    (RFC 9180, section 7.1.4), so nothing can be encrypted to such a key and it is not valid.
    """

    def __init__(
        self, private: Any, public: Any, size: int, prime: int, order_eight: tuple[int, ...] = ()
    ) -> None:
        form = f"{size} bytes that are not a point of small order"
        super().__init__(private.from_private_bytes, public, size, form)
        self.public_size = size
        self._prime = prime
        self._small_order = {0, 1, prime - 1, *order_eight}  # on the curve or on its twist

    def _public(self, public: bytes) -> Any:
        loaded = super()._public(public)
        # RFC 7748, section 5: a spare top bit is ignored, and the rest is reduced.
        u = int.from_bytes(public, "little") % (1 << self._prime.bit_length()) % self._prime
        if u in self._small_order:
            raise ValueError("a point of small order")
        return loaded


class NistCurve(Curve):
    _exchange_options = (ec.ECDH(),)

    def __init__(self, curve: ec.EllipticCurve) -> None:
        self.curve = curve
        self.size = (curve.key_size + 7) // 8
        self.public_size = 1 + 2 * self.size
        self.order = curve.group_order
        self.form = f"an uncompressed point on P-{curve.key_size}"

    def _private(self, secret: bytes) -> PrivateKey:
        scalar = int.from_bytes(secret)  # of any width: implementations drop leading zeros
        if scalar >= self.order:
            raise ValueError("the scalar is out of range")
        key = ec.derive_private_key(scalar, self.curve)
        point = key.public_key().public_numbers()
        public = b"\4" + point.x.to_bytes(self.size) + point.y.to_bytes(self.size)
        return PrivateKey(scalar.to_bytes(self.size), public, key)

    def _public(self, public: bytes) -> Any:
        if public[:1] != b"\4":
            raise ValueError("not an uncompressed point")
        return ec.EllipticCurvePublicKey.from_encoded_point(self.curve, public)


_ORDER_EIGHT = (
    0x00B8495F16056286FDB1329CEB8D09DA6AC49FF1FAE35616AEB8413B7C7AEBE0,
    0x57119FD0DD4E22D8868E1C58C45C44045BEF839C55B1D0B1248C50A3BC959C5F,
)
X25519 = MontgomeryCurve(
    x25519.X25519PrivateKey, x25519.X25519PublicKey, 32, 2**255 - 19, _ORDER_EIGHT
)
X448 = MontgomeryCurve(x448.X448PrivateKey, x448.X448PublicKey, 56, 2**448 - 2**224 - 1)
P256 = NistCurve(ec.SECP256R1())
P384 = NistCurve(ec.SECP384R1())
P521 = NistCurve(ec.SECP521R1())
