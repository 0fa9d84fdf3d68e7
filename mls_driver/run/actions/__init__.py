"""Each action of the script language, as calls on the stage."""

from collections.abc import Callable
from typing import Any

from mls_driver.interface import to_json
from mls_driver.referee.findings import Finding
from mls_driver.run.actions.base import Made
from mls_driver.run.actions.messages import Messages
from mls_driver.run.actions.proposals import PROPOSALS
from mls_driver.run.actions.resumption import Resumption
from mls_driver.run.stage import Declined
from mls_driver.script.model import Step
from mls_driver.transcript.records import OUTPUT_OF


class Actions(Resumption, Messages):
    """A method with the name of an action performs it, filling `outputs` as it goes."""

    def perform(self, step: Step) -> None:
        self.made.append(Made())
        self.outputs, self.subject, self.committed = {}, step.actor, None
        action: Callable[[Step], None]
        action = self._propose if step.action in PROPOSALS else getattr(self, step.action)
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
