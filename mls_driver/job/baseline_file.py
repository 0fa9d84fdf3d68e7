"""The file of a baseline: its kinds of entry, read and written."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from mls_driver.errors import InputError
from mls_driver.output import open_output
from mls_driver.text import read_json

_LISTS = ("known", "unsupported")

PlaceKind = Literal["scripts", "walks", "faults", "run_scripts"]
"""The scripts, walks and faults of a default `test`, and the scripts of `run`."""
PLACE_KINDS: tuple[PlaceKind, ...] = get_args(PlaceKind)


@dataclass(frozen=True)
class FindingEntry:
    """Excuses a finding in every case that shows it, unless its lists narrow that."""

    id: str
    reason: str
    example: str = ""  # a case that shows it; if that passes, the entry may be out of date
    symptoms: tuple[str, ...] = ()  # if any are listed, no other is excused
    # All the places in which it has been seen, for each kind of place where that is known
    places: Mapping[PlaceKind, tuple[str, ...]] = field(default_factory=dict)
    unsupported: bool = False  # which of the file's two lists it is in


@dataclass(frozen=True)
class CaseEntry:
    """Excuses failures by where they occur. `outcome`, `blame` and `rule` narrow that."""

    case: str  # a key, in which * stands for any text
    reason: str
    outcome: str = ""  # if empty, any but `error`: a crash is excused only by name
    blame: str = ""
    rule: str = ""

    def excuses(self, outcome: str, blame: str, rule: str) -> bool:
        return (
            (self.outcome == outcome if self.outcome else outcome != "error")
            and self.blame in ("", blame)
            and self.rule in ("", rule)
        )


@dataclass(frozen=True)
class DifferencesEntry:
    """All the faults below MUST on which a client differs from the embedded one."""

    client: str
    faults: tuple[str, ...]


Entry = FindingEntry | CaseEntry | DifferencesEntry

_FINDING_KEYS = ("id", "reason", "example", "symptoms", *PLACE_KINDS)
_CASE_KEYS = ("case", "reason", "outcome", "blame", "rule")


def read_entries(path: Path) -> list[Entry]:
    document = read_json(path)
    if not isinstance(document, dict) or not isinstance(document.get("known"), list):
        raise InputError(f'{path}: expected {{"known": [{{"id": ..., "reason": ...}}]}}')
    if not isinstance(document.get("unsupported", []), list):
        raise InputError(f'{path}: unsupported: expected [{{"id": ..., "reason": ...}}]')
    differences = document.get("differences", {})
    if not isinstance(differences, dict) or not all(map(_is_texts, differences.values())):
        raise InputError(f'{path}: differences: expected {{"CLIENT": ["FAULT", ...]}}')
    items = [(name, *item) for name in _LISTS for item in enumerate(document.get(name, ()))]
    if problems := [
        f"{path}: {name}[{index}]: {problem}"
        for name, index, item in items
        for problem in _problems(item, name)
    ]:
        raise InputError(*problems)
    entries = [_entry(item, name) for name, _, item in items]
    return entries + [DifferencesEntry(name, tuple(ids)) for name, ids in differences.items()]


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(text, str) for text in value)


def _problems(item: Any, listed_in: str) -> list[str]:
    if not isinstance(item, dict):
        return ["expected an object with an id and a reason"]
    keys = _CASE_KEYS if "case" in item and listed_in == "known" else _FINDING_KEYS
    problems = [
        f"unknown key {key!r}; the keys are {', '.join(keys)}"
        for key in item
        if key not in (*keys, "comment")
    ]
    for key in keys:
        value = item.get(key, "")
        if key in ("symptoms", *PLACE_KINDS):
            if not _is_texts(item.get(key, [])):
                problems.append(f"{key} must be a list of texts")
        elif not isinstance(value, str):
            problems.append(f"{key} must be text")
        elif key in keys[:2] and not value:
            problems.append(f"it needs {'an' if key == 'id' else 'a'} {key}")
    return problems


def _entry(item: dict[str, Any], listed_in: str) -> Entry:
    if "case" in item:
        return CaseEntry(**{key: item[key] for key in _CASE_KEYS if key in item})
    return FindingEntry(
        item["id"],
        item["reason"],
        item.get("example", ""),
        tuple(item.get("symptoms", ())),
        {kind: tuple(item[kind]) for kind in PLACE_KINDS if kind in item},
        listed_in == "unsupported",
    )


def write_entries(path: Path, entries: Iterable[Entry]) -> None:
    """One entry a line, in an order that makes for small differences between versions."""
    lists: dict[str, list[dict[str, Any]]] = {name: [] for name in _LISTS}
    differences = []
    for entry in sorted(entries, key=lambda e: e.id if isinstance(e, FindingEntry) else ""):
        if isinstance(entry, DifferencesEntry):
            differences.append(f"    {json.dumps(entry.client)}: {json.dumps(entry.faults)}")
            continue
        item = {key: value for key, value in vars(entry).items() if value}
        places = item.pop("places", {})
        item |= {kind: places[kind] for kind in PLACE_KINDS if kind in places}
        lists["unsupported" if item.pop("unsupported", False) else "known"].append(item)
    text = ",\n".join(_list(name, items) for name, items in lists.items())
    if differences:
        text += ',\n  "differences": {\n' + ",\n".join(differences) + "\n  }"
    with open_output(path) as stream:
        stream.write(f"{{\n{text}\n}}\n".encode())


def _list(name: str, items: Sequence[dict[str, Any]]) -> str:
    if not items:
        return f'  "{name}": []'
    lines = ",\n".join(f"    {json.dumps(item)}" for item in items)
    return f'  "{name}": [\n{lines}\n  ]'
