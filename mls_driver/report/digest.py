"""Transcripts merged into one report: the source of truth for every format."""

from collections import Counter, defaultdict
from itertools import chain, islice
from typing import NamedTuple, Protocol

from mls_driver.report.cases import is_unverified, title_of
from mls_driver.report.directions import directions, matrix
from mls_driver.report.labels import Labels
from mls_driver.transcript.coverage import TITLES, SectionCoverage
from mls_driver.transcript.findings import Finding, Findings
from mls_driver.transcript.reader import RecordedRun, Transcript
from mls_driver.transcript.records import FAILING, VERDICTS, Diagnosis, Record
from mls_driver.transcript.rerun import rerun_command

REPORT_FORMAT = "mls-report/1"

_OF_RUN = ("run", "configuration", "config", "script", "suite", "handshake", "actors")
_OF_RESULT = ("verdict", "scriptStep", *Diagnosis.__annotations__, "incomplete", "others")
# These are large, and with --rpc they hold secrets.
_NOT_OF_FAULT = ("type", "calls", "opened", "twinOpened", "twinPacket")
_LISTED = 10  # numbers of missing shards
_IMPLIED = {"skip": "skip", "unsupported": "unsupported", "crashed": "error", "damaged": "fail"}


class _Plan(NamedTuple):
    """What the shards of one job have in common."""

    command: str
    clients: tuple[str, ...]
    parts: int


class CaseWatcher(Protocol):
    """Gets each row while the records that it was made from are at hand."""

    def watch_run(self, row: Record, recorded: RecordedRun) -> None: ...

    def watch_fault(self, row: Record, record: Record) -> None: ...


