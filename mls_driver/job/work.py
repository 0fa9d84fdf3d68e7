"""What a command gives the loop to do, and where the loop puts the results."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mls_driver.clients.base import Client
from mls_driver.clients.spec import ClientSpec
from mls_driver.job.baseline import Place
from mls_driver.job.baseline_file import PlaceKind
from mls_driver.job.engine import AHEAD
from mls_driver.job.perform import Outcome
from mls_driver.job.summary import Summary
from mls_driver.job.task import Attempt
from mls_driver.transcript.records import Record


@dataclass
class Row:
    """One fault against each client."""

    # For each client, a fault record for each of its trials, by the trial's key in a baseline.
    cells: list[dict[str, Record]]


class Item(ABC):
    """A part of a job that is done on one thread: a run, a walk of the tour, or a fault's row."""

    baseline: Path | None = None
    key: str = ""  # the name of its runs in a baseline, if they have one
    place: Place | None = None  # if every job that has this script, walk or fault has this item

    @abstractmethod
    def do(self, attempt: Attempt) -> Sequence[Outcome | Row]: ...


@dataclass
class Work:
    header: Record
    items: Iterable[Item]
    size: int  # how many items there are; 0 if that is open
    cost: float  # an estimate, in steps
    clients: Mapping[str, Client] = field(default_factory=dict)
    specs: Mapping[str, ClientSpec] = field(default_factory=dict)
    baselines: Sequence[Path] = ()
    # Lists all the cases that a baseline's entries may name, whatever this job's filters.
    cases: Callable[[Path | None], Iterable[str] | None] = lambda baseline: None
    whole: bool = False  # it is all of `test`, with no filter and no shard
    covers: Collection[PlaceKind] = ()  # it has every place of these kinds
    seconds: float | None = None  # how long to go on, if there are more items than that allows
    ahead: int = AHEAD


class Sink:
    """Takes each result, and then the summary. It may set `summary.stopped` to end the job."""

    def add(self, item: Item, outcome: Outcome, summary: Summary) -> None:
        """A run."""

    def row(self, records: Sequence[Record], summary: Summary) -> None:
        """A fault's record for each client."""

    def follow_up(self, item: Item) -> Callable[[Attempt], Any] | None:
        """More work that the item's results call for. It is done before the next item is taken."""
        return None

    def progress(self, done: int, summary: Summary) -> None:
        """`done` items are finished."""

    def end(self, summary: Summary) -> None:
        """Also called when the job is stopped or interrupted."""
