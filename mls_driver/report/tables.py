"""A report as JSON and as CSV."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator

from mls_driver.report.cases import cast_of
from mls_driver.report.digest import Digest
from mls_driver.text import printable
from mls_driver.transcript.records import FAILING, Record

_COLUMNS = (
    *("type", "run", "configuration", "config", "script", "fault", "suite", "handshake", "actors"),
    *("verdict", "outcome", "step", "blame", "client", "sender", "receiver", "rule", "section"),
    *("level", "majority", "field", "expected", "found", "message", "known", "rerun"),
    *("finding", "severity", "kind", "cases"),
)
# Some locales make a spreadsheet split at semicolons, which would start a new cell there.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@])""")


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
    for row in _csv_rows(digest):
        yield _csv_line(row.get(column) for column in _COLUMNS)


def _csv_rows(digest: Digest) -> Iterator[Record]:
    if any(source["command"] == "test" for source in digest.sources):
        for finding in digest.findings.ranked():
            yield digest.finding_row(finding) | {"type": "finding", "finding": finding.id}
    for row in digest.runs:
        yield row | _findings_of(digest, row) | {"type": "run", "actors": cast_of(row)}
    for row in digest.faults:
        yield row | _findings_of(digest, row) | {"type": "fault"}
    for problem in digest.problems:
        yield {"type": "problem", "message": problem}
    for incident in digest.incidents:
        if "known" in incident:  # the others are among the problems
            yield incident | _findings_of(digest, incident) | {"type": "incident"}


def _findings_of(digest: Digest, row: Record) -> Record:
    ids = row.get("findings", ())
    defects = [digest.findings[id] for id in ids if digest.findings[id].verdict in FAILING]
    return {"finding": " ".join(ids), "severity": " ".join(x.severity for x in defects)}


def _csv_line(values: Iterable[object]) -> str:
    line = io.StringIO()
    cells = ("" if value is None else printable(str(value)) for value in values)
    csv.writer(line).writerow(_FORMULA.sub(r"\1'", cell) for cell in cells)
    return line.getvalue()
