"""What a job came to: counts, failures grouped by cause, and whether it succeeded."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mls_driver.transcript.records import VERDICTS, Record
from mls_driver.verdict.evidence import SCRIPT

if TYPE_CHECKING:
    from mls_driver.clients.server import Incident

FAILING = ("fail", "error")
MAX_CAUSES = 500  # keeps memory flat against a server whose every message differs

_WORD = re.compile(r"[\w-]+")
_VARIABLE = re.compile(r"[0-9a-fA-F]{8,}|\d+")


def at_fault(result: Record) -> str:
    return result.get("blame") or ("the script" if result.get("rule") == SCRIPT.id else "undecided")


def cause_of(run: Record, result: Record) -> tuple[str, ...]:
    """A value that two results share if they are probably the same problem."""
    verdict, blame, rule = result["verdict"], result.get("blame"), result.get("rule")
    known = result.get("known", "") and "known"
    if blame and rule and not result.get("rpc"):
        return verdict, known, blame, rule
    # The client's own words, if any: the wording around them varies with the evidence.
    message = result.get("said") or result.get("message", "")
    if verdict != "skip":
        actors = run["actors"]
        message = _WORD.sub(lambda word: "@" if word[0] in actors else word[0], message)
        message = _VARIABLE.sub("#", message)
    if verdict == "unsupported" and result.get("said"):
        message = f"{result.get('rpc')} {message}"  # "not implemented" does not say what
    culprit = blame or result.get("client") or ""
    return verdict, known, culprit, rule or "", "" if blame and result.get("field") else message


@dataclass
class Cause:
    run: Record  # the smallest run that shows it
    result: Record
    count: int = 0
    scripts: dict[str, None] = field(default_factory=dict)


class Summary:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.known = 0
        self.causes: dict[tuple[str, ...], Cause] = {}
        self.ungrouped = 0
        self.problems: list[str] = []  # what fails the job without being a run's verdict
        self.stopped = ""  # why the plan was not finished
        self.closed = False  # the transcript is written to its end
        self._incidents: dict[Incident, None] = {}

    def add(self, run: Record, result: Record, incidents: "Iterable[Incident]" = ()) -> None:
        self.counts[result["verdict"]] += 1
        self.known += "known" in result
        self._incidents = {i: None for i in (*self._incidents, *incidents) if not i.reported}
        if result["verdict"] == "pass":
            return
        key = cause_of(run, result)
        if key not in self.causes and len(self.causes) >= MAX_CAUSES:
            self.ungrouped += 1
            return
        cause = self.causes.setdefault(key, Cause(run, result))
        cause.count += 1
        cause.scripts[f"{run['config']}/{run['script']}"] = None
        if _size(run, result) < _size(cause.run, cause.result):
            cause.run, cause.result = run, result

    @property
    def incidents(self) -> "list[Incident]":
        """The crashes that no run caused when it ran alone. They must not pass unseen."""
        return [incident for incident in self._incidents if not incident.reported]

    @property
    def failures(self) -> int:
        return sum(self.counts[verdict] for verdict in FAILING) - self.known

    @property
    def succeeded(self) -> bool:
        trouble = self.failures or self.problems or self.incidents or self.stopped
        return bool(self.counts["pass"] + self.known) and not trouble

    def record(self) -> Record:
        extras = {
            "known": self.known,
            "problems": self.problems,
            "incidents": [
                {"client": i.client, "rpc": i.rpc, "message": str(i.error), "log": i.error.log}
                for i in self.incidents
            ],
            "stopped": self.stopped,
        }
        return {
            "type": "summary",
            **{verdict: self.counts[verdict] for verdict in VERDICTS},
            **{key: value for key, value in extras.items() if value},
        }


def _size(run: Record, result: Record) -> tuple[int, int]:
    return len(run["actors"]), result.get("step") or 0
