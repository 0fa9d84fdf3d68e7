"""The standard gRPC interface: its messages, its RPCs and the ways a call fails."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, Literal, NamedTuple

from google.protobuf.message import Message

from mls_driver.interface import mls_client_pb2 as pb
from mls_driver.interface.rpcs import RPCS, SERVICE, Rpc

__all__ = [
    "RPCS",
    "SERVICE",
    "CallError",
    "Exchange",
    "Rpc",
    "from_json",
    "pb",
    "recode_bytes",
    "to_json",
]

Failure = Literal["refused", "unsupported", "oversized", "broken"]


class CallError(Exception):
    """A call that gave no response.

    `refused` is the client's own decision, `unsupported` its word that it lacks the feature,
    `oversized` a message over a limit of gRPC's, and `broken` a crash, a time-out, a lost
    connection or a reply that is not the interface's.
    """

    def __init__(self, kind: Failure, code: str, text: str, log: str = "") -> None:
        super().__init__(kind, code, text, log)
        self.kind = kind
        self.code = code  # the name of the gRPC status
        self.text = text
        self.log = log  # the tail of a launched server's output

    def __str__(self) -> str:
        return f"{self.code}: {self.text}"


class Exchange(NamedTuple):
    """One call and its answer, from a live run or from a recording."""

    actor: str
    rpc: Rpc
    request: Any
    response: Any = None
    error: CallError | None = None


def to_json(message: Message) -> dict[str, Any]:
    """A message as a transcript holds it: bytes in hex, default values left out."""
    return {field.name: _json_value(value) for field, value in message.ListFields()}


def _json_value(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, (int, str)):
        return value
    return to_json(value) if isinstance(value, Message) else list(map(_json_value, value))


def recode_bytes(
    descriptor: Any, fields: dict[str, Any], recode: Callable[[Any], str], keep_empty: bool = True
) -> dict[str, Any]:
    """A message's JSON form with `recode` applied to every bytes value, at any depth."""
    converters = _converters(descriptor, recode, keep_empty)
    recoded = {}
    for name, value in fields.items():
        if value or keep_empty:
            convert = converters[name]
            recoded[name] = list(map(convert, value)) if isinstance(value, list) else convert(value)
    return recoded


@cache
def _converters(
    descriptor: Any, recode: Callable[[Any], str], keep_empty: bool
) -> dict[str, Callable[[Any], Any]]:
    def converter(field: Any) -> Callable[[Any], Any]:
        if field.message_type:
            return partial(recode_bytes, field.message_type, recode=recode, keep_empty=keep_empty)
        return recode if field.type == field.TYPE_BYTES else lambda value: value

    return {field.name: converter(field) for field in descriptor.fields}


def from_json(kind: type[Message], fields: dict[str, Any]) -> Any:
    """The inverse of `to_json`. Raises ValueError if `fields` do not describe a `kind`."""

    def convert(field: Any, value: Any) -> Any:
        if isinstance(value, list):
            return [convert(field, item) for item in value]
        if field.message_type:
            return from_json(getattr(pb, field.message_type.name), value)
        return bytes.fromhex(value) if field.type == field.TYPE_BYTES else value

    try:
        known = kind.DESCRIPTOR.fields_by_name
        return kind(**{name: convert(known[name], value) for name, value in fields.items()})
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"not a {kind.__name__}: {error}") from None
