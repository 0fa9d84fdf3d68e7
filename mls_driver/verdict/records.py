"""A result as a transcript holds it."""

from collections.abc import Iterable, Mapping
from typing import Any, cast

from mls_driver.transcript.records import OtherDiagnosis, ResultRecord
from mls_driver.verdict.obligation import Ability, Demand, Role
from mls_driver.verdict.result import Facts, Probe, Result

# The output of a step that holds each kind of packet
OUTPUT_OF_PACKET = {
    "KeyPackage": "keyPackage",
    "proposal": "proposal",
    "commit": "commit",
    "Welcome": "welcome",
    "ratchet tree": "ratchetTree",
    "GroupInfo": "groupInfo",
    "message": "ciphertext",
    "application message": "ciphertext",
}


def diagnosis(result: Result, labels: Mapping[str, str]) -> OtherDiagnosis:
    """The verdict and its grounds, with each actor as the label of its client."""
    item, violation = result.evidence, result.violation
    record: dict[str, Any] = {"verdict": result.verdict}
    if item is None:
        return cast(OtherDiagnosis, record)
    if item.step is not None:
        record["step"] = item.step
    record["blame"] = labels.get(result.blame)
    record["rule"] = violation.rule.id if violation else None
    record["section"] = (violation.rule.section or None) if violation else None
    record["message"] = result.message
    bracket = getattr(item, "bracket", None)
    optional = {
        "client": labels.get(item.actor),
        "sender": labels.get(result.sender),
        "receiver": labels.get(result.receiver),
        "rpc": item.rpc,
        "log": getattr(item, "log", ""),
        "said": getattr(item, "said", ""),
        "field": violation and violation.field,
        "expected": violation and violation.expected,
        "found": violation and violation.found,
        "last_right": bracket and bracket.last_right,
        "first_wrong": bracket and bracket.first_wrong,
        "kind": item.kind,
        "packet": OUTPUT_OF_PACKET.get(item.packet),
        "limit": str(result.limit) if result.verdict == "unsupported" else "",
        "choice": result.choice,
        "reruns": list(result.reruns),
    }
    return cast(OtherDiagnosis, record | {key: value for key, value in optional.items() if value})


def result_record(number: int, result: Result, facts: Facts) -> ResultRecord:
    record = cast(
        ResultRecord, {"type": "result", "run": number, **diagnosis(result, facts.labels)}
    )
    if result.others:
        record["others"] = [diagnosis(other, facts.labels) for other in result.others]
    if facts.probes:
        record["probes"] = [
            {"client": label, **demand._asdict(), "refuses": refuses}
            for (label, demand), refuses in facts.probes.items()
        ]
    return record


def recorded_probes(entries: Iterable[Mapping[str, Any]]) -> dict[Probe, bool]:
    """The inverse of a result's `probes`. Raises ValueError if they are not such."""
    try:
        return {
            Probe(
                entry["client"],
                Demand(
                    Ability(entry["ability"]),
                    tuple(entry["amounts"]),
                    entry["kind"],
                    Role(entry["role"]),
                ),
            ): bool(entry["refuses"])
            for entry in entries
        }
    except (KeyError, TypeError) as error:
        raise ValueError(f"a probe of the result is malformed: {error}") from None
