"""The kinds of value that are particular to steps: actors, references, bytes and expectations."""

import base64
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Any, get_args

from mls_driver.mls.codec import opaque
from mls_driver.mls.extensions import ExternalSender, RequiredCapabilities
from mls_driver.mls.leaves import basic
from mls_driver.mls.registry import ExtensionType
from mls_driver.script import limits
from mls_driver.script.model import Expect, Extension, Outcome, ProposalSpec, SenderSpec
from mls_driver.script.values import (
    Choice,
    Flag,
    Invalid,
    Json,
    Key,
    Kind,
    ListOf,
    Name,
    Number,
    Reading,
    Record,
    Text,
    lookup,
    repeats,
    show,
    suggest,
)

EPOCH = Number(0, (1 << 64) - 1)


class Has(Enum):
    """What an actor holds."""

    GROUP = "group"
    KEY_PACKAGE = "unused key package"
    SIGNER = "signer key (from createExternalSigner or addExternalSigner)"


@dataclass(frozen=True)
class Actor(Name):
    needs: tuple[Has, ...] = ()  # one of these, before the step
    gets: Has | None = None
    known: bool = False  # an earlier step must have named it
    shared: bool = False  # it may have another role in the same step

    what = "an actor's name"


@dataclass(frozen=True)
class Reference(Kind):
    """An earlier step that gives a `target`."""

    target: str

    what = "the index or label of a step"

    def parse(self, value: object, reading: Reading) -> int:
        if isinstance(value, str):
            if value in reading.labels:
                return reading.labels[value]
            hint = suggest(value, reading.labels, listed=False)
            if value.isdecimal():
                hint = "; write an index without quotes"
            raise Invalid(f"no step has the label {show(value)}{hint}")
        if type(value) is not int:
            raise self.wrong(value)
        return value

    def schema(self) -> Json:
        return {"type": ["integer", "string"], "minimum": 0}


class Bytes(Kind):
    """Text as UTF-8, or `{"start": ..., "length": N}`, which pads with dots or cuts to N bytes."""

    what = "text"

    def parse(self, value: object, reading: Reading) -> bytes:
        if not isinstance(value, dict):
            data = self.decode(Text().parse(value, reading))
            if len(data) > limits.VALUE_BYTES:
                raise Invalid(f"longer than the limit of {limits.VALUE_BYTES >> 20} MiB")
            return data
        sized = SIZED.parse(value, reading)
        length = sized.get("length", 0)
        reading.padding += length
        if reading.padding > limits.LENGTH_BYTES:
            raise Invalid(
                f"the lengths add up to over the limit of {limits.LENGTH_BYTES >> 20} MiB"
            )
        return self.decode(sized.get("start", ""))[:length].ljust(length, b".")

    def dump(self, value: bytes) -> str | Json:
        start = value.rstrip(b".")
        if len(value) - len(start) > 16:
            return {"start": self.encode(start), "length": len(value)}
        return self.encode(value)

    def decode(self, text: str) -> bytes:
        return text.encode()

    def encode(self, data: bytes) -> str:
        return data.decode()

    def schema(self) -> Json:
        return {"$ref": "#/$defs/bytes"}


class Base64(Bytes):
    what = "base64"

    def decode(self, text: str) -> bytes:
        try:
            return base64.b64decode("".join(text.split()), validate=True)
        except ValueError:
            raise Invalid(f"expected base64 with its = padding, found {show(text)}") from None

    def encode(self, data: bytes) -> str:
        return base64.b64encode(data).decode()


class Utf8(Bytes):
    def parse(self, value: object, reading: Reading) -> bytes:
        data = super().parse(value, reading)
        try:
            data.decode()
        except UnicodeDecodeError:
            raise Invalid("this length cuts a character in two") from None
        return data


SIZED = Record(
    [
        Key("start", Text(), "start", "The first bytes"),
        Key("length", Number(0, limits.VALUE_BYTES), "length", "The size in bytes", required=True),
    ]
)

CODE_POINT = Number(0, 0xFFFF)
RAW_EXTENSION = Record(
    [
        Key("extension_type", CODE_POINT, "extension_type", "Its code point", required=True),
        Key("extension_data", Base64(), "extension_data", "Its content"),
    ],
    partial(Extension, extension_type=0, extension_data=b""),
)


def _required_capabilities(**types: tuple[int, ...]) -> Extension:
    data = RequiredCapabilities(**types).wire
    return Extension(ExtensionType.REQUIRED_CAPABILITIES.value, data)


