"""The systematic tour of valid behaviour, as a list of walks. It is the same for every seed."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal

from mls_driver.builtin.choices import CHOICES, ORDINARY, drawn
from mls_driver.explore import features, trees
from mls_driver.explore.sequences import sequences
from mls_driver.explore.trees import Moves
from mls_driver.explore.walk import Walk

_HANDSHAKES: tuple[Literal["public", "private"], ...] = ("public", "private")
_CHOICES = {
    "choices": frozenset(ORDINARY),
    "special-choices": frozenset(CHOICES).difference(ORDINARY),
    "values-first": frozenset({"values-first"}),
    "stricter": frozenset[str](),
}


def topics(thorough: bool) -> dict[str, Iterable[Moves]]:
    return {
        # Twice over gives each side both handshake modes.
        "choices": [features.story()] * 2,
        "special-choices": [features.story()] * 2,
        "seats": trees.seats(thorough),
        "stages": [] if thorough else trees.other_stages(),
        "large": trees.large_trees(thorough),
        "messages": trees.messages(thorough),
        "late": trees.late_messages(thorough),
        "removals": trees.removals(thorough),
        "proposers": trees.proposers(thorough),
        "external-trees": trees.external_trees(thorough),
        "reinit": trees.resumed("reinit", thorough),
        "branch": trees.resumed("branch", thorough),
        "pairs": features.pairs(mixed=False),
        "references-first": features.pairs(mixed=True),
        "values-first": features.pairs(mixed=True),
        "returns": features.returns(),
        "races": features.races(),
        "waiting": features.waiting(),
        "sequences": sequences(),
        "outsiders": features.outsiders(),
        "requirements": features.requirements(),
        "stricter": [features.stricter_requirements()],
        "psks": features.psks(),
        "parameters": [features.new_parameters()],
        "sizes": [features.sizes()],
    }


@cache
def walks(thorough: bool = False) -> list[Walk]:
    return [walk for topic, lists in topics(thorough).items() for walk in _walks(topic, lists)]


def _walks(topic: str, lists: Iterable[Moves]) -> Iterator[Walk]:
    for number, moves in enumerate(lists, 1):
        for tested in _sides(topic, number):
            name = f"{topic}-{number}{'ab'[tested]}"
            handshake = _HANDSHAKES[(number + tested) % 2]
            yield Walk(name, topic, tuple(moves), tested, handshake, _choices(topic, name))


def _sides(topic: str, number: int) -> tuple[int, ...]:
    """As a rule a list of moves is played twice, so that the client has every seat and role."""
    if topic == "stages":  # a second time would take a fifth of the tour's time
        return (number // 2 % 2,)
    return (0,) if topic in ("stricter", "sequences") else (0, 1)


def _choices(topic: str, name: str) -> frozenset[str]:
    """What the partner varies. It does not depend on the seed, so that a baseline holds."""
    if topic in _CHOICES:
        return _CHOICES[topic]
    # These would change the order that a walk is about, or give a reason to refuse a late message.
    unwanted = {"proposal-order"} if topic in ("pairs", "references-first", "returns") else set()
    if topic == "late":
        unwanted = {"signature-key-in-update", "signature-key-in-path"}
    return drawn(name) - unwanted
