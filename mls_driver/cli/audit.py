"""`mls-driver audit`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mls_driver.cli import options as shared

if TYPE_CHECKING:
    from mls_driver.job.summary import Summary

_LARGE = 1 << 23  # the size to reckon with for a pipe


@click.command("audit")
@click.argument("path", metavar="TRANSCRIPT", type=click.Path(allow_dash=True))
@shared.profiles_option
@shared.output_options()
def command(
    path: str,
    profiles: tuple[Path, ...],
    form: str | None,
    output: Path | None,
    quiet: bool,
    verbose: bool,
) -> None:
    """Referee a recording offline, ours or the Go runner's.

    It writes the transcript again with the referee's verdicts. The Go runner's output and a
    recording made with --rpc get every check; any other gets those that need no secret.
    """
    from mls_driver.cli import driving
    from mls_driver.clients.profiles import Profiles
    from mls_driver.job.audit import Recording, audit_work
    from mls_driver.job.loop import Loop
    from mls_driver.job.sinks import JsonLines, check_outputs
    from mls_driver.output import open_output
    from mls_driver.report.audit import AuditLines, closing_lines
    from mls_driver.transcript.reader import open_transcript

    check_outputs(output, None, [path, *profiles], as_text=form == "text")
    known = Profiles(profiles)
    with open_transcript(path) as transcript, open_output(output) as stream:
        as_text = driving.wants_text(form, stream)
        size = os.path.getsize(path) if os.path.isfile(path) else _LARGE
        work = audit_work(transcript, known, size, keep_steps=not as_text)
        recording = Recording(transcript)

        def conclude(summary: "Summary") -> None:
            if not (quiet and summary.succeeded):
                unfinished = transcript.unfinished
                driving.say(closing_lines(summary, recording.packets, unfinished, verbose))

        view = AuditLines(stream, quiet, verbose) if as_text else JsonLines(stream, work.header)
        summary = driving.drive(Loop(work), [recording, view], conclude, quiet, stream.isatty())
    sys.exit(0 if summary.succeeded else 1)
