"""One planned run, from its script to its records."""

from collections.abc import Iterator, Mapping

from mls_driver.clients.base import Client
from mls_driver.referee.findings import describe_finding
from mls_driver.run import blame
from mls_driver.run.case import Options, Run
from mls_driver.run.performance import Performance
from mls_driver.transcript.records import Record, ResultRecord, RunRecord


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
    origin = {"path": script.path, "shorthand": script.shorthand}
    return {**record, **{key: value for key, value in origin.items() if value}}


def execute(run: Run, clients: Mapping[str, Client], options: Options) -> Iterator[Record]:
    """The run's record, its steps' and its result. Runs may execute on several threads."""
    yield run_record(run)
    cast = {actor: clients[run.actors[actor]] for actor in run.script.actors}
    performance = Performance(run, cast, options, run.script.steps)
    yield from map(dict, performance)
    result = ResultRecord(type="result", run=run.number, verdict="pass")
    if performance.finding:
        reruns = blame.settle(performance)
        describe_finding(result, performance.finding, performance.step, run.actors)
        if reruns:
            result["reruns"] = reruns
    if options.rpc:
        result["calls"] = performance.closing_calls
    yield dict(result)
