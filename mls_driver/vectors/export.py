"""Passive-client vectors from the runs that passed, as many as fit in a given size."""

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from mls_driver.mls.numbering import Numbering
from mls_driver.transcript.recorded import RecordedRun
from mls_driver.transcript.records import Record
from mls_driver.vectors.passive import REMOVES, environment, follow
from mls_driver.vectors.vector import Failure, Vector
from mls_driver.vectors.views import Views

TOO_MANY = "vectors beyond --max-size"
_KEY_BYTES = 32  # what JSON adds to a value, at most: its name, quotes and punctuation


class _Candidate(NamedTuple):
    """The least sorts first, and is the first to be dropped."""

    is_new: bool  # it has a Welcome or a commit that no earlier vector of its run has
    room: int  # minus the bytes that its run takes up to and with it
    position: int  # minus its place in the recording
    size: int
    vector: Record


class Exporter:
    """Makes a vector for each join by a Welcome, until the actor proposes, commits or leaves.

    Every joiner of a large group repeats its Welcome and its commits. So when the vectors do not
    all fit, repeats go first, and then the runs share the room evenly.
    """

    def __init__(self, max_size: int) -> None:
        self.left_out: Counter[str] = Counter()  # by reason
        self._room = max_size
        self._kept: list[_Candidate] = []
        self._positions = count(0, -1)

    def add(self, recorded: RecordedRun, numbering: Numbering) -> None:
        if recorded.result["verdict"] != "pass":
            self.left_out["runs that did not pass"] += 1
            return
        views, vectors = Views(numbering, self.left_out), []
        for call in (call for step in recorded.steps for call in step["calls"]):
            if "request" not in call:
                self.left_out["runs recorded without --rpc"] += 1
                return
            vectors += list(views.take(call))
        vectors += map(views.view, views.following)
        name = {"description": f"{recorded.run['config']}/{recorded.run['script']}"}
        self._offer([(next(self._positions), name | vector) for vector in vectors])

    def _offer(self, vectors: list[tuple[int, Record]]) -> None:
        seen: set[str] = set()
        taken: Counter[bool] = Counter()
        for position, vector in sorted(vectors, key=lambda item: -len(item[1]["epochs"])):
            packets = {vector["welcome"], *(epoch["commit"] for epoch in vector["epochs"])}
            is_new, size = not packets <= seen, _size(vector)
            seen |= packets
            taken[is_new] += size
            heapq.heappush(self._kept, _Candidate(is_new, -taken[is_new], position, size, vector))
            self._room -= size
            while self._room < 0:
                self._room += heapq.heappop(self._kept).size
                self.left_out[TOO_MANY] += 1

    def vectors(self) -> Iterator[Record]:
        """In the order of the recording. Each is replayed before it is given out."""
        for candidate in sorted(self._kept, key=lambda kept: -kept.position):
            yield from self._replayed(candidate.vector)

    def _replayed(self, values: Record) -> Iterator[Record]:
        """The vector, as far as a passive client can follow: not into its own removal."""
        vector, reached = Vector(values), -1
        try:
            for _ in follow(vector, environment(vector)):
                reached += 1
        except Failure as failure:
            if reached < 0:
                self.left_out["joins that do not verify"] += 1
                return
            if not str(failure).endswith(REMOVES):
                self.left_out["commits that a passive client cannot follow"] += 1
        yield values | {"epochs": values["epochs"][:reached]}


def _size(value: object) -> int:
    """No less than its length as JSON, without writing it."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return sum(_KEY_BYTES + _size(item) for item in items) + 4
    return len(str(value)) + 4
