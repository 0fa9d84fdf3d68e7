"""Known findings: their cases still run, and the list fails when it no longer tells the truth."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from mls_driver.job.baseline_file import (
    PLACE_KINDS,
    CaseEntry,
    DifferencesEntry,
    Entry,
    FindingEntry,
    PlaceKind,
    read_entries,
)
from mls_driver.job.differences import Differences
from mls_driver.text import clipped
from mls_driver.transcript.findings import Findings, Identity
from mls_driver.transcript.records import FAILING

_REASON_WIDTH = 200


class Place(NamedTuple):
    """A script, a walk or a fault. Two defects with one id seldom show in the same places."""

    kind: PlaceKind
    name: str


@dataclass(frozen=True)
class Case:
    """The name of a run or a trial, which no seed, shard or filter changes."""

    key: str  # empty if it has none, as for a random script
    example: str  # the same, with no port in it
    place: Place | None = None


@dataclass(frozen=True)
class Sighting:
    """One problem in one case."""

    identity: Identity
    verdict: str
    # What an entry by case can be narrowed to:
    outcome: str = ""
    blame: str = ""
    rule: str = ""
    choice: str = ""  # of the partner, which the client refused


def _place(case: Case, sighting: Sighting) -> Place | None:
    """None where the place says nothing of the defect."""
    # The partner drops a refused choice, so it shows in whichever case comes first.
    if case.place is None or sighting.choice:
        return None
    failing = sighting.verdict in FAILING
    if case.place.kind == "faults":  # one valid message that is refused can block hundreds
        return case.place if failing and sighting.outcome != "control-failed" else None
    return None if case.place.kind == "run_scripts" and failing else case.place


class Baseline:
    """Give it each case with `passed` or `saw`, then ask what no longer holds."""

    def __init__(self, entries: Collection[Entry] = (), path: Path | None = None) -> None:
        self.path = path
        self._findings: dict[str, FindingEntry] = {}
        self._cases: list[CaseEntry] = []
        self._exact: dict[str, list[CaseEntry]] = {}
        self._patterns: list[tuple[re.Pattern[str], CaseEntry]] = []
        self.differences = Differences(e for e in entries if isinstance(e, DifferencesEntry))
        for entry in entries:
            if not isinstance(entry, DifferencesEntry):
                self._index(entry)
        self._examples = {entry.example for entry in self._findings.values() if entry.example}
        self._examples_passed: set[str] = set()
        self._seen: dict[str, FindingEntry] = {}  # as this job would write each
        self._places: dict[str, set[Place]] = defaultdict(set)  # that show each finding
        self._unlisted: Counter[str] = Counter()  # the cases of each unsupported feature
        self._has_runs = False
        self._matched: set[CaseEntry] = set()
        self._passes: dict[CaseEntry, tuple[str, int]] = {}  # the first case, and how many

    @classmethod
    def load(cls, path: Path) -> "Baseline":
        return cls(read_entries(path), path)

    def _index(self, entry: FindingEntry | CaseEntry) -> None:
        if isinstance(entry, FindingEntry):
            self._findings[entry.id] = entry
            return
        self._cases.append(entry)
        if "*" in entry.case:
            self._patterns.append((_pattern(entry.case), entry))
        else:
            self._exact.setdefault(entry.case, []).append(entry)

    @property
    def excuses_crashes(self) -> bool:
        by_id = any(re.search("/(hangs|crashes)/", id) for id in self._findings)
        return by_id or any(entry.outcome == "error" for entry in self._cases)

    def passed(self, case: Case) -> bool:
        """Returns whether the case is the example of an entry."""
        for entry in self._by_case(case.key):
            first, count = self._passes.get(entry, (case.key, 0))
            self._passes[entry] = first, count + 1
        if case.example in self._examples:
            self._examples_passed.add(case.example)
        return case.example in self._examples

    def saw(self, case: Case, sighting: Sighting) -> str:
        """The reason, if the baseline lists this problem."""
        id, symptom = sighting.identity.id, sighting.identity.symptom
        unsupported = sighting.verdict not in FAILING
        reason = ""
        entry = self._findings.get(id)
        if entry and (not entry.symptoms or not symptom or symptom in entry.symptoms):
            reason = entry.reason
        for listed in self._by_case(case.key):
            if not unsupported and listed.excuses(sighting.outcome, sighting.blame, sighting.rule):
                reason = reason or listed.reason
        if unsupported and not reason:
            self._unlisted[id] += 1
        if place := _place(case, sighting):
            self._places[id].add(place)
        seen = self._seen.get(id) or FindingEntry(id, "", case.example, unsupported=unsupported)
        symptoms = {*seen.symptoms, symptom} - {""}
        self._seen[id] = replace(
            seen, reason=seen.reason or reason, symptoms=tuple(sorted(symptoms))
        )
        return reason

    def has_spread(self, case: Case, sighting: Sighting) -> bool:
        """Whether a known finding is in a place that did not show it when it was listed."""
        entry, place = self._findings.get(sighting.identity.id), _place(case, sighting)
        if entry is None or place is None or place.kind not in entry.places:
            return False
        return place.name not in entry.places[place.kind]

    def in_other_words(self, case: Case, sighting: Sighting) -> str:
        """For an unlisted refusal, the reason of a listed one that is known by its words there."""
        id, place = sighting.identity.id, _place(case, sighting)
        client, refuses, _ = id.partition("/refuses/")
        if not refuses or id in self._findings or sighting.identity.symptom or place is None:
            return ""
        for entry in self._findings.values():
            is_by_words = entry.id.startswith(client + refuses) and not entry.symptoms
            if is_by_words and place.name in entry.places.get(place.kind, ()):
                return entry.reason
        return ""

    def still_shows(self, id: str) -> None:
        """A repetition of the entry's example has shown its finding after all."""
        self._seen.setdefault(id, self._findings[id])

    def stale(self) -> list[FindingEntry]:
        """The entries whose example passed, and whose finding no other case showed."""
        return [entry for entry in self._unseen() if entry.example in self._examples_passed]

    def _unseen(self) -> list[FindingEntry]:
        return [entry for entry in self._findings.values() if entry.id not in self._seen]

    def problems(self, cases: Iterable[str] | None) -> Iterator[str]:
        """What fails the job. See `unmatched` for `cases`."""
        for id, count in self._unlisted.items():
            yield (
                f"{self.path}: {id} is unsupported in {count:,} case{'s' if count > 1 else ''}, but"
                " is not listed. If that is as it should be, add it with --write-baseline"
            )
        yield from (f"{self.path}: {problem}" for problem in self.differences.problems())
        for entry in self.stale():
            state = "unsupported" if entry.unsupported else "failing"
            yield (
                f"{self.path}: {entry.example} passed, but is listed as {state} ({entry.reason})."
                f" Delete {entry.id}, or use --write-baseline"
            )
        for listed, (case, count) in self._passes.items():
            more = f", like {count - 1} more" if count > 1 else ""
            yield f"{self.path}: {case} passed{more}, but is listed as failing ({listed.reason})"
        for listed in self.unmatched(cases):
            yield f"{self.path}: {listed.case} matches no case"

    def advice(self) -> Iterator[str]:
        """For a job that fails."""
        if self._cases:
            yield (
                f"{self.path} lists single cases, so a known defect fails the job in any new case."
                " --write-baseline with the same file lists each defect once, and keeps its reason"
            )

    def notes(self) -> Iterator[str]:
        """For a job that tries everything: the entries on which it has nothing to say."""
        for entry in self._unseen():
            if entry.example and entry.example not in self._examples_passed:
                yield f"{self.path}: {entry.id} did not show. If it is fixed, delete its entry"

    def unmatched(self, cases: Iterable[str] | None) -> list[CaseEntry]:
        """The entries by case that match none.

        `cases` are all that the entries may name, of which some had no verdict here: they were
        skipped, filtered out, or belong to another shard. None if they cannot be listed.
        """
        if cases is None:
            return []
        everything, remaining = len(set(self._cases)), iter(cases)
        while len(self._matched) < everything and (case := next(remaining, None)):
            self._by_case(case)
        left = [entry for entry in self._cases if entry not in self._matched]
        # A trial's key has four parts. A job of faults alone cannot know the keys of runs.
        return [entry for entry in left if self._has_runs or entry.case.count("/") < 4]

    def updated(
        self,
        findings: Findings,
        cases: Iterable[str] | None,
        whole: bool,
        covers: Collection[PlaceKind],
    ) -> list[Entry]:
        """The entries that hold after this job. It keeps those on which it has no evidence.

        A `whole` job tries everything, so it replaces what it can and does not add to it. A job
        has tried every place of the kinds that it `covers`.
        """
        tried = set(self._matched)
        obsolete = {*self._cases} if whole else {*tried, *self.unmatched(cases)}
        entries: list[Entry] = [entry for entry in self._cases if entry not in obsolete]
        stale = self.stale()
        entries += [entry for entry in self._unseen() if entry not in stale]
        for id, seen in self._seen.items():
            if id in self._findings:
                entry = self._merged(self._findings[id], seen, whole)
            else:
                message = findings[id].message if id in findings else ""
                entry = replace(seen, reason=seen.reason or clipped(message, _REASON_WIDTH) or id)
            entries.append(self._with_places(entry, whole, covers))
        return [*entries, *self.differences.updated("faults" in covers, whole)]

    def _with_places(
        self, entry: FindingEntry, whole: bool, covers: Collection[PlaceKind]
    ) -> FindingEntry:
        """A list of `test`'s places is begun only by a job that has tried them all."""
        places = dict(entry.places)
        for kind in PLACE_KINDS:
            seen = {place.name for place in self._places[entry.id] if place.kind == kind}
            tried_all = kind in covers and not (kind == "faults" and entry.unsupported)
            if kind in places or tried_all or (kind == "run_scripts" and seen):
                kept = () if whole and tried_all else places.get(kind, ())
                places[kind] = tuple(sorted(seen.union(kept)))
        return replace(entry, places=places)

    def _merged(self, old: FindingEntry, seen: FindingEntry, whole: bool) -> FindingEntry:
        """An example or a list of symptoms that the user has deleted does not come back."""
        if old.example and (whole or old.example in self._examples_passed):
            old = replace(old, example=seen.example)
        if old.symptoms:
            symptoms = seen.symptoms if whole else {*old.symptoms, *seen.symptoms}
            old = replace(old, symptoms=tuple(sorted(symptoms)))
        return old

    def _by_case(self, key: str) -> list[CaseEntry]:
        if not key:
            return []
        self._has_runs |= key.count("/") >= 4
        found = [*self._exact.get(key, ()), *(e for p, e in self._patterns if p.fullmatch(key))]
        self._matched.update(found)
        return found


def _pattern(case: str) -> re.Pattern[str]:
    # Atomic groups keep a pattern with many stars from backtracking without end.
    first, *middle, last = map(re.escape, case.split("*"))
    return re.compile(first + "".join(f"(?>.*?{part})" for part in middle) + f".*{last}", re.DOTALL)
