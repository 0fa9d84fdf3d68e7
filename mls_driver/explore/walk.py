"""A list of moves with all that it takes to run them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from mls_driver.explore.moves import NAMES, SIGNERS, Move, side
from mls_driver.explore.world import World
from mls_driver.script.load import load_shorthand
from mls_driver.script.model import Script
from mls_driver.script.values import Json

CONFIG = "tour"


def inline_script(name: str, steps: Sequence[Json]) -> Script:
    """A checked script that carries its own text, so that `run -e` repeats it with no file."""
    text = json.dumps({f"{CONFIG}/{name}": steps}, separators=(",", ":"))
    return load_shorthand(text)


@dataclass(frozen=True)
class Walk:
    """One part of the tour. The client under test plays one side, and its partner the other."""

    name: str
    topic: str
    moves: tuple[Move, ...]
    tested: int  # the client's side
    handshake: Literal["public", "private"]
    choices: frozenset[str] = frozenset()  # the partner's

    @property
    def tags(self) -> tuple[str, ...]:
        return CONFIG, self.topic

    @property
    def cost(self) -> int:
        """A rough measure of its calls."""
        return 10 * len(self.moves)

    def script(self) -> Script:
        return inline_script(self.name, World(self.moves).steps)

    def cast(self, client: str, partner: str) -> Mapping[str, str]:
        """A label for each name that the walk, or a shorter form of it, may use."""
        padded = (change.target for move in self.moves for change in move.changes if change.target)
        names = (*NAMES, *SIGNERS, *padded)
        return {name: client if side(name) == self.tested else partner for name in names}
