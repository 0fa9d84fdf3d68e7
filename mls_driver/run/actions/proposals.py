"""Actions that send a proposal."""

from typing import Any

from mls_driver.interface import pb
from mls_driver.interface.descriptions import request_for
from mls_driver.mls.extensions import external_senders
from mls_driver.referee.findings import Finding
from mls_driver.run.actions.base import extension_messages
from mls_driver.run.actions.joining import Joining
from mls_driver.script.model import ProposalSpec, Step

# The proposal type that each of these actions sends
PROPOSALS = {
    "addProposal": "add",
    "removeProposal": "remove",
    "externalPSKProposal": "externalPSK",
    "resumptionPSKProposal": "resumptionPSK",
    "groupContextExtensionsProposal": "groupContextExtensions",
}


class Proposals(Joining):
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
            extensions=extension_messages(spec.extensions),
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
        asked = self._describe(step, PROPOSALS.get(step.action, step.action), actor)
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
