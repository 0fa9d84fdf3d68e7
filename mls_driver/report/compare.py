"""The screen that `compare` ends with."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from mls_driver.diff.contrast import MIXED, Contrast
from mls_driver.job.summary import Summary
from mls_driver.report.summary import finding_lines, totals_line, trouble_lines
from mls_driver.report.text import plural, run_title, some, tally
from mls_driver.text import printable
from mls_driver.transcript.records import FAILING, Record

_SCRIPTS = 8
_CAUSES = 3


def compare_lines(
    contrast: Contrast, summary: Summary, header: Record, planned: int, verbose: bool, colour: bool
) -> Iterator[str]:
    """Without `verbose`, long lists are cut to fit a screen."""
    yield from _section("", _overview(contrast, header))
    yield from _section("Outcomes other than pass", _outcomes(contrast, verbose))
    yield from _section("Unsupported", _unsupported(summary, verbose))
    yield from _section("stateUpdate", _updates(contrast, verbose))
    yield from _section("Failing directions", _directions(contrast))
    causes = [finding for finding in summary.findings.ranked() if finding.case]
    shown = causes if verbose else causes[:_CAUSES]
    for cause in shown:
        yield from finding_lines(cause, header, verbose, colour)
    if len(causes) > len(shown):
        yield from (f"{plural(len(causes) - len(shown), 'more cause')}; -v shows them.", "")
    yield from trouble_lines(summary, colour)
    yield from _conclusion(contrast)
    yield totals_line(summary, header, planned, colour)


def _section(title: str, lines: Sequence[str]) -> list[str]:
    indented = [printable(f"  {line}" if title else line) for line in lines]
    return [*filter(None, [title]), *indented, ""] if lines else []


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _cut(lines: list[str], limit: int, verbose: bool) -> list[str]:
    if verbose or len(lines) <= limit:
        return lines
    return [*lines[:limit], f"and {len(lines) - limit:,} more; -v shows them"]


def _overview(contrast: Contrast, header: Record) -> list[str]:
    labels = contrast.labels
    clients = [header["clients"][label] for label in labels]
    totals = {
        who: sum((verdicts[who] for verdicts in contrast.verdicts.values()), Counter[str]())
        for who in (*labels, MIXED)
    }
    choices = contrast.choices.table().items()
    sizes = f", suite {contrast.suite}"
    rows = [
        ["", *labels],
        ["name", *(client["name"] or "(absent)" for client in clients)],
        ["suites", *(" ".join(map(str, client["suites"])) for client in clients)],
        *(
            [topic + sizes * topic.endswith("size"), *(found.get(label, "-") for label in labels)]
            for topic, found in choices
        ),
        ["alone", *(tally(totals[label]) or "-" for label in labels)],
        ["mixed", "", ""],
    ]
    *lines, last = _table(rows)
    return [
        *lines,
        last.ljust(max(len(row[0]) for row in rows) + 3) + (tally(totals[MIXED]) or "-"),
    ]


def _outcomes(contrast: Contrast, verbose: bool) -> list[str]:
    """Failures first."""
    columns = (*contrast.labels, MIXED)

    def count(verdicts: Mapping[str, Counter[str]], kinds: Sequence[str]) -> int:
        return sum(counts[kind] for counts in verdicts.values() for kind in kinds)

    scripts = [
        item for item in contrast.verdicts.items() if count(item[1], (*FAILING, "unsupported"))
    ]
    scripts.sort(key=lambda item: not count(item[1], FAILING))
    rows = [[name, *(_brief(verdicts[who]) for who in columns)] for name, verdicts in scripts]
    if not rows:
        return []
    shown = rows if verbose else rows[:_SCRIPTS]
    table = _table([["", *(f"{label} alone" for label in contrast.labels), "mixed"], *shown])
    return _cut(table + [""] * (len(rows) - len(shown)), _SCRIPTS + 1, verbose)


def _brief(counts: Counter[str]) -> str:
    return next(iter(counts)) if len(counts) == 1 else tally(counts) or "-"


def _unsupported(summary: Summary, verbose: bool) -> list[str]:
    lines = [
        f"{finding.client or '?'}, in {plural(finding.cases, 'run')}: {finding.message}"
        for finding in summary.findings.with_verdict("unsupported")
    ]
    return _cut(lines, _CAUSES + 1, verbose)


def _updates(contrast: Contrast, verbose: bool) -> list[str]:
    lines = []
    for found in sorted(contrast.updates.values(), key=lambda found: found.explained):
        sides = (f"{label} has [{some(update, 8)}]" for label, update in found.updates.items())
        case = run_title(found.run).rpartition(", all on ")[0]
        why = " (a missing feature)" * found.explained
        lines.append(f"{case}, step {found.step}: {', but '.join(sides)}{why}")
    if not lines and contrast.updates_compared:
        return [f"The same at all {contrast.updates_compared:,} steps that both reached alone."]
    return _cut(lines, _CAUSES, verbose)


def _directions(contrast: Contrast) -> list[str]:
    return _table(
        [
            [
                f"{sender} -> {receiver or 'anyone'}",
                plural(blamed.total(), "run"),
                f"at fault: {_blame(blamed)}",
            ]
            for (sender, receiver), blamed in sorted(contrast.directions.items())
        ]
    )


def _blame(blamed: Counter[str]) -> str:
    if len(blamed) == 1:
        return next(iter(blamed))
    return ", ".join(f"{label} in {n:,}" for label, n in blamed.most_common())


def _conclusion(contrast: Contrast) -> list[str]:
    return [printable(f"At fault: {_blame(contrast.blamed)}.")] if contrast.blamed else []
