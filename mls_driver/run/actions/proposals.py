"""Actions that send a proposal."""

from typing import Any

from mls_driver.interface import RPCS, Rpc, pb, rpcs
from mls_driver.interface.descriptions import request_for
from mls_driver.mls.suites import SUITES
from mls_driver.referee.referee import Purpose
from mls_driver.run.actions.joining import fetch_group_info
from mls_driver.run.actions.state import RunState, extension_messages
from mls_driver.script.kinds import with_senders
from mls_driver.script.model import ProposalSpec, Step
from mls_driver.verdict.evidence import NotRunnable, Withheld
from mls_driver.verdict.limits import Limit


def _other_suite(state: RunState, suite: int) -> int:
    """The next one that all the clients have, and if possible one that the RFC defines."""
    shared = set.intersection(*(set(client.suites) for client in state.caller.clients.values()))
    others = sorted(shared - {suite}, key=lambda other: (other not in SUITES, other < suite, other))
    if not others:
        state.caller.end(
            NotRunnable(message="the clients share no other cipher suite to change to")
        )
    return others[0]


def describe(
    state: RunState, spec: ProposalSpec | Step, kind: str, member: str
) -> pb.ProposalDescription:
    """`member` is in the group that the proposal is for."""
    asked = pb.ProposalDescription(
        proposal_type=kind.encode(),
        removed_id=spec.removed.encode(),
        epoch_id=spec.epoch_id,
        extensions=extension_messages(with_senders(spec.extensions, state.signers)),
    )
    if spec.key_package is not None:
        asked.key_package = state.packet(spec.key_package, "keyPackage")
    if spec.psk_id is not None:
        asked.psk_id = state.psk(spec.psk_id).psk_id
    if kind == "reinit":
        epoch = state.caller.epoch(member)
        asked.group_id = state.random(16) if spec.change_group_id else epoch.group_id
        asked.cipher_suite = epoch.suite_id
        if spec.change_cipher_suite:
            asked.cipher_suite = _other_suite(state, epoch.suite_id)
    return asked


def _send(state: RunState, step: Step, actor: str, rpc: Rpc, request: Any) -> None:
    proposal = state.call(actor, rpc, request, step.expect.outcome).proposal
    state.output("proposal", proposal)
    state.proposals.setdefault(proposal, (len(state.proposals), actor))  # bytes may repeat
    if not rpc.consumes:  # it is a member's, and does not start from a GroupInfo
        state.proposed[actor].append(proposal)


def propose(kind: str, state: RunState, step: Step) -> None:
    actor = step.actor or step.proposer
    rpc, request = request_for(describe(state, step, kind, actor), state.caller.id(actor))
    _send(state, step, actor, RPCS[rpc], request)


def update_proposal(state: RunState, step: Step) -> None:
    request = pb.UpdateProposalRequest(state_id=state.caller.id(step.actor))
    _send(state, step, step.actor, rpcs.UPDATE_PROPOSAL, request)


def new_member_add_proposal(state: RunState, step: Step) -> None:
    info, _ = fetch_group_info(state, step.actor, False)
    request = pb.NewMemberAddProposalRequest(group_info=info, identity=step.joiner.encode())
    _send(state, step, step.joiner, rpcs.NEW_MEMBER_ADD_PROPOSAL, request)


def create_external_signer(state: RunState, step: Step) -> None:
    suite = state.caller.epoch(step.actor).suite_id if step.actor else state.suite
    create = pb.CreateExternalSignerRequest(cipher_suite=suite, identity=step.signer.encode())
    sender = state.call(step.signer, rpcs.CREATE_EXTERNAL_SIGNER, create).external_sender
    state.signers.pop(step.signer, None)
    state.signers[step.signer] = sender
    state.output("externalSender", sender)


def add_external_signer(state: RunState, step: Step) -> None:
    create_external_signer(state, step)
    state_id, sender = state.caller.id(step.actor), state.signers[step.signer]
    request = pb.AddExternalSignerRequest(state_id=state_id, external_sender=sender)
    _send(state, step, step.actor, rpcs.ADD_EXTERNAL_SIGNER, request)


def _check_signer_kept(state: RunState, signer: str) -> None:
    """A server that holds one signer would sign with the key of a later one."""
    caller, names = state.caller, list(state.signers)
    for later in names[names.index(signer) + 1 :]:
        same_id = caller.id(later, "signer_id") == caller.id(signer, "signer_id")
        if same_id and caller.clients[later] is caller.clients[signer]:
            limit = Limit(f"its server gave its signer id to {later}", situation="one-signer")
            caller.end(Withheld(actor=signer, rpc=rpcs.EXTERNAL_SIGNER_PROPOSAL.name, limit=limit))


def external_signer_proposal(state: RunState, step: Step) -> None:
    signer, state.subject = step.actor, step.member
    signer_id = state.caller.id(signer, "signer_id")
    _check_signer_kept(state, signer)
    info, tree = fetch_group_info(state, step.member, True, Purpose.ASIDE)
    senders, own = state.caller.epoch(step.member).external_senders(), state.signers[signer]
    assert step.description is not None
    request = pb.ExternalSignerProposalRequest(
        signer_id=signer_id,
        signer_index=senders.index(own) if own in senders else 0,
        group_info=info,
        ratchet_tree=tree,
        description=describe(state, step.description, step.description.proposal_type, step.member),
    )
    _send(state, step, signer, rpcs.EXTERNAL_SIGNER_PROPOSAL, request)
