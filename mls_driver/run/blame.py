"""Settling a failure by running the script again with the embedded client in its roles."""

from collections.abc import Mapping
from dataclasses import replace

from mls_driver.clients.base import Client
from mls_driver.clients.embedded import Embedded
from mls_driver.mls.policy import Violation
from mls_driver.mls.suites import SUITES
from mls_driver.referee.findings import REFUSAL, SCRIPT, Finding
from mls_driver.run.case import Options
from mls_driver.run.performance import Performance

_WITNESS = "(embedded)"  # not a label that a user can give
_MAX_SUSPECTS = 4


def _rerun(failed: Performance, kept: Mapping[str, Client]) -> Performance:
    """The script up to the step that failed, with the embedded client as all but `kept`."""
    assert failed.step is not None
    witness = Embedded(_WITNESS)
    cast = {actor: kept.get(actor, witness) for actor in failed.cast}
    run = failed.run if kept or failed.run.suite in SUITES else replace(failed.run, suite=1)
    again = Performance(run, cast, Options(failed.options.seed), failed.steps[: failed.step + 1])
    for _ in again:
        pass
    return again


def _outcome(again: Performance) -> str:
    if again.finding is None:
        return "the step passes"
    return f"step {again.step} gives {again.finding.verdict}: {again.finding.message}"


def _suspects(failed: Performance, finding: Finding) -> list[str]:
    """The first and the last suspect on each client."""
    firsts = {failed.cast[actor].label: actor for actor in reversed(finding.suspects)}
    lasts = {failed.cast[actor].label: actor for actor in finding.suspects}
    chosen = list(dict.fromkeys([*lasts.values(), *firsts.values()]))
    return chosen[: max(_MAX_SUSPECTS, len(lasts))]


def settle(failed: Performance) -> list[str]:
    """Corrects the blame in `failed.finding`, and returns what each rerun showed."""
    finding = failed.finding
    assert finding is not None
    refusal = finding.violation is not None and finding.violation.rule is REFUSAL
    if finding.verdict != "fail" or not (finding.suspects or refusal):
        return []  # a packet that breaks a rule is evidence enough
    control = _rerun(failed, {})
    shown = [f"with the embedded client in every role, {_outcome(control)}"]
    if control.finding and control.finding.verdict == "fail":
        finding.blame, finding.violation = None, Violation(SCRIPT)
        finding.message += ". The script fails on the embedded client too"
        return shown
    if refusal:
        return []
    convicted: dict[str, Finding] = {}
    for actor in _suspects(failed, finding) if failed.run.suite in SUITES else ():
        client = failed.cast[actor]
        again = _rerun(failed, {actor: client})
        shown.append(f"with only {actor} on {client.label}, {_outcome(again)}")
        evidence = again.finding
        if not evidence or evidence.verdict != "fail" or again.step != failed.step:
            continue
        # Every other role was the embedded client's, and it passes the script alone.
        if evidence.blame == actor or actor in evidence.suspects:
            convicted[actor] = evidence
    labels = {failed.cast[actor].label for actor in convicted}
    if len(labels) == 1:
        finding.blame, evidence = next(iter(convicted.items()))
        finding.violation = evidence.violation or Violation(REFUSAL)
        finding.message += f". {finding.blame} fails this step against the embedded client too"
    elif len({client.label for client in failed.cast.values()}) == 1:
        finding.blame = finding.suspects[-1]  # no other client took part
    return shown
