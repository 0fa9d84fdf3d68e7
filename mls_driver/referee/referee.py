"""The referee of one run. It is shown each call, returns evidence, and sends nothing itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import Any, NamedTuple

from mls_driver.interface import Exchange, Rpc
from mls_driver.interface.rpcs import COMMIT, StateChange
from mls_driver.mls import rules
from mls_driver.mls.numbering import Numbering, show_number
from mls_driver.mls.policy import Violation
from mls_driver.referee.following import HANDLING, Unseen
from mls_driver.referee.knowledge import (
    Conclusive,
    Knowledge,
    ObservedActor,
    ObservedEpoch,
    Request,
    ignoring,
)
from mls_driver.referee.narrowing import calls
from mls_driver.referee.narrowing.derivation import Derivation
from mls_driver.referee.opening import packet_at_issue
from mls_driver.referee.view import View
from mls_driver.transcript.records import Opened, PacketAtIssue
from mls_driver.verdict import evidence as seen
from mls_driver.verdict.evidence import Evidence, Expected
from mls_driver.verdict.limits import Limit
from mls_driver.verdict.obligation import Duty, Obligation

# What a client seems to break when it is already in the epoch after its pending commit.
_OF_ANOTHER_EPOCH = (rules.EPOCH, rules.INFO_STATE, rules.AUTHENTICATOR, rules.EXPORTER)


class Purpose(Enum):
    """Who wanted a call."""

    SCRIPT = auto()
    ASIDE = auto()  # the script needs its result, but did not choose the request's options
    REFEREE = auto()  # a GroupInfo, to see a tree that no other packet shows


class Observation(NamedTuple):
    evidence: tuple[Evidence, ...]
    opened: Mapping[str, Opened]  # what was inside the PrivateMessages, by the name of the output


class Referee:
    """With `checking` off it still follows the group, and checks that members agree.

    `labels` has each actor's client, and `encodings` the forms of each client's private keys. With
    no clock `now`, the calls come from a recording.
    """

    def __init__(
        self,
        labels: Mapping[str, str],
        suites: Numbering,
        encodings: Mapping[str, Sequence[str]],
        checking: bool = True,
        now: Callable[[], int] | None = None,
    ) -> None:
        self._known = Knowledge(labels, suites, encodings, checking, now)
        self.view = View(self._known)
        self._mentioned: set[object] = set()
        self._last: tuple[Exchange, ObservedEpoch | None] | None = None  # and its actor's epoch

    def obligation(self, name: str, rpc: Rpc, request: Any) -> Obligation:
        """What a correct client does with this request. It changes nothing."""
        actor = self._known.actor(name)
        obligation = HANDLING[rpc].obligation(self._known, actor, request)
        if situations := _situations(actor, rpc, request):
            return replace(obligation, situations=obligation.situations | situations)
        return obligation

    def observe(
        self,
        exchange: Exchange,
        obligation: Obligation,
        expected: Expected | None = None,
        purpose: Purpose = Purpose.SCRIPT,
    ) -> Observation:
        """Follows a call. `expected` is what the script says that the client should do."""
        known, (name, rpc, request, _, error) = self._known, exchange
        actor = known.actor(name)
        known.request = Request(rpc.name, obligation.situations, obligation.duty is Duty.REFUSE)
        known.opened = {}
        self._last = exchange, actor.epoch
        if error is None:
            found = self._answered(actor, exchange, obligation, expected)
        else:
            if expected is None and "own-removal" in obligation.situations:
                expected = "either"
            subject = _subject(rpc, obligation)
            failed = seen.of_error(error, obligation, name, rpc.name, subject, expected)
            found = [replace(failed, packet=rpc.consumes)]
            _note_refusal(actor, request)
        if purpose is not Purpose.SCRIPT:
            found = self._unasked(actor, found, purpose)
        stamped = (
            item if item.rpc else replace(item, rpc=rpc.name, situations=obligation.situations)
            for item in found
        )
        return Observation(tuple(stamped), known.opened)

    def packet_at_issue(self, exchange: Exchange, item: Evidence) -> dict[str, PacketAtIssue]:
        return packet_at_issue(self._known, exchange, item)

    def follow_ups(self, evidence: Sequence[Evidence]) -> list[Rpc]:
        """The calls to the same actor that would narrow down what the last one got wrong."""
        if self._last is None or not (violation := self._miscomputed(evidence)):
            return []
        return calls.follow_ups(self._last[0].rpc, violation.rule)

    def derivation(self, later: Sequence[Exchange] = ()) -> Derivation | None:
        """The values behind the last call. `later` are its follow-ups, which are not observed."""
        return calls.derive(self._known, *self._last, later) if self._last else None

    def narrowed(self, evidence: Sequence[Evidence], later: Sequence[Exchange]) -> list[Evidence]:
        """The last call's evidence, with the step in which its client went wrong."""
        derivation = self.derivation(later) if self._miscomputed(evidence) else None
        if found := derivation and derivation.narrow():
            *others, last = evidence
            assert isinstance(last, seen.BrokenRule | seen.WrongValue)
            bracket = seen.Bracket(found.last_right, found.first_wrong, str(found))
            return [*others, replace(last, bracket=bracket)]
        return list(evidence)

    def _miscomputed(self, evidence: Sequence[Evidence]) -> Violation | None:
        last = evidence[-1] if evidence and self._known.checking else None
        if isinstance(last, seen.BrokenRule) or (
            isinstance(last, seen.WrongValue) and last.certain
        ):
            return last.violation if last.violation.rule in calls.NARROWED else None
        return None

    def _answered(
        self,
        actor: ObservedActor,
        exchange: Exchange,
        obligation: Obligation,
        expected: Expected | None,
    ) -> list[Evidence]:
        rpc, found = exchange.rpc, []
        if rpc.emits or expected != "refuse":  # what it emitted may show the rule that it broke
            found = self._follow_in_either_epoch(actor, exchange)
        allowed = expected == "either" and obligation.duty is Duty.REFUSE and not rpc.emits
        if expected == "refuse" or allowed:
            accepted = seen.Accepted(
                actor=actor.name,
                packet=rpc.consumes,
                obligation=obligation,
                expected=expected,
                subject=_subject(rpc, obligation),
                left_out=rpc is COMMIT,
            )
            found.append(accepted)
        return found

    def _follow_in_either_epoch(self, actor: ObservedActor, exchange: Exchange) -> list[Evidence]:
        """A client that merges a commit as it makes it has its packets checked in the new epoch."""
        pending = actor.pending
        found = self._follow(actor, exchange)
        if pending is None or exchange.rpc.changes is StateChange.EPOCH or not _is_misplaced(found):
            return found
        actor.enter(pending.new)
        again = self._follow(actor, exchange)
        if _is_misplaced(again):
            return found
        detail = "it is in the next epoch, though making a commit changes no state (section 14)"
        early = ignoring(actor.name, "pending_commit", detail, self._known.request)
        return [*again, replace(early, blocking=True)]

    def _follow(self, actor: ObservedActor, exchange: Exchange) -> list[Evidence]:
        known, rpc = self._known, exchange.rpc
        known.found = []
        known.departures.clear()
        last: Evidence | None = None
        try:
            HANDLING[rpc].follow(known, actor, exchange.request, exchange.response)
        except Conclusive as conclusive:
            last = conclusive.evidence
        except Violation as violation:  # in a packet that no later step could use
            last = seen.BrokenRule(actor=actor.name, packet=f"reply to {rpc}", violation=violation)
        except Unseen as unseen:
            last = seen.Unexplained(actor=actor.name, message=f"a call passed, but {unseen}")
        found = [*self._remarks(actor, rpc), *known.found]
        return [*found, last] if last else found

    def _is_new(self, topic: object) -> bool:
        """Later packets repeat what the first one held, and once is enough to say it."""
        new = topic not in self._mentioned
        self._mentioned.add(topic)
        return new

    def _remarks(self, actor: ObservedActor, rpc: Rpc) -> list[Evidence]:
        known, epoch = self._known, actor.epoch
        remarks: list[Evidence] = []
        for violation in known.departures:
            if known.checking and self._is_new(violation.rule):
                message = f"{actor.name}'s reply to {rpc} departs from {violation}"
                remarks.append(seen.Remark(actor=actor.name, message=message, violation=violation))
        if epoch and epoch.suite is None and self._is_new(epoch.suite_id):
            remarks.append(unknown_suite(actor.name, epoch.suite_id))
        return remarks

    def _unasked(
        self, actor: ObservedActor, found: list[Evidence], purpose: Purpose
    ) -> list[Evidence]:
        """Leaves out what would count against a client only if the script had asked for it."""
        kept: list[Evidence] = []
        for item in found:
            placement = isinstance(item, seen.Ignored) and item.field == "external_tree"
            if purpose is Purpose.REFEREE and (cause := _why_unusable(item, actor)):
                asked = f"the referee asked {actor.name} for a GroupInfo"
                if self._is_new(actor.epoch):
                    message = f"{asked}, and got no valid one: {cause}"
                    kept.append(seen.Remark(actor=actor.name, message=message))
            elif not placement or getattr(item, "blocking", False):
                kept.append(item)
        return kept


