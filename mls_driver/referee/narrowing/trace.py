"""Holds the values of a message against all that one client gave away of them."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from mls_driver.mls import framing
from mls_driver.mls.epoch import Epoch
from mls_driver.mls.keys import CryptoError
from mls_driver.mls.messages import (
    AuthenticatedContent,
    GroupInfo,
    PrivateMessage,
    PublicMessage,
    unwrap_framed,
)
from mls_driver.mls.policy import UNCHECKED, Stuck, Violation
from mls_driver.mls.registry import SenderType
from mls_driver.mls.suites import CipherSuite
from mls_driver.mls.tree import RatchetTree
from mls_driver.referee.knowledge import ObservedEpoch
from mls_driver.referee.narrowing import values
from mls_driver.referee.narrowing.derivation import Derivation, Witness

UNREADABLE = (Violation, Stuck, CryptoError)


class Info(NamedTuple):
    source: str
    info: GroupInfo
    tree: RatchetTree | None
    own: bool  # the client made it


class Trace:
    """`own` says whether the client made the packet. If not, the packet proves nothing of it."""

    def __init__(self, suite: CipherSuite, own: bool, noun: str, joins: bool = False) -> None:
        self.suite, self.own = suite, own
        self.joins = joins  # it is given the new epoch in a Welcome
        self.infos: list[Info] = []
        self.source = f"its {noun}"
        self.d = Derivation(suite)

    def test(self, name: str, agrees: Callable[[Any], bool], source: str = "", **more: Any) -> None:
        if self.own:
            self.d.witness(name, Witness(source or self.source, agrees, **more))

    def shows(self, name: str, found: Any, source: str = "") -> None:
        self.test(name, lambda value: bool(value == found), source, found=found)

    def in_infos(self, name: str, read: Callable[[Info], Any]) -> None:
        """Holds the value against each GroupInfo, or takes it from one if it is not known."""
        for shown in self.infos:
            if (found := read(shown)) is None:
                continue
            taken = self.d.take(name, "a GroupInfo", found)
            if shown.own:
                agrees = partial(same, found)
                self.d.witness(name, Witness(shown.source, agrees, None if taken else found))
        if self.joins:
            self.d.given(name, "the Welcome, which gave it")

    def start(self, epoch: ObservedEpoch, suffix: str, member: bool = True) -> None:
        secret = epoch.keys.secrets.epoch_secret if epoch.keys else None
        name = self.d.constant(f"epoch_secret{suffix}", f"of epoch {epoch.number}", secret)
        if member and epoch.reports:
            self.d.given(name, "the authenticator of that epoch")

    def open(self, epoch: ObservedEpoch, data: bytes, suffix: str) -> AuthenticatedContent | None:
        """The content of a message, with the values that decrypt it."""
        with suppress(*UNREADABLE):
            message = unwrap_framed(data)
            if isinstance(message, PublicMessage):
                return message.authenticated
            if epoch.keys and epoch.state:
                self._private(message, epoch.state.tree.n_leaves, suffix)
                fresh = Epoch(epoch.state, epoch.keys.secrets)
                return fresh.unprotect(message, UNCHECKED)[1].signed
        return None

    def _private(self, message: PrivateMessage, n_leaves: int, suffix: str) -> None:
        def opens(aad: bytes, sealed: bytes) -> Callable[[Any], bool]:
            return lambda keys: values.aead_open(self.suite, aad, sealed, keys) is not None

        data_aad, content_aad = framing.aads(message)
        data = values.sender_data(self.d, message, suffix)
        self.test("encrypted_sender_data", opens(data_aad, message.encrypted_sender_data))
        if data and data.leaf_index < n_leaves:
            values.content_keys(self.d, message, data, n_leaves, suffix)
            self.test("ciphertext", opens(content_aad, message.ciphertext))

    def authenticate(
        self, epoch: ObservedEpoch, data: bytes, signed: AuthenticatedContent, suffix: str
    ) -> None:
        if epoch.state is None:
            return
        values.signed_bytes(self.d, signed, epoch.state.context)
        if key := epoch.state.signature_key(signed.content, UNCHECKED):
            verify = self.suite.signature.verify
            self.test("signature", lambda covered: verify(key, covered, signed.signature))
        message = unwrap_framed(data)
        from_member = signed.content.sender.sender_type == SenderType.MEMBER
        if isinstance(message, PublicMessage) and from_member:
            values.membership_tag(self.d, signed, suffix)
            self.shows("membership_tag", message.membership_tag)


def trace_message(
    suite: CipherSuite, epoch: ObservedEpoch, data: bytes, own: bool, spoke_before: bool
) -> Derivation:
    """Of a proposal or an application message. `spoke_before`: one on its ratchet was sound."""
    trace = Trace(suite, own, "message")
    trace.start(epoch, "")
    if signed := trace.open(epoch, data, ""):
        trace.authenticate(epoch, data, signed, "")
    if spoke_before and (start := "application_ratchet_secret[0]") in trace.d.values:
        trace.test(start, lambda _: True, "its earlier message")
    return trace.d


def same(found: Any, value: Any) -> bool:
    return bool(found == value)
