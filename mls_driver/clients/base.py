"""What the interpreter needs from an implementation, however it is reached."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from google.protobuf.message import Message

from mls_driver.clients.profiles import Profile
from mls_driver.interface import CallError
from mls_driver.mls.numbering import Numbering

Call = Callable[[str, Message], Any]
"""Sends the request to the named RPC and returns the response, or raises `CallError`."""

Reply = Callable[[], Any]
"""Waits for the response to a request that has been sent, or raises `CallError`. Call it once."""


class Client(ABC):
    label: str
    name: str  # its answer to Name
    suites: tuple[int, ...]
    profile: Profile
    in_process: bool = False
    absent: str = ""  # why an optional client is not there; such a client has no suites

    @property
    def trusted(self) -> bool:
        """Whether it is the embedded client, with no bug planted."""
        return False

    @property
    def numbering(self) -> Numbering:
        """Those of its suites whose meaning is known."""
        known = self.profile.numbering
        return {number: known[number] for number in self.suites if number in known}

    def adopting(self, numbering: Numbering) -> "Client":
        """This client with these suites in place of its own. Only the embedded one adapts."""
        return self

    def among(self, clients: "Sequence[Client]") -> "Client":
        """This client as it plays in a run of these clients. Only the embedded one adapts."""
        return self

    def choosing(self, choices: frozenset[str]) -> "Client":
        """This client, making these of a sender's lawful choices if it can be told to."""
        return self

    @property
    def overlaps_calls(self) -> bool:
        """Whether this thread's session may have calls for several actors in flight."""
        return False

    def send_ahead(self, rpc: str, request: Message) -> Reply:
        """Starts a call in this thread's session. Only if `overlaps_calls`."""
        raise NotImplementedError

    @abstractmethod
    def session(self, seed: bytes) -> AbstractContextManager[Call]:
        """Hold one server for one run, waiting for as long as the profile requires.

        A caller that needs several sessions opens them in order of label, so that two runs
        never wait for each other. `seed` determines an in-process client's randomness.
        """


class Absent(Client):
    """An optional client that could not be reached. Its runs are skipped."""

    def __init__(self, label: str, reason: str) -> None:
        self.label, self.absent = label, reason
        self.name, self.suites, self.profile = "", (), Profile()

    def session(self, seed: bytes) -> AbstractContextManager[Call]:
        raise CallError("broken", "UNAVAILABLE", self.absent)
