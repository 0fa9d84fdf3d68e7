"""One planned run, from its script to its records."""

from collections.abc import Iterator, Mapping

from mls_driver.clients.base import Client
from mls_driver.clients.suites import numbering_for
from mls_driver.mls.numbering import Numbering, write_numbering
from mls_driver.mls.suites import SUITES
from mls_driver.run.case import Options, Run
from mls_driver.run.execution import Execution
from mls_driver.run.reruns import settled_run
from mls_driver.transcript.records import Record, RunRecord
from mls_driver.verdict.records import result_record


def run_record(run: Run, numbering: Numbering = SUITES) -> Record:
    script = run.script
    record = RunRecord(
        type="run",
        run=run.number,
        config=script.config,
        script=script.name,
        suite=run.suite,
        handshake=run.handshake,
        actors=dict(run.actors),
    )
    optional = {
        "path": script.path,
        "shorthand": script.shorthand,
        "section": script.section,
        "choices": sorted(run.choices),
        "numbering": write_numbering(numbering),
    }
    return {**record, **{key: value for key, value in optional.items() if value}}


def execute(run: Run, clients: Mapping[str, Client], options: Options) -> Iterator[Record]:
    """The run's record, its steps' and its result. Runs may execute on several threads."""
    taking_part = {label: clients[label] for label in run.actors.values()}
    numbering = numbering_for(taking_part.values(), run.suite, clients.values())
    yield run_record(run, numbering)
    by_actor = {actor: clients[run.actors[actor]] for actor in run.script.actors}
    choosing = {
        label: client.choosing(run.choices).adopting(numbering)
        for label, client in taking_part.items()
    }
    playing = {actor: choosing[run.actors[actor]] for actor in run.script.actors}
    execution = Execution(run, playing, options, run.script.steps)
    yield from map(dict, execution)
    result, facts = settled_run(run, by_actor, numbering, options, execution)
    record = result_record(run.number, result, facts)
    if not execution.complete and result.verdict != "pass":
        record["incomplete"] = True
    if options.rpc:
        record["calls"] = execution.closing_calls
    yield dict(record)
