"""One fault against one client, in one suite and handshake mode."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from random import Random
from typing import Literal, NamedTuple

from mls_driver.clients.base import Client
from mls_driver.faults.fault import Fault
from mls_driver.faults.forger import PRIVATE, PUBLIC, Forger
from mls_driver.faults.recipes import Offer, Recipe
from mls_driver.faults.subject import Disagreement, Reply, Subject, expect_agreement
from mls_driver.interface import CallError
from mls_driver.mls.keys import CryptoError
from mls_driver.mls.leaves import FOREVER
from mls_driver.mls.nodes import Lifetime
from mls_driver.mls.policy import Stuck, Violation
from mls_driver.mls.suites import SUITES

Outcome = Literal["rejected", "accepted", "damaged", "crashed", "unsupported", "skip"]

# A call that fails, or a reply that is not what valid traffic leads to.
_TROUBLE = (CallError, Disagreement, Violation, Stuck, CryptoError)
_DAY = 86400


class Setting(NamedTuple):
    suite: int
    handshake: str


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    message: str = ""
    packet: bytes = b""
    log: str = ""
    broke: bool = False  # the server did, whether or not the fault was the cause


def _lifetime(client: Client) -> Lifetime:
    """Short for an outside client, which may have a limit. The embedded one's bytes never vary."""
    today = int(time.time()) // _DAY * _DAY
    return FOREVER if client.in_process else Lifetime(today - _DAY, today + 2 * _DAY)


class _Failure(Exception):
    """Trouble during valid traffic."""

    def __init__(self, rpc: str, error: Exception) -> None:
        super().__init__(f"{rpc}: {error}")
        self.broke = isinstance(error, CallError) and error.kind == "broken"
        self.log = error.log if isinstance(error, CallError) else ""

    def result(self, outcome: Outcome, when: str, packet: bytes = b"") -> Result:
        return Result(outcome, f"{when}: {self}", packet, self.log, self.broke)


class Bench:
    """Runs trials against one client, and remembers the controls that it has accepted."""

    def __init__(self, client: Client, seed: int) -> None:
        self.client = client
        self._seed = seed
        self._sound: set[tuple[Recipe, Setting]] = set()

    def run(self, fault: Fault, setting: Setting) -> Result:
        for limit in self.client.profile.limits:
            if limit.situation and limit.situation == fault.control.situation:
                return Result("unsupported", limit.reason)
        try:
            self._check_control(fault.control, setting)
        except _Failure as failure:
            return failure.result("skip" if failure.broke else "unsupported", "the control failed")
        try:
            with self._staged(fault.recipe, setting, fault.id) as (offer, subject):
                result = _deliver(fault, offer, subject)
                if result.outcome != "rejected":
                    return result
                try:
                    offer.carry_on()
                except _TROUBLE as error:
                    after = _Failure(subject.last_rpc, error)
                else:
                    return result
        except _Failure as failure:
            return failure.result("skip" if failure.broke else "unsupported", "the set-up failed")
        return self._weigh(fault, setting, result, after)

    def _check_control(self, control: Recipe, setting: Setting) -> None:
        if (control, setting) not in self._sound:
            with self._staged(control, setting, "control") as (offer, _):
                expect_agreement(offer.deliver(), "the valid message")
            self._sound.add((control, setting))

    def _weigh(self, fault: Fault, setting: Setting, refusal: Result, after: _Failure) -> Result:
        """The refusal did harm only if the same traffic works when the fault is never delivered."""
        if after.broke:
            return after.result("crashed", "after its refusal", refusal.packet)
        try:
            with self._staged(fault.recipe, setting, fault.id) as (offer, _):
                offer.carry_on()
        except _Failure as failure:
            note = f"{refusal.message}; whether the group still works is unknown ({failure})"
            return replace(refusal, message=note)
        return after.result("damaged", f"{refusal.message}; after that", refusal.packet)

    @contextmanager
    def _staged(
        self, recipe: Recipe, setting: Setting, name: str
    ) -> Iterator[tuple[Offer, Subject]]:
        seed = f"{self._seed}/{name}/{setting.suite}/{setting.handshake}".encode()
        random, client = Random(seed + b"/forger").randbytes, self.client
        token = b"-" + (random if client.in_process else os.urandom)(8).hex().encode()
        private = setting.handshake == "private"
        wire_format = PRIVATE if private else PUBLIC
        forger = Forger(SUITES[setting.suite], random, token, _lifetime(client), wire_format)
        with client.session(seed) as call:
            subject = Subject(client, call, b"client" + token, private)
            try:
                yield recipe.stage(forger, subject), subject
            except _TROUBLE as error:
                raise _Failure(subject.last_rpc, error) from None
            finally:
                subject.free()


def _deliver(fault: Fault, offer: Offer, subject: Subject) -> Result:
    try:
        reply = offer.deliver()
    except CallError as error:
        outcomes: dict[str, Outcome] = {"refused": "rejected", "broken": "crashed"}
        outcome, message = outcomes.get(error.kind, "unsupported"), f"{subject.last_rpc}: {error}"
        return Result(outcome, message, offer.packet, error.log, outcome == "crashed")
    if reply is Reply.IGNORED:
        return Result("rejected", f"{subject.last_rpc} gave no error, and no result", offer.packet)
    if reply is Reply.AGREED:
        return Result("accepted", packet=offer.packet)
    message = f"{subject.last_rpc} gave no error, and a result that is not the sender's"
    return Result("damaged" if fault.kind == "valid" else "accepted", message, offer.packet)
