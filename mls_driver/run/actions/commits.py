"""Actions that make or deliver a commit."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from mls_driver.interface import Rpc, pb, rpcs
from mls_driver.run.actions.joining import fetch_group_info, join_call, key_packages
from mls_driver.run.actions.proposals import describe
from mls_driver.run.actions.state import RunState
from mls_driver.run.caller import Declined, NextCall
from mls_driver.script.model import Step
from mls_driver.verdict.evidence import Expected


def create_group(state: RunState, step: Step) -> None:
    request = pb.CreateGroupRequest(
        group_id=state.random(16),
        cipher_suite=state.suite,
        encrypt_handshake=state.encrypt,
        identity=step.actor.encode(),
    )
    state.call(step.actor, rpcs.CREATE_GROUP, request)
    state.latest, state.committed = step.actor, state.caller.epoch(step.actor)
    if step.members:
        packages = key_packages(state, step.members, state.suite)
        adds = [pb.ProposalDescription(proposal_type=b"add", key_package=p) for p in packages]
        _commit(state, step, adds)
        _deliver(state, step, (), step.members)


def _with_own(state: RunState, step: Step, candidates: Iterable[bytes]) -> list[bytes]:
    """The step's proposals, and its actor's among `candidates`: each once, in script order."""
    listed = {state.packet(index, "proposal") for index in step.by_reference}
    own = {data for data in candidates if state.proposals[data][1] == step.actor}
    return sorted(listed | own, key=state.proposals.__getitem__)


def for_server(state: RunState, actor: str, proposals: Iterable[bytes]) -> list[bytes]:
    if state.caller.clients[actor].profile.list_own_proposals:
        return list(proposals)
    return [data for data in proposals if state.proposals[data][1] != actor]


def _commit(state: RunState, step: Step, by_value: Sequence[pb.ProposalDescription]) -> None:
    covers = _with_own(state, step, state.proposed[step.actor])
    response = state.call_group(
        step.actor,
        rpcs.COMMIT,
        step.expect.outcome,
        by_reference=for_server(state, step.actor, covers),
        by_value=by_value,
        force_path=step.force_path,
        external_tree=step.external_tree,
    )
    state.given[step.actor].update(covers)
    state.made[-1].covers = tuple(covers)
    state.pending[step.actor] = step.index
    state.output("commit", response.commit)
    output_welcome(state, step, response)


def output_welcome(state: RunState, step: Step, response: Any) -> None:
    state.output("welcome", response.welcome)
    if step.external_tree:
        state.output("ratchetTree", response.ratchet_tree)


def commit(state: RunState, step: Step) -> None:
    by_value = [describe(state, spec, spec.proposal_type, step.actor) for spec in step.by_value]
    _commit(state, step, by_value)


def merge(state: RunState, actor: str, rpc: Rpc, expected: Expected | None = None) -> Any:
    response = state.call_group(actor, rpc, expected)
    state.output_commit(state.caller.epoch(actor))
    state.output_entry(actor, response)
    return response


def handle_pending_commit(state: RunState, step: Step) -> None:
    if step.actor in state.pending:
        state.inputs["commit"] = state.pending[step.actor]
    merge(state, step.actor, rpcs.HANDLE_PENDING_COMMIT, step.expect.outcome)


def handle_call(
    state: RunState, actor: str, rpc: Rpc, commit: bytes, proposals: Sequence[bytes]
) -> NextCall:
    def request() -> Any:
        # A proposal that it was sent for a commit of its own would not decrypt a second time.
        fresh = [data for data in proposals if data not in state.given[actor]]
        listed = for_server(state, actor, fresh)
        return rpc.request(state_id=state.caller.id(actor), proposal=listed, commit=commit)

    return NextCall(actor, rpc, request)


def handle_commit(state: RunState, step: Step) -> None:
    assert step.commit is not None
    data, view = state.packet(step.commit, "commit"), state.caller.view
    proposals = _with_own(state, step, state.made[step.commit].covers)
    call = handle_call(state, step.actor, rpcs.HANDLE_COMMIT, data, proposals)
    response = state.make(call, step.expect.outcome)
    state.output_commit(view.epoch_after(data))
    if not view.is_removed(step.actor):
        state.output_entry(step.actor, response)


def _handle_calls(state: RunState, members: Iterable[str]) -> list[NextCall]:
    """For the commit of the present step."""
    made = state.made[-1]
    data = made.packets["commit"]
    return [handle_call(state, name, rpcs.HANDLE_COMMIT, data, made.covers) for name in members]


def _enter_epoch(state: RunState, calls: Sequence[NextCall]) -> None:
    for call in state.caller.together(calls):
        if call.rpc is rpcs.HANDLE_PENDING_COMMIT:
            merge(state, call.actor, call.rpc)
        elif call.rpc is rpcs.HANDLE_COMMIT:
            with suppress(Declined):  # by one whom the commit removes
                state.make(call)
        else:
            state.make(call)


def _deliver(state: RunState, step: Step, members: Sequence[str], joiners: Sequence[str]) -> None:
    calls = [state.on_group(step.actor, rpcs.HANDLE_PENDING_COMMIT), *_handle_calls(state, members)]
    _enter_epoch(state, calls + [join_call(state, joiner, step.index) for joiner in joiners])
    state.output_commit(state.caller.epoch(step.actor))


def full_commit(state: RunState, step: Step) -> None:
    commit(state, step)
    _deliver(state, step, step.members, step.joiners)


def external_join(state: RunState, step: Step) -> None:
    info, tree = fetch_group_info(state, step.actor, step.external_tree)
    request = pb.ExternalJoinRequest(
        group_info=info,
        ratchet_tree=tree,
        encrypt_handshake=state.encrypt,
        identity=step.joiner.encode(),
        remove_prior=step.remove_prior,
        psks=map(state.psk, step.psks),
    )
    response = state.call(step.joiner, rpcs.EXTERNAL_JOIN, request)
    state.output("commit", response.commit)
    state.output_entry(step.joiner, response)
    members = dict.fromkeys((*step.members, step.actor))
    _enter_epoch(state, _handle_calls(state, (name for name in members if name != step.joiner)))
    state.output_commit(state.caller.epoch(step.joiner))
