"""The contents of the default extensions, and the checks on any list of extensions."""

from typing import Any

from mls_driver.mls import rules
from mls_driver.mls.codec import Codec, DecodeError, Struct, codec_of
from mls_driver.mls.nodes import (
    RATCHET_TREE,
    Credential,
    CredentialCode,
    Extension,
    ExtensionCode,
    Extensions,
    ProposalCode,
)
from mls_driver.mls.policy import Policy
from mls_driver.mls.registry import GREASE, ExtensionType


class RequiredCapabilities(Struct):
    extension_types: tuple[ExtensionCode, ...] = ()
    proposal_types: tuple[ProposalCode, ...] = ()
    credential_types: tuple[CredentialCode, ...] = ()


class ExternalPub(Struct):
    external_pub: bytes


class ExternalSender(Struct):
    signature_key: bytes
    credential: Credential


CONTENTS: dict[int, Codec] = {
    ExtensionType.APPLICATION_ID: codec_of(bytes),
    ExtensionType.RATCHET_TREE: RATCHET_TREE,
    ExtensionType.REQUIRED_CAPABILITIES: RequiredCapabilities.codec,
    ExtensionType.EXTERNAL_PUB: ExternalPub.codec,
    ExtensionType.EXTERNAL_SENDERS: codec_of(tuple[ExternalSender, ...]),
}

_HOMES: dict[int, str] = {
    ExtensionType.APPLICATION_ID: "LeafNode",
    ExtensionType.RATCHET_TREE: "GroupInfo",
    ExtensionType.REQUIRED_CAPABILITIES: "GroupContext",
    ExtensionType.EXTERNAL_PUB: "GroupInfo",
    ExtensionType.EXTERNAL_SENDERS: "GroupContext",
}


def make_extension(kind: ExtensionType, content: Any) -> Extension:
    return Extension(kind, CONTENTS[kind].write(content))


def extension_data(extensions: Extensions, kind: ExtensionType) -> bytes | None:
    return next((e.extension_data for e in extensions if e.extension_type == kind), None)


def extension_content(extensions: Extensions, kind: ExtensionType) -> Any:
    """The parsed content of the extension of this type, or None if there is none."""
    data = extension_data(extensions, kind)
    try:
        return None if data is None else CONTENTS[kind].decode(data)
    except DecodeError as error:
        error.inside(f"extensions.{kind.name.lower()}")
        raise


def external_senders(extensions: Extensions) -> tuple[ExternalSender, ...]:
    return extension_content(extensions, ExtensionType.EXTERNAL_SENDERS) or ()


def check_extensions(extensions: Extensions, home: str, policy: Policy) -> None:
    """Checks the extensions of the struct named `home`. Unknown ones are ignored."""
    seen = set()
    field = f"{home}.extensions"
    for extension in extensions:
        kind = extension.extension_type
        if kind in seen:
            policy.broken(rules.EXTENSION_UNIQUE, field, found=f"type {kind} twice")
        seen.add(kind)
        if _HOMES.get(kind, home) != home:
            policy.broken(rules.EXTENSION_PLACE, field, found=f"type {kind}")
        elif home == "GroupContext" and kind in GREASE:
            policy.broken(rules.GROUP_GREASE, field, found=f"type {kind:#06x}")
        elif home == "GroupContext" and kind in CONTENTS and policy.verify:
            extension_content((extension,), ExtensionType(kind))
