"""`mls-driver vectors`."""

import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mls_driver.cli import options as shared
from mls_driver.cli.vendor import numbering_of, profile_option

if TYPE_CHECKING:
    from mls_driver.mls.numbering import Numbering
    from mls_driver.transcript.recorded import RecordedRun
    from mls_driver.vectors.kinds import Tally

    Runs = Iterator[tuple[RecordedRun, Numbering]]

_VECTOR_COST = 15  # about as much as this many steps of a run
_SHOWN = 10
_MAX_SIZE = 20  # MB


@click.command("vectors")
@click.argument("files", nargs=-1, metavar="FILE...")
@click.option(
    "--export",
    is_flag=True,
    help="Make passive-client vectors from transcripts recorded with --rpc, or the Go runner's.",
)
@click.option("--tour", is_flag=True, help="Export the tour, with no FILE. Default suite: 1.")
@shared.suite_option
@click.option("--finding", metavar="ID", help="Export only the vector that shows this finding.")
@click.option("--run", type=int, metavar="N", help="The same, for the failure of this run.")
@click.option(
    "--max-size",
    type=click.FloatRange(0, 500, min_open=True),
    metavar="MB",
    help=f"The most that --export writes. Default: {_MAX_SIZE}.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Where --export writes. Default: standard output.",
)
@profile_option
@shared.profiles_option
@click.option("-v", "--verbose", is_flag=True, help="List every vector that fails.")
def command(
    files: tuple[str, ...],
    export: bool,
    tour: bool,
    suites: tuple[int, ...],
    finding: str | None,
    run: int | None,
    max_size: float | None,
    output: Path | None,
    profile: str | None,
    profiles: tuple[Path, ...],
    verbose: bool,
) -> None:
    """Verify test vectors of any kind, or export new ones. A folder stands for its .json files.

    The exit status is 0 if none fails, 1 if any does, and 2 for a file that holds no vectors.
    """
    from mls_driver.output import FileKind, check_output

    for_export = {"-o": output, "--finding": finding, "--run": run, "--max-size": max_size}
    given = [name for name, value in for_export.items() if value is not None]
    if not export and (given or tour):
        raise click.UsageError(f"{given[0] if given else '--tour'} goes with --export")
    if bool(files) == tour:
        raise click.UsageError(
            "--tour takes no FILE; -o names the output" if tour else "name a FILE"
        )
    if suites and not tour:
        raise click.UsageError("--suite goes with --tour")
    numbering = numbering_of(profile, profiles)
    if not export:
        _verify(files, numbering, verbose)
        return
    check_output(output, files, FileKind.VECTORS)
    size = int((max_size or _MAX_SIZE) * 1e6)
    if finding is None and run is None:
        notes: list[str] = []
        runs = _toured(suites or (1,), numbering) if tour else _recorded(files, notes)
        _export(runs, ", ".join(files) or "the tour", size, output, notes)
    elif len(files) != 1 or (finding is not None and run is not None):
        raise click.UsageError("give one transcript, and either --finding or --run")
    else:
        _export_failure(files[0], finding, run, output)


def _verify(files: tuple[str, ...], numbering: "Numbering", verbose: bool) -> None:
    from mls_driver.errors import InputError
    from mls_driver.job.engine import spread
    from mls_driver.text import printable
    from mls_driver.vectors.kinds import load, verify_all

    tallies, problems = [], list[str]()
    for path in (found for file in files for found in _expand(file)):
        try:
            if Path(path).is_dir():
                raise InputError(f"{path}: the folder holds no .json file")
            vectors = load(path)
        except InputError as error:
            problems += error.problems
            continue
        tally = verify_all(vectors, partial(spread, cost=_VECTOR_COST * len(vectors)), numbering)
        tallies.append(tally)
        print(printable(f"{path}: {', '.join(tally.kinds)}: {_counts([tally])}"))
        for line in _details(tally, None if verbose else _SHOWN):
            print(printable(f"  {line}"))
        sys.stdout.flush()
    if tallies:
        print(f"In all: {_counts(tallies)}")
    if problems:
        raise InputError(*problems)
    sys.exit(1 if any(tally.failures for tally in tallies) else 0)


def _expand(file: str) -> list[str]:
    found = [*Path(file).glob("*.json"), *Path(file).glob("*.json.gz")]
    return sorted(map(str, found)) or [file]


def _counts(tallies: "list[Tally]") -> str:
    verified = sum(tally.verified for tally in tallies)
    counts = f"{verified:,} verified, {sum(len(tally.failures) for tally in tallies):,} failed"
    if in_part := sum(tally.partial for tally in tallies):
        counts += f", {in_part:,} partial"
    if invalid := sum(tally.invalid for tally in tallies):
        counts += f" ({invalid:,} of those verified are invalid, and were refused as they say)"
    return counts


