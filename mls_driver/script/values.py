"""The kinds of JSON value that script and harness files are made of.

A kind parses a value, writes it back, and describes itself for the JSON Schema and the docs.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from mls_driver.script import limits

Json = dict[str, Any]


class GiveUp(Exception):
    """Reading stops here, so that a hopeless file is refused quickly."""


class Invalid(Exception):
    """The value in hand is wrong. Whoever knows its key reports it."""


@dataclass
class Reading:
    """One pass over a file: where it has got to, and what was wrong so far."""

    path: list[str]
    problems: list[str] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)  # of the script in hand
    steps: int = 0
    padding: int = 0  # bytes that `length` values have asked for

    def report(self, message: str, key: str = "") -> None:
        parts = [self.path[0]]
        for part in filter(None, [*self.path[1:], key]):
            if part.startswith(("[", ".")) and len(parts) > 1:
                parts[-1] += part
            elif len(parts) > 1 and parts[-1] == part.partition(" ")[0] + "s":
                parts[-1] = part  # "step 3" says all that "steps" did
            else:
                parts.append(part)
        self.problems.append(": ".join([*parts, message]))
        if len(self.problems) >= limits.PROBLEMS:
            self.problems.append(f"{self.path[0]}: stopped after {limits.PROBLEMS} problems")
            raise GiveUp

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        self.path.append(place)
        try:
            yield
        except Invalid as error:
            self.report(str(error))
        finally:
            self.path.pop()

    def read(self, kind: "Kind", value: object, place: str) -> Any:
        """The parsed value, or None once its problem is reported."""
        with self.at(place):
            return kind.parse(value, self)
        return None


class Repeated(dict[str, Any]):
    """A JSON object that gave these keys more than once."""

    repeated: list[str]


def keep_repeats(pairs: list[tuple[str, Any]]) -> Json:
    """An `object_pairs_hook`: plain `json.loads` would silently drop all but the last value."""
    value = dict(pairs)
    if len(value) == len(pairs):
        return value
    marked = Repeated(value)
    marked.repeated = repeats(key for key, _ in pairs)
    return marked


def repeats(items: Iterable[Any]) -> list[Any]:
    seen: dict[Any, bool] = {}
    for item in items:
        seen[item] = item in seen
    return [item for item, again in seen.items() if again]


def fold(key: str) -> str:
    """Keys match whatever their letter case and underscores."""
    return key.replace("_", "").lower()


def lookup(value: object, key: str) -> Any:
    """What an object holds under any spelling of `key`, or None."""
    if not isinstance(value, dict):
        return None
    if key in value:
        return value[key]
    wanted = fold(key)
    return next((item for name, item in value.items() if fold(name) == wanted), None)


def show(value: object) -> str:
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    if isinstance(value, str) and len(value) > 60:
        value = value[:57] + "..."
    return json.dumps(value, ensure_ascii=False)


def suggest(word: str, choices: Iterable[str], listed: bool = True) -> str:
    """The end of a message about an unknown word."""
    names = {fold(name[:100]): name for name, _ in zip(choices, range(100), strict=False)}
    for close in get_close_matches(fold(word[:100]), names, 1):
        return f"; did you mean {show(names[close])}?"
    return f"; the choices are {', '.join(names.values())}" if listed and names else ""


class Kind(ABC):
    what: str  # completes "expected ..."

    @abstractmethod
    def parse(self, value: object, reading: Reading) -> Any:
        """The checked value. Raises `Invalid`, or reports on the parts of a compound one."""

    @abstractmethod
    def schema(self) -> Json: ...

    def dump(self, value: Any) -> Any:
        return value

    def wrong(self, value: object) -> Invalid:
        return Invalid(f"expected {self.what}, found {show(value)}")


class Flag(Kind):
    what = "true or false"

    def parse(self, value: object, reading: Reading) -> bool:
        if not isinstance(value, bool):
            raise self.wrong(value)
        return value

    def schema(self) -> Json:
        return {"type": "boolean"}


class Number(Kind):
    def __init__(self, low: int, high: int) -> None:
        self.low, self.high = low, high
        self.what = f"a whole number from {low}" + (f" to {high}" if high < 1 << 32 else "")

    def parse(self, value: object, reading: Reading) -> int:
        if type(value) is not int or not self.low <= value <= self.high:
            raise self.wrong(value)
        return value

    def schema(self) -> Json:
        return {"type": "integer", "minimum": self.low, "maximum": self.high}


class Text(Kind):
    what = "a string"

    def parse(self, value: object, reading: Reading) -> str:
        if not isinstance(value, str):
            raise self.wrong(value)
        try:
            value.encode()
        except UnicodeEncodeError as error:
            half = ord(value[error.start])
            raise Invalid(f"\\u{half:04x} is half of a surrogate pair, not a character") from None
        return value

    def schema(self) -> Json:
        return {"type": "string"}


class Name(Text):
    what = "a name"

    def parse(self, value: object, reading: Reading) -> str:
        name = super().parse(value, reading)
        if not name:
            raise self.wrong(value)
        if len(name.encode()) > limits.NAME_BYTES:
            raise Invalid(f"the name is longer than the limit of {limits.NAME_BYTES} bytes")
        return name

    def schema(self) -> Json:
        return {"type": "string", "minLength": 1}


class Comment(Text):
    what = "a string, or a list of lines"

    def parse(self, value: object, reading: Reading) -> str:
        lines = value if isinstance(value, list) else [value]
        return " ".join([Text.parse(self, line, reading) for line in lines])

    def schema(self) -> Json:
        return {"type": ["string", "array"], "items": {"type": "string"}}


class Choice(Kind):
    def __init__(self, *words: str) -> None:
        self.words = {fold(word): word for word in words}
        self.what = "one of " + ", ".join(words)

    def parse(self, value: object, reading: Reading) -> str:
        if not isinstance(value, str):
            raise self.wrong(value)
        if fold(value) not in self.words:
            raise Invalid(f"unknown value {show(value)}{suggest(value, self.words.values())}")
        return self.words[fold(value)]

    def schema(self) -> Json:
        return {"enum": list(self.words.values())}


def _check_entries(value: Sized) -> None:
    if len(value) > limits.ENTRIES:
        raise Invalid(f"{len(value)} entries are more than the limit of {limits.ENTRIES}")


class ListOf(Kind):
    def __init__(self, item: Kind, what: str) -> None:
        self.item, self.what = item, f"a list of {what}"

    def parse(self, value: object, reading: Reading) -> tuple[Any, ...]:
        if not isinstance(value, list):
            raise self.wrong(value)
        _check_entries(value)
        items = []
        reading.path.append("")
        for position, item in enumerate(value):
            reading.path[-1] = f"[{position}]"
            try:
                items.append(self.item.parse(item, reading))
            except Invalid as error:
                reading.report(str(error))
        reading.path.pop()
        return tuple(items)

    def dump(self, value: Any) -> list[Any]:
        return [self.item.dump(item) for item in value]

    def schema(self) -> Json:
        return {"type": "array", "items": self.item.schema()}


class Named(Kind):
    """An object whose keys are names that the user chose. `noun` says what each one names."""

    def __init__(self, item: Kind, noun: str) -> None:
        self.item, self.noun = item, noun
        self.what = f"an object with a key for each {noun}"

    def parse(self, value: object, reading: Reading) -> Json:
        if not isinstance(value, dict):
            raise self.wrong(value)
        _check_entries(value)
        for name in getattr(value, "repeated", ()):
            reading.report("this name is used twice", f"{self.noun} {show(name)}")
        items = {}
        for name, item in value.items():
            with reading.at(f"{self.noun} {show(name)}"):
                if not self.is_comment(name, item):
                    items[Name().parse(name, reading)] = self.item.parse(item, reading)
        return items

    @staticmethod
    def is_comment(name: str, item: object) -> bool:
        return name == "comment" and isinstance(item, str)

    def schema(self) -> Json:
        return {"type": "object", "additionalProperties": self.item.schema()}


@dataclass(frozen=True)
class Key:
    name: str
    kind: Kind
    attribute: str  # where the parsed value goes; empty to drop it
    doc: str
    required: bool = False
    spellings: tuple[str, ...] = ()  # others in common use, which editors should accept too


COMMENT = Key("comment", Comment(), "", "Ignored")


class Record(Kind):
    """An object with known keys. It parses to `build(**attributes)`."""

    what = "an object"

    def __init__(self, keys: Sequence[Key], build: Callable[..., Any] = dict) -> None:
        self.keys, self.build = tuple(keys), build
        self.by_name = {fold(key.name): key for key in (COMMENT, *keys)}

    def parse(self, value: object, reading: Reading) -> Any:
        if not isinstance(value, dict):
            raise self.wrong(value)
        # Keys directly inside a step or a file stand alone; deeper ones continue a path.
        dot = "" if len(reading.path) == 1 or " " in reading.path[-1] else "."
        for name in getattr(value, "repeated", ()):
            reading.report("this key is given twice", dot + name)
        given: dict[str, str] = {}
        found = {}
        for name, item in value.items():
            key = self.by_name.get(fold(name))
            if key is None:
                names = (known.name for known in self.by_name.values())
                reading.report(f"unknown key{suggest(name, names)}", dot + name[:60])
            elif (first := given.setdefault(key.attribute or key.name, name)) != name:
                reading.report(f"give this or {show(first)}, not both", dot + name)
            else:
                nil = item is None and isinstance(key.kind, ListOf)  # as Go writes an empty list
                parsed = reading.read(key.kind, [] if nil else item, dot + name)
                if parsed is not None and key.attribute:
                    found[key.attribute] = parsed
        for key in self.keys:
            if key.required and (key.attribute or key.name) not in given:
                reading.report(f"this key is missing; expected {key.kind.what}", dot + key.name)
        return self.build(**found)

    def dump(self, value: Any, blank: object = None) -> Json:
        """The keys of `value` that are required, or that differ from those of `blank`."""
        written = {}
        for key in self.keys:
            if key.attribute:
                item = getattr(value, key.attribute)
                if key.required or item != getattr(blank, key.attribute, None):
                    written[key.name] = key.kind.dump(item)
        return written

    def schema(self) -> Json:
        properties = {
            name: {**key.kind.schema(), "description": key.doc}
            for key in self.by_name.values()
            for name in (key.name, *key.spellings)
        }
        required = [key.name for key in self.keys if key.required]
        schema = {"type": "object", "properties": properties, "additionalProperties": False}
        return {**schema, "required": required} if required else schema
