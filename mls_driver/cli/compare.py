"""`mls-driver compare`."""

import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mls_driver.cli import options as shared
from mls_driver.errors import InputError

if TYPE_CHECKING:
    from mls_driver.job.clients import ClientSetup
    from mls_driver.job.summary import Summary
    from mls_driver.job.work import Sink
    from mls_driver.run.selection import Selection


@click.command("compare")
@click.argument("sides", nargs=2, metavar="A B")
@shared.source_options
@shared.client_options
@shared.selection_options
@shared.seed_option
@shared.jobs_option
@shared.fail_fast_option
@shared.referee_option
@shared.rpc_option
@shared.output_options(
    "With jsonl, the transcript goes to standard output and the comparison to standard error."
)
def command(
    sides: tuple[str, str],
    files: tuple[str, ...],
    shorthands: tuple[str, ...],
    setup: "ClientSetup",
    selection: "Selection",
    seed: int,
    jobs: int | None,
    fail_fast: bool,
    referee: bool,
    rpc: bool,
    form: str | None,
    output: Path | None,
    quiet: bool,
    verbose: bool,
) -> None:
    """Run two clients alone and mixed, and show how they differ and who is at fault.

    A and B are each [LABEL=]SPEC as for --client, or a label from --launch or --client.
    """
    from mls_driver.cli import driving
    from mls_driver.job.comparing import Contrasting
    from mls_driver.job.loop import Controls, Loop
    from mls_driver.job.runs import run_work
    from mls_driver.job.sinks import JsonLines, check_outputs
    from mls_driver.job.workload import Workload
    from mls_driver.output import is_stdout, open_output
    from mls_driver.report.compare import compare_lines
    from mls_driver.run.case import Options

    setup, labels = _two_clients(sides, setup)
    selection = replace(selection, assign=selection.assign or "pairwise")
    workload = Workload(files, shorthands, setup, selection)
    if any(job.name for job in workload.jobs):
        raise InputError("compare takes script files; a harness names its own clients, so run it")
    check_outputs(output, None, workload.inputs)
    comparison = Contrasting(labels)
    recording = output is not None or form == "jsonl"
    screen = sys.stderr if recording and is_stdout(output) else sys.stdout
    with workload.plan(seed) as plan, ExitStack() as stack:
        work = run_work(workload, plan, Options(seed, referee, rpc), fail_fast)

        def conclude(summary: "Summary") -> None:
            if not (quiet and summary.succeeded):
                contrast, colour = comparison.contrast, driving.wants_colour(screen)
                lines = compare_lines(contrast, summary, work.header, len(plan), verbose, colour)
                print(*lines, sep="\n", file=screen)

        sinks: list[Sink] = [comparison]
        if recording:
            stream = stack.enter_context(open_output(output, live=True))
            sinks.append(JsonLines(stream, work.header))
        summary = driving.drive(Loop(work, Controls(jobs, fail_fast)), sinks, conclude, quiet)
    sys.exit(0 if summary.succeeded else 1)


def _two_clients(sides: tuple[str, str], setup: "ClientSetup") -> "tuple[ClientSetup, list[str]]":
    """The set-up with the clients that A and B add, and the labels of A and B."""
    defined = [spec.label for spec in replace(setup, optional=()).specs(default=())]
    setup = replace(setup, clients=[*setup.clients, *(s for s in sides if s not in defined)])
    added = (spec.label for spec in setup.specs() if spec.label not in defined)
    labels = [side if side in defined else next(added) for side in sides]
    if labels[0] == labels[1]:
        raise InputError(f"A and B are both {labels[0]}; give each client its own label")
    if others := [label for label in defined if label not in labels]:
        raise InputError(f"compare takes two clients, and {others[0]} is neither A nor B")
    return setup, labels
