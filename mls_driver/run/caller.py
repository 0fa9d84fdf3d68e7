"""Takes each call of a run past the referee, and keeps the evidence."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, NoReturn

from mls_driver.clients.base import Client
from mls_driver.clients.suites import shared_numbering
from mls_driver.interface import Exchange, Rpc, pb
from mls_driver.interface.rpcs import CREATE_GROUP, GROUP_INFO, StateChange
from mls_driver.referee.narrowing.calls import ends_follow_ups, follow_up_request
from mls_driver.referee.referee import Purpose, Referee, before_call
from mls_driver.referee.view import EpochView
from mls_driver.run.session import Session, looking_ahead
from mls_driver.transcript.records import Note, Opened, PacketAtIssue
from mls_driver.verdict.decide import weigh
from mls_driver.verdict.evidence import EmptyValue, Evidence, Expected, ScriptFault
from mls_driver.verdict.obligation import Duty
from mls_driver.verdict.result import Facts, Result


class Ended(Exception):
    """The run cannot go on. `exchange` is the call whose response ended it, if one did."""

    def __init__(self, exchange: Exchange | None = None) -> None:
        self.exchange = exchange


class Declined(Exception):
    """A call gave no result, and the run goes on."""


class NextCall(NamedTuple):
    """A call that an action is about to make."""

    actor: str
    rpc: Rpc
    request: Callable[[], Any]  # it is built late, since a thousand may each hold one Welcome


@dataclass
class StepLog:
    index: int | None = None  # None outside any step
    notes: list[Note] = field(default_factory=list)
    opened: dict[str, Opened] = field(default_factory=dict)
    observed: dict[str, str] = field(default_factory=dict)
    at_issue: dict[str, PacketAtIssue] = field(default_factory=dict)


class Caller:
    def __init__(
        self, clients: Mapping[str, Client], session: Session, facts: Facts, checking: bool
    ) -> None:
        self.clients = clients  # by actor
        self.session = session
        encodings = {client.label: client.profile.key_encodings for client in clients.values()}
        suites = shared_numbering(set(clients.values()))
        self._referee = Referee(facts.labels, suites, encodings, checking, lambda: int(time.time()))
        self._facts, self._checking = facts, checking
        self.view = self._referee.view
        self.evidence: list[Evidence] = []
        self.log = StepLog()
        self.all_answered = True  # no call was refused, or left unmade, against the script
        self._shortfalls: set[str] = set()

    def id(self, actor: str, kind: str = "state_id") -> int:
        if (actor, kind) not in self.session.ids:  # an earlier step was refused, as it might be
            lacked = kind.replace("_", " ")
            self.end(ScriptFault(message=f"the script uses {actor}, who has no {lacked}"))
        return self.session.ids[actor, kind]

    def epoch(self, actor: str) -> EpochView:
        epoch = self.view.epoch(actor)
        if epoch is None:
            self.end(ScriptFault(message=f"the script uses {actor}, who has no group"))
        return epoch

    def call(
        self,
        actor: str,
        rpc: Rpc,
        request: Any,
        expected: Expected | None = None,
        purpose: Purpose = Purpose.SCRIPT,
    ) -> Any:
        """The response, after the referee has followed it. Raises Declined or Ended."""
        obligation = self._referee.obligation(actor, rpc, request)
        limits = self.clients[actor].profile.limits
        if obstacle := before_call(actor, rpc, obligation, expected, limits):
            self.all_answered = False
            self.add([obstacle])
            raise Declined
        exchange = self.session.send(actor, rpc, request)
        evidence, opened = self._referee.observe(exchange, obligation, expected, purpose)
        self.log.opened.update(opened)
        if exchange.error and expected not in ("refuse", "either"):
            self.all_answered = False
        self.add(self._narrowed(actor, evidence), exchange)
        if exchange.error or any(isinstance(item, EmptyValue) for item in evidence):
            raise Declined
        # With rule checks off, a group of one needs no GroupInfo.
        has_moved = (
            rpc.changes in (StateChange.EPOCH, StateChange.GROUP) and rpc is not CREATE_GROUP
        )
        if self._checking or has_moved:
            self.show_tree(actor)
        return exchange.response

    def together(self, calls: Sequence[NextCall]) -> Iterable[NextCall]:
        """These calls, each of which must be made before the next is asked for.

        Where a client allows it, they are already in flight. The referee and the transcript still
        get them one at a time, in this order.
        """
        independent = len({call.actor for call in calls}) == len(calls)
        if self.session.overlaps_calls and independent and len(calls) > 1:
            return looking_ahead(calls, self._send_ahead)
        return calls

    def _send_ahead(self, call: NextCall) -> bool:
        """False for a call that may be withheld or refused, since the rest might not be made."""
        actor, rpc, _ = call
        try:
            request = call.request()
        except Ended:  # it lacks an id, which is said again when its turn comes
            self.evidence.pop()
            return False
        obligation = self._referee.obligation(actor, rpc, request)
        limits = self.clients[actor].profile.limits
        if obligation.duty is Duty.EITHER or before_call(actor, rpc, obligation, None, limits):
            return False
        self.session.send_ahead(actor, rpc, request)
        return True

    def show_tree(self, actor: str) -> None:
        """Asks for a GroupInfo where the referee cannot see the tree otherwise."""
        if not self.view.needs_group_info(actor):
            return
        request = pb.GroupInfoRequest(state_id=self.id(actor))
        obligation = self._referee.obligation(actor, GROUP_INFO, request)
        exchange = self.session.send(actor, GROUP_INFO, request, for_referee=True)
        if exchange.response is not None:
            self.log.observed["groupInfo"] = exchange.response.group_info.hex()
        observation = self._referee.observe(exchange, obligation, None, Purpose.REFEREE)
        self.add(self._narrowed(actor, observation.evidence))

    def _narrowed(self, actor: str, evidence: Sequence[Evidence]) -> Sequence[Evidence]:
        """A wrong value ends the run. First its client is asked for more, to show the cause."""
        later: list[Exchange] = []
        for rpc in self._referee.follow_ups(evidence):
            request = follow_up_request(rpc, self.session.ids.get((actor, "state_id"), 0))
            situations = self._referee.obligation(actor, rpc, request).situations
            limits = self.clients[actor].profile.limits
            if any(limit.avoid and limit.applies(rpc.name, situations) for limit in limits):
                break
            later.append(self.session.send(actor, rpc, request, for_referee=True))
            if ends_follow_ups(later[-1]):
                break
        return self._referee.narrowed(evidence, later)

    def add(self, evidence: Iterable[Evidence], exchange: Exchange | None = None) -> None:
        """Keeps the evidence. Raises Ended if the run cannot go on after it."""
        for item in evidence:
            self.evidence.append(replace(item, step=self.log.index))
            result = weigh(item, self._facts)
            if exchange and result.verdict != "pass":
                self.log.at_issue |= self._referee.packet_at_issue(exchange, item)
            if result.ends_run:
                raise Ended(exchange if exchange and not exchange.error else None)
            self._note(item, result)

    def end(self, evidence: Evidence) -> NoReturn:
        self.evidence.append(replace(evidence, step=self.log.index))
        raise Ended

    def close(self) -> None:
        self.log = StepLog()
        for exchange in self.session.free():
            obligation = self._referee.obligation(exchange.actor, exchange.rpc, exchange.request)
            self.evidence += self._referee.observe(exchange, obligation).evidence

    def _note(self, item: Evidence, result: Result) -> None:
        if not result.message or result.message in self._shortfalls:
            return
        if result.verdict != "pass":  # a client falls short in the same way again and again
            self._shortfalls.add(result.message)
        note = Note(message=result.message, client=self._facts.labels[item.actor])
        if result.verdict == "pass" and result.violation:
            note["rule"], note["section"] = result.violation.rule.id, result.violation.rule.section
        self.log.notes.append(note)
