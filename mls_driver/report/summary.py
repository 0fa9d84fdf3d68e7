"""The summary that ends a job, and the progress bar before it."""

import shutil
import time
from collections.abc import Iterator, Mapping
from typing import TextIO

from mls_driver.job.summary import FAILING, Cause, Summary
from mls_driver.report.text import log_lines, paint, plural, result_lines, run_title, some, tally
from mls_driver.run.plan import Plan, approximate
from mls_driver.text import printable
from mls_driver.transcript.records import Record
from mls_driver.transcript.rerun import rerun_command

_ORDER = ("skip", "unsupported", "error", "fail")  # the worst ends up next to the prompt
_MILD_CAUSES = 10

_REACH = {
    "pairwise": "each client alone, and every two actors on every ordered pair of clients",
    "all": "all of them",
    "random": "one at random for each script, suite and handshake",
    "solo": "each client alone",
}


def summary_lines(
    summary: Summary, header: Record, plan: Plan, verbose: bool = False, colour: bool = False
) -> Iterator[str]:
    for verdict in _ORDER:
        causes = [c for c in summary.causes.values() if c.result["verdict"] == verdict]
        causes.sort(key=lambda cause: ("known" not in cause.result, -cause.count))
        shown = causes if verbose or verdict in FAILING else causes[:_MILD_CAUSES]
        for cause in shown:
            yield from cause_lines(cause, header, verbose, colour)
        if len(causes) > len(shown):
            yield f"{plural(len(causes) - len(shown), 'more cause')} of {verdict}; -v shows them"
            yield ""
    if summary.ungrouped:
        yield f"{plural(summary.ungrouped, 'run')} with other causes; see the transcript"
    yield from trouble_lines(summary, colour)
    yield from coverage_lines(plan, complete=not summary.stopped)
    yield totals_line(summary, header, len(plan), colour)


def trouble_lines(summary: Summary, colour: bool) -> Iterator[str]:
    """What fails a job without being the verdict of a run."""
    for incident in summary.incidents:
        during = f" during {incident.rpc}" if incident.rpc else ""
        what = printable(f"{incident.client} broke{during}: {incident.error}")
        yield f"{paint('error', 'error', colour)}: {what}"
        if incident.rpc:
            yield "    No run met this on its own: suspect concurrent runs, or a cause outside."
        yield from (f"    {line}" for line in log_lines(incident.error.log))
        yield ""
    yield from map(printable, summary.problems)


def coverage_lines(plan: Plan, complete: bool = True) -> Iterator[str]:
    coverage = plan.coverage
    if coverage.assigns:
        reach = "; ".join(text for name, text in _REACH.items() if name in coverage.assigns)
        possible = approximate(coverage.possible)
        verb = "covers" if complete else "would cover"
        yield f"The plan {verb} {coverage.runs:,} of {possible} assignments: {reach}."
    if shard := plan.selection.shard:
        yield f"Shard {shard[0]}/{shard[1]} has {len(plan):,} of {plural(plan.total, 'run')}."


def totals_line(summary: Summary, header: Record, planned: int, colour: bool) -> str:
    done = summary.counts.total()
    runs = plural(done, "run")
    if summary.stopped:
        runs = f"Stopped ({summary.stopped}) after {done:,} of {plural(planned, 'run')}"
    known = f" ({summary.known:,} known)" if summary.known else ""
    idle = "" if summary.counts["pass"] or summary.known or summary.failures else ". Nothing passed"
    counts = f": {tally(summary.counts, colour)}" if done else ""
    return f"{runs}{counts}{known}{idle}. Seed {header['seed']}."


def cause_lines(cause: Cause, header: Record, verbose: bool, colour: bool) -> Iterator[str]:
    run, result = cause.run, cause.result
    verdict = result["verdict"]
    title = f"known {verdict}" if "known" in result else verdict
    scripts = printable(some(cause.scripts, 3))
    yield f"{paint(title, verdict, colour)}: {plural(cause.count, 'run')} of {scripts}"
    if "known" in result and not verbose:
        lines = [printable(result["known"])]
    else:
        lines = list(result_lines(result, verbose))
        if verdict in FAILING:
            where = f", step {result['step']}" if result.get("step") is not None else ""
            lines.append(f"seen in   run {run['run']}{where}: {run_title(run)}")
        if verdict != "skip":
            lines.append(f"rerun     {rerun_command(header, run)}")
    yield from (f"    {line}" for line in lines)
    yield ""


class Progress:
    """One line on a terminal, rewritten in place, and nothing elsewhere. A total of 0 is open."""

    def __init__(self, total: int, stream: TextIO, enabled: bool = True) -> None:
        self._total, self._stream = total, stream
        self._enabled = enabled and stream.isatty()
        self._began = time.monotonic()
        self._drawn = 0.0  # when; zero if it is not on the screen

    def update(self, counts: Mapping[str, int]) -> None:
        now = time.monotonic()
        if not self._enabled or now - self._drawn < 0.1:
            return
        done, elapsed = sum(counts.values()), now - self._began
        line = f"{elapsed:.0f} s  {tally(counts)}"
        if self._total:
            bar = "#" * (20 * done // self._total)
            line = f"[{bar:.<20}] {done:,}/{self._total:,}  {tally(counts)}"
        if self._total and done and elapsed > 3:
            line += f"  {elapsed * (self._total - done) / done:.0f} s left"
        self._write(line[: shutil.get_terminal_size().columns - 1])
        self._drawn = now

    def clear(self) -> None:
        if self._drawn:
            self._write("")
            self._drawn = 0.0

    def _write(self, line: str) -> None:
        self._stream.write(f"\r\x1b[K{line}")
        self._stream.flush()
