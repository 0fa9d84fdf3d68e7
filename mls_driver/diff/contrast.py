"""What two clients' runs, alone and mixed, show about how they differ."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from mls_driver.diff.choices import Choices
from mls_driver.transcript.records import UNKNOWN, Record, at_fault

MIXED = ""  # in the place of a label
# Choices show in a few runs, and decoding every packet of every run would double the job's time.
_STEPS_FOR_CHOICES = 2000
_Update = tuple[str, ...]


@dataclass(frozen=True)
class UpdateDifference:
    run: Record
    step: int
    updates: dict[str, _Update]  # by label
    explained: bool  # one of them lacks a feature that the script asked for


@dataclass(frozen=True)
class _Solo:
    label: str
    run: Record
    verdict: str
    sample: list[Record]  # its first steps
    updates: dict[int, _Update]

    @property
    def cell(self) -> list[object]:
        return [self.run.get(key) for key in ("path", "config", "script", "suite", "handshake")]


class Contrast:
    """Takes the runs in plan order, in which a cell's solo runs follow each other."""

    def __init__(self, labels: Iterable[str]) -> None:
        self.labels = list(labels)
        # The verdicts of each script, by the label that ran it alone or MIXED.
        self.verdicts: dict[str, dict[str, Counter[str]]] = defaultdict(
            lambda: defaultdict(Counter)
        )
        # The blame, by sender and receiver. A packet that breaks a rule reaches no receiver.
        self.directions: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self.blamed: Counter[str] = Counter()
        self.updates: dict[tuple[str, bool], UpdateDifference] = {}  # the first of each script
        self.updates_compared = 0
        self.choices = Choices()
        self.suite = 0  # of the choices, as sizes vary with it: the first that both clients run
        self._sampled = 0
        self._last: _Solo | None = None

    def problems(self) -> list[str]:
        """The differences that fail the job although no run fails, for its summary."""
        return [
            f"{_name(found.run)}, step {found.step}: the two clients' stateUpdate differs"
            for found in self.updates.values()
            if not found.explained
        ]

    def add(self, run: Record, steps: Iterable[Record], result: Record) -> None:
        """`steps` is read more than once."""
        verdict, players = result["verdict"], set(run["actors"].values())
        who = MIXED if len(players) > 1 else players.pop()
        self.verdicts[_name(run)][who][verdict] += 1
        if verdict == "fail":
            self.blamed[at_fault(result)] += 1
            if result.get("sender"):
                direction = result["sender"], result.get("receiver", "")
                self.directions[direction][at_fault(result)] += 1
        if who == MIXED or verdict == "skip":
            return
        wanted = _STEPS_FOR_CHOICES - self._sampled if self.suite in (0, run["suite"]) else 0
        sample = list(islice(steps, wanted))
        last, self._last = self._last, _Solo(who, run, verdict, sample, _state_updates(steps))
        if last and last.label != who and last.cell == self._last.cell:
            self._compare(last, self._last)

    def _compare(self, a: _Solo, b: _Solo) -> None:
        """Only what both clients did in one cell is compared, so that like meets like."""
        self.suite = self.suite or a.run["suite"]
        both = min(len(a.sample), len(b.sample))
        self._sampled += both
        for solo in (a, b):
            self.choices.add(solo.run, solo.sample[:both])
        # A client that failed, or lacks a feature, may have put something else in its packets.
        if a.verdict == b.verdict == "pass":
            self.choices.add_sizes({solo.label: solo.sample for solo in (a, b)})
        explained = "unsupported" in (a.verdict, b.verdict)
        for step in sorted(a.updates.keys() & b.updates.keys()):
            self.updates_compared += 1
            if a.updates[step] != b.updates[step]:
                updates = {solo.label: solo.updates[step] for solo in (a, b)}
                found = UpdateDifference(a.run, step, updates, explained)
                self.updates.setdefault((_name(a.run), explained), found)


def _name(run: Record) -> str:
    return f"{run['config']}/{run['script']}"


def _state_updates(steps: Iterable[Record]) -> dict[int, _Update]:
    """The known stateUpdate of each step, without the values that are random."""
    updates = {}
    for step in steps:
        update = step["outputs"].get("stateUpdate")
        if not isinstance(update, list):
            continue
        entries = [entry for item in update for entry in item.items()]
        shown = tuple(
            key if key.startswith(("removedLeaf", "psks")) else f"{key}={value}"
            for key, value in entries
        )
        if not any(entry.endswith(f"={UNKNOWN}") for entry in shown):
            updates[step["index"]] = shown
    return updates
