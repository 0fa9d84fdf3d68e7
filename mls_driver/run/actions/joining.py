"""Actions on KeyPackages, Welcomes, GroupInfo and PSKs."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from mls_driver.interface import pb, rpcs
from mls_driver.referee.referee import Purpose
from mls_driver.run.actions.state import RunState
from mls_driver.run.caller import NextCall
from mls_driver.script.model import Step
from mls_driver.transcript.records import UNKNOWN


def key_package_call(actor: str, suite: int) -> NextCall:
    def request() -> Any:
        return pb.CreateKeyPackageRequest(cipher_suite=suite, identity=actor.encode())

    return NextCall(actor, rpcs.CREATE_KEY_PACKAGE, request)


def key_packages(state: RunState, actors: Sequence[str], suite: int) -> list[bytes]:
    packages, state.outputs["keyPackages"] = [], {}
    for call in state.caller.together([key_package_call(actor, suite) for actor in actors]):
        packages.append(state.make(call).key_package)
        state.outputs["keyPackages"][call.actor] = packages[-1].hex()
    return packages


def create_key_package(state: RunState, step: Step) -> None:
    state.output("keyPackage", state.make(key_package_call(step.actor, state.suite)).key_package)


def join_call(state: RunState, actor: str, index: int | None) -> NextCall:
    """With the Welcome of the step at `index`."""

    def request() -> Any:
        return pb.JoinGroupRequest(
            transaction_id=state.caller.id(actor, "transaction_id"),
            welcome=state.packet(index, "welcome"),
            ratchet_tree=state.packet(index, "ratchetTree"),
            encrypt_handshake=state.encrypt,
            identity=actor.encode(),
        )

    return NextCall(actor, rpcs.JOIN_GROUP, request)


def join_group(state: RunState, step: Step) -> None:
    response = state.make(join_call(state, step.actor, step.welcome), step.expect.outcome)
    index = state.caller.view.leaf_index(step.actor)
    state.outputs["epoch"] = str(state.caller.epoch(step.actor).number)
    state.outputs["leafIndex"] = UNKNOWN if index is None else str(index)
    state.output("epochAuthenticator", response.epoch_authenticator)


def fetch_group_info(
    state: RunState, actor: str, external_tree: bool, purpose: Purpose = Purpose.SCRIPT
) -> tuple[bytes, bytes]:
    """The GroupInfo, and the tree beside it if that was asked for."""
    request = pb.GroupInfoRequest(state_id=state.caller.id(actor), external_tree=external_tree)
    response = state.caller.call(actor, rpcs.GROUP_INFO, request, None, purpose)
    state.output("groupInfo", response.group_info)
    if not external_tree:
        return response.group_info, b""
    state.output("ratchetTree", response.ratchet_tree)
    return response.group_info, response.ratchet_tree


def group_info(state: RunState, step: Step) -> None:
    fetch_group_info(state, step.actor, step.external_tree)


def install_external_psk(state: RunState, step: Step) -> None:
    psk = state.made[-1].psk = pb.PreSharedKey(psk_id=state.random(32), psk_secret=state.random(32))
    state.outputs["pskID"] = psk.psk_id.hex()

    def request_of(actor: str) -> Any:
        holder = state.caller.id(actor, "transaction_id" if actor in state.joining else "state_id")
        return pb.StorePSKRequest(
            state_or_transaction_id=holder, psk_id=psk.psk_id, psk_secret=psk.psk_secret
        )

    calls = [NextCall(actor, rpcs.STORE_PSK, partial(request_of, actor)) for actor in step.clients]
    for call in state.caller.together(calls):
        state.make(call)
