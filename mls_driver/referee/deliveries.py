"""What the RFC asks of a client that is handed a packet."""

from collections.abc import Iterable, Sequence
from typing import Any

from mls_driver.mls import rules
from mls_driver.mls.messages import PreSharedKeyID
from mls_driver.mls.policy import Violation
from mls_driver.mls.registry import PSKType, ResumptionPSKUsage, SenderType
from mls_driver.mls.rules import Rule
from mls_driver.referee.findings import Claim, Duty
from mls_driver.referee.intents import Intent, conflicts
from mls_driver.referee.ledger import Actor, Era, Ledger, Sent, SentCommit, SentProposal

UNSEEN = Claim(Duty.UNKNOWN, "the referee did not see where the packet came from")


def refuse(rule: Rule, reason: str) -> Claim:
    return Claim(Duty.REFUSE, reason, Violation(rule), situations={rule.id})


def either(situation: str, reason: str, rule: Rule | None = None) -> Claim:
    return Claim(Duty.EITHER, reason, Violation(rule) if rule else None, situations={situation})


def on_evidence(
    ledger: Ledger,
    actor: Actor,
    packets: Sequence[Sent],
    whole: bool = True,
    doubts: Iterable[str] = (),
) -> Claim:
    """The duty to accept, if the referee has checked all of `packets` and has no doubts."""
    doubted = set(doubts).union(*(packet.doubts for packet in packets))
    doubted -= ledger.habits(actor.name)
    senders = tuple(dict.fromkeys(packet.sender for packet in packets))
    if doubted:
        reason = f"implementations differ on {', '.join(sorted(doubted))}, which it involves"
        return Claim(Duty.UNKNOWN, reason, None, senders, doubted)
    if whole and all(packet.verified for packet in packets):
        return Claim(Duty.ACCEPT, senders=senders)
    return Claim(Duty.UNKNOWN, "the referee lacks the secrets to check all of it", None, senders)


def wrong_era(actor: Actor, era: Era) -> Claim:
    own = actor.era
    if own is None or own.group_id != era.group_id:
        return refuse(rules.GROUP_ID, f"{actor.name} is not in the group that it is for")
    if own.number == era.number:
        return refuse(rules.EPOCH, f"{actor.name} reached epoch {era.number} by another commit")
    state = f"is at epoch {own.number} and joined at {actor.first_epoch}"
    return refuse(rules.EPOCH, f"it is for epoch {era.number}, and {actor.name} {state}")


def on_psks(actor: Actor, era: Era, psks: Iterable[PreSharedKeyID]) -> Claim | None:
    """The duty that follows from PSKs which the actor lacks, or may have dropped."""
    claim = None
    for psk in psks:
        if psk.psktype == PSKType.EXTERNAL:
            if psk.psk_id in actor.old_psks - actor.psks:
                claim = either("old-psk", "the PSK was stored for an earlier state")
            elif psk.psk_id not in actor.psks:
                return refuse(rules.PSK_AVAILABLE, f"{actor.name} was not given a PSK that it uses")
        elif not actor.first_epoch <= psk.psk_epoch <= era.number:
            reason = f"{actor.name} was not in epoch {psk.psk_epoch}, whose PSK it uses"
            return refuse(rules.PSK_AVAILABLE, reason)
        elif psk.psk_epoch < era.number and claim is None:
            reason = "it uses a past epoch's resumption PSK, which a client may drop (section 8.6)"
            claim = Claim(Duty.OPEN, reason, situations={"old-resumption-psk"})
    return claim


def combined(evidence: Claim, *others: Claim | None) -> Claim:
    """The first of `others` that applies, with the senders and situations of all."""
    claims = [claim for claim in others if claim]
    claim = next((c for c in claims if c.duty is Duty.REFUSE), claims[0] if claims else evidence)
    situations = evidence.situations.union(*(c.situations for c in claims))
    return Claim(claim.duty, claim.reason, claim.violation, evidence.senders, situations)


def list_situations(proposals: Iterable[SentProposal]) -> set[str]:
    senders = (p.proposed.sender.sender_type for p in proposals if p.proposed)
    return {"new-member-add"} if SenderType.NEW_MEMBER_PROPOSAL in senders else set()


def _retry(actor: Actor, packets: Iterable[bytes]) -> Claim | None:
    if actor.refused.isdisjoint(packets):
        return None
    return either("retry", "it has refused this packet before, which may have spent its key")


