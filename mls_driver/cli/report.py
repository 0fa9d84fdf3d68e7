"""`mls-driver report`."""

import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import click

_FORMATS = {
    "html": "One self-contained page.",
    "markdown": "A summary for CI. This goes to standard output if no format is named.",
    "csv": "One row for each run and each fault.",
    "json": "All that the other formats are made from.",
    "junit": "JUnit XML.",
}


def _format_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for name, about in reversed(_FORMATS.items()):
        option = click.option(
            f"--{name}", type=click.Path(path_type=Path), metavar="FILE", help=about
        )
        function = option(function)
    return function


@click.command("report")
@click.argument("transcripts", nargs=-1, required=True, metavar="TRANSCRIPT...")
@_format_options
def command(transcripts: tuple[str, ...], **formats: Path | None) -> None:
    """Merge transcripts, ours or the Go runner's, and report their findings.

    A TRANSCRIPT or a FILE may be - for standard input or output. The exit status is 0 once the
    reports are written, whatever the verdicts.
    """
    from mls_driver.output import check_output, open_output
    from mls_driver.report import junit, markdown, tables
    from mls_driver.report.digest import Digest
    from mls_driver.report.page.details import Details
    from mls_driver.report.page.document import as_html
    from mls_driver.text import printable
    from mls_driver.transcript.reader import open_transcript

    outputs = {name: path for name, path in formats.items() if path} or {"markdown": Path("-")}
    _check_distinct(list(transcripts), "is given twice, so its runs would count twice")
    _check_distinct(list(map(str, outputs.values())), "is named for two formats")
    for path in outputs.values():
        check_output(path, transcripts)
    digest, details = Digest(), Details()
    for name in transcripts:
        with open_transcript(name) as transcript:
            digest.read(transcript, details if "html" in outputs else None)
    digest.finish()
    renderers: dict[str, Callable[[Digest], Iterable[str]]] = {
        "html": partial(as_html, details=details),
        "markdown": markdown.as_markdown,
        "csv": tables.as_csv,
        "json": tables.as_json,
        "junit": junit.as_junit,
    }
    for name, path in outputs.items():
        with open_output(path) as stream:
            stream.writelines(part.encode() for part in renderers[name](digest))
    sys.stderr.writelines(f"{printable(problem)}\n" for problem in digest.problems)


def _check_distinct(paths: list[str], problem: str) -> None:
    from mls_driver.errors import InputError

    real = list(map(os.path.realpath, paths))
    for index, path in enumerate(paths):
        if real[index] in real[:index]:
            raise InputError(f"{path}: {problem}")
