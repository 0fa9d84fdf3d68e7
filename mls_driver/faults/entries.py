"""The recipes in which the client meets a group from outside: a Welcome or a GroupInfo.

Their `edits` also shape the commit before, and their `history` comes before that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mls_driver.faults import items
from mls_driver.faults.edits import put
from mls_driver.faults.forger import ANA, FAY, MEMBERS, Forger
from mls_driver.faults.items import NEW_GROUP, Inline, Item
from mls_driver.faults.recipes import (
    Commit,
    Offer,
    Recipe,
    carry_on,
    end_by_reinit,
    start_afresh,
)
from mls_driver.faults.requests import describe, emitted
from mls_driver.faults.subject import Inapplicable, Reply, Subject, expect_agreement
from mls_driver.interface import CallError
from mls_driver.mls.extensions import ExternalSender
from mls_driver.mls.messages import unwrap
from mls_driver.mls.nodes import Extensions, KeyPackage
from mls_driver.mls.registry import MLS10
from mls_driver.mls.resumption import BRANCH, REINIT
from mls_driver.mls.suites import SUITES
from mls_driver.mls.welcome import export_tree
from mls_driver.verdict.obligation import Ability, Demand, Role


@dataclass(frozen=True, eq=False)
class Entry(Recipe):
    role = Role.JOINER

    proposals: Sequence[Item] = ()  # beside the Add
    resumption: Sequence[Item] = ()  # the PSKs that tie the group to an older one
    by: int = ANA
    path: bool = True
    external_tree: bool = False
    group_name: bytes = b"group"
    members: Sequence[int] = MEMBERS
    epoch: int = 0  # at which the group starts
    usable: bool = True  # False if the RFC does not say how messages work in such a group

    def _commit(self) -> Commit:
        proposals = (*self.proposals, *self.resumption)
        return Commit(self.edits, proposals=proposals, by=self.by, path=self.path)

    def _found(self, forger: Forger, extensions: Extensions) -> None:
        forger.found(self.group_name, self.members, extensions, self.epoch)
        for commit in self.history:
            commit.skip(forger)

    def _tree(self, forger: Forger) -> bytes:
        return export_tree(forger.env(self.edits), forger.state.tree) if self.external_tree else b""

    def _welcome(
        self,
        rpc: str,
        forger: Forger,
        subject: Subject,
        package: KeyPackage,
        old: Forger | None = None,
    ) -> Offer:
        """After a refusal, the `old` group goes on. With none, the client joins a sound one."""
        packet = self._commit().welcome(forger, package, self.external_tree)
        subject.store(forger.psks, joining=True)
        tree, authenticator = self._tree(forger), forger.secrets.epoch_authenticator
        return Offer(
            [packet],
            lambda: subject.join(rpc, packet, tree, authenticator),
            lambda: carry_on(old, subject) if old else start_afresh(forger, subject),
            lambda valid: carry_on(forger, subject, commit=valid) if self.usable else None,
            authenticator,
            tree,
        )


@dataclass(frozen=True, eq=False)
class Joining(Entry):
    """The client gets a Welcome."""

    tag = "welcome"

    def stage(self, forger: Forger, subject: Subject) -> Offer:
        package = self.meet(forger, subject)
        self._found(forger, self.extensions(forger))
        return self._welcome("JoinGroup", forger, subject, package)


@dataclass(frozen=True, eq=False)
class Resumed(Entry):
    """The client is in an old group, and gets the Welcome to one that resumes it."""

    group_name: bytes = NEW_GROUP

    def _admit_to_old(self, forger: Forger, subject: Subject) -> None:
        replace(self, history=()).admit(forger, subject)

    def _found(self, forger: Forger, extensions: Extensions) -> None:
        """The new group must be at epoch 1, so its history starts before 0 and is not counted."""
        old = forger.epochs
        start = (self.epoch - len(self.history)) % 2**64
        Entry._found(replace(self, epoch=start), forger, extensions)
        forger.epochs = (*old, forger.epochs[-1])


@dataclass(frozen=True, eq=False)
class Reinitializing(Resumed):
    tag = "reinit"

    resumption: Sequence[Item] = (items.resumption(REINIT, back=1),)
    new_extensions: Extensions = ()  # that only the ReInit and the new group have
    version: int = MLS10  # that the ReInit names

    def stage(self, forger: Forger, subject: Subject) -> Offer:
        self._admit_to_old(forger, subject)
        extensions = (*self.extensions(forger), *self.new_extensions)
        reinit = items.edited(items.reinit(*extensions), put("version", self.version))
        try:
            package = end_by_reinit(forger, subject, reinit)
        except CallError as error:
            if error.kind != "refused" or (self.version == MLS10 and not self.new_extensions):
                raise
            return _refused_early(error, forger, subject)
        if self.version != MLS10 and package.startswith(self.version.to_bytes(2)):
            raise Inapplicable("it has made a KeyPackage of that version, which we cannot add")
        self._found(forger, extensions)
        return self._welcome("HandleReInitWelcome", forger, subject, unwrap(package, KeyPackage))


def _refused_early(error: CallError, forger: Forger, subject: Subject) -> Offer:
    """A client need not wait for the Welcome to refuse what the ReInit names."""

    def deliver() -> Reply:
        raise error

    return Offer([subject.calls[-1].request.commit], deliver, lambda: start_afresh(forger, subject))


@dataclass(frozen=True, eq=False)
class Branching(Resumed):
    tag = "branch"

    resumption: Sequence[Item] = (items.resumption(BRANCH, back=1),)
    other_suite: bool = False

    def stage(self, forger: Forger, subject: Subject) -> Offer:
        self._admit_to_old(forger, subject)
        old = forger.fork()
        if self.other_suite:
            others = [id for id in subject.suites if id in SUITES and id != forger.suite.id]
            if not others:
                raise Inapplicable("it takes a second cipher suite")
            forger.suite = SUITES[others[0]]
        self._found(forger, self.extensions(forger))
        package = subject.key_package(forger.suite.id)
        return self._welcome("HandleBranch", forger, subject, package, old)


@dataclass(frozen=True, eq=False)
class Outside(Entry):
    """The client gets a GroupInfo. Fay has the leaf that a Welcome would give it."""

    tag = "group-info"
    role = Role.OUTSIDER

    def _info(self, forger: Forger, subject: Subject, *more: ExternalSender) -> tuple[bytes, bytes]:
        """The GroupInfo and the tree beside it. `more` are the group's external senders."""
        if self.optional:
            self.meet(forger, subject)
        senders = (items.external_senders(*more),) if more else ()
        self._found(forger, (*self.extensions(forger), *senders))
        self._commit().skip(forger, items.add(FAY))
        info = forger.group_info(self.edits, self.external_tree)
        return forger.packet(info, self.edits), self._tree(forger)


