"""What is known about a server, as data chosen by its answer to Name. See docs/profiles.md."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

from mls_driver.errors import InputError
from mls_driver.interface.rpcs import ID_KINDS
from mls_driver.mls.key_encodings import ENCODINGS
from mls_driver.mls.numbering import DRAFT, Numbering, read_numbering
from mls_driver.mls.rules import RULES
from mls_driver.mls.suites import ALL_SUITES, SUITES
from mls_driver.text import read_json
from mls_driver.verdict.limits import ANSWERS, IGNORABLE, SITUATIONS, Limit

OURS = "mls-driver"  # the id of the embedded client's profile, which also fits `serve`


@dataclass(frozen=True)
class Profile:
    """The defaults are the cautious profile, which an unknown server gets."""

    id: str = "cautious"
    name: str = ""
    concurrent_calls: bool = False
    concurrent_runs: bool = False
    concurrent_signers: bool = True
    list_own_proposals: bool = True
    frees: tuple[str, ...] = ("state_id",)
    key_encodings: tuple[str, ...] = tuple(ENCODINGS)
    unsupported: tuple[str, ...] = ()
    limits: tuple[Limit, ...] = ()
    suites: Numbering = field(default_factory=SUITES.copy, hash=False)
    derivation: str = ""  # of all its post-quantum suites, in place of each one's own

    @cached_property
    def numbering(self) -> Numbering:
        return {
            number: suite.with_derivation(self.derivation)
            if self.derivation and suite.kem.post_quantum
            else suite
            for number, suite in self.suites.items()
        }

    def says_unsupported(self, rpc: str, code: str, text: str) -> bool:
        """Whether this gRPC status is the server's way of saying that it lacks a feature."""
        return code == "UNIMPLEMENTED" or any(
            re.search(pattern, f"{rpc} {code} {text}") for pattern in self.unsupported
        )


T = TypeVar("T", Profile, Limit)

_CHOICES = {
    "frees": ID_KINDS,
    "key_encodings": tuple(ENCODINGS),
    "situation": (*SITUATIONS, *RULES),
    "answer": ANSWERS,
    "derivation": ("labelled", "unlabelled"),
    "ignores": tuple(IGNORABLE),
}
_PATTERNS = ("name", "unsupported", "rpc", "failure")


def _check_text(key: str, value: Any, place: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{place}: expected a string")
    if key in _CHOICES and value not in _CHOICES[key]:
        raise InputError(f"{place}: {value!r} is not one of {', '.join(_CHOICES[key])}")
    try:
        re.compile(value if key in _PATTERNS else "")
    except re.error as error:
        raise InputError(f"{place}: not a regular expression: {error}") from None
    return value


def _overlay(base: T, entry: Any, place: str) -> T:
    """`base` with the keys of a JSON object set."""
    if not isinstance(entry, dict):
        raise InputError(f"{place}: expected an object")
    known = [each.name for each in fields(base) if each.name != "id"]
    changes: dict[str, Any] = {}
    for key, value in entry.items():
        at = f"{place}, key {key}"
        if key == "comment":
            continue
        if key not in known:
            raise InputError(f"{at}: unknown key; the keys are {', '.join(known)}")
        default = getattr(base, key)
        if key == "suites":
            changes[key] = _suites(value, at)
        elif isinstance(default, str):
            changes[key] = _check_text(key, value, at)
        elif isinstance(default, bool):
            if not isinstance(value, bool):
                raise InputError(f"{at}: expected true or false")
            changes[key] = value
        elif not isinstance(value, list):
            raise InputError(f"{at}: expected a list")
        elif key == "limits":
            changes[key] = tuple(
                limit for i, item in enumerate(value) for limit in _limits(item, f"{at}[{i}]")
            )
        else:
            changes[key] = tuple(_check_text(key, item, at) for item in value)
    return replace(base, **changes)


def _suites(value: Any, place: str) -> Numbering:
    if not isinstance(value, str):
        return read_numbering(value, place)
    if value != DRAFT:
        raise InputError(f"{place}: expected {DRAFT!r}, or an object that maps numbers to suites")
    return ALL_SUITES


def _limits(entry: Any, place: str) -> list[Limit]:
    limit = _overlay(Limit(""), entry, place)
    if not limit.reason or limit == Limit(limit.reason, answer=limit.answer, avoid=limit.avoid):
        raise InputError(
            f"{place}: a limit needs a reason, and an rpc, a situation, a failure or `ignores`"
        )
    covered = [key for key in ("answer", "ignores", "avoid") if getattr(limit, key)]
    if len(covered) > 1:
        raise InputError(f"{place}: a limit covers one thing, and this has {' and '.join(covered)}")
    return [limit] if covered else _migrated(limit)


def _migrated(limit: Limit) -> list[Limit]:
    """A limit of version 0.1 has no `answer`. Its `failure` told which one it was for."""
    if "accepted" in limit.failure:
        return [replace(limit, answer="accepted", failure="")]
    if "rule reply" in limit.failure:
        return [replace(limit, answer="empty", failure="")]
    limits = [replace(limit, answer="refused")]
    if limit.situation == "pending-commit" and not limit.failure:
        limits.append(replace(limit, ignores="pending_commit"))
    return limits


def _read(path: Path, known: dict[str, Profile]) -> dict[str, Profile]:
    """`known`, after the profiles of a file. One with a known id changes only the keys it has."""
    document = read_json(path)
    entries = document.get("profiles") if isinstance(document, dict) else None
    if not isinstance(entries, dict):
        raise InputError(f'{path}: expected an object with "profiles", which maps ids to profiles')
    read = {}
    for id, entry in entries.items():
        read[id] = _overlay(known.get(id, Profile(id)), entry, f"{path}: profile {id}")
        if not read[id].name and id != Profile.id:
            raise InputError(f"{path}: profile {id}: needs a name, which the server's has to match")
    return read | {id: profile for id, profile in known.items() if id not in read}


@cache
def _bundled() -> dict[str, Profile]:
    return _read(Path(__file__).with_name("profiles.json"), {})


class Profiles:
    """The bundled profiles, overlaid with the user's files."""

    def __init__(self, files: Sequence[Path] = ()) -> None:
        self.known = _bundled()
        for path in files:
            self.known = _read(path, self.known)

    def for_name(self, name: str) -> Profile:
        """A limit that a file gives the cautious profile holds for every server."""
        cautious = self.known[Profile.id]
        for profile in self.known.values():
            if profile is not cautious and re.fullmatch(profile.name, name):
                return replace(profile, limits=profile.limits + cautious.limits)
        return cautious
