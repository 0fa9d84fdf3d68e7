"""The records of a transcript, one a line. docs/transcript.md describes each field."""

from typing import Any, Literal, NotRequired, TypedDict

FORMAT = "mls-transcript/1"

Verdict = Literal["pass", "fail", "unsupported", "error", "skip"]
VERDICTS: tuple[Verdict, ...] = ("pass", "fail", "unsupported", "error", "skip")

UNKNOWN = "unknown"  # stands for an output that could not be established

Record = dict[str, Any]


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


class RunRecord(TypedDict):
    type: Literal["run"]
    run: int
    config: str
    script: str
    suite: int
    handshake: str
    actors: dict[str, str]


class StepRecord(TypedDict):
    type: Literal["step"]
    run: int
    index: int
    action: str
    actor: str | None
    label: NotRequired[str]
    outputs: dict[str, Any]
    calls: list[CallRecord]
    opened: NotRequired[dict[str, Opened]]  # by the name of the output
    # The ratchet tree that the step led to, in array order: a leaf's identity, a parent's
    # unmerged leaves, or null for a blank.
    tree: NotRequired[list[str | list[int] | None]]
    observed: NotRequired[dict[str, str]]  # `groupInfo` and `ratchetTree`, as the referee asked
    notes: NotRequired[list[Note]]


class ResultRecord(TypedDict):
    type: Literal["result"]
    run: int
    verdict: Verdict
    step: NotRequired[int]
    blame: NotRequired[str | None]  # a label; null when the evidence does not decide
    rule: NotRequired[str | None]
    section: NotRequired[str | None]
    message: NotRequired[str]
    client: NotRequired[str]  # the client whose call ended the run
    rpc: NotRequired[str]
    said: NotRequired[str]  # the status and text of its refusal
    sender: NotRequired[str]  # the clients between which the message in question travelled
    receiver: NotRequired[str]
    field: NotRequired[str]
    expected: NotRequired[str]
    found: NotRequired[str]
    reruns: NotRequired[list[str]]  # what each rerun with the embedded client showed
    log: NotRequired[str]
    calls: NotRequired[list[CallRecord]]  # the closing Free calls, with --rpc
