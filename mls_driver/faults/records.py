"""A fault, and a trial's result, as a transcript holds them."""

from typing import Any, cast

from mls_driver.faults.fault import Fault
from mls_driver.faults.trial import Setting, TrialResult
from mls_driver.mls.rules import RULES
from mls_driver.transcript.records import FaultRecord


def describe(fault: Fault) -> dict[str, Any]:
    """A fault's entry in the catalogue."""
    entry = {
        "fault": fault.id,
        "defect": fault.defect,
        "route": fault.route,
        "situation": fault.situation,
        "rule": fault.rule.id,
        "section": fault.section,
        "level": fault.level.value,
        "kind": fault.kind,
        "summary": fault.summary,
        "expected": fault.expected,
        "reason": fault.reason,
    }
    return {name: value for name, value in entry.items() if value}


def record(fault: Fault, label: str, setting: Setting, result: TrialResult) -> FaultRecord:
    """The record of one trial. If its control failed, `defect` and `rule` say what that broke."""
    charged_elsewhere = result.rule != fault.rule.id and result.rule in RULES
    found = {
        "defect": result.defect,
        "rule": result.rule,
        "section": RULES[result.rule].section if charged_elsewhere else "",
        "message": result.message,
        "rpc": result.rpc,
        "said": result.said,
        "limit": result.limit,
        "log": result.log,
        "packet": result.packet.hex(),
    }
    fields = {
        "type": "fault",
        **describe(fault),
        "client": label,
        "outcome": result.outcome,
        "verdict": result.verdict,
        **setting._asdict(),
        **{name: value for name, value in found.items() if value},
        **result.details,
    }
    return cast(FaultRecord, fields)
