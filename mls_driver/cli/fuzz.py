"""`mls-driver fuzz`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mls_driver.cli import options as shared
from mls_driver.errors import InputError
from mls_driver.text import printable

if TYPE_CHECKING:
    from mls_driver.cli.clients import ClientSetup
    from mls_driver.run.fuzz import Finding, Fuzzer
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
@shared.referee_option
@shared.quiet_option
@shared.verbose_option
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
    referee: bool,
    quiet: bool,
    verbose: bool,
) -> None:
    """Run random valid scenarios, and shrink what fails.

    Each distinct failure is printed once, as a minimal script. The exit status is 0 if something
    passed and nothing failed, 1 otherwise, and 2 if the job could not start.
    """
    from contextlib import closing

    from mls_driver.cli.workload import Workload
    from mls_driver.report.summary import Progress
    from mls_driver.run.case import Options
    from mls_driver.run.fuzz import Fuzzer
    from mls_driver.run.plan import HANDSHAKES
    from mls_driver.run.selection import Selection

    runs = runs or (None if seconds else DEFAULT_RUNS)
    options = Options(seed, referee)
    # Planning any small script reaches the clients and checks the suites, just as for `run`.
    workload = Workload((), ("CS",), setup, Selection(suites=suites))
    with workload.plan(seed) as plan:
        if save:
            save.mkdir(parents=True, exist_ok=True)
            if not os.access(save, os.W_OK):
                raise InputError(f"{save}: permission denied")
        header = workload.header(plan.clients, options, fail_fast)
        handshakes = [mode for mode in HANDSHAKES if handshake in (None, "both", mode)]
        fuzzer = Fuzzer(plan.clients, suites, handshakes, options)
        progress, found = Progress(runs or 0, sys.stderr, enabled=not quiet), 0
        try:
            with closing(fuzzer.explore(runs, seconds, jobs)) as findings:
                for finding in findings:
                    if finding:
                        progress.clear()
                        found += 1
                        _show(finding, header, save, verbose)
                        if fail_fast:
                            break
                    progress.update(fuzzer.summary.counts)
        finally:
            progress.clear()
            if not (quiet and fuzzer.summary.succeeded):
                _sum_up(fuzzer, found)
    sys.exit(0 if fuzzer.summary.succeeded else 1)


def _show(finding: "Finding", header: "Record", folder: Path | None, verbose: bool) -> None:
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
    print(f"{result['verdict']}{where} of {plural(len(steps), 'step')}, {how}")
    lines = [
        *result_lines(result, verbose),
        f"{'saved as' if folder else 'save as':10}{printable(str(path))}",
    ]
    print(*(f"    {line}" for line in [*lines, f"rerun     {rerun}"]), sep="\n")
    print(text, flush=True)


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
