"""A recipe brings the client to a state, and makes one message. Here the client is a receiver.

A fault is a valid recipe, its control, with something changed.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple, Self

from mls_driver.faults import items
from mls_driver.faults.company import make_proposals
from mls_driver.faults.edits import put, signed_by
from mls_driver.faults.forger import (
    ANA,
    BEN,
    CLIENT,
    DAN,
    EDITS,
    EVE,
    FAY,
    PRIVATE,
    Capability,
    Edits,
    Forger,
    Seats,
)
from mls_driver.faults.items import NEW_MEMBER_COMMIT, Inline, Item, Referenced
from mls_driver.faults.subject import Inapplicable, Reply, Subject, expect_agreement
from mls_driver.interface import CallError
from mls_driver.mls.commit import NewCommit
from mls_driver.mls.messages import Add, ReInit, Sender
from mls_driver.mls.nodes import Extensions, KeyPackage
from mls_driver.mls.proposals import Proposed
from mls_driver.mls.registry import (
    DEFAULT_EXTENSIONS,
    DEFAULT_PROPOSALS,
    DRAWN_AT_RANDOM,
    CredentialType,
    WireFormat,
)
from mls_driver.verdict.obligation import Ability, Demand, Role

TEXT = b"hello, group"

# Nobody reads the path of a commit from before the client joined, so no leaf is sent a secret.
_UNSEEN: Edits = {"excluded_leaves": put("", frozenset(range(16)))}


class GapRefused(Exception):
    """All valid traffic worked but a message after a lost one. The argument is the CallError."""


class Offer(NamedTuple):
    packets: Sequence[bytes]  # any proposals, and then the message
    deliver: Callable[[], Reply]
    # Valid traffic that must still work. `after_acceptance` is told whether the message was valid.
    after_refusal: Callable[[], None]
    after_acceptance: Callable[[bool], None] = lambda _: None
    authenticator: bytes = b""  # of the epoch that the message leads to
    tree: bytes = b""  # that goes beside the message


@dataclass(frozen=True, eq=False)
class Recipe(ABC):
    tag: ClassVar[str]
    role: ClassVar[Role] = Role.RECEIVER  # in which its demands are made, if they name no other
    makes_signer: ClassVar[bool] = False  # of which some servers keep one for all their callers
    framed: ClassVar[bool] = False  # whether the handshake mode bears on it

    edits: Edits = field(default_factory=dict)
    handshake: str = ""  # the one mode in which it makes sense, if there is only one
    demands: tuple[Demand, ...] = ()  # what an application may refuse it for
    situations: frozenset[str] = frozenset()  # as the limits of a profile name them

    # The group
    seats: Seats = field(default_factory=dict)
    group_extensions: Callable[[Forger], Extensions] = lambda _: ()
    signer: bool = False  # it also has an external sender
    # Its members list a capability of the client's that a leaf may lack: any, or this one.
    optional: bool | Capability = False
    entry: Literal["merged", "unmerged", "external"] = "merged"  # how the client joins it
    history: Sequence["Commit"] = ()  # valid commits that come first
    own_commit: Literal["", "merged", "pending"] = ""  # the last thing that the client did
    removed: bool = False  # it has been removed, by a commit that the forger does not follow

    def but(self, **changes: Any) -> Self:
        """A copy with other fields. A change that has the name of an edit goes into `edits`."""
        edits = {name: changes.pop(name) for name in EDITS.intersection(changes)}
        demands = (*self.demands, *changes.pop("demands", ()))
        situations = self.situations.union(changes.pop("situations", ()))
        edits = {**self.edits, **edits}
        return replace(self, edits=edits, demands=demands, situations=situations, **changes)

    @abstractmethod
    def stage(self, forger: Forger, subject: Subject) -> Offer: ...

    def offer(self, forger: Forger, subject: Subject) -> Offer:
        staged = self.stage(forger, subject)
        if not self.removed:
            return staged
        afresh = partial(start_afresh, forger, subject)
        return staged._replace(after_refusal=afresh, after_acceptance=lambda _: None)

    def extensions(self, forger: Forger) -> Extensions:
        senders = (items.external_senders(items.signer(forger)),) if self.signer else ()
        return (*self.group_extensions(forger), *senders)

    def meet(self, forger: Forger, subject: Subject) -> KeyPackage:
        """The client's KeyPackage, to which the other people's capabilities are fitted."""
        package = subject.key_package(forger.suite.id)
        if self.optional:
            forger.optional = _optional_capability(package, self.optional)
        return package

    def admit(self, forger: Forger, subject: Subject) -> None:
        """Makes the client a member of a new group, and takes it through `history`."""
        package = self.meet(forger, subject)
        forger.found(extensions=self.extensions(forger))
        if self.entry != "merged":
            Commit().skip(forger)
        if self.entry == "external":
            forger.follow(subject.join_externally(forger.packet(forger.group_info()), b""))
            expect_agreement(subject.is_at(forger.secrets.epoch_authenticator), "its external join")
        else:
            Commit(path=self.entry == "merged").invite(forger, subject, package)
        for commit in self.history:
            commit.play(forger, subject)
        if self.own_commit == "merged":
            merge(forger, subject, subject.commit(path=True))
        elif self.own_commit == "pending":
            subject.commit(path=True)
        if self.removed:
            subject.leave(Commit(proposals=[items.remove(CLIENT)], by=EVE).send(forger, subject)[2])


def _optional_capability(package: KeyPackage, wanted: bool | Capability) -> Capability:
    listed = package.leaf_node.capabilities
    if isinstance(wanted, Capability):
        if wanted.value not in getattr(listed, wanted.field):
            raise Inapplicable(f"the client does not list {wanted.value} in its {wanted.field}")
        return wanted
    common = {
        "credentials": {CredentialType.BASIC},
        "extensions": DEFAULT_EXTENSIONS,
        "proposals": DEFAULT_PROPOSALS,
    }
    for name, usual in common.items():
        for value in getattr(listed, name):
            if value not in usual and value not in DRAWN_AT_RANDOM:
                return Capability(name, value)
    raise Inapplicable("the client lists no capability that a valid leaf can lack")


# Valid traffic


def say(forger: Forger, subject: Subject, who: int) -> None:
    signed = forger.sign(forger.member(who), forger.key(who), TEXT, wire_format=PRIVATE)
    expect_agreement(subject.unprotect(forger.protect(signed), TEXT), "a valid message")


def talk(forger: Forger, subject: Subject) -> None:
    """A message each way."""
    say(forger, subject, DAN)
    written = forger.read(subject.protect(TEXT)).content.application_data
    expect_agreement(Reply.of(written, TEXT), "its own message")


def carry_on(forger: Forger, subject: Subject, commit: bool = True) -> None:
    """A commit, at which any proposals that the client holds expire, and a message each way."""
    if commit:
        forger.outbox.clear()
        forger.init_secret = b""
        Commit(by=DAN).play(forger, subject)
    talk(forger, subject)


def merge(forger: Forger, subject: Subject, commit: bytes) -> None:
    """Takes the group and the client through the client's own commit."""
    forger.follow(commit)
    expect_agreement(subject.merge(forger.secrets.epoch_authenticator), "its own commit")


