"""Finds which run of one transcript goes with which of another, and compares the two whole."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import Any

from mls_driver.diff.added import without_added
from mls_driver.diff.equality import brief
from mls_driver.diff.runs import Comparison, Difference, compare_runs
from mls_driver.errors import InputError
from mls_driver.transcript.reader import Transcript
from mls_driver.transcript.recorded import RecordedRun, Shelf
from mls_driver.transcript.records import Record

Key = tuple[object, ...]


def _script(run: Record) -> Key:
    return run["script"], run["suite"], run["handshake"]


def _case(run: Record) -> Key:
    return run.get("configuration"), run["config"], *_script(run)


def _cast_case(run: Record) -> Key:
    return *_case(run), *sorted(run["actors"].items())


class _Waiting:
    """Runs that have no counterpart yet, with their steps on disk."""

    def __init__(self) -> None:
        self._shelf: Shelf | None = None
        self._runs: dict[Key, deque[RecordedRun]] = {}

    def put(self, key: Key, recorded: RecordedRun) -> None:
        self._runs.setdefault(key, deque()).append(recorded)

    def park(self, key: Key, recorded: RecordedRun) -> None:
        self._shelf = self._shelf or Shelf()
        recorded.shelve(self._shelf)
        self.put(key, recorded)

    def take(self, key: Key) -> RecordedRun | None:
        queue = self._runs.get(key)
        recorded = queue.popleft() if queue else None
        if not queue:
            self._runs.pop(key, None)
        return recorded

    def drain(self) -> list[RecordedRun]:
        left = [recorded for queue in self._runs.values() for recorded in queue]
        self._runs = {}
        return sorted(left, key=lambda recorded: recorded.run["run"])


@dataclass
class Compared:
    """The comparison of a run, of a fault's cell, of a finding or of the summaries."""

    subject: Record  # the run, fault, finding or summary record
    comparison: Comparison = field(default_factory=Comparison)
    skipped: bool = False  # in the old transcript, and so in both unless they differ


def compare_transcripts(old: Transcript, new: Transcript, exact: bool) -> Iterator[Compared]:
    labels = _label_map(old, new, exact)
    waiting = _Waiting(), _Waiting()
    faults: tuple[dict[Key, list[Record]], ...] = ({}, {})
    for items in zip_longest(old, new):
        keys: list[Any] = [
            item and _key(item, names) for item, names in zip(items, (labels, {}), strict=True)
        ]
        for side, (item, key) in enumerate(zip(items, keys, strict=True)):
            if isinstance(item, dict):
                faults[side].setdefault(key, []).append(_cell(item, exact))
            elif item and (other := waiting[1 - side].take(key)):
                yield _compared(other, item, exact) if side else _compared(item, other, exact)
            elif item and keys[0] == keys[1]:  # its counterpart is next, so it need not go to disk
                waiting[side].put(key, item)
            elif item:
                waiting[side].park(key, item)
    for loose in (_case, _script):
        yield from _pair_up(waiting, loose, exact)
    for side, runs in enumerate(waiting):
        for recorded in runs.drain():
            yield Compared(recorded.run, Comparison(_one_sided("run", side, recorded)))
    yield from _compare_faults(*faults)
    if all(side.header.get("command") == "test" and not side.stopped for side in (old, new)):
        yield from _compare_findings(old.findings, new.findings, labels)
    yield from _compare_summaries(old.summary, new.summary)


def _key(item: RecordedRun | Record, names: dict[str, str]) -> Any:
    if isinstance(item, dict):
        client = names.get(item["client"], item["client"])
        return item["fault"], client, item.get("suite"), item.get("handshake")
    cast = {actor: names.get(label, label) for actor, label in item.run["actors"].items()}
    return _cast_case(item.run | {"actors": cast})


def _label_map(old: Transcript, new: Transcript, exact: bool) -> dict[str, str]:
    """Labels that only one header has are paired in order, as when a server changes port."""
    before, after = old.header["clients"], new.header["clients"]
    gone = [label for label in before if label not in after]
    come = [label for label in after if label not in before]
    return {} if exact or len(gone) != len(come) else dict(zip(gone, come, strict=True))


