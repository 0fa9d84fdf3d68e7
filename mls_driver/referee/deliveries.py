"""What the RFC asks of a client that is handed a packet."""

from typing import Any

from mls_driver.mls import rules
from mls_driver.mls.registry import PSKType, ResumptionPSKUsage
from mls_driver.referee import duties
from mls_driver.referee.duties import ACCEPT, UNSEEN, combined, demanding, either, refuse
from mls_driver.referee.intents import Intent, conflicts
from mls_driver.referee.knowledge import (
    Knowledge,
    ObservedActor,
    ObservedEpoch,
    SentCommit,
    SentMessage,
    SentProposal,
)
from mls_driver.verdict.obligation import Ability, Demand, Duty, Obligation, Role


def unprotect(known: Knowledge, actor: ObservedActor, request: Any) -> Obligation:
    sent, own = known.messages.get(request.ciphertext), actor.epoch
    if sent is None or own is None:
        return UNSEEN
    parts = [duties.on_packets(known, actor, Role.RECEIVER, [sent])]
    if sent.epoch.number < own.number:
        parts.append(duties.situation("past-epoch"))
    if sent.read_late:
        parts.append(duties.situation("read-late"))
    if sent.epoch.number < actor.first_epoch or own.back_to(sent.epoch.number) is not sent.epoch:
        parts += [duties.wrong_epoch(actor, sent.epoch), duties.situation("foreign-epoch")]
    elif sent in actor.read:
        parts.append(refuse(rules.KEY_REUSE, f"{actor.name} has read this message already"))
    elif actor.removed or own.reinit:
        parts.append(either("group-over", "it may have deleted its state", rules.PAST_EPOCH))
    elif sent.epoch is not own and not _sender_is_unchanged(sent, own):
        reason = "its sender has since left the group or changed its signature key"
        parts.append(either("past-epoch", reason, rules.PAST_EPOCH))
    else:
        parts.append(_on_order(actor, own, sent))
    return combined(*parts, duties.on_retry(known, actor, [request.ciphertext]))


def _sender_is_unchanged(sent: SentMessage, epoch: ObservedEpoch) -> bool:
    if sent.leaf is None or epoch.leaves is None:
        return False
    index, signature_key = sent.leaf
    return index in epoch.leaves and epoch.leaves[index].signature_key == signature_key


def _on_order(actor: ObservedActor, own: ObservedEpoch, sent: SentMessage) -> Obligation:
    late = own.number - sent.epoch.number
    ahead = (sent.generation or 0) - actor.next_read.get((sent.epoch, sent.sender), 0)
    if ahead == 0:
        return demanding(Demand(Ability.MESSAGE_ORDER, (late, 0, 0))) if late else ACCEPT
    # Some clients limit how far back a key lies, and others how many skipped keys they hold.
    amounts = (late, ahead, 0) if ahead > 0 else (late, 0, max(-ahead, actor.skipped + 1))
    return demanding(Demand(Ability.MESSAGE_ORDER, amounts), "out-of-order")


def is_removed_by(actor: ObservedActor, commit: SentCommit) -> bool:
    if commit.effects:
        return actor.index() in commit.effects.removed
    return Intent("remove", actor.name) in commit.asked


def _needed(commit: SentCommit) -> list[SentProposal]:
    """The proposals that a receiver has to hold."""
    if commit.transition is None:
        optional = conflicts(commit.asked, commit.sender)
        return [proposal for proposal in commit.listed if proposal.intent not in optional]
    covered = {proposed.reference for proposed in commit.transition.changes.proposals}
    covered.discard(b"")
    if not covered:
        return []
    proposals = commit.epoch.proposals.values()
    return [p for p in proposals if p.proposed and p.proposed.reference in covered]


def handle_commit(known: Knowledge, actor: ObservedActor, request: Any) -> Obligation:
    commit = known.commits.get(request.commit)
    given = [known.proposals[data] for data in request.proposal if data in known.proposals]
    if commit is None or len(given) < len(request.proposal):
        return UNSEEN
    removed = actor.epoch is commit.epoch and is_removed_by(actor, commit)
    whole = removed or _path_was_opened(actor, commit)
    packets = combined(
        duties.on_packets(known, actor, Role.RECEIVER, [commit, *given], whole),
        duties.on_outsiders(given, Role.RECEIVER),
        _on_external_commit(commit),
    )
    if actor.removed:
        return combined(packets, refuse(rules.REMOVED, f"{actor.name} has been removed"))
    if actor.epoch is not commit.epoch:
        return combined(packets, duties.wrong_epoch(actor, commit.epoch))
    state = combined(
        duties.on_retry(known, actor, [request.commit, *request.proposal]),
        _on_references(known, actor, commit, given),
        duties.on_handshake_order(actor, [*given, commit]),
        duties.on_psks(actor, commit.epoch, commit.psk_ids()),
    )
    if not removed:
        return combined(packets, state)
    if state.duty is Duty.ACCEPT:
        return combined(packets, demanding(Demand(Ability.OWN_REMOVAL), "own-removal"), state)
    return combined(packets, either("own-removal", "it may leave before it finds what it lacks"))


