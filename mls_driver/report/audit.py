"""An audit, for a person at a terminal."""

from collections.abc import Iterator, Mapping
from typing import BinaryIO

from mls_driver.job.perform import Outcome
from mls_driver.job.summary import Summary
from mls_driver.job.work import Item, Sink
from mls_driver.output import write_lines
from mls_driver.report.summary import counts_text, trouble_lines
from mls_driver.report.text import plural, result_lines, run_title
from mls_driver.text import printable
from mls_driver.transcript.records import FAILING, Record


def _title(run: Record, result: Record) -> str:
    where = "" if result.get("step") is None else f", step {result['step']}"
    return f"run {run['run']}{where}: {run_title(run).removeprefix('/')}"


class AuditLines(Sink):
    """A line for each run. `quiet` keeps those that fail, and `verbose` adds the evidence."""

    def __init__(self, stream: BinaryIO, quiet: bool, verbose: bool) -> None:
        self._stream, self._quiet, self._verbose = stream, quiet, verbose

    def add(self, item: Item, outcome: Outcome, summary: Summary) -> None:
        result = outcome.result
        if not self._quiet or result["verdict"] in FAILING:
            write_lines(self._stream, [f"{result['verdict']:11} {_title(outcome.run, result)}"])
        if self._verbose:
            write_lines(self._stream, (f"    {line}" for line in result_lines(result, True)))
        self._stream.flush()


def closing_lines(
    summary: Summary, packets: Mapping[bool, int], unfinished: str, verbose: bool
) -> Iterator[str]:
    """`packets` counts, for runs recorded without requests, those checked beyond their syntax."""
    findings = summary.findings
    mild = [*findings.with_verdict("skip"), *findings.with_verdict("unsupported")]
    for finding in (f for f in [*mild, *reversed(findings.ranked())] if f.case):
        known = "known " if finding.known else ""
        if "fault" in finding.case:
            yield printable(f"{known}{finding.verdict}, as recorded: {finding.message}")
        else:
            yield f"{known}{finding.verdict}: {plural(finding.cases, 'run')}"
            yield from (f"    {line}" for line in result_lines(finding.result, verbose))
            yield f"    seen in   {_title(finding.case, finding.result)}"
        yield ""
    yield from trouble_lines(summary, colour=False)
    if unfinished:
        yield printable(unfinished)
    if packets:
        yield (
            f"The recording holds no private keys, so {packets[True]:,} of "
            f"{plural(sum(packets.values()), 'packet')} had the public checks and the rest only "
            "parsed. `run --rpc` records all that the referee needs."
        )
    yield f"{plural(summary.counts.total(), 'run')}{counts_text(summary, colour=False)}."
