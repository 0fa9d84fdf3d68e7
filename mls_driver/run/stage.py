"""The actors of one run: each call that they make, refereed and recorded."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mls_driver.clients.base import Call, Client
from mls_driver.clients.profiles import ID_KINDS, Profile
from mls_driver.interface import CallError, pb, to_json
from mls_driver.mls.policy import Violation
from mls_driver.referee import judge
from mls_driver.referee.findings import Claim, Duty, Finding
from mls_driver.referee.ledger import Era, Observation
from mls_driver.referee.referee import Referee
from mls_driver.run.case import Options
from mls_driver.script.model import Outcome
from mls_driver.transcript.records import CallRecord, Note, Opened
from mls_driver.transcript.repeats import share

# A refusal of one of these changes nothing, so the run can go on without the result.
_READS = ("Unprotect", "StateAuth", "Export")
_ENTERING = ("Handle", "JoinGroup", "ExternalJoin", "CreateBranch", "ReInitWelcome")
_MAX_ERROR = 1000  # characters of a client's error text


class Declined(Exception):
    """A call was refused, and the run goes on."""


@dataclass
class StepLog:
    index: int | None = None  # None outside any step
    calls: list[CallRecord] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    opened: dict[str, Opened] = field(default_factory=dict)
    observed: dict[str, str] = field(default_factory=dict)
    requested: dict[str, Any] = field(default_factory=dict)  # each request field's last value
    last_reply: tuple[str, Any] | None = None  # one that the referee stopped at, with its actor


class Stage:
    def __init__(
        self,
        cast: Mapping[str, Client],
        sessions: Mapping[str, Call],
        options: Options,
        live: bool = True,
    ) -> None:
        """Unless `live`, the calls come from a recording: of another day, with its own probes."""
        self.live = live
        self.cast = cast  # by actor
        self.sessions = sessions  # by label
        self.options = options
        self.referee = Referee(
            {actor: client.label for actor, client in cast.items()},
            options.referee,
            (lambda: int(time.time())) if live else None,
            lambda a: cast[a].profile.key_encodings,
        )
        self.ids: dict[tuple[str, str], int] = {}  # by actor and kind. Zero is a valid id.
        self.to_free: dict[str, dict[int, str]] = {label: {} for label in sessions}
        self.log = StepLog()
        self.shortfalls: list[Finding] = []  # why the run cannot pass, though it went on
        self.first_shortfall: int | None = None  # the index of its step
        self._noted: set[str] = set()
        self._probed: set[Era] = set()

    def profile(self, actor: str) -> Profile:
        return self.cast[actor].profile

    def state_id(self, actor: str) -> int:
        return self.id(actor, "state_id")

    def id(self, actor: str, kind: str) -> int:
        if (actor, kind) not in self.ids:  # an earlier step was refused, as the script allowed
            raise Finding("fail", f"the script uses {actor}, who has no {kind.replace('_', ' ')}")
        return self.ids[actor, kind]

    def era(self, actor: str) -> Era:
        era = self.referee.ledger.actor(actor).era
        if era is None:
            raise Finding("fail", f"the script uses {actor}, who has no group")
        return era

    def call(
        self,
        actor: str,
        rpc: str,
        request: Any,
        outcome: Outcome | None = None,
        aside: bool = False,
    ) -> Any:
        """The response, after the referee has followed it.

        `outcome` is what the script expects. With `aside`, the script did not choose the request's
        options, so it does not matter if they are ignored.
        """
        claim = self.referee.assess(actor, rpc, request)
        if outcome is None and "own-removal" in claim.situations:
            outcome = "either"
        try:
            response = self._decide(actor, rpc, request, claim, outcome, aside)
        except Finding as finding:
            finding.actor, finding.rpc = finding.actor or actor, rpc
            finding = self._excused(finding, actor, rpc, claim)
            # A server that wrongly accepts a message may have spent another member's key on it.
            if finding.verdict != "unsupported" or rpc not in _READS or outcome == "refuse":
                raise finding from None
            self._fall_short(finding)
            raise Declined from None
        # With rule checks off, a group of one needs no GroupInfo.
        if self.live and (self.options.referee or rpc.startswith(_ENTERING)):
            self.probe(actor)
        return response

    def _decide(
        self, actor: str, rpc: str, request: Any, claim: Claim, outcome: Outcome | None, aside: bool
    ) -> Any:
        if claim.duty is Duty.REFUSE and outcome not in ("refuse", "either"):
            raise judge.script_fault(actor, rpc, claim)
        if limit := self.profile(actor).avoids(rpc, claim.situations):
            raise Finding("unsupported", f"{actor} was not sent {rpc}: {limit.reason}")
        try:
            response = self._send(actor, rpc, request)
        except CallError as error:
            raise self._refusal(actor, rpc, request, claim, outcome, error) from None
        emits = not rpc.startswith(("Handle", "Join", "Unprotect"))
        if emits or outcome != "refuse":  # what it emitted may show the rule that it broke
            self.log.last_reply = (actor, response)
            try:
                self.referee.observe(actor, rpc, request, response)
            finally:
                self._take(actor, rpc, self.referee.ledger.seen, aside)
            self.log.last_reply = None
        if outcome == "refuse":
            raise judge.on_acceptance(actor, rpc, claim)
        if claim.duty is Duty.REFUSE and not emits:
            self._note(
                actor, f"{actor} accepted {rpc}, as the script allows, though {claim.reason}"
            )
        return response

    def _send(self, actor: str, rpc: str, request: Any, probe: bool = False) -> Any:
        client, record = self.cast[actor], CallRecord(actor=actor, rpc=rpc)
        if self.options.rpc:
            record["request"] = share(to_json(request), self.log.requested)
        if probe:
            record["probe"] = True
        if self.options.rpc or not probe:
            self.log.calls.append(record)
        try:
            response = self.sessions[client.label](rpc, request)
        except CallError as error:
            error.text = error.text[:_MAX_ERROR]
            record["error"] = str(error)
            if error.kind != "broken":
                raise
            self.to_free[client.label].clear()  # each call might wait out the time limit again
            message = f"{actor}'s {rpc} call broke down: {error}"
            raise Finding("error", message, actor=actor, rpc=rpc, log=error.log) from None
        if self.options.rpc:
            record["response"] = to_json(response)
        for kind in ID_KINDS:
            if (id := getattr(response, kind, None)) is not None:
                self.ids[actor, kind] = id
                # An in-process client's session ends with the run, and takes its states with it.
                if kind in client.profile.frees and (self.options.rpc or not client.in_process):
                    self.to_free[client.label][id] = actor
        return response

    def _refusal(
        self,
        actor: str,
        rpc: str,
        request: Any,
        claim: Claim,
        outcome: Outcome | None,
        error: CallError,
    ) -> Exception:
        if error.kind == "unsupported":
            return Finding("unsupported", f"{actor} does not support this {rpc} call: {error}")
        finding = judge.on_refusal(actor, rpc, claim, str(error))
        if outcome in ("refuse", "either"):
            # A server's own limit must not pass for the refusal that the script is testing.
            limit = self.profile(actor).excuses(rpc, claim.situations, f"refused: {error}")
            if outcome == "refuse" and limit:
                return Finding("unsupported", f"{actor} refused {rpc}, but {limit.reason}")
            self.referee.refused(actor, request)
            if claim.duty is Duty.ACCEPT or (outcome == "either" and claim.duty is not Duty.REFUSE):
                self._note(actor, f"{actor} refused {rpc}, which the script allows: {error}")
            return Declined()
        if outcome == "accept" and claim.duty is Duty.EITHER:
            finding.verdict = "fail"
        if finding.suspects and isinstance(error.__cause__, Violation):
            finding.violation = error.__cause__  # the embedded client's word on what is wrong
        self.referee.refused(actor, request)
        return finding

    def _excused(self, finding: Finding, actor: str, rpc: str, claim: Claim) -> Finding:
        """`finding`, as unsupported if a profile says that its server fails in this way."""
        if finding.verdict != "fail" or (claim.duty is Duty.REFUSE and not finding.blame):
            return finding
        for name in dict.fromkeys((finding.blame or actor, *finding.suspects)):
            lasting = self.referee.ledger.actor(name).situations
            situations = claim.situations if name == actor else lasting
            if limit := self.profile(name).excuses(rpc, situations, finding.message):
                message = f"{name}: {limit.reason} ({finding.message})"
                return Finding("unsupported", message, actor=name, rpc=rpc)
        return finding

    def _take(self, actor: str, rpc: str, seen: Observation, aside: bool) -> None:
        for violation in seen.notes:
            if violation.rule.id not in self._noted:  # later packets repeat what the first held
                self._noted.add(violation.rule.id)
                self._note(actor, f"{actor}'s reply to {rpc} departs from {violation}", violation)
        era = self.referee.ledger.actor(actor).era
        if era and era.suite is None and (key := f"suite {era.suite_id}") not in self._noted:
            self._noted.add(key)
            checks = "it reads the packets and compares the members, but verifies nothing"
            self._note(actor, f"the referee does not know cipher {key}: {checks}")
        for remark in seen.remarks:
            self._note(actor, remark)
        for finding in seen.ignored if not aside else ():
            finding.rpc = rpc
            self._fall_short(finding)
        if seen.opened:
            output = (
                "ciphertext" if rpc == "Protect" else "commit" if "Commit" in rpc else "proposal"
            )
            self.log.opened[output] = seen.opened

    def _fall_short(self, finding: Finding) -> None:
        if not self.shortfalls:
            self.first_shortfall = self.log.index
        if all(finding.message != earlier.message for earlier in self.shortfalls):
            self.shortfalls.append(finding)
            self._note(finding.actor or "", finding.message)

    def _note(self, actor: str, message: str, violation: Violation | None = None) -> None:
        note = Note(message=message, client=self.cast[actor].label)
        if violation:
            note["rule"], note["section"] = violation.rule.id, violation.rule.section
        self.log.notes.append(note)

    def probe(self, actor: str) -> None:
        """Asks for a GroupInfo where the referee cannot see the tree otherwise."""
        if not self.referee.wants_group_info(actor):
            return
        era, request = self.era(actor), pb.GroupInfoRequest(state_id=self.state_id(actor))
        claim = self.referee.assess(actor, "GroupInfo", request)
        try:
            response = self._send(actor, "GroupInfo", request, probe=True)
            self.log.observed["groupInfo"] = response.group_info.hex()
            seen = self.referee.observe(actor, "GroupInfo", request, response)
            self._take(actor, "GroupInfo", seen, False)
        except CallError as error:
            self._probe_failed(actor, era, str(error))
        except Finding as finding:
            finding.actor, finding.rpc = finding.actor or actor, "GroupInfo"
            field = finding.violation.field if finding.violation else ""
            # A new group's GroupInfo is no evidence on any packet that the script asked for.
            if finding.verdict != "error" and (era.number == 0 or field == "external_tree"):
                self._probe_failed(actor, era, finding.message)
            else:
                raise self._excused(finding, actor, "GroupInfo", claim) from None

    def _probe_failed(self, actor: str, era: Era, cause: str) -> None:
        if era not in self._probed:
            self._probed.add(era)
            self._note(
                actor, f"the referee asked {actor} for a GroupInfo, and got no valid one: {cause}"
            )

    def free(self) -> None:
        """Frees each id once. Some servers keep old states, and use them until the run ends."""
        for ids in self.to_free.values():
            for id, actor in list(ids.items()):
                try:
                    self._send(actor, "Free", pb.FreeRequest(state_id=id))
                except CallError:
                    continue  # the server had dropped it already
