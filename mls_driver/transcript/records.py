"""The records of a transcript, one a line. docs/transcript.md describes each field.

A record is a plain dict. Reading checks it against its declaration here, and keeps the fields
and the types of record that are not declared, since a later version may add both.
"""

from typing import Any, Literal, NotRequired, Required, TypedDict, get_args

FORMAT = "mls-transcript/1"

Verdict = Literal["pass", "fail", "unsupported", "error", "skip"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
FAILING: tuple[Verdict, ...] = ("fail", "error")

FaultOutcome = Literal[
    "rejected", "accepted", "damaged", "crashed", "control-failed", "unsupported", "skip"
]
OUTCOMES: tuple[FaultOutcome, ...] = get_args(FaultOutcome)

UNKNOWN = "unknown"  # stands for an output that could not be established

Record = dict[str, Any]  # any record, or any object inside one

PACKETS = (
    "keyPackage",
    "keyPackages",
    "proposal",
    "commit",
    "welcome",
    "ratchetTree",
    "groupInfo",
    "externalSender",
    "ciphertext",
)
"""The outputs of a step that hold an encoded struct, or one for each actor."""

OUTPUT_OF = {
    "key_package": "keyPackage",
    "proposal": "proposal",
    "commit": "commit",
    "welcome": "welcome",
    "ratchet_tree": "ratchetTree",
    "group_info": "groupInfo",
    "external_sender": "externalSender",
    "ciphertext": "ciphertext",
    "epoch_authenticator": "epochAuthenticator",
    "state_auth_secret": "epochAuthenticator",
    "exported_secret": "exportedSecret",
    "plaintext": "applicationData",
    "authenticated_data": "authenticatedData",
}
"""The output that each field of a response becomes."""


class ClientEntry(TypedDict, total=False):
    name: str
    suites: list[int]
    spec: str
    launch: str
    directory: str
    absent: str  # why an optional client is missing


class SettingsEntry(TypedDict, total=False):
    referee: bool
    rpc: bool
    fail_fast: bool
    timeout: int | float
    profiles: list[str]


class PlanEntry(TypedDict, total=False):
    """What the command line selected."""

    files: list[str]
    shorthands: list[str]
    scripts: list[str]
    tags: list[str]
    suites: list[int]
    handshake: str
    assign: str
    pins: list[list[str]]
    cast: str
    shard: list[int]
    clients: list[str]
    faults: list[str]
    sections: list[str]


class HeaderRecord(TypedDict):
    type: Literal["header"]
    format: str
    seed: NotRequired[int | None]
    clients: dict[str, ClientEntry]  # by label
    settings: NotRequired[SettingsEntry]
    plan: NotRequired[PlanEntry]
    command: NotRequired[str]
    strict: NotRequired[bool]


class CallRecord(TypedDict):
    actor: str
    rpc: str
    error: NotRequired[str]
    # Only with --rpc:
    request: NotRequired[dict[str, Any]]
    response: NotRequired[dict[str, Any]]
    probe: NotRequired[bool]  # asked for by the referee, not by the script


class Note(TypedDict):
    """Something that the RFC allows or only recommends against."""

    message: str
    client: NotRequired[str]
    rule: NotRequired[str]
    section: NotRequired[str]


class Opened(TypedDict):
    """What the referee found inside a PrivateMessage."""

    padding: int
    content: NotRequired[str]  # the AuthenticatedContent of a handshake message, in hex


# In array order: a leaf's identity, a parent's unmerged leaves, or null for a blank.
DrawnTree = list[str | list[int] | None]


class PacketAtIssue(TypedDict, total=False):
    """A packet over which a call went wrong, and what the referee found inside it, in hex."""

    packet: Required[str]
    content: str  # the AuthenticatedContent of a PrivateMessage
    senderData: str
    padding: int
    groupInfo: str  # of a Welcome
    tree: DrawnTree  # the one that a commit or a Welcome leads to
    changed: list[int]


class RunRecord(TypedDict):
    type: Literal["run"]
    run: int
    config: str
    script: str
    suite: int
    handshake: str
    actors: dict[str, str]
    path: NotRequired[str]
    shorthand: NotRequired[str]
    configuration: NotRequired[str]
    numbering: NotRequired[dict[str, dict[str, str]]]  # the parts of the suites above 7 in use
    choices: NotRequired[list[str]]  # the lawful choices that the embedded client made as a sender
    section: NotRequired[str]  # of RFC 9420, that the script is about


class StepRecord(TypedDict):
    type: Literal["step"]
    run: int
    index: int
    action: str
    actor: str | None
    label: NotRequired[str]
    force_path: NotRequired[bool]  # the script asked for a path
    inputs: NotRequired[dict[str, int]]  # for each packet that it takes, the step that made it
    outputs: dict[str, Any]
    calls: list[CallRecord]
    opened: NotRequired[dict[str, Opened]]  # by the name of the output
    tree: NotRequired[DrawnTree]  # the ratchet tree that the step led to
    tree_from: NotRequired[int]  # the step that holds the tree from which this one started
    changed: NotRequired[list[int]]  # the nodes in which `tree` differs from that one
    at_issue: NotRequired[dict[str, PacketAtIssue]]  # by the name of the output
    observed: NotRequired[dict[str, str]]  # `groupInfo` and `ratchetTree`, as the referee asked
    notes: NotRequired[list[Note]]


class Diagnosis(TypedDict, total=False):
    """What went wrong in a run, where, and whose fault it is."""

    step: int
    kind: str
    blame: str | None  # a label; null when the evidence does not decide
    rule: str | None
    section: str | None
    message: str
    client: str  # the client whose call ended the run
    rpc: str
    said: str  # the status and text of its refusal
    sender: str  # the clients between which the message in question travelled
    receiver: str
    packet: str  # which kind of packet is at issue
    field: str
    expected: str
    found: str
    last_right: str  # the values between which the client's computation went wrong
    first_wrong: str
    limit: str  # the limit of the client's profile that excuses it
    choice: str  # the choice that the RFC leaves to the application
    reruns: list[str]  # what each rerun with the embedded client showed
    known: str  # the baseline's reason
    log: str


class OtherDiagnosis(Diagnosis):
    verdict: Verdict


class ResultRecord(Diagnosis, total=False):
    type: Required[Literal["result"]]
    run: Required[int]
    verdict: Required[Verdict]
    incomplete: bool
    others: list[OtherDiagnosis]  # what else went wrong in the run
    probes: list[dict[str, Any]]
    calls: list[CallRecord]  # the closing Free calls, with --rpc


class OtherTrial(OtherDiagnosis):
    """A trial of a fault that went wrong in another way than its gravest one."""

    outcome: FaultOutcome
    suite: NotRequired[int]
    handshake: NotRequired[str]
    defect: NotRequired[str]
    rerun: NotRequired[str]


class FaultRecord(TypedDict, total=False):
    """What one client did with one fault."""

    type: Required[Literal["fault"]]
    fault: Required[str]
    client: Required[str]
    outcome: Required[FaultOutcome]
    verdict: Verdict
    rule: str | None
    section: str | None
    level: str | None
    kind: str
    summary: str
    expected: str
    reason: str
    defect: str  # the declared defect that it derives from
    route: str
    situation: str
    majority: str | None
    trials: dict[str, list[str]]  # for each outcome, the settings that gave it
    others: list[OtherTrial]
    # Of the gravest trial:
    suite: int
    numbering: dict[str, dict[str, str]]  # the parts of `suite`, if it is above 7
    handshake: str
    packet: str  # the one with the defect, in hex
    twinPacket: str
    opened: dict[str, str]  # what the packet encrypts, and any tree beside it, in hex
    twinOpened: dict[str, str]
    difference: dict[str, str]  # `field`, and its value in the `twin` and in the `fault`
    calls: list[dict[str, Any]]
    rpc: str
    said: str
    limit: str
    message: str
    known: str
    log: str
    rerun: str


class FindingRecord(TypedDict, total=False):
    """One distinct defect, however many runs and faults show it."""

    type: Required[Literal["finding"]]
    id: Required[str]  # the same across seeds, suites, ports and shards
    blame: str | None
    severity: str
    rule: str | None
    section: str | None
    message: str
    cases: int
    rerun: str
    verdict: Verdict
    run: int  # the smallest case is this run, or this fault
    fault: str
    known: str


class IncidentEntry(TypedDict):
    """A crash, or a failure after an id was given out twice, that no run reproduced alone."""

    client: str
    message: str
    kind: NotRequired[str]  # `id-reused`; absent for a crash
    rpc: NotRequired[str]
    log: NotRequired[str]
    known: NotRequired[str]


SummaryRecord = TypedDict(  # `pass` cannot be the name of a field in a class
    "SummaryRecord",
    {
        "type": Required[Literal["summary"]],
        "pass": int,
        "fail": int,
        "unsupported": int,
        "error": int,
        "skip": int,
        "known": int,
        "unverified": int,
        "problems": list[str],
        "incidents": list[IncidentEntry],
        "stopped": str,
    },
    total=False,
)

RECORDS: dict[str, Any] = {
    "header": HeaderRecord,
    "run": RunRecord,
    "step": StepRecord,
    "result": ResultRecord,
    "fault": FaultRecord,
    "finding": FindingRecord,
    "summary": SummaryRecord,
}
"""The declaration of each type of record."""


def at_fault(result: Record) -> str:
    """Whom a failed result blames, in words."""
    if result.get("blame"):
        return str(result["blame"])
    return "the script" if result.get("rule") in ("script", "expectation") else "undecided"