class Digest:
    """Holds one small row for each run and each fault, and none of their steps.

    `read` each transcript, and then `finish`.
    """

    def __init__(self) -> None:
        self.sources: list[Record] = []
        self.clients: dict[str, Record] = {}
        self.runs: list[Record] = []
        self.faults: list[Record] = []
        self.incidents: list[Record] = []
        self.problems: list[str] = []  # what is wrong with the job besides its verdicts
        self.coverage = SectionCoverage()
        self.findings = Findings({})
        self.cases: dict[str, list[Record]] = defaultdict(list)  # the rows of each finding, by id
        self._shards: dict[_Plan, dict[int, int]] = defaultdict(dict)  # the shard of each source
        self._fault_places: dict[str, tuple[int, int]] = {}  # its row in its shard, and the shard

    def read(self, transcript: Transcript, watcher: CaseWatcher | None = None) -> None:
        header, labels = transcript.header, Labels(self.clients, transcript.header)
        command, shard = header.get("command", "run"), 0
        match header.get("plan", {}).get("shard"):
            case [int(shard), int(count)]:
                plan = _Plan(command, tuple(sorted(labels.values())), count)
                self._shards[plan][len(self.sources)] = shard
        earlier, rows = len(self._fault_places), []
        for item in transcript:
            if isinstance(item, RecordedRun):
                rows.append(self._add_run(item, header, labels))
                if watcher:
                    watcher.watch_run(rows[-1], item)
                continue
            self._fault_places.setdefault(item["fault"], (len(self._fault_places) - earlier, shard))
            rows.append(self._add_fault(labels.applied(item)))
            if watcher:
                watcher.watch_fault(rows[-1], item)
        incidents = (transcript.summary or {}).get("incidents", ())
        self.incidents += [labels.applied(x) | {"source": len(self.sources)} for x in incidents]
        self.problems += _problems(transcript, rows)
        self.sources.append(
            {
                "file": transcript.name,
                "format": header["format"],
                "seed": header.get("seed"),
                "command": command,
                "summary": transcript.summary,
            }
        )

    def _add_run(self, recorded: RecordedRun, header: Record, labels: Labels) -> Record:
        run, result = labels.applied(recorded.run), labels.applied(recorded.result)
        row = {key: run[key] for key in _OF_RUN if key in run}
        row |= {key: result[key] for key in _OF_RESULT if key in result}
        if "section" in run:
            row["script_section"] = run["section"]
        row["source"] = len(self.sources)
        row["directions"] = directions(run, recorded.steps, result)
        if run["config"]:  # the Go runner does not say which file it ran
            row["rerun"] = rerun_command(header, recorded.run)
        self.coverage.add_result(run, result)
        self.runs.append(row)
        return row

    def _add_fault(self, record: Record) -> Record:
        as_expected = record["outcome"] == record.get("expected", "rejected")
        row = {"verdict": _IMPLIED.get(record["outcome"], "pass" if as_expected else "fail")}
        row |= {key: value for key, value in record.items() if key not in _NOT_OF_FAULT}
        self.coverage.add_fault(row)
        self.faults.append(row | {"source": len(self.sources)})
        return self.faults[-1]

    def finish(self) -> None:
        self._join_shards()
        self.findings = Findings(self.clients)
        for row in self.runs:
            self._file(row, self.findings.add_result(row, row))
        for row in self.faults:
            self._file(row, self.findings.add_fault(row))
        for incident in self.incidents:
            incident["findings"] = self.findings.add_incident(incident)
        numbers = {finding.id: number for number, finding in enumerate(self.findings)}
        for row in self.runs:
            if "findings" in row:
                row["cause"] = numbers[row["findings"][0]]
        for finding in self.findings:  # its smallest case goes first
            self.cases[finding.id].sort(key=lambda row: row is not finding.case)

    def _file(self, row: Record, ids: list[str]) -> None:
        if ids:
            row["findings"] = ids
        for id in ids:
            self.cases[id].append(row)

    def _join_shards(self) -> None:
        """Puts the cases of each plan back in its order, or says which shards are missing."""
        plan_of: dict[int, int] = {}  # for each shard's source, the first source of its plan
        for plan, shards in self._shards.items():
            missing = (n for n in range(1, plan.parts + 1) if n not in shards.values())
            if first := list(islice(missing, _LISTED + 1)):
                numbers = ", ".join(map(str, first[:_LISTED]))
                if len(first) > _LISTED:
                    numbers += " and more"
                job = f"{plan.command} on {', '.join(plan.clients)}"
                self.problems.append(f"{job}: of {plan.parts}, these shards are missing: {numbers}")
            elif len(shards) == plan.parts:
                plan_of |= dict.fromkeys(shards, min(shards))
        if self._shards:
            self.runs.sort(key=lambda row: (plan_of.get(row["source"], row["source"]), row["run"]))
            self.faults.sort(key=lambda row: self._fault_places[row["fault"]])

    def totals(self) -> dict[str, int]:
        rows = [*self.runs, *self.faults]
        counts = Counter(row["verdict"] for row in rows)
        return {verdict: counts[verdict] for verdict in VERDICTS} | {
            "known": sum("known" in row and row["verdict"] in FAILING for row in rows),
            "unverified": sum(map(is_unverified, rows)),
        }

    def untested(self) -> list[Finding]:
        """Why cases were unsupported, unverified or skipped."""
        return [*self.findings.with_verdict("unsupported"), *self.findings.with_verdict("skip")]

    def is_from_test(self, row: Record) -> bool:
        return bool(self.sources[row["source"]]["command"] == "test")

    def finding_row(self, finding: Finding) -> Record:
        row = finding.record(finding.case.get("rerun", ""))
        del row["type"]
        if is_unverified(finding.result):
            row["kind"] = "unverified"
        return row | {"title": title_of(finding), "client": finding.client or None}

    def document(self) -> Record:
        cells = [
            {"sender": sender, "receiver": receiver, **cell.counts, "blame": cell.blamed}
            for (sender, receiver), cell in matrix(self.runs).items()
        ]
        coverage = [
            {"client": label, "section": section, "title": TITLES.get(section, ""), **counts}
            for label in self.clients
            for section, counts in self.coverage.of(label).items()
        ]
        return {
            "format": REPORT_FORMAT,
            "sources": self.sources,
            "clients": self.clients,
            "totals": self.totals(),
            "problems": self.problems,
            "incidents": self.incidents,
            "findings": list(map(self.finding_row, self.findings.ranked())),
            "untested": list(map(self.finding_row, self.untested())),
            "coverage": coverage,
            "matrix": cells,
            "runs": self.runs,
            "faults": self.faults,
        }


def _problems(transcript: Transcript, rows: list[Record]) -> list[str]:
    """Every reason for which the job failed, other than a case that did."""
    summary = transcript.summary or {}
    found = list(summary.get("problems", ()))
    for incident in summary.get("incidents", ()):
        if "known" not in incident:
            found.append(f"{incident['client']} broke: {incident['message']}")
    failing = sum(row["verdict"] in FAILING for row in rows)
    counted = sum(summary.get(verdict, 0) for verdict in FAILING)
    if counted > failing:
        found.append(f"its summary counts {counted:,} failures, but it holds only {failing:,}")
    passed = summary.get("pass") or any(row["verdict"] == "pass" for row in rows)
    if not (passed or failing or transcript.stopped):
        found.append("nothing passed")
    named = (f"{transcript.name}: {problem}" for problem in found)
    return list(filter(None, chain([transcript.unfinished], named)))
