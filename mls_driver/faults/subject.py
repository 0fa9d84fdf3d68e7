"""The client under test, for the length of one trial."""

from collections.abc import Mapping
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from mls_driver.clients.base import Call, Client
from mls_driver.interface import RPCS, CallError, pb
from mls_driver.mls.messages import unwrap
from mls_driver.mls.nodes import KeyPackage


class Reply(Enum):
    """What a call that returned no error amounts to."""

    AGREED = auto()
    DIVERGED = auto()  # it took the message, and its result is not the sender's
    IGNORED = auto()

    @classmethod
    def of(cls, found: bytes, wanted: bytes, before: bytes = b"") -> "Reply":
        if found == wanted:
            return cls.AGREED
        return cls.IGNORED if found in (b"", before) else cls.DIVERGED


class Disagreement(Exception):
    """Valid traffic met no error, and yet did not have its effect."""


def expect_agreement(reply: Reply, what: str) -> None:
    if reply is not Reply.AGREED:
        raise Disagreement(f"{what} gave {'no' if reply is Reply.IGNORED else 'a wrong'} result")


class Subject:
    def __init__(self, client: Client, call: Call, identity: bytes, private: bool) -> None:
        self._call = call
        self._frees = client.profile.frees
        self.suites = client.suites
        self.last_rpc = ""
        self._entry = {"identity": identity, "encrypt_handshake": private}
        self._held: dict[int, None] = {}
        self._state = self._transaction = self._reinit = 0
        self._authenticator = b""
        self._stored: set[bytes] = set()

    def _ask(self, rpc: str, **fields: Any) -> Any:
        self.last_rpc = rpc
        response = self._call(rpc, RPCS[rpc].request(**fields))
        for kind in self._frees:
            if hasattr(response, kind):
                self._held[getattr(response, kind)] = None
        return response

    def _moved(self, response: Any, authenticator: bytes) -> Reply:
        reply = Reply.of(response.epoch_authenticator, authenticator, self._authenticator)
        if reply is not Reply.IGNORED:
            self._authenticator = response.epoch_authenticator
            self._state = getattr(response, "state_id", self._state)
        return reply

    def free(self) -> None:
        for id in self._held:
            with suppress(CallError):  # some servers drop an id when they hand out the next
                self._call("Free", pb.FreeRequest(state_id=id))

    def key_package(self, suite: int) -> KeyPackage:
        response = self._ask(
            "CreateKeyPackage", cipher_suite=suite, identity=self._entry["identity"]
        )
        self._transaction = response.transaction_id
        return unwrap(response.key_package, KeyPackage)

    def store(self, psks: Mapping[bytes, bytes], joining: bool = False) -> None:
        holder = self._transaction if joining else self._state
        for psk_id, secret in psks.items():
            if psk_id not in self._stored:
                self._ask(
                    "StorePSK", state_or_transaction_id=holder, psk_id=psk_id, psk_secret=secret
                )
                self._stored.add(psk_id)

    def join(self, rpc: str, welcome: bytes, tree: bytes, authenticator: bytes) -> Reply:
        ids: dict[str, dict[str, Any]] = {
            "JoinGroup": {"transaction_id": self._transaction, **self._entry},
            "HandleBranch": {"transaction_id": self._transaction, "state_id": self._state},
            "HandleReInitWelcome": {"reinit_id": self._reinit},
        }
        response = self._ask(rpc, welcome=welcome, ratchet_tree=tree, **ids[rpc])
        return self._moved(response, authenticator)

    def join_externally(self, group_info: bytes, tree: bytes) -> Reply:
        response = self._ask(
            "ExternalJoin", group_info=group_info, ratchet_tree=tree, **self._entry
        )
        return Reply.AGREED if response.commit else Reply.IGNORED

    def handle_commit(self, proposals: list[bytes], commit: bytes, authenticator: bytes) -> Reply:
        response = self._ask(
            "HandleCommit", state_id=self._state, proposal=proposals, commit=commit
        )
        return self._moved(response, authenticator)

    def handle_reinit(
        self, proposals: list[bytes], commit: bytes, authenticator: bytes
    ) -> tuple[Reply, bytes]:
        """Also returns the client's KeyPackage for the new group."""
        response = self._ask(
            "HandleReInitCommit", state_id=self._state, proposal=proposals, commit=commit
        )
        self._reinit = response.reinit_id
        return self._moved(response, authenticator), response.key_package

    def add(self, key_package: bytes) -> bytes:
        """Asks for a commit that adds this KeyPackage, and returns its Welcome."""
        proposal = {"proposal_type": b"add", "key_package": key_package}
        return bytes(self._ask("Commit", state_id=self._state, by_value=[proposal]).welcome)

    def merge(self) -> None:
        self._ask("HandlePendingCommit", state_id=self._state)

    def unprotect(self, ciphertext: bytes, plaintext: bytes) -> Reply:
        response = self._ask("Unprotect", state_id=self._state, ciphertext=ciphertext)
        return Reply.of(response.plaintext, plaintext)

    def protect(self, plaintext: bytes) -> bytes:
        return bytes(self._ask("Protect", state_id=self._state, plaintext=plaintext).ciphertext)
