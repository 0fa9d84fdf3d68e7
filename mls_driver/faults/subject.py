"""The client under test, for the length of one trial."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import Any, NamedTuple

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

    def __init__(self, reply: Reply, what: str) -> None:
        super().__init__(f"{what} gave {'no' if reply is Reply.IGNORED else 'a wrong'} result")
        self.reply = reply


class Inapplicable(Exception):
    """The client's suites or capabilities leave no way to make this fault."""


class Answered(NamedTuple):
    rpc: str
    request: Any
    response: Any  # or the CallError


def expect_agreement(reply: Reply, what: str) -> None:
    if reply is not Reply.AGREED:
        raise Disagreement(reply, what)


class Subject:
    def __init__(self, client: Client, call: Call, identity: bytes, private: bool) -> None:
        self._call = call
        self._frees = client.profile.frees
        self._lists_own = client.profile.list_own_proposals
        self.suites = client.suites
        self.identity = identity
        self.calls: list[Answered] = []
        self._entry = {"identity": identity, "encrypt_handshake": private}
        self._held: dict[int, None] = {}
        self._state = self._transaction = self._reinit = self._signer = 0
        self._authenticator = b""
        self._stored: set[bytes] = set()

    @property
    def last_rpc(self) -> str:
        return self.calls[-1].rpc if self.calls else ""

    def _ask(self, rpc: str, **fields: Any) -> Any:
        request = RPCS[rpc].request(**fields)
        try:
            response = self._call(rpc, request)
        except CallError as error:
            self.calls.append(Answered(rpc, request, error))
            raise
        self.calls.append(Answered(rpc, request, response))
        for kind in self._frees:
            if hasattr(response, kind):
                self._held[getattr(response, kind)] = None
        return response

    def _compare(self, found: bytes, wanted: bytes, before: bytes = b"") -> Reply:
        return Reply.of(found, wanted, before)

    def _moved(self, response: Any, authenticator: bytes) -> Reply:
        reply = self._compare(response.epoch_authenticator, authenticator, self._authenticator)
        if reply is not Reply.IGNORED:
            self._authenticator = response.epoch_authenticator
            self._state = getattr(response, "state_id", self._state)
        return reply

    def free(self) -> None:
        for id in self._held:
            with suppress(CallError):  # some servers drop an id when they hand out the next
                self._call("Free", pb.FreeRequest(state_id=id))

    # From outside a group

    def key_package(self, suite: int) -> KeyPackage:
        response = self._ask("CreateKeyPackage", cipher_suite=suite, identity=self.identity)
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

    def join_externally(self, group_info: bytes, tree: bytes) -> bytes:
        """Returns its commit."""
        response = self._ask(
            "ExternalJoin", group_info=group_info, ratchet_tree=tree, **self._entry
        )
        self._state, self._authenticator = response.state_id, response.epoch_authenticator
        return bytes(response.commit)

    def is_at(self, authenticator: bytes) -> Reply:
        """Compares the epoch that its last call led to."""
        return self._compare(self._authenticator, authenticator)

    def propose_itself(self, group_info: bytes) -> bytes:
        response = self._ask("NewMemberAddProposal", group_info=group_info, identity=self.identity)
        return bytes(response.proposal)

    def create_signer(self, suite: int) -> bytes:
        """Returns its ExternalSender."""
        response = self._ask("CreateExternalSigner", cipher_suite=suite, identity=self.identity)
        self._signer = response.signer_id
        return bytes(response.external_sender)

    def propose_as_signer(
        self, group_info: bytes, tree: bytes, asked: pb.ProposalDescription
    ) -> bytes:
        response = self._ask(
            "ExternalSignerProposal",
            signer_id=self._signer,
            group_info=group_info,
            ratchet_tree=tree,
            description=asked,
        )
        return bytes(response.proposal)

    # As a receiver

    def handle_commit(self, proposals: list[bytes], commit: bytes, authenticator: bytes) -> Reply:
        response = self._ask(
            "HandleCommit", state_id=self._state, proposal=proposals, commit=commit
        )
        return self._moved(response, authenticator)

    def leave(self, commit: bytes) -> None:
        """Handles the commit that removes it, and goes on with whichever state that gives."""
        response = self._ask("HandleCommit", state_id=self._state, commit=commit)
        self._state = response.state_id or self._state

    def refuses_aloud(self, commit: bytes) -> bool:
        try:
            self._ask("HandleCommit", state_id=self._state, commit=commit)
        except CallError as error:
            if error.kind != "refused":
                raise
            return True
        return False

    def handle_reinit(
        self, proposals: list[bytes], commit: bytes, authenticator: bytes
    ) -> tuple[Reply, bytes]:
        """Also returns the client's KeyPackage for the new group."""
        response = self._ask(
            "HandleReInitCommit", state_id=self._state, proposal=proposals, commit=commit
        )
        self._reinit = response.reinit_id
        return self._moved(response, authenticator), response.key_package

    def unprotect(self, ciphertext: bytes, plaintext: bytes, authenticated: bytes = b"") -> Reply:
        response = self._ask("Unprotect", state_id=self._state, ciphertext=ciphertext)
        reply = self._compare(response.plaintext, plaintext)
        if reply is Reply.AGREED:
            same = self._compare(response.authenticated_data, authenticated) is Reply.AGREED
            return Reply.AGREED if same else Reply.DIVERGED
        return reply

    # As a sender

    def protect(self, plaintext: bytes) -> bytes:
        return bytes(self._ask("Protect", state_id=self._state, plaintext=plaintext).ciphertext)

    def propose(self, rpc: str, **fields: Any) -> bytes:
        return bytes(self._ask(rpc, state_id=self._state, **fields).proposal)

    def commit(
        self,
        received: Sequence[bytes] = (),
        own: Sequence[bytes] = (),
        by_value: Sequence[pb.ProposalDescription] = (),
        path: bool = False,
        rpc: str = "Commit",
    ) -> bytes:
        listed = [*received, *own] if self._lists_own else received
        response = self._ask(
            rpc, state_id=self._state, by_reference=listed, by_value=by_value, force_path=path
        )
        return bytes(response.commit)

    def merge(self, authenticator: bytes) -> Reply:
        return self._moved(self._ask("HandlePendingCommit", state_id=self._state), authenticator)

    def branch(self, group_id: bytes, packages: list[bytes], extensions: Any) -> bytes:
        """Returns its Welcome."""
        response = self._ask(
            "CreateBranch",
            state_id=self._state,
            group_id=group_id,
            key_packages=packages,
            extensions=extensions,
        )
        return bytes(response.welcome)

    def reinitialize(self, packages: list[bytes]) -> bytes:
        """Returns its Welcome."""
        response = self._ask("ReInitWelcome", reinit_id=self._reinit, key_package=packages)
        return bytes(response.welcome)


class Replayed(Subject):
    """Repeats what a client answered while a fault was set up, so that its twin can be made."""

    def __init__(self, client: Client, original: Subject, private: bool) -> None:
        super().__init__(client, self._repeat, original.identity, private)
        self._answers = [
            call for call in original.calls if not isinstance(call.response, Exception)
        ]

    def refuses_aloud(self, commit: bytes) -> bool:
        return True

    def _repeat(self, rpc: str, request: Any) -> Any:
        for position, answered in enumerate(self._answers):
            if answered.rpc == rpc:
                return self._answers.pop(position).response
        return RPCS[rpc].response()

    def _compare(self, found: bytes, wanted: bytes, before: bytes = b"") -> Reply:
        return Reply.AGREED
