"""Finds out whether a client refuses a whole class of requests, by trying that class on it.

A probe is the same few scripts whatever run asks for it, so its answer depends neither on the order
of the runs nor on the shard. It is made when a refusal first calls for it, and then remembered.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from mls_driver.clients.base import Client
from mls_driver.clients.embedded import PARTNER, Embedded
from mls_driver.mls.suites import SUITES
from mls_driver.run.attempt import Attempt
from mls_driver.run.case import Options, Run
from mls_driver.run.probe_scripts import SUBJECT, THIRD, Steps, Unusual, harder_cases, usual_cases
from mls_driver.script.load import load_document
from mls_driver.verdict.decide import decide
from mls_driver.verdict.evidence import Evidence, Refused
from mls_driver.verdict.obligation import INCIDENTAL, Ability, Demand
from mls_driver.verdict.result import Facts, Probe, Result

_HANDSHAKES = ("public", "private")
# Every client takes its own packets in these classes, unless it refuses the class.
_ALSO_FROM_ITSELF = (
    Ability.EXTERNAL_COMMIT,
    Ability.RESYNC,
    Ability.EXTERNAL_SENDER,
    Ability.NEW_MEMBER_PROPOSAL,
)

_answers: WeakKeyDictionary[Client, dict[Demand, bool]] = WeakKeyDictionary()


def settled(
    evidence: Sequence[Evidence], facts: Facts, clients: Mapping[str, Client]
) -> tuple[Result, Facts]:
    """The result, with the facts after every probe that it took. `clients` are by label."""
    while True:
        result = decide(evidence, facts)
        if not isinstance(probe := result.question, Probe):
            return result, facts
        answers = _answers.setdefault(clients[probe.label], {})
        if probe.demand not in answers:
            answers[probe.demand] = _refuses_class(clients[probe.label], probe.demand)
        facts = replace(facts, probes={**facts.probes, probe: answers[probe.demand]})


def _refuses_class(client: Client, demand: Demand) -> bool:
    partner = Embedded(PARTNER)
    if demand.ability in INCIDENTAL:
        return any(_refuses_feature(client, demand, steps) for steps in usual_cases(demand))
    thirds = [partner, client] if demand.ability in _ALSO_FROM_ITSELF else [partner]
    return not any(
        _takes(client, third, steps, mode, partner)
        for mode in _HANDSHAKES
        for third in thirds
        for steps in harder_cases(demand)
    )


def _refuses_feature(client: Client, demand: Demand, steps: Steps) -> bool:
    """The feature is the cause only if the same traffic is taken without it."""
    usual, modes = Unusual(None), list(_HANDSHAKES)
    if demand.ability is Ability.WIRE_FORMAT:
        modes = [_HANDSHAKES[demand.amounts[0]]]
    mode = next((mode for mode in modes if _takes(client, usual, steps, mode, usual)), None)
    return mode is not None and not _takes(client, Unusual(demand), steps, mode, usual)


def _takes(client: Client, third: Client, steps: Steps, handshake: str, partner: Client) -> bool:
    """Whether the script runs to its end, with `client` as its subject and nothing refused."""
    (script,) = load_document({"scripts": {"probe": steps}}, "probe").scripts
    clients = {
        actor: {SUBJECT: client, THIRD: third}.get(actor, partner) for actor in script.actors
    }
    suite = next(iter(client.numbering), 1)
    clients = {
        actor: each.adopting({**SUITES, **client.numbering}) for actor, each in clients.items()
    }
    labels = {actor: each.label for actor, each in clients.items()}
    run = Run(0, script, suite, "private" if handshake == "private" else "public", labels)
    attempt = Attempt(run, clients, Options(0), script.steps).finish()
    return attempt.complete and not any(isinstance(item, Refused) for item in attempt.evidence)
