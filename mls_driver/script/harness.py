"""Harness files: groups of script files, each run under several configurations."""

import glob
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from mls_driver.errors import InputError
from mls_driver.mls.numbering import suite_number
from mls_driver.script.load import (
    SCHEMA_KEY,
    checking,
    is_harness,
    load_document,
    load_file,
    load_library,
    read_document,
)
from mls_driver.script.model import ScriptFile
from mls_driver.script.values import (
    Choice,
    Json,
    Key,
    ListOf,
    Name,
    Named,
    Number,
    Reading,
    Record,
    show,
    suggest,
)


@dataclass(frozen=True, slots=True)
class Configuration:
    """What the options of `run` would say. An empty value leaves the option at its default."""

    name: str
    clients: dict[str, str] = field(default_factory=dict)  # the spec of each label
    launch: dict[str, str] = field(default_factory=dict)  # the command of each label
    optional: tuple[str, ...] = ()  # labels whose absence skips their runs
    suites: tuple[int, ...] = ()
    handshake: Literal["public", "private", "both"] | None = None
    assign: Literal["pairwise", "all", "random", "solo"] | None = None
    pins: dict[str, str] = field(default_factory=dict)  # the label of each pinned actor
    scripts: tuple[str, ...] = ()  # globs
    tags: tuple[str, ...] = ()
    baseline: Path | None = None
    profiles: tuple[Path, ...] = ()


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    files: tuple[ScriptFile, ...]
    configurations: tuple[Configuration, ...]


@dataclass(frozen=True, slots=True)
class Harness:
    path: str
    directory: Path  # where its commands start; its other paths already include this
    groups: tuple[Group, ...]


class _Suite(Number):
    """A number, or the same as text, since JSON has no hex."""

    def __init__(self) -> None:
        super().__init__(1, 0xFFFF)
        self.what += ', or hex in quotes such as "0x0010"'

    def parse(self, value: object, reading: Reading) -> int:
        try:
            return suite_number(value) if isinstance(value, str) else super().parse(value, reading)
        except ValueError:
            raise self.wrong(value) from None

    def schema(self) -> Json:
        return {"anyOf": [super().schema(), {"type": "string", "pattern": "^0[xX][0-9a-fA-F]+$"}]}


SETTINGS = [
    Key("clients", Named(Name(), "label"), "clients", "As --client"),
    Key("launch", Named(Name(), "label"), "launch", "As --launch"),
    Key("optional", ListOf(Name(), "labels"), "optional", "Clients that may be absent"),
    Key("suites", ListOf(_Suite(), "cipher suites"), "suites", "As --suite"),
    Key("handshake", Choice("public", "private", "both"), "handshake", "As --handshake"),
    Key("assign", Choice("pairwise", "all", "random", "solo"), "assign", "As --assign"),
    Key("pins", Named(Name(), "actor"), "pins", "As --pin"),
    Key("scripts", ListOf(Name(), "globs"), "scripts", "As --script"),
    Key("tags", ListOf(Name(), "tags"), "tags", "As --tag"),
    Key("baseline", Name(), "baseline", "As --baseline"),
    Key("profiles", ListOf(Name(), "paths"), "profiles", "Files of client profiles"),
]
CONFIGURATIONS = Key(
    "configurations", Named(Record(SETTINGS), "configuration"), "configurations", "By name"
)
GROUP = Record(
    [
        Key("files", ListOf(Name(), "paths"), "files", "By default the bundled scripts"),
        CONFIGURATIONS,
        *SETTINGS,
    ]
)
HARNESS = Record(
    [
        Key("groups", Named(GROUP, "group"), "groups", "By name", required=True),
        CONFIGURATIONS,
        *SETTINGS,
        SCHEMA_KEY,
    ]
)


def load_any(path: str | Path) -> ScriptFile | Harness:
    """A script file or a harness file, told apart by the key `groups`."""
    value = read_document(path)
    if not is_harness(value):
        return load_document(value, Path(path).stem, str(path))
    directory = Path(path).parent
    with checking(str(path)) as reading:
        shared = HARNESS.parse(value, reading)
        described = shared.pop("groups", {})
        if not described and not reading.problems:
            reading.report("the harness has no groups", "groups")
        groups = []
        for name, group in described.items():
            with reading.at(f"group {show(name)}"):
                groups.append(_group(name, shared | group, directory, reading))
    return Harness(str(path), directory, tuple(groups))


def _group(name: str, settings: Json, directory: Path, reading: Reading) -> Group:
    """A setting of a configuration replaces its group's, which replaces the file's."""
    patterns = settings.pop("files", None)
    files = load_library() if patterns is None else _files(patterns, directory, reading)
    configurations = []
    for title, own in (settings.pop("configurations", None) or {"default": {}}).items():
        with reading.at(f"configuration {show(title)}"):
            configurations.append(_configuration(title, settings | own, directory, reading))
    return Group(name, tuple(files), tuple(configurations))


def _files(patterns: tuple[str, ...], directory: Path, reading: Reading) -> list[ScriptFile]:
    if not patterns:
        reading.report("the list is empty; leave it out to run the bundled scripts", "files")
    paths: dict[Path, None] = {}
    for pattern in patterns:
        plain = not glob.has_magic(pattern) or "\0" in pattern or (directory / pattern).is_file()
        matches = [pattern] if plain else sorted(glob.glob(pattern, root_dir=directory))
        if not matches:
            reading.report(f"no file in {directory} matches {show(pattern)}", "files")
        paths.update(dict.fromkeys(directory / match for match in matches))
    files = []
    for path in paths:
        try:
            files.append(load_file(path))
        except InputError as error:
            for problem in error.problems:
                reading.report(problem, "files")
    return files


def _configuration(name: str, settings: Json, directory: Path, reading: Reading) -> Configuration:
    if "baseline" in settings:
        settings["baseline"] = directory / settings["baseline"]
    settings["profiles"] = tuple(directory / path for path in settings.get("profiles", ()))
    configuration = Configuration(name, **settings)
    for label in configuration.clients:
        if label in configuration.launch:
            reading.report(f"{show(label)} is also a label in clients", "launch")
    labels = [*configuration.clients, *configuration.launch]
    for key, used in (("optional", configuration.optional), ("pins", configuration.pins.values())):
        # With no clients here, the labels come from the command line.
        for label in used if labels else ():
            if label not in labels:
                reading.report(
                    f"no client has the label {show(label)}{suggest(label, labels)}", key
                )
    return configuration
