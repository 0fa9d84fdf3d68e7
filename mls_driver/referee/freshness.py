"""The rules that bind a sender alone: values that must be new, and lifetimes that must be current.

No receiver can check these, since each needs the sender's other packets or its clock.
"""

from collections import defaultdict

from mls_driver.mls import rules
from mls_driver.mls.environment import Environment
from mls_driver.mls.extensions import extension_content
from mls_driver.mls.key_schedule import EpochSecrets, joiner_secret
from mls_driver.mls.messages import GroupInfo, PreSharedKey, Proposal
from mls_driver.mls.nodes import KeyPackage, LeafNode
from mls_driver.mls.registry import ExtensionType
from mls_driver.mls.suites import CipherSuite

# Seconds by which a server's clock may differ from ours. Local time, taken for UTC, is further off.
CLOCK_SKEW = 1800
_FAR_FUTURE = 10**11  # the year 5138 in seconds, and 1973 in milliseconds
# Random reuse guards do repeat in a long run. Among this few, that is a chance of 2 in a billion.
_EARLY_GUARDS = 4


class Freshness:
    """Of one run. `client` is the label of the client that made the value."""

    def __init__(self, env: Environment) -> None:
        self._policy, self._now = env.policy, env.now
        self._nonces: set[tuple[str, bytes]] = set()
        self._init_keys: set[bytes] = set()
        self._early_guards: dict[str, list[bytes]] = defaultdict(list)
        self._last_guards: dict[str, tuple[bytes, ...]] = defaultdict(tuple)
        self._predictable: set[str] = set()

    def check_key_package(self, package: KeyPackage) -> None:
        if package.init_key in self._init_keys:
            self._policy.broken(rules.INIT_KEY_UNIQUE, "key_package.init_key")
        self._init_keys.add(package.init_key)
        self.check_lifetime(package.leaf_node, "key_package.leaf_node")

    def check_lifetime(self, leaf: LeafNode, field: str) -> None:
        """Of a leaf that was just made. A recording does not say when that was."""
        if leaf.lifetime is None or not self._policy.verify:
            return
        start, end = leaf.lifetime.not_before, leaf.lifetime.not_after
        now = self._now() if self._now else None
        is_off = now is not None and not start - CLOCK_SKEW <= now <= end + CLOCK_SKEW
        if start > end or start >= _FAR_FUTURE or is_off:
            found = f"{start} to {end}"
            if start // 1000 < _FAR_FUTURE <= start:
                found += ", which looks like milliseconds"
            expected = "seconds since 1970, around the present"
            self._policy.broken(rules.LIFETIME_SENT, f"{field}.lifetime", expected, found)

    def check_proposal(self, client: str, proposal: Proposal) -> None:
        if isinstance(proposal, PreSharedKey) and self._policy.verify:
            nonce = proposal.psk.psk_nonce
            if (client, nonce) in self._nonces:
                self._policy.broken(rules.PSK_NONCE_FRESH, "psk.psk_nonce", "a new one", nonce)
            self._nonces.add((client, nonce))

    def is_first_bad_guard(self, client: str, actor: str, guard: bytes) -> bool:
        """Whether this reuse guard is the one that shows the client's guards not to be random."""
        if not self._policy.verify or client in self._predictable:
            return False
        early, last = self._early_guards[client], self._last_guards[actor]
        self._last_guards[actor] = (*last[-1:], guard)
        predictable = last == (guard, guard)
        if len(early) < _EARLY_GUARDS:
            predictable = predictable or guard in early or not any(guard)
            early.append(guard)
            predictable = predictable or (len(early) == _EARLY_GUARDS and _is_counter(early))
        if predictable:
            self._predictable.add(client)
        return predictable


def is_derived_from_zeros(suite: CipherSuite, info: GroupInfo) -> bool:
    """Whether a new group's secrets follow from zeros, at any stage of the key schedule."""
    zeros, context = bytes(suite.hash_size), info.group_context
    joiners = (zeros, joiner_secret(suite, zeros, zeros, context))
    guesses = [EpochSecrets.from_joiner(suite, joiner, zeros, context) for joiner in joiners]
    guesses.append(EpochSecrets(suite, zeros))
    if info.confirmation_tag:
        return any(guess.confirmation_tag(context) == info.confirmation_tag for guess in guesses)
    content = extension_content(info.extensions, ExtensionType.EXTERNAL_PUB)
    return bool(content) and any(g.external_key.public == content.external_pub for g in guesses)


def _is_counter(guards: list[bytes]) -> bool:
    """Whether they differ in only their first two or their last two bytes."""
    return len({guard[:2] for guard in guards}) == 1 or len({guard[2:] for guard in guards}) == 1
