"""`mls-driver fuzz`."""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from mls_driver.cli import options as shared
from mls_driver.errors import InputError
from mls_driver.text import printable

if TYPE_CHECKING:
    from mls_driver.job.clients import ClientSetup
    from mls_driver.job.fuzzing import Shrunk
    from mls_driver.job.summary import Summary
    from mls_driver.job.work import Sink
    from mls_driver.transcript.records import Record

DEFAULT_RUNS = 100


@click.command("fuzz")
@shared.option(
    "--runs",
    type=click.IntRange(1, 10**12),
    metavar="N",
    help=f"Stop after this many scripts. Default: {DEFAULT_RUNS}, unless --seconds is given.",
)
@shared.option("--seconds", type=shared.SECONDS, metavar="S", help="Start no script after this.")
@click.option(
    "--save",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help="Write each finding to a script file here.",
)
@shared.client_options
@shared.suite_option
@shared.handshake_option
@shared.seed_option
@shared.jobs_option
@shared.fail_fast_option
@shared.shard_option
@shared.referee_option
@shared.rpc_option
@shared.baseline_options
@shared.output_options(
    "With jsonl, a transcript goes to standard output and the findings to standard error."
)
def command(
    runs: int | None,
    seconds: float | None,
    save: Path | None,
    setup: "ClientSetup",
    suites: tuple[int, ...],
    handshake: str | None,
    seed: int,
    jobs: int | None,
    fail_fast: bool,
    shard: str | None,
    referee: bool,
    rpc: bool,
    baseline: Path | None,
    write_baseline: Path | None,
    form: str | None,
    output: Path | None,
    quiet: bool,
    verbose: bool,
) -> None:
    """Run random valid scripts, and shrink what fails.

    Each distinct failure is printed once, as a minimal script. The exit status is 0 if something
    passed and nothing failed, 1 otherwise, and 2 if the job could not start.
    """
    from contextlib import ExitStack

    from mls_driver.cli import driving
    from mls_driver.job.fuzzing import SCRIPT_COST, Fuzzer
    from mls_driver.job.loop import Controls, Loop
    from mls_driver.job.sinks import JsonLines, check_outputs
    from mls_driver.job.work import Work
    from mls_driver.job.workload import Workload
    from mls_driver.output import is_stdout, open_output
    from mls_driver.run.case import Options
    from mls_driver.run.plan import HANDSHAKES
    from mls_driver.run.selection import Selection

    runs = runs or (None if seconds else DEFAULT_RUNS)
    options = Options(seed, referee, rpc)
    part = Selection.from_options((), shard).shard or (1, 1)
    size = len(range(part[0] - 1, runs or 0, part[1]))
    check_outputs(output, write_baseline, [*setup.profiles, baseline or ""])
    recording = output is not None or form == "jsonl"
    screen = sys.stderr if recording and is_stdout(output) else sys.stdout
    # Planning any small script reaches the clients and checks the suites, just as for `run`.
    workload = Workload((), ("CS",), setup, Selection(suites=suites), baseline)
    with workload.plan(seed) as plan, ExitStack() as stack:
        if save:
            save.mkdir(parents=True, exist_ok=True)
            if not os.access(save, os.W_OK):
                raise InputError(f"{save}: permission denied")
        header = workload.header(plan.clients, options, fail_fast)
        header["fuzz"] = {"suites": suites, "handshake": handshake or "both"}
        del header["plan"]

        def show(shrunk: "Shrunk") -> None:
            _show(shrunk, header, save, verbose, screen)

        def conclude(summary: "Summary") -> None:
            if not (quiet and summary.succeeded):
                driving.say(_closing_lines(summary, header))

        handshakes = [mode for mode in HANDSHAKES if handshake in (None, "both", mode)]
        fuzzer = Fuzzer(plan.clients, suites, handshakes, options, show)
        work = Work(
            header,
            fuzzer.items(runs, part, baseline),
            size,
            cost=min(size * SCRIPT_COST or math.inf, (seconds or math.inf) * 1000),
            clients=plan.clients,
            specs=workload.specs,
            baselines=workload.baselines,
            seconds=seconds,
            ahead=2,  # what is ahead keeps the servers from the shrinker
        )
        loop = Loop(work, Controls(jobs, fail_fast, write_baseline))
        sinks: list[Sink] = [fuzzer]
        if recording:
            sinks.append(JsonLines(stack.enter_context(open_output(output, live=True)), header))
        summary = driving.drive(loop, sinks, conclude, quiet)
    sys.exit(0 if summary.succeeded else 1)


def _show(
    finding: "Shrunk", header: "Record", folder: Path | None, verbose: bool, screen: TextIO
) -> None:
    from mls_driver.output import open_output
    from mls_driver.report.text import plural, result_lines
    from mls_driver.transcript.rerun import rerun_command

    result, steps = finding.result, finding.drawn.world.steps
    path = (folder or Path()) / f"{finding.name}.json"
    rerun = rerun_command(header, finding.outcome.run | {"path": str(path), "script": finding.name})
    text = finding.file(rerun)
    if folder:
        with open_output(path) as stream:
            stream.write(text.encode())
    if sys.stderr.isatty():
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)  # the progress bar
    where = "" if result.get("step") is None else f" at step {result['step']}"
    before = len(finding.original.world.steps)
    how = f"shrunk from {before}" if finding.repeats else "and it did not happen a second time"
    print(f"{result['verdict']}{where} of {plural(len(steps), 'step')}, {how}", file=screen)
    lines = [
        *result_lines(result, verbose),
        printable(f"id        {finding.id}"),
        f"{'saved as' if folder else 'save as':10}{printable(str(path))}",
    ]
    print(*(f"    {line}" for line in [*lines, f"rerun     {rerun}"]), sep="\n", file=screen)
    print(text, file=screen, flush=True)


def _closing_lines(summary: "Summary", header: "Record") -> Iterator[str]:
    from mls_driver.report.summary import counts_text, trouble_lines
    from mls_driver.report.text import plural

    yield from trouble_lines(summary, colour=False)
    for label, client in header["clients"].items():
        if "absent" in client:
            yield printable(f"{label} is optional and absent: {client['absent']}")
    if summary.stopped:
        yield printable(f"Stopped: {summary.stopped}")
    found = plural(sum(not finding.known for finding in summary.findings.ranked()), "finding")
    scripts = plural(summary.counts.total(), "script")
    yield f"{scripts}{counts_text(summary, colour=False)}. {found}. Seed {header['seed']}."
