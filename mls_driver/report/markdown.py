"""A report as Markdown, for the summary of a CI job."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sized

from mls_driver.mls.numbering import show_number
from mls_driver.report.cases import case_name, counted, is_unverified, title_of
from mls_driver.report.digest import Digest
from mls_driver.report.directions import MatrixCell, matrix
from mls_driver.report.text import plural, some
from mls_driver.text import clipped, printable
from mls_driver.transcript.coverage import TITLES
from mls_driver.transcript.findings import Finding
from mls_driver.transcript.records import FAILING, OUTCOMES, Record, at_fault

_MARKUP = re.compile(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "&#64;"})
# GitHub drops a job summary of more than 1 MiB.
_LISTED = 50
_FINDINGS = 150  # of all clients together
_LENGTH = 600


def as_markdown(digest: Digest) -> Iterator[str]:
    return (f"{line}\n" for line in _lines(digest))


def _lines(digest: Digest) -> Iterator[str]:
    totals = digest.totals()
    known = f" ({totals['known']:,} known)" if totals["known"] else ""
    yield from (f"# MLS interop: {counted(totals) or 'nothing ran'}{known}", "")
    for problem in digest.problems[:_LISTED]:
        yield from (f"> **Problem:** {_text(problem)}", "")
    yield from _more(digest.problems, "problem")
    defects: dict[str | None, list[Finding]] = {label: [] for label in (*digest.clients, None)}
    for finding in digest.findings.ranked():
        defects[finding.blame].append(finding)
    clients = (_client(label, entry, defects[label]) for label, entry in digest.clients.items())
    yield from _table(["Client", "Name", "Suites", "Findings"], clients)
    yield from _defects(digest, {label: found for label, found in defects.items() if found})
    yield from _untested(digest.untested())
    yield from _coverage(digest)
    if digest.runs:
        yield from _matrix(digest)
    if digest.faults:
        yield from _faults(digest)


def _text(value: object) -> str:
    """`value` such that Markdown shows it as it is."""
    text = clipped(printable(str(value)), _LENGTH)
    return _MARKUP.sub(r"\\\g<0>", text).translate(_ENTITIES)


def _table(head: list[str], rows: Iterable[list[str]]) -> Iterator[str]:
    for cells in (head, ["---"] * len(head), *rows):
        yield f"| {' | '.join(cells)} |"
    yield ""


def _more(items: Sized, noun: str, shown: int = _LISTED) -> Iterator[str]:
    if len(items) > shown:
        yield f"And {plural(len(items) - shown, f'more {noun}')}; the HTML page has them all."
        yield ""


def _client(label: str, entry: Record, defects: list[Finding]) -> list[str]:
    suites = " ".join(map(show_number, entry.get("suites", ())))
    severities = Counter(finding.severity for finding in defects)
    found = ", ".join(f"{count:,} {severity}" for severity, count in severities.items())
    return [_text(label), _text(entry.get("name") or "absent"), suites, found or "none"]


def _defects(digest: Digest, defects: dict[str | None, list[Finding]]) -> Iterator[str]:
    for label, findings in defects.items():
        shown = min(_LISTED, max(_FINDINGS // len(defects), 1))
        whose = "No client is shown to be at fault" if label is None else _text(label)
        yield from (f"## {whose}: {plural(len(findings), 'finding')}, worst first", "")
        for number, finding in enumerate(findings[:shown], 1):
            severity = f"known {finding.severity}" if finding.known else finding.severity
            yield from (f"### {number}. {_text(title_of(finding))} ({severity})", "")
            yield from _facts(finding, digest.cases[finding.id])
            yield from _command(finding.case.get("rerun", ""))
        yield from _more(findings, "finding", shown)


def _facts(finding: Finding, cases: list[Record]) -> Iterator[str]:
    result = finding.result
    facts = {
        "Cause": finding.message,
        "At fault": finding.blame or at_fault(result),
        "Rule": _rule(result),
    }
    if difference := result.get("difference"):
        facts["Field"] = difference.get("field")
        facts["Valid"], facts["Sent"] = difference.get("twin"), difference.get("fault")
    elif "fault" not in finding.case:
        facts |= {key.title(): result.get(key, "") for key in ("field", "expected", "found")}
    facts["Known"] = finding.known
    if cases:
        names = some(dict.fromkeys(map(case_name, cases)), 3)
        facts["Seen in"] = f"{plural(len(cases), 'case')} of {names}"
    facts["Id"] = finding.id
    yield from (f"- {name}: {_text(fact)}" for name, fact in facts.items() if fact)
    yield ""


def _rule(row: Record) -> str:
    section = f" (RFC 9420 section {row['section']})" if row.get("section") else ""
    return f"{row['rule']}{section}" if row.get("rule") else ""


def _command(command: str) -> Iterator[str]:
    if 0 < len(command := printable(command)) < 4 * _LENGTH:
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", command)))
        yield from (f"{fence}sh", command, fence, "")


def _untested(reasons: list[Finding]) -> Iterator[str]:
    def line(reason: Finding) -> list[str]:
        verdict = "unverified" if is_unverified(reason.result) else reason.verdict
        return [verdict, f"{reason.cases:,}", _text(reason.client), _text(reason.message)]

    if reasons:
        yield from ("## Not tested", "")
        yield from _table(["Verdict", "Cases", "Client", "Cause"], map(line, reasons[:_LISTED]))
        yield from _more(reasons, "cause")


def _coverage(digest: Digest) -> Iterator[str]:
    counts = {label: found for label in digest.clients if (found := digest.coverage.of(label))}
    lines = [
        [f"{section} {title}", *(_counts(found.get(section)) for found in counts.values())]
        for section, title in TITLES.items()
        if any(section in found for found in counts.values())
    ]
    if lines:
        yield from ("## Coverage by section of RFC 9420", "")
        yield from _table(["Section", *map(_text, counts)], lines)


def _counts(counts: Counter[str] | None) -> str:
    if not counts:
        return ""
    failing = any(counts[verdict] for verdict in FAILING)
    return f"**{counted(counts)}**" if failing else counted(counts)


def _matrix(digest: Digest) -> Iterator[str]:
    cells = matrix(digest.runs)
    senders, receivers = (
        [label for label in (*digest.clients, None) if any(key[side] == label for key in cells)]
        for side in (0, 1)
    )

    def line(sender: str | None) -> list[str]:
        title = "Undecided" if sender is None else _text(sender)
        return [title, *(_matrix_cell(cells.get((sender, receiver))) for receiver in receivers)]

    yield from (f"## {plural(len(digest.runs), 'run')}, by sender and receiver", "")
    head = ["Sender", *("No receiver" if x is None else f"to {_text(x)}" for x in receivers)]
    yield from _table(head, map(line, senders))


def _matrix_cell(cell: MatrixCell | None) -> str:
    if cell is None:
        return ""
    blamed = f"; at fault: {_text(', '.join(cell.blamed))}" if cell.blamed else ""
    return _counts(cell.counts) + blamed


def _faults(digest: Digest) -> Iterator[str]:
    by_fault: dict[str, list[Record]] = defaultdict(list)
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    for row in digest.faults:
        by_fault[row["fault"]].append(row)
        outcomes[row["client"]][row["outcome"]] += 1
    yield from (f"## {plural(len(by_fault), 'fault')}", "")
    totals = ([_text(x), *(str(counts[o]) for o in OUTCOMES)] for x, counts in outcomes.items())
    yield from _table(["Client", *OUTCOMES], totals)
    odd = [rows for rows in by_fault.values() if any(map(_deviates, rows))]
    odd.sort(key=lambda rows: not any(row["verdict"] in FAILING for row in rows))
    if odd:
        yield from ("### Where a client deviates", "", "Bold cells fail.", "")
        head = ["Fault", "Rule", "Level", "Expected", "Majority", *map(_text, outcomes)]
        yield from _table(head, (_fault_line(rows, outcomes) for rows in odd[:_LISTED]))
        yield from _more(odd, "fault")


def _deviates(row: Record) -> bool:
    plain = (row.get("expected", "rejected"), "skip", "unsupported")
    return row["verdict"] in FAILING or row["outcome"] not in plain


def _fault_line(rows: list[Record], clients: Iterable[str]) -> list[str]:
    first = rows[0]
    cells = [_text(first["fault"]), _text(_rule(first))]
    cells += [_text(first.get(key) or "") for key in ("level", "expected", "majority")]
    for client in clients:
        mine = (row for row in rows if row["client"] == client)
        words = (f"**{x['outcome']}**" if x["verdict"] in FAILING else x["outcome"] for x in mine)
        cells.append(", ".join(dict.fromkeys(words)))
    return cells
