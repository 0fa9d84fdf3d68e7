"""The stages that faults share. A recipe brings the client to a state, and makes one message.

A fault is a valid recipe, its control, with something changed.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, NamedTuple, Self

from mls_driver.faults.forger import ANA, DAN, FAY, PRIVATE, Edit, Edits, Forger
from mls_driver.faults.items import NEW_MEMBER_COMMIT, Item, key_package
from mls_driver.faults.subject import Reply, Subject, expect_agreement
from mls_driver.mls import framing
from mls_driver.mls.commit import NewCommit
from mls_driver.mls.environment import Hooks
from mls_driver.mls.messages import Add, ReInit, Sender, Welcome, unwrap, unwrap_framed, wrap
from mls_driver.mls.nodes import Extensions, KeyPackage
from mls_driver.mls.policy import UNCHECKED
from mls_driver.mls.proposals import Proposed
from mls_driver.mls.registry import WireFormat
from mls_driver.mls.welcome import create_welcome

_HOOKS = {hook.name for hook in fields(Hooks)}
TEXT = b"hello, group"


class Offer(NamedTuple):
    packet: bytes
    deliver: Callable[[], Reply]
    carry_on: Callable[[], None]  # valid traffic, which must still work after a refusal


@dataclass(frozen=True, eq=False)
class Recipe(ABC):
    tag: ClassVar[str]
    framed: ClassVar[bool] = False  # whether the handshake mode bears on it

    edits: Edits = field(default_factory=dict)
    wire: Edit = lambda packet, _: packet
    handshake: str = ""  # the one mode in which it makes sense, if there is only one
    situation: str = ""  # as profiles name it: a server with a limit there is not tried
    group_extensions: Callable[[Forger], Extensions] = lambda _: ()
    history: Sequence["Commit"] = ()  # valid commits that come first

    def but(self, **changes: Any) -> Self:
        """A copy with other fields. A change that has the name of a hook goes into `edits`."""
        edits = {name: changes.pop(name) for name in _HOOKS.intersection(changes)}
        return replace(self, edits={**self.edits, **edits}, **changes)

    @abstractmethod
    def stage(self, forger: Forger, subject: Subject) -> Offer: ...

    def admit(self, forger: Forger, subject: Subject) -> None:
        """Makes the client a member of a new group, and takes it through `history`."""
        forger.found(extensions=self.group_extensions(forger))
        package = subject.key_package(forger.suite.id)
        welcome = Commit(path=True).welcome(forger, package)
        authenticator = forger.secrets.epoch_authenticator
        expect_agreement(subject.join("JoinGroup", welcome, b"", authenticator), "a valid Welcome")
        for commit in self.history:
            commit.play(forger, subject)


def say(forger: Forger, subject: Subject, who: int) -> None:
    signed = forger.sign(framing.member(who), who, TEXT, wire_format=PRIVATE)
    expect_agreement(subject.unprotect(forger.protect(signed), TEXT), "a valid message")


def carry_on(forger: Forger, subject: Subject) -> None:
    """A commit, and then a message each way. Any proposals that the client holds expire."""
    forger.outbox.clear()
    Commit(by=DAN).play(forger, subject)
    say(forger, subject, DAN)
    _, opened = forger.epochs[-1].unprotect(unwrap_framed(subject.protect(TEXT)), UNCHECKED)
    expect_agreement(Reply.of(opened.signed.content.application_data, TEXT), "its own message")


# Where a message can be made, other than in the epoch that the client is in


def last_epoch(forger: Forger) -> Forger:
    return replace(forger, epochs=forger.epochs[:-1])


def next_epoch(forger: Forger) -> Forger:
    ahead = forger.fork()
    ahead.enter(Commit().make(ahead))
    return ahead


def other_group(forger: Forger) -> Forger:
    """A group of the same people, at the same epoch."""
    other = forger.fork()
    other.found(b"other", epoch=forger.state.context.epoch)
    return other


@dataclass(frozen=True, eq=False)
class Commit(Recipe):
    """The client is a member, and gets a commit along with the proposals that it refers to."""

    tag = "commit"
    framed = True

    proposals: Sequence[Item] = ()
    unused: Sequence[Item] = ()  # sent, and left out of the commit
    by: int = ANA
    sender: Sender | None = None  # by default, the member `by`
    path: bool = False  # send one even if none is required
    place: Callable[[Forger], Forger] = lambda forger: forger
    replay: bool = False  # the client has handled this very commit already

    def make(self, forger: Forger, *more: Item) -> NewCommit:
        sender = self.sender or framing.member(self.by)
        made = [item(forger) for item in (*more, *self.proposals)]
        listed = [p if isinstance(p, Proposed) else Proposed(p, sender) for p in made]
        return forger.commit(sender, self.by, listed, self.path, self.edits)

    def welcome(self, forger: Forger, package: KeyPackage, external_tree: bool = False) -> bytes:
        """Makes and follows this commit, with an Add of `package` in front."""
        commit = self.make(forger, lambda _: Add(package))
        forger.enter(commit)
        env = forger.env(self.edits)
        return wrap(create_welcome(env, commit, forger.key(self.by), not external_tree))

    def send(self, forger: Forger, subject: Subject) -> tuple[NewCommit, list[bytes], bytes]:
        """The commit, and the proposals and the packet that the client is to get."""
        for item in self.unused:
            item(forger)
        commit = self.make(forger)
        packet = self.wire(forger.protect(commit.signed, self.edits), forger)
        proposals = forger.outbox.copy()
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
        proposals: list[bytes]
        if self.replay:
            # A client that applied it again could only arrive somewhere else.
            packet, proposals, authenticator = self.play(forger, subject), [], forger.random(32)
            reinit = False
        else:
            commit, proposals, packet = self.send(self.place(forger), subject)
            authenticator = commit.scheduled.secrets.epoch_authenticator
            reinit = any(isinstance(p.proposal, ReInit) for p in commit.changes.proposals)

        def deliver() -> Reply:
            if reinit:
                return subject.handle_reinit(proposals, packet, authenticator)[0]
            return subject.handle_commit(proposals, packet, authenticator)

        return Offer(packet, deliver, lambda: carry_on(forger, subject))


@dataclass(frozen=True, eq=False)
class ExternalCommit(Commit):
    tag = "external-commit"

    by: int = FAY
    sender: Sender | None = NEW_MEMBER_COMMIT
    path: bool = True


@dataclass(frozen=True, eq=False)
class Message(Recipe):
    """The client is a member, and gets application data."""

    tag = "message"

    by: int = ANA
    text: bytes = TEXT
    wire_format: WireFormat = PRIVATE
    place: Callable[[Forger], Forger] = lambda forger: forger
    overtaken: int = 0  # by this many later messages, which the client reads first
    replay: bool = False  # the client has read this very message already

    def stage(self, forger: Forger, subject: Subject) -> Offer:
        self.admit(forger, subject)
        place, sender = self.place(forger), framing.member(self.by)
        signed = place.sign(sender, self.by, self.text, self.edits, self.wire_format)
        packet = self.wire(place.protect(signed, self.edits), place)
        for _ in range(self.overtaken):
            say(forger, subject, self.by)
        if self.replay:
            expect_agreement(subject.unprotect(packet, self.text), "a valid message")

        def go_on() -> None:
            # The refused message may have spent its own key, but not the sender's next one.
            say(forger, subject, ANA)
            carry_on(forger, subject)

        return Offer(packet, lambda: subject.unprotect(packet, self.text), go_on)


@dataclass(frozen=True, eq=False)
class Adding(Recipe):
    """The client is a member, and is asked to commit an Add of a KeyPackage."""

    tag = "key-package"

    who: int = FAY

    def stage(self, forger: Forger, subject: Subject) -> Offer:
        self.admit(forger, subject)
        packet = self.wire(wrap(key_package(forger, self.who, self.edits)), forger)
        committed = False

        def deliver() -> Reply:
            nonlocal committed
            welcome = subject.add(packet)
            committed = True  # perhaps without the Add, which is a way to refuse it
            return Reply.AGREED if welcome and unwrap(welcome, Welcome).secrets else Reply.IGNORED

        return Offer(
            packet, deliver, lambda: subject.merge() if committed else carry_on(forger, subject)
        )
