"""A report as JUnit XML, valid under Jenkins's junit-10.xsd.

Each case is a test, except that the failures of `mls-driver test` are one test for each finding.
A failure that the baseline knows counts as skipped.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

from mls_driver.report.cases import case_name, is_unverified, setting_of, title_of
from mls_driver.report.digest import Digest
from mls_driver.report.text import plural, result_lines
from mls_driver.text import printable
from mls_driver.transcript.findings import Finding, parts
from mls_driver.transcript.records import FAILING, Record

_ELEMENTS = {"fail": "failure", "error": "error", "unsupported": "skipped", "skip": "skipped"}
_NAME_LENGTH = 200
_LISTED = 100  # cases of a finding


class _Test(NamedTuple):
    suite: str
    classname: str
    name: str
    element: str | None = None  # None for a pass
    message: str = ""
    type: str = ""  # the id of its finding
    lines: tuple[str, ...] = ()


def as_junit(digest: Digest) -> Iterator[str]:
    suites: dict[str, list[_Test]] = defaultdict(list)
    for test in _tests(digest):
        suites[test.suite].append(test)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield f'<testsuites name="mls-driver" {_counts(list(chain(*suites.values())))}>\n'
    for name, tests in suites.items():
        skipped = sum(test.element == "skipped" for test in tests)
        yield f'  <testsuite name={_attribute(name)} {_counts(tests)} skipped="{skipped}">\n'
        # Readers merge tests of one name, which would let a pass hide a failure.
        seen: Counter[tuple[str, str]] = Counter()
        for test in tests:
            seen[test.classname, test.name] += 1
            times = seen[test.classname, test.name]
            yield _xml(test._replace(name=f"{test.name} #{times}") if times > 1 else test)
        yield "  </testsuite>\n"
    yield "</testsuites>\n"


def _tests(digest: Digest) -> Iterator[_Test]:
    for finding in digest.findings.ranked():
        if cases := [row for row in digest.cases[finding.id] if digest.is_from_test(row)]:
            yield _of_finding(finding, cases)
    for row in (*digest.runs, *digest.faults):
        if not (row["verdict"] in FAILING and digest.is_from_test(row)):
            yield _of_case(row)
    for problem in digest.problems:
        yield _Test("job", "job", "problem", "error", problem, lines=(printable(problem),))
    for incident in digest.incidents:
        if "known" in incident:  # the others are among the problems
            yield _Test("job", "job", "incident", *_outcome(incident | {"verdict": "error"}))


def _of_finding(finding: Finding, cases: list[Record]) -> _Test:
    element, message = _outcome(finding.result | {"message": title_of(finding)})
    lines = [
        f"severity  {finding.severity}",
        *_evidence(finding.result, finding.case),
        f"{plural(len(cases), 'case')}:",
        *(printable(f"  {case_name(row)}, {setting_of(row)}") for row in cases[:_LISTED]),
    ]
    classname = f"findings.{finding.blame or 'undecided'}"
    return _Test("findings", classname, finding.id, element, message, finding.id, tuple(lines))


def _of_case(row: Record) -> _Test:
    if "fault" in row:
        test = _Test("faults", f"faults.{row['client']}", row["fault"])
    else:
        suite = "/".join(filter(None, (row.get("configuration"), row["config"]))) or "scripts"
        test = _Test(suite, f"{suite}.{row['script']}", setting_of(row)[:_NAME_LENGTH])
    if "findings" not in row:
        return test
    # What a baseline knows of a case must not hide something else that went wrong in it.
    new = (part for part in parts(row) if part["verdict"] in FAILING and "known" not in part)
    element, message = _outcome(_as_result(next(new, row), row))
    lines = chain.from_iterable(_evidence(part, row) for part in parts(row))
    return _Test(*test[:3], element, message, row["findings"][0], tuple(dict.fromkeys(lines)))


def _as_result(part: Record, case: Record) -> Record:
    """A fault record has its outcome and its client where a result has a message and blame."""
    if "fault" not in case:
        return part
    message = ": ".join(filter(None, (part.get("outcome"), part.get("message"))))
    blame = case["client"] if part["verdict"] == "fail" else None
    return part | {"message": message, "blame": blame, "expected": ""}


def _outcome(result: Record) -> tuple[str | None, str]:
    """The element and its message."""
    verdict = result["verdict"]
    if "known" in result:
        return "skipped", f"known {verdict}: {result['known']}"
    message = result.get("message") or verdict
    return _ELEMENTS.get(verdict), f"unverified: {message}" if is_unverified(result) else message


def _evidence(part: Record, case: Record) -> Iterator[str]:
    yield from result_lines(_as_result(part, case), full=True)
    if difference := part.get("difference"):
        values = f"{difference.get('fault')}, where the valid twin has {difference.get('twin')}"
        yield printable(f"field     {difference.get('field')}: {values}")
    if case.get("rerun"):
        yield printable(f"rerun     {case['rerun']}")


def _counts(tests: list[_Test]) -> str:
    counts = Counter(test.element for test in tests)
    return f'tests="{len(tests)}" failures="{counts["failure"]}" errors="{counts["error"]}"'


def _attribute(text: str) -> str:
    return quoteattr(printable(text))  # XML cannot hold a control character, even escaped


def _xml(test: _Test) -> str:
    start = f"    <testcase classname={_attribute(test.classname)} name={_attribute(test.name)}"
    if test.element is None:
        return f"{start}/>\n"
    attributes = f"message={_attribute(test.message)}"
    if test.type:
        attributes += f" type={_attribute(test.type)}"
    body = escape("\n".join(test.lines))
    return (
        f"{start}>\n      <{test.element} {attributes}>{body}</{test.element}>\n    </testcase>\n"
    )
