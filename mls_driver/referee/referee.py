"""The referee of one run. It is shown each call, and sends nothing itself."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mls_driver.interface import pb
from mls_driver.interface.descriptions import PROPOSAL_RPCS, describe
from mls_driver.mls import rules
from mls_driver.mls.extensions import ExternalSender
from mls_driver.mls.key_encodings import ENCODINGS
from mls_driver.mls.leaves import check_signature_key
from mls_driver.mls.messages import Add, PublicMessage, unwrap
from mls_driver.mls.nodes import KeyPackage
from mls_driver.mls.policy import Violation
from mls_driver.mls.registry import SenderType
from mls_driver.mls.resumption import BRANCH, REINIT
from mls_driver.mls.suites import SUITES
from mls_driver.referee import deliveries, infos, packets, reports, requests
from mls_driver.referee.commits import follow_commit
from mls_driver.referee.findings import Claim, Duty, accuse
from mls_driver.referee.intents import Intent, asked_intent, extension_set, external_psk
from mls_driver.referee.ledger import (
    Actor,
    Effects,
    Era,
    Ledger,
    Observation,
    Sent,
    SentCommit,
    SentMessage,
    SentProposal,
)

_JOINS = ("JoinGroup", "HandleBranch", "HandleReInitWelcome")
_ASSESS: dict[str, Callable[[Ledger, Actor, Any], Claim]] = {
    "Unprotect": deliveries.unprotect,
    "HandleCommit": deliveries.handle_commit,
    "HandleReInitCommit": deliveries.handle_commit,
    "HandlePendingCommit": deliveries.handle_pending_commit,
    "HandlePendingReInitCommit": deliveries.handle_pending_commit,
    **dict.fromkeys(_JOINS, deliveries.join),
    "Protect": requests.protect,
    "Commit": requests.commit,
    "ReInitCommit": requests.commit,
    "ExternalJoin": requests.from_outside,
    "NewMemberAddProposal": requests.from_outside,
    "ExternalSignerProposal": requests.from_outside,
    "CreateBranch": requests.resume,
    "ReInitWelcome": requests.resume,
}

_RESUMED = {BRANCH: "branched", REINIT: "reinitialized"}


class Unseen(Exception):
    """A call rests on one that the referee was not shown, as in an incomplete recording."""


def _era(actor: Actor) -> Era:
    if actor.era is None:
        raise Unseen(f"{actor.name} has no group")
    return actor.era


def _asked(actor: Actor, rpc: str, request: Any) -> pb.ProposalDescription | Intent | None:
    """What a member's proposal RPC asks for, or None for any other RPC."""
    if rpc == "UpdateProposal":
        return Intent("update", actor.name)
    if rpc == "AddExternalSigner":
        return Intent("signer", request.external_sender)
    return describe(rpc, request) if rpc in PROPOSAL_RPCS else None


