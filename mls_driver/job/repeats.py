"""Repeats an item with other seeds, to tell a defect that shows at random from a steady one."""

import time
from collections.abc import Iterator, Sequence

from mls_driver.job.baseline import Sighting
from mls_driver.job.differences import differs
from mls_driver.job.perform import Outcome
from mls_driver.job.task import Attempt, Task, Value
from mls_driver.job.work import Item, Row
from mls_driver.transcript.findings import identify, parts
from mls_driver.transcript.records import Record

# Before an entry of a baseline is called out of date, its example is repeated this often, unless
# that takes too long.
REPETITIONS = 64
FEWEST_REPETITIONS = 8
REPETITION_SECONDS = 3.0
# A known finding in a further place is a new defect if it shows this many times in a row. A server
# that hangs takes the whole timeout each time, so the time is limited too.
STEADY = 12
STEADY_SECONDS = 100.0

Results = Sequence[Outcome | Row]


def cases(item: Item, results: Results) -> Iterator[tuple[str, Record, Record]]:
    """Each run or trial: its key, the record that names it, and the one that has its verdict."""
    for result in results:
        if isinstance(result, Outcome):
            yield item.key, result.run, result.result
        else:
            yield from ((key, trial, trial) for cell in result.cells for key, trial in cell.items())


def sightings(
    case: Record, record: Record, names: dict[str, str]
) -> Iterator[tuple[Record, Sighting]]:
    for part in parts(record):
        verdict = part["verdict"]
        if verdict not in ("pass", "skip"):
            outcome = verdict if verdict == "error" else part.get("outcome") or verdict
            blame = part.get("blame") or case.get("client") or ""
            identity, rule = identify(case, part, names), part.get("rule") or ""
            yield part, Sighting(identity, verdict, outcome, blame, rule, part.get("choice") or "")


def shows_again(item: Item, id: str, names: dict[str, str], attempt: Attempt) -> bool:
    """Whether the item shows the finding with some other seed."""
    deadline = time.monotonic() + REPETITION_SECONDS
    for offset in range(1, REPETITIONS + 1):
        if id in _ids(item, offset, names, attempt):
            return True
        if offset >= FEWEST_REPETITIONS and time.monotonic() > deadline:
            break
    return False


def always_shown(item: Item, ids: set[str], names: dict[str, str], attempt: Attempt) -> set[str]:
    """Those of the findings that the item shows with every other seed."""
    deadline = time.monotonic() + STEADY_SECONDS
    for offset in range(1, STEADY + 1):
        ids = ids & _ids(item, offset, names, attempt)
        if not ids or time.monotonic() > deadline:
            break
    return ids


def always_differs(item: Item, key: str, attempt: Attempt) -> bool:
    """Whether this trial of the item differs from the embedded client's with every other seed."""
    return all(
        any(found == key and differs(trial) for found, _, trial in _again(item, offset, attempt))
        for offset in range(1, STEADY + 1)
    )


def _ids(item: Item, offset: int, names: dict[str, str], attempt: Attempt) -> set[str]:
    return {
        found.identity.id
        for _, case, record in _again(item, offset, attempt)
        for _, found in sightings(case, record, names)
    }


def _again(item: Item, offset: int, attempt: Attempt) -> Iterator[tuple[str, Record, Record]]:
    """The item's cases with another seed."""

    def reseeding(task: Task[Value]) -> Value:
        return attempt(task.reseeded(offset))

    results = item.do(reseeding)
    for result in results:
        if isinstance(result, Outcome):
            result.steps.discard()
    return cases(item, results)
