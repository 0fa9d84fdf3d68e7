"""The parts from which an obligation is put together."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from mls_driver.mls import rules
from mls_driver.mls.messages import PreSharedKeyID
from mls_driver.mls.policy import Violation
from mls_driver.mls.registry import PSKType, SenderType
from mls_driver.mls.rules import Rule
from mls_driver.referee.knowledge import (
    Feature,
    Knowledge,
    ObservedActor,
    ObservedEpoch,
    Sent,
    SentProposal,
)
from mls_driver.verdict.obligation import INCIDENTAL, Ability, Demand, Duty, Obligation, Role

ACCEPT = Obligation(Duty.ACCEPT)
UNSEEN = Obligation(Duty.UNKNOWN, "the referee did not see where the packet came from")
_STRENGTH = {Duty.ACCEPT: 0, Duty.UNKNOWN: 1, Duty.EITHER: 2, Duty.REFUSE: 3}


def refuse(rule: Rule, reason: str) -> Obligation:
    return Obligation(Duty.REFUSE, reason, Violation(rule), situations=frozenset([rule.id]))


def either(situation: str, reason: str, rule: Rule | None = None) -> Obligation:
    violation = Violation(rule) if rule else None
    return Obligation(Duty.EITHER, reason, violation, (), frozenset([situation]), name=situation)


def demanding(demand: Demand, *situations: str) -> Obligation:
    return Obligation(Duty.ACCEPT, situations=frozenset(situations), demands=(demand,))


def situation(name: str) -> Obligation:
    """It changes no duty, but a profile's limit may turn on it."""
    return Obligation(Duty.ACCEPT, situations=frozenset([name]))


def made_by(*senders: str) -> Obligation:
    return Obligation(Duty.ACCEPT, senders=senders)


def combined(*parts: Obligation | None) -> Obligation:
    """The first part with the strongest duty, with the senders, situations and demands of all."""
    present = [part for part in parts if part and part is not ACCEPT]
    if len(present) < 2:
        return present[0] if present else ACCEPT
    return replace(
        max(present, key=lambda part: _STRENGTH[part.duty]),
        senders=tuple(dict.fromkeys(name for part in present for name in part.senders)),
        situations=frozenset().union(*(part.situations for part in present)),
        demands=tuple(dict.fromkeys(demand for part in present for demand in part.demands)),
    )


def on_packets(
    known: Knowledge, actor: ObservedActor, role: Role, packets: Sequence[Sent], whole: bool = True
) -> Obligation:
    """The duty to accept, if the referee has checked all of `packets`, and the rest is `whole`."""
    senders = tuple(dict.fromkeys(packet.sender for packet in packets))
    if whole and all(packet.verified for packet in packets):
        checked = Obligation(Duty.ACCEPT, senders=senders)
    else:
        reason = "the referee lacks the secrets to check all of it"
        checked = Obligation(Duty.UNKNOWN, reason, None, senders)
    features = [feature for packet in packets for feature in packet.features]
    return combined(on_features(known, actor, role, features), checked)


def on_features(
    known: Knowledge, actor: ObservedActor, role: Role, features: Iterable[Feature]
) -> Obligation | None:
    """What the features of other clients' packets demand. Of two amounts, the greater counts."""
    foreign = dict(sorted(set(features) - known.own_features(actor.name)))
    if not foreign:
        return None
    demands = tuple(
        Demand(Ability(name), (amount,), role=role)
        for name, amount in foreign.items()
        if name in INCIDENTAL
    )
    obligation = Obligation(Duty.ACCEPT, situations=frozenset(foreign), demands=demands)
    if disputed := [name for name in foreign if name not in INCIDENTAL]:
        reason = f"implementations differ on {', '.join(disputed)}, which it involves"
        return replace(obligation, duty=Duty.UNKNOWN, reason=reason)
    return obligation


def wrong_epoch(actor: ObservedActor, epoch: ObservedEpoch) -> Obligation:
    own = actor.epoch
    if own is None or own.group_id != epoch.group_id:
        return refuse(rules.GROUP_ID, f"{actor.name} is not in the group that it is for")
    if own.number == epoch.number:
        return refuse(rules.EPOCH, f"{actor.name} reached epoch {epoch.number} by another commit")
    state = f"is at epoch {own.number} and joined at {actor.first_epoch}"
    return refuse(rules.EPOCH, f"it is for epoch {epoch.number}, and {actor.name} {state}")


def on_psks(
    actor: ObservedActor, epoch: ObservedEpoch, psks: Iterable[PreSharedKeyID]
) -> Obligation:
    """The duty that follows from PSKs which the actor lacks, or may have dropped."""
    return combined(*(_on_psk(actor, epoch, psk) for psk in psks))


def _on_psk(actor: ObservedActor, epoch: ObservedEpoch, psk: PreSharedKeyID) -> Obligation | None:
    if psk.psktype == PSKType.EXTERNAL:
        if psk.psk_id in actor.psks:
            return None
        if psk.psk_id in actor.old_psks:
            return either("old-psk", "the PSK was stored for an earlier state")
        return refuse(rules.PSK_AVAILABLE, f"{actor.name} was not given a PSK that it uses")
    if not actor.first_epoch <= psk.psk_epoch <= epoch.number:
        reason = f"{actor.name} was not in epoch {psk.psk_epoch}, whose PSK it uses"
        return refuse(rules.PSK_AVAILABLE, reason)
    if age := epoch.number - psk.psk_epoch:
        return demanding(Demand(Ability.OLD_RESUMPTION_PSK, (age,)), "old-resumption-psk")
    return None


def on_outsiders(proposals: Iterable[SentProposal], role: Role) -> Obligation:
    """An application decides which proposals it takes from outside the group."""
    parts = []
    for proposal in proposals:
        if proposal.sender_type == SenderType.EXTERNAL:
            parts.append(demanding(Demand(Ability.EXTERNAL_SENDER, (), proposal.intent.kind, role)))
        elif proposal.sender_type == SenderType.NEW_MEMBER_PROPOSAL:
            demand = Demand(Ability.NEW_MEMBER_PROPOSAL, role=role)
            parts.append(demanding(demand, "new-member-add"))
    return combined(*parts)


def on_handshake_order(actor: ObservedActor, packets: Iterable[Sent]) -> Obligation | None:
    """Private handshake messages have generations too, and the actor may have missed some."""
    generations: dict[str, set[int]] = {}
    for packet in (*actor.held, *packets):
        if packet.generation is not None and packet.sender != actor.name:
            generations.setdefault(packet.sender, set()).add(packet.generation)
    missed = max((max(seen) + 1 - len(seen) for seen in generations.values()), default=0)
    if not missed:
        return None
    return demanding(Demand(Ability.MESSAGE_ORDER, (0, missed, 0)), "out-of-order")


def on_retry(known: Knowledge, actor: ObservedActor, packets: Iterable[bytes]) -> Obligation | None:
    """A refused PrivateMessage may have spent its key. A PublicMessage has none to spend."""
    again = actor.refused.intersection(packets)
    if not again:
        return None
    tables = (known.messages, known.proposals, known.commits)
    if any(table[data].generation is not None for table in tables for data in again & table.keys()):
        return either("retry", "it has refused this packet before, which may have spent its key")
    return situation("retry")


def on_refused_proposals(known: Knowledge, actor: ObservedActor) -> Obligation | None:
    if any(data in known.proposals for data in actor.refused):
        return either("retry", "it may still hold proposals from a call that it refused")
    return None
