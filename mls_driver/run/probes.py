"""Finds out whether a client refuses a whole class of requests, by trying that class on it.

A probe is the same few scripts whatever run asks for it, so its answer depends neither on the order
of the runs nor on the shard. It is made when a refusal first calls for it, and then remembered.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

from mls_driver.clients.base import Client
from mls_driver.clients.embedded import PARTNER, Embedded
from mls_driver.mls.suites import SUITES
from mls_driver.run.case import Options, Run
from mls_driver.run.execution import Execution
from mls_driver.run.probe_scripts import (
    JOINING,
    SUBJECT,
    THIRD,
    Steps,
    Unusual,
    harder_cases,
    usual_cases,
)
from mls_driver.script.load import load_document
from mls_driver.verdict.decide import decide
from mls_driver.verdict.evidence import Crashed, Evidence, Refused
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


@dataclass
class _Memory:
    """Of one client."""

    answers: dict[Demand, bool] = field(default_factory=dict)
    crashed_in: set[Demand] = field(default_factory=set)
    suite: int | None = None  # the first in which it can join a group


_memories: WeakKeyDictionary[Client, _Memory] = WeakKeyDictionary()


def settled(
    evidence: Sequence[Evidence], facts: Facts, clients: Mapping[str, Client]
) -> tuple[Result, Facts]:
    """The result, with the facts after every probe that it took. `clients` are by label."""
    while True:
        result = decide(evidence, facts)
        if not isinstance(probe := result.question, Probe):
            return result, facts
        answer = _answer(clients[probe.label], probe.demand)
        facts = replace(facts, probes={**facts.probes, probe: answer})


def _answer(client: Client, demand: Demand) -> bool:
    """Another run may crash the server under a probe, so such an answer is sought once more."""
    memory = _memories.setdefault(client, _Memory())
    if demand in memory.answers:
        return memory.answers[demand]
    prober = _Prober(client, memory.suite)
    answer = prober.refuses_class(demand)
    if not prober.crashed:
        memory.suite = prober.suite
    if not prober.crashed or demand in memory.crashed_in:
        memory.answers[demand] = answer
    else:
        memory.crashed_in.add(demand)
    return answer


class _Prober:
    def __init__(self, client: Client, suite: int | None) -> None:
        self._client, self._partner = client, Embedded(PARTNER)
        self.crashed = False
        self.suite: int = suite or self._working_suite()

    def _working_suite(self) -> int:
        """In a suite that a client only lists, it would seem to refuse every class."""
        suites, usual = list(self._client.numbering) or [1], Unusual(None)
        for suite in suites:
            self.suite = suite
            if any(self._takes(usual, JOINING, mode, usual) for mode in _HANDSHAKES):
                return suite
        return suites[0]

    def refuses_class(self, demand: Demand) -> bool:
        partner = self._partner
        if demand.ability in INCIDENTAL:
            return any(self._refuses_feature(demand, steps) for steps in usual_cases(demand))
        thirds = [partner, self._client] if demand.ability in _ALSO_FROM_ITSELF else [partner]
        return not any(
            self._takes(third, steps, mode, partner)
            for mode in _HANDSHAKES
            for third in thirds
            for steps in harder_cases(demand)
        )

    def _refuses_feature(self, demand: Demand, steps: Steps) -> bool:
        """The feature is the cause only if the same traffic is taken without it."""
        usual, modes = Unusual(None), list(_HANDSHAKES)
        if demand.ability is Ability.WIRE_FORMAT:
            modes = [_HANDSHAKES[demand.amounts[0]]]
        mode = next((mode for mode in modes if self._takes(usual, steps, mode, usual)), None)
        return mode is not None and not self._takes(Unusual(demand), steps, mode, usual)

    def _takes(self, third: Client, steps: Steps, handshake: str, partner: Client) -> bool:
        """Whether the script runs to its end with the client as its subject, nothing refused."""
        client = self._client
        (script,) = load_document({"scripts": {"probe": steps}}, "probe").scripts
        clients = {
            actor: {SUBJECT: client, THIRD: third}.get(actor, partner) for actor in script.actors
        }
        clients = {
            actor: each.adopting({**SUITES, **client.numbering}) for actor, each in clients.items()
        }
        labels = {actor: each.label for actor, each in clients.items()}
        run = Run(0, script, self.suite, "private" if handshake == "private" else "public", labels)
        execution = Execution(run, clients, Options(0), script.steps).finish()
        self.crashed |= any(isinstance(item, Crashed) for item in execution.evidence)
        return execution.complete and not any(
            isinstance(item, Refused) for item in execution.evidence
        )
