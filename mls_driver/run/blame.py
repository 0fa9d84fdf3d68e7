"""Settling a failure by running the script again with the embedded client in its roles."""

from collections.abc import Mapping
from dataclasses import replace

from mls_driver.clients.base import Client
from mls_driver.clients.embedded import Embedded
from mls_driver.mls.environment import NO_HOOKS, Hooks
from mls_driver.mls.nodes import Extension, LeafNode
from mls_driver.mls.policy import Violation
from mls_driver.mls.registry import GREASE
from mls_driver.mls.rules import Level
from mls_driver.mls.suites import SUITES
from mls_driver.referee.findings import REFUSAL, SCRIPT, Finding
from mls_driver.run.case import Options
from mls_driver.run.performance import Performance

_WITNESS = "(embedded)"  # not a label that a user can give
_MAX_SUSPECTS = 4
_GREASE = Extension(min(GREASE), b"")


def _greased(leaf: LeafNode) -> LeafNode:
    listed = leaf.capabilities.replace(extensions=(_GREASE.extension_type,))
    return leaf.replace(capabilities=listed, extensions=(_GREASE,))


# Valid choices that other senders make and the embedded client does not.
_HABITS = {
    "GREASE in leaves": Hooks(leaf_node=_greased),
    "GREASE in GroupInfo": Hooks(
        group_info=lambda info: info.replace(extensions=(*info.extensions, _GREASE))
    ),
    "padding": Hooks(private_content=lambda content: content.replace(padding=bytes(37))),
}


def _rerun(
    failed: Performance, kept: Mapping[str, Client], hooks: Hooks | None = None
) -> Performance:
    """The script up to the step that failed, with the embedded client as all but `kept`."""
    assert failed.step is not None
    witness = Embedded(_WITNESS, hooks)
    cast = {actor: kept.get(actor, witness) for actor in failed.cast}
    run = failed.run if failed.run.suite in SUITES else replace(failed.run, suite=1)
    again = Performance(run, cast, Options(failed.options.seed), failed.steps[: failed.step + 1])
    for _ in again:
        pass
    return again


def _outcome(again: Performance) -> str:
    if again.finding is None or again.complete:
        return "the step passes"
    return f"step {again.step} gives {again.finding.verdict}: {again.finding.message}"


def _suspects(failed: Performance, finding: Finding) -> list[str]:
    """The last and the first suspect on each client."""
    firsts = {failed.cast[actor].label: actor for actor in reversed(finding.suspects)}
    lasts = {failed.cast[actor].label: actor for actor in finding.suspects}
    chosen = list(dict.fromkeys([*lasts.values(), *firsts.values()]))
    return chosen[: max(_MAX_SUSPECTS, len(lasts))]


def _against(actor: str, again: Performance) -> Finding | None:
    """The rerun's failure, if `actor` had a part in it. All the others were the embedded client."""
    found = again.finding
    if not found or found.verdict != "fail" or _is_policy(found):
        return None
    return found if found.blame == actor or actor in found.suspects else None


def _is_policy(finding: Finding) -> bool:
    """Whether the embedded client refused for a reason of its own choosing."""
    return finding.violation is not None and finding.violation.rule.level is not Level.MUST


def _try_alone(
    failed: Performance, finding: Finding, actor: str, shown: list[str]
) -> Finding | None:
    """The evidence that `actor` causes this failure with no help from another client."""
    client = failed.cast[actor]
    again = _rerun(failed, {actor: client})
    shown.append(f"with only {actor} on {client.label}, {_outcome(again)}")
    evidence = _against(actor, again)
    if evidence and evidence.blame == evidence.sender == actor != finding.receiver:
        return evidence  # with the embedded client's keys, the referee now sees what it sent
    if evidence and again.step == failed.step:
        return evidence if evidence.rpc == finding.rpc and not evidence.lenient else None
    if not (again.complete and finding.said and actor == finding.receiver):
        return None
    for habit, hooks in _HABITS.items():
        evidence = _against(actor, _rerun(failed, {actor: client}, hooks))
        if evidence and evidence.said == finding.said:
            shown.append(f"it refuses in the same words once the embedded client uses {habit}")
            return evidence
    return None


def _others(failed: Performance) -> set[str]:
    clients = failed.cast.values()
    return {c.label for c in clients if type(c) is not Embedded or c.hooks is not NO_HOOKS}


def settle(failed: Performance) -> list[str]:
    """Corrects the blame in `failed.finding`, and returns what each rerun showed."""
    finding = failed.finding
    assert finding is not None
    refusal = finding.violation is not None and finding.violation.rule is REFUSAL
    if finding.verdict != "fail" or not (finding.suspects or refusal):
        return []  # a packet that breaks a rule is evidence enough
    control = _rerun(failed, {})
    shown = [f"with the embedded client in every role, {_outcome(control)}"]
    if not control.complete:  # at an earlier step, the script may need what only others have
        if control.step == failed.step:
            finding.blame, finding.violation = None, Violation(SCRIPT)
            finding.message += ". The embedded client does not pass this step either"
        return shown
    if refusal or not failed.options.referee:
        return []
    suspects = _suspects(failed, finding) if failed.run.suite in SUITES else []
    tried = {actor: _try_alone(failed, finding, actor, shown) for actor in suspects}
    convicted = {actor: evidence for actor, evidence in tried.items() if evidence}
    if len({failed.cast[actor].label for actor in convicted}) == 1:
        finding.blame, evidence = next(iter(convicted.items()))
        finding.violation = evidence.violation or Violation(REFUSAL)
        finding.message += f". {finding.blame} fails against the embedded client too"
    elif len(others := _others(failed)) == 1 and not (finding.lenient or _is_policy(finding)):
        # Only one client but the embedded one took part, so this run is as good as a rerun.
        theirs = [actor for actor in finding.suspects if failed.cast[actor].label in others]
        finding.blame = theirs[-1] if theirs else None
    return shown
