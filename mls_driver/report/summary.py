"""The summary that ends a job, and the progress bar before it."""

import shutil
import time
from collections.abc import Iterator, Mapping
from typing import TextIO

from mls_driver.job.summary import Summary
from mls_driver.report.text import log_lines, paint, plural, result_lines, run_title, some, tally
from mls_driver.run.plan import Plan, approximate
from mls_driver.text import printable
from mls_driver.transcript.findings import Finding
from mls_driver.transcript.records import FAILING, Record
from mls_driver.transcript.rerun import finding_command

_MILD_FINDINGS = 10
_OF_A_FAULT = ("verdict", "rule", "section", "known", "log")

_REACH = {
    "pairwise": "each client alone, and every two actors on every ordered pair of clients",
    "all": "all of them",
    "random": "one at random for each script, suite and handshake",
    "solo": "each client alone",
}


def summary_lines(
    summary: Summary, header: Record, plan: Plan, verbose: bool = False, colour: bool = False
) -> Iterator[str]:
    """The worst comes last, next to the prompt."""
    for verdict in ("skip", "unsupported"):
        mild = summary.findings.with_verdict(verdict)
        shown = mild if verbose else mild[:_MILD_FINDINGS]
        for finding in shown:
            yield from finding_lines(finding, header, verbose, colour)
        if len(mild) > len(shown):
            yield f"{plural(len(mild) - len(shown), 'more cause')} of {verdict}; -v shows them"
            yield ""
    new_first = sorted(summary.findings.ranked(), key=lambda finding: bool(finding.known))
    for finding in reversed(new_first):
        if finding.case:
            yield from finding_lines(finding, header, verbose, colour)
    yield from trouble_lines(summary, colour)
    yield from coverage_lines(plan, complete=not summary.stopped)
    yield totals_line(summary, header, len(plan), colour)


def trouble_lines(summary: Summary, colour: bool, incidents: bool = True) -> Iterator[str]:
    """What fails a job without being the verdict of a run."""
    for incident in summary.incidents if incidents else ():
        rpc = incident.get("rpc")
        during = f" during {rpc}" if rpc else ""
        what = printable(f"{incident['client']} broke{during}: {incident['message']}")
        yield f"{paint('known error' if 'known' in incident else 'error', 'error', colour)}: {what}"
        if rpc:
            yield "    No run met this on its own: suspect concurrent runs, or a cause outside."
        yield from (f"    {line}" for line in log_lines(incident.get("log", "")))
        yield ""
    yield from map(printable, [*summary.notes, *summary.problems])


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
    return f"{runs}{counts_text(summary, colour)}. Seed {header['seed']}."


def counts_text(summary: Summary, colour: bool) -> str:
    """What follows the number of cases in a job's last line."""
    counts = summary.counts.copy()
    counts["unsupported"] -= summary.unverified
    tallies = [tally(counts, colour)]
    if summary.unverified:
        tallies.append(paint(f"{summary.unverified:,} unverified", "unsupported", colour))
    text = f": {', '.join(filter(None, tallies))}" if summary.counts.total() else ""
    if summary.known:
        text += f" ({summary.known:,} known)"
    if not (counts["pass"] or summary.known or summary.failures):
        text += ". Nothing passed"
    return text


def finding_lines(finding: Finding, header: Record, verbose: bool, colour: bool) -> Iterator[str]:
    verdict = finding.verdict
    title = f"known {verdict}" if finding.known else verdict
    if finding.result.get("kind") == "unverified":
        title = "unverified"
    cases = plural(finding.cases, "cell" if "fault" in finding.case else "run")
    yield f"{paint(title, verdict, colour)}: {cases} of {printable(some(finding.sources, 3))}"
    if finding.known and not verbose:
        yield f"    {printable(finding.known)}"
    else:
        yield from (f"    {line}" for line in evidence_lines(finding, header, verbose))
    yield ""


def evidence_lines(finding: Finding, header: Record, verbose: bool) -> Iterator[str]:
    """What its smallest case showed, where that is, and the command that repeats it."""
    case, result = finding.case, finding.result
    if "fault" in case:
        shown = {key: result[key] for key in _OF_A_FAULT if key in result}
        yield from result_lines(
            shown | {"message": finding.message, "blame": finding.blame}, verbose
        )
    else:
        yield from result_lines(result, verbose)
    if "run" in case and finding.verdict in FAILING:
        where = f", step {result['step']}" if result.get("step") is not None else ""
        yield f"seen in   run {case['run']}{where}: {run_title(case)}"
    if finding.verdict != "skip":
        yield printable(f"id        {finding.id}")
        yield f"rerun     {finding_command(header, finding)}"


class Progress:
    """One line on a terminal, rewritten in place, and nothing elsewhere. A total of 0 is open."""

    def __init__(self, total: int, stream: TextIO, enabled: bool = True) -> None:
        self._total, self._stream = total, stream
        self._enabled = enabled and stream.isatty()
        self._began = time.monotonic()
        self._drawn = 0.0  # when; zero if it is not on the screen

    def update(self, done: int, counts: Mapping[str, int]) -> None:
        now = time.monotonic()
        if not self._enabled or now - self._drawn < 0.1:
            return
        elapsed = now - self._began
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
