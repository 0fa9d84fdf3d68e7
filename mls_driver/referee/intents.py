"""What a proposal is meant to do, in a form that both a request and the wire can be put in."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from mls_driver.interface import pb
from mls_driver.mls.extensions import external_senders
from mls_driver.mls.messages import PreSharedKeyID, unwrap
from mls_driver.mls.nodes import Extension, KeyPackage
from mls_driver.mls.registry import PSKType, ResumptionPSKUsage
from mls_driver.mls.resumption import resumption_id


class Intent(NamedTuple):
    """The value is a LeafNode to add, a member's name, a PSK ID with no nonce, a set of
    extensions, an encoded ExternalSender, or a ReInit's group ID, suite and extensions."""

    kind: Literal["add", "update", "remove", "psk", "extensions", "signer", "reinit", "init"]
    value: Any = None

    def __str__(self) -> str:
        if self.kind == "add":
            return f"add {self.value.credential.identity.decode(errors='replace')}"
        if self.kind == "extensions":
            return f"extensions {show_extensions(self.value)}"
        return f"{self.kind} {self.value}" if isinstance(self.value, str) else self.kind

    def met_by(self, extensions: frozenset[Extension]) -> bool:
        """Whether a group with these extensions shows this intent carried out."""
        if self.kind == "signer":
            return any(sender.wire == self.value for sender in external_senders(tuple(extensions)))
        return self.kind == "extensions" and self.value == extensions


def extension_set(extensions: Iterable[Any]) -> frozenset[Extension]:
    """Extensions from a request, a script or the wire. Their order has no meaning."""
    return frozenset(Extension(e.extension_type, e.extension_data) for e in extensions)


def show_extensions(extensions: Iterable[Extension]) -> str:
    items = sorted(f"{e.extension_type}:{e.extension_data[:16].hex()}" for e in extensions)
    return "[" + ", ".join(items) + "]"


def external_psk(psk_id: bytes) -> Intent:
    return Intent("psk", PreSharedKeyID(PSKType.EXTERNAL, psk_id))


def asked_intent(asked: pb.ProposalDescription, group_id: bytes) -> Intent:
    match asked.proposal_type:
        case b"add":
            return Intent("add", unwrap(asked.key_package, KeyPackage).leaf_node)
        case b"remove":
            return Intent("remove", asked.removed_id.decode(errors="replace"))
        case b"externalPSK":
            return external_psk(asked.psk_id)
        case b"resumptionPSK":
            usage = ResumptionPSKUsage.APPLICATION
            return Intent("psk", resumption_id(usage, group_id, asked.epoch_id))
        case b"groupContextExtensions":
            return Intent("extensions", extension_set(asked.extensions))
    return Intent("reinit", (asked.group_id, asked.cipher_suite, extension_set(asked.extensions)))


def conflicts(intents: list[Intent], committer: str) -> set[Intent]:
    """The intents that section 12.2 lets, or makes, a committer leave out."""
    changed = Counter(intent.value for intent in intents if intent.kind in ("update", "remove"))
    contested = {name for name, count in changed.items() if count > 1}
    return {
        intent
        for intent in intents
        if (intent.kind == "update" and intent.value == committer)
        or (intent.kind in ("update", "remove") and intent.value in contested)
        or (intent.kind == "reinit" and len(intents) > 1)
    }
