"""The calls of one run: it sends each, records it, adopts the ids in its reply, and frees them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from mls_driver.clients.base import Call, Client, Reply
from mls_driver.interface import CallError, Exchange, Rpc, pb, to_json
from mls_driver.interface.rpcs import FREE
from mls_driver.transcript.records import CallRecord
from mls_driver.transcript.repeats import share

_MAX_ERROR = 1000  # characters of a client's error text
_MOST_AHEAD = 8  # calls in flight

T = TypeVar("T")


def looking_ahead(items: Sequence[T], start: Callable[[T], bool]) -> Iterator[T]:
    """Each item, once `start` has had it and the next few. After a False, `start` gets no more."""
    started = 0
    for place, item in enumerate(items):
        while started < min(place + _MOST_AHEAD, len(items)):
            started = started + 1 if start(items[started]) else len(items)
        yield item


class Session:
    """`clients` are by actor, and `calls` by label. With `verbatim`, records hold the messages."""

    def __init__(
        self, clients: Mapping[str, Client], calls: Mapping[str, Call], verbatim: bool
    ) -> None:
        self._clients, self._calls, self._verbatim = clients, calls, verbatim
        self.ids: dict[tuple[str, str], int] = {}  # by actor and kind. Zero is a valid id.
        self._to_free: dict[str, dict[int, str]] = {label: {} for label in calls}
        self._records: list[CallRecord] = []
        self._requested: dict[str, Any] = {}  # each request field's last value in these records
        self._ahead: list[tuple[tuple[str, Rpc, Any], Reply]] = []
        self.overlaps_calls = any(client.overlaps_calls for client in set(clients.values()))

    def take_records(self) -> list[CallRecord]:
        """Of the calls since this was last asked."""
        records, self._records, self._requested = self._records, [], {}
        return records

    def send_ahead(self, actor: str, rpc: Rpc, request: Any) -> None:
        """Starts a call that `send` is about to be asked for, if its client allows that."""
        client = self._clients[actor]
        if client.overlaps_calls:
            self._ahead.append(((actor, rpc, request), client.send_ahead(rpc.name, request)))

    def send(self, actor: str, rpc: Rpc, request: Any, for_referee: bool = False) -> Exchange:
        exchange = self._exchange(actor, rpc, request)
        if self._verbatim or not for_referee:
            self._records.append(self._record(exchange, for_referee))
        return exchange

    def free(self) -> list[Exchange]:
        """Frees each id once, and returns the calls that broke down.

        This waits for the end of the run, since some servers go on using old states.
        """
        self._settle()
        broken = []
        for ids in self._to_free.values():
            requests = [(actor, pb.FreeRequest(state_id=id)) for id, actor in ids.items()]
            for actor, request in looking_ahead(requests, self._free_ahead):
                exchange = self.send(actor, FREE, request)
                if exchange.error and exchange.error.kind == "broken":
                    broken.append(exchange)  # a mere refusal means that it had dropped the id
                    break
            ids.clear()
        self._settle()
        return broken

    def _free_ahead(self, call: tuple[str, Any]) -> bool:
        self.send_ahead(call[0], FREE, call[1])
        return True

    def _settle(self) -> None:
        """Waits for the calls whose turn never came. They are not recorded, but may make ids."""
        while self._ahead:
            call, _ = self._ahead[0]
            self._exchange(*call)

    def _exchange(self, actor: str, rpc: Rpc, request: Any) -> Exchange:
        try:
            exchange = Exchange(actor, rpc, request, self._reply_to(actor, rpc, request)())
        except CallError as error:
            error.text = error.text[:_MAX_ERROR]
            exchange = Exchange(actor, rpc, request, error=error)
        self._adopt(exchange)
        return exchange

    def _reply_to(self, actor: str, rpc: Rpc, request: Any) -> Reply:
        for place, (call, reply) in enumerate(self._ahead):
            if call == (actor, rpc, request):
                del self._ahead[place]
                return reply
        return partial(self._calls[self._clients[actor].label], rpc.name, request)

    def _adopt(self, exchange: Exchange) -> None:
        client = self._clients[exchange.actor]
        if exchange.error:
            if exchange.error.kind == "broken":  # each call might wait out the time limit again
                self._to_free[client.label].clear()
            return
        for kind in exchange.rpc.ids:
            id = self.ids[exchange.actor, kind] = getattr(exchange.response, kind)
            # An in-process client's session ends with the run, and takes its states with it.
            if kind in client.profile.frees and (self._verbatim or not client.in_process):
                self._to_free[client.label][id] = exchange.actor

    def _record(self, exchange: Exchange, for_referee: bool) -> CallRecord:
        record = CallRecord(actor=exchange.actor, rpc=exchange.rpc.name)
        if self._verbatim:
            record["request"] = share(to_json(exchange.request), self._requested)
        if for_referee:
            record["probe"] = True
        if exchange.error:
            record["error"] = str(exchange.error)
        elif self._verbatim:
            record["response"] = to_json(exchange.response)
        return record
