"""Actions that make or deliver a commit."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from mls_driver.interface import pb
from mls_driver.run.actions.proposals import Proposals
from mls_driver.run.stage import Declined
from mls_driver.script.model import Outcome, Step


class Commits(Proposals):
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
