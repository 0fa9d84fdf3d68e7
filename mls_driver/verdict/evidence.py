"""What was seen of a client or of a script. Evidence says what happened, and never what follows."""

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from mls_driver.interface import CallError
from mls_driver.mls.policy import Violation
from mls_driver.mls.rules import Level, Rule
from mls_driver.verdict.limits import Limit
from mls_driver.verdict.obligation import Demand, Obligation

# Rules of the interface and of scripts. The RFC has no section for them.
REQUEST = Rule("request", "", Level.MUST, "a packet holds what the request asked for")
REPLY = Rule("reply", "", Level.MUST, "a reply holds a value")
REFUSAL = Rule("valid-refused", "", Level.MUST, "a valid message or request is accepted")
GROUP_KEPT = Rule("group-kept", "", Level.MUST, "a group still works after any message")
EXPECTATION = Rule("expectation", "", Level.MUST, "a step's expectation holds")
SCRIPT = Rule("script", "", Level.MUST, "a script asks for nothing invalid unless it says so")

Expected = Literal["accept", "refuse", "either"]


@dataclass(frozen=True, kw_only=True)
class Evidence:
    kind: ClassVar[str]  # its name in a transcript

    actor: str = ""
    rpc: str = ""
    step: int | None = None
    packet: str = ""  # what kind of packet it concerns, such as `commit`
    situations: frozenset[str] = frozenset()


# Of a client that answered OK


class Bracket(NamedTuple):
    """The names of the values between which a client's computation went wrong."""

    last_right: str | None
    first_wrong: str
    sentence: str


@dataclass(frozen=True, kw_only=True)
class BrokenRule(Evidence):
    """A packet that the actor made breaks a MUST, or is not what was asked for."""

    kind = "broken-rule"

    violation: Violation
    bracket: Bracket | None = None
    proposers: tuple[str, ...] = ()  # of sealed proposals, which a commit may only have covered
    blocking: bool = True  # a receiver would refuse it, so the run cannot go on


@dataclass(frozen=True, kw_only=True)
class WrongValue(Evidence):
    """An authenticator, an exported secret or a plaintext is not the right one."""

    kind = "wrong-value"

    violation: Violation
    message: str
    other: str = ""  # the actor whose value it is held against, if it is not the referee's
    bracket: Bracket | None = None
    certain: bool = True  # the other actor's value is known to be right


@dataclass(frozen=True, kw_only=True)
class EmptyValue(Evidence):
    kind = "empty-value"

    what: str


@dataclass(frozen=True, kw_only=True)
class Ignored(Evidence):
    """The actor did not do a part of what the request asked."""

    kind = "ignored"

    field: str  # one of limits.IGNORABLE
    detail: str
    missing: str = ""  # the kind of one proposal that it left out
    blocking: bool = False  # the steps that follow would count on it
    demands: tuple[Demand, ...] = ()  # a client that lacks one of these may leave it undone


@dataclass(frozen=True, kw_only=True)
class Accepted(Evidence):
    """The actor took a request that the RFC or the script wants refused."""

    kind = "accepted"

    obligation: Obligation
    expected: Expected | None = None
    subject: str = ""  # what it was given, in words
    left_out: bool = False  # it made a valid commit, without what was invalid in the request


@dataclass(frozen=True, kw_only=True)
class LostGroup(Evidence):
    """After a message, valid traffic that works without that message no longer does."""

    kind = "lost-group"

    message: str


@dataclass(frozen=True, kw_only=True)
class FreeChoice(Evidence):
    """The actor did more than it was asked, as it may. A script may not have allowed for that."""

    kind = "free-choice"

    message: str


# Of a call that gave no response


@dataclass(frozen=True, kw_only=True)
class Refused(Evidence):
    kind = "refused"

    obligation: Obligation
    said: str
    expected: Expected | None = None
    subject: str = ""
    violation: Violation | None = None  # the rule that it gave, if it is the embedded client


@dataclass(frozen=True, kw_only=True)
class Lacks(Evidence):
    """The client says that it does not have the feature."""

    kind = "lacks"

    said: str
    expected: Expected | None = None


@dataclass(frozen=True, kw_only=True)
class Crashed(Evidence):
    """The server died, hung, or gave a reply that is not the interface's."""

    kind = "crashed"

    message: str
    log: str = ""
    said: str = ""


@dataclass(frozen=True, kw_only=True)
class TooLarge(Evidence):
    """A request or a reply is over a limit of gRPC's, so the client's MLS had no say."""

    kind = "transport"

    message: str


@dataclass(frozen=True, kw_only=True)
class Withheld(Evidence):
    """A call was not made, because the server is known not to survive it."""

    kind = "withheld"

    limit: Limit


# Of the script and of the referee


@dataclass(frozen=True, kw_only=True)
class ScriptFault(Evidence):
    """The script asks for something invalid."""

    kind = "script"

    message: str


@dataclass(frozen=True, kw_only=True)
class Unmet(Evidence):
    """The state that the script expects is not the one that its requests lead to."""

    kind = "expectation"

    violation: Violation


@dataclass(frozen=True, kw_only=True)
class NotRunnable(Evidence):
    kind = "not-runnable"

    message: str


@dataclass(frozen=True, kw_only=True)
class Unverified(Evidence):
    """The referee could not check something that a pass would vouch for."""

    kind = "unverified"

    name: str
    message: str


@dataclass(frozen=True, kw_only=True)
class Unexplained(Evidence):
    """Something is wrong, and nothing shows whose doing it is."""

    kind = "unexplained"

    message: str
    violation: Violation | None = None


@dataclass(frozen=True, kw_only=True)
class Remark(Evidence):
    """Something that the RFC allows, or only recommends against."""

    kind = "remark"

    message: str
    violation: Violation | None = None


def of_error(
    error: CallError,
    obligation: Obligation,
    actor: str,
    rpc: str,
    subject: str,
    expected: Expected | None = None,
) -> Evidence:
    """The evidence in a call that gave no response. `subject` is what the actor was given."""
    if error.kind == "unsupported":
        return Lacks(actor=actor, rpc=rpc, said=str(error), expected=expected)
    if error.kind == "oversized":
        return TooLarge(actor=actor, rpc=rpc, message=f"{actor}'s {rpc} call failed: {error.text}")
    if error.kind == "broken":
        message = f"{actor}'s {rpc} call broke down: {error}"
        return Crashed(actor=actor, rpc=rpc, message=message, log=error.log, said=str(error))
    cause = error.__cause__
    return Refused(
        actor=actor,
        rpc=rpc,
        situations=obligation.situations,
        obligation=obligation,
        said=str(error),
        expected=expected,
        subject=subject,
        violation=cause if isinstance(cause, Violation) else None,
    )
