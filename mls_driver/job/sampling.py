"""The runs that `test` chooses from all that a script could have. The seed has no say in it.

The embedded client alone proves nothing, and few defects depend on the cipher suite. So each script
runs on the client's first suite, where three runs give it every role in both handshake modes. The
other suites, and each pair of clients, get the few scripts that together use every feature.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache
from itertools import cycle

from mls_driver.run.plan import Handshake
from mls_driver.script.model import Script, Step

# The keys of a step that say who does it and what to expect, and not what it does
_NO_FEATURES = ("index", "action", "actor", "label", "expect", "members", "by_value", "description")


@dataclass(frozen=True)
class Sample:
    script: Script
    suite: int
    handshake: Handshake
    actors: dict[str, str]


def with_partner(
    scripts: Sequence[Script],
    suites: Sequence[int],
    handshakes: Sequence[Handshake],
    client: str,
    partner: str,
) -> Iterator[Sample]:
    """`suites` are those that both have."""
    for script in scripts if suites else ():
        first, second = _modes(script, handshakes)
        yield _sample(script, suites[0], first, client, client)
        if len(script.actors) > 1:
            yield from _both_ways(script, suites[0], (second, second), client, partner)
        elif second != first:
            yield _sample(script, suites[0], second, client, client)
    for place, suite in enumerate(suites[1:]):
        for script in covering(scripts):
            modes = _modes(script, handshakes, place)
            yield from _both_ways(script, suite, modes, client, partner)


def alone(
    scripts: Sequence[Script],
    suites: Sequence[int],
    handshakes: Sequence[Handshake],
    client: str,
    has_others: bool,
) -> Iterator[Sample]:
    """For the suites that the partner lacks. If the client has no others, one gets every script."""
    for place, suite in enumerate(suites):
        for script in covering(scripts) if place or has_others else scripts:
            yield _sample(script, suite, _modes(script, handshakes, place)[0], client, client)


def between(
    scripts: Sequence[Script],
    pairs: Sequence[tuple[str, str, Sequence[int]]],
    handshakes: Sequence[Handshake],
) -> Iterator[Sample]:
    """Each pair comes with the suites that it shares. The pairs take turns at the other scripts."""
    shared = [script for script in scripts if len(script.actors) > 1]
    for_all = covering(shared)
    rest = [script for script in shared if script not in for_all]
    for place, (one, other, suites) in enumerate(pairs):
        for script in (*for_all, *rest[place :: len(pairs)]):
            yield from _both_ways(script, suites[0], _modes(script, handshakes, place), one, other)
        for suite, script in zip(suites[1:], cycle(for_all)):
            yield from _both_ways(script, suite, _modes(script, handshakes, place), one, other)


def _modes(
    script: Script, handshakes: Sequence[Handshake], turn: int = 0
) -> tuple[Handshake, Handshake]:
    """Which mode comes first depends on the script's name, so that a filter does not change it."""
    turn += sum(script.name.encode(errors="replace"))
    return handshakes[turn % len(handshakes)], handshakes[(turn + 1) % len(handshakes)]


def _both_ways(
    script: Script, suite: int, modes: tuple[Handshake, Handshake], one: str, other: str
) -> Iterator[Sample]:
    yield _sample(script, suite, modes[0], one, other)
    if len(script.actors) > 1:
        yield _sample(script, suite, modes[1], other, one)


def _sample(script: Script, suite: int, handshake: Handshake, *labels: str) -> Sample:
    """The clients take turns at the actors, in their order of appearance."""
    return Sample(script, suite, handshake, dict(zip(script.actors, cycle(labels), strict=False)))


def covering(scripts: Sequence[Script]) -> list[Script]:
    """A few cheap scripts that together use each action, key and type of proposal that any does."""
    features = [_features(script) for script in scripts]
    missing = set[str]().union(*features)
    chosen = []
    while missing:
        gains = [len(used & missing) / cost(s) for s, used in zip(scripts, features, strict=True)]
        chosen.append(gains.index(max(gains)))
        missing -= features[chosen[-1]]
    return [scripts[place] for place in sorted(chosen)]


def cost(script: Script) -> int:
    return len(script.steps) + 2 * len(script.actors)


@cache
def _features(script: Script) -> frozenset[str]:
    return frozenset(feature for step in script.steps for feature in _step_features(step))


def _step_features(step: Step) -> Iterator[str]:
    if step.expect.outcome in ("refuse", "either"):
        return  # it may never get as far as using them
    yield step.action
    yield from _keys_given(step)
    for proposal in filter(None, (*step.by_value, step.description)):
        yield f"proposal {proposal.proposal_type}"


def _keys_given(step: Step) -> Iterator[str]:
    for key in fields(step):
        if key.name not in _NO_FEATURES and getattr(step, key.name) != key.default:
            yield f"key {key.name}"
