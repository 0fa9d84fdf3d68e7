"""The loop that `run`, `compare` and `mls-test-runner` share: outcomes to sinks, in plan order."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import IO, Any, BinaryIO

from mls_driver.cli.exits import Interrupted, uninterrupted
from mls_driver.job.baseline import Baseline, BaselineWriter
from mls_driver.job.perform import Outcome
from mls_driver.job.scheduler import schedule
from mls_driver.job.summary import FAILING, Summary
from mls_driver.output import write_lines
from mls_driver.report.summary import Progress
from mls_driver.report.text import TextTranscript
from mls_driver.run.case import Options
from mls_driver.run.plan import Plan, Planned
from mls_driver.transcript.records import Record
from mls_driver.transcript.writer import encode


def wants_colour(stream: IO[Any]) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR")


def wants_text(form: str | None, stream: IO[Any]) -> bool:
    return form == "text" or (form is None and stream.isatty())


def say(lines: Iterable[str]) -> None:
    """To standard error."""
    for line in lines:
        print(line, file=sys.stderr)


class Sink(ABC):
    """Takes each outcome, and then the summary. It may set `summary.stopped` to end the job."""

    on_screen = False

    @abstractmethod
    def add(self, planned: Planned, outcome: Outcome, summary: Summary) -> None: ...

    def end(self, summary: Summary) -> None:  # noqa: B027
        """Also called when the job is stopped or interrupted."""


class Watcher(Sink):
    def __init__(self, watch: Callable[[Outcome], None]) -> None:
        self._watch = watch

    def add(self, planned: Planned, outcome: Outcome, summary: Summary) -> None:
        self._watch(outcome)


class JsonLines(Sink):
    def __init__(self, stream: BinaryIO, header: Record) -> None:
        self._stream, self.on_screen = stream, stream.isatty()
        self._write([encode(header)])

    def add(self, planned: Planned, outcome: Outcome, summary: Summary) -> None:
        self.write(outcome)

    def write(self, outcome: Outcome) -> None:
        self._write(chain([encode(outcome.run)], outcome.steps.lines(), [encode(outcome.result)]))

    def end(self, summary: Summary) -> None:
        self._write([encode(summary.record())])

    def _write(self, lines: Iterable[bytes]) -> None:
        self._stream.writelines(lines)
        self._stream.flush()


class Text(Sink):
    def __init__(self, stream: BinaryIO, header: Record, verbose: bool, quiet: bool) -> None:
        self._stream, self.on_screen = stream, stream.isatty()
        self._view = TextTranscript(verbose, quiet, wants_colour(stream))
        self._write(self._view.header(header))

    def add(self, planned: Planned, outcome: Outcome, summary: Summary) -> None:
        self._write(self._view.run(outcome.run, outcome.steps, outcome.result))

    def end(self, summary: Summary) -> None:
        self._write(self._view.end())

    def _write(self, lines: Iterable[str]) -> None:
        write_lines(self._stream, lines)
        self._stream.flush()


class Baselines(Sink):
    """Marks known failures in their results, so it comes before the sinks that write them."""

    def __init__(self, plan: Plan, write_to: Path | None) -> None:
        self._plan = plan
        paths = dict.fromkeys(job.baseline for job in plan.jobs)
        self._baselines = {path: Baseline.load(path) for path in paths if path}
        self._writer = BaselineWriter(write_to) if write_to else None

    def add(self, planned: Planned, outcome: Outcome, summary: Summary) -> None:
        result, path = outcome.result, planned.job.baseline
        verdict = result["verdict"]
        if verdict == "pass" and path:
            self._baselines[path].passed(planned.key)
        if verdict not in FAILING:
            return
        cause = (result.get("blame") or "", result.get("rule") or "")
        if path and (reason := self._baselines[path].failed(planned.key, verdict, *cause)):
            result["known"] = reason
        if self._writer:
            reason = result.get("known") or result.get("message", "")
            self._writer.failed(planned.key, verdict, reason, *cause)

    def end(self, summary: Summary) -> None:
        # Without a client, the others meet in other casts, so entries may match nothing today.
        whole = not any(client.absent for client in self._plan.clients.values())
        for path, baseline in self._baselines.items():
            cases = (p.key for p in self._plan.unfiltered() if p.job.baseline == path)
            summary.problems += baseline.unexpected_passes()
            summary.problems += baseline.unmatched(cases) if whole else []
        if self._writer and summary.stopped:
            summary.problems.append("The job is incomplete, so no baseline was written.")
        elif self._writer:
            self._writer.save()


def drive(
    plan: Plan,
    options: Options,
    sinks: Sequence[Sink],
    summary: Summary,
    jobs: int | None = None,
    fail_fast: bool = False,
    quiet: bool = False,
) -> None:
    """Run the plan. If a signal ends it, the sinks are still closed and `summary` is whole."""
    progress = Progress(len(plan), sys.stderr, enabled=not quiet)
    progress.update(summary.counts)
    try:
        with closing(schedule(plan, options, jobs)) as outcomes:
            for planned, outcome in outcomes:
                with uninterrupted():
                    if any(sink.on_screen for sink in sinks):
                        progress.clear()
                    for sink in sinks:
                        sink.add(planned, outcome, summary)
                    summary.add(outcome.run, outcome.result, outcome.incidents)
                if fail_fast and summary.failures and summary.counts.total() < len(plan):
                    summary.stopped = summary.stopped or "--fail-fast"
                if summary.stopped:
                    break
                progress.update(summary.counts)
    except Interrupted:
        summary.stopped = "interrupted"
        _end(sinks, summary, progress)
        raise
    _end(sinks, summary, progress)


def _end(sinks: Sequence[Sink], summary: Summary, progress: Progress) -> None:
    with uninterrupted():
        progress.clear()
        for sink in sinks:
            sink.end(summary)
        summary.closed = True