@dataclass(frozen=True, eq=False)
class JoiningExternally(Outside):
    demands: tuple[Demand, ...] = (Demand(Ability.EXTERNAL_COMMIT),)

    def stage(self, forger: Forger, subject: Subject) -> Offer:
        packet, tree = self._info(forger, subject)
        commit = b""

        def deliver() -> Reply:
            nonlocal commit
            commit = subject.join_externally(packet, tree)
            return emitted(commit)

        def go_on(valid: bool) -> None:
            if valid:
                forger.follow(commit)
                expect_agreement(subject.is_at(forger.secrets.epoch_authenticator), "its join")

        return Offer([packet], deliver, lambda: start_afresh(forger, subject), go_on, tree=tree)


@dataclass(frozen=True, eq=False)
class ProposingItself(Outside):
    """The client is asked to propose its own Add. The interface gives it no tree beside."""

    demands: tuple[Demand, ...] = (Demand(Ability.NEW_MEMBER_PROPOSAL),)

    def stage(self, forger: Forger, subject: Subject) -> Offer:
        packet, _ = self._info(forger, subject)
        return Offer(
            [packet],
            lambda: emitted(subject.propose_itself(packet)),
            lambda: start_afresh(forger, subject),
        )


@dataclass(frozen=True, eq=False)
class Signing(Outside):
    """The client is the group's external sender, and is asked to make a proposal."""

    makes_signer = True

    demands: tuple[Demand, ...] = (Demand(Ability.EXTERNAL_SENDER, kind="add"),)
    external_tree: bool = True  # several test servers look only there
    asked: Inline = items.add(items.SIGNER)  # noqa: RUF009

    def stage(self, forger: Forger, subject: Subject) -> Offer:
        sender = ExternalSender.decode(subject.create_signer(forger.suite.id))
        packet, tree = self._info(forger, subject, sender)
        asked = describe(self.asked(forger), forger, subject)
        return Offer(
            [asked.key_package, packet],
            lambda: emitted(subject.propose_as_signer(packet, tree, asked)),
            lambda: start_afresh(forger, subject),
            tree=tree,
        )
