"""Transcripts merged into one report: the source of truth for every format."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from mls_driver.job.summary import FAILING, cause_of
from mls_driver.transcript.reader import RecordedRun, Transcript
from mls_driver.transcript.records import VERDICTS, Record
from mls_driver.transcript.rerun import rerun_command

REPORT_FORMAT = "mls-report/1"

# The kind of message that each RPC sends or takes in
SENDS = {
    "Commit": ("commit", "welcome"),
    "ReInitCommit": ("commit",),
    "ExternalJoin": ("commit",),
    "ReInitWelcome": ("welcome",),
    "CreateBranch": ("welcome",),
    "Protect": ("ciphertext",),
}
TAKES = {
    "HandleCommit": "commit",
    "HandleReInitCommit": "commit",
    "JoinGroup": "welcome",
    "HandleReInitWelcome": "welcome",
    "HandleBranch": "welcome",
    "Unprotect": "ciphertext",
}

_LABELS = ("blame", "client", "sender", "receiver")
_OF_RUN = ("run", "configuration", "config", "script", "suite", "handshake")
_OF_RESULT = (
    *("verdict", "step", "scriptStep", "rule", "section", "message", "said", "rpc"),
    *("field", "expected", "found", "reruns", "known", "log"),
)
_IMPLIED = {"skip": "skip", "unsupported": "unsupported", "crashed": "error", "damaged": "fail"}

Direction = tuple[str | None, str | None]
"""The labels of a sender and a receiver. None where the run shows none."""


@dataclass
class Cell:
    counts: Counter[str] = field(default_factory=Counter)
    blamed: Counter[str] = field(default_factory=Counter)


class Digest:
    """Holds one small row for each run and each fault, and none of their steps."""

    def __init__(self) -> None:
        self.sources: list[Record] = []
        self.clients: dict[str, Record] = {}
        self.runs: list[Record] = []
        self.faults: list[Record] = []
        self.problems: list[str] = []  # what is wrong with the job besides its verdicts
        self._causes: dict[tuple[str, ...], int] = {}
        self._shards: dict[tuple[str, int], list[int]] = {}  # by command and number of parts
        self._fault_places: dict[str, tuple[int, int]] = {}  # its row in its shard, and the shard

    def read(
        self, transcript: Transcript, watch: Callable[[Record, RecordedRun], None] | None = None
    ) -> None:
        """`watch` gets each run's row while its steps are at hand."""
        header, names = transcript.header, _Names(self.clients, transcript.header)
        index = 0
        match header.get("plan", {}).get("shard"):
            case [int(index), int(count)]:
                self._shards.setdefault((header.get("command", "run"), count), []).append(index)
        earlier = len(self._fault_places)
        for item in transcript:
            if isinstance(item, dict):
                place = len(self._fault_places) - earlier, index
                self._fault_places.setdefault(item["fault"], place)
                self.faults.append(_fault_row(item) | {"client": names[item["client"]]})
                continue
            row = self._run_row(item, names)
            if item.run["config"]:  # the Go runner does not say which file it ran
                row["rerun"] = rerun_command(header, item.run)
            self.runs.append(row)
            if watch:
                watch(row, item)
        source = {"file": transcript.name, "format": header["format"], "seed": header.get("seed")}
        self.sources.append(source)
        self.problems += _problems(transcript)

    def finish(self) -> None:
        for (command, count), given in self._shards.items():
            if len(set(given)) < count:
                have = ", ".join(map(str, sorted(set(given))))
                self.problems.append(
                    f"{command} shards are missing: of {count}, there are only {have}"
                )
            elif command == "run" and len({row["source"] for row in self.runs}) <= count:
                self.runs.sort(key=lambda row: row["run"])  # back into plan order
        if any(command == "faults" for command, _ in self._shards):
            self.faults.sort(key=lambda row: self._fault_places[row["fault"]])

    def _run_row(self, recorded: RecordedRun, names: "_Names") -> Record:
        run = recorded.run | {"actors": {a: names[x] for a, x in recorded.run["actors"].items()}}
        result = recorded.result
        result = result | {key: names[result[key]] for key in _LABELS if result.get(key)}
        row = {key: run[key] for key in (*_OF_RUN, "actors") if key in run}
        row |= {key: result[key] for key in (*_OF_RESULT, *_LABELS) if key in result}
        row["source"] = len(self.sources)
        if result["verdict"] != "pass":
            row["cause"] = self._causes.setdefault(cause_of(run, result), len(self._causes))
        row["directions"] = _directions(run, recorded.steps, result)
        return row

    def totals(self) -> dict[str, int]:
        counts = Counter(row["verdict"] for row in (*self.runs, *self.faults))
        known = sum("known" in row for row in (*self.runs, *self.faults))
        return {verdict: counts[verdict] for verdict in VERDICTS} | {"known": known}

    def matrix(self) -> dict[Direction, Cell]:
        cells: dict[Direction, Cell] = {}
        for row in self.runs:
            for direction in row["directions"]:
                cell = cells.setdefault(direction, Cell())
                cell.counts[row["verdict"]] += 1
                if row.get("blame") and row["verdict"] in FAILING:
                    cell.blamed[row["blame"]] += 1
        return cells

    def causes(self) -> list[list[Record]]:
        """The runs that did not pass, grouped. The worst and commonest come first."""
        groups: dict[int, list[Record]] = {}
        for row in self.runs:
            if "cause" in row:
                groups.setdefault(row["cause"], []).append(row)
        for rows in groups.values():
            rows.sort(key=lambda row: (len(row["actors"]), row.get("step", 0)))

        def rank(rows: list[Record]) -> tuple[bool, bool, int]:
            return rows[0]["verdict"] not in FAILING, "known" in rows[0], -len(rows)

        return sorted(groups.values(), key=rank)

    def document(self) -> Record:
        matrix = [
            {"sender": sender, "receiver": receiver, **cell.counts, "blame": cell.blamed}
            for (sender, receiver), cell in self.matrix().items()
        ]
        return {
            "format": REPORT_FORMAT,
            "sources": self.sources,
            "clients": self.clients,
            "totals": self.totals(),
            "problems": self.problems,
            "matrix": matrix,
            "runs": self.runs,
            "faults": self.faults,
        }


