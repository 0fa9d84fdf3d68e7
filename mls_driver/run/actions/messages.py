"""Actions that use a group and leave it in its epoch."""

from contextlib import suppress
from typing import Any

from mls_driver.interface import pb
from mls_driver.mls.policy import Violation
from mls_driver.referee.findings import SCRIPT, Finding
from mls_driver.run.actions.base import Base
from mls_driver.run.stage import Declined
from mls_driver.script.model import Outcome, Step


class Messages(Base):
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
