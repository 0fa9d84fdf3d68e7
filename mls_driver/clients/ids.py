"""Noticing when a server gives one run an id that another run still holds.

Some servers cut their ids from a hash, down to 27 bits. In a long job two of them collide now and
then, and a run would fail through no fault of anyone's MLS.
"""

import math
import time
from functools import cache
from typing import Any

_KINDS = ("state_id", "transaction_id", "reinit_id")


@cache
def _kinds_in(descriptor: Any) -> list[str]:
    """Asking a message for a field that it lacks is slow."""
    return [kind for kind in _KINDS if kind in descriptor.fields_by_name]


class IdLog:
    """When one run held each id of one server. The clock is the same in every process."""

    def __init__(self) -> None:
        self._held: dict[tuple[str, int], tuple[float, float]] = {}

    def note(self, request: Any, response: Any) -> None:
        for kind in _kinds_in(response.DESCRIPTOR):
            id = getattr(response, kind)
            if id not in [getattr(request, given) for given in _kinds_in(request.DESCRIPTOR)]:
                self._held[kind, id] = time.monotonic(), math.inf

    def free(self, id: int) -> None:
        """Call before Free is sent, since the server may reissue the id at once."""
        for kind in _KINDS:
            if (kind, id) in self._held:
                self._release((kind, id))

    def close(self) -> None:
        for key in self._held:
            self._release(key)

    def collides_with(self, other: "IdLog") -> bool:
        for key in self._held.keys() & other._held.keys():
            (began, ended), (other_began, other_ended) = self._held[key], other._held[key]
            if began < other_ended and other_began < ended:
                return True
        return False

    def _release(self, key: tuple[str, int]) -> None:
        began, ended = self._held[key]
        self._held[key] = began, min(ended, time.monotonic())