def _path_was_opened(actor: ObservedActor, commit: SentCommit) -> bool:
    """Each member gets a ciphertext of its own, and the referee may not hold this one's key."""
    path = commit.transition.path if commit.transition else None
    if path is None:
        return True
    index = actor.index()
    place = None if index is None else path.recipient(index)
    return place is not None and place[1] in commit.opened


def _on_external_commit(commit: SentCommit) -> Obligation | None:
    if not commit.external:
        return None
    resync = commit.effects.removed if commit.effects else None
    return combined(
        duties.made_by(*commit.sources),
        demanding(Demand(Ability.EXTERNAL_COMMIT)),
        demanding(Demand(Ability.RESYNC)) if resync else None,
    )


def _on_references(
    known: Knowledge, actor: ObservedActor, commit: SentCommit, given: list[SentProposal]
) -> Obligation | None:
    if missing := set(_needed(commit)).difference(given, actor.held):
        reason = f"{actor.name} was not given a proposal that the commit covers"
        # A proposal that came with a refused commit may have been kept.
        kept = missing <= {known.proposals.get(data) for data in actor.refused}
        return either("retry", reason) if kept else refuse(rules.REFERENCE, reason)
    if any(proposal.epoch is not commit.epoch for proposal in given):
        return either("stale-proposal", "it comes with a proposal of another epoch")
    return None


def handle_pending_commit(known: Knowledge, actor: ObservedActor, request: Any) -> Obligation:
    if actor.pending:
        return ACCEPT
    return either("no-pending-commit", f"{actor.name} has no pending commit")


def join(known: Knowledge, actor: ObservedActor, request: Any) -> Obligation:
    """For JoinGroup, HandleBranch and HandleReInitWelcome."""
    commit, package = known.welcomes.get(request.welcome), actor.package or actor.used_package
    if package is None:
        return UNSEEN
    leaf = package.key_package.leaf_node
    if commit is None or leaf not in commit.invited:
        if commit and commit.transition is None and Intent("add", leaf) in commit.asked:
            reason = "the Welcome has no entry for it"
            return Obligation(Duty.UNKNOWN, reason, senders=(commit.sender,))
        return refuse(rules.WELCOME_ENTRY, f"the commit does not add {actor.name}'s KeyPackage")
    welcome = combined(
        duties.made_by(commit.sender),
        duties.on_features(known, actor, Role.JOINER, commit.new.features),
        duties.on_packets(known, actor, Role.JOINER, [], leaf in commit.welcomed),
        duties.situation("external-tree") if request.ratchet_tree else None,
    )
    if commit.origin:
        return combined(welcome, _on_resumption(actor, commit.new, *commit.origin))
    for psk in commit.psk_ids():
        if psk.psktype == PSKType.RESUMPTION or psk.psk_id not in package.psks:
            reason = f"{actor.name} was not given a PSK that the Welcome uses"
            return combined(welcome, refuse(rules.WELCOME_PSK, reason))
    if package is actor.used_package:
        reason = "it may have deleted the keys of a KeyPackage that it has used (section 16.8)"
        return combined(welcome, either("key-package-reuse", reason))
    if package.tried:
        return combined(welcome, either("retry", "a refused Welcome may have spent its KeyPackage"))
    return welcome


def _on_resumption(
    actor: ObservedActor, new: ObservedEpoch, old: ObservedEpoch, usage: ResumptionPSKUsage
) -> Obligation | None:
    if actor.epoch is not old:
        return either("other-epoch", "it is at another epoch of the old group")
    if usage != ResumptionPSKUsage.BRANCH or old.extensions == new.extensions:
        return None
    keeps_all = (old.extensions or frozenset()) <= (new.extensions or frozenset())
    demand = Demand(Ability.BRANCH_EXTENSIONS, (), "adds" if keeps_all else "drops", Role.JOINER)
    return demanding(demand, "branch-extensions")
