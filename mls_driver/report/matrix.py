"""The fault catalogue and the fault matrix, for a person at a terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from mls_driver.job.summary import FAILING, Summary
from mls_driver.report.summary import trouble_lines
from mls_driver.report.text import log_lines, paint, plural, tally
from mls_driver.text import printable
from mls_driver.transcript.records import Record

_LEVELS = {"must": "MUST", "should": "SHOULD", "may differ": "may"}
_VERBS = {"rejected": "reject", "accepted": "accept"}
_OUTCOMES = ("rejected", "accepted", "damaged", "crashed", "unsupported", "skip")
_LEGEND = "CAPITALS fail   * known   ~ differs, as the RFC allows   n/a the control failed"
_MARKED_WIDTH = len("ACCEPTED*")


def _demand(entry: Record) -> str:
    return f"{_LEVELS[entry['level']]} {_VERBS[entry['expected']]}"


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def catalogue_lines(entries: Sequence[Record], verbose: bool) -> Iterator[str]:
    rows = [(e["fault"], e["section"], _demand(e), e["kind"], e["summary"]) for e in entries]
    for line, entry in zip(_table(rows), entries, strict=True):
        yield line
        if verbose:
            yield f"    rule {entry['rule']}; tags {', '.join(entry['tags'])}"
            yield from [f"    {entry['reason']}"] if "reason" in entry else ()


def _differs(cell: Record) -> bool:
    return bool(cell["verdict"] == "pass" and cell["outcome"] != cell["expected"])


def _mark(cell: Record) -> str:
    outcome: str = cell["outcome"]
    if cell["verdict"] in FAILING:
        word = "error" if outcome == "skip" else outcome
        return f"{word}*" if "known" in cell else word.upper()
    return "n/a" if outcome == "unsupported" else outcome + "~" * _differs(cell)


class TextMatrix:
    """A line for each fault. `quiet` keeps the rows that fail, and `verbose` adds the messages."""

    def __init__(
        self, header: Record, ids: Iterable[str], verbose: bool, quiet: bool, colour: bool
    ) -> None:
        self._labels = [printable(label) for label in header["clients"]]
        self._widths = [max(len("fault"), *map(len, ids)), len("SHOULD reject"), len("majority")]
        self._widths += [max(_MARKED_WIDTH, len(label)) for label in self._labels]
        self._verbose, self._quiet, self._colour = verbose, quiet, colour

    def _line(self, words: Sequence[str], verdicts: Sequence[str] = ()) -> str:
        cells = list(map(str.ljust, words, self._widths))
        for place, verdict in enumerate(verdicts, len(cells) - len(verdicts)):
            if verdict != "pass":
                cells[place] = paint(cells[place], verdict, self._colour)
        return "  ".join(cells).rstrip()

    def head(self) -> list[str]:
        return [self._line(["fault", "receiver", "majority", *self._labels])]

    def row(self, cells: Sequence[Record]) -> Iterator[str]:
        first, verdicts = cells[0], [cell["verdict"] for cell in cells]
        if self._quiet and not any(verdict in FAILING for verdict in verdicts):
            return
        words = [first["fault"], _demand(first), first["majority"] or "-", *map(_mark, cells)]
        yield self._line(words, verdicts)
        if self._verbose:
            yield f"    {first['summary']} (section {first['section']})"
            for cell in cells:
                if "message" in cell:
                    yield printable(f"    {cell['client']}: {cell['message']}")

    def foot(self) -> list[str]:
        return [] if self._quiet else ["", _LEGEND]


class Totals:
    """What the summary needs of the cells."""

    def __init__(self, header: Record) -> None:
        self._seed = header["seed"]
        self._counts: dict[str, Counter[str]] = {label: Counter() for label in header["clients"]}
        self._failures: dict[str, list[Record]] = {label: [] for label in header["clients"]}

    def add(self, cell: Record) -> None:
        counts = self._counts[cell["client"]]
        counts[cell["outcome"]] += 1
        counts["differ"] += _differs(cell)
        if "known" in cell:
            counts["known"] += 1
        elif cell["verdict"] in FAILING:
            counts["failing"] += 1
            self._failures[cell["client"]].append(cell | {"packet": ""})

    def lines(self, summary: Summary, verbose: bool, colour: bool) -> Iterator[str]:
        for label, cells in self._failures.items():
            if cells:
                yield printable(f"{label}: {plural(len(cells), 'failing cell')}")
                yield from (f"    {line}" for line in _failure_lines(cells, verbose))
                yield ""
        yield from trouble_lines(summary, colour)
        # All the columns would not fit a terminal, so the rare ones appear when they count.
        seen = sum(self._counts.values(), Counter(("rejected", "accepted", "failing")))
        names = [name for name in (*_OUTCOMES, "failing", "known", "differ") if seen[name]]
        rows = [
            (printable(label), *(str(counts[name]) for name in names))
            for label, counts in self._counts.items()
        ]
        yield from _table([("client", *names), *rows])
        cells_done = plural(summary.counts.total(), "cell")
        start = f"Stopped ({summary.stopped}) after {cells_done}" if summary.stopped else cells_done
        known = f" ({summary.known:,} known)" if summary.known else ""
        idle = "" if summary.counts["pass"] or summary.known else ". Nothing passed"
        yield f"{start}: {tally(summary.counts, colour)}{known}{idle}. Seed {self._seed}."


def _failure_lines(cells: Sequence[Record], verbose: bool) -> Iterator[str]:
    rows = [(_mark(c), c["fault"], f"{c['summary']} (section {c['section']})") for c in cells]
    for line, cell in zip(_table(rows), cells, strict=True):
        yield line
        if "message" in cell:
            yield printable(f"    {cell['message'] if verbose else cell['message'][:200]}")
        if verbose or len(cells) == 1:
            yield from (f"    {line}" for line in log_lines(cell.get("log", "")))
        if verbose or cell is cells[-1]:
            yield f"    rerun  {cell['rerun']}"
