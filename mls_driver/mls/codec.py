"""The presentation language of RFC 9420 section 2.1.

A struct is declared once, as annotated fields, and parsing, encoding and the field tree derive
from that: `bytes` is `opaque<V>`, `tuple[T, ...]` is `T<V>`, `T | None` is `optional<T>`, and
`When` marks the arm of a `select`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import cached_property, lru_cache
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    ClassVar,
    NamedTuple,
    NoReturn,
    Self,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

from mls_driver.mls import rules
from mls_driver.mls.policy import Violation
from mls_driver.mls.rules import Rule

LONG = 4096  # bytes, from which it pays to hash a string only once


class DecodeError(Violation):
    """Bytes that are not the struct. `offset` is where, and `field` the path to it."""

    def __init__(self, rule: Rule, offset: int, expected: object, found: object) -> None:
        super().__init__(rule, "", expected, found)
        self.offset = offset

    def inside(self, name: str) -> None:
        self.field = name + ("." if self.field[:1] not in ("", "[") else "") + self.field

    def __str__(self) -> str:
        return f"{super().__str__()} (at byte {self.offset})"


def _short(pos: int, wanted: int, end: int) -> DecodeError:
    return DecodeError(rules.SYNTAX, pos, f"{wanted} more bytes", end - pos)


def read_length(data: bytes, pos: int, end: int) -> tuple[int, int]:
    """A variable-size length header, and the position after it."""
    if pos >= end:
        raise _short(pos, 1, end)
    first = data[pos]
    if first < 0x40:
        return first, pos + 1
    if first >= 0xC0:
        raise DecodeError(rules.LENGTH_PREFIX, pos, "a first byte below c0", f"{first:02x}")
    size, least = (2, 0x40) if first < 0x80 else (4, 0x4000)
    if pos + size > end:
        raise _short(pos, size, end)
    length = int.from_bytes(data[pos : pos + size]) & ((1 << (8 * size - 2)) - 1)
    if length < least:
        raise DecodeError(rules.LENGTH_MINIMAL, pos, write_length(length), data[pos : pos + size])
    return length, pos + size


def write_length(length: int) -> bytes:
    if length < 0x40:
        return length.to_bytes(1)
    if length < 0x4000:
        return (0x4000 | length).to_bytes(2)
    return (0x80000000 | length).to_bytes(4)


def opaque(value: bytes) -> bytes:
    return write_length(len(value)) + value


def interned(data: bytes) -> bytes:
    """One object for equal long strings, such as the copies of a Welcome that its joiners get.

    An object is hashed only once, so caches then find it in constant time. Comparing two copies
    is far quicker than hashing one.
    """
    if len(data) < LONG:
        return data
    last = _last_like(len(data), data[:64], data[-64:])
    if (known := last[0]) == data:
        return known
    last[0] = data
    return data


@lru_cache(maxsize=8)
def _last_like(length: int, start: bytes, end: bytes) -> list[bytes]:
    return [b""]


class Field(NamedTuple):
    """A node of the field tree. `offset` and `size` include any length header or presence byte."""

    name: str
    offset: int
    size: int
    codec: "Codec"
    value: Any

    def children(self) -> Iterator["Field"]:
        """The fields inside this one. A vector's items are named `[0]`, `[1]` and so on."""
        parts = [
            (name, codec, value, len(codec.write(value)))
            for name, codec, value in self.codec.parts(self.value)
        ]
        offset = self.offset + self.size - sum(part[3] for part in parts)
        for name, codec, value, size in parts:
            yield Field(name, offset, size, codec, value)
            offset += size


class Codec(ABC):
    @abstractmethod
    def read(self, data: bytes, pos: int, end: int) -> tuple[Any, int]:
        """The value at `pos`, and the position after it. Reads nothing at or past `end`."""

    @abstractmethod
    def write(self, value: Any) -> bytes: ...

    def parts(self, value: Any) -> Iterator[tuple[str, "Codec", Any]]:
        return iter(())

    def decode(self, data: bytes) -> Any:
        value, pos = self.read(data, 0, len(data))
        if pos != len(data):
            raise DecodeError(rules.TRAILING_BYTES, pos, "the end", f"{len(data) - pos} more bytes")
        return value

    def field(self, name: str, value: Any) -> Field:
        """The root of the field tree of `value`."""
        return Field(name, 0, len(self.write(value)), self, value)


class Uint(Codec):
    """An integer. `names` labels its values; if `closed`, no other value parses."""

    def __init__(self, size: int, names: type[IntEnum] | None = None, closed: bool = False) -> None:
        self.size = size
        self.names = {item.value: item.name.lower() for item in names or ()}
        self.closed = closed

    def read(self, data: bytes, pos: int, end: int) -> tuple[int, int]:
        stop = pos + self.size
        if stop > end:
            raise _short(pos, self.size, end)
        value = int.from_bytes(data[pos:stop])
        if self.closed and value not in self.names:
            raise DecodeError(rules.SYNTAX, pos, " or ".join(self.names.values()), value)
        return value, stop

    def write(self, value: int) -> bytes:
        return value.to_bytes(self.size)


class Opaque(Codec):
    """Bytes behind a length header or, given a `size`, exactly that many."""

    def __init__(self, size: int | None = None) -> None:
        self.size = size

    def read(self, data: bytes, pos: int, end: int) -> tuple[bytes, int]:
        length, pos = read_length(data, pos, end) if self.size is None else (self.size, pos)
        if pos + length > end:
            raise _short(pos, length, end)
        return data[pos : pos + length], pos + length

    def write(self, value: bytes) -> bytes:
        return opaque(value) if self.size is None else value


