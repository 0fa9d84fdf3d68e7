"""What the steps of one run leave for one another."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from mls_driver.interface import Rpc, pb
from mls_driver.interface.rpcs import StateChange
from mls_driver.mls.suites import Random
from mls_driver.referee.view import EpochView
from mls_driver.run.caller import Caller, NextCall
from mls_driver.script.model import Extension, Step
from mls_driver.transcript.records import UNKNOWN
from mls_driver.verdict.evidence import Expected

_TAKEN_ONE_AT_A_TIME = ("commit", "welcome", "ciphertext")


@dataclass
class Made:
    """What one step made."""

    packets: dict[str, bytes] = field(default_factory=dict)  # by the name of the output
    covers: tuple[bytes, ...] = ()  # the proposals that its committer was sent
    psk: pb.PreSharedKey | None = None


class RunState:
    def __init__(
        self, caller: Caller, suite: int, encrypt: bool, random: Random, steps: Iterable[Step]
    ) -> None:
        self.caller = caller
        self.suite = suite  # for new groups and KeyPackages; a reinit changes it
        self.encrypt = encrypt
        self.random = random
        self.made: list[Made] = []  # by step
        self._joined_from = {step.welcome for step in steps}
        self.latest = ""  # who last made a group or moved one on
        self.proposals: dict[bytes, tuple[int, str]] = {}  # the place and the sender of each
        self.signers: dict[str, bytes] = {}  # encoded ExternalSenders, in the order made
        self.joining: set[str] = set()  # those whose KeyPackage awaits its Welcome
        # Of each actor, in its present epoch
        self.proposed: dict[str, list[bytes]] = defaultdict(list)
        self.given: dict[str, set[bytes]] = defaultdict(set)  # to commit
        self.pending: dict[str, int] = {}  # the step of its last commit
        # Of the present step
        self.outputs: dict[str, Any] = {}
        self.inputs: dict[str, int] = {}  # the earlier step that made each packet that it takes
        self.subject = ""  # the actor whose state its expectations describe
        self.committed: EpochView | None = None  # the epoch that its commit began

    def begin(self, step: Step) -> None:
        if self.made and len(self.made) - 1 not in self._joined_from:
            for name in ("welcome", "groupInfo", "ratchetTree"):  # each as large as the group
                self.made[-1].packets.pop(name, None)
        self.made.append(Made())
        self.outputs, self.subject, self.committed = {}, step.actor, None
        self.inputs = {}

    def call(self, actor: str, rpc: Rpc, request: Any, expected: Expected | None = None) -> Any:
        response = self.caller.call(actor, rpc, request, expected)
        if rpc.changes in (StateChange.EPOCH, StateChange.GROUP):
            self.proposed.pop(actor, None)
            self.given.pop(actor, None)
        if rpc.changes is StateChange.GROUP:
            self.joining.discard(actor)
        elif "transaction_id" in rpc.ids:
            self.joining.add(actor)
        return response

    def make(self, call: NextCall, expected: Expected | None = None) -> Any:
        return self.call(call.actor, call.rpc, call.request(), expected)

    def on_group(self, actor: str, rpc: Rpc, **fields: Any) -> NextCall:
        """A call on the actor's group, with a request of these fields."""
        return NextCall(actor, rpc, lambda: rpc.request(state_id=self.caller.id(actor), **fields))

    def call_group(
        self, actor: str, rpc: Rpc, expected: Expected | None = None, **fields: Any
    ) -> Any:
        return self.make(self.on_group(actor, rpc, **fields), expected)

    def output(self, name: str, value: bytes) -> None:
        self.made[-1].packets[name] = value
        self.outputs[name] = value.hex()

    def output_entry(self, actor: str, response: Any) -> None:
        """Of the call that took `actor` to a new epoch."""
        self.output("epochAuthenticator", response.epoch_authenticator)
        self.latest = actor

    def output_commit(self, epoch: EpochView) -> None:
        """What the commit that began `epoch` did."""
        update = epoch.state_update()
        self.outputs["stateUpdate"] = UNKNOWN if update is None else update
        self.committed = epoch

    def packet(self, index: int | None, name: str) -> bytes:
        assert index is not None  # the script was checked
        if name in _TAKEN_ONE_AT_A_TIME and index < len(self.made) - 1:
            self.inputs[name] = index
        return self.made[index].packets.get(name, b"")

    def psk(self, index: int) -> pb.PreSharedKey:
        psk = self.made[index].psk
        assert psk is not None
        return psk


def extension_messages(extensions: Iterable[Extension]) -> list[pb.Extension]:
    return [
        pb.Extension(extension_type=e.extension_type, extension_data=e.extension_data)
        for e in extensions
    ]
