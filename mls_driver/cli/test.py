"""`mls-driver test`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mls_driver.cli import options as shared

if TYPE_CHECKING:
    from mls_driver.job.clients import ClientSetup
    from mls_driver.job.summary import Summary
    from mls_driver.run.selection import Selection


@click.command("test")
@click.argument("files", nargs=-1, type=click.Path(), metavar="[HARNESS | SCRIPT_FILE]...")
@shared.client_options
@shared.selection_options
@shared.thorough_option
@shared.strict_option
@shared.seed_option
@shared.jobs_option
@shared.fail_fast_option
@shared.referee_option
@shared.rpc_option
@shared.baseline_options
@shared.output_options(
    "Default: on a terminal, the findings as text; otherwise JSON Lines, with the text on "
    "standard error."
)
def command(
    files: tuple[str, ...],
    setup: "ClientSetup",
    selection: "Selection",
    thorough: bool,
    strict: bool,
    seed: int,
    jobs: int | None,
    fail_fast: bool,
    referee: bool,
    rpc: bool,
    baseline: Path | None,
    write_baseline: Path | None,
    form: str | None,
    output: Path | None,
    quiet: bool,
    verbose: bool,
) -> None:
    """Test an implementation against RFC 9420, and list its defects, worst first.

    It runs the bundled scripts and a tour of valid behaviour, with the embedded client as the
    partner, and then sends invalid messages. Several clients also play against each other.
    --tag scripts, --tag tour and --tag faults each select one of the three parts.

    The exit status is 0 if there is no finding that the baseline does not list, 1 otherwise, and 2
    if the job could not start.
    """
    from mls_driver.cli import driving
    from mls_driver.job.conformance import ConformanceWorkload, conformance_work
    from mls_driver.job.loop import Controls, Loop
    from mls_driver.job.sinks import JsonLines, check_outputs
    from mls_driver.output import is_stdout, open_output, write_lines
    from mls_driver.report.todo import todo_lines
    from mls_driver.run.case import Options
    from mls_driver.text import printable

    workload = ConformanceWorkload(files, setup, selection, baseline, thorough)
    check_outputs(output, write_baseline, workload.inputs, as_text=form == "text")
    driving.say(() if quiet else map(printable, workload.notes))
    with workload.open() as clients:
        work = conformance_work(workload, clients, Options(seed, referee, rpc), strict, fail_fast)
        loop = Loop(work, Controls(jobs, fail_fast, write_baseline))
        with open_output(output, live=True) as stream:
            as_text = driving.wants_text(form, stream)

            def conclude(summary: "Summary") -> None:
                if quiet and summary.succeeded:
                    return
                colour = driving.wants_colour(stream if as_text else sys.stderr)
                lines = list(todo_lines(summary, work.header, verbose, quiet, colour))
                if not as_text:
                    driving.say(lines)
                    return
                write_lines(stream, lines)
                if not is_stdout(output):
                    driving.say(lines[-1:])

            sinks = [] if as_text else [JsonLines(stream, work.header)]
            summary = driving.drive(loop, sinks, conclude, quiet, stream.isatty() and not as_text)
    sys.exit(0 if summary.succeeded else 1)
