"""One test vector, or an object inside it. Whatever goes wrong names the field."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from mls_driver.errors import InputError
from mls_driver.mls.environment import Environment
from mls_driver.mls.key_encodings import ENCODINGS, load_key
from mls_driver.mls.keys import CryptoError, KeyType, PrivateKey
from mls_driver.mls.numbering import Numbering, read_numbering, show_number
from mls_driver.mls.policy import MUSTS, Policy, Stuck, Violation
from mls_driver.mls.suites import ALL_SUITES, CipherSuite
from mls_driver.text import clipped

STRICT = Policy(MUSTS)
ENV = Environment(os.urandom, None, STRICT)  # with no clock, as vectors outlive their lifetimes


class Failure(Exception):
    """`refusal` is the error from `mls`, if the field holds something that a client refuses."""

    def __init__(self, field: str, problem: str, refusal: Exception | None = None) -> None:
        super().__init__(f"{field}: {problem}")
        self.field = field
        self.refusal = refusal


class Missing(Failure):
    def __init__(self, field: str) -> None:
        super().__init__(field, "missing")


class Mismatch(Failure):
    """A field does not hold the value that was computed for it."""

    def __init__(self, field: str, values: Any, key: str | int, computed: Any, given: Any) -> None:
        super().__init__(field, f"computed {_shown(computed)}, but the vector has {_shown(given)}")
        self._correction = values, key, computed.hex() if isinstance(computed, bytes) else computed

    def correct(self) -> None:
        """Puts the computed value into the vector."""
        values, key, value = self._correction
        values[key] = value


@dataclass
class VectorProgress:
    """How far one vector has been verified. All of its parts share this."""

    numbering: Numbering = field(default_factory=lambda: ALL_SUITES)
    checks: int = 0  # that it has passed
    lacks: dict[str, None] = field(default_factory=dict)  # fields, in order
    notes: dict[str, None] = field(default_factory=dict)


def _shown(value: Any) -> str:
    text = "null" if value is None else value.hex() if isinstance(value, bytes) else str(value)
    return clipped(text, 128) or "no bytes"


class Vector:
    """A JSON object or list. Its keys are names or positions."""

    def __init__(self, values: Any, path: str = "", progress: VectorProgress | None = None) -> None:
        self._values = values
        self._path = path
        self.progress = progress or VectorProgress()

    def path(self, key: str | int) -> str:
        return f"{self._path}[{key}]" if isinstance(key, int) else f"{self._path}.{key}".lstrip(".")

    def require(self, key: str | int, holds: object, problem: str) -> None:
        if not holds:
            raise Failure(self.path(key), problem)

    def confirm(self, key: str | int, holds: object, problem: str) -> None:
        """As `require`, for a check that is worth making even if the vector allows no other."""
        self.require(key, holds, problem)
        self.progress.checks += 1

    @contextmanager
    def part(self) -> Iterator[None]:
        """Checks that are left out, from the first field that they need and the vector lacks."""
        try:
            yield
        except Missing as missing:
            self.progress.lacks[missing.field] = None

    def has(self, key: str) -> bool:
        """Whether the field is there. If not, the vector is said to lack it."""
        if self.is_null(key):
            self.progress.lacks[self.path(key)] = None
        return not self.is_null(key)

    @contextmanager
    def using(self, key: str | int) -> Iterator[None]:
        """Any refusal by `mls` is a failure of this field."""
        try:
            yield
        except (Violation, Stuck, CryptoError) as error:
            raise Failure(self.path(key), str(error), error) from None

    def is_null(self, key: str | int) -> bool:
        return (isinstance(key, str) and key not in self._values) or self._values[key] is None

    def _get(self, key: str | int, kind: type, wanted: str) -> Any:
        if isinstance(key, str) and self.is_null(key):
            raise Missing(self.path(key))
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

    def flag(self, key: str) -> bool:
        return bool(self._get(key, bool, "true or false"))

    def number(self, key: str | int, bits: int = 32) -> int:
        number: int = self._get(key, int, "an integer")
        self.require(key, 0 <= number < 1 << bits, f"expected a uint{bits}")
        return number

    def child(self, key: str | int) -> "Vector":
        return Vector(self._get(key, dict, "an object"), self.path(key), self.progress)

    def items(self, key: str | int, length: int | None = None) -> "Vector":
        values = self._get(key, list, "a list")
        problem = f"expected {length} items, found {len(values)}"
        self.require(key, length in (None, len(values)), problem)
        return Vector(values, self.path(key), self.progress)

    def __len__(self) -> int:
        return len(self._values)

    def children(self, key: str | int) -> list["Vector"]:
        items = self.items(key)
        return [items.child(index) for index in range(len(items))]

    @property
    def suite(self) -> CipherSuite:
        """A vector with a vendor's own number may say what it stands for."""
        code, numbering = self.number("cipher_suite", 16), self.progress.numbering
        if not self.is_null("cipher_suite_parts"):
            try:
                entry = {str(code): self._values["cipher_suite_parts"]}
                numbering = read_numbering(entry, self.path("cipher_suite_parts"))
            except InputError as error:
                place, _, problem = str(error).partition(": ")
                raise Failure(place, problem) from None
        problem = f"cannot verify suite {code} ({show_number(code)}); --profile names its vendor"
        self.require("cipher_suite", code in numbering, problem)
        return numbering[code]

    def length(self, key: str, suite: CipherSuite) -> int:
        """The length of an output of the KDF."""
        length = self.number(key)
        self.require(key, length <= 255 * suite.hash_size, "more than the KDF can give")
        return length

    def private_key(self, key: str, kind: KeyType, public: bytes | None = None) -> PrivateKey:
        """With its public key to tell them apart, it may be in any form that a profile can name."""
        data = self.hex(key)
        for form in ENCODINGS:
            if public is not None and (private := load_key(kind, data, public, [form])):
                if form != "raw":
                    note = f"{key} is in the form {form}, where other verifiers expect raw"
                    self.progress.notes[note] = None
                return private
        with self.using(key):
            private = kind.private_key(data)
        self.require(key, public is None, "does not go with the public key")
        return private

    def expect(self, key: str | int, computed: bytes | int | list[int] | None) -> None:
        """If the vector has this field, it has to hold this value."""
        if isinstance(key, str) and not self.has(key):
            return
        given: Any
        if computed is None:
            given = None if self.is_null(key) else self._values[key]
        elif isinstance(computed, list):
            items = self.items(key)
            given = [items.number(index) for index in range(len(items))]
        else:
            given = self.hex(key) if isinstance(computed, bytes) else self.number(key, 64)
        if given != computed:
            raise Mismatch(self.path(key), self._values, key, computed, given)
        self.progress.checks += 1
