"""From cells to records: verdicts, the baseline, the majority and what fails the job."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import product

from mls_driver.faults.catalogue import FAULTS
from mls_driver.faults.fault import Fault
from mls_driver.faults.trial import Result, Setting
from mls_driver.job.baseline import Baseline, BaselineWriter
from mls_driver.job.summary import FAILING, Summary
from mls_driver.job.trials import HANDSHAKES, Cell
from mls_driver.mls.rules import Level
from mls_driver.mls.suites import SUITES
from mls_driver.transcript.records import Record, Verdict
from mls_driver.transcript.rerun import client_words, shell_line

# What each outcome says on the question of whether the message is valid.
_VOTES = {"accepted": "accepted", "rejected": "rejected", "damaged": "rejected"}


def describe(fault: Fault) -> Record:
    """A fault's entry in the catalogue."""
    return {
        "fault": fault.id,
        "rule": fault.rule.id,
        "section": fault.section,
        "level": fault.level.value,
        "kind": fault.kind,
        "summary": fault.summary,
        "expected": fault.expected,
        **({"reason": fault.reason} if fault.reason else {}),
    }


def majority(expected: str, outcomes: Iterable[str]) -> str | None:
    """What more than half do, the embedded client among them. None if it would vote alone."""
    votes = Counter(_VOTES[outcome] for outcome in outcomes if outcome in _VOTES)
    if not votes:
        return None
    votes[expected] += 1
    leader, count = votes.most_common(1)[0]
    return leader if 2 * count > votes.total() else None


def _key(fault_id: str, setting: Setting, label: str) -> str:
    return f"{fault_id}/{setting.suite}/{setting.handshake}/{label}"


class Grader:
    def __init__(
        self,
        header: Record,
        voters: Iterable[str],
        options: Sequence[str],
        baseline: Baseline,
        writer: BaselineWriter | None = None,
    ) -> None:
        """`voters` are the outside clients: every built-in one is the embedded client again.

        `options` are the words that each rerun command ends with.
        """
        self.summary = Summary()
        self._header, self._voters, self._options = header, set(voters), options
        self._strict = header["strict"]
        self._baseline, self._writer = baseline, writer
        self._down: dict[str, None] = {}
        self._tried: set[str] = set()
        self._counted: set[str] = set()

    def row(self, fault: Fault, cells: Mapping[str, Cell]) -> list[Record]:
        records = [self._record(fault, label, cell) for label, cell in cells.items()]
        votes = [record for record in records if record["client"] in self._voters]
        most = majority(fault.expected, (record["outcome"] for record in votes))
        against = [r for r in votes if _VOTES.get(r["outcome"]) == most != fault.expected]
        if most and not fault.reason and any("known" not in record for record in against):
            self.summary.problems.append(
                f"{fault.id}: the majority {most} it, the embedded client {fault.expected} it, "
                "and the catalogue gives no reason"
            )
        for record, cell in zip(records, cells.values(), strict=True):
            record["majority"] = most
            run = {"config": "faults", "script": fault.id, "actors": {}}
            self.summary.add(run, record, cell.incidents)
            if cell.down:
                self._down[cell.skipped] = None
            if cell.trials:
                self._tried.add(record["client"])
            if record["verdict"] not in ("unsupported", "skip"):
                self._counted.add(record["client"])
        return records

    def finish(self) -> None:
        """Adds what only the whole matrix shows, and writes the new baseline."""
        summary = self.summary
        if summary.stopped:
            if self._writer:
                summary.problems.append("The job is incomplete, so no baseline was written.")
            return
        summary.problems += self._down
        # A few chosen faults may all be beyond a sound client. A shard samples the whole catalogue.
        if self._header["plan"].keys() <= {"shard"}:
            idle = sorted(self._tried - self._counted)
            summary.problems += [f"{label} accepted no valid control" for label in idle]
        settings = [Setting(*pair) for pair in product(SUITES, HANDSHAKES)]
        cases = (_key(*case) for case in product(FAULTS, settings, self._header["clients"]))
        summary.problems += self._baseline.unexpected_passes()
        summary.problems += self._baseline.unmatched(cases)
        if self._writer:
            self._writer.save()

    def _verdict(self, fault: Fault, result: Result) -> Verdict:
        if result.broke:
            return "error"
        if result.outcome == "unsupported":
            return "unsupported"
        binding = fault.level is Level.MUST or self._strict
        return "fail" if binding and result.outcome != fault.expected else "pass"

    def _excuse(self, fault: Fault, label: str, setting: Setting, result: Result) -> str | None:
        """Tells the baselines of a trial. Returns the reason, if it is a known failure."""
        key, verdict = _key(fault.id, setting, label), self._verdict(fault, result)
        if result.outcome == fault.expected:
            self._baseline.passed(key)
        if verdict not in FAILING:
            return None
        outcome = "error" if verdict == "error" else result.outcome
        known = self._baseline.failed(key, outcome, label, fault.rule.id)
        if self._writer:
            self._writer.failed(key, outcome, known or fault.summary)
        return known

    def _record(self, fault: Fault, label: str, cell: Cell) -> Record:
        """A cell shows its worst trial, and a new failure is worse than a known one."""
        record = {"type": "fault", **describe(fault), "client": label}
        if not cell.trials:
            return record | {"outcome": "skip", "verdict": "skip", "message": cell.skipped}
        known = {s: self._excuse(fault, label, s, result) for s, result in cell.trials.items()}

        def gravity(setting: Setting) -> tuple[bool, ...]:
            result = cell.trials[setting]
            verdict = self._verdict(fault, result)
            counts = verdict != "unsupported"
            new = verdict in FAILING and not known[setting]
            return new, result.broke, counts, result.outcome != fault.expected

        worst = max(cell.trials, key=gravity)
        result = cell.trials[worst]
        trials: dict[str, list[str]] = {}
        for setting, each in cell.trials.items():
            trials.setdefault(each.outcome, []).append(f"{setting.suite}/{setting.handshake}")
        details = {
            "message": result.message,
            "known": known[worst],
            "log": result.log,
            "packet": result.packet.hex(),
        }
        return record | {
            "outcome": result.outcome,
            "verdict": self._verdict(fault, result),
            **worst._asdict(),
            "trials": trials,
            **{key: value for key, value in details.items() if value},
            "rerun": self._rerun(fault, label, worst),
        }

    def _rerun(self, fault: Fault, label: str, setting: Setting) -> str:
        words = ["mls-driver", "faults", "--fault", fault.id, "--suite", str(setting.suite)]
        words += ["--handshake", setting.handshake, *client_words(self._header, [label])]
        return shell_line([*words, *self._options])
