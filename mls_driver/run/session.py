"""The calls of one run: it sends each, records it, adopts the ids in its reply, and frees them."""

from collections.abc import Mapping
from typing import Any

from mls_driver.clients.base import Call, Client
from mls_driver.interface import CallError, Exchange, Rpc, pb, to_json
from mls_driver.interface.rpcs import FREE
from mls_driver.transcript.records import CallRecord
from mls_driver.transcript.repeats import share

_MAX_ERROR = 1000  # characters of a client's error text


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

    def take_records(self) -> list[CallRecord]:
        """Of the calls since this was last asked."""
        records, self._records, self._requested = self._records, [], {}
        return records

    def send(self, actor: str, rpc: Rpc, request: Any, for_referee: bool = False) -> Exchange:
        try:
            response = self._calls[self._clients[actor].label](rpc.name, request)
            exchange = Exchange(actor, rpc, request, response)
        except CallError as error:
            error.text = error.text[:_MAX_ERROR]
            exchange = Exchange(actor, rpc, request, error=error)
        self._adopt(exchange)
        if self._verbatim or not for_referee:
            self._records.append(self._record(exchange, for_referee))
        return exchange

    def free(self) -> list[Exchange]:
        """Frees each id once, and returns the calls that broke down.

        This waits for the end of the run, since some servers go on using old states.
        """
        broken = []
        for ids in self._to_free.values():
            while ids:
                id = next(iter(ids))
                exchange = self.send(ids.pop(id), FREE, pb.FreeRequest(state_id=id))
                if exchange.error and exchange.error.kind == "broken":
                    broken.append(exchange)  # a mere refusal means that it had dropped the id
        return broken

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
