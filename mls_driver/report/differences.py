"""The text that `diff` prints."""

from collections import Counter
from collections.abc import Iterator

from mls_driver.diff.align import Compared
from mls_driver.diff.runs import Difference
from mls_driver.report.text import plural, run_title
from mls_driver.text import printable
from mls_driver.transcript.records import Record

_SHOWN = 10


class DiffView:
    """Shows each difference as it is found, and the legitimate choices at the end."""

    def __init__(self, old: str, new: str, exact: bool, strict: bool, verbose: bool) -> None:
        self._names = old, new
        self._exact, self._strict, self._verbose = exact, strict, verbose
        self._counts: Counter[str] = Counter()  # by the type of the record compared
        self._differing = 0
        self._topics: Counter[str] = Counter()
        self._examples: dict[str, tuple[Record, Difference]] = {}
        self._sealed = self._unknown = self._skipped = 0

    @property
    def compared(self) -> int:
        return self._counts.total() - self._skipped

    @property
    def different(self) -> bool:
        return bool(self._differing or (self._strict and self._topics))

    def add(self, compared: Compared) -> Iterator[str]:
        subject, comparison = compared.subject, compared.comparison
        self._counts[subject["type"]] += 1
        self._skipped += compared.skipped and not comparison.difference
        self._sealed += comparison.sealed
        self._unknown += comparison.unknown
        for choice in comparison.choices:
            self._topics[choice.topic] += 1
            self._examples.setdefault(choice.topic, (subject, choice))
        if comparison.difference:
            self._differing += 1
            if self._verbose or self._differing <= _SHOWN:
                yield from self._lines(subject, comparison.difference)
                yield from _verdict_lines(comparison.results)
                yield ""

    def end(self) -> Iterator[str]:
        if self._differing > _SHOWN and not self._verbose:
            yield f"... and {self._differing - _SHOWN:,} more; -v lists them\n"
        if self._topics:
            hint = "" if self._strict else " (--strict fails on them)"
            yield f"Legitimate choices that differ{hint}"
        for topic, count in self._topics.items():
            yield f"  {topic}, in {plural(count, 'run')}; the first:"
            yield from (f"    {line}" for line in self._lines(*self._examples[topic]))
        if self._topics:
            yield ""
        if self._sealed:
            messages = plural(self._sealed, "encrypted handshake message")
            yield f"Not opened in both, so compared from outside only: {messages}."
        if self._unknown:
            yield f"Unknown in both: {plural(self._unknown, 'value')}."
        if self._skipped:
            yield f"Skipped in both: {self._skipped:,}."
        yield self._conclusion()

    def _conclusion(self) -> str:
        nouns = {"run": "run", "fault": "fault cell", "finding": "finding", "summary": "summary"}
        total = " and ".join(plural(count, nouns[kind]) for kind, count in self._counts.items())
        if self._differing:
            return f"Different: {self._differing:,} of {total}."
        if self.different:
            return f"Different in legitimate choices only: {total}."
        return f"Same {'bytes' if self._exact else 'meaning'}: {total}."

    def _lines(self, subject: Record, difference: Difference) -> Iterator[str]:
        yield printable(_title(subject))
        yield printable(f"  {difference.place}")
        sides = (difference.old, difference.line), (difference.new, difference.new_line)
        for word, name, (value, line) in zip(("old", "new"), self._names, sides, strict=True):
            yield printable(f"    {word}  {value}" + (f"  [{name}:{line}]" if line else ""))


def _verdict_lines(results: tuple[Record, Record] | None) -> Iterator[str]:
    if results:
        yield f"  the verdict was {results[0]['verdict']} and is now {results[1]['verdict']}"
        for word, result in zip(("old", "new"), results, strict=True):
            if result.get("message"):
                yield printable(f"    {word}  {result['message']}")


def _title(subject: Record) -> str:
    if subject["type"] == "run":
        return f"run {subject['run']}: {run_title(subject).lstrip('/')}"
    if subject["type"] == "fault":
        return f"fault {subject['fault']} on {subject['client']}"
    return f"finding {subject['id']}" if subject["type"] == "finding" else "summary"
