"""A decoded struct as a tree of fields: as lines, as JSON, and in the HTML page's compact form."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from mls_driver.decode import deployed
from mls_driver.decode.partial import Incomplete
from mls_driver.mls.codec import Codec, DecodeError, Field, Struct, Uint, Vector
from mls_driver.mls.extensions import CONTENTS
from mls_driver.mls.nodes import Extension
from mls_driver.mls.registry import GREASE
from mls_driver.transcript.packets import join, show

_PRIVATE_USE = 0xF000
_LAST_DATE = 253402300799  # the end of the year 9999


def _content_codec(parent: Any, name: str) -> Codec | None:
    """The codec of the struct inside this opaque field, if its type is known."""
    if isinstance(parent, Extension) and name == "extension_data":
        kind = parent.extension_type
        return CONTENTS.get(kind) or deployed.EXTENSION_CONTENTS.get(kind)
    if isinstance(parent, deployed.ComponentData) and name == "data":
        return deployed.COMPONENT_CONTENTS.get(parent.component_id)
    return None


def children(field: Field) -> Iterator[Field]:
    """As `Field.children`, with the data of a known extension parsed if it can be."""
    if isinstance(field.value, Incomplete):
        yield from field.value.fields
        return
    for child in field.children():
        if codec := _content_codec(field.value, child.name):
            with suppress(DecodeError):
                child = child._replace(codec=codec, value=codec.decode(child.value))
        yield child


def walk(field: Field, path: str = "") -> Iterator[tuple[str, Field]]:
    """The field and all those inside it, in the order of the wire, each with its path."""
    yield path, field
    for child in children(field):
        yield from walk(child, join(path, child.name))


def name_of(codec: Codec, value: int) -> str | None:
    wider = deployed.widened(codec)
    return wider.names.get(value) if isinstance(wider, Uint) else None


def _codes(field: Field) -> Uint | None:
    """The codec of the items, if the field is a list of numbers, which fits on one line."""
    if isinstance(field.codec, Vector) and not isinstance(field.value, Incomplete):
        return field.codec.item if isinstance(field.codec.item, Uint) else None
    return None


def _number(codec: Uint, value: int) -> str:
    """Every uint16 is a code from a registry, and all but the first few are written in hex."""
    return f"{value:#06x}" if codec.size == 2 and value > 9 else f"{value:d}"


def _code(codec: Uint, value: int, in_list: bool) -> str:
    if codec.size == 2 and value in GREASE:
        return f"GREASE({value:#06x})"
    name = name_of(codec, value)
    if name is None:
        return _number(codec, value)
    return name if in_list and value < _PRIVATE_USE else f"{name} ({_number(codec, value)})"


def date(seconds: int) -> str:
    if seconds > _LAST_DATE:
        return "after the year 9999"
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"


def words(field: Field, width: int | None) -> str:
    value = field.value
    if isinstance(value, Incomplete):
        return value.label
    if codec := _codes(field):
        return f"[{', '.join(_code(codec, item, in_list=True) for item in value)}]"
    if field.name in ("not_before", "not_after"):
        return f"{value} ({date(value)})"
    if isinstance(field.codec, Uint):
        return _code(field.codec, value, in_list=False)
    if value is None and field.name.startswith("["):
        return "blank"
    return show(field.name, field.codec, value, width)


def _below(field: Field) -> Iterator[Field]:
    return iter(()) if _codes(field) else children(field)


def field_lines(field: Field, width: int | None, depth: int = 0) -> Iterator[str]:
    """Each line starts with the field's offset."""
    yield f"{field.offset:6}  {'  ' * depth}{field.name}: {words(field, width)}"
    for child in _below(field):
        yield from field_lines(child, width, depth + 1)


def field_json(field: Field) -> Any:
    value = field.value
    if isinstance(value, Incomplete):
        if isinstance(field.codec, Vector):
            return list(map(field_json, value.fields))
        return {child.name: field_json(child) for child in value.fields} or None
    if isinstance(value, Struct):
        return {child.name: field_json(child) for child in children(field)}
    if isinstance(value, tuple):
        return list(map(field_json, children(field)))
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(field.codec, Uint) and value < _PRIVATE_USE:
        return name_of(field.codec, value) or value
    return value


def field_outline(field: Field, width: int) -> list[Any]:
    """Name, offset, value in words, and then the same for each field inside."""
    inside = (field_outline(child, width) for child in _below(field))
    return [field.name, field.offset, words(field, width), *inside]
