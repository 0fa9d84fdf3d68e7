"""A report as JUnit XML. A failure that the baseline knows counts as skipped."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

from mls_driver.report.digest import Digest, cast_of
from mls_driver.report.text import result_lines
from mls_driver.text import printable
from mls_driver.transcript.records import Record

_ELEMENTS = {"fail": "failure", "error": "error", "unsupported": "skipped", "skip": "skipped"}
_COUNTERS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_NAME_LENGTH = 200


class _Case(NamedTuple):
    classname: str
    name: str
    row: Record

    @property
    def element(self) -> str | None:
        element = _ELEMENTS.get(self.row["verdict"])
        return "skipped" if element and "known" in self.row else element


def as_junit(digest: Digest) -> Iterator[str]:
    suites = _suites(digest)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield f'<testsuites name="mls-driver"{_counts(list(chain(*suites.values())))}>\n'
    for name, cases in suites.items():
        yield f"  <testsuite name={_attribute(name)}{_counts(cases)}>\n"
        seen: Counter[tuple[str, str]] = Counter()
        for case in cases:
            # Readers merge cases of one name, which would let a pass hide a failure.
            seen[case[:2]] += 1
            yield _case(case, f" #{seen[case[:2]]}" if seen[case[:2]] > 1 else "")
        yield "  </testsuite>\n"
    yield "</testsuites>\n"


def _suites(digest: Digest) -> dict[str, list[_Case]]:
    suites: dict[str, list[_Case]] = {}
    for row in digest.runs:
        suite = "/".join(filter(None, (row.get("configuration"), row["config"]))) or "scripts"
        name = f"suite {row['suite']}, {row['handshake']}, {cast_of(row)}"[:_NAME_LENGTH]
        suites.setdefault(suite, []).append(_Case(f"{suite}.{row['script']}", name, row))
    for row in digest.faults:
        message = ": ".join(filter(None, (row["outcome"], row.get("message"))))
        blame = row["client"] if row["verdict"] == "fail" else None
        shown = {"message": message, "blame": blame}
        case = _Case(f"faults.{row['client']}", row["fault"], row | shown)
        suites.setdefault("faults", []).append(case)
    for problem in digest.problems:
        row = {"verdict": "error", "message": problem}
        suites.setdefault("job", []).append(_Case("job", "problem", row))
    return suites


def _counts(cases: list[_Case]) -> str:
    counts = Counter(case.element for case in cases)
    others = "".join(f' {name}="{counts[element]}"' for name, element in _COUNTERS.items())
    return f' tests="{len(cases)}"{others}'


def _attribute(text: str) -> str:
    return quoteattr(printable(text))  # XML cannot hold a control character, even escaped


def _case(case: _Case, suffix: str) -> str:
    names = f"classname={_attribute(case.classname)} name={_attribute(case.name + suffix)}"
    start = f"    <testcase {names}"
    if case.element is None:
        return f"{start}/>\n"
    row, lines = case.row, list(result_lines(case.row, full=True))
    if row.get("rerun"):
        lines.append(printable(f"rerun     {row['rerun']}"))
    message = f"known {row['verdict']}: {row['known']}" if "known" in row else row.get("message")
    body = escape("\n".join(lines))
    element = (
        f"<{case.element} message={_attribute(message or row['verdict'])}>{body}</{case.element}>"
    )
    return f"{start}>\n      {element}\n    </testcase>\n"