def _pair_up(
    waiting: tuple[_Waiting, _Waiting], key: Callable[[Record], Key], exact: bool
) -> Iterator[Compared]:
    """Pairs the runs that differ in their cast or in the name of their file."""
    for recorded in waiting[1].drain():
        waiting[1].put(key(recorded.run), recorded)
    for old in waiting[0].drain():
        if not (new := waiting[1].take(key(old.run))):
            waiting[0].put((), old)
            continue
        compared = _compared(old, new, exact)
        casts = [", ".join(map("=".join, sorted(r.run["actors"].items()))) for r in (old, new)]
        if casts[0] != casts[1] and not exact:
            cast = Difference(
                "actors", casts[0], casts[1], None, "", old.lines[0], new.lines[0], "cast"
            )
            compared.comparison.choices.append(cast)
        yield compared


def _compared(old: RecordedRun, new: RecordedRun, exact: bool) -> Compared:
    if old.by_call != new.by_call:
        ours = new if old.by_call else old
        calls = (call for step in ours.steps for call in step["calls"])
        if any("request" not in call for call in calls):
            raise InputError(
                "the Go runner records calls, not steps: to compare with it, record ours with --rpc"
            )
    return Compared(old.run, compare_runs(old, new, exact), old.result["verdict"] == "skip")


def _one_sided(what: str, side: int, recorded: RecordedRun) -> Difference:
    there, line = f"present (verdict {recorded.result['verdict']})", recorded.lines[0]
    if side:
        return Difference(what, "absent", there, new_line=line)
    return Difference(what, there, "absent", line=line)


def _cell(fault: Record, exact: bool) -> Record:
    kept = ("type", "fault", "client", "outcome", "verdict", "rule", "expected")
    return fault if exact else {key: fault[key] for key in kept if key in fault}


def _compare_faults(
    old: dict[Key, list[Record]], new: dict[Key, list[Record]]
) -> Iterator[Compared]:
    for key in old | new:
        for before, after in zip_longest(old.get(key, ()), new.get(key, ())):
            a, b = before or {}, after or {}
            if a and b:
                a, b = without_added(a, b)
            names = [name for name in {"outcome": 0} | a | b if name != "client"]
            yield Compared(a or b, _first_of(names, a, b), a.get("outcome") == "skip")


def _compare_findings(
    old: list[Record], new: list[Record], labels: dict[str, str]
) -> Iterator[Compared]:
    """The defects that only one side has. An id may hold a label, so it cannot match them."""

    def key(finding: Record, names: dict[str, str]) -> Key:
        blame = finding.get("blame") or ""
        return names.get(blame, blame), finding.get("rule"), finding.get("severity")

    unmatched: dict[Key, list[Record]] = {}
    for finding in old:
        unmatched.setdefault(key(finding, labels), []).append(finding)
    for finding in new:
        if alike := unmatched.get(key(finding, {})):
            ids = [other["id"] for other in alike]
            alike.pop(ids.index(finding["id"]) if finding["id"] in ids else 0)
        else:
            found = Difference("finding", "absent", brief(finding.get("message")))
            yield Compared(finding, Comparison(found))
    for finding in chain(*unmatched.values()):
        gone = Difference("finding", brief(finding.get("message")), "absent")
        yield Compared(finding, Comparison(gone))


def _compare_summaries(old: Record | None, new: Record | None) -> Iterator[Compared]:
    """The trouble that no run shows. Counts that differ have shown as runs that differ."""
    if old and new:
        a, b = ({k: len(side.get(k, ())) for k in ("incidents", "problems")} for side in (old, new))
        if a != b:
            yield Compared(old, _first_of(list(a), a, b))


def _first_of(names: list[str], old: Record, new: Record) -> Comparison:
    for name in names:
        if old.get(name) != new.get(name):
            a, b = (str(side.get(name, "absent"))[:100] for side in (old, new))
            return Comparison(Difference(name, a, b))
    return Comparison()
