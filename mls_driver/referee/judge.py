"""From a client's answer and its duty to a finding. Live runs and audits share this."""

from mls_driver.mls.policy import Violation
from mls_driver.mls.rules import Level
from mls_driver.referee.findings import EXPECTATION, REFUSAL, SCRIPT, Claim, Duty, Finding

_SUBJECTS = {
    "Unprotect": "message",
    "HandleCommit": "commit",
    "HandleReInitCommit": "commit",
    "JoinGroup": "Welcome",
    "HandleBranch": "Welcome",
    "HandleReInitWelcome": "Welcome",
    "ExternalJoin": "GroupInfo",
}


def _subject(rpc: str, claim: Claim) -> str:
    if rpc in _SUBJECTS and claim.senders:
        return f"{claim.senders[0]}'s {_SUBJECTS[rpc]}"
    return f"the {rpc} request"


def _between(finding: Finding, actor: str, claim: Claim) -> Finding:
    finding.sender, finding.receiver = next(iter(claim.senders), None), actor
    return finding


def script_fault(actor: str, rpc: str, claim: Claim) -> Finding:
    message = f"the script has {actor} accept {_subject(rpc, claim)}, but {claim.reason}"
    return Finding("fail", message, Violation(SCRIPT))


def on_refusal(actor: str, rpc: str, claim: Claim, said: str) -> Finding:
    """The finding for a refusal that the script did not expect."""
    start = f"{actor} refused {_subject(rpc, claim)}"
    if claim.duty is Duty.REFUSE:
        return script_fault(actor, rpc, claim)
    if claim.duty is Duty.ACCEPT:
        finding = Finding("fail", f"{start}, which is valid: {said}", Violation(REFUSAL), actor)
    elif claim.duty is Duty.EITHER:
        message = f"{start}, as it may, since {claim.reason}: {said}"
        finding = Finding("unsupported", message, claim.violation)
    else:
        finding = Finding("fail", f"{start}, and {claim.reason}: {said}")
        finding.suspects = tuple(dict.fromkeys((*claim.senders, actor)))
        finding.lenient = claim.duty is Duty.OPEN
    finding.said = said
    return _between(finding, actor, claim)


def on_acceptance(actor: str, rpc: str, claim: Claim) -> Finding:
    """The finding for an acceptance where the script expects a refusal."""
    start = f"{actor} accepted {_subject(rpc, claim)}"
    violation = claim.violation
    if claim.duty is Duty.REFUSE and rpc == "Commit":  # the referee found no fault in the commit
        message = f"{start}: a committer may leave invalid proposals out instead (section 12.4)"
        finding = Finding("unsupported", message)
    elif claim.duty is Duty.REFUSE and violation and violation.rule.level is Level.MUST:
        finding = Finding("fail", f"{start}, though {claim.reason}", violation, actor)
    else:
        message = f"{start}; the script expects a refusal, but the RFC does not demand one"
        finding = Finding("fail", message, Violation(EXPECTATION, "outcome", "refuse", "accept"))
    return _between(finding, actor, claim)
