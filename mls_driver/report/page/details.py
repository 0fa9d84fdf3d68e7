"""What the page shows when a case is opened, within a budget that keeps the page small.

While the transcripts are read, the raw material waits on disk. Only then is it known which cases
matter most, and they get the room first.
"""

import base64
import zlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import Any

from mls_driver.report.digest import Digest
from mls_driver.report.page import evidence
from mls_driver.report.page.marking import MAX_PACKET, shown
from mls_driver.report.page.outline import MAX_STEPS, outline_of
from mls_driver.transcript.findings import parts
from mls_driver.transcript.recorded import RecordedRun, Shelf
from mls_driver.transcript.records import FAILING, Record
from mls_driver.transcript.writer import encode

# Bytes of the page for each kind of detail. `catalogue` is the evidence of one case of each fault.
_BUDGETS = {
    "evidence": 1024 << 10,
    "catalogue": 2560 << 10,
    "outline": 768 << 10,
    "packets": 512 << 10,
}
_MAX_RUN = 128 << 10  # bytes of one run's packets, from its end backwards
_ANY_RUN = 4 << 20  # bytes of packets that are kept even for a script's later passing runs
_LEFT_OUT = -1  # in place of the number of a blob that there was no room for
_OF_FAULT = ("packet", "twinPacket", "opened", "twinOpened", "difference")


def packed(value: Any) -> str:
    """JSON, deflated, in base64."""
    return base64.b64encode(zlib.compress(encode({"value": value}))).decode()


class Details:
    """A `CaseWatcher`. After `choose`, `of` gives the numbers of a row's `blobs`."""

    def __init__(self) -> None:
        self.blobs: list[str] = []
        self._numbers: dict[str, int] = {}  # of the blobs, so that equal ones are stored once
        self._left = Counter(_BUDGETS)
        self._shelf = Shelf()
        self._places: dict[int, dict[str, tuple[int, int]]] = {}  # by the identity of the row
        self._chosen: dict[int, dict[str, int]] = {}
        self._scripts: set[tuple[str, str]] = set()
        self._with_twin: dict[str, int] = {}  # for each fault, the identity of one of its rows
        self._kept = 0  # bytes of packets

    def watch_run(self, row: Record, recorded: RecordedRun) -> None:
        self._keep(row, "outline", outline_of(recorded.steps))
        script, failing = (row["config"], row["script"]), row["verdict"] in FAILING
        if failing or script not in self._scripts or self._kept < _ANY_RUN:
            self._keep(row, "packets", {"steps": self._last_packets(recorded.steps)})
        self._scripts.add(script)
        if row["verdict"] != "pass":
            found = [evidence.candidates(recorded, part) for part in parts(recorded.result)]
            self._keep(row, "evidence", {"candidates": found})

    def watch_fault(self, row: Record, record: Record) -> None:
        if "twinPacket" in record:
            self._with_twin.setdefault(row["fault"], id(row))
        if record.get("packet"):
            self._keep(row, "evidence", {key: record[key] for key in _OF_FAULT if key in record})

    def _keep(self, row: Record, kind: str, material: Record) -> None:
        self._places.setdefault(id(row), {})[kind] = self._shelf.put(material)

    def _last_packets(self, steps: Iterable[Record]) -> list[Record]:
        last: deque[tuple[Record, int]] = deque()
        total = 0
        for step in steps:
            size = sum(min(len(part.data), MAX_PACKET) for part in evidence.parts_of(step))
            last.append((evidence.packets_only(step), size))
            total += size
            while len(last) > MAX_STEPS or (total > _MAX_RUN and len(last) > 1):
                total -= last.popleft()[1]
        self._kept += total
        return [step for step, _ in last]

    def choose(self, digest: Digest) -> None:
        defects = [digest.cases[finding.id] for finding in digest.findings.ranked()]
        # A finding's first case is what a reader opens first, so it may exceed the budget.
        first = {id(cases[0]) for cases in defects[:500] if cases}
        # One case of a fault can stand in for the others, so each that has a twin gets room.
        samples = set(self._with_twin.values())
        for row in _by_importance(defects, digest):
            chosen = self._chosen.setdefault(id(row), {})
            for kind, place in self._places.pop(id(row), {}).items():
                budget = "catalogue" if id(row) in samples else kind
                room = self._left[budget] > 0 or (id(row) in first and kind != "packets")
                if not room and kind != "outline":  # an equal outline may be stored already
                    chosen[kind] = _LEFT_OUT
                elif value := _detail(kind, row, self._shelf.get(*place)):
                    chosen[kind] = self._store(packed(value), budget, room)

    def _store(self, blob: str, budget: str, room: bool) -> int:
        if blob not in self._numbers and room:
            self._numbers[blob] = len(self.blobs)
            self.blobs.append(blob)
            self._left[budget] -= len(blob)
        return self._numbers.get(blob, _LEFT_OUT)

    def of(self, row: Record) -> dict[str, int]:
        return self._chosen.get(id(row), {})


def _by_importance(defects: list[list[Record]], digest: Digest) -> Iterator[Record]:
    """The first case of each finding, then the second of each, and so on, and then the rest."""
    untested = [digest.cases[reason.id][:1] for reason in digest.untested()]
    scripts = {(row["config"], row["script"]): row for row in reversed(digest.runs)}
    early, late = [cases[:8] for cases in defects], [cases[8:] for cases in defects]
    rows = chain(
        *zip_longest(*early),
        *untested,
        reversed(scripts.values()),
        *zip_longest(*late),
        digest.faults,
        digest.runs,
    )
    return filter(None, rows)


def _detail(kind: str, row: Record, material: Record) -> Any:
    """What the page gets, made from what waited on disk."""
    if kind == "outline":
        return material
    if kind == "packets":
        steps = material["steps"]
        return {step["index"]: list(map(shown, evidence.parts_of(step))) for step in steps}
    if "fault" in row:
        return evidence.of_fault(material, whole=row["verdict"] in FAILING)
    return list(map(evidence.of_run, parts(row), material["candidates"]))