def _code_points(name: str, doc: str) -> Key:
    return Key(name, ListOf(CODE_POINT, "code points"), name, doc)


REQUIRED_CAPABILITIES = Record(
    [
        _code_points("extension_types", "The extensions that every member must support"),
        _code_points("proposal_types", "The proposals that every member must support"),
        _code_points("credential_types", "The credentials that every member must support"),
    ],
    _required_capabilities,
)


SIGNER = Actor(needs=(Has.SIGNER,), shared=True)


class Sender(Kind):
    what = "a signer's name, or an object with signature_key and identity"
    FIELDS = Record(
        [
            Key("signature_key", Base64(), "signature_key", "Its public key", required=True),
            Key("identity", Utf8(), "identity", "That of its basic credential", required=True),
        ],
        SenderSpec,
    )

    def parse(self, value: object, reading: Reading) -> Any:
        if isinstance(value, str):
            return SenderSpec(SIGNER.parse(value, reading))
        if not isinstance(value, dict):
            raise self.wrong(value)
        return self.FIELDS.parse(value, reading)

    def dump(self, value: SenderSpec) -> str | Json:
        return value.signer or self.FIELDS.dump(value)

    def schema(self) -> Json:
        return {"anyOf": [SIGNER.schema(), self.FIELDS.schema()]}


def with_senders(
    extensions: Iterable[Extension], signers: Mapping[str, bytes]
) -> tuple[Extension, ...]:
    """With each list of senders as data. `signers` has each one's encoded ExternalSender."""

    def encoded(spec: SenderSpec) -> bytes:
        if spec.signer:
            return signers[spec.signer]
        return ExternalSender(spec.signature_key, basic(spec.identity)).wire

    return tuple(
        Extension(extension.extension_type, opaque(b"".join(map(encoded, extension.senders))))
        if extension.senders
        else extension
        for extension in extensions
    )


class ExternalSenders(ListOf):
    def __init__(self) -> None:
        super().__init__(Sender(), "external senders")

    def parse(self, value: object, reading: Reading) -> Any:
        senders = super().parse(value, reading)
        return Extension(ExtensionType.EXTERNAL_SENDERS.value, opaque(b""), senders)


class OneExtension(Kind):
    """An extension by its code point and bytes, or under its name by its fields."""

    what = "an extension"
    NAMED = (
        Key("required_capabilities", REQUIRED_CAPABILITIES, "extension", "Section 11.1", True),
        Key("external_senders", ExternalSenders(), "extension", "Section 12.1.8.1", True),
    )

    def parse(self, value: object, reading: Reading) -> Any:
        for key in self.NAMED:
            if lookup(value, key.name) is not None:
                return Record([key]).parse(value, reading).get("extension", Extension(0, b""))
        return RAW_EXTENSION.parse(value, reading)

    def dump(self, value: Extension) -> Json:
        if value.senders:
            return {"external_senders": ExternalSenders().dump(value.senders)}
        return RAW_EXTENSION.dump(value)

    def schema(self) -> Json:
        named = (Record([key]).schema() for key in self.NAMED)
        return {"anyOf": [RAW_EXTENSION.schema(), *named]}


EXTENSION = OneExtension()


class Extensions(ListOf):
    def __init__(self) -> None:
        super().__init__(EXTENSION, "extensions")

    def schema(self) -> Json:
        return {"type": "array", "items": {"$ref": "#/$defs/extension"}}


KEY_PACKAGE = Key(
    "keyPackage", Reference("key package"), "key_package", "A createKeyPackage step", required=True
)
REMOVED = Key(
    "removed", Actor(known=True, shared=True), "removed", "The member who is removed", required=True
)
PSK_ID = Key("pskID", Reference("PSK"), "psk_id", "An installExternalPSK step", required=True)
EPOCH_ID = Key("epochID", EPOCH, "epoch_id", "The number of an epoch of this group", required=True)
EXTENSIONS = Key("extensions", Extensions(), "extensions", "The group's whole new extension list")
REINIT = (
    Key("changeGroupID", Flag(), "change_group_id", "Give the new group another id"),
    Key(
        "changeCipherSuite",
        Flag(),
        "change_cipher_suite",
        "Move to another suite that all of the run's clients support",
        spellings=("changeCiphersuite",),
    ),
    EXTENSIONS,
)


