"""Mistakes that a client may have made in a label. One that gives its value shows the cause."""

from collections.abc import Iterator
from dataclasses import dataclass
from string import ascii_lowercase, digits

from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

from mls_driver.mls.codec import opaque
from mls_driver.mls.hpke import KDFS
from mls_driver.mls.suites import CipherSuite

PREFIX = b"MLS 1.0 "
PREFIXES = (b"", b"mls10 ", b"MLS 1.0", b"MLS 1.0  ", b"mls 1.0 ", b"MLS1.0 ", PREFIX * 2)

# The RFC's labels, and the names of the values, which are easily taken for them.
_WORDS = (
    *("joiner", "welcome", "epoch", "init", "sender data", "encryption", "exporter", "external"),
    *("confirm", "membership", "resumption", "authentication", "path", "node", "derived psk"),
    *("tree", "secret", "key", "nonce", "handshake", "application", "exported", "export", "psk"),
    *("confirmation", "confirmation key", "authenticator", "epoch authenticator", "member", "app"),
    *("membership key", "resumption psk", "commit", "sender", "encrypt", "auth", ""),
)


@dataclass(frozen=True)
class Labelled:
    """The labelled operations of section 8, with at most one mistake."""

    suite: CipherSuite
    wrong: tuple[bytes, bytes] | None = None  # a label, and what stands for it
    prefix: bytes = PREFIX

    def label(self, label: bytes) -> bytes:
        if self.wrong and label == self.wrong[0]:
            label = self.wrong[1]
        return opaque(self.prefix + label)

    def expand(self, secret: bytes, label: bytes, context: bytes = b"", length: int = -1) -> bytes:
        """ExpandWithLabel or, with the defaults, DeriveSecret."""
        length = self.suite.hash_size if length < 0 else length
        info = length.to_bytes(2) + self.label(label) + opaque(context)
        return HKDFExpand(KDFS[self.suite.parts.kdf].hash, length, info).derive(secret)


def misspellings(label: bytes, thorough: bool) -> list[bytes]:
    """The likely ones or, if `thorough`, also every one that is a single character away."""
    text = label.decode()
    found = [*_likely(text), *(_one_character(text) if thorough else ())]
    return [word.encode() for word in dict.fromkeys(found) if word != text]


def _likely(text: str) -> Iterator[str]:
    for word in (text, f"{text} secret", f"{text} key", *_WORDS):
        yield from (word, word.replace(" ", "_"))
    yield from (text.replace(" ", ""), text.replace(" ", "-"), f" {text}", f"{text} ", f"{text}s")
    yield from (text.upper(), text.lower(), text.title(), text.capitalize(), f"{text}\0")
    for i in range(len(text)):
        yield text[:i] + text[i + 1 :]
        yield text[: i + 1] + text[i:]
        yield text[:i] + text[i : i + 2][::-1] + text[i + 2 :]


def _one_character(text: str) -> Iterator[str]:
    for i in range(len(text) + 1):
        for character in ascii_lowercase + digits + " _-." + text[i : i + 1].swapcase():
            yield text[:i] + character + text[i:]
            yield text[:i] + character + text[i + 1 :]
