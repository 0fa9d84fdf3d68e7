"""`mls-driver audit`."""

import sys
from collections import Counter
from pathlib import Path

import click

from mls_driver.cli import options as shared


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
    from mls_driver.errors import InputError
    from mls_driver.job.summary import Summary
    from mls_driver.output import FileKind, check_output, open_output, write_lines
    from mls_driver.report.audit import audit_lines, closing_lines
    from mls_driver.run.audit import audit_all
    from mls_driver.transcript.reader import open_transcript
    from mls_driver.transcript.records import FORMAT
    from mls_driver.transcript.writer import encode

    check_output(output, [path, *profiles], FileKind.TRANSCRIPT)
    summary, known = Summary(), Profiles(profiles)
    packets: Counter[bool] = Counter()
    with open_transcript(path) as transcript, open_output(output) as stream:
        as_text = driving.wants_text(form, stream)
        for audited in audit_all(transcript, known, steps=not as_text):
            if as_text:
                write_lines(stream, audit_lines(audited.run, audited.result, quiet, verbose))
            else:
                if not summary.counts:  # in our format, whoever made the recording
                    stream.write(encode({"seed": None} | transcript.header | {"format": FORMAT}))
                stream.writelines([encode(audited.run), audited.steps, encode(audited.result)])
            summary.add(audited.run, audited.result)
            packets += audited.packets
        if not summary.counts:
            cut = filter(None, [transcript.truncated])
            raise InputError(*cut, f"{transcript.name} holds no runs to audit")
        if not as_text:
            # A part of a job must not come out looking like the whole.
            stopped = {"stopped": transcript.stopped} if transcript.stopped else {}
            stream.write(encode(summary.record() | stopped))
        stream.flush()
    if not (quiet and summary.succeeded and not transcript.stopped):
        driving.say(closing_lines(summary, packets, transcript.unfinished, verbose))
    sys.exit(0 if summary.succeeded else 1)
