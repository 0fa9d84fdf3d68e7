"""`run --expect`: the recorded job as defaults for the options, and the check of each run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from mls_driver.cli.driving import Sink
from mls_driver.clients.spec import BUILTIN
from mls_driver.errors import InputError
from mls_driver.job.clients import ClientSetup
from mls_driver.job.golden import Golden
from mls_driver.job.perform import Outcome
from mls_driver.job.summary import Summary
from mls_driver.job.workload import Workload
from mls_driver.run.plan import Plan, Planned
from mls_driver.run.selection import Selection
from mls_driver.transcript.reader import Transcript

_PLAN = ("files", "shorthands", "scripts", "tags", "suites", "handshake", "assign", "cast")
_SETTINGS = ("referee", "rpc", "timeout", "profiles", "fail_fast")


def recorded_options(transcript: Transcript) -> dict[str, Any]:
    """Defaults for `run`, which click then checks as if they had been typed."""
    header = transcript.header
    try:
        plan, settings = header["plan"], header["settings"]
        return {
            "seed": header["seed"],
            "pins": ["=".join(pin) for pin in plan.get("pins", ())],
            "shard": "/".join(map(str, plan.get("shard", ()))),
            **{key: plan[key] for key in _PLAN if key in plan},
            **{key: settings[key] for key in _SETTINGS if key in settings},
        }
    except KeyError:
        raise InputError(
            f"{transcript.name}: line 1: no job is recorded; --expect takes what `run` writes"
        ) from None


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
    workload = Workload(files, shorthands, _clients(transcript, setup), selection, baseline)
    if not typed[0] and workload.harness_launches:
        raise InputError(
            f"{transcript.name}: its harness starts processes, so name that on the command line"
        )
    return workload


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
        self._exact = seeded and all(client.in_process for client in plan.clients.values())
        self._golden = Golden(transcript, self._exact)
        self._name = transcript.name
        self._same = False
        self.conclusion = ""

    def add(self, planned: Planned, outcome: Outcome, summary: Summary) -> None:
        self.conclusion = self._golden.check(outcome)
        if self.conclusion:
            summary.stopped = "a difference"

    def end(self, summary: Summary) -> None:
        if summary.stopped in ("", "--fail-fast"):
            difference = self._golden.end(summary.record())
            how = "byte for byte" if self._exact else "by meaning"
            if not difference and summary.counts.total() == summary.counts["skip"]:
                difference = f"Nothing ran, now or in {self._name}, so nothing was compared."
            self._same = not difference
            self.conclusion = difference or f"The same as {self._name}, {how}."

    def met(self, summary: Summary) -> bool:
        """Recorded failures are as expected, but a crash between runs never is."""
        return self._same and not summary.incidents and not summary.problems
