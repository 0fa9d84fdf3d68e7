"""Makes the reruns that `decide` asks for: the script again, with the embedded client in it."""

from collections.abc import Mapping
from dataclasses import replace

from mls_driver.builtin.choices import COMMON
from mls_driver.clients.base import Client
from mls_driver.clients.embedded import PARTNER, Embedded
from mls_driver.mls.numbering import Numbering
from mls_driver.mls.suites import CipherSuite
from mls_driver.run.case import Options, Run
from mls_driver.run.execution import Execution
from mls_driver.run.probes import settled
from mls_driver.verdict.result import Facts, Rerun, Result


def settled_run(
    run: Run,
    clients: Mapping[str, Client],
    numbering: Numbering,
    options: Options,
    execution: Execution,
) -> tuple[Result, Facts]:
    """The result, once every question has its answer. `clients` are by actor."""
    facts = replace(
        execution.facts,
        can_rerun=options.reruns,
        can_isolate=options.referee and run.suite in numbering,
        trusted=frozenset(client.label for client in clients.values() if client.trusted),
        choices=tuple(sorted(run.choices) or COMMON),
        derivations=_derivations(numbering.get(run.suite)),
        varied=bool(run.choices),
    )
    by_label = {client.label: client for client in clients.values()}
    while True:
        result, facts = settled(execution.evidence, facts, by_label)
        if not isinstance(result.question, Rerun):
            return result, facts
        answer = _rerun(run, clients, numbering, options, result.question)
        facts = replace(facts, reruns={**facts.reruns, result.question: answer})


def _derivations(suite: CipherSuite | None) -> tuple[str, ...]:
    if suite is None:
        return ()
    return tuple(dict.fromkeys([suite.parts.derivation, *suite.parts.derivations()]))


def _rerun(
    run: Run, clients: Mapping[str, Client], numbering: Numbering, options: Options, asked: Rerun
) -> Result | None:
    partner = Embedded(PARTNER).choosing(frozenset([asked.choice] if asked.choice else ()))
    mixed = {actor: client if actor in asked.kept else partner for actor, client in clients.items()}
    adopted = {actor: client.adopting(numbering) for actor, client in mixed.items()}
    if asked.derivation:
        other = {**numbering, run.suite: numbering[run.suite].with_derivation(asked.derivation)}
        adopted |= dict.fromkeys(clients.keys() - set(asked.kept), partner.adopting(other))
    if run.suite not in numbering:
        run = replace(run, suite=1)
    steps = run.script.steps[: asked.step + 1]
    again = Execution(
        run, adopted, Options(options.seed, ignorable=options.ignorable), steps
    ).finish()
    result, _ = settled(again.evidence, again.facts, {c.label: c for c in mixed.values()})
    endings = (r for r in (result, *result.others) if r.verdict != "pass" and r.ends_run)
    return next(endings, None)