def unprotect(ledger: Ledger, actor: Actor, request: Any) -> Claim:
    sent = ledger.messages.get(request.ciphertext)
    if sent is None or actor.era is None:
        return UNSEEN
    era, claim = sent.era, _retry(actor, [request.ciphertext])
    if era.number < actor.first_epoch or actor.era.back_to(era.number) is not era:
        claim = wrong_era(actor, era)
        claim.situations.add("foreign-epoch")
    elif sent in actor.read:
        claim = refuse(rules.KEY_REUSE, f"{actor.name} has read this message already")
    elif actor.removed or actor.era.reinit:
        claim = either("group-over", "it may have deleted its state", rules.PAST_EPOCH)
    elif era is not actor.era:
        claim = either("past-epoch", "a client need not keep past epochs", rules.PAST_EPOCH)
    elif sent.generation != actor.next_read.get((era, sent.sender), 0):
        reason = "a client sets its own limit on messages out of order"
        claim = either("out-of-order", reason, rules.GENERATION)
    evidence = on_evidence(ledger, actor, [sent])
    evidence.situations |= {"past-epoch"} if era.number < actor.era.number else set()
    evidence.situations |= {"read-late"} if sent.read_late else set()
    return combined(evidence, claim)


def is_removed_by(actor: Actor, commit: SentCommit) -> bool:
    if commit.effects:
        return actor.index() in commit.effects.removed
    return Intent("remove", actor.name) in commit.asked


def _needed(commit: SentCommit) -> list[SentProposal]:
    """The proposals that a receiver has to hold."""
    if commit.transition is None:
        optional = conflicts(commit.asked, commit.sender)
        return [proposal for proposal in commit.listed if proposal.intent not in optional]
    covered = {proposed.reference for proposed in commit.transition.changes.proposals}
    proposals = commit.era.proposals.values()
    return [p for p in proposals if p.proposed and p.proposed.reference in covered]


def handle_commit(ledger: Ledger, actor: Actor, request: Any) -> Claim:
    commit = ledger.commits.get(request.commit)
    given = [ledger.proposals[data] for data in request.proposal if data in ledger.proposals]
    if commit is None or len(given) < len(request.proposal):
        return UNSEEN
    # Each member gets a ciphertext of its own, and the referee may not hold this one's key.
    path, index = commit.transition and commit.transition.path, actor.index()
    place = path.recipient(index) if path and index is not None else None
    evidence = on_evidence(
        ledger, actor, [commit, *given], not path or bool(place and place[1] in commit.opened)
    )
    evidence.senders += commit.sources
    evidence.situations |= list_situations(given)
    if actor.removed:
        return combined(evidence, refuse(rules.REMOVED, f"{actor.name} has been removed"))
    if actor.era is not commit.era:
        return combined(evidence, wrong_era(actor, commit.era))
    if is_removed_by(actor, commit):
        reason = "the interface does not say how to report one's own removal"
        return combined(evidence, either("own-removal", reason))
    claims = [_retry(actor, [request.commit, *request.proposal])]
    if missing := set(_needed(commit)).difference(given, actor.held):
        reason = f"{actor.name} was not given a proposal that the commit covers"
        # A proposal that came with a refused commit may have been kept.
        kept = missing <= {ledger.proposals.get(data) for data in actor.refused}
        claims.append(either("retry", reason) if kept else refuse(rules.REFERENCE, reason))
    if any(proposal.era is not commit.era for proposal in given):
        claims.append(either("stale-proposal", "it comes with a proposal of another epoch"))
    return combined(evidence, *claims, on_psks(actor, commit.era, commit.psk_ids()))


def handle_pending_commit(ledger: Ledger, actor: Actor, request: Any) -> Claim:
    if actor.pending:
        return Claim(Duty.ACCEPT)
    return either("no-pending-commit", f"{actor.name} has no pending commit")


def join(ledger: Ledger, actor: Actor, request: Any) -> Claim:
    """For JoinGroup, HandleBranch and HandleReInitWelcome."""
    commit, package = ledger.welcomes.get(request.welcome), actor.package
    if package is None:
        return UNSEEN
    leaf = package.key_package.leaf_node
    if commit is None or leaf not in commit.invited:
        if commit and commit.transition is None and Intent("add", leaf) in commit.asked:
            return Claim(Duty.UNKNOWN, "the Welcome has no entry for it", senders=(commit.sender,))
        return refuse(rules.WELCOME_ENTRY, f"the commit does not add {actor.name}'s KeyPackage")
    claim = on_evidence(ledger, actor, [], leaf in commit.welcomed, commit.new.doubts)
    claim.senders = (commit.sender,)
    if commit.origin:
        old, usage = commit.origin
        if actor.era is not old:
            return combined(claim, either("other-epoch", "it is at another epoch of the old group"))
        if usage == ResumptionPSKUsage.BRANCH and old.extensions != commit.new.extensions:
            reason = 'the extensions differ, and a branch has "the same parameters" (section 11.3)'
            return combined(claim, Claim(Duty.OPEN, reason, situations={"branch-extensions"}))
        return claim
    for psk in commit.psk_ids():
        if psk.psktype == PSKType.RESUMPTION or psk.psk_id not in package.psks:
            reason = f"{actor.name} was not given a PSK that the Welcome uses"
            return combined(claim, refuse(rules.WELCOME_PSK, reason))
    if package.tried:
        return combined(claim, either("retry", "a refused Welcome may have spent its KeyPackage"))
    return claim
