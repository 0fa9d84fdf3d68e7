"""The recipes in which the client is a member, and is asked to send something with a defect in it.

It may refuse, or it may leave the defective part out. Only what it sends counts as accepted.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from mls_driver.faults import items
from mls_driver.faults.company import make_proposals
from mls_driver.faults.forger import (
    ANA,
    CAT,
    CLIENT,
    DAN,
    EVE,
    MEMBERS,
    NO_EDITS,
    Capability,
    Edits,
    Forger,
    identity,
)
from mls_driver.faults.items import NEW_GROUP, Inline, Item
from mls_driver.faults.recipes import (
    TEXT,
    Offer,
    Recipe,
    carry_on,
    end_by_reinit,
    merge,
    start_afresh,
)
from mls_driver.faults.subject import Reply, Subject
from mls_driver.interface import pb
from mls_driver.mls.messages import (
    Add,
    GroupContextExtensions,
    PreSharedKey,
    Proposal,
    ReInit,
    Remove,
    Update,
    Welcome,
    header,
    unwrap,
    unwrap_framed,
)
from mls_driver.mls.nodes import Extensions
from mls_driver.mls.policy import Stuck, Violation
from mls_driver.mls.proposals import Proposed
from mls_driver.mls.registry import PSKType
from mls_driver.verdict.obligation import Role


def emitted(packet: bytes) -> Reply:
    return Reply.AGREED if packet else Reply.IGNORED


def _extensions(extensions: Extensions) -> list[pb.Extension]:
    return [
        pb.Extension(extension_type=each.extension_type, extension_data=each.extension_data)
        for each in extensions
    ]


def describe(
    proposal: Proposal, forger: Forger, subject: Subject, edits: Edits = NO_EDITS
) -> pb.ProposalDescription:
    """The request for a proposal. `edits` are for the packet of an Add's KeyPackage."""
    described = pb.ProposalDescription
    forger.note("proposal", proposal)
    match proposal:
        case Add(key_package=package):
            return described(proposal_type=b"add", key_package=forger.packet(package, edits))
        case Update():  # which only a call of its own can ask for
            return described(proposal_type=b"update")
        case Remove(removed=index):
            who = next(who for who in range(8) if forger.seat(who) == index)
            name = subject.identity if who == CLIENT else identity(who)
            return described(proposal_type=b"remove", removed_id=name)
        case PreSharedKey(psk=psk) if psk.psktype == PSKType.EXTERNAL:
            return described(proposal_type=b"externalPSK", psk_id=psk.psk_id)
        case PreSharedKey(psk=psk):
            return described(proposal_type=b"resumptionPSK", epoch_id=psk.psk_epoch)
        case GroupContextExtensions(extensions=new):
            return described(proposal_type=b"groupContextExtensions", extensions=_extensions(new))
        case ReInit(group_id=group_id, cipher_suite=suite, extensions=new):
            return described(
                proposal_type=b"reinit",
                group_id=group_id,
                cipher_suite=suite,
                extensions=_extensions(new),
            )
    raise TypeError(f"the interface cannot ask for {type(proposal).__name__}")


def _propose(subject: Subject, asked: pb.ProposalDescription) -> bytes:
    rpc, *fields = {
        b"add": ("AddProposal", "key_package"),
        b"update": ("UpdateProposal",),
        b"remove": ("RemoveProposal", "removed_id"),
        b"externalPSK": ("ExternalPSKProposal", "psk_id"),
        b"resumptionPSK": ("ResumptionPSKProposal", "epoch_id"),
        b"groupContextExtensions": ("GroupContextExtensionsProposal", "extensions"),
        b"reinit": ("ReInitProposal", "group_id", "cipher_suite", "extensions"),
    }[asked.proposal_type]
    return subject.propose(rpc, **{name: getattr(asked, name) for name in fields})


def _tally(proposals: Iterable[Proposal]) -> Counter[bytes]:
    """A client that is asked for a PSK proposal chooses the nonce."""
    return Counter(
        p.psk.without_nonce if isinstance(p, PreSharedKey) else p.wire for p in proposals
    )


def _covers(forger: Forger, packet: bytes, offered: Sequence[Proposal]) -> bool:
    """Whether the client's commit has all of these proposals."""
    commit = forger.read(packet).content.commit
    present, unknown = [], 0
    for listed in commit.proposals if commit else ():
        if listed.proposal:
            present.append(listed.proposal)
        elif listed.reference in forger.proposed:
            present.append(forger.proposed[listed.reference].proposal)
        else:
            unknown += 1  # the client has read some damaged packet in a way of its own
    return (_tally(offered) - _tally(present)).total() <= unknown


