"""`mls-driver explain`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mls_driver.cli import options as shared

if TYPE_CHECKING:
    from mls_driver.transcript.recorded import RecordedRun
    from mls_driver.transcript.records import Record


@click.command("explain")
@click.argument("path", metavar="TRANSCRIPT")
@click.option("--run", type=int, metavar="N", help="The run. Default: that of the worst finding.")
@click.option("--finding", metavar="ID", help="Explain the smallest case of this finding.")
@click.option("--fault", metavar="ID", help="Show this fault beside its valid twin.")
@click.option(
    "--step", type=int, metavar="N", help="The step of the run. Default: the failing one."
)
@shared.profiles_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with bytes in hex.")
@click.option("--full", is_flag=True, help="Do not shorten long values and large trees.")
def command(
    path: str,
    run: int | None,
    finding: str | None,
    fault: str | None,
    step: int | None,
    profiles: tuple[Path, ...],
    as_json: bool,
    full: bool,
) -> None:
    """Show the values that a correct client computes at a failure, and where yours went wrong.

    For a fault, show the message beside its valid twin. The values of a run include secrets, so
    they need a transcript that was recorded with --rpc.
    """
    import json

    from mls_driver.clients.profiles import Profiles
    from mls_driver.errors import InputError
    from mls_driver.explain import runs
    from mls_driver.explain.cases import find_case
    from mls_driver.text import printable
    from mls_driver.transcript.recorded import RecordedRun

    if sum(choice is not None for choice in (run, finding, fault)) > 1:
        raise click.UsageError("give only one of --run, --finding and --fault")
    known = Profiles(profiles)
    header, case = find_case(path, run, finding, fault)
    try:
        if not isinstance(case, RecordedRun):
            document, lines = case, list(_fault_lines(case, full))
        else:
            index = _step(path, case, step)
            explained = runs.explain_step(header, case, index, known) if _has_calls(case) else None
            document = {
                "run": case.run["run"],
                "step": index,
                "message": case.result.get("message"),
            }
            document |= runs.as_json(explained) if explained else {}
            body = runs.lines(explained, full) if explained else _without_values(header, case)
            lines = [*_heading(case, index), "", *body]
    except (KeyError, ValueError) as error:
        raise InputError(f"{path}: this is not a whole recording: {error}") from None
    if as_json:
        print(json.dumps(document, indent=2))
    else:
        sys.stdout.writelines(f"{printable(line)}\n" for line in lines)


def _step(path: str, recorded: "RecordedRun", step: int | None) -> int:
    """The one asked for, or the one that failed, or the last with a commit."""
    from mls_driver.errors import InputError

    indices = {each["index"]: "commit" in each["outputs"] for each in recorded.steps}
    if step is not None and step not in indices:
        raise InputError(f"{path}: run {recorded.run['run']} has no step {step}")
    if step is None and recorded.result.get("step") is not None:
        return int(recorded.result["step"])
    latest = max(indices, key=lambda index: (indices[index], index), default=0)
    return int(latest) if step is None else step


def _has_calls(recorded: "RecordedRun") -> bool:
    return any("request" in call for step in recorded.steps for call in step["calls"])


def _heading(recorded: "RecordedRun", index: int) -> Iterator[str]:
    from mls_driver.mls.numbering import show_number
    from mls_driver.transcript.records import FAILING, at_fault

    run, result = recorded.run, recorded.result
    setting = f"suite {show_number(run['suite'])}, {run['handshake']}"
    yield f"Run {run['run']}, step {index}: {run['config']}/{run['script']}, {setting}"
    yield ": ".join(filter(None, (result["verdict"], result.get("message"))))
    if result["verdict"] in FAILING and result.get("blame"):
        yield f"At fault: {at_fault(result)}"


def _without_values(header: "Record", recorded: "RecordedRun") -> Iterator[str]:
    from mls_driver.transcript.rerun import rerun_command

    if _has_calls(recorded):
        yield "No call was made in this step."
        return
    yield "The values include secrets, which only a recording with --rpc holds. To make one:"
    yield f"  {rerun_command(header, recorded.run)} --rpc -o recording.jsonl"


def _fault_lines(record: "Record", full: bool) -> Iterator[str]:
    from mls_driver.explain import twins

    yield f"Fault {record['fault']}: {record.get('summary', '')}"
    if rule := record.get("rule"):
        yield f"Rule {rule} (RFC 9420 section {record.get('section')}), {record.get('level')}"
    outcome = f"{record['client']}: {record['outcome']} (expected: {record.get('expected')})"
    yield ": ".join(filter(None, (outcome, record.get("message"))))
    yield ""
    yield from twins.lines(record, full)
