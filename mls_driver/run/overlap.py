"""Steps that follow one another and need nothing from each other, so that their calls overlap."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby

from mls_driver.interface.rpcs import CREATE_KEY_PACKAGE, UPDATE_PROPOSAL
from mls_driver.run.actions.joining import key_package_request
from mls_driver.run.actions.proposals import update_request
from mls_driver.run.actions.state import RunState
from mls_driver.script.model import Step


def overlapped(state: RunState, steps: Iterable[Step]) -> Iterator[Step]:
    """The same steps. Each must be performed before the next is asked for."""
    for action, group in groupby(steps, lambda step: step.action):
        alike = list(group)
        actors = [step.actor for step in alike]
        turns: Iterable[str] = actors
        if action == "createKeyPackage":
            request_of = partial(key_package_request, state.suite)
            turns = state.caller.together(actors, CREATE_KEY_PACKAGE, request_of)
        elif action == "updateProposal":
            turns = state.caller.together(actors, UPDATE_PROPOSAL, partial(update_request, state))
        yield from (step for step, _ in zip(alike, turns, strict=True))
