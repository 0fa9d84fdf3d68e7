"""Words for a case, which is a run or a fault's cell, and for the findings that group cases."""

import re
from collections.abc import Mapping

from mls_driver.mls.numbering import show_number
from mls_driver.mls.rules import RULES
from mls_driver.report.text import tally
from mls_driver.text import clipped
from mls_driver.transcript.findings import Finding
from mls_driver.transcript.records import FAILING, Record

_STATUS = re.compile(r"^[A-Z_]+: ")  # gRPC's, in front of a client's own words
_HEX = re.compile(r"([0-9a-f]{8})[0-9a-f]{16,}")
_QUOTED = 90  # characters of a client's own words in a title


def is_unverified(row: Record) -> bool:
    """Whether it ran to its end on a suite whose cryptography the referee cannot check."""
    return bool(row["verdict"] == "unsupported" and row.get("kind") == "unverified")


def counted(counts: Mapping[str, int]) -> str:
    """The verdicts in words. `unverified` is a part of `unsupported`, and is shown apart."""
    unverified = counts.get("unverified", 0)
    words = [tally({**counts, "unsupported": counts.get("unsupported", 0) - unverified})]
    if unverified:
        words.append(f"{unverified:,} unverified")
    return ", ".join(filter(None, words))


def case_name(row: Record) -> str:
    """The fault's id, or the script's name with that of its file."""
    if "fault" in row:
        return str(row["fault"])
    return "/".join(filter(None, (row["config"], row["script"])))


def cast_of(row: Record) -> str:
    return " ".join(map("=".join, row["actors"].items()))


def setting_of(row: Record) -> str:
    if "fault" in row:
        return f"on {row['client']}"
    return f"suite {show_number(row['suite'])}, {row['handshake']}, {cast_of(row)}"


def title_of(finding: Finding) -> str:
    """What the client does wrong, in one line without the details of any one case."""
    result = finding.result
    rpc, kind = result.get("rpc"), result.get("outcome") or result.get("kind")
    if finding.verdict not in FAILING or not finding.case:
        return finding.message
    if finding.verdict == "error":
        return _title_of_error(finding)
    if not finding.blame:  # a title would accuse somebody
        return finding.message
    if kind in ("damaged", "lost-group"):
        return f"Loses its group after {_fault_or(finding, 'a message')}"
    if kind == "accepted" and finding.rule in RULES:
        return f"Does not check that {RULES[finding.rule].text}"
    if kind in ("refused", "rejected", "control-failed") or (not kind and result.get("said")):
        said = _cause_in(result.get("said") or result.get("message", ""))
        refused = f"{rpc} call" if rpc else "message"
        return f"Refuses a valid {refused}: {said}"
    if kind == "ignored" and result.get("field"):
        return f"Ignores {result['field']} in {rpc or 'a request'}"
    if finding.rule in RULES:
        return f"Breaks the rule that {RULES[finding.rule].text}"
    return finding.message


def _cause_in(error: str) -> str:
    """An error that has been wrapped many times ends with its cause, so its start is left out."""
    first_line = _STATUS.sub("", error).partition("\n")[0]
    layers = _HEX.sub(r"\1...", first_line).split(": ")
    while len(layers) > 1 and len(": ".join(layers)) > _QUOTED:
        del layers[0]
    return clipped(": ".join(layers), _QUOTED)


def _title_of_error(finding: Finding) -> str:
    result = finding.result
    if result.get("kind") == "transport":
        verb = "Meets a limit of the transport"
    elif result.get("said", "").startswith("DEADLINE_EXCEEDED"):
        verb = "Hangs"
    else:
        verb = "Crashes"
    where = f" in {result['rpc']}" if result.get("rpc") else ""
    return f"{verb}{where} on {_fault_or(finding, 'a valid call')}"


def _fault_or(finding: Finding, otherwise: str) -> str:
    if "fault" not in finding.case:
        return otherwise
    others = len(finding.sources) - 1
    fault = f"the fault {finding.case['fault']}"
    return f"{fault} and {others:,} more" if others else fault