def end_by_reinit(forger: Forger, subject: Subject, reinit: Inline) -> bytes:
    """Returns the client's KeyPackage for the new group."""
    # Test servers expect the ReInit in a message of its own.
    ending = Commit(proposals=[items.sent(reinit)])
    commit, proposals, packet = ending.send(forger, subject)
    forger.enter(commit)
    reply, package = subject.handle_reinit(proposals, packet, forger.secrets.epoch_authenticator)
    expect_agreement(reply, "a valid ReInit commit")
    return package


def start_afresh(forger: Forger, subject: Subject) -> None:
    """The client joins a small sound group, with a new KeyPackage: the last may be spent."""
    forger.seats = {DAN: 0, CLIENT: 1}
    forger.found(b"sound", (DAN,))
    Commit(by=DAN).invite(forger, subject, subject.key_package(forger.suite.id))
    say(forger, subject, DAN)


# Where a message can be made, other than in the epoch that the client is in


def last_epoch(forger: Forger) -> Forger:
    return replace(forger, epochs=forger.epochs[:-1])


def next_epoch(forger: Forger) -> Forger:
    ahead = forger.fork()
    Commit().skip(ahead)
    return ahead


def other_group(forger: Forger) -> Forger:
    """A group of the same people, at the same epoch."""
    other, context = forger.fork(), forger.state.context
    other.found(b"other", extensions=context.extensions, epoch=context.epoch)
    return other


