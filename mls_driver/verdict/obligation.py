"""What RFC 9420 asks of the client that gets a request, and what it leaves to the application."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from mls_driver.mls.policy import Violation


class Duty(Enum):
    ACCEPT = auto()  # all of it has been checked, and is valid
    REFUSE = auto()
    EITHER = auto()  # the RFC allows both, and no other case says which this client should do
    UNKNOWN = auto()  # valid as far as the referee can see, but it cannot see all of it


class Ability(StrEnum):
    """A class of valid requests that an application may refuse, as a whole or beyond a limit."""

    MESSAGE_ORDER = "message-order"
    OLD_RESUMPTION_PSK = "old-resumption-psk"
    OWN_REMOVAL = "own-removal"
    EXTERNAL_COMMIT = "external-commit"
    RESYNC = "resync"
    EXTERNAL_SENDER = "external-sender"
    NEW_MEMBER_PROPOSAL = "new-member-proposal"
    BRANCH_EXTENSIONS = "branch-extensions"
    LONG_LIFETIME = "long-lifetime"
    WIRE_FORMAT = "wire-format"
    # These three have the id of the rule on which implementations differ.
    LEAF_DEFAULTS = "leaf-defaults"
    PACKAGE_EXTENSIONS = "key-package-extensions"
    IDENTITY_UNIQUE = "identity-unique"


# Why a client may lack each ability.
LEEWAY = {
    Ability.MESSAGE_ORDER: "an application limits late and skipped messages (sections 9.2, 15.3)",
    Ability.OLD_RESUMPTION_PSK: "an application limits the resumption PSKs it keeps (section 8.6)",
    Ability.OWN_REMOVAL: "the interface does not say how to report one's own removal",
    Ability.EXTERNAL_COMMIT: "an application chooses to allow external commits (section 12.4.3.2)",
    Ability.RESYNC: "an application need not allow a resync (section 12.4.3.2)",
    Ability.EXTERNAL_SENDER: "an application decides what outsiders may propose (section 12.2)",
    Ability.NEW_MEMBER_PROPOSAL: "an application decides who may add members (section 12.2)",
    Ability.BRANCH_EXTENSIONS: 'a branch has "the same parameters" as its parent (section 11.3)',
    Ability.LONG_LIFETIME: "an application sets a maximum lifetime (section 7.2)",
    Ability.WIRE_FORMAT: "an application may accept only one wire format (section 6)",
    Ability.LEAF_DEFAULTS: "a leaf lists default types, which section 7.2 forbids",
    Ability.PACKAGE_EXTENSIONS: "a KeyPackage has an unlisted extension, which section 10 forbids",
    Ability.IDENTITY_UNIQUE: "an application decides who counts as the same client (section 12.2)",
}

SHORT_LIFETIME = 600  # seconds. No application's maximum is taken to be less.

# These come from how another client makes its packets, and not from what a script asks for.
INCIDENTAL = frozenset(
    {
        Ability.LONG_LIFETIME,
        Ability.WIRE_FORMAT,
        Ability.LEAF_DEFAULTS,
        Ability.PACKAGE_EXTENSIONS,
        Ability.IDENTITY_UNIQUE,
    }
)


class Role(StrEnum):
    """What a client does with the packet that makes a demand. Its policy may differ for each."""

    RECEIVER = "receiver"  # it handles a commit or a message
    COMMITTER = "committer"  # it proposes or commits what it is given
    JOINER = "joiner"  # it takes a Welcome
    OUTSIDER = "outsider"  # it starts from a GroupInfo


class Demand(NamedTuple):
    """A request needs this much of an ability.

    The amounts of MESSAGE_ORDER are the epochs that a message is late, the generations that it
    skips, and those that it is behind. That of OLD_RESUMPTION_PSK is epochs, that of LONG_LIFETIME
    is seconds, and that of WIRE_FORMAT is 1 if the group asked for private handshakes. The kind of
    EXTERNAL_SENDER is the proposal's, and that of BRANCH_EXTENSIONS is `adds` or `drops`.
    """

    ability: Ability
    amounts: tuple[int, ...] = ()
    kind: str = ""
    role: Role = Role.RECEIVER


@dataclass(frozen=True)
class Obligation:
    duty: Duty
    reason: str = ""
    violation: Violation | None = None  # the rule behind the duty
    senders: tuple[str, ...] = ()  # of the packets in the request
    situations: frozenset[str] = frozenset()  # what a profile's limits can be conditional on
    demands: tuple[Demand, ...] = ()  # a client that lacks one of these may refuse
    name: str = ""  # of the case, if the duty is EITHER
