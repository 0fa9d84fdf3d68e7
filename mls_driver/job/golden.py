"""Holding a job to a recorded transcript, one run at a time."""

from mls_driver.diff.runs import compare_runs
from mls_driver.job.perform import Outcome
from mls_driver.transcript.reader import RecordedRun, Transcript
from mls_driver.transcript.records import VERDICTS, Record
from mls_driver.transcript.suites import run_numbering

_CASE = ("script", "suite", "handshake")


class Golden:
    """Each method returns the first difference, with the line of the recording, or nothing."""

    def __init__(self, transcript: Transcript, exact: bool) -> None:
        self._transcript, self._exact = transcript, exact
        self._runs = transcript.runs()
        self.how = "byte for byte" if exact else "by meaning"  # the runs were compared

    def check(self, outcome: Outcome) -> str:
        old = next(self._runs, None)
        if old is None:
            extra = self._at(self._transcript.line, f"no more runs, but now {_case(outcome.run)}")
            return self._transcript.truncated or extra
        if any(old.run[key] != outcome.run[key] for key in _CASE):
            return self._at(old.lines[0], f"was {_case(old.run)}, is now {_case(outcome.run)}")
        # Whether a baseline lists a failure is no part of what happened.
        old.result.pop("known", None)
        result = {key: value for key, value in outcome.result.items() if key != "known"}
        new = RecordedRun(outcome.run, outcome.steps, result)
        # ML-KEM and ML-DSA take the system's randomness, so no seed repeats their bytes.
        exact = self._exact and not any(s.post_quantum for s in run_numbering(old.run).values())
        if exact != self._exact:
            self.how = "by meaning on post-quantum suites, and otherwise byte for byte"
        if difference := compare_runs(old, new, exact).difference:
            return self._at(difference.line or old.lines[0], f"{_case(old.run)}: {difference}")
        return ""

    def end(self, summary: Record) -> str:
        if old := next(self._runs, None):
            return self._at(old.lines[0], f"{_case(old.run)} is no longer run")
        recorded = self._transcript.summary
        if recorded is None:
            return self._transcript.truncated
        for key in VERDICTS:
            if recorded.get(key) != summary[key]:
                change = f"summary: {key} was {recorded.get(key)}, is now {summary[key]}"
                return self._at(self._transcript.line, change)
        return ""

    def _at(self, line: int, difference: str) -> str:
        return f"{self._transcript.name}: line {line}: {difference}"


def _case(run: Record) -> str:
    return f"{run['config']}/{run['script']}, suite {run['suite']}, {run['handshake']}"
