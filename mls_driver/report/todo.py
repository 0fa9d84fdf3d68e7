"""What `test` ends with: the defects to fix, what was covered, and what was not tested."""

from collections import Counter
from collections.abc import Iterator, Sequence

from mls_driver.job.summary import Summary
from mls_driver.mls.numbering import show_number
from mls_driver.report.cases import title_of
from mls_driver.report.summary import counts_text, evidence_lines, trouble_lines
from mls_driver.report.text import paint, plural, some, table
from mls_driver.text import clipped, printable
from mls_driver.transcript.coverage import TITLES
from mls_driver.transcript.findings import DRIVER_DEFECT, Finding
from mls_driver.transcript.records import FAILING, Record

_MESSAGE_WIDTH = 160
_FILTERS = {"scripts": "--script", "tags": "--tag", "suites": "--suite", "handshake": "--handshake"}


def todo_lines(
    summary: Summary, header: Record, verbose: bool, quiet: bool, colour: bool
) -> Iterator[str]:
    """`quiet` keeps only what fails the job."""
    findings = summary.findings.ranked()
    new = [finding for finding in findings if not finding.known]
    known = [finding for finding in findings if finding.known]
    if not quiet:
        yield from _client_lines(header)
    if new:
        yield from (f"To do, worst first: {plural(len(new), 'finding')}", "")
    for number, finding in enumerate(new, 1):
        yield from _finding_lines(f"{number}.", finding, header, verbose, colour)
    if not quiet:
        yield from _section("Known", _known_lines(known, header, verbose, colour))
        yield from _section("Coverage by section of RFC 9420", _coverage_lines(summary, header))
        yield from _section("Not tested", _untested_lines(summary, header, verbose))
    yield from trouble_lines(summary, colour, incidents=False)
    cases = plural(summary.counts.total(), "case")
    if summary.stopped:
        cases = f"Stopped ({summary.stopped}) after {cases}"
    found = plural(len(new), "new finding" if known else "finding")
    if known:
        found += f", and {len(known):,} known"
    yield f"{cases}{counts_text(summary, colour)}. {found}. Seed {header['seed']}."


def _tested(header: Record) -> list[str]:
    return list(header["plan"]["tested"])


def _client_lines(header: Record) -> Iterator[str]:
    for label in _tested(header):
        client = header["clients"][label]
        suites = " ".join(map(show_number, client["suites"]))
        about = "absent" if "absent" in client else f"{client['name']}, suites {suites}"
        yield printable(f"client {label}: {about}")
    yield ""


def _section(title: str, lines: Iterator[str]) -> list[str]:
    indented = [f"  {line}".rstrip() for line in lines]
    return [title, *indented, ""] if indented else []


def _finding_lines(
    mark: str, finding: Finding, header: Record, verbose: bool, colour: bool
) -> Iterator[str]:
    severity = paint(finding.severity, finding.verdict, colour)
    title = finding.message if finding.rule == DRIVER_DEFECT else title_of(finding)
    who = f"{finding.blame}: " if finding.blame and len(_tested(header)) > 1 else ""
    yield f"{mark} {severity}: {printable(who + clipped(title, _MESSAGE_WIDTH))}"
    yield from (f"    {line}" for line in evidence_lines(finding, header, verbose))
    if finding.sources:
        yield printable(f"    cases     {finding.cases:,}: {some(finding.sources, 3)}")
    yield ""


def _known_lines(
    known: Sequence[Finding], header: Record, verbose: bool, colour: bool
) -> Iterator[str]:
    for finding in known:
        if verbose:
            yield from _finding_lines("-", finding, header, verbose, colour)
        else:
            reason = clipped(finding.known, _MESSAGE_WIDTH)
            yield printable(f"{finding.id}, {plural(finding.cases, 'case')}: {reason}")


def _coverage_lines(summary: Summary, header: Record) -> Iterator[str]:
    coverage = {label: summary.coverage.of(label) for label in _tested(header)}
    met = {section for counts in coverage.values() for section in counts}
    rows = [
        [section, TITLES.get(section, ""), *(_cell(c.get(section)) for c in coverage.values())]
        for section in (*(s for s in TITLES if s in met), *sorted(met - TITLES.keys()))
    ]
    if rows:
        yield from table([["", "", *coverage], *rows])


def _cell(counts: Counter[str] | None) -> str:
    if not counts:
        return "-"
    failed = sum(counts[verdict] for verdict in FAILING)
    numbers = {"pass": counts["pass"], "fail": failed, "not tested": 0}
    numbers["not tested"] = counts.total() - counts["pass"] - failed
    return ", ".join(f"{number:,} {word}" for word, number in numbers.items() if number)


def _untested_lines(summary: Summary, header: Record, verbose: bool) -> Iterator[str]:
    for verdict in ("unsupported", "skip"):
        for finding in summary.findings.with_verdict(verdict):
            name = "skipped" if verdict == "skip" else finding.id
            why = finding.message if verbose else clipped(finding.message, _MESSAGE_WIDTH)
            yield printable(f"{name}, {plural(finding.cases, 'case')}: {why}")
    plan = header["plan"]
    if filters := [option for key, option in _FILTERS.items() if key in plan]:
        yield f"What {' and '.join(filters)} left out."
    if shard := plan.get("shard"):
        yield f"The other shards: this is {shard[0]} of {shard[1]}."
    if not header["settings"]["referee"]:
        yield "The rules of the packets, because of --no-referee."
    if not plan.get("thorough"):
        yield "The further casts, suites and situations that --thorough adds."
