"""What ties two runs together, and the choices that set their trees apart."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from mls_driver.diff.equality import Mismatch
from mls_driver.text import clipped

Identity = TypeVar("Identity", str, bytes)


class Mark(NamedTuple):
    """Where a pair of random values first appeared."""

    rank: int
    step: int


Choose = Callable[[str, str, str, str], None]
"""Takes note of a legitimate choice: its topic, its path, the old value and the new."""


class Relations:
    def __init__(self) -> None:
        self.step = 0
        # Keyed by 64-bit hash: the values of a large run would not fit in memory.
        self._marks: tuple[dict[int, Mark], dict[int, Mark]] = ({}, {})

    def mark(self, side: int, value: bytes) -> Mark | None:
        return self._marks[side].get(hash(value))

    def rank(self, side: int, value: bytes) -> float:
        """Paired values rank the same, in order of appearance. All others come last."""
        mark = self.mark(side, value)
        return mark.rank if mark else float("inf")

    def introduce(self, old: bytes, new: bytes) -> bool:
        """Pairs the values, unless either has been seen."""
        olds, news = self._marks
        if hash(old) in olds or hash(new) in news:
            return False
        olds[hash(old)] = news[hash(new)] = Mark(len(olds), self.step)
        return True

    def pair(self, path: str, old: bytes, new: bytes, same_size: bool = True) -> None:
        if bool(old) != bool(new) or (same_size and len(old) != len(new)):
            raise Mismatch(path, f"{len(old)} bytes", f"{len(new)} bytes")
        if old and not self.introduce(old, new) and self.mark(0, old) != self.mark(1, new):
            raise Mismatch(path, self._describe(0, old), self._describe(1, new))

    def _describe(self, side: int, value: bytes) -> str:
        mark = self.mark(side, value)
        origin = f"first seen at step {mark.step}" if mark else "not seen before"
        return f"{clipped(value.hex(), 16)}, {origin}"


class Trees:
    """How far a committer's choices have driven the ratchet trees of the two runs apart."""

    def __init__(self, choose: Choose) -> None:
        self._choose = choose
        self.sealed_commit = False  # the latest commit could not be looked into
        self.diverged = False  # parents, and the leaves of committers, may differ
        self.reseated = False  # Adds were put in another order, so members sit elsewhere
        self.seats: dict[int, int] = {}  # each old leaf index with its new one, at the latest move
        self._ever: set[tuple[int, int]] = set()  # the same for all epochs

    def path_chosen(self, path: str, old: str, new: str) -> None:
        self._choose("path", path, old, new)
        self.diverged = True

    def reseat(self) -> None:
        self.diverged = self.reseated = True

    def same_member(self, old: int, new: int) -> bool:
        """By leaf index. If no tree shows where the members went, any index may be right."""
        return old == new or (old, new) in self._ever or (self.reseated and not self._ever)

    def seating(
        self, path: str, old: Mapping[int, Identity], new: Mapping[int, Identity]
    ) -> dict[int, int] | None:
        """Each old leaf's index in the new tree, if the committer may have moved the members."""
        possible = self.reseated or (self.sealed_commit and old.keys() == new.keys())
        if old == new or not possible or sorted(old.values()) != sorted(new.values()):
            return None
        before, after = (sorted(side, key=side.__getitem__) for side in (old, new))
        seats = dict(zip(before, after, strict=True))
        moved = min(seat for seat in seats.items() if seat[0] != seat[1])
        self._choose("order", path, *(f"a member at leaf {index}" for index in moved))
        self.reseat()
        self.seats = seats
        self._ever.update(seats.items())
        return seats
