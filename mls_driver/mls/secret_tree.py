"""The secret tree and its ratchets (section 9)."""

from collections.abc import Mapping
from typing import NamedTuple

from mls_driver.mls import rules, tree_math
from mls_driver.mls.policy import Policy, Violation
from mls_driver.mls.registry import ContentType
from mls_driver.mls.suites import CipherSuite

MAX_FORWARD = 10_000  # generations that one message may skip (section 15.3)


class _Ratchet(NamedTuple):
    generation: int
    secret: bytes
    skipped: Mapping[int, bytes]  # the ratchet secrets of generations passed over


class SecretTree:
    """Taking a key changes the tree, so work on a `copy` that a refusal can throw away."""

    def __init__(self, suite: CipherSuite, encryption_secret: bytes, n_leaves: int) -> None:
        self.suite = suite
        self.n_leaves = n_leaves
        self._encryption_secret = encryption_secret
        self._ratchets: dict[tuple[int, bytes], _Ratchet] = {}

    def copy(self) -> "SecretTree":
        other = SecretTree(self.suite, self._encryption_secret, self.n_leaves)
        other._ratchets = self._ratchets.copy()
        return other

    def _start(self, leaf_index: int, label: bytes) -> _Ratchet:
        if leaf_index >= self.n_leaves:
            raise Violation(rules.SENDER_LEAF, "leaf_index", f"below {self.n_leaves}", leaf_index)
        suite, secret = self.suite, self._encryption_secret
        for height in reversed(range(tree_math.level(tree_math.root(self.n_leaves)))):
            side = b"right" if leaf_index >> height & 1 else b"left"
            secret = suite.expand_with_label(secret, b"tree", side, suite.hash_size)
        return _Ratchet(0, suite.derive_secret(secret, label), {})

    def next_generation(self, leaf_index: int, content_type: int) -> int:
        ratchet = self._ratchets.get((leaf_index, _label(content_type)))
        return ratchet.generation if ratchet else 0

    def take(
        self, leaf_index: int, content_type: int, generation: int, policy: Policy
    ) -> tuple[bytes, bytes]:
        """The key and nonce of this generation, which cannot be taken again."""
        suite, name = self.suite, (leaf_index, _label(content_type))
        at, secret, skipped = self._ratchets.get(name) or self._start(*name)
        if generation in skipped:
            skipped = dict(skipped)
            wanted = skipped.pop(generation)
            self._ratchets[name] = _Ratchet(at, secret, skipped)
            return suite.key_and_nonce(wanted, generation.to_bytes(4))
        if generation < at:
            policy.broken(rules.KEY_REUSE, "sender_data.generation", found=f"{generation} again")
            afresh = SecretTree(suite, self._encryption_secret, self.n_leaves)
            return afresh.take(leaf_index, content_type, generation, policy)
        if generation > at + MAX_FORWARD:
            limit = f"at most {at + MAX_FORWARD}"
            raise Violation(rules.GENERATION, "sender_data.generation", limit, generation)
        passed = {}
        for step in range(at, generation + 1):
            passed[step] = secret
            secret = suite.derive_tree_secret(secret, b"secret", step, suite.hash_size)
        wanted = passed.pop(generation)
        skipped = {**skipped, **passed} if passed else skipped
        self._ratchets[name] = _Ratchet(generation + 1, secret, skipped)
        return suite.key_and_nonce(wanted, generation.to_bytes(4))


def _label(content_type: int) -> bytes:
    return b"application" if content_type == ContentType.APPLICATION else b"handshake"