class Rest(Codec):
    """Every remaining byte."""

    def read(self, data: bytes, pos: int, end: int) -> tuple[bytes, int]:
        return data[pos:end], end

    def write(self, value: bytes) -> bytes:
        return value


class Vector(Codec):
    def __init__(self, item: Codec) -> None:
        self.item = item

    def read(self, data: bytes, pos: int, end: int) -> tuple[tuple[Any, ...], int]:
        length, pos = read_length(data, pos, end)
        stop = pos + length
        if stop > end:
            raise _short(pos, length, end)
        items: list[Any] = []
        read = self.item.read
        try:
            while pos < stop:
                item, pos = read(data, pos, stop)
                items.append(item)
        except DecodeError as error:
            error.inside(f"[{len(items)}]")
            raise
        return tuple(items), pos

    def write(self, value: tuple[Any, ...]) -> bytes:
        return opaque(b"".join(map(self.item.write, value)))

    def parts(self, value: tuple[Any, ...]) -> Iterator[tuple[str, Codec, Any]]:
        return ((f"[{i}]", self.item, item) for i, item in enumerate(value))


class Optional(Codec):
    def __init__(self, item: Codec) -> None:
        self.item = item

    def read(self, data: bytes, pos: int, end: int) -> tuple[Any, int]:
        if pos >= end:
            raise _short(pos, 1, end)
        if data[pos] > 1:
            raise DecodeError(rules.PRESENCE, pos, "0 or 1", data[pos])
        return self.item.read(data, pos + 1, end) if data[pos] else (None, pos + 1)

    def write(self, value: Any) -> bytes:
        return b"\0" if value is None else b"\1" + self.item.write(value)

    def parts(self, value: Any) -> Iterator[tuple[str, Codec, Any]]:
        return iter(()) if value is None else self.item.parts(value)


class When(NamedTuple):
    """The field is on the wire only if `holds` of the fields before it."""

    holds: Callable[[Any], bool]


Layout = tuple[tuple[str, Codec, Callable[[Any], bool] | None], ...]


class StructCodec(Codec):
    def __init__(self, kind: "type[Struct]", layout: Layout) -> None:
        self.kind = kind
        self.layout = layout

    def read(self, data: bytes, pos: int, end: int) -> tuple[Any, int]:
        struct = object.__new__(self.kind)
        values = struct.__dict__
        start = pos
        try:
            for name, codec, holds in self.layout:
                if holds is None or holds(struct):
                    values[name], pos = codec.read(data, pos, end)
        except DecodeError as error:
            error.inside(name)
            raise
        values["wire"] = data[start:pos]  # only the canonical encoding parses
        return struct, pos

    def write(self, value: "Struct") -> bytes:
        return value.wire

    def parts(self, value: "Struct") -> Iterator[tuple[str, Codec, Any]]:
        for name, codec, holds in value.layout:
            if holds is None or holds(value):
                yield name, codec, getattr(value, name)


def codec_of(hint: Any) -> Codec:
    origin, args = get_origin(hint), get_args(hint)
    if origin is Annotated:
        given = [item for item in args[1:] if isinstance(item, Codec)]
        if given:
            return given[0]
        arm = codec_of(args[0])  # in the arm of a select, None means another arm
        return arm.item if isinstance(arm, Optional) else arm
    if origin is tuple:
        return Vector(codec_of(args[0]))
    if origin in (Union, UnionType):
        return Optional(codec_of(next(arg for arg in args if arg is not NoneType)))
    codec: Codec = Opaque() if hint is bytes else hint.codec
    return codec


@dataclass_transform(frozen_default=True)
class _Declared:
    """Tells type checkers that subclasses take their fields as arguments."""


class Struct(_Declared):
    """An immutable wire struct. Two are equal when their encodings are."""

    codec: ClassVar[Codec]
    layout: ClassVar[Layout]
    names: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls, include_extras=True)
        cls.layout = tuple(
            (name, codec_of(hint), next((a.holds for a in get_args(hint) if type(a) is When), None))
            for name, hint in hints.items()
            if get_origin(hint) is not ClassVar
        )
        cls.names = tuple(name for name, _, _ in cls.layout)
        cls.codec = StructCodec(cls, cls.layout)

    def __init__(self, *values: Any, **named: Any) -> None:
        self.__dict__.update(zip(self.names, values, strict=False), **named)

    @classmethod
    def decode(cls, data: bytes) -> Self:
        struct: Self = cls.codec.decode(data)
        return struct

    @cached_property
    def wire(self) -> bytes:
        return b"".join(
            [
                codec.write(getattr(self, name))
                for name, codec, holds in self.layout
                if holds is None or holds(self)
            ]
        )

    def replace(self, **changes: Any) -> Self:
        if unknown := changes.keys() - self.names:
            raise TypeError(f"{type(self).__name__} has no field {unknown.pop()}")
        return type(self)(**{name: getattr(self, name) for name in self.names} | changes)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.wire == other.wire

    def __hash__(self) -> int:
        return hash(self.wire)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, _, value in self.codec.parts(self))
        return f"{type(self).__name__}({fields})"


Uint16 = Annotated[int, Uint(2)]
Uint32 = Annotated[int, Uint(4)]
Uint64 = Annotated[int, Uint(8)]
