"""Actions that start a new group from an old one."""

from typing import Any

from mls_driver.interface import pb
from mls_driver.run.actions.base import extension_messages
from mls_driver.run.actions.commits import Commits
from mls_driver.script.model import Step


class Resumption(Commits):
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
            extensions=extension_messages(step.extensions),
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
