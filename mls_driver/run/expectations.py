"""Holding what a step says about the state that it leads to against that state."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from mls_driver.mls.policy import Violation
from mls_driver.referee.intents import extension_set, show_extensions
from mls_driver.referee.view import EpochView
from mls_driver.script.model import Expect
from mls_driver.transcript.records import UNKNOWN
from mls_driver.verdict.evidence import EXPECTATION, Evidence, Unmet, Unverified


class _Comparison(NamedTuple):
    name: str
    expected: object
    found: object | None  # None if it could not be established
    holds: bool


def unmet_expectations(
    expect: Expect, outputs: dict[str, Any], actor: str, epoch: EpochView
) -> Iterator[Evidence]:
    for name, expected, found, holds in _comparisons(expect, outputs, epoch):
        if found is None:
            message = f"the step expects a {name} that could not be established"
            yield Unverified(actor=actor, name="unknown-state", message=message)
        elif not holds:
            yield Unmet(violation=Violation(EXPECTATION, name, expected, found))


def _show_pairs(pairs: Iterable[tuple[str, str]]) -> str:
    return "[" + ", ".join(f"{key}={value[:16]}" for key, value in pairs) + "]"


def _comparisons(
    expect: Expect, outputs: dict[str, Any], epoch: EpochView
) -> Iterator[_Comparison]:
    if expect.epoch is not None:
        yield _Comparison("epoch", expect.epoch, epoch.number, epoch.number == expect.epoch)
    if expect.state_update is not None:
        update = outputs.get("stateUpdate", UNKNOWN)
        pairs = [] if update == UNKNOWN else [pair for item in update for pair in item.items()]
        holds = len(pairs) == len(expect.state_update) and all(
            key == wanted_key and wanted in ("*", value)
            for (key, value), (wanted_key, wanted) in zip(pairs, expect.state_update, strict=True)
        )
        found = None if update == UNKNOWN else _show_pairs(pairs)
        yield _Comparison("stateUpdate", _show_pairs(expect.state_update), found, holds)
    if expect.roster is not None:
        roster = epoch.roster()
        yield _Comparison("roster", list(expect.roster), roster, roster == list(expect.roster))
    if expect.extensions is not None:
        extensions = extension_set(expect.extensions)
        found = None if epoch.extensions is None else show_extensions(epoch.extensions)
        holds = epoch.extensions == extensions
        yield _Comparison("extensions", show_extensions(extensions), found, holds)
