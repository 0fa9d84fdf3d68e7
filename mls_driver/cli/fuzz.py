"""`mls-driver fuzz`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from mls_driver.cli import options as shared
from mls_driver.errors import InputError
from mls_driver.text import printable

if TYPE_CHECKING:
    from mls_driver.job.clients import ClientSetup
    from mls_driver.job.fuzzing import Finding, Fuzzer
    from mls_driver.transcript.records import Record

DEFAULT_RUNS = 100


@click.command("fuzz")
@shared.option(
    "--runs",
    type=click.IntRange(1, 10**12),
    metavar="N",
    help=f"Stop after this many scenarios. Default: {DEFAULT_RUNS}, unless --seconds is given.",
)
@shared.option("--seconds", type=shared.SECONDS, metavar="S", help="Start no scenario after this.")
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
    form: str | None,
    output: Path | None,
    quiet: bool,
    verbose: bool,
) -> None:
    """Run random valid scenarios, and shrink what fails.

    Each distinct failure is printed once, as a minimal script. The exit status is 0 if something
    passed and nothing failed, 1 otherwise, and 2 if the job could not start.
    """
    from contextlib import ExitStack, closing

    from mls_driver.cli.driving import JsonLines
    from mls_driver.job.fuzzing import Fuzzer
    from mls_driver.job.workload import Workload
    from mls_driver.output import FileKind, check_output, open_output
    from mls_driver.report.summary import Progress
    from mls_driver.run.case import Options
    from mls_driver.run.plan import HANDSHAKES
    from mls_driver.run.selection import Selection

    runs = runs or (None if seconds else DEFAULT_RUNS)
    options = Options(seed, referee, rpc)
    part = Selection.from_options((), shard).shard or (1, 1)
    check_output(output, setup.profiles, FileKind.TRANSCRIPT)
    # Planning any small script reaches the clients and checks the suites, just as for `run`.
    workload = Workload((), ("CS",), setup, Selection(suites=suites))
    with workload.plan(seed) as plan, ExitStack() as stack:
        if save:
            save.mkdir(parents=True, exist_ok=True)
            if not os.access(save, os.W_OK):
                raise InputError(f"{save}: permission denied")
        header = workload.header(plan.clients, options, fail_fast)
        header["fuzz"] = {"suites": suites, "handshake": handshake or "both"}
        del header["plan"]
        handshakes = [mode for mode in HANDSHAKES if handshake in (None, "both", mode)]
        fuzzer = Fuzzer(plan.clients, suites, handshakes, options)
        progress, found = (
            Progress(len(range(part[0] - 1, runs or 0, part[1])), sys.stderr, enabled=not quiet),
            0,
        )
        stream = (
            stack.enter_context(open_output(output, live=True))
            if output or form == "jsonl"
            else None
        )
        transcript = JsonLines(stream, header) if stream else None
        screen = sys.stderr if stream is sys.stdout.buffer else sys.stdout
        record = transcript.write if transcript else lambda outcome: None
        try:
            with closing(fuzzer.explore(runs, seconds, jobs, part, record)) as findings:
                for finding in findings:
                    if finding:
                        progress.clear()
                        found += 1
                        _show(finding, header, save, verbose, screen)
                        if fail_fast:
                            break
                    progress.update(fuzzer.summary.counts)
        except KeyboardInterrupt:
            fuzzer.summary.stopped = "interrupted"
            raise
        finally:
            progress.clear()
            if transcript:
                transcript.end(fuzzer.summary)
            if not (quiet and fuzzer.summary.succeeded):
                _sum_up(fuzzer, found)
    sys.exit(0 if fuzzer.summary.succeeded else 1)


def _show(
    finding: "Finding", header: "Record", folder: Path | None, verbose: bool, screen: TextIO
) -> None:
    from mls_driver.report.text import plural, result_lines
    from mls_driver.transcript.rerun import rerun_command

    result, steps = finding.outcome.result, finding.case.world.steps
    path = (folder or Path()) / f"{finding.name}.json"
    rerun = rerun_command(header, finding.outcome.run | {"path": str(path), "script": finding.name})
    text = finding.file(rerun)
    if folder:
        path.write_text(text, "utf-8")
    where = "" if result.get("step") is None else f" at step {result['step']}"
    before = len(finding.original.world.steps)
    how = f"shrunk from {before}" if finding.repeats else "and it did not happen a second time"
    print(f"{result['verdict']}{where} of {plural(len(steps), 'step')}, {how}", file=screen)
    lines = [
        *result_lines(result, verbose),
        f"{'saved as' if folder else 'save as':10}{printable(str(path))}",
    ]
    print(*(f"    {line}" for line in [*lines, f"rerun     {rerun}"]), sep="\n", file=screen)
    print(text, file=screen, flush=True)


def _sum_up(fuzzer: "Fuzzer", found: int) -> None:
    from mls_driver.cli.driving import say
    from mls_driver.report.summary import trouble_lines
    from mls_driver.report.text import plural, tally

    summary = fuzzer.summary
    say(trouble_lines(summary, colour=False))
    absent = {label: client.absent for label, client in fuzzer.clients.items() if client.absent}
    say(printable(f"{label} is optional and absent: {why}") for label, why in absent.items())
    say([printable(f"Stopped: {summary.stopped}")] if summary.stopped else [])
    scenarios = plural(summary.counts.total(), "scenario")
    counts = tally(summary.counts) or "nothing passed"
    say([f"{scenarios}: {counts}. {plural(found, 'finding')}. Seed {fuzzer.options.seed}."])