@dataclass(frozen=True, eq=False)
class Commit(Recipe):
    """The client is a member, and gets a commit along with the proposals that it refers to."""

    tag = "commit"
    framed = True

    proposals: Sequence[Item] = ()
    amid: bool = False  # valid ones stand round them
    unused: Sequence[Referenced] = ()  # sent, and left out of the commit
    reverse: bool = False  # the proposals arrive in the other order than the commit lists them
    by: int = ANA
    sender: Sender | None = None  # by default, the member `by`
    path: bool = False  # send one even if none is required
    place: Callable[[Forger], Forger] = lambda forger: forger
    replay: bool = False  # the client has handled this very commit already

    def make(self, forger: Forger, *more: Item, unseen: bool = False) -> NewCommit:
        sender = self.sender or forger.member(self.by)
        made = [item(forger) for item in more]
        made += (each for each, _ in make_proposals(forger, self.proposals, self.amid, [EVE]))
        listed = [p if isinstance(p, Proposed) else Proposed(p, sender) for p in made]
        edits = {**_UNSEEN, **self.edits} if unseen else self.edits
        return forger.commit(sender, self.by, listed, self.path, edits)

    def skip(self, forger: Forger, *more: Item) -> NewCommit:
        """Takes the group through this commit, which the client never gets."""
        commit = self.make(forger, *more, unseen=True)
        forger.enter(commit)
        forger.outbox.clear()
        return commit

    def welcome(self, forger: Forger, package: KeyPackage, external_tree: bool = False) -> bytes:
        """Makes and follows this commit, with an Add of `package` in front."""
        commit = self.skip(forger, lambda _: Add(package))
        return forger.welcome(commit, self.by, self.edits, external_tree)

    def invite(self, forger: Forger, subject: Subject, package: KeyPackage) -> None:
        welcome = self.welcome(forger, package)
        reply = subject.join("JoinGroup", welcome, b"", forger.secrets.epoch_authenticator)
        expect_agreement(reply, "a valid Welcome")

    def send(self, forger: Forger, subject: Subject) -> tuple[NewCommit, list[bytes], bytes]:
        """The commit, and the proposals and the packet that the client is to get."""
        for item in self.unused:
            item(forger)
        commit = self.make(forger)
        packet = forger.protect(commit.signed, self.edits)
        proposals = forger.outbox[:: -1 if self.reverse else 1]
        forger.outbox.clear()
        subject.store(forger.psks)
        return commit, proposals, packet

    def play(self, forger: Forger, subject: Subject) -> bytes:
        """Takes the group and the client through this commit."""
        commit, proposals, packet = self.send(forger, subject)
        forger.enter(commit)
        reply = subject.handle_commit(proposals, packet, forger.secrets.epoch_authenticator)
        expect_agreement(reply, "a valid commit")
        return packet

    def stage(self, forger: Forger, subject: Subject) -> Offer:
        self.admit(forger, subject)
        if self.replay:
            # A client that applied it again could only arrive somewhere else.
            packet, elsewhere = self.play(forger, subject), forger.suite.hash(forger.token)
            return Offer(
                [packet],
                lambda: subject.handle_commit([], packet, elsewhere),
                lambda: carry_on(forger, subject),
                authenticator=elsewhere,
            )
        commit, proposals, packet = self.send(self.place(forger), subject)
        authenticator = commit.scheduled.secrets.epoch_authenticator
        reinit = any(isinstance(p.proposal, ReInit) for p in commit.changes.proposals)

        def deliver() -> Reply:
            if reinit:
                return subject.handle_reinit(proposals, packet, authenticator)[0]
            return subject.handle_commit(proposals, packet, authenticator)

        def go_on(valid: bool) -> None:
            # The tree of an invalid commit may be of no use for another path.
            if not reinit:
                forger.enter(commit)
                carry_on(forger, subject, commit=valid)

        packets = [*proposals, packet]
        return Offer(packets, deliver, lambda: carry_on(forger, subject), go_on, authenticator)


