"""`mls-driver run`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mls_driver.cli import options as shared

if TYPE_CHECKING:
    from mls_driver.job.clients import ClientSetup
    from mls_driver.job.summary import Summary
    from mls_driver.job.work import Sink
    from mls_driver.run.selection import Selection
    from mls_driver.transcript.reader import Transcript


def _list_bugs(ctx: click.Context, param: click.Parameter, wanted: bool) -> None:
    if wanted:
        from mls_driver.job.clients import bug_list

        print(*bug_list(), sep="\n")
        ctx.exit()


def _open_golden(
    ctx: click.Context, param: click.Parameter, path: str | None
) -> "Transcript | None":
    if path is None:
        return None
    from mls_driver.cli.expect import recorded_options
    from mls_driver.transcript.reader import open_transcript

    transcript = ctx.with_resource(open_transcript(path))
    ctx.default_map = recorded_options(transcript)
    return transcript


@click.command("run")
@shared.source_options
@shared.client_options
@shared.selection_options
@shared.seed_option
@shared.jobs_option
@shared.fail_fast_option
@shared.referee_option
@shared.rpc_option
@shared.baseline_options
@click.option(
    "--expect",
    "golden",
    type=click.Path(),
    metavar="FILE",
    is_eager=True,
    callback=_open_golden,
    help="Repeat the job of this transcript, and fail at the first difference.",
)
@shared.output_options()
@click.option(
    "--list-bugs",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_list_bugs,
    help="List the planted bugs that builtin:BUG can have.",
)
def command(
    files: tuple[str, ...],
    shorthands: tuple[str, ...],
    setup: "ClientSetup",
    selection: "Selection",
    seed: int,
    jobs: int | None,
    fail_fast: bool,
    referee: bool,
    rpc: bool,
    baseline: Path | None,
    write_baseline: Path | None,
    golden: "Transcript | None",
    form: str | None,
    output: Path | None,
    quiet: bool,
    verbose: bool,
) -> None:
    """Run scripts or a harness; with no FILE and no -e, the bundled scripts.

    The transcript goes to standard output and the summary to standard error. The exit status is 0
    if something passed and nothing failed, 1 otherwise, and 2 if the job could not start.
    """
    from mls_driver.cli import driving
    from mls_driver.job.loop import Controls, Loop
    from mls_driver.job.runs import run_work
    from mls_driver.job.sinks import JsonLines, check_outputs
    from mls_driver.job.workload import Workload
    from mls_driver.output import open_output
    from mls_driver.report.summary import summary_lines
    from mls_driver.report.text import TextTranscript
    from mls_driver.run.case import Options
    from mls_driver.text import printable

    if golden:
        from mls_driver.cli.expect import Expectation, recorded_workload

        workload = recorded_workload(golden, files, shorthands, setup, selection, baseline)
    else:
        workload = Workload(files, shorthands, setup, selection, baseline)
    inputs = [*workload.inputs, golden.name if golden else ""]
    check_outputs(output, write_baseline, inputs, as_text=form == "text")
    driving.say(() if quiet else map(printable, workload.notes))
    with workload.plan(seed) as plan:
        work = run_work(workload, plan, Options(seed, referee, rpc), fail_fast)
        loop = Loop(work, Controls(jobs, fail_fast, write_baseline))
        expectation = Expectation(golden, plan) if golden else None

        def is_good(summary: "Summary") -> bool:
            return expectation.met(summary) if expectation else summary.succeeded

        def conclude(summary: "Summary") -> None:
            if quiet and is_good(summary):
                return
            if stream.isatty():
                driving.say([""])
            colour = driving.wants_colour(sys.stderr)
            driving.say(summary_lines(summary, work.header, plan, verbose, colour))
            if expectation and expectation.same:
                driving.say([printable(expectation.same)])

        with open_output(output, live=True) as stream:
            sinks: list[Sink] = [expectation] if expectation else []
            if driving.wants_text(form, stream):
                scripts = sum(map(selection.keeps, workload.scripts))
                view = TextTranscript(verbose, quiet, driving.wants_colour(stream), scripts)
                sinks.append(driving.Text(stream, work.header, view))
            else:
                sinks.append(JsonLines(stream, work.header))
            summary = driving.drive(loop, sinks, conclude, quiet, stream.isatty())
    sys.exit(0 if is_good(summary) else 1)
