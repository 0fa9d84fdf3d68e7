"""One test vector, or an object inside it. Whatever goes wrong names the field."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mls_driver.mls.environment import Environment
from mls_driver.mls.keys import CryptoError, KeyType, PrivateKey
from mls_driver.mls.policy import MUSTS, Policy, Stuck, Violation
from mls_driver.mls.suites import SUITES, CipherSuite

STRICT = Policy(MUSTS)
ENV = Environment(os.urandom, None, STRICT)  # with no clock, as vectors outlive their lifetimes


class Failure(Exception):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")


def _shown(value: Any) -> str:
    text = "null" if value is None else value.hex() if isinstance(value, bytes) else str(value)
    return text[:128] + "..." * (len(text) > 128) or "no bytes"


class Vector:
    """A JSON object or list. Its keys are names or positions."""

    def __init__(self, values: Any, path: str = "") -> None:
        self._values = values
        self._path = path

    def path(self, key: str | int) -> str:
        return f"{self._path}[{key}]" if isinstance(key, int) else f"{self._path}.{key}".lstrip(".")

    def require(self, key: str | int, holds: object, problem: str) -> None:
        if not holds:
            raise Failure(self.path(key), problem)

    @contextmanager
    def using(self, key: str | int) -> Iterator[None]:
        """Lays any refusal by `mls` at the door of this field."""
        try:
            yield
        except (Violation, Stuck, CryptoError) as error:
            raise Failure(self.path(key), str(error)) from None

    def is_null(self, key: str | int) -> bool:
        return (isinstance(key, str) and key not in self._values) or self._values[key] is None

    def _get(self, key: str | int, kind: type, wanted: str) -> Any:
        self.require(key, not self.is_null(key), "missing")
        self.require(key, type(self._values[key]) is kind, f"expected {wanted}")
        return self._values[key]

    def hex(self, key: str | int) -> bytes:
        try:
            return bytes.fromhex(self._get(key, str, "bytes in hex"))
        except ValueError:
            raise Failure(self.path(key), "expected bytes in hex") from None

    def text(self, key: str) -> bytes:
        text: str = self._get(key, str, "a string")
        return text.encode(errors="surrogatepass")

    def number(self, key: str | int, bits: int = 32) -> int:
        number: int = self._get(key, int, "an integer")
        self.require(key, 0 <= number < 1 << bits, f"expected a uint{bits}")
        return number

    def child(self, key: str | int) -> "Vector":
        return Vector(self._get(key, dict, "an object"), self.path(key))

    def items(self, key: str | int, length: int | None = None) -> "Vector":
        values = self._get(key, list, "a list")
        problem = f"expected {length} items, found {len(values)}"
        self.require(key, length in (None, len(values)), problem)
        return Vector(values, self.path(key))

    def __len__(self) -> int:
        return len(self._values)

    def children(self, key: str | int) -> list["Vector"]:
        items = self.items(key)
        return [items.child(index) for index in range(len(items))]

    @property
    def suite(self) -> CipherSuite:
        code = self.number("cipher_suite", 16)
        self.require("cipher_suite", code in SUITES, f"cannot verify suite {code}, only 1 to 7")
        return SUITES[code]

    def length(self, key: str, suite: CipherSuite) -> int:
        """The length of an output of the KDF."""
        length = self.number(key)
        self.require(key, length <= 255 * suite.hash_size, "more than the KDF can give")
        return length

    def private_key(self, key: str, kind: KeyType, public: bytes | None = None) -> PrivateKey:
        with self.using(key):
            private = kind.private_key(self.hex(key))
        self.require(key, public in (None, private.public), "does not go with the public key")
        return private

    def expect(self, key: str | int, computed: bytes | int | list[int] | None) -> None:
        """The vector has to hold this value here."""
        given: Any
        if computed is None:
            given = None if self.is_null(key) else self._values[key]
        elif isinstance(computed, list):
            items = self.items(key)
            given = [items.number(index) for index in range(len(items))]
        else:
            given = self.hex(key) if isinstance(computed, bytes) else self.number(key, 64)
        if given != computed:
            problem = f"computed {_shown(computed)}, but the vector has {_shown(given)}"
            raise Failure(self.path(key), problem)
