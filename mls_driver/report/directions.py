"""The matrix of senders and receivers: between which clients the messages of each run went."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from mls_driver.report.cases import is_unverified
from mls_driver.transcript.records import FAILING, Record

# The messages that the matrix follows, by the RPCs that send them and take them in
_SENDS = {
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

Direction = tuple[str | None, str | None]
"""The labels of a sender and a receiver. None where the run shows none."""


@dataclass
class MatrixCell:
    counts: Counter[str] = field(default_factory=Counter)
    blamed: Counter[str] = field(default_factory=Counter)


def directions(run: Record, steps: Iterable[Record], result: Record) -> list[Direction]:
    """A pass counts wherever a message travelled, and any other verdict only where it arose."""
    labels = list(dict.fromkeys(run["actors"].values()))
    if result["verdict"] == "pass":
        return _travelled(run["actors"], steps) or [(label, None) for label in labels]
    if result.get("sender") and result.get("receiver"):
        return [(result["sender"], result["receiver"])]
    alone = labels[0] if len(labels) == 1 else None
    return [(result.get("blame") or result.get("client") or alone, None)]


def _travelled(actors: dict[str, str], steps: Iterable[Record]) -> list[Direction]:
    latest: dict[str, str | None] = {}  # the sender of each kind of message
    senders: dict[tuple[str, int], str | None] = {}  # the same, by kind and step
    found: dict[Direction, None] = {}
    for step in steps:
        for call in step["calls"]:
            if "error" in call:
                continue
            label, taken = actors.get(call["actor"]), TAKES.get(call["rpc"], "")
            source = step.get("inputs", {}).get(taken)
            if sender := senders.get((taken, source)) or latest.get(taken):
                found[sender, label] = None
            for kind in _SENDS.get(call["rpc"], ()):
                latest[kind] = senders[kind, step["index"]] = label
    return list(found)


def matrix(rows: Iterable[Record]) -> dict[Direction, MatrixCell]:
    cells: dict[Direction, MatrixCell] = {}
    for row in rows:
        for direction in row["directions"]:
            cell = cells.setdefault(direction, MatrixCell())
            cell.counts[row["verdict"]] += 1
            if is_unverified(row):
                cell.counts["unverified"] += 1
            if row.get("blame") and row["verdict"] in FAILING:
                cell.blamed[row["blame"]] += 1
    return cells
