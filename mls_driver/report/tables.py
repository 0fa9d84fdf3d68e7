"""A report as JSON, CSV and Markdown."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from mls_driver.job.summary import FAILING, at_fault
from mls_driver.report.digest import Cell, Digest, cast_of, script_name
from mls_driver.report.text import plural, some, tally
from mls_driver.text import printable
from mls_driver.transcript.records import OUTCOMES, Record

_COLUMNS = (
    *("type", "run", "configuration", "config", "script", "fault", "suite", "handshake", "actors"),
    *("verdict", "outcome", "step", "blame", "client", "sender", "receiver", "rule", "section"),
    *("level", "majority", "field", "expected", "found", "message", "known", "rerun"),
)
# Some locales make a spreadsheet split at semicolons, which would start a new cell there.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@])""")

_MARKUP = re.compile(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "&#64;"})
_LISTED = 50  # GitHub drops a job summary of more than 1 MiB
_LENGTH = 600


def as_json(digest: Digest) -> Iterator[str]:
    """One row a line, so that the file can be searched and diffed."""
    separator = "{\n"
    for key, value in digest.document().items():
        yield f"{separator} {json.dumps(key)}: "
        if isinstance(value, list) and value:
            for index, row in enumerate(value):
                yield f"{',' if index else '['}\n  {json.dumps(row)}"
            yield "\n ]"
        else:
            yield json.dumps(value)
        separator = ",\n"
    yield "\n}\n"


def as_csv(digest: Digest) -> Iterator[str]:
    yield _csv_line(_COLUMNS)
    runs = (row | {"type": "run", "actors": cast_of(row)} for row in digest.runs)
    faults = (row | {"type": "fault"} for row in digest.faults)
    problems = ({"type": "problem", "message": problem} for problem in digest.problems)
    for rows in (runs, faults, problems):
        yield from (_csv_line(row.get(column) for column in _COLUMNS) for row in rows)


def _csv_line(values: Iterable[object]) -> str:
    line = io.StringIO()
    cells = ("" if value is None else printable(str(value)) for value in values)
    csv.writer(line).writerow(_FORMULA.sub(r"\1'", cell) for cell in cells)
    return line.getvalue()


def _text(value: object) -> str:
    """`value` such that Markdown shows it as it is."""
    text = printable(str(value))
    text = text[:_LENGTH] + "..." * (len(text) > _LENGTH)
    return _MARKUP.sub(r"\\\g<0>", text).translate(_ENTITIES)


def _table(head: list[str], rows: Iterable[list[str]]) -> Iterator[str]:
    for cells in (head, ["---"] * len(head), *rows):
        yield f"| {' | '.join(cells)} |"
    yield ""


def _command(row: Record) -> Iterator[str]:
    if 0 < len(command := printable(row.get("rerun", ""))) < 8 * _LENGTH:
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", command)))
        yield from (f"{fence}sh", command, fence, "")


def as_markdown(digest: Digest) -> Iterator[str]:
    return (f"{line}\n" for line in _markdown(digest))


def _markdown(digest: Digest) -> Iterator[str]:
    totals = digest.totals()
    known = f" ({totals['known']:,} known)" if totals["known"] else ""
    yield from (f"# MLS interop: {tally(totals) or 'nothing ran'}{known}", "")
    for problem in digest.problems[:_LISTED]:
        yield from (f"> **Problem:** {_text(problem)}", "")
    clients = (
        [_text(label), _text(c.get("name") or "absent"), " ".join(map(str, c.get("suites", ())))]
        for label, c in digest.clients.items()
    )
    yield from _table(["Client", "Name", "Suites"], clients)
    if digest.runs:
        yield from _matrix(digest)
        yield from _causes(digest.causes())
    if digest.faults:
        yield from _faults(digest)


def _matrix(digest: Digest) -> Iterator[str]:
    cells = digest.matrix()
    senders, receivers = (
        [label for label in (*digest.clients, None) if any(key[side] == label for key in cells)]
        for side in (0, 1)
    )
    yield from (f"## {plural(len(digest.runs), 'run')}, by sender and receiver", "")
    head = ["Sender", *("No receiver" if x is None else f"to {_text(x)}" for x in receivers)]
    yield from _table(
        head,
        (
            ["Undecided" if s is None else _text(s), *(_cell(cells.get((s, r))) for r in receivers)]
            for s in senders
        ),
    )


def _cell(cell: Cell | None) -> str:
    if cell is None:
        return ""
    if not any(cell.counts[verdict] for verdict in FAILING):
        return tally(cell.counts)
    blamed = f"; at fault: {_text(', '.join(cell.blamed))}" if cell.blamed else ""
    return f"**{tally(cell.counts)}**{blamed}"


def _rule(row: Record) -> str:
    section = f" (RFC 9420 section {row['section']})" if row.get("section") else ""
    return _text(f"{row['rule']}{section}") if row.get("rule") else ""


def _causes(causes: list[list[Record]]) -> Iterator[str]:
    failing = [rows for rows in causes if rows[0]["verdict"] in FAILING]
    if failing:
        yield from ("## Failures, by cause", "")
    for rows in failing[:_LISTED]:
        row = rows[0]
        title = f"{'known ' * ('known' in row)}{row['verdict']}"
        scripts = some(dict.fromkeys(map(script_name, rows)), 3)
        yield from (f"### {title}: {plural(len(rows), 'run')} of {_text(scripts)}", "")
        facts = {
            "Cause": _text(row.get("message", "")),
            "At fault": _text(at_fault(row)),
            "Rule": _rule(row),
            **{
                key.title(): _text(row.get(key, ""))
                for key in ("field", "expected", "found", "known")
            },
        }
        yield from (f"- {name}: {fact}" for name, fact in facts.items() if fact)
        yield from ("", *_command(row))
    yield from _more(failing, "cause")
    if mild := causes[len(failing) :]:
        yield from ("## Unsupported and skipped", "")
        lines = (
            [
                x[0]["verdict"],
                f"{len(x):,}",
                _text(x[0].get("client", "")),
                _text(x[0].get("message", "")),
            ]
            for x in mild[:_LISTED]
        )
        yield from _table(["Verdict", "Runs", "Client", "Cause"], lines)
        yield from _more(mild, "cause")


def _more(items: list[list[Record]], noun: str) -> Iterator[str]:
    if len(items) > _LISTED:
        yield from (
            f"And {plural(len(items) - _LISTED, f'more {noun}')}; the HTML page has all.",
            "",
        )


def _faults(digest: Digest) -> Iterator[str]:
    by_fault: dict[str, list[Record]] = {}
    outcomes: dict[str, Counter[str]] = {}
    for row in digest.faults:
        by_fault.setdefault(row["fault"], []).append(row)
        outcomes.setdefault(row["client"], Counter())[row["outcome"]] += 1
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
    cells = [_text(first["fault"]), _rule(first)]
    cells += [_text(first.get(key) or "") for key in ("level", "expected", "majority")]
    for client in clients:
        mine = (row for row in rows if row["client"] == client)
        words = (f"**{x['outcome']}**" if x["verdict"] in FAILING else x["outcome"] for x in mine)
        cells.append(", ".join(dict.fromkeys(words)))
    return cells
