"""Noticing when a server gives out an id that is still in use.

Some servers cut their ids from a hash, down to 27 bits. In a long job two of them collide now and
then, and a run would fail through no fault of anyone's MLS.
"""

import threading
from collections.abc import Callable
from typing import Any

_KINDS = ("state_id", "transaction_id", "reinit_id")

Holder = Callable[[], None]
"""Stands for one session, and is called when one of its ids collides."""


class LiveIds:
    """The ids that the sessions on one server hold."""

    def __init__(self) -> None:
        self._holders: dict[tuple[str, int], Holder] = {}
        self._lock = threading.Lock()

    def note(self, holder: Holder, request: Any, response: Any) -> None:
        for kind in _KINDS:
            id = getattr(response, kind, None)
            if id is None or any(id == getattr(request, given, None) for given in _KINDS):
                continue
            with self._lock:
                earlier = self._holders.get((kind, id))
                self._holders[kind, id] = holder
            if earlier:
                earlier()
                holder()

    def free(self, id: int) -> None:
        """Call before Free is sent, since the server may reissue the id at once."""
        with self._lock:
            for kind in _KINDS:
                self._holders.pop((kind, id), None)

    def leave(self, holder: Holder) -> None:
        with self._lock:
            self._holders = {key: held for key, held in self._holders.items() if held is not holder}
