"""`mls-driver faults`."""

import sys
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from mls_driver.cli import options as shared
from mls_driver.errors import InputError
from mls_driver.output import FileKind, check_output, open_output, write_lines

if TYPE_CHECKING:
    from mls_driver.clients.base import Client
    from mls_driver.faults.fault import Fault
    from mls_driver.job.clients import ClientSetup
    from mls_driver.job.grading import Grader
    from mls_driver.job.trials import Cell
    from mls_driver.report.matrix import TextMatrix, Totals
    from mls_driver.transcript.records import Record


def _filter(flag: str, name: str, metavar: str, text: str) -> shared.Decorator:
    return shared.repeated(flag, name, metavar, f"{text} Repeatable.")


@click.command("faults")
@shared.client_options
@_filter("--fault", "ids", "GLOB", "Only faults whose id matches.")
@_filter("--tag", "tags", "TAG", "Only faults of this kind, level or stage.")
@_filter("--section", "sections", "N", "Only faults under this section of the RFC, such as 12.4.")
@click.option("--list", "listing", is_flag=True, help="Print the catalogue, and run nothing.")
@click.option("--strict", is_flag=True, help="Also fail where the RFC asks less than MUST.")
@shared.suite_option
@shared.handshake_option
@shared.shard_option
@shared.seed_option
@shared.jobs_option
@shared.fail_fast_option
@shared.baseline_options
@shared.output_options()
def command(
    setup: "ClientSetup",
    ids: tuple[str, ...],
    tags: tuple[str, ...],
    sections: tuple[str, ...],
    listing: bool,
    strict: bool,
    suites: tuple[int, ...],
    handshake: str | None,
    shard: str | None,
    seed: int,
    jobs: int | None,
    fail_fast: bool,
    baseline: Path | None,
    write_baseline: Path | None,
    form: str | None,
    output: Path | None,
    quiet: bool,
    verbose: bool,
) -> None:
    """Send invalid messages to each client, and show what it accepts.

    Each fault has a valid twin that the client must accept first. Without --suite, most faults
    run on a client's first cipher suite, and those about keys and signatures on all of them.
    """
    from mls_driver.cli.driving import say, wants_colour, wants_text
    from mls_driver.faults.catalogue import select
    from mls_driver.job.baseline import Baseline, BaselineWriter
    from mls_driver.job.grading import Grader
    from mls_driver.job.trials import Scope, rows
    from mls_driver.job.workload import describe
    from mls_driver.report.matrix import TextMatrix, Totals
    from mls_driver.run.selection import Selection
    from mls_driver.transcript.records import FORMAT

    faults, specs = select(ids, tags, sections), setup.specs()
    if part := Selection.from_options((), shard).shard:
        faults = faults[part[0] - 1 :: part[1]]  # whole rows, which the majority needs
    check_output(
        output, [*setup.profiles, baseline or "", write_baseline or ""], FileKind.TRANSCRIPT
    )
    if listing:
        with open_output(output) as stream:
            return _list(faults, stream, form, verbose)
    check_output(write_baseline, writes=FileKind.BASELINE)
    known = Baseline.load(baseline)
    writer = BaselineWriter(write_baseline) if write_baseline else None
    plan = {"faults": ids, "tags": tags, "sections": sections, "shard": part}
    with setup.open(specs) as clients, ExitStack() as stack:
        _check_suites(suites, clients)
        stream = stack.enter_context(open_output(output, live=True))
        header = {
            "type": "header",
            "format": FORMAT,
            "command": "faults",
            "seed": seed,
            "strict": strict,
            "clients": {spec.label: describe(spec, clients[spec.label]) for spec in specs},
            "plan": {key: value for key, value in plan.items() if value},
        }
        voters = [label for label, client in clients.items() if not client.in_process]
        grader = Grader(header, voters, _rerun_options(setup, strict, seed), known, writer)
        totals, view = Totals(header), None
        if wants_text(form, stream):
            names = [fault.id for fault in faults]
            view = TextMatrix(header, names, verbose, quiet, wants_colour(stream))
        matrix = rows(faults, clients, Scope(suites, handshake or ""), seed, jobs)
        sink = _Sink(stream, view, header, len(faults) * len(clients), quiet)
        try:
            _drive(matrix, grader, sink, totals, fail_fast)
        finally:
            if grader.summary.closed and not (quiet and grader.summary.succeeded):
                say([""] if stream.isatty() else [])
                say(totals.lines(grader.summary, verbose, wants_colour(sys.stderr)))
    sys.exit(0 if grader.summary.succeeded else 1)


