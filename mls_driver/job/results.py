"""What a job gives a Python caller. Each result also has the `record` that a transcript holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from mls_driver.job.perform import Outcome
from mls_driver.job.summary import Summary
from mls_driver.job.work import Item, Sink
from mls_driver.transcript.findings import Finding
from mls_driver.transcript.records import VERDICTS, FaultOutcome, Record, Verdict
from mls_driver.transcript.rerun import finding_command
from mls_driver.transcript.writer import decode


@dataclass(frozen=True)
class StepResult:
    index: int
    action: str
    actor: str | None
    outputs: Mapping[str, Any] = field(repr=False)  # bytes are in hex
    record: Record = field(repr=False)


@dataclass(frozen=True)
class RunResult:
    number: int
    script: str  # CONFIG/NAME
    suite: int
    handshake: str
    actors: Mapping[str, str]  # the label of the client that plays each
    verdict: Verdict
    message: str
    blame: str | None
    rule: str | None
    known: str  # the baseline's reason
    record: Record = field(repr=False)
    _lines: Sequence[bytes] = field(repr=False)

    @cached_property
    def steps(self) -> tuple[StepResult, ...]:
        return tuple(
            StepResult(step["index"], step["action"], step["actor"], step["outputs"], step)
            for step in map(decode, self._lines)
        )


@dataclass(frozen=True)
class FaultResult:
    fault: str
    client: str
    outcome: FaultOutcome
    verdict: Verdict
    known: str
    record: Record = field(repr=False)


@dataclass(frozen=True)
class JobResult:
    passed: bool  # whether the command would exit with 0
    seed: int
    counts: Mapping[Verdict, int]
    findings: Sequence[Finding]  # worst first, known ones too
    problems: Sequence[str]  # what else fails the job
    stopped: str  # why the job was cut short, if it was
    unsupported: Sequence[Finding] = field(repr=False)
    runs: Sequence[RunResult] = field(repr=False)
    faults: Sequence[FaultResult] = field(repr=False)
    header: Record = field(repr=False)

    def __bool__(self) -> bool:
        return self.passed

    def rerun(self, finding: Finding) -> str:
        """The shell command that repeats the finding's smallest case."""
        return finding_command(self.header, finding)


class Collector(Sink):
    def __init__(self, header: Record) -> None:
        self._header = header
        self._runs: list[RunResult] = []
        self._faults: list[FaultResult] = []

    def add(self, item: Item, outcome: Outcome, summary: Summary) -> None:
        run, result = outcome.run, outcome.result
        self._runs.append(
            RunResult(
                run["run"],
                f"{run['config']}/{run['script']}",
                run["suite"],
                run["handshake"],
                run["actors"],
                result["verdict"],
                result.get("message", ""),
                result.get("blame"),
                result.get("rule"),
                result.get("known", ""),
                result,
                list(outcome.steps.lines()),
            )
        )

    def row(self, records: Sequence[Record], summary: Summary) -> None:
        self._faults += (
            FaultResult(r["fault"], r["client"], r["outcome"], r["verdict"], r.get("known", ""), r)
            for r in records
        )

    def result(self, summary: Summary) -> JobResult:
        return JobResult(
            summary.succeeded,
            self._header["seed"],
            {verdict: summary.counts[verdict] for verdict in VERDICTS},
            summary.findings.ranked(),
            summary.problems,
            summary.stopped,
            summary.findings.with_verdict("unsupported"),
            self._runs,
            self._faults,
            self._header,
        )
