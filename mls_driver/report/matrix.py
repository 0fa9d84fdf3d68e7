"""The fault catalogue and the fault matrix, for a person at a terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

from mls_driver.job.summary import Summary
from mls_driver.job.work import Sink
from mls_driver.output import write_lines
from mls_driver.report.summary import counts_text, finding_lines, trouble_lines
from mls_driver.report.text import paint, plural, table
from mls_driver.text import printable
from mls_driver.transcript.records import FAILING, OUTCOMES, Record

_LEVELS = {"must": "MUST", "should": "SHOULD", "may differ": "may"}
_VERBS = {"rejected": "reject", "accepted": "accept"}
_LEGEND = "CAPITALS fail   * known   ~ differs, as the RFC allows   n/a the control failed"
_FEW_ROWS = 60
_MARKED_WIDTH = len("ACCEPTED*")


def _demand(entry: Record) -> str:
    return f"{_LEVELS[entry['level']]} {_VERBS[entry['expected']]}"


def catalogue_lines(entries: Sequence[Record], verbose: bool) -> Iterator[str]:
    rows = [(e["fault"], e["section"], _demand(e), e["kind"], e["summary"]) for e in entries]
    for line, entry in zip(table(rows), entries, strict=True):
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


class TextMatrix(Sink):
    """A line for each fault; of many, only for those on which a client does something else.

    `quiet` keeps only the rows that fail, and `verbose` shows all of them with their messages.
    """

    def __init__(
        self,
        stream: BinaryIO,
        header: Record,
        ids: Sequence[str],
        verbose: bool,
        quiet: bool,
        colour: bool,
    ) -> None:
        self._stream, self._shows_all = stream, verbose or len(ids) <= _FEW_ROWS
        self._labels = [printable(label) for label in header["clients"]]
        self._widths = [max(map(len, ["fault", *ids])), len("SHOULD reject"), len("majority")]
        self._widths += [max(_MARKED_WIDTH, len(label)) for label in self._labels]
        self._verbose, self._quiet, self._colour = verbose, quiet, colour
        self._write([self._line(["fault", "receiver", "majority", *self._labels])])

    def row(self, records: Sequence[Record], summary: Summary) -> None:
        self._write(self._row_lines(records))

    def end(self, summary: Summary) -> None:
        self._write([] if self._quiet else ["", _LEGEND])

    def _write(self, lines: Iterable[str]) -> None:
        write_lines(self._stream, lines)
        self._stream.flush()

    def _line(self, words: Sequence[str], verdicts: Sequence[str] = ()) -> str:
        cells = list(map(str.ljust, words, self._widths))
        for place, verdict in enumerate(verdicts, len(cells) - len(verdicts)):
            if verdict != "pass":
                cells[place] = paint(cells[place], verdict, self._colour)
        return "  ".join(cells).rstrip()

    def _row_lines(self, cells: Sequence[Record]) -> Iterator[str]:
        first, verdicts = cells[0], [cell["verdict"] for cell in cells]
        fails = any(verdict in FAILING for verdict in verdicts)
        if not fails and (self._quiet or not (self._shows_all or any(map(_differs, cells)))):
            return
        words = [first["fault"], _demand(first), first["majority"] or "-", *map(_mark, cells)]
        yield self._line(words, verdicts)
        if self._verbose:
            yield f"    {first['summary']} (section {first['section']})"
            for cell in cells:
                if "message" in cell:
                    yield printable(f"    {cell['client']}: {cell['message']}")


class Totals(Sink):
    """What the summary needs of the cells."""

    def __init__(self, header: Record) -> None:
        self._header = header
        self._counts: dict[str, Counter[str]] = {label: Counter() for label in header["clients"]}

    def row(self, records: Sequence[Record], summary: Summary) -> None:
        for cell in records:
            counts = self._counts[cell["client"]]
            counts[cell["outcome"]] += 1
            counts["differ"] += _differs(cell)
            if cell["verdict"] in FAILING:
                counts["known" if "known" in cell else "failing"] += 1

    def lines(self, summary: Summary, verbose: bool, colour: bool) -> Iterator[str]:
        """The worst finding comes last, next to the prompt."""
        for finding in reversed(summary.findings.ranked()):
            if finding.case and (verbose or not finding.known):
                yield from finding_lines(finding, self._header, verbose, colour)
        yield from trouble_lines(summary, colour)
        # All the columns would not fit a terminal, so the rare ones appear when they count.
        seen = sum(self._counts.values(), Counter(("rejected", "accepted", "failing")))
        names = [name for name in (*OUTCOMES, "failing", "known", "differ") if seen[name]]
        rows = [
            (printable(label), *(str(counts[name]) for name in names))
            for label, counts in self._counts.items()
        ]
        yield from table([("client", *names), *rows])
        cells_done = plural(summary.counts.total(), "cell")
        start = f"Stopped ({summary.stopped}) after {cells_done}" if summary.stopped else cells_done
        yield f"{start}{counts_text(summary, colour)}. Seed {self._header['seed']}."
