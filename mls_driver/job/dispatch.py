"""Chooses how many processes a job gets, and which of them performs each task."""

import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, cast

from mls_driver.clients.base import Client
from mls_driver.clients.incident import Cancelled
from mls_driver.clients.spec import ClientSpec
from mls_driver.job.task import Task, TaskContext, Value
from mls_driver.job.workers import Setup, Worker, cores

if TYPE_CHECKING:
    from mls_driver.clients.remote import Lease, Remote

# Cost is counted in steps, each about a millisecond of the driver's time. A process takes some
# hundreds of them to start, and must have more than that to do.
COST_OF_A_PROCESS = 600
MOST_PROCESSES = 32
# From this many processes on, handing out tasks is work enough for the main one.
MAIN_ONLY_DISPATCHES = 4

Place = Worker | None  # None is the main process


def outside(clients: Mapping[str, Client]) -> "list[Remote]":
    return [cast("Remote", c) for c in clients.values() if not (c.in_process or c.absent)]


def processes_for(clients: Mapping[str, Client], cost: float, jobs: int | None) -> int:
    most = min(cores(), MOST_PROCESSES, jobs or MOST_PROCESSES, cost / COST_OF_A_PROCESS)
    if pools := {client.pool for client in outside(clients)}:
        if not all(pool.serves_processes for pool in pools):
            return 1
        most = min(most, sum(pool.runs_at_once for pool in pools))
    return max(1, int(most))


class Dispatcher:
    """`specs` says how to make each embedded client again in a worker."""

    def __init__(
        self, context: TaskContext, specs: Mapping[str, ClientSpec], processes: int
    ) -> None:
        self.context = context
        self._specs, self._processes = specs, processes
        self._workers: list[Worker] = []
        self._large = threading.Semaphore(processes)
        self._load: Counter[Place] = Counter()
        self._large_load: Counter[Place] = Counter()
        self._lock = threading.Lock()

    def start(self) -> None:
        """The main process does not wait for the workers: it takes the tasks until they are up."""
        clients: dict[str, Client | ClientSpec] = {
            label: self._specs[label] if client.in_process else client
            for label, client in self.context.clients.items()
        }
        clients |= {client.label: client.for_worker() for client in outside(self.context.clients)}
        main_helps = self._processes < MAIN_ONLY_DISPATCHES
        for _ in range(self._processes - main_helps):
            self._workers.append(Worker(Setup(clients, self.context.folder)))

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def room_for(self, task: Task[Any]) -> AbstractContextManager[object]:
        """Enter this before reserving servers, which must not be held while waiting for it."""
        return self._large if task.is_large else nullcontext()

    def perform(self, task: Task[Value], lease: "Lease | None" = None) -> Value:
        if self.context.cancel.is_set():
            raise Cancelled
        with self._place(task.is_large) as worker:
            if worker:
                return worker.perform(task, lease)
            with lease.visit() if lease else nullcontext():
                return task.perform(self.context)

    @contextmanager
    def _place(self, large: bool) -> Iterator[Place]:
        """The least busy process. Only a large task is worth waiting for one to start."""
        with self._lock:
            ready: list[Place] = [worker for worker in self._workers if worker.ready]
            starting: list[Place] = [w for w in self._workers if large and not w.ready]
            # The main process has other duties too, so a tie goes to a worker.
            main: list[Place] = [None] if len(ready + starting) < self._processes else []
            load = self._large_load if large else self._load
            place = min([*ready, *main, *starting], key=load.__getitem__)
            self._load[place] += 1
            self._large_load[place] += large
        try:
            yield place
        finally:
            with self._lock:
                self._load[place] -= 1
                self._large_load[place] -= large
