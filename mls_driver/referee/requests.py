"""What the RFC asks of a client that is told to make a packet."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mls_driver.interface import CallError, pb
from mls_driver.interface.requests import proposal_of
from mls_driver.mls import framing, rules
from mls_driver.mls.extensions import extension_data
from mls_driver.mls.messages import GroupContextExtensions, GroupInfo, unwrap
from mls_driver.mls.nodes import KeyPackage
from mls_driver.mls.policy import Policy, Violation
from mls_driver.mls.proposals import Proposed, apply_proposals, preferred
from mls_driver.mls.registry import ExtensionType
from mls_driver.mls.tree_checks import check_members
from mls_driver.referee.deliveries import (
    UNSEEN,
    combined,
    either,
    list_situations,
    on_evidence,
    on_psks,
    refuse,
    wrong_era,
)
from mls_driver.referee.findings import REQUEST, Claim, Duty
from mls_driver.referee.intents import Intent, asked_intent, conflicts, extension_set
from mls_driver.referee.ledger import Actor, Era, Ledger, SentProposal

_CAPABILITY_RULES = (rules.LEAF_CREDENTIALS, rules.LEAF_REQUIRED, rules.GROUP_EXTENSION)


def standing(actor: Actor) -> Claim | None:
    """The duty that follows from the sender's own state."""
    if actor.removed:
        return refuse(rules.REMOVED, f"{actor.name} has been removed")
    if actor.era and actor.era.reinit:
        return refuse(rules.AFTER_REINIT, "the group has committed a ReInit")
    if actor.pending:
        return either("pending-commit", "a client may wait until its pending commit is settled")
    return None


def _rehearse(
    ledger: Ledger,
    era: Era,
    committer: int,
    listed: Sequence[SentProposal],
    inline: Sequence[pb.ProposalDescription],
) -> Claim | None:
    """The duty to refuse, if no valid commit covers these proposals, sealed Updates aside."""
    if era.state is None or not ledger.checking:
        return None
    notes: list[Violation] = []
    env = replace(ledger.env, policy=Policy(ledger.policy.refused, notes))
    sender = framing.member(committer)
    described = [p.asked for p in listed if p.asked and not p.proposed] + list(inline)
    proposals = [p.proposed for p in listed if p.proposed]
    try:
        proposals += [Proposed(proposal_of(env, era.state, d), sender) for d in described]
        changes = apply_proposals(env, era.state, preferred(proposals, committer), sender)
        check_members(changes.tree, changes.extensions, env.policy, changes.required_rule)
    except Violation as violation:
        asked = any(isinstance(p.proposal, GroupContextExtensions) for p in proposals)
        if violation.rule in _CAPABILITY_RULES and not asked:  # it is none of the script's doing
            return either("capabilities", f"the clients' capabilities differ: {violation}")
        return Claim(Duty.REFUSE, f"it would break {violation}", violation, (), {violation.rule.id})
    except CallError:
        return None  # a name or a suite that only the client knows
    if any(note.rule is rules.IDENTITY_UNIQUE for note in notes):
        return either("identity-unique", "two members have one identity", rules.IDENTITY_UNIQUE)
    return None


def _on_intents(
    ledger: Ledger, actor: Actor, era: Era, intents: Sequence[Intent]
) -> tuple[Claim, Claim | None]:
    """The evidence on the KeyPackages among them, and the duty to refuse removing a stranger."""
    packages = [ledger.packages.get(intent.value) for intent in intents if intent.kind == "add"]
    doubts = set().union(*(package.doubts for package in packages if package))
    evidence = on_evidence(
        ledger, actor, [], ledger.checking and era.state is not None and all(packages), doubts
    )
    evidence.senders = tuple(package.owner for package in packages if package)
    removed = {intent.value for intent in intents if intent.kind == "remove"}
    roster = ledger.roster(era) if removed else None
    if roster is not None and (strangers := removed - roster):
        return evidence, refuse(rules.REMOVE_LEAF, f"{min(strangers)} is not a member")
    return evidence, None


def propose(ledger: Ledger, actor: Actor, asked: pb.ProposalDescription | Intent) -> Claim:
    era = actor.era
    if era is None:
        return UNSEEN
    intent = asked if isinstance(asked, Intent) else asked_intent(asked, era.group_id)
    evidence, stranger = _on_intents(ledger, actor, era, [intent])
    doubtful = on_psks(actor, era, [intent.value] if intent.kind == "psk" else [])
    if not isinstance(asked, Intent):
        doubtful = doubtful or _rehearse(ledger, era, actor.index() or 0, [], [asked])
    if doubtful and doubtful.duty is Duty.REFUSE:  # only a commit makes it invalid
        doubtful.duty = Duty.EITHER
    held = actor.intents
    single = ("extensions", "signer", "reinit")
    if intent in held or (intent.kind in single and any(i.kind in single for i in held)):
        doubtful = either("repeated-proposal", "one commit could not cover this and an earlier one")
    return combined(evidence, standing(actor), stranger, doubtful)


