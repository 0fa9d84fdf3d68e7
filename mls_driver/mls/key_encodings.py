"""The forms in which servers return private keys."""

from collections.abc import Callable, Iterable

from cryptography.exceptions import UnsupportedAlgorithm

from mls_driver.mls.codec import DecodeError, codec_of
from mls_driver.mls.keys import KeyType, PrivateKey


def _pkcs8(kind: KeyType, data: bytes) -> bytes:
    from cryptography.hazmat.primitives.serialization import load_der_private_key  # slow to load

    key = load_der_private_key(data, None)
    return key.private_bytes_raw() if hasattr(key, "private_bytes_raw") else b""


ENCODINGS: dict[str, Callable[[KeyType, bytes], bytes]] = {
    "raw": lambda kind, data: data,  # a NIST scalar may have any width
    "length-prefixed": lambda kind, data: codec_of(bytes).decode(data),
    "seed-then-public": lambda kind, data: data[: kind.size],
    "pkcs8": _pkcs8,
}


def load_key(
    kind: KeyType, data: bytes, public: bytes, encodings: Iterable[str] = ENCODINGS
) -> PrivateKey | None:
    """The private key of `public`, if `data` holds it in one of `encodings`."""
    for name in encodings if data else ():
        try:
            key = kind.private_key(ENCODINGS[name](kind, data))
        except (ValueError, TypeError, DecodeError, UnsupportedAlgorithm):
            continue
        if key.public == public:
            return key
    return None
