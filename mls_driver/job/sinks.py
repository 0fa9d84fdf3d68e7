"""The transcript of a job."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from mls_driver.job.perform import Outcome
from mls_driver.job.summary import Summary
from mls_driver.job.work import Item, Sink
from mls_driver.output import FileKind, check_output
from mls_driver.transcript.records import Record
from mls_driver.transcript.rerun import finding_command
from mls_driver.transcript.writer import encode


def check_outputs(
    output: Path | None,
    write_baseline: Path | None,
    inputs: Iterable[str | Path],
    as_text: bool = False,
) -> None:
    """Refuse, before the job starts, to write over anything but an earlier output of its kind."""
    kind = FileKind.OTHER if as_text else FileKind.TRANSCRIPT
    check_output(output, [*inputs, write_baseline or ""], kind)
    check_output(write_baseline, writes=FileKind.BASELINE)


class JsonLines(Sink):
    """Put it after any sink that adds to the summary."""

    def __init__(self, stream: BinaryIO, header: Record) -> None:
        self._stream, self._header = stream, header
        self._write([encode(header)])

    def add(self, item: Item, outcome: Outcome, summary: Summary) -> None:
        self._write(chain([encode(outcome.run)], outcome.steps.lines(), [encode(outcome.result)]))

    def row(self, records: Sequence[Record], summary: Summary) -> None:
        self._write(map(encode, records))

    def end(self, summary: Summary) -> None:
        if self._header.get("command") == "test":
            for finding in summary.findings.ranked():
                self._write([encode(finding.record(finding_command(self._header, finding)))])
        self._write([encode(summary.record())])

    def _write(self, lines: Iterable[bytes]) -> None:
        self._stream.writelines(lines)
        self._stream.flush()
