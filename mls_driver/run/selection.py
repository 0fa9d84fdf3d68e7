"""Which part of the space of scripts, suites, handshakes and assignments to run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from mls_driver.errors import InputError
from mls_driver.script.model import Script
from mls_driver.script.values import suggest

# The edition of the bundled scripts that first had each one, if not the first. A recorded job is
# repeated without the scripts of later editions.
_EDITIONS = {
    "conflicts/reinit_and_update": 2,
    "conflicts/two_reinits": 2,
    "external/signer_among_other_senders": 2,
    "welcomes/second_welcome": 2,
}


def edition_of(script: Script) -> int:
    return _EDITIONS.get(f"{script.config}/{script.name}", 1)


@dataclass(frozen=True)
class Selection:
    """An empty value leaves the choice to the default."""

    scripts: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    suites: tuple[int, ...] = ()
    handshake: str = ""
    assign: str = ""
    pins: tuple[tuple[str, str], ...] = ()  # actor and label
    cast: str = ""
    choices: tuple[str, ...] = ()  # of builtin.choices, which the embedded client makes
    shard: tuple[int, int] | None = None  # which, from 1, of how many
    edition: int = 0  # the last one of the bundled scripts to take

    @classmethod
    def from_options(cls, pins: Sequence[str], shard: str | None, **rest: Any) -> "Selection":
        if rest.get("choices"):
            rest["choices"] = _choices(rest["choices"])
        given = {key: value for key, value in rest.items() if value}
        return cls(pins=_pins(pins), shard=_shard(shard) if shard else None, **given)

    def keeps(self, script: Script) -> bool:
        if self.edition and edition_of(script) > self.edition:
            return False
        return (not self.scripts or any(_matches(script, glob) for glob in self.scripts)) and (
            not self.tags or any(tag in script.tags for tag in self.tags)
        )

    def check_against(self, scripts: Sequence[Script]) -> None:
        """A filter that matches nothing is a typing mistake, and must not look like a pass."""
        kept = [script for script in scripts if self.keeps(script)]
        names = {script.name for script in scripts}
        tags = {tag for script in scripts for tag in script.tags}
        actors = {actor for script in kept for actor in script.actors}
        problems = [
            f"--script {glob}: no script matches{_hint(glob, names)}"
            for glob in self.scripts
            if not any(_matches(script, glob) for script in scripts)
        ]
        problems += [
            f"--tag {tag}: no script has it{suggest(tag, sorted(tags))}"
            for tag in self.tags
            if tag not in tags
        ]
        if not problems and not kept:
            problems.append("no script matches all the filters" if scripts else "no script to run")
        problems = problems or [
            f"--pin {actor}={label}: no script has that actor{_hint(actor, actors)}"
            for actor, label in self.pins
            if actor not in actors
        ]
        if problems:
            raise InputError(*problems)


def _hint(word: str, known: set[str]) -> str:
    return suggest(word, sorted(known), listed=len(known) <= 10)


def _matches(script: Script, glob: str) -> bool:
    names = (script.name, f"{script.config}/{script.name}")
    return any(name == glob or fnmatchcase(name, glob) for name in names)


def _pins(texts: Sequence[str]) -> tuple[tuple[str, str], ...]:
    pins: dict[str, str] = {}
    for text in texts:
        actor, _, label = text.rpartition("=")
        if not actor or not label:
            raise InputError(f"--pin {text}: expected ACTOR=LABEL")
        if pins.setdefault(actor, label) != label:
            raise InputError(f"--pin {text}: {actor} is already pinned to {pins[actor]}")
    return tuple(pins.items())


def _choices(names: Sequence[str]) -> tuple[str, ...]:
    from mls_driver.builtin.choices import CHOICES, ORDINARY

    if unknown := [name for name in names if name not in (*CHOICES, "all")]:
        raise InputError(
            *(f"--choice {name}: no such choice{suggest(name, CHOICES)}" for name in unknown)
        )
    return tuple(sorted({*names, *(ORDINARY if "all" in names else ())} - {"all"}))


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard {text}: expected I/N with I from 1 to N, such as 1/4")
    return int(match[1]), int(match[2])
