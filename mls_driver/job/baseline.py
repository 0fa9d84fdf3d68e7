"""Known failures: they still run, and the list fails when it no longer tells the truth."""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mls_driver.errors import InputError
from mls_driver.text import read_json

_KEYS = ("case", "reason", "outcome", "blame", "rule")


@dataclass(frozen=True)
class Entry:
    """`outcome`, `blame` and `rule` narrow what is excused, so that a new failure cannot hide."""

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


class Baseline:
    """Give it each case with `passed` or `failed`, then ask what no longer holds."""

    def __init__(self, entries: Iterable[Entry] = (), path: Path | None = None) -> None:
        self.path = path
        self._entries = list(entries)
        self._exact: dict[str, list[Entry]] = {}
        self._patterns: list[tuple[re.Pattern[str], Entry]] = []
        for entry in self._entries:
            if "*" in entry.case:
                self._patterns.append((_pattern(entry.case), entry))
            else:
                self._exact.setdefault(entry.case, []).append(entry)
        self._matched: set[Entry] = set()
        self._passes: dict[Entry, tuple[str, int]] = {}  # the first case, and how many

    @classmethod
    def load(cls, path: Path | None) -> "Baseline":
        """The baseline in a file; an empty one for None."""
        if path is None:
            return cls()
        document = read_json(path)
        if not isinstance(document, dict) or not isinstance(document.get("known"), list):
            raise InputError(f'{path}: expected {{"known": [{{"case": ..., "reason": ...}}]}}')
        items = document["known"]
        if problems := [
            f"{path}: known[{index}]: {problem}"
            for index, item in enumerate(items)
            for problem in _entry_problems(item)
        ]:
            raise InputError(*problems)
        return cls((Entry(**{k: item[k] for k in _KEYS if k in item}) for item in items), path)

    def passed(self, case: str) -> None:
        for entry in self._find(case):
            first, count = self._passes.get(entry, (case, 0))
            self._passes[entry] = first, count + 1

    def failed(self, case: str, outcome: str, blame: str = "", rule: str = "") -> str | None:
        """The reason, if this failure is known."""
        return next((e.reason for e in self._find(case) if e.excuses(outcome, blame, rule)), None)

    def unexpected_passes(self) -> list[str]:
        return [
            f"{self.path}: {case} passed{f', like {count - 1} more' if count > 1 else ''}, "
            f"but is listed as failing ({entry.reason})"
            for entry, (case, count) in self._passes.items()
        ]

    def unmatched(self, cases: Iterable[str] = ()) -> list[str]:
        """A line for each entry that matches no case.

        `cases` are those of the whole job, of which some may have had no verdict here: they were
        skipped, filtered out, or belong to another shard.
        """
        everything = len(set(self._entries))
        for case in cases:
            if len(self._matched) == everything:
                break
            self._find(case)
        stale = [entry for entry in self._entries if entry not in self._matched]
        return [f"{self.path}: {entry.case} matches no case" for entry in stale]

    def _find(self, case: str) -> list[Entry]:
        found = [*self._exact.get(case, ()), *(e for p, e in self._patterns if p.fullmatch(case))]
        self._matched.update(found)
        return found


class BaselineWriter:
    """Collects failures for a new baseline. The reasons in an existing file carry over."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._old = Baseline.load(path if path.is_file() and path.stat().st_size else None)
        self._entries: dict[Entry, None] = {}

    def failed(self, case: str, outcome: str, reason: str, blame: str = "", rule: str = "") -> None:
        reason = self._old.failed(case, outcome, blame, rule) or reason or outcome
        self._entries[Entry(case, reason, outcome, blame, rule)] = None

    def save(self) -> None:
        """Replace the file in one step, so that a full disk costs nobody their reasons."""
        lines = [
            "    " + json.dumps({k: v for k, v in vars(entry).items() if v})
            for entry in self._entries
        ]
        text = '{\n  "known": [\n' + ",\n".join(lines) + "\n" * bool(lines) + "  ]\n}\n"
        if self._path.exists() and not self._path.is_file():
            self._path.write_text(text)  # a device or a pipe
            return
        target = self._path.resolve()
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            draft.write_text(text)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _pattern(case: str) -> re.Pattern[str]:
    # Atomic groups keep a pattern with many stars from backtracking without end.
    first, *middle, last = map(re.escape, case.split("*"))
    return re.compile(first + "".join(f"(?>.*?{part})" for part in middle) + f".*{last}", re.DOTALL)


def _entry_problems(item: Any) -> list[str]:
    if not isinstance(item, dict):
        return ["expected an object with a case and a reason"]
    return [
        *(
            f"unknown key {key!r}; the keys are {', '.join(_KEYS)}"
            for key in item
            if key not in (*_KEYS, "comment")
        ),
        *(f"{key} must be text" for key in _KEYS if not isinstance(item.get(key, ""), str)),
        *(f"it needs a {key}" for key in ("case", "reason") if item.get(key, "") == ""),
    ]
