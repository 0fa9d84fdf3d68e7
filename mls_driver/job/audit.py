"""A recording as work for the loop: the referee judges each run again."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from mls_driver.clients.profiles import Profiles
from mls_driver.errors import InputError
from mls_driver.job.perform import Outcome
from mls_driver.job.summary import Summary
from mls_driver.job.task import Attempt, Task, TaskContext
from mls_driver.job.work import Item, Row, Sink, Work
from mls_driver.run.audit import Audit
from mls_driver.transcript.findings import identify, parts
from mls_driver.transcript.reader import RecordedRun, Transcript
from mls_driver.transcript.records import FAILING, FORMAT, Record
from mls_driver.transcript.writer import Spool

_BYTES_A_STEP = 2000


@dataclass(frozen=True)
class _AuditTask(Task[tuple[Outcome, Counter[bool]]]):
    recorded: RecordedRun
    clients: Record
    profiles: Profiles
    name: str  # of the transcript
    keep_steps: bool

    def perform(self, context: TaskContext) -> tuple[Outcome, Counter[bool]]:
        recorded, audit = self.recorded, Audit(self.clients, self.profiles)
        try:
            result = audit.judge(recorded)
        except ValueError as error:
            place = f"{self.name}: run {recorded.run['run']}"
            raise InputError(f"{place} is not a whole recording: {error}") from None
        _keep_known(recorded, result)
        steps = Spool(context.folder)
        for step in recorded.steps if self.keep_steps else ():
            steps.add(step)
        return Outcome(recorded.run, steps, result), audit.packets


def _keep_known(recorded: RecordedRun, result: Record) -> None:
    """The baseline's reason holds for a failure that is found again, and for no other."""
    run = recorded.run
    known = [part for part in parts(recorded.result) if "known" in part]
    for part in parts(result):
        for old in known if part["verdict"] in FAILING else ():
            same_rule = all(old.get(key) == part.get(key) for key in ("verdict", "blame", "rule"))
            # A recording of the first release has no `kind`, without which ids cannot be compared.
            if same_rule and (
                "kind" not in old or identify(run, old, {}) == identify(run, part, {})
            ):
                part["known"] = old["known"]


class _RunItem(Item):
    def __init__(self, task: _AuditTask) -> None:
        self._task = task
        self.packets: Counter[bool] = Counter()

    def do(self, attempt: Attempt) -> Sequence[Outcome]:
        outcome, self.packets = attempt(self._task)
        return [outcome]


@dataclass
class _FaultItem(Item):
    """A fault's record is passed on as it is."""

    record: Record

    def do(self, attempt: Attempt) -> Sequence[Row]:
        return [Row([{"": {"verdict": "skip", "majority": None} | self.record}])]


def audit_work(transcript: Transcript, profiles: Profiles, size: int, keep_steps: bool) -> Work:
    """`size` is that of the file in bytes. Raises InputError if it holds no run."""
    header, name = transcript.header, transcript.name

    def items() -> Iterator[Item]:
        for recorded in transcript:
            if not isinstance(recorded, RecordedRun):
                yield _FaultItem(recorded)
                continue
            # The Go runner's clients become known as its runs are read, so they go with each run.
            whole = replace(recorded, steps=list(recorded.steps))
            yield _RunItem(_AuditTask(whole, dict(header["clients"]), profiles, name, keep_steps))

    remaining = items()
    first = next(remaining, None)
    if first is None or header.get("command") == "faults":
        raise InputError(*filter(None, [transcript.truncated]), f"{name} holds no runs to audit")
    ours = {"seed": None} | header | {"format": FORMAT}  # whoever made the recording
    return Work(ours, chain([first], remaining), 0, size / _BYTES_A_STEP, ahead=4)


class Recording(Sink):
    """Brings into the summary all that the recorded job said besides its verdicts."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        # Of the runs recorded without requests: were their packets checked beyond their syntax?
        self.packets: Counter[bool] = Counter()

    def add(self, item: Item, outcome: Outcome, summary: Summary) -> None:
        if isinstance(item, _RunItem):
            self.packets += item.packets

    def end(self, summary: Summary) -> None:
        recorded = self._transcript.summary or {}
        summary.stopped = summary.stopped or self._transcript.stopped
        summary.problems += [x for x in recorded.get("problems", ()) if x not in summary.problems]
        for incident in recorded.get("incidents", ()):
            summary.add_incident(incident)
