"""The systematic tour of valid behaviour, as a list of walks. It is the same for every seed."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal

from mls_driver.explore import features, trees
from mls_driver.explore.trees import Moves
from mls_driver.explore.walk import Walk

_HANDSHAKES: tuple[Literal["public", "private"], ...] = ("public", "private")


def topics(thorough: bool) -> dict[str, Iterable[Moves]]:
    return {
        "choices": [features.story()],
        "shapes": trees.shapes(thorough),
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
        "returns": features.returns(),
        "races": features.races(),
        "waiting": features.waiting(),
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
    """Each list of moves is played twice, so that the client has every seat and every role."""
    for number, moves in enumerate(lists, 1):
        for tested in (0,) if topic == "stricter" else (0, 1):
            name = f"{topic}-{number}{'ab'[tested]}"
            yield Walk(name, topic, tuple(moves), tested, _HANDSHAKES[(number + tested) % 2])