def listed_proposals(ledger: Ledger, actor: Actor, request: Any) -> list[SentProposal]:
    """Those in the request, and the committer's own, which it holds already."""
    listed = [ledger.proposals[data] for data in request.by_reference if data in ledger.proposals]
    wanted = {proposal for proposal in actor.held if proposal.sender == actor.name}.union(listed)
    in_order = [p for p in actor.era.proposals.values() if p in wanted] if actor.era else []
    return list(dict.fromkeys(in_order + listed))


def commit(ledger: Ledger, actor: Actor, request: Any) -> Claim:
    era, listed = actor.era, listed_proposals(ledger, actor, request)
    if era is None:
        return UNSEEN
    if stale := next((proposal for proposal in listed if proposal.era is not era), None):
        return wrong_era(actor, stale.era)
    intents = [p.intent for p in listed] + [asked_intent(d, era.group_id) for d in request.by_value]
    packages, stranger = _on_intents(ledger, actor, era, intents)
    others = [proposal for proposal in listed if proposal.sender != actor.name]
    evidence = on_evidence(ledger, actor, others, packages.duty is Duty.ACCEPT, packages.situations)
    evidence.senders += packages.senders
    evidence.situations |= list_situations(listed)
    unlisted = actor.held.difference(listed)
    conflict = None
    if conflicts(intents + [proposal.intent for proposal in unlisted], actor.name):
        conflict = either(
            "conflict", "the proposals conflict, and a client need not pick among them"
        )
    elif actor.refused:
        conflict = either("retry", "it may still hold proposals from a call that it refused")
    return combined(
        evidence,
        standing(actor),
        stranger,
        _rehearse(ledger, era, actor.index() or 0, listed, request.by_value),
        conflict,
        on_psks(actor, era, [intent.value for intent in intents if intent.kind == "psk"]),
    )


def protect(ledger: Ledger, actor: Actor, request: Any) -> Claim:
    claim = None
    if actor.held:
        claim = refuse(rules.COMMIT_FIRST, f"{actor.name} holds proposals that are not committed")
    elif any(data in ledger.proposals for data in actor.refused):
        claim = either("retry", "it may still hold proposals from a call that it refused")
    return combined(Claim(Duty.ACCEPT), standing(actor), claim)


def from_outside(ledger: Ledger, actor: Actor, request: Any) -> Claim:
    """For the calls that start from a GroupInfo."""
    sent = ledger.infos.get(request.group_info)
    if sent is None:
        return UNSEEN
    era, claim = sent.era, None
    evidence = on_evidence(ledger, actor, [sent], doubts=era.doubts)
    if isinstance(request, pb.ExternalJoinRequest):
        extensions = unwrap(request.group_info, GroupInfo).extensions
        roster = ledger.roster(era)
        if extension_data(extensions, ExtensionType.EXTERNAL_PUB) is None:
            claim = either("external-pub", "the GroupInfo does not offer an external join")
        elif roster is not None and (actor.name in roster) != request.remove_prior:
            reason = "who counts as the same client is the application's choice"
            claim = either("identity-unique", reason, rules.IDENTITY_UNIQUE)
    elif isinstance(request, pb.ExternalSignerProposalRequest):
        packages, claim = _on_intents(
            ledger, actor, era, [asked_intent(request.description, era.group_id)]
        )
        evidence = on_evidence(ledger, actor, [sent], doubts=era.doubts | packages.situations)
        signer = Intent("signer", ledger.signers.get(actor.name))
        if era.extensions is not None and not signer.met_by(era.extensions):
            claim = refuse(rules.EXTERNAL_INDEX, f"{actor.name} is not in external_senders")
    return combined(evidence, claim)


def resume(ledger: Ledger, actor: Actor, request: Any) -> Claim:
    """For CreateBranch and ReInitWelcome."""
    era, branch = actor.era, isinstance(request, pb.CreateBranchRequest)
    if era is None:
        return UNSEEN
    encoded = request.key_packages if branch else request.key_package
    leaves = [unwrap(data, KeyPackage).leaf_node for data in encoded]
    evidence, _ = _on_intents(ledger, actor, era, [Intent("add", leaf) for leaf in leaves])
    names, roster, claim = {actor.name, *map(ledger.name_of, leaves)}, ledger.roster(era), None
    if branch and roster is not None and names - roster:
        claim = refuse(rules.BRANCH_MEMBERS, f"{min(names - roster)} is not in the old group")
    elif not branch and roster is not None and roster - names:
        claim = refuse(rules.REINIT_MEMBERS, f"{min(roster - names)} is left out")
    elif not leaves:
        claim = Claim(Duty.EITHER, "there is nobody to welcome", Violation(REQUEST))
    elif branch and extension_set(request.extensions) != era.extensions:
        evidence.situations.add("branch-extensions")
    return combined(evidence, standing(actor) if branch else None, claim)
