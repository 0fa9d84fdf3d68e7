"""The stages at which the client enters a group. Their `edits` also shape the commit before."""

from collections.abc import Sequence
from dataclasses import dataclass

from mls_driver.faults import items
from mls_driver.faults.forger import ANA, BEN, FAY, MEMBERS, Forger
from mls_driver.faults.items import NEW_GROUP, Item
from mls_driver.faults.recipes import Commit, Offer, Recipe, carry_on
from mls_driver.faults.subject import Subject, expect_agreement
from mls_driver.interface import CallError
from mls_driver.mls.messages import unwrap, wrap
from mls_driver.mls.nodes import KeyPackage
from mls_driver.mls.resumption import BRANCH, REINIT
from mls_driver.mls.suites import SUITES
from mls_driver.mls.welcome import export_tree

# Test servers expect the ReInit in a message of its own.
REINIT_COMMIT = Commit(proposals=[items.sent(items.reinit())])


@dataclass(frozen=True, eq=False)
class Entry(Recipe):
    proposals: Sequence[Item] = ()  # beside the Add
    by: int = ANA
    path: bool = True
    external_tree: bool = False

    def _commit(self) -> Commit:
        return Commit(self.edits, proposals=self.proposals, by=self.by, path=self.path)

    def _prepare(self, forger: Forger) -> None:
        forger.found(extensions=self.group_extensions(forger))
        for commit in self.history:
            forger.enter(commit.make(forger))

    def _tree(self, forger: Forger) -> bytes:
        return export_tree(forger.env(self.edits), forger.state.tree) if self.external_tree else b""

    def _welcome(
        self, rpc: str, forger: Forger, subject: Subject, package: KeyPackage, old: Forger | None
    ) -> Offer:
        """After a refusal, the `old` group goes on. With none, the client joins a sound one."""
        packet = self.wire(self._commit().welcome(forger, package, self.external_tree), forger)
        subject.store(forger.psks, joining=True)
        tree, authenticator = self._tree(forger), forger.secrets.epoch_authenticator

        def go_on() -> None:
            if old is None:
                Commit().admit(forger, subject)  # with a new KeyPackage: the first may be spent
            carry_on(old or forger, subject)

        return Offer(packet, lambda: subject.join(rpc, packet, tree, authenticator), go_on)


@dataclass(frozen=True, eq=False)
class Joining(Entry):
    """The client gets a Welcome."""

    tag = "welcome"

    def stage(self, forger: Forger, subject: Subject) -> Offer:
        self._prepare(forger)
        package = subject.key_package(forger.suite.id)
        return self._welcome("JoinGroup", forger, subject, package, None)


@dataclass(frozen=True, eq=False)
class JoiningExternally(Entry):
    """The client is asked to join from a GroupInfo. Fay has the leaf that a Welcome would give."""

    tag = "group-info"

    def stage(self, forger: Forger, subject: Subject) -> Offer:
        self._prepare(forger)
        forger.enter(self._commit().make(forger, items.add(FAY)))
        packet = self.wire(wrap(forger.group_info(self.edits, self.external_tree)), forger)
        tree = self._tree(forger)

        def go_on() -> None:
            forger.found()
            reply = subject.join_externally(wrap(forger.group_info()), b"")
            expect_agreement(reply, "a valid GroupInfo")

        return Offer(packet, lambda: subject.join_externally(packet, tree), go_on)


@dataclass(frozen=True, eq=False)
class Reinitializing(Entry):
    """The client has handled a ReInit commit, and gets the Welcome to the new group."""

    tag = "reinit"

    proposals: Sequence[Item] = (items.resumption(REINIT, back=1),)
    name: bytes = NEW_GROUP
    members: Sequence[int] = MEMBERS
    epoch: int = 0  # before the commit

    def stage(self, forger: Forger, subject: Subject) -> Offer:
        self.admit(forger, subject)
        commit, proposals, packet = REINIT_COMMIT.send(forger, subject)
        forger.enter(commit)
        authenticator = forger.secrets.epoch_authenticator
        reply, package = subject.handle_reinit(proposals, packet, authenticator)
        expect_agreement(reply, "a valid ReInit commit")
        forger.found(self.name, self.members, epoch=self.epoch)
        own = unwrap(package, KeyPackage)
        return self._welcome("HandleReInitWelcome", forger, subject, own, None)


@dataclass(frozen=True, eq=False)
class Branching(Reinitializing):
    """The client is a member, and gets the Welcome to a branch."""

    tag = "branch"

    proposals: Sequence[Item] = (items.resumption(BRANCH, back=1),)
    members: Sequence[int] = (ANA, BEN)
    other_suite: bool = False

    def stage(self, forger: Forger, subject: Subject) -> Offer:
        self.admit(forger, subject)
        old = forger.fork()
        if self.other_suite:
            others = [id for id in subject.suites if id in SUITES and id != forger.suite.id]
            if not others:
                raise CallError("unsupported", "UNIMPLEMENTED", "it takes a second cipher suite")
            forger.suite = SUITES[others[0]]
        forger.found(self.name, self.members, epoch=self.epoch)
        package = subject.key_package(forger.suite.id)
        return self._welcome("HandleBranch", forger, subject, package, old)