def _details(tally: "Tally", most: int | None) -> Iterator[str]:
    failures = [f"vector {position}: {problem}" for position, problem in tally.failures.items()]
    remarks = [
        f"vector {first} and {len(others):,} more: {text}" if others else f"vector {first}: {text}"
        for text, (first, *others) in tally.remarks.items()
    ]
    for lines in (failures, remarks):
        yield from lines[:most]
        if most and len(lines) > most:
            yield f"and {len(lines) - most:,} more; -v lists them"


def _toured(suites: tuple[int, ...], numbering: "Numbering") -> "Runs":
    from mls_driver.explore.recording import recorded_tour
    from mls_driver.mls.numbering import show_number

    if unknown := [suite for suite in suites if suite not in numbering]:
        problem = f"suite {show_number(unknown[0])} is unknown; --profile names its vendor"
        raise click.BadParameter(problem, param_hint="--suite")
    for suite in dict.fromkeys(suites):
        yield from ((recorded, numbering) for recorded in recorded_tour(suite, numbering))


def _recorded(files: tuple[str, ...], notes: list[str]) -> "Runs":
    from mls_driver.transcript.reader import open_transcript
    from mls_driver.transcript.suites import run_numbering

    for file in files:
        with open_transcript(file) as transcript:
            for recorded in transcript.runs():
                yield recorded, run_numbering(recorded.run)
        if transcript.truncated:
            notes.append(transcript.truncated)


def _export(runs: "Runs", name: str, max_size: int, output: Path | None, notes: list[str]) -> None:
    from itertools import chain

    from mls_driver.errors import InputError
    from mls_driver.vectors.export import Exporter

    exporter = Exporter(max_size)
    for recorded, numbering in runs:
        exporter.add(recorded, numbering)
    vectors = exporter.vectors()
    first = next(vectors, None)
    count = _write(chain([first], vectors), output) if first else 0
    notes += [f"left out, {why}: {times:,}" for why, times in exporter.left_out.items()]
    if not count:
        lack = "no vector to export: it takes a run recorded with --rpc that has a Welcome"
        raise InputError(f"{name}: {lack}", *notes)
    _say(*notes, f"Passive-client vectors exported: {count:,}")


def _export_failure(file: str, finding: str | None, run: int | None, output: Path | None) -> None:
    from mls_driver.errors import InputError
    from mls_driver.explain.cases import Case, find_case
    from mls_driver.transcript.recorded import RecordedRun
    from mls_driver.transcript.records import Record
    from mls_driver.transcript.suites import run_numbering
    from mls_driver.vectors.finding import vector_of_failure

    def shown_by(header: Record, case: Case) -> list[Record]:
        if not isinstance(case, RecordedRun):
            return _of_fault(case)
        return [vector_of_failure(case, run_numbering(case.run))]

    def can_be_shown(header: Record, case: Case) -> bool:
        try:
            return bool(shown_by(header, case))
        except InputError:
            return False

    header, case = find_case(file, run=run, finding=finding, suits=can_be_shown)
    try:
        vectors = shown_by(header, case)
    except InputError as error:
        raise InputError(f"{file}: {error.problems[0]}", *error.problems[1:]) from None
    _write(vectors, output)
    shown = vectors[-1]
    _say(f"Exported {'a valid' if shown['valid'] else 'an invalid'} vector: {shown['description']}")


def _of_fault(record: dict[str, Any]) -> list[dict[str, Any]]:
    """The fault made afresh for the embedded client, after its valid twin."""
    from mls_driver.errors import InputError
    from mls_driver.faults import choice
    from mls_driver.faults.catalogue import FAULTS
    from mls_driver.faults.export import vectors_of
    from mls_driver.faults.session import Setting
    from mls_driver.mls.suites import ALL_SUITES, SUITES

    if (fault := FAULTS.get(record["fault"])) is None:
        raise InputError(f"this version of mls-driver has no fault {record['fault']}")
    # A vendor's own number may be another suite in the draft, so only 1 to 7 are kept.
    preferred = [record["suite"]] if record.get("suite") in SUITES else []
    suite = choice.fitting_suites(fault, [*preferred, *ALL_SUITES])[0]
    modes = choice.modes(fault)
    handshake = record["handshake"] if record.get("handshake") in modes else modes[0]
    if vectors := vectors_of(fault, Setting(suite, handshake)):
        return vectors
    raise InputError(f"no vector can hold {fault.id}, as the client has to act before it")


def _write(vectors: Iterable[dict[str, Any]], output: Path | None) -> int:
    """One vector a line, so that a change to a stored file is a small diff."""
    import json

    from mls_driver.output import open_output

    count = 0
    with open_output(output) as made:
        for count, vector in enumerate(vectors, 1):
            made.write((b",\n" if count > 1 else b"[\n") + json.dumps(vector).encode())
        made.write(b"\n]\n")
        made.flush()
    return count


def _say(*lines: str) -> None:
    from mls_driver.text import printable

    for line in lines:
        print(printable(line), file=sys.stderr)
