"""What a job came to: counts, findings, and whether it succeeded."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from mls_driver.transcript.coverage import SectionCoverage
from mls_driver.transcript.findings import Findings, parts
from mls_driver.transcript.records import FAILING, VERDICTS, Record


class Summary:
    """`clients` is the header's. A record must have its `known` before it is added."""

    def __init__(self, clients: Mapping[str, Record]) -> None:
        self.counts: Counter[str] = Counter()
        self.failures = 0  # the cases with a failure or an error that no baseline lists
        self.known = 0  # those with only listed ones
        self.unverified = 0  # runs, among the unsupported, that the referee could not check
        self.findings = Findings(clients)
        self.coverage = SectionCoverage()
        self.incidents: list[Record] = []  # what no run caused when it ran alone
        self.problems: list[str] = []  # what fails the job without being a verdict
        self.notes: list[str] = []  # what the user should know, though it fails nothing
        self.stopped = ""  # why the plan was not finished
        self.closed = False  # the transcript is written to its end
        self._verdicts: dict[str, set[str]] = defaultdict(set)  # of the cases with each client

    def add_result(self, run: Record, result: Record) -> None:
        self._count(result, run["actors"].values())
        self.unverified += result.get("kind") == "unverified"
        self.findings.add_result(run, result)
        self.coverage.add_result(run, result)

    def add_fault(self, record: Record) -> None:
        self._count(record, [record["client"]])
        self.findings.add_fault(record)
        self.coverage.add_fault(record)

    def add_incident(self, incident: Record) -> None:
        self.incidents.append(incident)
        self.findings.add_incident(incident)

    def _count(self, record: Record, labels: Iterable[str]) -> None:
        self.counts[record["verdict"]] += 1
        for label in labels:
            self._verdicts[label].add(record["verdict"])
        failing = [part for part in parts(record) if part["verdict"] in FAILING]
        if any("known" not in part for part in failing):
            self.failures += 1
        elif failing:
            self.known += 1

    @property
    def new_incidents(self) -> list[Record]:
        return [incident for incident in self.incidents if "known" not in incident]

    @property
    def untested(self) -> list[str]:
        """The clients that supported none of their cases, and so showed nothing."""
        return [
            label for label, seen in self._verdicts.items() if seen - {"skip"} == {"unsupported"}
        ]

    @property
    def succeeded(self) -> bool:
        trouble = self.failures or self.problems or self.new_incidents or self.stopped
        return bool(self.counts["pass"] + self.known) and not trouble

    def record(self) -> Record:
        extras = {
            "known": self.known,
            "unverified": self.unverified,
            "problems": self.problems,
            "incidents": self.incidents,
            "stopped": self.stopped,
        }
        return {
            "type": "summary",
            **{verdict: self.counts[verdict] for verdict in VERDICTS},
            **{key: value for key, value in extras.items() if value},
        }
