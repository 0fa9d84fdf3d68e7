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
from mls_driver.referee import duties
from mls_driver.referee.duties import ACCEPT, UNSEEN, combined, either, refuse
from mls_driver.referee.intents import Intent, asked_intent, conflicts, extension_set
from mls_driver.referee.knowledge import Knowledge, ObservedActor, ObservedEpoch, SentProposal
from mls_driver.verdict.obligation import Ability, Demand, Duty, Obligation, Role

_CAPABILITY_RULES = (rules.LEAF_CREDENTIALS, rules.LEAF_REQUIRED, rules.GROUP_EXTENSION)
_ONCE_A_COMMIT = ("extensions", "signer", "reinit")


def _on_own_state(actor: ObservedActor) -> Obligation | None:
    if actor.removed:
        return refuse(rules.REMOVED, f"{actor.name} has been removed")
    if actor.epoch and actor.epoch.reinit:
        return refuse(rules.AFTER_REINIT, "the group has committed a ReInit")
    if actor.pending:
        return either("pending-commit", "a client may wait until its pending commit is settled")
    return None


def _try_out(
    known: Knowledge,
    epoch: ObservedEpoch,
    committer: int,
    listed: Sequence[SentProposal],
    inline: Sequence[pb.ProposalDescription],
) -> Obligation | None:
    """The duty to refuse, if no valid commit covers these proposals, sealed Updates aside."""
    if epoch.state is None or not known.checking:
        return None
    departures: list[Violation] = []
    env = replace(known.env, policy=Policy(known.policy.refused, departures))
    sender = framing.member(committer)
    described = [p.asked for p in listed if p.asked and not p.proposed] + list(inline)
    proposals = [p.proposed for p in listed if p.proposed]
    try:
        proposals += [Proposed(proposal_of(env, epoch.state, d), sender) for d in described]
        changes = apply_proposals(env, epoch.state, preferred(proposals, committer), sender)
        check_members(changes.tree, changes.extensions, env.policy, changes.required_rule)
    except Violation as violation:
        asked = any(isinstance(p.proposal, GroupContextExtensions) for p in proposals)
        if violation.rule in _CAPABILITY_RULES and not asked:  # it is none of the script's doing
            return either("capabilities", f"the clients' capabilities differ: {violation}")
        return replace(refuse(violation.rule, f"it would break {violation}"), violation=violation)
    except CallError:
        return None  # a name or a suite that only the client knows
    broken = {departure.rule for departure in departures}
    if rules.IDENTITY_UNIQUE in broken:
        return either("identity-unique", "two members have one identity", rules.IDENTITY_UNIQUE)
    if rules.LIFETIME in broken:
        return either("leaf-lifetime", "the clients' clocks may differ", rules.LIFETIME)
    return None


def _on_intents(
    known: Knowledge, actor: ObservedActor, epoch: ObservedEpoch, intents: Sequence[Intent]
) -> Obligation:
    """What follows from the KeyPackages among them, and from removing one who is no member."""
    asked = [known.packages.get(intent.value) for intent in intents if intent.kind == "add"]
    packages = [package for package in asked if package]
    features = [feature for package in packages for feature in package.features]
    whole = known.checking and epoch.state is not None and all(asked)
    removed = {intent.value for intent in intents if intent.kind == "remove"}
    roster = known.roster(epoch) if removed else None
    strangers = set() if roster is None else removed - roster
    return combined(
        duties.made_by(*(package.owner for package in packages)),
        duties.on_features(known, actor, Role.COMMITTER, features),
        duties.on_packets(known, actor, Role.COMMITTER, [], whole),
        refuse(rules.REMOVE_LEAF, f"{min(strangers)} is not a member") if strangers else None,
    )


def _psks(intents: Sequence[Intent]) -> list[Any]:
    return [intent.value for intent in intents if intent.kind == "psk"]


def propose(
    known: Knowledge, actor: ObservedActor, asked: pb.ProposalDescription | Intent
) -> Obligation:
    epoch = actor.epoch
    if epoch is None:
        return UNSEEN
    if isinstance(asked, Intent):
        intent, in_a_commit = asked, ACCEPT
    else:
        intent = asked_intent(asked, epoch.group_id)
        in_a_commit = combined(
            duties.on_psks(actor, epoch, _psks([intent])),
            _try_out(known, epoch, actor.index() or 0, [], [asked]),
        )
    if in_a_commit.duty is Duty.REFUSE:  # only a commit makes it invalid
        in_a_commit = replace(in_a_commit, duty=Duty.EITHER, name="invalid-proposal")
    repeated = None
    if intent in actor.intents or (
        intent.kind in _ONCE_A_COMMIT and any(i.kind in _ONCE_A_COMMIT for i in actor.intents)
    ):
        repeated = either("repeated-proposal", "one commit could not cover this and an earlier one")
    return combined(
        _on_own_state(actor), _on_intents(known, actor, epoch, [intent]), repeated, in_a_commit
    )


def listed_proposals(known: Knowledge, actor: ObservedActor, request: Any) -> list[SentProposal]:
    """Those in the request, and the committer's own, which it holds already."""
    listed = [known.proposals[data] for data in request.by_reference if data in known.proposals]
    wanted = {proposal for proposal in actor.held if proposal.sender == actor.name}.union(listed)
    in_order = [p for p in actor.epoch.proposals.values() if p in wanted] if actor.epoch else []
    return list(dict.fromkeys(in_order + listed))


