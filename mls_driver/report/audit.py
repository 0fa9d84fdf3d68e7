"""An audit, for a person at a terminal."""

from collections.abc import Iterator, Mapping

from mls_driver.job.summary import FAILING, Summary
from mls_driver.report.text import plural, result_lines, run_title, tally
from mls_driver.text import printable
from mls_driver.transcript.records import Record


def _title(run: Record, result: Record) -> str:
    where = "" if result.get("step") is None else f", step {result['step']}"
    return f"run {run['run']}{where}: {run_title(run).removeprefix('/')}"


def audit_lines(run: Record, result: Record, quiet: bool, verbose: bool) -> Iterator[str]:
    if not quiet or result["verdict"] in FAILING:
        yield f"{result['verdict']:11} {_title(run, result)}"
    if verbose:
        yield from (f"    {line}" for line in result_lines(result, verbose))


def closing_lines(
    summary: Summary, packets: Mapping[bool, int], unfinished: str, verbose: bool
) -> Iterator[str]:
    """`packets` counts, for runs recorded without requests, those checked beyond their syntax."""
    for cause in sorted(summary.causes.values(), key=lambda c: c.result["verdict"] in FAILING):
        yield f"{cause.result['verdict']}: {plural(cause.count, 'run')}"
        yield from (f"    {line}" for line in result_lines(cause.result, verbose))
        yield f"    seen in   {_title(cause.run, cause.result)}"
        yield ""
    if unfinished:
        yield printable(unfinished)
    if packets:
        yield (
            f"The recording holds no private keys, so {packets[True]:,} of "
            f"{plural(sum(packets.values()), 'packet')} had the public checks and the rest only "
            "parsed. `run --rpc` records all that the referee needs."
        )
    yield f"{plural(summary.counts.total(), 'run')}: {tally(summary.counts)}."
