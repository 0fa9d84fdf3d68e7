"""What the referee concludes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from mls_driver.mls.policy import Violation
from mls_driver.mls.rules import Level, Rule
from mls_driver.transcript.records import ResultRecord, Verdict

# Rules of the interface and of scripts. The RFC has no section for them.
REQUEST = Rule("request", "", Level.MUST, "a packet holds what the request asked for")
REPLY = Rule("reply", "", Level.MUST, "a reply holds a value")
REFUSAL = Rule("valid-refused", "", Level.MUST, "a valid message or request is accepted")
EXPECTATION = Rule("expectation", "", Level.MUST, "a step's expectation holds")
SCRIPT = Rule("script", "", Level.MUST, "a script asks for nothing invalid unless it says so")


@dataclass(eq=False)
class Finding(Exception):
    """Why a run ends, or cannot pass. It names actors; the interpreter knows their clients."""

    verdict: Verdict
    message: str
    violation: Violation | None = None
    blame: str | None = None
    suspects: tuple[str, ...] = ()  # one of these is at fault, and a rerun may show which
    lenient: bool = False  # the receiver may have refused for a reason that the RFC allows
    said: str = ""  # a refusal's own words
    sender: str | None = None
    receiver: str | None = None
    # The call at which it was found
    actor: str | None = None
    rpc: str | None = None
    log: str = ""

    def is_about_script(self) -> bool:
        return self.violation is not None and self.violation.rule in (SCRIPT, EXPECTATION)


def describe_finding(
    result: ResultRecord, finding: Finding, step: int | None, labels: Mapping[str, str]
) -> None:
    """Puts a finding into a result record. `labels` gives the client of each actor."""
    violation = finding.violation
    result["verdict"] = finding.verdict
    if step is not None:
        result["step"] = step
    result["blame"] = labels[finding.blame] if finding.blame else None
    result["rule"] = violation.rule.id if violation else None
    result["section"] = violation.rule.section or None if violation else None
    result["message"] = finding.message
    actors = {"client": finding.actor, "sender": finding.sender, "receiver": finding.receiver}
    details = {key: labels[actor] for key, actor in actors.items() if actor}
    details |= {"rpc": finding.rpc or "", "log": finding.log, "said": finding.said}
    if violation:
        details |= {key: getattr(violation, key) for key in ("field", "expected", "found")}
    result.update({key: value for key, value in details.items() if value})  # type: ignore[typeddict-item]


def accuse(actor: str, what: str, violation: Violation, hint: str = "") -> Finding:
    message = f"{actor}'s {what} breaks {violation}" + f". {hint}" * bool(hint)
    return Finding("fail", message, violation, blame=actor, sender=actor)


def ignoring(actor: str, name: str, evidence: str) -> Finding:
    message = f"{actor} ignored {name}: {evidence}"
    return Finding("unsupported", message, Violation(REQUEST, name), actor=actor)


class Duty(Enum):
    """What the RFC asks of the client that gets a request."""

    ACCEPT = auto()  # all of it has been checked, and is valid
    REFUSE = auto()
    EITHER = auto()  # the RFC leaves it to the application
    OPEN = auto()  # a refusal may be within the RFC, depending on a reason that we cannot see
    UNKNOWN = auto()  # valid as far as the referee can see, but it cannot see all of it


@dataclass
class Claim:
    duty: Duty
    reason: str = ""
    violation: Violation | None = None  # the rule behind the duty
    senders: tuple[str, ...] = ()  # of the packets in the request
    situations: set[str] = field(default_factory=set)  # what profiles describe limits by


# What a profile's limit can be conditional on, beside the id of a rule that the request breaks.
SITUATIONS = {
    "pending-commit": "the actor has made a commit that it has not merged",
    "no-pending-commit": "it is told to merge a commit, and has none pending",
    "after-refusal": "it has refused a packet in this epoch",
    "retry": "the packets, or others that bear on them, were in a call that it refused",
    "own-removal": "the commit removes it",
    "group-over": "it has been removed, or its group has committed a ReInit",
    "external-tree": "it joins, or has joined, with a tree from outside the Welcome",
    "branched": "it is in a group made by branching",
    "reinitialized": "it is in a group made by reinitializing",
    "branch-extensions": "a branch has other extensions than its parent",
    "other-epoch": "the Welcome resumes another epoch than its own",
    "past-epoch": "the message is from an epoch that it has left",
    "foreign-epoch": "the message is from an epoch that it was never in",
    "read-late": "another member has read the message after leaving its epoch",
    "out-of-order": "the message is not the sender's next",
    "new-member-add": "the proposals include an Add that the joiner signed",
    "stale-proposal": "a proposal is from another epoch",
    "repeated-proposal": "it has proposed the like in this epoch",
    "capabilities": "a client lacks a capability that another one calls for",
    "conflict": "no one commit can cover all of the proposals",
    "old-psk": "a PSK was stored for an earlier state of the actor",
    "old-resumption-psk": "a resumption PSK is from a past epoch",
    "wire-format": "a member's message is not in the wire format that was asked for",
}
