"""`mls-driver vectors`."""

import sys
from pathlib import Path

import click

_SHOWN = 10


@click.command("vectors")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--export",
    is_flag=True,
    help="Make passive-client vectors from transcripts recorded with --rpc, or the Go runner's.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Where --export writes. Default: standard output.",
)
@click.option("-v", "--verbose", is_flag=True, help="List every vector that fails.")
def command(files: tuple[str, ...], export: bool, output: Path | None, verbose: bool) -> None:
    """Verify the working group's test vectors, of any kind. A folder stands for its .json files.

    The exit status is 0 if all verify, 1 if any does not, and 2 for a file that holds no vectors.
    """
    if output and not export:
        raise click.UsageError("-o goes with --export")
    if export:
        _export(files, output)
    else:
        _verify(files, verbose)


def _verify(files: tuple[str, ...], verbose: bool) -> None:
    from mls_driver.errors import InputError
    from mls_driver.job.parallel import cores, map_processes
    from mls_driver.text import printable
    from mls_driver.vectors.kinds import load, verify_all

    verified = failed = 0
    problems: list[str] = []
    for path in (found for file in files for found in _expand(file)):
        try:
            if Path(path).is_dir():
                raise InputError(f"{path}: the folder holds no .json file")
            tally = verify_all(load(path), lambda work, items: map_processes(work, items, cores()))
        except InputError as error:
            problems += error.problems
            continue
        verified, failed = verified + tally.verified, failed + len(tally.failures)
        counts = _counts(tally.verified, len(tally.failures))
        print(printable(f"{path}: {', '.join(tally.kinds)}: {counts}"), flush=True)
        for position, problem in list(tally.failures.items())[: None if verbose else _SHOWN]:
            print(printable(f"  vector {position}: {problem}"))
        if len(tally.failures) > _SHOWN and not verbose:
            print(f"  and {len(tally.failures) - _SHOWN:,} more; -v lists them")
    if verified or failed:
        print(f"In all: {_counts(verified, failed)}")
    if problems:
        raise InputError(*problems)
    sys.exit(1 if failed else 0)


def _expand(file: str) -> list[str]:
    return sorted(map(str, Path(file).glob("*.json"))) or [file]


def _counts(verified: int, failed: int) -> str:
    return f"{verified:,} verified, {failed:,} failed"


def _export(files: tuple[str, ...], output: Path | None) -> None:
    import json

    from mls_driver.errors import InputError
    from mls_driver.output import FileKind, check_output, open_output
    from mls_driver.text import printable
    from mls_driver.transcript.reader import open_transcript
    from mls_driver.vectors.export import Exporter

    check_output(output, files, FileKind.VECTORS)
    exporter, count, notes = Exporter(), 0, []
    with open_output(output) as made:
        for file in files:
            with open_transcript(file) as transcript:
                for vector in (v for run in transcript.runs() for v in exporter.vectors(run)):
                    made.write((b",\n" if count else b"[\n") + json.dumps(vector).encode())
                    count += 1
            notes += [transcript.truncated] if transcript.truncated else []
        notes += [f"left out, {why}: {times:,}" for why, times in exporter.left_out.items()]
        if not count:
            lack = "no vector to export: it takes a run recorded with --rpc that has a Welcome"
            raise InputError(f"{', '.join(files)}: {lack}", *notes)
        made.write(b"\n]\n")
        made.flush()
    for line in (*notes, f"Passive-client vectors exported: {count:,}"):
        print(printable(line), file=sys.stderr)
