"""Each action of the script language, as calls on the stage."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from mls_driver.interface import pb, to_json
from mls_driver.interface.descriptions import request_for
from mls_driver.mls.extensions import external_senders
from mls_driver.mls.policy import Violation
from mls_driver.mls.suites import Random
from mls_driver.referee.effects import state_update
from mls_driver.referee.findings import SCRIPT, Finding
from mls_driver.referee.ledger import Era
from mls_driver.run.stage import Declined, Stage
from mls_driver.script.model import Extension, Outcome, ProposalSpec, Step
from mls_driver.transcript.records import UNKNOWN
from mls_driver.transcript.shapes import OUTPUT_OF

# The proposal type that each of these actions sends
_PROPOSALS = {
    "addProposal": "add",
    "removeProposal": "remove",
    "externalPSKProposal": "externalPSK",
    "resumptionPSKProposal": "resumptionPSK",
    "groupContextExtensionsProposal": "groupContextExtensions",
}


@dataclass
class Made:
    """What a step leaves for later ones."""

    packets: dict[str, bytes] = field(default_factory=dict)  # by the name of the output
    covers: tuple[bytes, ...] = ()  # the proposals that its committer was sent
    psk: pb.PreSharedKey | None = None


def _extensions(extensions: Iterable[Extension]) -> list[pb.Extension]:
    return [
        pb.Extension(extension_type=e.extension_type, extension_data=e.extension_data)
        for e in extensions
    ]


class Actions:
    """A method with the name of an action performs it, filling `outputs` as it goes."""

    def __init__(self, stage: Stage, suite: int, encrypt: bool, random: Random) -> None:
        self.stage = stage
        self.ledger = stage.referee.ledger
        self.suite = suite  # for new groups and KeyPackages; a reinit changes it
        self.encrypt = encrypt
        self.random = random
        self.made: list[Made] = []
        self.outputs: dict[str, Any] = {}
        self.subject = ""  # the actor whose state the step's expectations describe
        self.committed: Era | None = None  # the era that the step's commit began
        self.latest = ""  # who last made a group or moved one on

    def perform(self, step: Step) -> None:
        self.made.append(Made())
        self.outputs, self.subject, self.committed = {}, step.actor, None
        action: Callable[[Step], None]
        action = self._propose if step.action in _PROPOSALS else getattr(self, step.action)
        try:
            action(step)
        except Declined:
            self.outputs["refused"] = True
        except Finding:
            if self.stage.log.last_reply:
                self._keep_evidence(step, *self.stage.log.last_reply)
            raise

    def _keep_evidence(self, step: Step, actor: str, response: Any) -> None:
        """Outputs the packets of the reply that ended the run."""
        for name, value in to_json(response).items():
            if name == "key_package" and step.action != "createKeyPackage":
                self.outputs.setdefault("keyPackages", {})[actor] = value
            elif name in OUTPUT_OF:
                self.outputs[OUTPUT_OF[name]] = value

    def _output(self, name: str, value: bytes) -> None:
        self.made[-1].packets[name] = value
        self.outputs[name] = value.hex()

    def _packet(self, index: int | None, name: str) -> bytes:
        assert index is not None  # the script was checked
        return self.made[index].packets.get(name, b"")

    def _psk(self, index: int) -> pb.PreSharedKey:
        psk = self.made[index].psk
        assert psk is not None
        return psk

    def _entered(self, actor: str, response: Any) -> None:
        self._output("epochAuthenticator", response.epoch_authenticator)
        self.latest = actor

    def _report_commit(self, era: Era) -> None:
        effects = era.commit.effects if era.commit else None
        self.outputs["stateUpdate"] = state_update(effects) if effects else UNKNOWN
        self.committed = era

    # Groups and KeyPackages

    def createGroup(self, step: Step) -> None:
        request = pb.CreateGroupRequest(
            group_id=self.random(16),
            cipher_suite=self.suite,
            encrypt_handshake=self.encrypt,
            identity=step.actor.encode(),
        )
        self.stage.call(step.actor, "CreateGroup", request)
        self.latest, self.committed = step.actor, self.stage.era(step.actor)
        if step.members:
            packages = self._key_packages(step.members, self.suite)
            adds = [pb.ProposalDescription(proposal_type=b"add", key_package=p) for p in packages]
            self._commit(step, adds)
            self._deliver(step, (), step.members)

    def _key_package(self, actor: str, suite: int) -> bytes:
        request = pb.CreateKeyPackageRequest(cipher_suite=suite, identity=actor.encode())
        package: bytes = self.stage.call(actor, "CreateKeyPackage", request).key_package
        return package

    def _key_packages(self, actors: Sequence[str], suite: int) -> list[bytes]:
        packages, self.outputs["keyPackages"] = [], {}
        for actor in actors:
            packages.append(self._key_package(actor, suite))
            self.outputs["keyPackages"][actor] = packages[-1].hex()
        return packages

    def createKeyPackage(self, step: Step) -> None:
        self._output("keyPackage", self._key_package(step.actor, self.suite))

    def _join(self, actor: str, index: int | None, outcome: Outcome | None = None) -> Any:
        request = pb.JoinGroupRequest(
            transaction_id=self.stage.id(actor, "transaction_id"),
            welcome=self._packet(index, "welcome"),
            ratchet_tree=self._packet(index, "ratchetTree"),
            encrypt_handshake=self.encrypt,
            identity=actor.encode(),
        )
        return self.stage.call(actor, "JoinGroup", request, outcome)

    def joinGroup(self, step: Step) -> None:
        response = self._join(step.actor, step.welcome, step.expect.outcome)
        index = self.ledger.actor(step.actor).index()
        self.outputs["epoch"] = str(self.stage.era(step.actor).number)
        self.outputs["leafIndex"] = UNKNOWN if index is None else str(index)
        self._output("epochAuthenticator", response.epoch_authenticator)

    def _group_info(
        self, actor: str, external_tree: bool, aside: bool = False
    ) -> tuple[bytes, bytes]:
        request = pb.GroupInfoRequest(
            state_id=self.stage.state_id(actor), external_tree=external_tree
        )
        response = self.stage.call(actor, "GroupInfo", request, aside=aside)
        self._output("groupInfo", response.group_info)
        if external_tree:
            self._output("ratchetTree", response.ratchet_tree)
        return response.group_info, response.ratchet_tree if external_tree else b""

    def groupInfo(self, step: Step) -> None:
        self._group_info(step.actor, step.external_tree)

    def installExternalPSK(self, step: Step) -> None:
        psk = self.made[-1].psk = pb.PreSharedKey(
            psk_id=self.random(32), psk_secret=self.random(32)
        )
        self.outputs["pskID"] = psk.psk_id.hex()
        for actor in step.clients:
            kind = "transaction_id" if self.ledger.actor(actor).package else "state_id"
            request = pb.StorePSKRequest(
                state_or_transaction_id=self.stage.id(actor, kind),
                psk_id=psk.psk_id,
                psk_secret=psk.psk_secret,
            )
            self.stage.call(actor, "StorePSK", request)

    # Proposals

    def _other_suite(self, suite: int) -> int:
        shared = set.intersection(*(set(client.suites) for client in self.stage.cast.values()))
        others = sorted(shared - {suite}, key=lambda other: (other > 7, other < suite, other))
        if not others:
            raise Finding("skip", "the clients share no other cipher suite to change to")
        return others[0]

    def _describe(
        self, spec: ProposalSpec | Step, kind: str, member: str
    ) -> pb.ProposalDescription:
        asked = pb.ProposalDescription(
            proposal_type=kind.encode(),
            removed_id=spec.removed.encode(),
            epoch_id=spec.epoch_id,
            extensions=_extensions(spec.extensions),
        )
        if spec.key_package is not None:
            asked.key_package = self._packet(spec.key_package, "keyPackage")
        if spec.psk_id is not None:
            asked.psk_id = self._psk(spec.psk_id).psk_id
        if kind == "reinit":
            era = self.stage.era(member)
            asked.group_id = self.random(16) if spec.change_group_id else era.group_id
            suite = era.suite_id
            asked.cipher_suite = self._other_suite(suite) if spec.change_cipher_suite else suite
        return asked

    def _send_proposal(self, step: Step, actor: str, rpc: str, request: Any) -> None:
        self._output("proposal", self.stage.call(actor, rpc, request, step.expect.outcome).proposal)

    def _propose(self, step: Step) -> None:
        actor = step.actor or step.proposer
        asked = self._describe(step, _PROPOSALS.get(step.action, step.action), actor)
        self._send_proposal(step, actor, *request_for(asked, self.stage.state_id(actor)))

    def updateProposal(self, step: Step) -> None:
        request = pb.UpdateProposalRequest(state_id=self.stage.state_id(step.actor))
        self._send_proposal(step, step.actor, "UpdateProposal", request)

    def newMemberAddProposal(self, step: Step) -> None:
        info, _ = self._group_info(step.actor, False)
        request = pb.NewMemberAddProposalRequest(group_info=info, identity=step.joiner.encode())
        self._send_proposal(step, step.joiner, "NewMemberAddProposal", request)

    def addExternalSigner(self, step: Step) -> None:
        suite = self.stage.era(step.actor).suite_id
        create = pb.CreateExternalSignerRequest(cipher_suite=suite, identity=step.signer.encode())
        sender = self.stage.call(step.signer, "CreateExternalSigner", create).external_sender
        self._output("externalSender", sender)
        state_id = self.stage.state_id(step.actor)
        request = pb.AddExternalSignerRequest(state_id=state_id, external_sender=sender)
        self._send_proposal(step, step.actor, "AddExternalSigner", request)

    def externalSignerProposal(self, step: Step) -> None:
        stage, signer = self.stage, step.actor
        self.subject, signer_id = step.member, stage.id(signer, "signer_id")
        others = list(self.ledger.signers)
        for later in others[others.index(signer) + 1 :]:
            if (
                stage.cast[later] is stage.cast[signer]
                and stage.id(later, "signer_id") == signer_id
            ):
                message = f"{signer}'s server gave its signer id to {later}: it holds one signer"
                raise Finding("unsupported", message, actor=signer)
        info, tree = self._group_info(step.member, True, aside=True)
        extensions = tuple(stage.era(step.member).extensions or ())
        senders = [sender.wire for sender in external_senders(extensions)]
        own = self.ledger.signers[signer]
        assert step.description is not None
        request = pb.ExternalSignerProposalRequest(
            signer_id=signer_id,
            signer_index=senders.index(own) if own in senders else 0,
            group_info=info,
            ratchet_tree=tree,
            description=self._describe(
                step.description, step.description.proposal_type, step.member
            ),
        )
        self._send_proposal(step, signer, "ExternalSignerProposal", request)

    # Commits

    def _listed(self, step: Step) -> list[bytes]:
        return [self._packet(index, "proposal") for index in step.by_reference]

    def _with_own(self, actor: str, listed: Iterable[bytes], own: Iterable[bytes]) -> list[bytes]:
        """`listed` and the actor's proposals among `own`, each once, in script order."""
        sent = self.ledger.proposals
        proposals = {*listed, *(data for data in own if sent[data].sender == actor)}
        return sorted(proposals, key=lambda data: sent[data].number)

    def _for_server(self, actor: str, proposals: Iterable[bytes]) -> list[bytes]:
        if self.stage.profile(actor).list_own_proposals:
            return list(proposals)
        return [data for data in proposals if self.ledger.proposals[data].sender != actor]

    def _commit(self, step: Step, by_value: Sequence[pb.ProposalDescription]) -> None:
        actor = step.actor
        covers = self._with_own(actor, self._listed(step), self.stage.era(actor).proposals)
        request = pb.CommitRequest(
            state_id=self.stage.state_id(actor),
            by_reference=self._for_server(actor, covers),
            by_value=by_value,
            force_path=step.force_path,
            external_tree=step.external_tree,
        )
        response = self.stage.call(actor, "Commit", request, step.expect.outcome)
        self.made[-1].covers = tuple(covers)
        self._output("commit", response.commit)
        self._welcome(step, response)

    def _welcome(self, step: Step, response: Any) -> None:
        self._output("welcome", response.welcome)
        if step.external_tree:
            self._output("ratchetTree", response.ratchet_tree)

    def commit(self, step: Step) -> None:
        by_value = [self._describe(spec, spec.proposal_type, step.actor) for spec in step.by_value]
        self._commit(step, by_value)

    def _merge(self, actor: str, rpc: str, outcome: Outcome | None = None) -> Any:
        request = pb.HandlePendingCommitRequest(state_id=self.stage.state_id(actor))
        response = self.stage.call(actor, rpc, request, outcome)
        self._report_commit(self.stage.era(actor))
        self._entered(actor, response)
        return response

    def handlePendingCommit(self, step: Step) -> None:
        self._merge(step.actor, "HandlePendingCommit", step.expect.outcome)

    def _handle(
        self,
        actor: str,
        commit: bytes,
        proposals: Iterable[bytes],
        outcome: Outcome | None = None,
        rpc: str = "HandleCommit",
    ) -> Any:
        # A proposal that it was sent for a commit of its own would not decrypt a second time.
        receiver, sent = self.ledger.actor(actor), self.ledger.proposals
        fresh = [data for data in proposals if sent[data] not in receiver.delivered]
        request = pb.HandleCommitRequest(
            state_id=self.stage.state_id(actor),
            proposal=self._for_server(actor, fresh),
            commit=commit,
        )
        return self.stage.call(actor, rpc, request, outcome)

    def handleCommit(self, step: Step) -> None:
        assert step.commit is not None
        commit = self._packet(step.commit, "commit")
        proposals = self._with_own(step.actor, self._listed(step), self.made[step.commit].covers)
        response = self._handle(step.actor, commit, proposals, step.expect.outcome)
        self._report_commit(self.ledger.commits[commit].new)
        if not self.ledger.actor(step.actor).removed:
            self._entered(step.actor, response)

    def _handle_all(self, members: Iterable[str]) -> None:
        made = self.made[-1]
        for member in members:
            with suppress(Declined):  # by one whom the commit removes
                self._handle(member, made.packets["commit"], made.covers)

    def _deliver(self, step: Step, members: Sequence[str], joiners: Sequence[str]) -> None:
        self._merge(step.actor, "HandlePendingCommit")
        self._handle_all(members)
        for joiner in joiners:
            self._join(joiner, step.index)
        self._report_commit(self.stage.era(step.actor))

    def fullCommit(self, step: Step) -> None:
        self.commit(step)
        self._deliver(step, step.members, step.joiners)

    def externalJoin(self, step: Step) -> None:
        info, tree = self._group_info(step.actor, step.external_tree)
        request = pb.ExternalJoinRequest(
            group_info=info,
            ratchet_tree=tree,
            encrypt_handshake=self.encrypt,
            identity=step.joiner.encode(),
            remove_prior=step.remove_prior,
            psks=map(self._psk, step.psks),
        )
        response = self.stage.call(step.joiner, "ExternalJoin", request)
        self._output("commit", response.commit)
        self._entered(step.joiner, response)
        self._handle_all(m for m in dict.fromkeys((*step.members, step.actor)) if m != step.joiner)
        self._report_commit(self.stage.era(step.joiner))

    # New groups from old

    def _subgroup(self, step: Step, creator: str, rpc: str, request: Any) -> dict[str, bytes]:
        """Has `creator` start the group. Returns the fields that each joiner's request takes."""
        response = self.stage.call(creator, rpc, request)
        self._welcome(step, response)
        self._entered(creator, response)
        self.committed = self.stage.era(creator)
        return {
            "welcome": response.welcome,
            "ratchet_tree": self._packet(step.index, "ratchetTree"),
        }

    def branch(self, step: Step) -> None:
        stage = self.stage
        request = pb.CreateBranchRequest(
            key_packages=self._key_packages(step.members, stage.era(step.actor).suite_id),
            state_id=stage.state_id(step.actor),
            group_id=self.random(16),
            extensions=_extensions(step.extensions),
            force_path=step.force_path,
            external_tree=step.external_tree,
        )
        welcome = self._subgroup(step, step.actor, "CreateBranch", request)
        for member in step.members:
            state_id, transaction_id = stage.state_id(member), stage.id(member, "transaction_id")
            join = pb.HandleBranchRequest(
                state_id=state_id, transaction_id=transaction_id, **welcome
            )
            stage.call(member, "HandleBranch", join)

    def reinit(self, step: Step) -> None:
        stage, committer, welcomer = self.stage, step.committer, step.welcomer
        self.subject = committer
        if step.proposer:
            self._propose(step)
        proposal = self._packet(
            step.index if step.proposer else step.external_reinit_proposal, "proposal"
        )
        listed = self._for_server(committer, [proposal])
        request = pb.CommitRequest(state_id=stage.state_id(committer), by_reference=listed)
        commit = stage.call(committer, "ReInitCommit", request).commit
        self._output("commit", commit)
        packages = {committer: self._merge(committer, "HandlePendingReInitCommit").key_package}
        for member in filter(None, (step.proposer, welcomer, *step.members)):
            if member not in packages:
                response = self._handle(member, commit, [proposal], rpc="HandleReInitCommit")
                packages[member] = response.key_package
        self.outputs["keyPackages"] = {actor: data.hex() for actor, data in packages.items()}
        del packages[welcomer]
        start = pb.ReInitWelcomeRequest(
            reinit_id=stage.id(welcomer, "reinit_id"),
            key_package=packages.values(),
            force_path=step.force_path,
            external_tree=step.external_tree,
        )
        welcome = self._subgroup(step, welcomer, "ReInitWelcome", start)
        for member in packages:
            join = pb.HandleReInitWelcomeRequest(reinit_id=stage.id(member, "reinit_id"), **welcome)
            stage.call(member, "HandleReInitWelcome", join)
        self.suite = stage.era(welcomer).suite_id

    # Using a group

    def _protect(self, actor: str, plaintext: bytes, aad: bytes, outcome: Outcome | None) -> bytes:
        state_id = self.stage.state_id(actor)
        request = pb.ProtectRequest(state_id=state_id, plaintext=plaintext, authenticated_data=aad)
        ciphertext: bytes = self.stage.call(actor, "Protect", request, outcome).ciphertext
        return ciphertext

    def protect(self, step: Step) -> None:
        data = self._protect(
            step.actor, step.plaintext, step.authenticated_data, step.expect.outcome
        )
        self._output("ciphertext", data)
        self._output("applicationData", step.plaintext)

    def _unprotect(self, actor: str, ciphertext: bytes, outcome: Outcome | None = None) -> Any:
        request = pb.UnprotectRequest(state_id=self.stage.state_id(actor), ciphertext=ciphertext)
        return self.stage.call(actor, "Unprotect", request, outcome)

    def unprotect(self, step: Step) -> None:
        ciphertext = self._packet(step.ciphertext, "ciphertext")
        response = self._unprotect(step.actor, ciphertext, step.expect.outcome)
        self._output("applicationData", response.plaintext)
        if response.authenticated_data:
            self._output("authenticatedData", response.authenticated_data)

    def _export(self, actor: str, label: str, context: bytes, length: int) -> None:
        request = pb.ExportRequest(
            state_id=self.stage.state_id(actor), label=label, context=context, key_length=length
        )
        self._output("exportedSecret", self.stage.call(actor, "Export", request).exported_secret)

    def export(self, step: Step) -> None:
        self._export(step.actor, step.exporter_label, step.context, step.length)

    def verifyGroup(self, step: Step) -> None:
        stage = self.stage
        self.subject = step.actor or next(iter(step.members), self.latest)
        era = stage.era(self.subject)
        present = (a.name for a in self.ledger.actors.values() if a.era is era and not a.removed)
        members = list(dict.fromkeys((self.subject, *(step.members or present))))
        for member in members:
            if stage.era(member) is not era:
                message = f"{member} has not been brought to the epoch that {self.subject} is in"
                raise Finding("fail", message, Violation(SCRIPT))
            with suppress(Declined):
                request = pb.StateAuthRequest(state_id=stage.state_id(member))
                secret = stage.call(member, "StateAuth", request).state_auth_secret
                self._output("epochAuthenticator", secret)
            with suppress(Declined):
                self._export(member, "mls-driver verifyGroup", b"", 32)
        for sender in members:
            ciphertext = self._protect(sender, f"from {sender}".encode(), b"", None)
            for reader in members:
                if reader != sender:
                    with suppress(Declined):
                        self._unprotect(reader, ciphertext)
        stage.log.opened.clear()  # these messages are not among the outputs