def commit(known: Knowledge, actor: ObservedActor, request: Any) -> Obligation:
    epoch, listed = actor.epoch, listed_proposals(known, actor, request)
    if epoch is None:
        return UNSEEN
    if stale := next((proposal for proposal in listed if proposal.epoch is not epoch), None):
        return duties.wrong_epoch(actor, stale.epoch)
    intents = [proposal.intent for proposal in listed]
    intents += [asked_intent(asked, epoch.group_id) for asked in request.by_value]
    others = [proposal for proposal in listed if proposal.sender != actor.name]
    unlisted = [proposal.intent for proposal in actor.held.difference(listed)]
    conflict = None
    if conflicts(intents + unlisted, actor.name):
        reason = "the proposals conflict, and a client need not pick among them"
        conflict = either("conflict", reason)
    return combined(
        _on_own_state(actor),
        duties.on_packets(known, actor, Role.COMMITTER, others),
        _on_intents(known, actor, epoch, intents),
        _try_out(known, epoch, actor.index() or 0, listed, request.by_value),
        conflict,
        duties.on_refused_proposals(known, actor),
        duties.on_outsiders(listed, Role.COMMITTER),
        duties.on_handshake_order(actor, listed),
        duties.on_psks(actor, epoch, _psks(intents)),
    )


def protect(known: Knowledge, actor: ObservedActor, request: Any) -> Obligation:
    if actor.held:
        reason = f"{actor.name} holds proposals that are not committed"
        return combined(_on_own_state(actor), refuse(rules.COMMIT_FIRST, reason))
    return combined(_on_own_state(actor), duties.on_refused_proposals(known, actor))


def report(known: Knowledge, actor: ObservedActor, request: Any) -> Obligation:
    """For GroupInfo, StateAuth and Export."""
    if actor.removed or (actor.epoch and actor.epoch.reinit):
        return either("group-over", "it may have deleted its state")
    return ACCEPT


def always(known: Knowledge, actor: ObservedActor, request: Any) -> Obligation:
    return ACCEPT


def from_outside(known: Knowledge, actor: ObservedActor, request: Any) -> Obligation:
    """For the calls that start from a GroupInfo."""
    sent = known.infos.get(request.group_info)
    if sent is None:
        return UNSEEN
    epoch = sent.epoch
    info = combined(
        duties.on_features(known, actor, Role.OUTSIDER, epoch.features),
        duties.on_packets(known, actor, Role.OUTSIDER, [sent]),
    )
    if isinstance(request, pb.ExternalJoinRequest):
        return combined(info, _on_external_join(known, actor, epoch, request))
    if isinstance(request, pb.ExternalSignerProposalRequest):
        signer = Intent("signer", known.signers.get(actor.name))
        if epoch.extensions is not None and not signer.met_by(epoch.extensions):
            reason = f"{actor.name} is not in external_senders"
            return combined(info, refuse(rules.EXTERNAL_INDEX, reason))
        intent = asked_intent(request.description, epoch.group_id)
        return combined(info, _on_intents(known, actor, epoch, [intent]))
    return info


def _on_external_join(
    known: Knowledge, actor: ObservedActor, epoch: ObservedEpoch, request: pb.ExternalJoinRequest
) -> Obligation | None:
    extensions, roster = unwrap(request.group_info, GroupInfo).extensions, known.roster(epoch)
    if extension_data(extensions, ExtensionType.EXTERNAL_PUB) is None:
        return either("external-pub", "the GroupInfo does not offer an external join")
    if roster is not None and (actor.name in roster) != request.remove_prior:
        reason = "who counts as the same client is the application's choice"
        return either("identity-unique", reason, rules.IDENTITY_UNIQUE)
    if request.remove_prior:
        return duties.demanding(Demand(Ability.RESYNC, role=Role.OUTSIDER))
    return None


def resume(known: Knowledge, actor: ObservedActor, request: Any) -> Obligation:
    """For CreateBranch and ReInitWelcome."""
    epoch, branch = actor.epoch, isinstance(request, pb.CreateBranchRequest)
    if epoch is None:
        return UNSEEN
    encoded = request.key_packages if branch else request.key_package
    leaves = [unwrap(data, KeyPackage).leaf_node for data in encoded]
    names, roster = {actor.name, *map(known.name_of, leaves)}, known.roster(epoch)
    members = None
    if branch and roster is not None and names - roster:
        members = refuse(rules.BRANCH_MEMBERS, f"{min(names - roster)} is not in the old group")
    elif not branch and roster is not None and roster - names:
        members = refuse(rules.REINIT_MEMBERS, f"{min(roster - names)} is left out")
    elif not leaves:
        members = either("alone", "there is nobody to welcome")
    elif branch and extension_set(request.extensions) != epoch.extensions:
        members = either("branch-extensions", 'a branch has "the same parameters" (section 11.3)')
    return combined(
        _on_own_state(actor) if branch else None,
        _on_intents(known, actor, epoch, [Intent("add", leaf) for leaf in leaves]),
        members,
    )
