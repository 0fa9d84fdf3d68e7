"""Actions that start a new group from an old one."""

from typing import Any

from mls_driver.interface import pb, rpcs
from mls_driver.run.actions.commits import for_server, handle_call, merge, output_welcome
from mls_driver.run.actions.joining import key_packages
from mls_driver.run.actions.proposals import propose
from mls_driver.run.actions.state import RunState, extension_messages
from mls_driver.script.kinds import with_senders
from mls_driver.script.model import Step


def _output_subgroup(state: RunState, step: Step, creator: str, response: Any) -> dict[str, Any]:
    """Returns the fields that each joiner's request takes."""
    output_welcome(state, step, response)
    state.output_entry(creator, response)
    state.committed = state.caller.epoch(creator)
    return {"welcome": response.welcome, "ratchet_tree": state.packet(step.index, "ratchetTree")}


def branch(state: RunState, step: Step) -> None:
    response = state.call_group(
        step.actor,
        rpcs.CREATE_BRANCH,
        key_packages=key_packages(state, step.members, state.caller.epoch(step.actor).suite_id),
        group_id=state.random(16),
        extensions=extension_messages(with_senders(step.extensions, state.signers)),
        force_path=step.force_path,
        external_tree=step.external_tree,
    )
    welcome = _output_subgroup(state, step, step.actor, response)
    for member in step.members:
        transaction_id = state.caller.id(member, "transaction_id")
        state.call_group(member, rpcs.HANDLE_BRANCH, transaction_id=transaction_id, **welcome)


def _end_old_group(state: RunState, step: Step) -> dict[str, bytes]:
    """Commits the ReInit, and returns each member's KeyPackage for the new group."""
    committer = step.committer
    if step.proposer:
        propose("reinit", state, step)
    source = step.index if step.proposer else step.external_reinit_proposal
    proposals = [state.packet(source, "proposal")]
    listed = for_server(state, committer, proposals)
    commit = state.call_group(committer, rpcs.REINIT_COMMIT, by_reference=listed).commit
    state.output("commit", commit)
    packages = {committer: merge(state, committer, rpcs.HANDLE_PENDING_REINIT_COMMIT).key_package}
    for member in (step.proposer, step.welcomer, *step.members):
        if member and member not in packages:
            call = handle_call(state, member, rpcs.HANDLE_REINIT_COMMIT, commit, proposals)
            packages[member] = state.make(call).key_package
    return packages


def reinit(state: RunState, step: Step) -> None:
    caller, welcomer = state.caller, step.welcomer
    state.subject = step.committer
    packages = _end_old_group(state, step)
    state.outputs["keyPackages"] = {actor: data.hex() for actor, data in packages.items()}
    del packages[welcomer]
    start = pb.ReInitWelcomeRequest(
        reinit_id=caller.id(welcomer, "reinit_id"),
        key_package=packages.values(),
        force_path=step.force_path,
        external_tree=step.external_tree,
    )
    response = state.call(welcomer, rpcs.REINIT_WELCOME, start)
    welcome = _output_subgroup(state, step, welcomer, response)
    for member in packages:
        request = pb.HandleReInitWelcomeRequest(reinit_id=caller.id(member, "reinit_id"), **welcome)
        state.call(member, rpcs.HANDLE_REINIT_WELCOME, request)
    state.suite = caller.epoch(welcomer).suite_id
