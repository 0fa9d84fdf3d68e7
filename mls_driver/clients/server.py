"""One outside server: reaching it, calling it, noticing that it broke, and bringing it back."""

import os
import threading
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.protobuf.message import Message

from mls_driver.clients.channel import LOST, Channel
from mls_driver.clients.ids import LiveIds
from mls_driver.clients.process import Process
from mls_driver.clients.profiles import Profile, Profiles
from mls_driver.clients.spec import ClientSpec
from mls_driver.interface import CallError, pb

CONNECT_SECONDS = 10.0
OPTIONAL_SECONDS = 2.0
LAUNCH_SECONDS = 60.0

# These need no earlier state, so a server that cannot answer them can do nothing.
_FIRST_CALLS = ("CreateGroup", "CreateKeyPackage")


@dataclass(frozen=True)
class Settings:
    profiles: Profiles
    timeout: float  # for each RPC
    connect_timeout: float | None = None
    logs: Path | None = None
    copies: int = 1  # of each launched server, at most


@dataclass(eq=False)
class Incident:
    """A crash, a time-out or a broken reply. It stays the same object for all whom it hits."""

    client: str
    rpc: str
    error: CallError
    reported: bool = False  # some run's `error` verdict stands for it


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
        self.ids = LiveIds()
        self._lost: CallError | None = None
        self._working_suite: int | None = None
        self._turn: AbstractContextManager[Any] = nullcontext()
        self._channel: Channel | None = None
        self._process: Process | None = None
        self._life = threading.Lock()  # keeps `close` from missing a process that is starting
        self._closed = False

    def start(self) -> None:
        """Launch the server if it is ours, and wait until it answers. Raises Unreachable."""
        channel = self._open()
        self.name = self._await_name(channel)
        request = pb.SupportedCiphersuitesRequest()
        try:
            reply = channel.call("SupportedCiphersuites", request, self._brief(), self.profile)
        except CallError as error:
            raise self._unreachable(f"SupportedCiphersuites failed: {error}") from None
        self.suites = tuple(sorted(set(reply.ciphersuites)))
        if not self.suites:
            raise self._unreachable("it lists no cipher suites")
        self.profile = self.settings.profiles.for_name(self.name)
        self._turn = nullcontext() if self.profile.concurrent_calls else threading.Lock()

    def call(self, rpc: str, request: Message) -> Any:
        with self._turn:
            if self._lost:
                raise CallError("broken", self._lost.code, self._lost.text, self._lost.log)
            try:
                if not self._channel or not self._channel.connected():
                    raise CallError("broken", "UNAVAILABLE", "the connection was lost")
                response = self._channel.call(rpc, request, self.settings.timeout, self.profile)
            except CallError as error:
                raise self._failed(rpc, error) from None
        if rpc in _FIRST_CALLS:
            self._working_suite = request.cipher_suite  # type: ignore[attr-defined]
        return response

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

    def _open(self) -> Channel:
        with self._life:
            self._drop()
            if self._closed:
                raise Unreachable("the driver is stopping")
            if not self.spec.launch:
                self._channel = Channel(self.spec.address())
                return self._channel
            try:
                self._process = Process(self.spec, self.settings.logs)
            except OSError as error:
                raise Unreachable(f"cannot run {error.filename}: {error.strerror}") from None
            self._channel = Channel(f"localhost:{self._process.port}")
            return self._channel

    def _drop(self) -> None:
        if self._channel:
            self._channel.close()
        if self._process:
            self._process.stop()
        self._channel = self._process = None

    def _await_name(self, channel: Channel) -> str:
        seconds = self._patience()
        deadline = time.monotonic() + seconds
        process = self._process
        while not self._closed:
            left = max(deadline - time.monotonic(), 0.1)
            try:
                return str(channel.call("Name", pb.NameRequest(), left, self.profile).name)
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
        raise Unreachable("the driver is stopping")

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

    def _failed(self, rpc: str, error: CallError) -> CallError:
        if error.kind != "broken":
            self.suspect |= error.kind == "refused" and rpc in _FIRST_CALLS
            return error
        if process := self._process:
            # A dying process closes its socket a moment before it can be waited for.
            ending = process.ending(wait=0.5 if error.code == "UNAVAILABLE" else 0)
            code = "UNAVAILABLE" if ending else error.code
            error = CallError("broken", code, ending or error.text, process.tail())
        if error.code in LOST:
            self._lost = self._lost or error
        self.incident = self.incident or Incident(self.spec.label, rpc, error)
        self.suspect = True
        return error

    def _symptom(self) -> str:
        """What shows that the server is dead though it may answer Name; nothing if it works."""
        symptom = ""
        for suite in self.suites if self._working_suite is None else [self._working_suite]:
            errors = self._first_calls(suite)
            broken = [error for error in errors if error.kind == "broken"]
            if not broken and sum(error.kind == "refused" for error in errors) < len(_FIRST_CALLS):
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
        for rpc, request in zip(_FIRST_CALLS, requests, strict=True):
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

    def _give_up(self, trouble: str) -> None:
        self.down = trouble
        self._lost = CallError("broken", "UNAVAILABLE", f"the server is down: {trouble}")
        self.incident = self.incident or Incident(self.spec.label, "", self._lost)
        self.close()
