"""A decoded struct as a tree of fields: as lines, as JSON, and in the HTML page's compact form."""

from collections.abc import Iterator
from typing import Any

from mls_driver.mls.codec import Field, Struct, Uint, Vector
from mls_driver.mls.registry import GREASE
from mls_driver.transcript.packets import children, show


def _codes(field: Field) -> Uint | None:
    """The codec of the items, if the field is a list of numbers, which fits on one line."""
    item = field.codec.item if isinstance(field.codec, Vector) else None
    return item if isinstance(item, Uint) else None


def _code(codec: Uint, value: int) -> str:
    if codec.size == 2 and value in GREASE:
        return f"GREASE({value:#06x})"
    return codec.names.get(value) or str(value)


def words(field: Field, width: int | None) -> str:
    if codec := _codes(field):
        return f"[{', '.join(_code(codec, value) for value in field.value)}]"
    if field.name == "extension_type" and field.value in GREASE:
        return _code(Uint(2), field.value)
    if field.value is None and field.name.startswith("["):
        return "blank"
    return show(field.name, field.codec, field.value, width)


def _below(field: Field) -> Iterator[Field]:
    return iter(()) if _codes(field) else children(field)


def field_lines(field: Field, width: int | None, depth: int = 0) -> Iterator[str]:
    """Each line starts with the field's offset."""
    yield f"{field.offset:6}  {'  ' * depth}{field.name}: {words(field, width)}"
    for child in _below(field):
        yield from field_lines(child, width, depth + 1)


def field_json(field: Field) -> Any:
    value = field.value
    if isinstance(value, Struct):
        return {child.name: field_json(child) for child in children(field)}
    if isinstance(value, tuple):
        return list(map(field_json, children(field)))
    if isinstance(value, bytes):
        return value.hex()
    return field.codec.names.get(value, value) if isinstance(field.codec, Uint) else value


def field_outline(field: Field, width: int) -> list[Any]:
    """Name, offset, value in words, and then the same for each field inside."""
    inside = (field_outline(child, width) for child in _below(field))
    return [field.name, field.offset, words(field, width), *inside]
