"""The loop of every command: items to the engine, and results to the baseline and the sinks."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path

from mls_driver.clients.incident import ID_REUSED, Incident
from mls_driver.job.baseline import Baseline, Case, Sighting
from mls_driver.job.baseline_file import write_entries
from mls_driver.job.engine import Done, Engine
from mls_driver.job.grading import grade
from mls_driver.job.perform import Outcome
from mls_driver.job.repeats import (
    Results,
    always_differs,
    always_shown,
    cases,
    shows_again,
    sightings,
)
from mls_driver.job.signals import uninterrupted
from mls_driver.job.summary import Summary
from mls_driver.job.task import Attempt, Value
from mls_driver.job.work import Item, Sink, Work
from mls_driver.transcript.records import FAILING, Record


@dataclass(frozen=True)
class Controls:
    jobs: int | None = None
    fail_fast: bool = False
    write_baseline: Path | None = None


class Loop:
    """One job. Making it reads the baselines, so a bad one is refused before any output is."""

    def __init__(self, work: Work, controls: Controls = Controls()) -> None:
        self.work, self.controls = work, controls
        self.summary = Summary(work.header["clients"])
        self._baselines = {path: Baseline.load(path) for path in work.baselines}
        self._to_write: Baseline | None = None
        if path := controls.write_baseline:
            stored = path.is_file() and path.stat().st_size
            self._to_write = Baseline.load(path) if stored else Baseline(path=path)
        self._examples: dict[str, Item] = {}  # of the baselines' entries, that passed
        self._spread: set[str] = set()  # known findings that an unlisted place shows steadily
        self._incidents: dict[Incident, Item] = {}
        self._lost: Counter[str] = Counter()  # the items that each dead server left undone
        self._done = 0

    def run(self, sinks: Sequence[Sink] = ()) -> Summary:
        """Whatever ends the job, the sinks get a summary that says if it is incomplete."""
        work, controls = self.work, self.controls
        patient = any(baseline.excuses_crashes for baseline in self._baselines.values())
        impatient = controls.fail_fast and not patient
        try:
            with Engine(work.clients, work.specs, work.cost, controls.jobs, impatient) as engine:
                self._take_all(engine, sinks)
                if not self.summary.stopped:
                    self._repeat_examples(engine)
        except KeyboardInterrupt:
            self._end_early("interrupted", sinks)
            raise
        except MemoryError:
            self._end_early("out of memory", sinks)
            raise
        self._end(sinks)
        return self.summary

    def _take_all(self, engine: Engine, sinks: Sequence[Sink]) -> None:
        work, summary = self.work, self.summary
        deadline = time.monotonic() + (work.seconds or float("inf"))
        for sink in sinks:
            sink.progress(0, summary)
        with closing(engine.map((partial(_do, item) for item in work.items), work.ahead)) as stream:
            for done in stream:
                if not done.halted:
                    self._repeat_spread(engine, *done.value)
                    self._repeat_reworded(engine, *done.value)
                    self._repeat_differences(engine, *done.value)
                with uninterrupted():
                    self._take(done, sinks)
                for sink in sinks:
                    if not done.halted and (more := sink.follow_up(done.value[0])):
                        self._do_extra(engine, [(done.value[0], more)])
                    sink.progress(self._done, summary)
                failed = summary.failures or done.halted
                if self.controls.fail_fast and failed and self._done != work.size:
                    summary.stopped = summary.stopped or "--fail-fast"
                if self._lost and not work.size:
                    summary.stopped = f"{min(self._lost)} is down"  # it would never end otherwise
                if summary.stopped or time.monotonic() > deadline:
                    return

    def _take(self, done: Done[tuple[Item, Results]], sinks: Sequence[Sink]) -> None:
        item, results = done.value
        for case in cases(item, results):
            self._look_up(item, *case)
        for result in results:
            if isinstance(result, Outcome):
                self.summary.add_result(result.run, result.result)
                for sink in sinks:
                    sink.add(item, result, self.summary)
                result.steps.discard()
                continue
            records = grade([cell.values() for cell in result.cells], self.work.header["clients"])
            for record in records:
                self.summary.add_fault(record)
            for sink in sinks:
                sink.row(records, self.summary)
        self._incidents = {i: by for i, by in self._incidents.items() if not i.reported}
        self._incidents |= dict.fromkeys(done.incidents, item)
        self._lost.update(done.down)
        self._done += 1

    def _lists_for(self, item: Item) -> list[Baseline]:
        """The baseline that the item is held to, and then the one that is being written."""
        held_to = self._baselines[item.baseline] if item.baseline else None
        return [baseline for baseline in (held_to, self._to_write) if baseline]

    def _look_up(self, item: Item, key: str, case: Record, record: Record) -> None:
        """Tells the baselines of a case, and marks its known failures in `record`."""
        baselines, names = self._lists_for(item), self.summary.findings.names
        if not baselines:
            return
        name = Case(key, _without_ports(key, names), item.place)
        if record["verdict"] == "pass" and record.get("outcome") == record.get("expected"):
            for baseline in baselines:
                if baseline.passed(name):
                    self._examples[name.example] = item
        if item.place and item.place.kind == "faults":
            for baseline in baselines:
                baseline.differences.saw(record, names)
        for part, sighting in sightings(case, record, names):
            reasons = [baseline.saw(name, sighting) for baseline in baselines]
            if item.baseline and reasons[0] and part["verdict"] in FAILING:
                has_spread = baselines[0].has_spread(name, sighting)
                if not (has_spread and sighting.identity.id in self._spread):
                    part["known"] = reasons[0]

    def _repeat_spread(self, engine: Engine, item: Item, results: Results) -> None:
        """A case that fails with every seed would have failed when the baseline was written."""
        if not (item.baseline and item.place):
            return
        baseline, names = self._baselines[item.baseline], self.summary.findings.names
        suspects = {
            sighting.identity.id: key
            for key, case, record in cases(item, results)
            for _, sighting in sightings(case, record, names)
            if baseline.has_spread(Case(key, key, item.place), sighting)
        }
        if not (ids := suspects.keys() - self._spread):
            return
        for steady in self._do_extra(engine, [(item, partial(always_shown, item, ids, names))]):
            self._spread |= steady
            self.summary.problems += [
                f"{item.baseline}: {id} is known, but {suspects[id]} now shows it with every seed, "
                "so something else may be broken or missing. If nothing is, use --write-baseline"
                for id in sorted(steady)
            ]

    def _repeat_reworded(self, engine: Engine, item: Item, results: Results) -> None:
        """A server's words for one defect may vary. If they come and go, the refusal is known."""
        if not (item.baseline and item.place):
            return
        baseline, names = self._baselines[item.baseline], self.summary.findings.names
        suspects = [
            (part, sighting.identity.id, reason)
            for key, case, record in cases(item, results)
            for part, sighting in sightings(case, record, names)
            if (reason := baseline.in_other_words(Case(key, key, item.place), sighting))
        ]
        if not suspects:
            return
        ids = {id for _, id, _ in suspects}
        for steady in self._do_extra(engine, [(item, partial(always_shown, item, ids, names))]):
            for part, id, reason in suspects:
                if id not in steady:
                    part["known"] = reason

    def _repeat_differences(self, engine: Engine, item: Item, results: Results) -> None:
        if not (item.baseline and item.place and item.place.kind == "faults"):
            return
        differences, names = self._baselines[item.baseline].differences, self.summary.findings.names
        new = {
            trial["client"]: (key, trial)
            for key, _, trial in cases(item, results)
            if differences.is_new(trial, names)
        }
        for key, trial in new.values():
            if any(self._do_extra(engine, [(item, partial(always_differs, item, key))])):
                differences.confirm(trial, names)

    def _repeat_examples(self, engine: Engine) -> None:
        baselines = [*self._baselines.values(), *filter(None, [self._to_write])]
        doubted = {entry.id: entry.example for b in baselines for entry in b.stale()}
        names = self.summary.findings.names
        items = {id: self._examples[example] for id, example in doubted.items()}
        repeats = [(item, partial(shows_again, item, id, names)) for id, item in items.items()]
        shown = set(compress(items, self._do_extra(engine, repeats)))
        for baseline in baselines:
            for entry in baseline.stale():
                if entry.id in shown:
                    baseline.still_shows(entry.id)

    def _do_extra(
        self, engine: Engine, extras: Sequence[tuple[Item, Callable[[Attempt], Value]]]
    ) -> list[Value]:
        """Work for the sake of an item. It is no case of the job, but a crash in it counts."""
        values = []
        for (item, _), done in zip(extras, engine.map(work for _, work in extras), strict=False):
            self._incidents |= dict.fromkeys(done.incidents, item)
            values.append(done.value)
            if done.halted:
                self.summary.stopped = "--fail-fast"
        return values

    def _end_early(self, reason: str, sinks: Sequence[Sink]) -> None:
        self.summary.stopped = reason
        self._end(sinks)

    def _end(self, sinks: Sequence[Sink]) -> None:
        summary = self.summary
        with uninterrupted():
            self._add_incidents()
            summary.problems += [
                f"{label} stayed down, so {count:,} of the job's cases did not run."
                for label, count in self._lost.items()
            ]
            if summary.succeeded:
                summary.problems += [f"No case with {label} passed." for label in summary.untested]
            if not summary.stopped:
                for path, baseline in self._baselines.items():
                    summary.problems += baseline.problems(self.work.cases(path))
                    summary.notes += baseline.notes() if self.work.whole else ()
                    if not summary.succeeded and not self._to_write:
                        summary.notes += baseline.advice()
            self._write_baseline()
            for sink in sinks:
                sink.end(summary)
            summary.closed = True

    def _add_incidents(self) -> None:
        """The crashes that no run caused when it ran alone. They must not pass unseen."""
        for incident, item in self._incidents.items():
            if incident.reported:
                continue
            record = {"client": incident.client, "rpc": incident.rpc, "log": incident.log}
            if incident.code == ID_REUSED:
                record |= {"kind": ID_REUSED, "message": incident.text}
            else:
                record["message"] = f"{incident.code}: {incident.text}"
            sighting = Sighting(self.summary.findings.identify_incident(record), "error")
            reasons = [baseline.saw(Case("", ""), sighting) for baseline in self._lists_for(item)]
            if item.baseline and reasons[0]:
                record["known"] = reasons[0]
            self.summary.add_incident(record)

    def _write_baseline(self) -> None:
        summary, baseline, path = self.summary, self._to_write, self.controls.write_baseline
        if not baseline or not path:
            return
        if summary.stopped or self._lost:
            summary.problems.append("The job is incomplete, so no baseline was written.")
            return
        work = self.work
        entries = baseline.updated(summary.findings, work.cases(None), work.whole, work.covers)
        write_entries(path, entries)


def _do(item: Item, attempt: Attempt) -> tuple[Item, Results]:
    return item, item.do(attempt)


def _without_ports(key: str, names: dict[str, str]) -> str:
    """A key ends with the labels of its clients."""
    start, slash, cast = key.rpartition("/")
    return start + slash + ",".join(names.get(label, label) for label in cast.split(","))
