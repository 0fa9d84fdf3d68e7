"""`run --expect`: the recorded job as defaults for the options, and the check of each run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from mls_driver.clients.profiles import Profiles
from mls_driver.clients.spec import BUILTIN
from mls_driver.errors import InputError
from mls_driver.job.baseline_file import read_entries
from mls_driver.job.clients import ClientSetup
from mls_driver.job.golden import Golden
from mls_driver.job.perform import Outcome
from mls_driver.job.summary import Summary
from mls_driver.job.work import Item, Sink
from mls_driver.job.workload import Workload
from mls_driver.run.plan import Plan
from mls_driver.run.selection import Selection
from mls_driver.script.harness import load_any
from mls_driver.transcript.reader import Transcript

_PLAN = (
    "files",
    "shorthands",
    "scripts",
    "tags",
    "suites",
    "handshake",
    "assign",
    "cast",
    "choices",
)
_SETTINGS = ("referee", "rpc", "timeout", "profiles", "fail_fast")


def recorded_options(transcript: Transcript) -> dict[str, Any]:
    """Defaults for `run`, which click then checks as if they had been typed."""
    header = transcript.header
    if "command" in header or not header.keys() >= {"plan", "settings", "seed"}:
        raise InputError(
            f"{transcript.name}: line 1: no job is recorded; --expect takes what `run` writes"
        )
    plan, settings = header["plan"], header["settings"]
    return {
        "seed": header["seed"],
        "pins": ["=".join(pin) for pin in plan.get("pins", ())],
        "shard": "/".join(map(str, plan.get("shard", ()))),
        **{key: plan[key] for key in _PLAN if key in plan},
        **{key: settings[key] for key in _SETTINGS if key in settings},
    }


def recorded_workload(
    transcript: Transcript,
    files: Sequence[str],
    shorthands: Sequence[str],
    setup: ClientSetup,
    selection: Selection,
    baseline: Path | None,
) -> Workload:
    """Scripts or clients on the command line replace all the recorded ones."""
    source = click.get_current_context().get_parameter_source
    typed = [source(name) == ParameterSource.COMMANDLINE for name in ("files", "shorthands")]
    if any(typed):
        files, shorthands = files if typed[0] else (), shorthands if typed[1] else ()
    if not typed[0]:
        _check_named(transcript, files, load_any, "script file or harness")
    if source("profiles") != ParameterSource.COMMANDLINE:
        _check_named(transcript, setup.profiles, lambda path: Profiles([path]), "file of profiles")
    recorded = _clients(transcript, setup)
    edition = transcript.header["plan"].get("edition", 1)
    if not isinstance(edition, int):
        raise InputError(f"{transcript.name}: line 1: plan.edition must be a whole number")
    selection = replace(selection, edition=edition)
    workload = Workload(files, shorthands, recorded, selection, baseline)
    if not typed[0] and workload.harness_launches:
        raise InputError(
            f"{transcript.name}: its harness starts processes, so name that on the command line"
        )
    if not typed[0]:
        for job in workload.jobs:
            _check_named(transcript, filter(None, [job.baseline]), read_entries, "baseline")
        harness_profiles = [p for p in workload.setup.profiles if p not in setup.profiles]
        _check_named(
            transcript, harness_profiles, lambda path: Profiles([path]), "file of profiles"
        )
    # An address may also come from a file that the user has typed the name of.
    vouched = {spec.spec for spec in setup.specs()}
    for spec in workload.specs.values():
        from_typed_file = typed[0] and spec.label not in {s.label for s in recorded.specs()}
        if spec.is_remote and spec.spec not in vouched and not from_typed_file:
            raise InputError(
                f"{transcript.name}: a transcript never leads to another machine; "
                f"to use {spec.spec}, name the clients again with --client"
            )
    return workload


def _check_named(
    transcript: Transcript, paths: Iterable[str | Path], load: Callable[[Path], object], kind: str
) -> None:
    """A transcript may be somebody else's, so what a file that it names holds is never shown."""
    for path in paths:
        try:
            if Path(path).is_file():
                load(Path(path))
                continue
            trouble = "is no file here"
        except (InputError, ValueError):
            trouble = f"is not a valid {kind}"
        raise InputError(
            f"{transcript.name}: it names {path}, which {trouble}; "
            "name the file on the command line to use it or to see what is wrong"
        )


def _clients(transcript: Transcript, setup: ClientSetup) -> ClientSetup:
    clients, named = transcript.header["clients"], transcript.header["plan"].get("clients", ())
    labels = [label for label in clients if label in named]
    if setup.named:
        labels = labels or list(clients)
        unlabelled = not setup.launches and not any("=" in text for text in setup.clients)
        if unlabelled and len(setup.clients) == len(labels):  # they step into the recorded roles
            return replace(
                setup, clients=list(map("=".join, zip(labels, setup.clients, strict=True)))
            )
        return setup
    if launched := [label for label in labels if "spec" not in clients[label]]:
        raise InputError(
            f"{transcript.name}: a transcript never starts a process; "
            f"name the clients again, with --launch for {', '.join(launched)}"
        )
    absent = [label for label in labels if "absent" in clients[label]]
    specs = [f"{label}={clients[label]['spec']}" for label in labels]
    return replace(setup, clients=specs, optional=[*setup.optional, *absent])


class Expectation(Sink):
    """Stops the job at the first difference."""

    def __init__(self, transcript: Transcript, plan: Plan) -> None:
        # Only the embedded client takes its randomness from the seed.
        specs = [str(client.get("spec")) for client in transcript.header["clients"].values()]
        seeded = all(spec.partition(":")[0] == BUILTIN for spec in specs)
        exact = seeded and all(client.in_process for client in plan.clients.values())
        self._golden = Golden(transcript, exact)
        self._name = transcript.name
        self.same = ""  # says how the job is the same, once it has proved to be

    def add(self, item: Item, outcome: Outcome, summary: Summary) -> None:
        if difference := self._golden.check(outcome):
            summary.problems.append(difference)
            summary.stopped = "a difference"

    def end(self, summary: Summary) -> None:
        if summary.stopped not in ("", "--fail-fast"):
            return
        if difference := self._golden.end(summary.record()):
            summary.problems.append(difference)
        elif summary.counts.total() == summary.counts["skip"]:
            summary.problems.append(
                f"Nothing ran, now or in {self._name}, so nothing was compared."
            )
        else:
            self.same = f"The same as {self._name}, {self._golden.how}."

    def met(self, summary: Summary) -> bool:
        """Recorded failures are as expected, but a crash between runs never is."""
        return bool(self.same) and not summary.new_incidents and not summary.problems