class Proposal(Kind):
    """An object whose `proposalType` says which other keys it takes."""

    what = "a proposal"

    def __init__(self, **types: tuple[Key, ...]) -> None:
        self.type = Choice(*types)
        self.records = {
            name: Record(
                [Key("proposalType", Choice(name), "proposal_type", "Its type", True), *keys],
                partial(ProposalSpec, proposal_type=name),
            )
            for name, keys in types.items()
        }

    def parse(self, value: object, reading: Reading) -> ProposalSpec:
        if not isinstance(value, dict):
            raise self.wrong(value)
        try:
            name = self.type.parse(lookup(value, "proposalType"), reading)
        except Invalid as error:
            raise Invalid(f"proposalType: {error}") from None
        spec: ProposalSpec = self.records[name].parse(value, reading)
        return spec

    def dump(self, value: ProposalSpec) -> Json:
        return self.records[value.proposal_type].dump(value, ProposalSpec(""))

    def schema(self) -> Json:
        return {"anyOf": [record.schema() for record in self.records.values()]}


PROPOSAL_TYPES = {
    "add": (KEY_PACKAGE,),
    "remove": (REMOVED,),
    "externalPSK": (PSK_ID,),
    "resumptionPSK": (EPOCH_ID,),
    "groupContextExtensions": (EXTENSIONS,),
    "reinit": REINIT,
}


class Change(Kind):
    """One entry of an expected stateUpdate."""

    what = 'an object with one key, such as {"added[0]": "1"}'
    KEY = r"^(added|updated|removedIndex|removedLeaf|psks)\[(0|[1-9][0-9]*)\]$"

    def parse(self, value: object, reading: Reading) -> tuple[str, str]:
        if not isinstance(value, dict) or len(value) != 1 or hasattr(value, "repeated"):
            raise self.wrong(value)
        ((key, item),) = value.items()
        if not re.fullmatch(self.KEY, key):
            raise Invalid(
                f"unknown key {show(key)}; the choices are "
                "added[i], updated[i], removedIndex[i], removedLeaf[i], psks[i]"
            )
        return key, str(item) if type(item) is int else Text().parse(item, reading).lower()

    def dump(self, value: tuple[str, str]) -> Json:
        return dict([value])

    def schema(self) -> Json:
        return {
            "type": "object",
            "patternProperties": {self.KEY: {"type": ["string", "integer"]}},
            "additionalProperties": False,
            "minProperties": 1,
            "maxProperties": 1,
        }


class Leaf(Name):
    what = "an actor's name, or null for a blank leaf"

    def parse(self, value: object, reading: Reading) -> Any:
        return None if value is None else super().parse(value, reading)

    def schema(self) -> Json:
        return {"type": ["string", "null"]}


class Roster(ListOf):
    def parse(self, value: object, reading: Reading) -> tuple[str | None, ...]:
        leaves = list(super().parse(value, reading))
        while leaves and leaves[-1] is None:
            leaves.pop()
        return tuple(leaves)


class Changes(ListOf):
    def parse(self, value: object, reading: Reading) -> tuple[tuple[str, str], ...]:
        changes = super().parse(value, reading)
        for key in repeats(key for key, _ in changes):
            reading.report(f"{key} is listed twice")
        return changes


OUTCOME = Choice(*get_args(Outcome))
EXPECT = Record(
    [
        Key("outcome", OUTCOME, "outcome", "Whether the client must accept or refuse the call"),
        Key(
            "stateUpdate",
            Changes(Change(), "one-key objects"),
            "state_update",
            'The exact list; the value "*" matches any',
        ),
        Key(
            "roster",
            Roster(Leaf(), "names and nulls"),
            "roster",
            "The members by leaf index, with null for a blank leaf",
        ),
        Key("epoch", EPOCH, "epoch", "The group's epoch"),
        Key("extensions", Extensions(), "extensions", "The group's extensions"),
    ],
    Expect,
)


class Expectation(Kind):
    what = '"accept", "refuse", "either" or an object'

    def parse(self, value: object, reading: Reading) -> Any:
        if not isinstance(value, str | dict):
            raise self.wrong(value)
        if isinstance(value, str):
            return EXPECT.build(outcome=OUTCOME.parse(value, reading))
        return EXPECT.parse(value, reading)

    def dump(self, value: Expect) -> str | Json:
        written = EXPECT.dump(value)
        return str(value.outcome) if list(written) == ["outcome"] else written

    def schema(self) -> Json:
        return {"$ref": "#/$defs/expect"}
