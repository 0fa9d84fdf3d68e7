"""One outside server: reaching it, noticing that it broke, and bringing it back."""

import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mls_driver.clients.channel import LOST, Channel
from mls_driver.clients.connection import FIRST_CALLS, HAS_FILE_LOCKS, Endpoint, ServerFailure
from mls_driver.clients.incident import Incident
from mls_driver.clients.process import Process
from mls_driver.clients.profiles import Profile, Profiles
from mls_driver.clients.spec import ClientSpec
from mls_driver.interface import CallError, pb

CONNECT_SECONDS = 10.0
OPTIONAL_SECONDS = 2.0
LAUNCH_SECONDS = 60.0


@dataclass(frozen=True)
class Settings:
    profiles: Profiles
    lock_folder: str  # for the files through which processes take turns at a server
    timeout: float  # for each RPC
    connect_timeout: float | None = None
    logs: Path | None = None
    copies: int = 1  # of each launched server, at most


class Unreachable(Exception):
    """The arguments are the cause and then the lines of the server's log."""


class Server:
    def __init__(self, spec: ClientSpec, settings: Settings) -> None:
        self.spec, self.settings = spec, settings
        self.name = ""
        self.suites: tuple[int, ...] = ()
        self.profile = Profile()
        self.suspect = False  # to be examined before the next run
        self.incident: Incident | None = None  # the first since it was last examined
        self.down = ""  # why it is beyond use
        self.working_suite: int | None = None
        self._lost: ServerFailure | None = None
        self._address = ""
        self._starts = 0
        self.failing = threading.Lock()
        self._channel: Channel | None = None
        self._process: Process | None = None
        self._life = threading.Lock()  # keeps `close` from missing a process that is starting
        self._closed = False

    def start(self) -> None:
        """Launch the server if it is ours, and wait until it answers. Raises Unreachable."""
        self._open()
        channel = self._await_name()
        request = pb.SupportedCiphersuitesRequest()
        try:
            reply = channel.call("SupportedCiphersuites", request, self._brief(), self.profile)
        except CallError as error:
            raise self._unreachable(f"SupportedCiphersuites failed: {error}") from None
        self.suites = tuple(sorted(set(reply.ciphersuites)))
        if not self.suites:
            raise self._unreachable("it lists no cipher suites")
        self.profile = self.settings.profiles.for_name(self.name)

    @property
    def endpoint(self) -> Endpoint:
        folder, timeout = self.settings.lock_folder, self.settings.timeout
        locked = HAS_FILE_LOCKS and self.profile.concurrent_runs
        lock_file = os.path.join(folder, f"turn-{id(self)}") if locked else ""
        return Endpoint(id(self), self._starts, self._address, self.profile, timeout, lock_file)

    def failed(self, failure: ServerFailure) -> ServerFailure:
        """Takes note of a run's failed call, and adds how a launched server ended and its log.

        The caller holds `failing`.
        """
        self.suspect = True
        if not failure.broke:
            return failure
        if self._lost and failure.code in LOST:
            return replace(self._lost, rpc=failure.rpc)
        if process := self._process:
            # A dying process closes its socket a moment before it can be waited for.
            if ending := process.ending(wait=0.5 if failure.code == "UNAVAILABLE" else 0):
                failure = replace(failure, code="UNAVAILABLE", text=ending)
            failure = replace(failure, log=process.tail())
        self.incident = self.incident or self._incident(failure)
        if failure.code in LOST:
            self._lost = failure
            if process:
                process.kill()  # so that no other run waits out a time-out of its own
        return failure

    def examine(self) -> None:
        """Make an idle, suspect server fit for the next run, or declare it down."""
        if self._process and not self._lost and not self._symptom():
            trouble = ""
        else:
            # A fresh process that fails the same way would fail after every restart.
            try:
                self.start()
                trouble = self._symptom()
            except Unreachable as error:
                trouble = error.args[0]
        if trouble:
            self._give_up(trouble)
        else:
            self.incident = self._lost = None
        self.suspect = False

    def close(self) -> None:
        with self._life:
            self._closed = True
            self._drop()

    def _open(self) -> None:
        with self._life:
            self._drop()
            if self._closed:
                raise Unreachable("the driver is stopping")
            self._starts += 1
            self._address = self._launch() if self.spec.launch else self.spec.address()

    def _new_channel(self) -> Channel:
        with self._life:
            if self._channel:
                self._channel.close()
            if self._closed:
                raise Unreachable("the driver is stopping")
            self._channel = Channel(self._address)
            return self._channel

    def _launch(self) -> str:
        try:
            self._process = Process(self.spec, self.settings.logs)
        except OSError as error:
            raise Unreachable(f"cannot run {error.filename}: {error.strerror}") from None
        return f"localhost:{self._process.port}"

    def _drop(self) -> None:
        if self._channel:
            self._channel.close()
        if self._process:
            self._process.stop()
        self._channel = self._process = None

    def _await_name(self) -> Channel:
        """Each try has a new channel, as one that was refused may take seconds to try again."""
        seconds = self._patience()
        deadline = time.monotonic() + seconds
        process = self._process
        while True:
            channel = self._new_channel()
            left = max(deadline - time.monotonic(), 0.1)
            try:
                self.name = str(channel.call("Name", pb.NameRequest(), left, self.profile).name)
                return channel
            except CallError as error:
                if error.code not in LOST:
                    raise self._unreachable(f"not an MLS interop server: Name: {error}") from None
                if process and (ending := process.ending()):
                    raise self._unreachable(f"{ending} before it answered") from None
                if time.monotonic() >= deadline:
                    cause = error.text.rpartition(": ")[2] if error.code == "UNAVAILABLE" else ""
                    problem = f"no answer within {seconds:g} s" + (f" ({cause})" if cause else "")
                    raise self._unreachable(problem) from None
            time.sleep(0.02)

    def _patience(self) -> float:
        if self.settings.connect_timeout:
            return self.settings.connect_timeout
        if self.spec.launch:
            return LAUNCH_SECONDS
        return min(self._brief(), OPTIONAL_SECONDS) if self.spec.optional else self._brief()

    def _brief(self) -> float:
        """The deadline for a call that takes a working server no effort."""
        return min(self.settings.timeout, CONNECT_SECONDS)

    def _unreachable(self, cause: str) -> Unreachable:
        return Unreachable(cause, *(self._process.tail().splitlines() if self._process else ()))

    def _symptom(self) -> str:
        """What shows that the server is dead though it may answer Name; nothing if it works."""
        symptom = ""
        for suite in self.suites if self.working_suite is None else [self.working_suite]:
            errors = self._first_calls(suite)
            broken = [error for error in errors if error.kind == "broken"]
            if not broken and sum(error.kind == "refused" for error in errors) < len(FIRST_CALLS):
                return ""
            worst = (broken or errors)[0]
            symptom = f"it answers Name, but cannot create a group or a key package ({worst})"
            if worst.code in LOST:
                break
        return symptom

    def _first_calls(self, suite: int) -> list[CallError]:
        channel = self._channel
        if not channel:
            return [CallError("broken", "UNAVAILABLE", "the connection was closed")]
        fields: dict[str, Any] = {"cipher_suite": suite, "identity": b"mls-driver health check"}
        requests = (
            pb.CreateGroupRequest(group_id=os.urandom(16), **fields),
            pb.CreateKeyPackageRequest(**fields),
        )
        errors = []
        for rpc, request in zip(FIRST_CALLS, requests, strict=True):
            try:
                reply = channel.call(rpc, request, self._brief(), self.profile)
            except CallError as error:
                errors.append(error)
                if error.kind == "broken":
                    break
                continue
            if rpc == "CreateGroup":
                with suppress(CallError):
                    free = pb.FreeRequest(state_id=reply.state_id)
                    channel.call("Free", free, self._brief(), self.profile)
        return errors

    def _incident(self, failure: ServerFailure) -> Incident:
        return Incident(self.spec.label, failure.rpc, failure.code, failure.text, failure.log)

    def _give_up(self, trouble: str) -> None:
        self.down = trouble
        self._lost = ServerFailure("", True, "UNAVAILABLE", f"the server is down: {trouble}")
        self.incident = self.incident or self._incident(self._lost)
        self.close()