class Referee:
    """With `checking` off it still follows the group, and checks that members agree."""

    def __init__(
        self,
        labels: Mapping[str, str],
        checking: bool = True,
        now: Callable[[], int] | None = None,
        encodings: Callable[[str], Sequence[str]] = lambda actor: tuple(ENCODINGS),
    ) -> None:
        self.ledger = Ledger(checking, now, labels)
        self.encodings = encodings
        self._last_duty = Duty.UNKNOWN  # toward the request that `observe` is about to follow

    def assess(self, name: str, rpc: str, request: Any) -> Claim:
        """What a correct client does with this request. Ask before `observe`."""
        actor = self.ledger.actor(name)
        if (asked := _asked(actor, rpc, request)) is not None:
            claim = requests.propose(self.ledger, actor, asked)
        elif rpc in _ASSESS:
            claim = _ASSESS[rpc](self.ledger, actor, request)
        elif actor.removed and rpc in ("GroupInfo", "StateAuth", "Export"):
            claim = deliveries.either("group-over", "it may have deleted its state")
        else:
            claim = Claim(Duty.ACCEPT)
        situations = claim.situations | actor.situations
        if actor.pending and not rpc.startswith(("HandlePending", "Create", "ExternalJoin")):
            situations.add("pending-commit")
        if rpc in _JOINS and request.ratchet_tree:
            situations.add("external-tree")
        self._last_duty = claim.duty
        if actor.refused:
            situations.add("after-refusal")
        return Claim(claim.duty, claim.reason, claim.violation, claim.senders, situations)

    def refused(self, name: str, request: Any) -> None:
        """Notes the packets of a refused call: servers differ in what they keep of them."""
        actor = self.ledger.actor(name)
        for field in ("commit", "ciphertext"):
            actor.refused.update([getattr(request, field)] if hasattr(request, field) else ())
        actor.refused.update(getattr(request, "proposal", ()), getattr(request, "by_reference", ()))
        if hasattr(request, "welcome") and actor.package:
            actor.package.tried = True

    def observe(self, name: str, rpc: str, request: Any, response: Any) -> Observation:
        """Follows a call that succeeded. Raises a Finding if it ends the run."""
        seen, actor = self.ledger.seen, self.ledger.actor(name)
        seen.notes.clear()
        seen.ignored, seen.remarks, seen.opened = [], [], None
        try:
            if (asked := _asked(actor, rpc, request)) is not None:
                self._proposal(actor, _era(actor), asked, response.proposal, SenderType.MEMBER)
            elif hasattr(self, rpc):
                getattr(self, rpc)(actor, request, response)
        except Violation as violation:  # in a packet that no later step could use
            raise accuse(name, f"reply to {rpc}", violation) from None
        if not self.ledger.checking:
            seen.notes.clear()
            seen.ignored.clear()
        return seen

    def wants_group_info(self, name: str) -> bool:
        """Whether only a GroupInfo from this actor can show the tree that it has reached."""
        actor = self.ledger.actor(name)
        era = actor.era
        return not (era is None or era.leaves is not None or era.reinit or actor.removed)

    # Each method below follows the RPC of its name.

    def CreateGroup(self, actor: Actor, request: Any, response: Any) -> None:
        actor.join(Era(request.group_id, 0, request.cipher_suite), b"")
        actor.encrypt = request.encrypt_handshake

    def _key_package(self, actor: Actor, package: KeyPackage, suite: int, response: Any) -> None:
        encodings = self.encodings(actor.name)
        packets.follow_key_package(self.ledger, actor, package, suite, response, encodings)

    def CreateKeyPackage(self, actor: Actor, request: Any, response: Any) -> None:
        package = unwrap(response.key_package, KeyPackage)
        self._key_package(actor, package, request.cipher_suite, response)

    def StorePSK(self, actor: Actor, request: Any, response: Any) -> None:
        self.ledger.psks[request.psk_id] = request.psk_secret
        (actor.package or actor).psks.add(request.psk_id)

    def GroupInfo(self, actor: Actor, request: Any, response: Any) -> None:
        tree = response.ratchet_tree if request.external_tree else None
        sent = Sent(sender=actor.name, era=_era(actor))
        infos.follow_group_info(self.ledger, sent, response.group_info, tree)

    def StateAuth(self, actor: Actor, request: Any, response: Any) -> None:
        reports.check_authenticator(
            self.ledger, actor.name, _era(actor), response.state_auth_secret
        )

    def Export(self, actor: Actor, request: Any, response: Any) -> None:
        asked = (request.label.encode(), request.context, request.key_length)
        reports.check_export(self.ledger, actor.name, _era(actor), asked, response.exported_secret)

    def Protect(self, actor: Actor, request: Any, response: Any) -> None:
        era = _era(actor)
        sent = SentMessage(
            sender=actor.name,
            era=era,
            plaintext=request.plaintext,
            authenticated_data=request.authenticated_data,
            generation=era.sent[actor.name],
        )
        era.sent[actor.name] += 1
        packets.follow_message(self.ledger, sent, response.ciphertext)

    def Unprotect(self, actor: Actor, request: Any, response: Any) -> None:
        sent = self._known(self.ledger.messages, request.ciphertext)
        actor.read.add(sent)
        sent.read_late |= sent.era is not actor.era
        stream = (sent.era, sent.sender)
        actor.next_read[stream] = max(actor.next_read.get(stream, 0), sent.generation + 1)
        reports.check_plaintext(actor.name, sent, response.plaintext, response.authenticated_data)

    def _known(self, packets: dict[bytes, Any], data: bytes) -> Any:
        if data not in packets:
            raise Unseen("a packet comes from no call that was recorded")
        return packets[data]

    # Proposals

    def _proposal(
        self,
        actor: Actor,
        era: Era,
        asked: pb.ProposalDescription | Intent,
        data: bytes,
        sender_type: SenderType,
    ) -> None:
        if isinstance(asked, Intent):
            sent = SentProposal(sender=actor.name, era=era, intent=asked)
        else:
            intent = asked_intent(asked, era.group_id)
            sent = SentProposal(sender=actor.name, era=era, intent=intent, asked=asked)
        packets.follow_proposal(self.ledger, sent, data, sender_type)

    def NewMemberAddProposal(self, actor: Actor, request: Any, response: Any) -> None:
        era = self._known(self.ledger.infos, request.group_info).era
        add = unwrap(response.proposal, PublicMessage).content.proposal
        if not isinstance(add, Add):
            raise Violation(rules.NEW_MEMBER_ADD, "content")
        self._key_package(actor, add.key_package, era.suite_id, response)
        intent = Intent("add", add.key_package.leaf_node)
        self._proposal(actor, era, intent, response.proposal, SenderType.NEW_MEMBER_PROPOSAL)

    def CreateExternalSigner(self, actor: Actor, request: Any, response: Any) -> None:
        key = ExternalSender.decode(response.external_sender).signature_key
        self.ledger.signers[actor.name] = response.external_sender
        suite = SUITES.get(request.cipher_suite)
        if suite and self.ledger.checking:
            check_signature_key(suite, key, "external_sender", self.ledger.policy)

    def ExternalSignerProposal(self, actor: Actor, request: Any, response: Any) -> None:
        era = self._known(self.ledger.infos, request.group_info).era
        self._proposal(actor, era, request.description, response.proposal, SenderType.EXTERNAL)

    # Commits

    def _welcome(self, sent: SentCommit, request: Any, response: Any) -> None:
        tree = response.ratchet_tree if request.external_tree else None
        infos.follow_welcome(self.ledger, sent, response.welcome, tree)

    def Commit(self, actor: Actor, request: Any, response: Any) -> None:
        era, listed = _era(actor), requests.listed_proposals(self.ledger, actor, request)
        actor.hold(listed)
        actor.delivered.update(listed)
        inline = [asked_intent(asked, era.group_id) for asked in request.by_value]
        offered = (self.ledger.proposals.get(data) for data in actor.refused)
        sent = SentCommit(
            sender=actor.name,
            era=era,
            asked=[proposal.intent for proposal in listed] + inline,
            listed=listed,
            committer=actor.index(),
            # A committer should also cover what it received earlier in the epoch (section 12.4).
            may_cover={proposal.intent for proposal in (*actor.held, *offered) if proposal},
            invalid_list=self._last_duty is Duty.REFUSE,
            force_path=request.force_path,
        )
        same = self.ledger.commits.get(response.commit)  # a commit may hold nothing random
        actor.pending = same if same and (same.era, same.sender) == (era, actor.name) else sent
        if actor.pending is sent:
            follow_commit(self.ledger, sent, response.commit)
        self._welcome(actor.pending, request, response)

    ReInitCommit = Commit

    def _enter(self, actor: Actor, commit: SentCommit, response: Any) -> None:
        new = commit.new
        actor.enter(new)
        if commit.era.commit:
            commit.era.commit.era.shed()
        if new.reinit and new.leaves is None:  # no GroupInfo will come, and no leaf but one changed
            new.bare_leaves, new.extensions = commit.era.leaves, commit.era.extensions
            commit.effects = Effects([], [], {}, [], False)
        reports.check_authenticator(self.ledger, actor.name, new, response.epoch_authenticator)
        if hasattr(response, "key_package") and new.reinit:
            package = unwrap(response.key_package, KeyPackage)
            self._key_package(actor, package, new.reinit.value[1], response)

    def HandlePendingCommit(self, actor: Actor, request: Any, response: Any) -> None:
        if actor.pending:
            self._enter(actor, actor.pending, response)
        elif response.epoch_authenticator:  # it may do nothing, but not move
            era = _era(actor)
            reports.check_authenticator(self.ledger, actor.name, era, response.epoch_authenticator)

    def HandleCommit(self, actor: Actor, request: Any, response: Any) -> None:
        commit = self._known(self.ledger.commits, request.commit)
        if actor.era is commit.era and deliveries.is_removed_by(actor, commit):
            actor.removed = True
        else:
            self._enter(actor, commit, response)

    HandlePendingReInitCommit = HandlePendingCommit
    HandleReInitCommit = HandleCommit

    def ExternalJoin(self, actor: Actor, request: Any, response: Any) -> None:
        ledger, info = self.ledger, self._known(self.ledger.infos, request.group_info)
        ledger.psks |= {psk.psk_id: psk.psk_secret for psk in request.psks}
        asked = [external_psk(psk.psk_id) for psk in request.psks]
        if request.remove_prior and actor.name in (ledger.roster(info.era) or {actor.name}):
            asked.append(Intent("remove", actor.name))
        commit = unwrap(response.commit, PublicMessage).content.commit
        if commit is None or commit.path is None:
            raise Violation(rules.EXTERNAL_PATH if commit else rules.NEW_MEMBER_COMMIT, "commit")
        key = commit.path.leaf_node.signature_key
        ledger.names[key] = actor.name
        sent = SentCommit(
            sender=actor.name, era=info.era, asked=asked, sources=(info.sender,), external=True
        )
        sent.may_cover = {Intent("remove", actor.name)}
        actor.join(sent.new, key, (psk.psk_id for psk in request.psks))
        actor.encrypt = request.encrypt_handshake
        follow_commit(ledger, sent, response.commit)
        reports.check_authenticator(ledger, actor.name, sent.new, response.epoch_authenticator)

    # Welcomes

    def JoinGroup(self, actor: Actor, request: Any, response: Any) -> None:
        commit, package = self._known(self.ledger.welcomes, request.welcome), actor.package
        if package is None:
            raise Unseen(f"{actor.name} has no KeyPackage")
        actor.join(commit.new, package.key_package.leaf_node.signature_key, package.psks)
        actor.encrypt = getattr(request, "encrypt_handshake", actor.encrypt)
        if request.ratchet_tree:
            actor.situations.add("external-tree")
        if commit.origin:
            actor.situations.add(_RESUMED[commit.origin[1]])
        reports.check_authenticator(
            self.ledger, actor.name, commit.new, response.epoch_authenticator
        )

    HandleBranch = HandleReInitWelcome = JoinGroup

    def _resume(
        self, actor: Actor, start: Era, packages: Sequence[bytes], request: Any, response: Any
    ) -> None:
        """Follows the first commit of a new group, which only its Welcome shows."""
        old = _era(actor)
        usage = REINIT if old.reinit else BRANCH
        sent = SentCommit(
            sender=actor.name,
            era=start,
            asked=[Intent("add", unwrap(data, KeyPackage).leaf_node) for data in packages],
            committer=0,
            force_path=request.force_path,
            origin=(old, usage),
        )
        actor.join(sent.new, b"")
        actor.situations.add(_RESUMED[usage])
        self._welcome(sent, request, response)
        reports.check_authenticator(self.ledger, actor.name, sent.new, response.epoch_authenticator)

    def CreateBranch(self, actor: Actor, request: Any, response: Any) -> None:
        extensions = extension_set(request.extensions)
        start = Era(request.group_id, 0, _era(actor).suite_id, extensions=extensions)
        self._resume(actor, start, request.key_packages, request, response)

    def ReInitWelcome(self, actor: Actor, request: Any, response: Any) -> None:
        reinit = _era(actor).reinit
        if reinit is None:
            raise Unseen(f"{actor.name} has handled no ReInit")
        group_id, suite_id, extensions = reinit.value
        start = Era(group_id, 0, suite_id, extensions=extensions)
        self._resume(actor, start, request.key_package, request, response)
