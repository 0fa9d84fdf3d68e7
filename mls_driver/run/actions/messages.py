"""Actions that use a group and leave it in its epoch."""

from contextlib import suppress

from mls_driver.interface import rpcs
from mls_driver.run.actions.state import RunState
from mls_driver.run.caller import Declined
from mls_driver.script.model import Step
from mls_driver.verdict.evidence import ScriptFault


def protect(state: RunState, step: Step) -> None:
    response = state.call_group(
        step.actor,
        rpcs.PROTECT,
        step.expect.outcome,
        plaintext=step.plaintext,
        authenticated_data=step.authenticated_data,
    )
    state.output("ciphertext", response.ciphertext)
    state.output("applicationData", step.plaintext)


def unprotect(state: RunState, step: Step) -> None:
    data = state.packet(step.ciphertext, "ciphertext")
    response = state.call_group(step.actor, rpcs.UNPROTECT, step.expect.outcome, ciphertext=data)
    state.output("applicationData", response.plaintext)
    if response.authenticated_data:
        state.output("authenticatedData", response.authenticated_data)


def _export(state: RunState, actor: str, label: str, context: bytes, length: int) -> None:
    response = state.call_group(actor, rpcs.EXPORT, label=label, context=context, key_length=length)
    state.output("exportedSecret", response.exported_secret)


def export(state: RunState, step: Step) -> None:
    _export(state, step.actor, step.exporter_label, step.context, step.length)


def verify_group(state: RunState, step: Step) -> None:
    caller = state.caller
    state.subject = step.actor or next(iter(step.members), state.latest)
    epoch = caller.epoch(state.subject)
    members = list(dict.fromkeys((state.subject, *(step.members or epoch.actors()))))
    for member in members:
        if caller.epoch(member) != epoch:
            message = f"{member} has not been brought to the epoch that {state.subject} is in"
            caller.end(ScriptFault(message=message))
        with suppress(Declined):
            response = state.call_group(member, rpcs.STATE_AUTH)
            state.output("epochAuthenticator", response.state_auth_secret)
        with suppress(Declined):
            _export(state, member, "mls-driver verifyGroup", b"", 32)
    for sender in members:
        sent = state.call_group(sender, rpcs.PROTECT, plaintext=f"from {sender}".encode())
        for reader in members:
            if reader != sender:
                with suppress(Declined):
                    state.call_group(reader, rpcs.UNPROTECT, ciphertext=sent.ciphertext)
    caller.log.opened.clear()  # these messages are not among the outputs
