"""One planned run, from its script to its records."""

from collections.abc import Iterator, Mapping

from mls_driver.clients.base import Client
from mls_driver.run.attempt import Attempt
from mls_driver.run.case import Options, Run
from mls_driver.run.reruns import settled_run
from mls_driver.transcript.records import Record, RunRecord
from mls_driver.verdict.records import result_record


def run_record(run: Run) -> Record:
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
    }
    return {**record, **{key: value for key, value in optional.items() if value}}


def execute(run: Run, clients: Mapping[str, Client], options: Options) -> Iterator[Record]:
    """The run's record, its steps' and its result. Runs may execute on several threads."""
    yield run_record(run)
    by_actor = {actor: clients[run.actors[actor]] for actor in run.script.actors}
    choosing = {label: clients[label].choosing(run.choices) for label in set(run.actors.values())}
    playing = {actor: choosing[run.actors[actor]] for actor in run.script.actors}
    attempt = Attempt(run, playing, options, run.script.steps)
    yield from map(dict, attempt)
    result, facts = settled_run(run, by_actor, options, attempt)
    record = result_record(run.number, result, facts)
    if not attempt.complete and result.verdict != "pass":
        record["incomplete"] = True
    if options.rpc:
        record["calls"] = attempt.closing_calls
    yield dict(record)