class _Names(dict[str, str]):
    """The report's label for each of a transcript's. Two implementations never share one."""

    def __init__(self, clients: dict[str, Record], header: Record) -> None:
        self._clients, self._header = clients, header
        self.update({label: self[label] for label in header["clients"]})

    def __missing__(self, label: str) -> str:
        entry = self._header["clients"].get(label, {})
        name, unique = entry.get("name", ""), label
        while (other := self._clients.get(unique, {}).get("name")) and name and other != name:
            unique = f"{unique} ({name})"
        if not self._clients.get(unique, {}).get("name"):  # an absent client has no name
            self._clients[unique] = entry
        self[label] = unique
        return unique


def _directions(run: Record, steps: Iterable[Record], result: Record) -> list[Direction]:
    """A pass counts wherever a message travelled, and any other verdict only where it arose."""
    actors = run["actors"]
    labels = list(dict.fromkeys(actors.values()))
    if result["verdict"] != "pass":
        if result.get("sender") and result.get("receiver"):
            return [(result["sender"], result["receiver"])]
        alone = labels[0] if len(labels) == 1 else None
        return [(result.get("blame") or result.get("client") or alone, None)]
    latest: dict[str, str | None] = {}
    found: dict[Direction, None] = {}
    for call in (call for step in steps for call in step["calls"] if "error" not in call):
        label = actors.get(call["actor"])
        if sender := latest.get(TAKES.get(call["rpc"], "")):
            found[sender, label] = None
        for kind in SENDS.get(call["rpc"], ()):
            latest[kind] = label
    return list(found) or [(label, None) for label in labels]


def _fault_row(record: Record) -> Record:
    as_expected = record["outcome"] == record.get("expected", "rejected")
    implied = _IMPLIED.get(record["outcome"], "pass" if as_expected else "fail")
    return {"verdict": implied} | {key: value for key, value in record.items() if key != "type"}


def _problems(transcript: Transcript) -> list[str]:
    summary = transcript.summary or {}
    found = list(summary.get("problems", ()))
    found += [f"{i['client']} broke: {i['message']}" for i in summary.get("incidents", ())]
    cut = [transcript.unfinished] if transcript.unfinished else []
    return cut + [f"{transcript.name}: {problem}" for problem in found]


def script_name(row: Record) -> str:
    return "/".join(filter(None, (row["config"], row["script"])))


def cast_of(row: Record) -> str:
    return " ".join(map("=".join, row["actors"].items()))
