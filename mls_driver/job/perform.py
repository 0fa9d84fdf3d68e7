"""One run from start to verdict, such that a crash falls on the run that caused it."""

import threading
import traceback
from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

from mls_driver.clients.base import Client
from mls_driver.run.case import Options, Run
from mls_driver.run.interpreter import execute, run_record
from mls_driver.transcript.records import Record
from mls_driver.transcript.writer import Spool

if TYPE_CHECKING:
    from mls_driver.clients.server import Incident

_blaming = threading.Lock()


@dataclass
class Outcome:
    """The records of one run."""

    run: Record
    steps: Spool
    result: Record
    incidents: "set[Incident]" = field(default_factory=set)  # also those of a first attempt


class Cancelled(Exception):
    """Nobody wants this run's outcome any more."""


def skipped(run: Run, reason: str) -> Outcome:
    result = {"type": "result", "run": run.number, "verdict": "skip", "message": reason}
    return Outcome(run_record(run), Spool(), result)


def perform(
    run: Run,
    clients: Mapping[str, Client],
    options: Options,
    folder: str | None = None,
    cancel: threading.Event | None = None,
) -> Outcome:
    """Execute the run. Large steps wait in `folder`. Safe to call from many threads."""
    players = [clients[label] for label in dict.fromkeys(run.actors.values())]
    if absent := next((client for client in players if client.absent), None):
        return skipped(run, f"{absent.label} is optional and absent: {absent.absent}")
    if all(client.in_process for client in players):
        return _attempt(run, clients, options, folder, cancel)

    from mls_driver.clients.remote import reserve

    first: Outcome | None = None
    while True:
        with reserve(players, alone=first is not None) as lease:
            if down := next((s for s in lease.servers.values() if s.down), None):
                # One run tells of a dead server; the rest are skipped.
                if first and _claim(first.incidents):
                    return first
                outcome = skipped(run, f"{down.spec.label} is down: {down.down}")
                outcome.incidents = {down.incident} if down.incident else set()
            else:
                outcome = _attempt(run, clients, options, folder, cancel)
                outcome.incidents = lease.incidents
        crashed = outcome.result["verdict"] == "error" and lease.incidents
        if first:
            first.steps.discard()
            outcome.incidents |= first.incidents
        elif (crashed and lease.shared) or (lease.collided and outcome.result["verdict"] != "pass"):
            first = outcome  # perhaps a bystander: see whether it happens again with no company
            continue
        if crashed:
            _claim(outcome.incidents)
        return outcome


def _claim(incidents: "set[Incident]") -> bool:
    """Mark the incidents as reported, and say whether any was not before."""
    with _blaming:
        new = any(not incident.reported for incident in incidents)
        for incident in incidents:
            incident.reported = True
        return new


def _attempt(
    run: Run,
    clients: Mapping[str, Client],
    options: Options,
    folder: str | None,
    cancel: threading.Event | None,
) -> Outcome:
    if cancel and cancel.is_set():
        raise Cancelled
    outcome = Outcome(run_record(run), Spool(folder), {})
    records = cast(Generator[Record, None, None], execute(run, clients, options))
    try:
        with closing(records):
            for record in records:
                if cancel and cancel.is_set():
                    raise Cancelled
                if record["type"] == "step":
                    outcome.steps.add(record)
                elif record["type"] == "result":
                    outcome.result = record
    except (Cancelled, OSError):
        raise
    except Exception as error:
        # A defect of ours accuses nobody, and does not cost the user the other runs.
        outcome.result = {
            "type": "result",
            "run": run.number,
            "verdict": "error",
            "blame": None,
            "message": f"a defect in mls-driver itself: {error!r}",
            "log": traceback.format_exc(limit=-6),
        }
    return outcome
