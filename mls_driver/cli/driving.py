"""What the commands that run a job share: its views at a terminal, and the process's settings."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any, BinaryIO

from mls_driver.job.dispatch import outside
from mls_driver.job.loop import Loop
from mls_driver.job.perform import Outcome
from mls_driver.job.summary import Summary
from mls_driver.job.tuning import tune_process
from mls_driver.job.work import Item, Sink
from mls_driver.output import write_lines
from mls_driver.report.summary import Progress
from mls_driver.report.text import TextTranscript
from mls_driver.transcript.records import Record


def wants_colour(stream: IO[Any]) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR")


def wants_text(form: str | None, stream: IO[Any]) -> bool:
    return form == "text" or (form is None and stream.isatty())


def say(lines: Iterable[str]) -> None:
    """To standard error."""
    for line in lines:
        print(line, file=sys.stderr)


class Text(Sink):
    def __init__(self, stream: BinaryIO, header: Record, view: TextTranscript) -> None:
        self._stream, self._view = stream, view
        self._write(view.header(header))

    def add(self, item: Item, outcome: Outcome, summary: Summary) -> None:
        self._write(self._view.run(outcome.run, outcome.steps, outcome.result))

    def end(self, summary: Summary) -> None:
        self._write(self._view.end())

    def _write(self, lines: Iterable[str]) -> None:
        write_lines(self._stream, lines)
        self._stream.flush()


class _ProgressBar(Sink):
    """It comes first among the sinks, to leave the screen to one that writes there."""

    def __init__(self, bar: Progress, shares_screen: bool) -> None:
        self._bar, self._shares_screen = bar, shares_screen

    def add(self, item: Item, outcome: Outcome, summary: Summary) -> None:
        self._make_room()

    def row(self, records: Sequence[Record], summary: Summary) -> None:
        self._make_room()

    def _make_room(self) -> None:
        if self._shares_screen:
            self._bar.clear()

    def progress(self, done: int, summary: Summary) -> None:
        self._bar.update(done, summary.counts)

    def end(self, summary: Summary) -> None:
        self._bar.clear()


def drive(
    loop: Loop,
    sinks: Sequence[Sink],
    conclude: Callable[[Summary], None],
    quiet: bool = False,
    shares_screen: bool = False,
) -> Summary:
    """Run the job. `conclude` prints its summary, also if a signal ends it."""
    tune_process(calls_servers=bool(outside(loop.work.clients)))
    bar = Progress(loop.work.size, sys.stderr, enabled=not quiet)
    try:
        return loop.run([_ProgressBar(bar, shares_screen), *sinks])
    finally:
        bar.clear()
        if loop.summary.closed:
            conclude(loop.summary)
