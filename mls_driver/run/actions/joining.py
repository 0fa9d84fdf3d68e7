"""Actions on KeyPackages, Welcomes, GroupInfo and PSKs."""

from collections.abc import Sequence
from typing import Any

from mls_driver.interface import pb
from mls_driver.run.actions.base import Base
from mls_driver.script.model import Outcome, Step
from mls_driver.transcript.records import UNKNOWN


class Joining(Base):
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
