"""Checking what a step says about the state that it leads to."""

from typing import Any

from mls_driver.mls.policy import Violation
from mls_driver.referee.findings import EXPECTATION, Finding
from mls_driver.referee.intents import extension_set, show_extensions
from mls_driver.referee.ledger import Era, Ledger
from mls_driver.script.model import Expect
from mls_driver.transcript.records import UNKNOWN


def _check(name: str, expected: object, found: object | None, holds: bool) -> None:
    if found is None:
        raise Finding("unsupported", f"the step expects a {name} that could not be established")
    if not holds:
        # The referee has found the packets to match the requests, so no client is to blame.
        message = f"the script expects {name} {expected}, but it is {found}"
        raise Finding("fail", message, Violation(EXPECTATION, name, expected, found))


def _pairs(items: Any) -> str:
    return "[" + ", ".join(f"{key}={value[:16]}" for key, value in items) + "]"


def check_state(expect: Expect, outputs: dict[str, Any], ledger: Ledger, era: Era) -> None:
    if expect.epoch is not None:
        _check("epoch", expect.epoch, era.number, era.number == expect.epoch)
    if expect.state_update is not None:
        update = outputs.get("stateUpdate", UNKNOWN)
        items = [] if update == UNKNOWN else [pair for item in update for pair in item.items()]
        holds = len(items) == len(expect.state_update) and all(
            key == wanted_key and wanted in ("*", value)
            for (key, value), (wanted_key, wanted) in zip(items, expect.state_update, strict=True)
        )
        found = None if update == UNKNOWN else _pairs(items)
        _check("stateUpdate", _pairs(expect.state_update), found, holds)
    if expect.roster is not None:
        roster = None
        if era.leaves is not None:
            names = {index: ledger.name_of(leaf) for index, leaf in era.leaves.items()}
            roster = [names.get(index) for index in range(max(names, default=-1) + 1)]
        _check("roster", list(expect.roster), roster, roster == list(expect.roster))
    if expect.extensions is not None:
        wanted_set = extension_set(expect.extensions)
        found = None if era.extensions is None else show_extensions(era.extensions)
        _check("extensions", show_extensions(wanted_set), found, era.extensions == wanted_set)