def _check_suites(wanted: Sequence[int], clients: "Mapping[str, Client]") -> None:
    from mls_driver.mls.suites import SUITES

    usable = {
        s for client in clients.values() for s in SUITES if client.absent or s in client.suites
    }
    if missing := sorted(set(wanted) - usable):
        have = ", ".join(map(str, sorted(usable))) or "none"
        raise InputError(*(f"suite {s}: the suites that can be tested are {have}" for s in missing))


def _rerun_options(setup: "ClientSetup", strict: bool, seed: int) -> list[str]:
    words = [f"--profiles={path}" for path in setup.profiles] + ["--strict"] * strict
    if setup.timeout != shared.DEFAULT_TIMEOUT:
        words.append(f"--timeout={setup.timeout:g}")
    return [*words, "--seed", str(seed)]


def _list(faults: "Sequence[Fault]", stream: BinaryIO, form: str | None, verbose: bool) -> None:
    from mls_driver.job.grading import describe
    from mls_driver.report.matrix import catalogue_lines
    from mls_driver.transcript.writer import encode

    entries = [describe(f) | {"tags": f.tags, "checks": sorted(f.checks)} for f in faults]
    if form == "jsonl":
        stream.writelines(map(encode, entries))
    else:
        write_lines(stream, catalogue_lines(entries, verbose))


class _Sink:
    """The matrix as text if there is a `view`, or else as JSON Lines; and the progress bar."""

    def __init__(
        self, stream: BinaryIO, view: "TextMatrix | None", header: "Record", cells: int, quiet: bool
    ) -> None:
        from mls_driver.report.summary import Progress

        self._stream, self._view, self.cells = stream, view, cells
        self.progress = Progress(cells, sys.stderr, enabled=not quiet)
        self._write([header], view.head() if view else ())

    def row(self, records: "Sequence[Record]") -> None:
        if self._stream.isatty():
            self.progress.clear()
        self._write(records, self._view.row(records) if self._view else ())

    def end(self, summary: "Record") -> None:
        self.progress.clear()
        self._write([summary], self._view.foot() if self._view else ())

    def _write(self, records: "Sequence[Record]", lines: Iterable[str]) -> None:
        from mls_driver.transcript.writer import encode

        if self._view:
            write_lines(self._stream, lines)
        else:
            self._stream.writelines(map(encode, records))
        self._stream.flush()


def _drive(
    matrix: "Generator[tuple[Fault, Mapping[str, Cell]], None, None]",
    grader: "Grader",
    sink: _Sink,
    totals: "Totals",
    fail_fast: bool,
) -> None:
    """If a signal ends the matrix, the transcript still gets its summary."""
    from mls_driver.cli.exits import Interrupted, uninterrupted

    summary = grader.summary

    def end() -> None:
        with uninterrupted():
            grader.finish()
            sink.end(summary.record())
            summary.closed = True

    try:
        with closing(matrix):
            for fault, cells in matrix:
                with uninterrupted():
                    records = grader.row(fault, cells)
                    sink.row(records)
                    for record in records:
                        totals.add(record)
                if fail_fast and summary.failures and summary.counts.total() < sink.cells:
                    summary.stopped = "--fail-fast"
                    break
                sink.progress.update(summary.counts)
    except Interrupted:
        summary.stopped = "interrupted"
        end()
        raise
    end()
