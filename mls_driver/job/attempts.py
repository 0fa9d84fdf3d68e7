"""Gives each task its servers, such that a crash falls on the task that caused it."""

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic

from mls_driver.clients.incident import ID_REUSED, Cancelled, Incident
from mls_driver.job.dispatch import Dispatcher
from mls_driver.job.task import Task, Value

if TYPE_CHECKING:
    from mls_driver.clients.remote import Lease

_claiming = threading.Lock()


@dataclass
class _Try(Generic[Value]):
    value: Value
    lease: "Lease"
    down: str = ""  # the client whose server is beyond use, if the task was skipped for that


class Attempts:
    """The `Attempt` of one item, which remembers what befell its tasks.

    If `impatient`, a time-out cancels the job, and no second one is spent on finding its cause.
    """

    def __init__(self, dispatcher: Dispatcher, impatient: bool) -> None:
        self._dispatcher, self._impatient = dispatcher, impatient
        self._context = dispatcher.context
        self.incidents: set[Incident] = set()
        self.down: set[str] = set()  # the clients for whose dead servers a task was skipped
        self.halted = False

    def __call__(self, task: Task[Value], /) -> Value:
        players = [self._context.clients[label] for label in task.labels]
        if absent := next((client for client in players if client.absent), None):
            return task.skipped(f"{absent.label} is optional and absent: {absent.absent}")
        if self.halted:
            return task.skipped("the job has stopped at a time-out")
        with self._dispatcher.room_for(task):
            if all(client.in_process for client in players):
                return self._dispatcher.perform(task)
            final = self._settle(task, self._try(task, alone=False))
        if final.down:
            self.down.add(final.down)
        return final.value

    def _settle(self, task: Task[Value], first: _Try[Value]) -> _Try[Value]:
        if first.down:
            return first
        lease, verdicts = first.lease, task.verdicts(first.value)
        if self._impatient and any(i.code == "DEADLINE_EXCEEDED" for i in lease.incidents):
            self._halt(lease)
        elif lease.incidents and (lease.shared or not task.caused_crash(first.value)):
            return self._try_alone(task, first)
        elif "fail" in verdicts and (label := lease.reuser()):
            text = "it gave one id to two runs at once, and one of them failed"
            return self._try_alone(task, first, Incident(label, "", ID_REUSED, text))
        if "error" in verdicts:
            _claim(lease.incidents)
        return first

    def _try_alone(
        self, task: Task[Value], first: _Try[Value], reuse: Incident | None = None
    ) -> _Try[Value]:
        """The task may have been a bystander: see what happens with no company."""
        second = self._try(task, alone=True)
        before, after = task.verdicts(first.value), task.verdicts(second.value)
        if second.down:
            # One run tells of a dead server; the rest are skipped.
            tells = "error" in before and _claim(first.lease.incidents)
            return first if tells or "fail" in before else second
        if "error" in after:
            _claim(first.lease.incidents | second.lease.incidents)
        elif "fail" in before and "fail" not in after:
            if not reuse:
                return first  # somebody else's crash excuses no failure
            self.incidents.add(reuse)
        return second

    def _try(self, task: Task[Value], alone: bool) -> _Try[Value]:
        from mls_driver.clients.remote import reserve

        players = [self._context.clients[label] for label in task.labels]
        with reserve(players, alone, task.makes_signers, self._context.cancel) as lease:
            if server := next((server for server in lease.servers.values() if server.down), None):
                if server.incident:
                    self.incidents.add(server.incident)
                label = server.spec.label
                return _Try(task.skipped(f"{label} is down: {server.down}"), lease, label)
            value = self._dispatcher.perform(task, lease)
        self.incidents |= lease.incidents
        return _Try(value, lease)

    def _halt(self, lease: "Lease") -> None:
        if not lease.met_first:
            raise Cancelled  # the task whose call timed out first will tell of it
        self.halted = True
        self._context.cancel.set()


def _claim(incidents: set[Incident]) -> bool:
    """Mark the incidents as reported, and say whether any was not before."""
    with _claiming:
        new = any(not incident.reported for incident in incidents)
        for incident in incidents:
            incident.reported = True
        return new
