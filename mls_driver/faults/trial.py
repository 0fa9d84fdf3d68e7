"""One fault against one client, in one suite and handshake mode.

A trial gathers evidence, and `verdict.decide` says what it comes to.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mls_driver.clients.base import Client
from mls_driver.faults.details import details
from mls_driver.faults.fault import Fault
from mls_driver.faults.recipes import Commit, Message, Offer, Recipe
from mls_driver.faults.requests import Committing
from mls_driver.faults.session import TROUBLE, Setting, TrialSession, open_session
from mls_driver.faults.subject import Disagreement, Reply, expect_agreement
from mls_driver.mls.policy import Violation
from mls_driver.mls.rules import Level
from mls_driver.run.probes import settled
from mls_driver.transcript.records import FaultOutcome, Verdict
from mls_driver.verdict import evidence as seen
from mls_driver.verdict.evidence import Evidence, Expected
from mls_driver.verdict.obligation import Duty, Obligation
from mls_driver.verdict.result import Facts

__all__ = ["Bench", "Setting", "TrialResult"]

_PLAINEST = Commit()
_BREAKDOWNS = (seen.Crashed, seen.TooLarge)
_NOT_TRIED = (seen.Lacks, seen.Withheld)


@dataclass(frozen=True)
class TrialResult:
    outcome: FaultOutcome
    verdict: Verdict
    message: str = ""
    rpc: str = ""  # the call that decided the outcome
    said: str = ""  # the client's own words
    limit: str = ""  # the name of what is unsupported
    log: str = ""
    # What a failure is charged to. If the control failed, these are not the fault's own.
    defect: str = ""
    rule: str = ""
    packet: bytes = b""
    details: dict[str, Any] = field(default_factory=dict)  # further fields of its record

    @property
    def broke(self) -> bool:
        """The server did, whether or not the fault was the cause."""
        return self.verdict == "error"


class Bench:
    """Runs trials against one client, and remembers what it did with each control."""

    def __init__(self, client: Client, seed: int, strict: bool = False, rpc: bool = False) -> None:
        """With `strict` every level binds. With `rpc` a result has the calls and the secrets."""
        self.client = client
        self._seed, self._strict, self._rpc = seed, strict, rpc
        self._controls: dict[tuple[Recipe, Setting], TrialResult | None] = {}

    def usable_suites(self, suites: Sequence[int]) -> list[int]:
        """Those in which it follows a plain commit, or all of them if there is no such suite."""
        known = [suite for suite in suites if suite in self.client.numbering]
        usable = [s for s in known if not self._control(_PLAINEST, Setting(s, "public"))]
        return usable or known

    def run(self, fault: Fault, setting: Setting) -> TrialResult:
        suite, fits = self.client.numbering.get(setting.suite), fault.declared.suites
        if suite is None or (fits and not fits(suite)):
            result = TrialResult("skip", "skip", "the fault cannot be made in this cipher suite")
        elif blocked := self._control(fault.control, setting):
            result = self._try_anyway(fault, setting, blocked)
        else:
            result = self._try(fault, setting)
        if result.outcome != "control-failed":
            return replace(result, defect=fault.defect, rule=fault.rule.id)
        base = fault.declared.base
        if base.rule and not self._control(fault.plain_control, setting):
            return replace(result, defect=base.defect, rule=base.rule.id)
        return replace(result, defect=f"control-{fault.route}")

    def _try_anyway(self, fault: Fault, setting: Setting, blocked: TrialResult) -> TrialResult:
        """If the twin is refused, the fault still shows something by being accepted."""
        if blocked.outcome != "control-failed" or not blocked.said or fault.kind == "valid":
            return blocked
        result = self._try(fault, setting)
        return result if (result.outcome, result.verdict) == ("accepted", "fail") else blocked

    def _control(self, control: Recipe, setting: Setting) -> TrialResult | None:
        """None if the client takes it. A failure is not remembered, so that a rerun is one."""
        if (control, setting) in self._controls:
            return self._controls[control, setting]
        with open_session(self.client, control, setting, f"{self._seed}/control") as session:
            trouble = None
            try:
                expect_agreement(session.offer().deliver(), "the valid message")
            except TROUBLE as error:
                trouble = _in_valid_traffic(session, error, "the fault's twin")
        result = self._blocked(trouble, "the control failed") if trouble else None
        if result is None or result.verdict in ("unsupported", "skip"):
            self._controls[control, setting] = result
        return result

    def _try(self, fault: Fault, setting: Setting) -> TrialResult:
        name = f"{self._seed}/{fault.id}"
        with open_session(self.client, fault.recipe, setting, name) as session:
            try:
                offer = session.offer()
            except TROUBLE as error:
                trouble: Evidence | None = _in_valid_traffic(session, error, "ordinary traffic")
                first = None
            else:
                first = self._deliver(fault, session, offer)
                trouble = _go_on(session, offer, first)
                if not trouble and isinstance(first, seen.Refused) and _commits_afterwards(fault):
                    trouble = self._lost_commit(fault, setting, session)
        if first is None:
            assert trouble is not None
            return self._blocked(trouble, "the set-up failed")
        result = self._result(_outcome(first), [first])
        if trouble:
            result = self._weigh(fault, setting, first, result, trouble)
        in_full = self._rpc or fault.first or result.outcome not in (fault.expected, "unsupported")
        packet, more = details(fault, session, offer, in_full, self._rpc)
        return replace(result, packet=packet, details=more)

    def _deliver(self, fault: Fault, session: TrialSession, offer: Offer) -> Evidence:
        binding = self._strict or fault.level is Level.MUST
        expected: Expected | None = None
        if fault.kind == "valid":
            obligation = session.obligation(Duty.ACCEPT if binding else Duty.EITHER, fault.reason)
        else:
            rule = replace(fault.rule, level=Level.MUST, section=fault.section)
            violation = Violation(rule if binding else fault.rule)
            obligation = session.obligation(Duty.REFUSE, f"it breaks {violation}", violation)
            expected = "refuse"
        what = "a message" if fault.kind == "valid" else "an invalid message"
        try:
            expect_agreement(offer.deliver(), what)
        except TROUBLE as error:
            # A message that has to be refused has no right result, so any result is acceptance.
            diverged = isinstance(error, Disagreement) and error.reply is Reply.DIVERGED
            if not (diverged and expected and binding):
                return session.evidence(error, obligation, what, expected if binding else "either")
        actor, rpc = self.client.label, session.subject.last_rpc
        if fault.kind == "valid":
            return seen.Remark(actor=actor, rpc=rpc, message="")
        expected = expected if binding else "either"
        return seen.Accepted(
            actor=actor, rpc=rpc, obligation=obligation, expected=expected, subject=what
        )

    def _weigh(
        self,
        fault: Fault,
        setting: Setting,
        first: Evidence,
        result: TrialResult,
        trouble: Evidence,
    ) -> TrialResult:
        """The fault did harm only if the traffic that failed after it works without it."""
        when = f"it {result.outcome} the message, and after that"
        if isinstance(trouble, _BREAKDOWNS):
            return self._result("crashed", [first, trouble], when)
        anyway = self._without_fault(fault, setting, result.outcome == "accepted")
        if anyway and isinstance(trouble, _NOT_TRIED):
            note = f"whether the group still works is unknown, as it lacks {trouble.rpc}"
            return replace(result, message="; ".join(filter(None, (result.message, note))))
        if anyway:
            blocked = self._blocked(anyway, "the traffic that follows fails with no fault too")
            if blocked.verdict != "unsupported":
                return blocked
            if self._blocked(trouble, "").verdict == "unsupported":  # it is the same lack
                return result
        said = trouble.said if isinstance(trouble, seen.Refused | seen.Lacks) else ""
        harm = f"{trouble.rpc}: {said}" if said else self._result("damaged", [trouble]).message
        lost = seen.LostGroup(actor=trouble.actor, rpc=first.rpc, message=f"{when}: {harm}")
        return replace(self._result("damaged", [lost]), said=said)

    def _lost_commit(
        self, fault: Fault, setting: Setting, session: TrialSession
    ) -> Evidence | None:
        """A client that has refused a message can still commit, if it could without that."""
        try:
            session.subject.commit(path=True)
        except TROUBLE as error:
            trouble = _in_valid_traffic(session, error, "ordinary traffic")
            if isinstance(trouble, _BREAKDOWNS):
                return trouble
            return None if self._without_fault(fault, setting, False, commits=True) else trouble
        return None

    def _without_fault(
        self, fault: Fault, setting: Setting, accepted: bool, commits: bool = False
    ) -> Evidence | None:
        """What goes wrong in that traffic after the twin, or after no message at all."""
        recipe = fault.control if accepted else fault.recipe
        with open_session(self.client, recipe, setting, f"{self._seed}/{fault.id}") as session:
            try:
                offer = session.offer()
                if accepted:
                    expect_agreement(offer.deliver(), "the valid message")
                    offer.after_acceptance(fault.kind == "valid")
                else:
                    offer.after_refusal()
                if commits:
                    session.subject.commit(path=True)
            except TROUBLE as error:
                return _in_valid_traffic(session, error, "ordinary traffic")
        return None

    def _blocked(self, trouble: Evidence, when: str) -> TrialResult:
        """Valid traffic went wrong, so the fault shows nothing."""
        result = self._result("control-failed", [trouble], when)
        if result.verdict == "fail":
            return result
        return replace(result, outcome="unsupported" if result.verdict == "unsupported" else "skip")

    def _result(
        self, outcome: FaultOutcome, evidence: Sequence[Evidence], when: str = ""
    ) -> TrialResult:
        label = self.client.label
        facts = Facts({label: label}, {label: self.client.profile.limits})
        decided, _ = settled(evidence, facts, {label: self.client})
        last = evidence[-1]
        said = getattr(last, "said", "")
        message = decided.message if decided.verdict != "pass" else said and f"{last.rpc}: {said}"
        return TrialResult(
            "unsupported" if decided.verdict == "unsupported" else outcome,
            decided.verdict,
            ": ".join(filter(None, (when, message))),
            last.rpc,
            said,
            decided.limit,
            getattr(last, "log", ""),
            rule=decided.violation.rule.id if decided.violation else "",
        )


def _in_valid_traffic(session: TrialSession, error: Exception, what: str) -> Evidence:
    obligation: Obligation = session.obligation(Duty.ACCEPT)
    return session.evidence(error, obligation, what)


def _commits_afterwards(fault: Fault) -> bool:
    """The plain faults of a member on the main routes are enough, and a commit is costly."""
    is_member = isinstance(fault.recipe, Commit | Message | Committing)
    return is_member and fault.via.main and not fault.varied


def _outcome(first: Evidence) -> FaultOutcome:
    if isinstance(first, seen.Accepted | seen.Remark):
        return "accepted"
    if isinstance(first, seen.Refused):
        return "rejected"
    if isinstance(first, _BREAKDOWNS):
        return "crashed"
    return "unsupported" if isinstance(first, _NOT_TRIED) else "damaged"


def _go_on(session: TrialSession, offer: Offer, first: Evidence) -> Evidence | None:
    """Valid traffic follows, unless the trial has failed already. Returns what went wrong in it."""
    try:
        if isinstance(first, seen.Refused):
            offer.after_refusal()
        elif isinstance(first, seen.Remark):
            offer.after_acceptance(True)
        elif isinstance(first, seen.Accepted) and first.expected == "either":
            offer.after_acceptance(False)
    except TROUBLE as error:
        return _in_valid_traffic(session, error, "ordinary traffic")
    return None
