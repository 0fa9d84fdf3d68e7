"""The state that steps leave for one another."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from mls_driver.interface import pb
from mls_driver.mls.suites import Random
from mls_driver.referee.effects import state_update
from mls_driver.referee.ledger import Era
from mls_driver.run.stage import Stage
from mls_driver.script.model import Extension
from mls_driver.transcript.records import UNKNOWN


@dataclass
class Made:
    """What a step leaves for later ones."""

    packets: dict[str, bytes] = field(default_factory=dict)  # by the name of the output
    covers: tuple[bytes, ...] = ()  # the proposals that its committer was sent
    psk: pb.PreSharedKey | None = None


def extension_messages(extensions: Iterable[Extension]) -> list[pb.Extension]:
    return [
        pb.Extension(extension_type=e.extension_type, extension_data=e.extension_data)
        for e in extensions
    ]


class Base:
    """What the steps of one run share."""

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