@dataclass(frozen=True, eq=False)
class Committing(Recipe):
    """The client is asked for a commit. It is given the proposals that are `sent` by reference."""

    tag = "committer"
    role = Role.COMMITTER
    framed = True

    proposals: Sequence[Item] = ()
    amid: bool = False  # valid ones stand round them
    # It is asked to commit the others by value, or to propose them, or to do both in turn.
    steps: Literal["commit", "propose", "both"] = "commit"
    path: bool = False

    def stage(self, forger: Forger, subject: Subject) -> Offer:
        self.admit(forger, subject)
        offered, asked = [], []
        for made, wanted in make_proposals(forger, self.proposals, self.amid, [EVE, ANA]):
            proposal = made.proposal if isinstance(made, Proposed) else made
            if not isinstance(made, Proposed):
                asked.append(describe(made, forger, subject, self.edits if wanted else NO_EDITS))
            if wanted:
                offered.append(proposal)
        received = forger.outbox.copy()
        subject.store(forger.psks)
        reinit = bool(received) and any(isinstance(proposal, ReInit) for proposal in offered)
        commit = b""

        def deliver() -> Reply:
            nonlocal commit
            own = [] if self.steps == "commit" else [_propose(subject, each) for each in asked]
            if self.steps == "propose":
                return emitted(own[0])
            rpc = "ReInitCommit" if reinit else "Commit"
            commit = subject.commit(received, own, () if own else asked, self.path, rpc)
            try:
                for packet in own:
                    forger.read(packet)
                return Reply.AGREED if _covers(forger, commit, offered) else Reply.IGNORED
            except (Violation, Stuck):  # what it sent is as malformed as what it was given
                return Reply.DIVERGED if commit else Reply.IGNORED

        def go_on(valid: bool = True) -> None:
            if reinit and commit:
                return
            if commit and valid:
                merge(forger, subject, commit)
            if valid:
                carry_on(forger, subject, commit=not commit)

        packets = [*received, *(each.key_package for each in asked if each.proposal_type == b"add")]
        return Offer(packets or [b""], deliver, go_on, go_on)


@dataclass(frozen=True, eq=False)
class Adding(Committing):
    """The client is given a KeyPackage. How its own messages are framed makes no difference."""

    tag = "key-package"
    framed = False


@dataclass(frozen=True, eq=False)
class Sending(Recipe):
    """The client is asked for a message that is valid in itself."""

    tag = "message"
    role = Role.COMMITTER

    # Application data, an empty commit or a proposal
    asked: Literal["message", "commit"] | Inline = "message"
    proposed: bool = False  # it has just proposed to remove Cat, and no commit has covered that
    ended: bool = False  # it has just handled the commit of a ReInit

    def stage(self, forger: Forger, subject: Subject) -> Offer:
        self.admit(forger, subject)
        if self.proposed:
            subject.propose("RemoveProposal", removed_id=identity(CAT))
        if self.ended:
            end_by_reinit(forger, subject, items.reinit())

        def send() -> bytes:
            if isinstance(self.asked, str):
                return subject.protect(TEXT) if self.asked == "message" else subject.commit()
            asked = describe(self.asked(forger), forger, subject)
            subject.store(forger.psks)
            return _propose(subject, asked)

        def deliver() -> Reply:
            packet = send()
            # On some servers the id that we hold still names the epoch before the ReInit.
            epoch = header(unwrap_framed(packet)).epoch if packet else None
            return Reply.AGREED if epoch == forger.state.context.epoch else Reply.IGNORED

        go_on = start_afresh if self.ended else carry_on
        return Offer([b""], deliver, lambda: go_on(forger, subject))


@dataclass(frozen=True, eq=False)
class Resuming(Recipe):
    """The client is asked to start a branch or, after a ReInit, the new group."""

    tag = "key-package"
    role = Role.COMMITTER

    reinit: bool = False
    members: Sequence[int] = MEMBERS  # of the new group, with their usual KeyPackages
    proposals: Sequence[Inline] = ()  # the Adds of any further ones
    others_list: Capability | None = None  # which the client does not
    new_extensions: Extensions = ()  # that only the new group has

    def stage(self, forger: Forger, subject: Subject) -> Offer:
        forger.optional = self.others_list
        self.admit(forger, subject)
        extensions = (*self.extensions(forger), *self.new_extensions)
        forger.note("extensions", extensions)
        if self.reinit and not self.new_extensions:  # if it has those, the ReInit may be refused
            end_by_reinit(forger, subject, items.reinit(*extensions))
        special = [item(forger) for item in self.proposals]
        packages = [forger.person(who).key_package for who in self.members]
        packets = [forger.packet(package) for package in packages]
        for add in special:  # not at either end of the list
            assert isinstance(add, Add)
            packages.insert(1, add.key_package)
            packets.insert(1, forger.packet(add.key_package, self.edits))
        forger.note("key_packages", tuple(packages))
        branched = False

        def deliver() -> Reply:
            nonlocal branched
            if self.reinit and self.new_extensions:
                end_by_reinit(forger, subject, items.reinit(*extensions))
            if self.reinit:
                packet = subject.reinitialize(packets)
            else:
                packet = subject.branch(NEW_GROUP + forger.token, packets, _extensions(extensions))
                branched = True
            welcome = unwrap(packet, Welcome) if packet else None
            if welcome is None or len(welcome.secrets) != len(packages):
                return Reply.IGNORED
            if self.new_extensions:  # which many test servers leave out
                present = forger.read_welcome(welcome, DAN).group_context.extensions
                return Reply.AGREED if set(self.new_extensions) <= set(present) else Reply.IGNORED
            return Reply.AGREED

        def after_refusal() -> None:
            # On some servers a branch, even one without the KeyPackage, takes its parent's id.
            if self.reinit or branched:
                start_afresh(forger, subject)
            else:
                carry_on(forger, subject)

        return Offer(packets, deliver, after_refusal)
