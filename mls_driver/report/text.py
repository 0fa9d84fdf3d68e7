"""A transcript for a person at a terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from mls_driver.mls.numbering import show_number
from mls_driver.text import printable
from mls_driver.transcript.findings import MAX_FINDINGS, identify, parts
from mls_driver.transcript.records import FAILING, VERDICTS, Record, at_fault

_COLOURS = {"pass": "32", "fail": "1;31", "error": "1;35", "unsupported": "33", "skip": "33"}
_VALUE_WIDTH = 40
_ITEMS = 8
_FEW_SCRIPTS = 5


def paint(text: str, verdict: str, colour: bool) -> str:
    return f"\x1b[{_COLOURS[verdict]}m{text}\x1b[0m" if colour else text


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def tally(counts: Mapping[str, int], colour: bool = False) -> str:
    parts = [paint(f"{counts[v]:,} {v}", v, colour) for v in VERDICTS if counts.get(v)]
    return ", ".join(parts)


def some(items: Iterable[str], limit: int) -> str:
    """The first few, and how many more there are."""
    every = list(items)
    more = f" and {len(every) - limit:,} more" if len(every) > limit else ""
    return ", ".join(every[:limit]) + more


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def run_title(run: Record) -> str:
    actors = run["actors"]
    labels = set(actors.values())
    cast = f"all on {labels.pop()}" if len(labels) == 1 else some(map("=".join, actors.items()), 8)
    name = f"{run['config']}/{run['script']}"
    return printable(f"{name}, suite {show_number(run['suite'])}, {run['handshake']}, {cast}")


def result_lines(result: Record, full: bool = False) -> Iterator[str]:
    """The message of a result, and a line for each piece of evidence that it does not state."""
    if message := result.get("message", ""):
        yield printable(message)
    failed = result["verdict"] == "fail"
    if failed and result.get("rule") and f"rule {result['rule']}" not in message:
        section = f", RFC 9420 section {result['section']}" if result.get("section") else ""
        yield printable(f"rule      {result['rule']}{section}")
    for key in ("field", "expected", "found"):
        if result.get(key) and result[key] not in message:
            yield f"{key:9} {_shorten(result[key], None if full else 2 * _VALUE_WIDTH)}"
    if failed or result.get("blame"):
        yield printable(f"at fault  {at_fault(result)}")
    for rerun in result.get("reruns", ()):
        yield printable(f"tried     {rerun}")
    if "known" in result:
        yield printable(f"known     {result['known']}")
    yield from log_lines(result.get("log", ""))


def log_lines(log: str) -> list[str]:
    return [f"| {printable(line.expandtabs())}" for line in log.splitlines()]


class TextTranscript:
    """Shows the steps of each script's first run and of each distinct failure, and counts the rest.

    `verbose` shows every step of every run, unshortened; `quiet` only the failures. Of a job
    with more than a few `scripts` it shows only the clients, and leaves the rest to the summary.
    """

    def __init__(
        self, verbose: bool = False, quiet: bool = False, colour: bool = False, scripts: int = 1
    ) -> None:
        self._shows_runs = verbose or scripts <= _FEW_SCRIPTS
        self._verbose, self._quiet, self._colour = verbose, quiet, colour
        self._script: tuple[str, ...] = ()
        self._hidden: Counter[str] = Counter()
        self._findings: set[str] = set()

    def header(self, header: Record) -> Iterator[str]:
        if self._quiet:
            return
        for label, client in header["clients"].items():
            suites = " ".join(map(show_number, client["suites"]))
            about = "absent" if "absent" in client else f"{client['name']}, suites {suites}"
            yield printable(f"client {label}: {about}")

    def run(self, run: Record, steps: Iterable[Record], result: Record) -> Iterator[str]:
        if not self._shows_runs:
            return
        script = (run.get("configuration", ""), run["config"], run["script"])
        first = script != self._script
        if first:
            yield from self.end()
            self._script = script
        verdict = result["verdict"]
        news = verdict != "pass" and self._is_new(identify(run, result, {}).id)
        if self._quiet and (verdict not in FAILING or "known" in result or not news):
            return
        if not (first or news or self._verbose):
            self._hidden[verdict] += 1
            return
        yield ""
        yield f"run {run['run']}: {run_title(run)}"
        if first or self._verbose or verdict in FAILING:
            for step in steps:
                yield from self._step(step)
        where = f" at step {result['step']}" if result.get("step") is not None else ""
        yield f"  {paint(verdict, verdict, self._colour)}{where}"
        for part in parts(result):
            yield from (f"    {line}" for line in result_lines(part, self._verbose))

    def end(self) -> Iterator[str]:
        """The count of the current script's runs that were not shown."""
        if self._hidden:
            runs = plural(self._hidden.total(), "more run")
            yield f"  {runs}: {tally(self._hidden, self._colour)}"
            self._hidden.clear()

    def _is_new(self, id: str) -> bool:
        if id in self._findings or len(self._findings) >= MAX_FINDINGS:
            return False
        self._findings.add(id)
        return True

    def _step(self, step: Record) -> Iterator[str]:
        label = f" ({step['label']})" if step.get("label") else ""
        actor = f"{step['actor']}: " if step.get("actor") else ""
        yield printable(f"{step['index']:4}  {actor}{step['action']}{label}")
        for name, value in step["outputs"].items():
            first, *rest = self._value(value)
            yield f"        {printable(name):18} {first}".rstrip()
            yield from (f"        {'':18} {line}" for line in rest)
        for call in step.get("calls", ()):
            if "error" in call:
                yield printable(f"        {call['rpc']} at {call['actor']}: {call['error']}")
        for note in step.get("notes", ()):
            who = f" on {note['client']}" if note.get("client") else ""
            yield printable(f"        note{who}: {note['message']}")

    def _value(self, value: Any) -> list[str]:
        width = None if self._verbose else _VALUE_WIDTH
        if not isinstance(value, list | dict):
            return [_shorten(str(value), width) or "(empty)"]
        lines = []
        for item in [value] if isinstance(value, dict) else value:
            if not isinstance(item, dict):
                lines += self._value(item)
                continue
            for key, inner in item.items():
                lines.append(f"{printable(key)} = {', '.join(self._value(inner))}")
        if width and len(lines) > _ITEMS:
            lines[_ITEMS - 1 :] = [f"and {len(lines) - _ITEMS + 1:,} more"]
        return lines or ["(empty)"]


def _shorten(value: str, width: int | None) -> str:
    if width is None or len(value) <= width:
        return printable(value)
    is_hex = not value.strip("0123456789abcdef")
    return printable(value[: width - 8]) + (f"... ({len(value) // 2:,} bytes)" if is_hex else "...")
