"""Groups the results of a job into findings: each distinct defect once, worst first.

A finding's id is made from the structured fields of a record and, for a refusal, from the client's
own words. It holds nothing that a seed, a suite, a port or a shard changes.
"""

import hashlib
import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from mls_driver.transcript.records import FAILING, Record

Severity = Literal["crash", "authentication", "state", "interop", "strictness"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # worst first
DRIVER_DEFECT = "mls-driver"  # in the place of a rule, for an error that is our own
MAX_FINDINGS = 2000  # keeps memory flat against a server whose every refusal has other words

# A receiver that skips one of these takes something from a sender who has not earned it.
_AUTHENTICATION = frozenset(
    {
        *("content-signature", "leaf-signature", "key-package-signature", "membership-tag"),
        *("group-info-signature", "group-info-signer", "confirmation-tag", "welcome-confirmation"),
        *("sender-data", "content-decrypts", "sender-leaf", "key-reuse", "epoch", "group-id"),
        *("tree-hash", "tree-parent-hash", "path-parent-hash", "removed-member", "x509-key"),
        *("external-index", "external-content", "external-type", "external-proposals"),
        *("new-member-add", "new-member-commit", "psk-available", "welcome-psk"),
    }
)

_PROPOSAL_LIST = (
    *("committer-update", "committer-remove", "leaf-once", "add-twice", "psk-twice"),
    *("extensions-twice", "reinit-alone", "proposal-reference"),
)
# Rules that an implementation checks in one place, so that one fix serves them all.
_FAMILIES = {
    "group-info-signature": ("group-info-signer",),
    "path-keys": ("welcome-path-keys",),
    "path-key-fresh": ("path-leaf-key",),
    "unique-keys": ("signature-key-unique", "leaf-key-unique", "parent-key-unique"),
    "unmerged-leaves": ("unmerged-below", "unmerged-between", "unmerged-sorted"),
    "required-capabilities": ("leaf-required", "new-required"),
    "leaf-credentials": ("leaf-own-credential",),
    "key-package": ("key-package-signature", "key-package-suite", "init-key"),
    "sender-type": (
        *("external-index", "external-content", "external-type", "member-external-init"),
        *("new-member-add", "new-member-commit"),
    ),
    "syntax": ("length-prefix", "trailing-bytes"),
    "protocol-version": ("key-package-version",),
    "welcome-suite": ("group-info-suite",),
    "psk-usage": ("psk-reinit", "psk-branch"),
    "proposal-list": _PROPOSAL_LIST,
    "external-proposals": ("external-init-once", "external-remove-once", "external-by-value"),
    "resumed-group": (
        *("resumed-epoch", "welcome-one-resumption", "reinit-psk", "reinit-match"),
        *("reinit-members", "branch-psk", "branch-suite", "branch-members"),
    ),
}
_FAMILY = {rule: family for family, rules in _FAMILIES.items() for rule in rules}

_RULES_OF_CHOICES = {  # by a part of the choice's name
    "unknown-": "unknown-ignored",
    "grease-": "unknown-ignored",
    "extension-lengths": "unknown-ignored",
    "padding": "padding-zero",
    "application-id": "leaf-extensions",
    "signature-key-": "credential-successor",
}

_FAULT_KINDS = {
    "accepted": "accepted",
    "rejected": "refused",
    "control-failed": "refused",
    "damaged": "lost-group",
}
_FAULT_VERBS = {
    "accepted": "accepts",
    "rejected": "refuses",
    "damaged": "is damaged by",
    "crashed": "crashes on",
}
_VERBS = {"broken-rule": "sends", "wrong-value": "reports", "ignored": "ignores"}

_ADDRESS = re.compile(r"(?!builtin:).*:\d{1,5}(-\d+)?")
_STRETCH = re.compile(r"[+@]\d+$")  # of a walk of the tour
_STATUS = re.compile(r"^[A-Z_]+: ")
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{20,}+=+")
_TOKEN = re.compile(r"[^\W_]+")
_DATA = re.compile(r"(?:[0-9a-fA-F]{2})+|\D*+\d.*")  # a token that is hex, or has a digit
_WORD = re.compile(r"[^\W\d_]+")
_WORDS_IN_ID = 6


@dataclass(frozen=True)
class Identity:
    """Which finding a record belongs to."""

    id: str
    severity: Severity
    client: str  # the label of the client that it is about, if any
    # Where one id covers checks that can be lost one by one, which of them this is. A baseline
    # lists these, so that a known finding does not excuse the loss of another.
    symptom: str = ""


def _is_the_scripts(result: Record) -> bool:
    return not result.get("blame") and result.get("rule") in ("script", "expectation")


def stable_names(clients: Mapping[str, Record]) -> dict[str, str]:
    """What stands for each label in an id: the label, or for a bare address the server's name."""
    names = {label: label for label in clients if not _ADDRESS.fullmatch(label)}
    for label, client in clients.items():
        if label not in names:
            base = "-".join(_WORD.findall(str(client.get("name", "")).lower())) or "server"
            candidates = [base, *(f"{base}-{n}" for n in range(2, len(clients) + 2))]
            names[label] = next(name for name in candidates if name not in names.values())
    return names


def parts(record: Record) -> list[Record]:
    """A result or a fault record, and then each further problem that the same case showed."""
    return [record, *record.get("others", ())]


def identify(case: Record, part: Record, names: Mapping[str, str]) -> Identity:
    """`case` is a run or a fault record, and `part` is one of the `parts` of what it came to."""
    is_fault = "fault" in case
    if part.get("rule") == DRIVER_DEFECT:
        return Identity(f"{DRIVER_DEFECT}/defect", "crash", "")
    label = part.get("blame") or part.get("client") or case.get("client") or ""
    if is_fault:
        kind = _FAULT_KINDS.get(part["outcome"], "")
        rule = part.get("rule") or case.get("rule") or ""
    else:
        kind = part.get("kind") or ("refused" if part.get("said") else "broken-rule")
        rule = part.get("rule") or ""
        if kind == "refused" and part.get("section") and part.get("client") != label:
            kind = "broken-rule"  # the partner refused it, and its words are ours
    what, severity, symptom = _classify(case, part, kind, rule)
    if not is_fault and _is_the_scripts(part):
        name = _STRETCH.sub("", case["script"])
        return Identity(f"script/{case['config']}/{name}/{rule}", "interop", "")
    if kind == "unverified" and not label:
        return Identity(what, severity, "")
    who = names.get(label, label) or "undecided"
    if label and part["verdict"] == "fail" and not (is_fault or part.get("blame")):
        who = f"undecided/{who}"
    return Identity(f"{who}/{what}", severity, label, symptom)


def _classify(case: Record, part: Record, kind: str, rule: str) -> tuple[str, Severity, str]:
    """The id without its client, the severity and the symptom."""
    rpc, verdict = part.get("rpc") or "", part["verdict"]
    cause = rule if "fault" in case and part["outcome"] != "skip" else "a valid call"
    if verdict == "skip":
        return f"skipped/{_digest(part.get('message', ''))}", "strictness", ""
    if verdict == "unsupported":
        if kind == "unverified":
            return "unverified", "strictness", ""
        feature = part.get("limit") or part.get("field") or rpc or _words(case, part)
        return f"lacks/{feature or 'feature'}", "strictness", ""
    if verdict == "error":
        status = part.get("said", "").partition(":")[0]
        hung = status == "DEADLINE_EXCEEDED"
        verb = "transport" if kind == "transport" else "hangs" if hung else "crashes"
        # A panic that the server survives is as a rule in one call's handler. What stops the whole
        # server lies deeper, and is met by every call that carries such input.
        if cause == rule and (hung or status == "UNAVAILABLE"):
            return f"{verb}/{_FAMILY.get(rule, rule)}", "crash", f"{rule} in {rpc}"
        return f"{verb}/{rpc}".rstrip("/"), "crash", cause
    if kind == "lost-group":
        return f"loses-group/{rpc or rule}", "state", cause
    if kind == "accepted":
        severity: Severity = "authentication" if rule in _AUTHENTICATION else "strictness"
        return f"accepts/{_FAMILY.get(rule, rule) or rpc}", severity, f"{rule} in {rpc}"
    if choice := part.get("choice"):
        return f"refuses/{_rule_of_choice(choice)}", "interop", choice
    if kind == "refused" and _has_one_oddity(case, part):
        return f"refuses/{rule}", "interop", str(part.get("defect", ""))
    if kind == "refused":
        words = _words(case, part)
        # A word or two, such as "failed", does not tell one cause from another.
        detail = words if words.count("-") >= 2 else f"{rpc}/{words}".strip("/")
        return f"refuses/{detail}", "interop", ""
    if kind == "broken-rule" and rule in _PROPOSAL_LIST:
        return "sends/proposal-list", "interop", rule
    # The interface's own rules have no section, and each field or call is a matter of its own.
    detail = rule if part.get("section") else "/".join(filter(None, [rule, _field(part) or rpc]))
    severity = "state" if kind == "wrong-value" else "interop"
    symptom = part.get("expected", "") if kind == "ignored" else ""
    return f"{_VERBS.get(kind, kind or 'fails')}/{detail}".rstrip("/"), severity, symptom


def _rule_of_choice(choice: str) -> str:
    """The rule under which a fault sends the same lawful oddity as the partner's choice does."""
    return next((rule for word, rule in _RULES_OF_CHOICES.items() if word in choice), choice)


def _has_one_oddity(case: Record, part: Record) -> bool:
    """Whether what was refused differs in one known thing from a message that was accepted.

    That says more than the client's words, which may vary with the call and even with time.
    """
    return "fault" in case and not str(part.get("defect", "")).startswith("control-")


def _field(part: Record) -> str:
    return re.sub(r"\[\d+\]", "", part.get("field") or "")


def _words(case: Record, part: Record) -> str:
    """The client's words without the names, numbers and bytes that differ from case to case."""
    tokens = _TOKEN.findall(_BASE64.sub(" ", _STATUS.sub("", part.get("said") or "")))
    actors = case.get("actors", ())
    # "a" may be an actor in one script and is an article in all, so single letters always go.
    found = [
        token.lower()
        for token in tokens
        if len(token) > 1 and token not in actors and not _DATA.fullmatch(token)
    ]
    words = list(dict.fromkeys(found))
    if len(words) <= _WORDS_IN_ID:
        return "-".join(words)
    # An error that has been wrapped ends with its cause, and begins with the call that met it.
    return "-".join(found[-_WORDS_IN_ID:])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


@dataclass
class Finding:
    """One defect, missing feature or reason for skipping, with the cases that show it."""

    id: str
    severity: Severity
    client: str
    case: Record = field(repr=False)  # the smallest one's run or fault; empty for an incident
    result: Record = field(repr=False)  # what that case showed
    cases: int = 0
    sources: dict[str, None] = field(default_factory=dict, repr=False)  # scripts and faults
    symptoms: set[str] = field(default_factory=set, repr=False)

    @property
    def verdict(self) -> str:
        return str(self.result["verdict"])

    @property
    def known(self) -> str:
        """The baseline's reason, if it excuses every case."""
        return str(self.result.get("known", ""))

    @property
    def blame(self) -> str | None:
        if "run" in self.case and self.verdict == "fail":
            return self.result.get("blame")
        if self.result.get("kind") == "transport":
            return None
        return self.client or None

    @property
    def rule(self) -> str | None:
        return self.result.get("rule")

    @property
    def section(self) -> str | None:
        return self.result.get("section") or None

    @property
    def message(self) -> str:
        result = self.result
        verb = _FAULT_VERBS.get(result.get("outcome", ""))
        if not verb or self.verdict not in FAILING:  # no fault was sent
            return str(result.get("message", ""))
        summary = self.case.get("summary", "")
        text = f"{self.client} {verb} {self.case['fault']}. {summary}".removesuffix(". ")
        if result["outcome"] == "accepted":
            return text
        detail = result.get("message") if result["outcome"] == "damaged" else result.get("said")
        return f"{text}: {detail}" if (detail := detail or result.get("message")) else text

    def record(self, rerun: str) -> Record:
        where: Record = {key: self.case[key] for key in ("run", "fault") if key in self.case}
        return {
            "type": "finding",
            "id": self.id,
            "blame": self.blame,
            "severity": self.severity,
            "rule": self.rule,
            "section": self.section,
            "message": self.message,
            "cases": self.cases,
            "rerun": rerun,
            "verdict": self.verdict,
            **where,
            **({"known": self.known} if self.known else {}),
        }


class Findings:
    """Takes the records of a job, or of its shards. `clients` is the header's."""

    def __init__(self, clients: Mapping[str, Record]) -> None:
        self.names = stable_names(clients)
        self._all: dict[str, Finding] = {}

    def add_result(self, run: Record, result: Record) -> list[str]:
        """Each `add` method returns the ids of the findings that the case belongs to."""
        return self._add_case(run, result, f"{run['config']}/{run['script']}")

    def add_fault(self, record: Record) -> list[str]:
        return self._add_case(record, record, record["fault"])

    def add_incident(self, incident: Record) -> list[str]:
        """An entry of a summary's `incidents`."""
        identity = self.identify_incident(incident)
        return [self._add(identity, {}, {"verdict": "error", **incident}, "", ())]

    def identify_incident(self, incident: Record) -> Identity:
        label = incident["client"]
        what = "reuses-ids" if incident.get("kind") == "id-reused" else "crashes/unexplained"
        return Identity(f"{self.names.get(label, label)}/{what}", "crash", label)

    def __contains__(self, id: str) -> bool:
        return id in self._all

    def __getitem__(self, id: str) -> Finding:
        return self._all[id]

    def __iter__(self) -> Iterator[Finding]:
        """Also what is unsupported or skipped."""
        return iter(self._all.values())

    def ranked(self) -> list[Finding]:
        """The defects, worst first."""
        return sorted((finding for finding in self if finding.verdict in FAILING), key=_rank)

    def with_verdict(self, verdict: str) -> list[Finding]:
        """Those with the most cases first."""
        return sorted((finding for finding in self if finding.verdict == verdict), key=_rank)

    def _add_case(self, case: Record, outcome: Record, source: str) -> list[str]:
        ids: list[str] = []
        for part in parts(outcome):
            if part["verdict"] != "pass":
                ids.append(self._add(identify(case, part, self.names), case, part, source, ids))
        return list(dict.fromkeys(ids))

    def _add(
        self, identity: Identity, case: Record, part: Record, source: str, counted: Container[str]
    ) -> str:
        """`counted` are the findings that have counted this case already."""
        id = identity.id
        if id not in self._all and len(self._all) >= MAX_FINDINGS:
            id = f"others/{part['verdict']}"
        if id not in self._all:
            self._all[id] = Finding(id, identity.severity, identity.client, case, part)
        finding = self._all[id]
        finding.cases += id not in counted
        finding.severity = min(finding.severity, identity.severity, key=SEVERITIES.index)
        if source:
            finding.sources[source] = None
        if identity.symptom:
            finding.symptoms.add(identity.symptom)
        if _size(case, part) < _size(finding.case, finding.result):
            finding.case, finding.result = case, part
        return id


def _rank(finding: Finding) -> tuple[int, int, str]:
    return SEVERITIES.index(finding.severity), -finding.cases, finding.id


def _size(case: Record, part: Record) -> tuple[bool, int, int]:
    """A case that no baseline lists comes first, as it is the one that fails the job."""
    return "known" in part, len(case.get("actors", ())), part.get("step") or 0
