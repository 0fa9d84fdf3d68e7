"""From the trials of a fault to its record for each client, with what the majority did."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from mls_driver.transcript.findings import identify
from mls_driver.transcript.records import FAILING, Record

# What each outcome says on the question of whether the message is valid.
_VOTES = {"accepted": "accepted", "rejected": "rejected", "damaged": "rejected"}
# What a cell keeps of a trial that shows another problem than its gravest one.
_DIAGNOSIS = (
    *("outcome", "verdict", "suite", "handshake", "message", "rpc", "said", "limit"),
    *("defect", "rule", "section", "known", "log", "rerun"),
)


def majority(expected: str, outcomes: Iterable[str]) -> str | None:
    """What more than half do, the embedded client among them. None if it would vote alone."""
    votes = Counter(_VOTES[outcome] for outcome in outcomes if outcome in _VOTES)
    if not votes:
        return None
    votes[expected] += 1
    leader, count = votes.most_common(1)[0]
    return leader if 2 * count > votes.total() else None


def grade(cells: Sequence[Collection[Record]], clients: Mapping[str, Record]) -> list[Record]:
    """A record for each cell, given those of its trials. `clients` is the header's."""
    records = [_cell(trials) for trials in cells]
    if all("majority" in record for record in records):  # they come from a recording
        return records
    outcomes = (record["outcome"] for record in voters(records, clients))
    most = majority(records[0]["expected"], outcomes)
    return [record | {"majority": most} for record in records]


def voters(records: Iterable[Record], clients: Mapping[str, Record]) -> list[Record]:
    """Only outside clients vote, as every other is the embedded client again."""
    return [r for r in records if clients[r["client"]].get("spec", "").split(":")[0] != "builtin"]


def dissenters(records: Sequence[Record], clients: Mapping[str, Record]) -> list[Record]:
    """The records that make a majority against the embedded client."""
    most = records[0]["majority"]
    if most in (None, records[0]["expected"]):
        return []
    return [record for record in voters(records, clients) if _VOTES.get(record["outcome"]) == most]


def _cell(trials: Collection[Record]) -> Record:
    """A cell shows its gravest trial, and lists any other problem under `others`."""
    worst, *rest = sorted(trials, key=_gravity, reverse=True)
    if "suite" not in worst or "trials" in worst:
        return worst
    settings: dict[str, list[str]] = {}
    for trial in trials:
        if "suite" not in trial:  # its server was down
            continue
        settings.setdefault(trial["outcome"], []).append(f"{trial['suite']}/{trial['handshake']}")
    shown, others = {identify(worst, worst, {})}, []
    for trial in rest:
        identity = identify(trial, trial, {})
        if trial["verdict"] not in ("pass", "skip") and identity not in shown:
            shown.add(identity)
            others.append({key: trial[key] for key in _DIAGNOSIS if key in trial})
    return worst | {"trials": settings} | ({"others": others} if others else {})


def _gravity(trial: Record) -> tuple[bool, ...]:
    """A new failure is graver than a known one."""
    verdict = trial["verdict"]
    return (
        verdict in FAILING and "known" not in trial,
        verdict == "error",
        verdict == "fail",
        verdict == "pass",
        verdict == "unsupported",
        trial["outcome"] != trial["expected"],
    )