def unknown_suite(actor: str, number: int) -> Evidence:
    message = (
        f"the referee does not know cipher suite {show_number(number)}: it reads the packets and "
        "compares the members, but verifies nothing"
    )
    return seen.Unverified(actor=actor, name="unknown-suite", message=message)


def before_call(
    actor: str, rpc: Rpc, obligation: Obligation, expected: Expected | None, limits: Sequence[Limit]
) -> Evidence | None:
    """What stands against making a call at all."""
    if obligation.duty is Duty.REFUSE and expected not in ("refuse", "either"):
        subject = _subject(rpc, obligation)
        message = f"the script has {actor} accept {subject}, but {obligation.reason}"
        return seen.ScriptFault(actor=actor, rpc=rpc.name, message=message)
    for limit in limits:
        if limit.avoid and limit.applies(rpc.name, obligation.situations):
            return seen.Withheld(actor=actor, rpc=rpc.name, limit=limit)
    return None


def _subject(rpc: Rpc, obligation: Obligation) -> str:
    """What an actor is given in a call, in words."""
    if rpc.consumes and obligation.senders and rpc.changes is not StateChange.OUTSIDE:
        return f"{obligation.senders[0]}'s {rpc.consumes}"
    return f"the {rpc} request"


def _situations(actor: ObservedActor, rpc: Rpc, request: Any) -> set[str]:
    """Those that follow from the actor's state, whatever the request."""
    if not hasattr(request, "state_id") and not hasattr(request, "reinit_id"):
        return set()
    situations = set(actor.situations)
    if actor.pending and (rpc.consumes or rpc.changes is not StateChange.EPOCH):
        situations.add("pending-commit")
    if actor.refused:
        situations.add("after-refusal")
    if rpc.emits and actor.epoch and len(actor.epoch.leaves or ()) == 1:
        situations.add("alone")
    return situations


def _note_refusal(actor: ObservedActor, request: Any) -> None:
    """Servers differ in what they keep of the packets of a call that they refused."""
    for field in ("commit", "ciphertext"):
        if hasattr(request, field):
            actor.refused.add(getattr(request, field))
    actor.refused.update(getattr(request, "proposal", ()), getattr(request, "by_reference", ()))
    if hasattr(request, "welcome") and actor.package:
        actor.package.tried = True


def _is_misplaced(found: Sequence[Evidence]) -> bool:
    last = found[-1] if found else None
    if isinstance(last, seen.BrokenRule | seen.WrongValue):
        return last.violation.rule in _OF_ANOTHER_EPOCH
    return False


def _why_unusable(item: Evidence, actor: ObservedActor) -> str:
    """What is wrong with a GroupInfo that only the referee wanted, if that accuses nobody."""
    match item:
        case seen.Refused() | seen.Lacks():
            return item.said
        case seen.Ignored(field="ratchet_tree" | "external_tree"):
            return item.detail
        # A new group's GroupInfo is no evidence on any packet that the script asked for.
        case seen.BrokenRule() if actor.epoch and actor.epoch.number == 0:
            return f"{actor.name}'s {item.packet} breaks {item.violation}"
    return ""
