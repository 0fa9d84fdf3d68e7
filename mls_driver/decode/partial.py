"""As much of a struct as can be read, when the whole of it cannot."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from mls_driver.decode.deployed import AnyProposal
from mls_driver.mls.codec import (
    Codec,
    DecodeError,
    Field,
    Optional,
    StructCodec,
    Vector,
    read_length,
)


class Incomplete(NamedTuple):
    """The value of a field in which the reading stopped."""

    label: str
    fields: tuple[Field, ...]  # those that were read, and last the one that could not be


def read_partly(name: str, codec: Codec, data: bytes, pos: int, end: int) -> Field:
    """The field at `pos`. If it is damaged, its value is Incomplete and it runs to `end`."""
    try:
        value, stop = codec.read(data, pos, end)
    except DecodeError:
        return Field(name, pos, end - pos, codec, _incomplete(codec, data, pos, end))
    return Field(name, pos, stop - pos, codec, value)


def _incomplete(codec: Codec, data: bytes, pos: int, end: int) -> Incomplete:
    with suppress(DecodeError):
        if isinstance(codec, AnyProposal):
            return _incomplete(codec.arm(data, pos, end), data, pos, end)
        if isinstance(codec, StructCodec):
            label = f"{codec.kind.__name__}, incomplete"
            return Incomplete(label, tuple(_struct_fields(codec, data, pos, end)))
        if isinstance(codec, Optional) and pos < end and data[pos] == 1:
            return _incomplete(codec.item, data, pos + 1, end)
        if isinstance(codec, Vector):
            length, start = read_length(data, pos, end)
            items = _items(codec.item, data, start, min(start + length, end))
            return Incomplete(f"a vector of {length:,} bytes, incomplete", tuple(items))
    return Incomplete("cannot be read", ())


def _struct_fields(codec: StructCodec, data: bytes, pos: int, end: int) -> Iterator[Field]:
    so_far = object.__new__(codec.kind)
    for name, part, holds in codec.layout:
        if holds is None or holds(so_far):
            field = read_partly(name, part, data, pos, end)
            yield field
            if isinstance(field.value, Incomplete):
                return
            vars(so_far)[name] = field.value
            pos += field.size


def _items(codec: Codec, data: bytes, pos: int, end: int) -> Iterator[Field]:
    index = 0
    while pos < end:
        field = read_partly(f"[{index}]", codec, data, pos, end)
        yield field
        pos, index = pos + field.size, index + 1
