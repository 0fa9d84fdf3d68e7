"""From files, shorthand and harnesses to jobs, their clients and a transcript's header."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

from mls_driver.clients.base import Client
from mls_driver.clients.spec import BUILTIN, DEFAULT_TIMEOUT, ClientSpec
from mls_driver.errors import InputError
from mls_driver.job.clients import ClientSetup
from mls_driver.run.case import Options
from mls_driver.run.plan import FEWER_RUNS, Job, Plan
from mls_driver.run.selection import Selection, edition_of
from mls_driver.script.harness import Configuration, Harness, load_any
from mls_driver.script.load import load_library, load_shorthand
from mls_driver.script.model import Script, ScriptFile
from mls_driver.transcript.records import FORMAT, Record

_MODES = {"allCombinations": "all", "random": "random", None: ""}


def load_sources(files: Sequence[str], shorthands: Sequence[str]) -> list[ScriptFile | Harness]:
    """The files and shorthands, or with neither the bundled scripts. Reports every problem."""
    if not files and not shorthands:
        return list(load_library())
    sources: list[ScriptFile | Harness] = []
    problems: list[str] = []
    for load, texts in ((load_any, files), (_shorthand_file, shorthands)):
        for text in dict.fromkeys(texts):
            try:
                sources.append(load(text))
            except InputError as error:
                problems += error.problems
    if problems:
        raise InputError(*problems)
    return sources


def _shorthand_file(text: str) -> ScriptFile:
    return ScriptFile((load_shorthand(text),))


class Workload:
    """All that is known of a job before any client is reached. Raises InputError."""

    def __init__(
        self,
        files: Sequence[str],
        shorthands: Sequence[str],
        setup: ClientSetup,
        selection: Selection,
        baseline: Path | None = None,
    ) -> None:
        self.files, self.shorthands, self.selection = files, shorthands, selection
        self.setup = setup
        self.jobs: list[Job] = []
        self.notes: dict[str, None] = {}
        self._baseline = baseline
        self._named = {spec.label: spec for spec in setup.specs()} if setup.named else {}
        self.specs: dict[str, ClientSpec] = {}
        for source in load_sources(files, shorthands):
            if isinstance(source, Harness):
                self._add_harness(source)
            else:
                self._add_file(source)
        self._check()

    @property
    def scripts(self) -> list[Script]:
        """Each script that some job runs, once."""
        return list(
            {
                (script.path, script.config, script.name): script
                for job in self.jobs
                for script in job.scripts
                if job.selection.keeps(script)
            }.values()
        )

    @property
    def baselines(self) -> list[Path]:
        return list(dict.fromkeys(job.baseline for job in self.jobs if job.baseline))

    @property
    def inputs(self) -> list[str | Path]:
        """The files that no output may overwrite."""
        paths = {script.path for script in self.scripts}
        return [*self.files, *paths, *self.setup.profiles, *self.baselines]

    @property
    def harness_launches(self) -> bool:
        return any(spec.launch and label not in self._named for label, spec in self.specs.items())

    def open(self) -> AbstractContextManager[dict[str, Client]]:
        return self.setup.open(list(self.specs.values()))

    @contextmanager
    def plan(self, seed: int, instead: str = FEWER_RUNS) -> Iterator[Plan]:
        """Reach the clients, and keep them for as long as the plan is in use."""
        with self.open() as clients:
            plan = Plan(self.jobs, clients, self.selection, seed)
            plan.check(instead)
            yield plan

    def header(self, clients: Mapping[str, Client], options: Options, fail_fast: bool) -> Record:
        """Besides the clients, all that `--expect` and a rerun command need to repeat the job."""
        plan = {"files": self.files, "shorthands": self.shorthands, **vars(self.selection)}
        plan["clients"] = list(self._named)
        edition = max(map(edition_of, filter(self.selection.keeps, self.scripts)), default=1)
        plan["edition"] = edition if edition > 1 else None
        return header_of(self.setup, self.specs, clients, options, fail_fast, plan)

    def _selectable(self, scripts: Sequence[Script]) -> Sequence[Script]:
        """What the filters choose from."""
        return scripts

    def _add_job(self, job: Job) -> None:
        self.jobs.append(job)

    def _add_file(self, file: ScriptFile) -> None:
        self.notes |= dict.fromkeys(file.notes)
        labels = self._enlist(self.setup.specs(file.clients or (BUILTIN,)), "")
        selection = Selection(assign=_MODES[file.mode])
        self._add_job(Job(file.scripts, list(labels.values()), selection, "", self._baseline))

    def _add_harness(self, harness: Harness) -> None:
        for group in harness.groups:
            scripts = [script for file in group.files for script in file.scripts]
            self.notes |= dict.fromkeys(note for file in group.files for note in file.notes)
            for configuration in group.configurations:
                name = f"{group.name}/{configuration.name}"
                try:
                    self._add_configuration(name, configuration, scripts, harness.directory)
                except InputError as error:
                    place = f"{harness.path}: configuration {name}"
                    raise InputError(*(f"{place}: {p}" for p in error.problems)) from None

    def _add_configuration(
        self, name: str, given: Configuration, scripts: Sequence[Script], directory: Path
    ) -> None:
        place = "" if directory == Path() else str(directory)
        own = [ClientSpec(label, spec) for label, spec in given.clients.items()]
        own += [ClientSpec(label, launch=c, directory=place) for label, c in given.launch.items()]
        specs = [
            replace(self._named.get(s.label, s), optional=True)
            if s.label in (*given.optional, *self.setup.optional)
            else self._named.get(s.label, s)
            for s in own or self.setup.specs()
        ]
        labels = self._enlist(specs, given.name)
        selection = Selection(
            given.scripts,
            given.tags,
            given.suites,
            given.handshake or "",
            given.assign or "",
            tuple((actor, labels.get(label, label)) for actor, label in given.pins.items()),
        )
        selection.check_against(self._selectable(scripts))
        profiles = tuple(dict.fromkeys((*given.profiles, *self.setup.profiles)))
        self.setup = replace(self.setup, profiles=profiles)
        baseline = self._baseline or given.baseline
        self._add_job(Job(scripts, list(labels.values()), selection, name, baseline))

    def _enlist(self, specs: Sequence[ClientSpec], qualifier: str) -> dict[str, str]:
        """The label that each client gets in the transcript, where one label means one client."""
        labels = {}
        for spec in specs:
            label = spec.label
            while not _same(self.specs.setdefault(label, replace(spec, label=label)), spec):
                label += "@" + "".join(c if c.isalnum() else "-" for c in qualifier)
            if not spec.optional:
                self.specs[label] = replace(spec, label=label)
            labels[spec.label] = label
        return labels

    def _check(self) -> None:
        self.selection.check_against(self._selectable(self.scripts))
        problems = [
            f"client {label}: no configuration of the harness uses that label"
            for label in self._named
            if label not in self.specs
        ]
        problems += [
            f"--optional {label}: the clients are {', '.join(self.specs)}"
            for label in self.setup.optional
            if label not in self.specs
        ]
        problems += [
            f"--pin {actor}={label}: the clients are {', '.join(job.labels)}"
            for job in self.jobs
            for actor, label in job.selection.pins + self.selection.pins
            if label not in job.labels
        ]
        if problems:
            raise InputError(*dict.fromkeys(problems))


def header_of(
    setup: ClientSetup,
    specs: Mapping[str, ClientSpec],
    clients: Mapping[str, Client],
    options: Options,
    fail_fast: bool,
    plan: Record,
) -> Record:
    settings: Record = {"referee": options.referee, "rpc": options.rpc}
    if setup.timeout != DEFAULT_TIMEOUT:
        settings["timeout"] = setup.timeout
    if fail_fast:
        settings["fail_fast"] = True
    if setup.profiles:
        settings["profiles"] = list(map(str, setup.profiles))
    return {
        "type": "header",
        "format": FORMAT,
        "seed": options.seed,
        "clients": {label: describe(specs[label], client) for label, client in clients.items()},
        "settings": settings,
        "plan": {key: value for key, value in plan.items() if value},
    }


def describe(spec: ClientSpec, client: Client) -> Record:
    """A client's entry in a transcript's header."""
    origin = {
        "spec": spec.spec,
        "launch": spec.launch,
        "directory": spec.directory,
        "absent": client.absent,
    }
    present = {key: value for key, value in origin.items() if value}
    return {"name": client.name, "suites": list(client.suites), **present}


def _same(a: ClientSpec, b: ClientSpec) -> bool:
    return (a.spec, a.launch, a.directory) == (b.spec, b.launch, b.directory)