@dataclass(frozen=True, eq=False)
class ExternalCommit(Commit):
    tag = "external-commit"

    demands: tuple[Demand, ...] = (Demand(Ability.EXTERNAL_COMMIT),)
    proposals: Sequence[Item] = (items.external_init,)
    by: int = FAY
    sender: Sender | None = NEW_MEMBER_COMMIT
    path: bool = True


@dataclass(frozen=True, eq=False)
class Removal(Commit):
    """The commit removes the client, which reaches no new epoch. Only an error is a refusal."""

    demands: tuple[Demand, ...] = (Demand(Ability.OWN_REMOVAL),)
    situations: frozenset[str] = frozenset({"own-removal"})
    proposals: Sequence[Item] = (items.remove(CLIENT),)

    def stage(self, forger: Forger, subject: Subject) -> Offer:
        self.admit(forger, subject)
        _, _, forged = Commit(by=EVE).but(signed_content=signed_by(BEN)).send(forger, subject)
        if not subject.refuses_aloud(forged):
            raise Inapplicable("it gives no error for a forged commit, so a refusal would not show")
        _, proposals, packet = self.send(forger, subject)

        def deliver() -> Reply:
            subject.handle_commit(proposals, packet, b"")
            return Reply.AGREED

        return Offer([*proposals, packet], deliver, lambda: carry_on(forger, subject))


@dataclass(frozen=True, eq=False)
class Message(Recipe):
    """The client is a member, and gets application data."""

    tag = "message"

    by: int = ANA
    text: bytes = TEXT
    wire_format: WireFormat = PRIVATE
    place: Callable[[Forger], Forger] = lambda forger: forger
    earlier: int = 0  # messages of Ana's that the client has read before
    overtaken: int = 0  # by this many later messages of Ana's, which the client reads first
    replay: bool = False  # the client has read this very message already
    echo: bool = False  # it gets a message of its own instead, as from a delivery service

    def stage(self, forger: Forger, subject: Subject) -> Offer:
        self.admit(forger, subject)
        for _ in range(self.earlier):
            say(forger, subject, ANA)
        place, sender = self.place(forger), forger.member(self.by)
        signed = place.sign(sender, forger.key(self.by), self.text, self.edits, self.wire_format)
        packet = subject.protect(self.text) if self.echo else place.protect(signed, self.edits)

        def deliver() -> Reply:
            return subject.unprotect(packet, self.text, signed.content.authenticated_data)

        for _ in range(self.overtaken):
            say(forger, subject, ANA)
        if self.replay:
            expect_agreement(deliver(), "a valid message")

        def after_refusal() -> None:
            # The refused message may have spent its own key, but not the sender's next one.
            try:
                say(forger, subject, ANA)
            except CallError as error:
                if error.kind != "refused":
                    raise
                carry_on(forger, subject)
                raise GapRefused(error) from None
            carry_on(forger, subject)

        return Offer([packet], deliver, after_refusal, lambda _: carry_on(forger, subject))
