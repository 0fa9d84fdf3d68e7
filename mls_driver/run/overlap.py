"""Steps that follow one another and need nothing from each other, so that their calls overlap."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from mls_driver.interface.rpcs import UPDATE_PROPOSAL
from mls_driver.run.actions.joining import key_package_call
from mls_driver.run.actions.state import RunState
from mls_driver.script.model import Step


def overlapped(state: RunState, steps: Iterable[Step]) -> Iterator[Step]:
    """The same steps. Each must be performed before the next is asked for."""
    for action, group in groupby(steps, lambda step: step.action):
        alike = list(group)
        if action == "createKeyPackage":
            calls = [key_package_call(step.actor, state.suite) for step in alike]
        elif action == "updateProposal":
            calls = [state.on_group(step.actor, UPDATE_PROPOSAL) for step in alike]
        else:
            yield from alike
            continue
        for step, _ in zip(alike, state.caller.together(calls), strict=True):
            yield step
