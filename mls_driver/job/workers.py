"""Worker processes, from both ends.

A worker is a new interpreter and not a fork, so it does not matter what the parent has loaded or
which threads it runs. The two exchange pickles over the worker's standard streams, and the worker
ends as soon as its input does, which is at the latest when the parent dies.
"""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from queue import SimpleQueue
from typing import IO, TYPE_CHECKING, Any, NoReturn, cast

from mls_driver.clients.base import Client
from mls_driver.clients.spec import ClientSpec
from mls_driver.job.task import Task, TaskContext, Value
from mls_driver.job.tuning import tune_process, tune_start

if TYPE_CHECKING:
    from mls_driver.clients.connection import Endpoint, ServerFailure, Usage
    from mls_driver.clients.remote import Lease

_START = "import sys; sys.path[:] = sys.argv[1:]; from mls_driver.job.workers import main; main()"
_MOST_THREADS = 1024


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class Setup:
    """The first thing that a worker is sent. An embedded client travels as its spec."""

    clients: "Mapping[str, Client | ClientSpec]"
    folder: str | None


class _Pipe:
    """Messages, each a tuple whose first element says which task it is about."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._sending = threading.Lock()

    def send(self, *message: Any) -> None:
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        with self._sending:
            self._outgoing.write(data)
            self._outgoing.flush()

    def receive(self) -> tuple[Any, ...] | None:
        """None once the other end is gone."""
        try:
            message: tuple[Any, ...] = pickle.load(self._incoming)
        except (EOFError, pickle.UnpicklingError, OSError):
            return None
        return message


class Worker:
    """The parent's end. Any number of threads may call `perform` at once."""

    def __init__(self, setup: Setup) -> None:
        self.ready = False
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # what goes wrong in a task is sent back
            process_group=0,  # the parent decides what Ctrl-C means
        )
        assert self._process.stdin and self._process.stdout
        self._streams = self._process.stdout, self._process.stdin
        self._pipe = _Pipe(*self._streams)
        self._numbers = count()
        self._inboxes: dict[int, SimpleQueue[tuple[Any, ...] | None]] = {}
        self._gone = False
        self._reader = threading.Thread(target=self._read, args=[setup], daemon=True)
        self._reader.start()

    def perform(self, task: Task[Value], lease: "Lease | None") -> Value:
        number = next(self._numbers)
        inbox = self._inboxes[number] = SimpleQueue()
        try:
            self._send(number, "task", task, lease.endpoints if lease else {})
            while not self._gone and (message := inbox.get()):
                match message:
                    case "failure", pool, failure if lease:
                        self._send(number, "reply", lease.report(pool, failure))
                    case "raised", error:
                        raise error
                    case "done", value, usages:
                        if lease:
                            lease.note_usage(usages)
                        return cast(Value, value)
        finally:
            del self._inboxes[number]
        raise OSError(0, "it died, perhaps for lack of memory", "a worker process")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._reader.join()
        for stream in self._streams:
            with suppress(OSError):
                stream.close()

    def _send(self, *message: Any) -> None:
        with suppress(OSError, ValueError):  # the reader will notice that it is gone
            self._pipe.send(*message)

    def _read(self, setup: Setup) -> None:
        try:
            self._send(setup)
            self.ready = self._pipe.receive() is not None
            while message := self._pipe.receive():
                if inbox := self._inboxes.get(message[0]):
                    inbox.put(message[1:])
        finally:
            self._gone = True
            for inbox in list(self._inboxes.values()):
                inbox.put(None)


class _Service:
    """The worker's end."""

    def __init__(self, pipe: _Pipe, setup: Setup) -> None:
        from mls_driver.job.clients import embedded

        clients = {
            label: embedded(client) if isinstance(client, ClientSpec) else client
            for label, client in setup.clients.items()
        }
        self._pipe, self._context = pipe, TaskContext(clients, setup.folder)
        self._replies: dict[int, SimpleQueue[ServerFailure]] = {}
        calls_servers = not all(c.in_process or c.absent for c in clients.values())
        if calls_servers:
            from mls_driver.clients.connection import Connections

            self._connections = Connections()
        if clients:
            import mls_driver.job.perform  # noqa: F401  # or the first run would wait for it
        tune_process(calls_servers)

    def serve(self) -> None:
        from concurrent.futures import ThreadPoolExecutor

        threads = ThreadPoolExecutor(_MOST_THREADS)
        self._pipe.send("ready")
        while message := self._pipe.receive():
            match message:
                case number, "task", task, endpoints:
                    threads.submit(self._answer, number, task, endpoints)
                case number, "reply", failure:
                    self._replies[number].put(failure)

    def _answer(self, number: int, task: Task[Any], endpoints: Mapping[str, "Endpoint"]) -> None:
        try:
            self._pipe.send(number, "done", *self._perform(number, task, endpoints))
        except BaseException as error:
            try:
                error.add_note(traceback.format_exc())
                self._pipe.send(number, "raised", error)
            except BaseException:
                os._exit(1)  # or the parent would wait for ever

    def _perform(
        self, number: int, task: Task[Any], endpoints: Mapping[str, "Endpoint"]
    ) -> tuple[Any, Mapping[str, "Usage"]]:
        if not endpoints:
            return task.perform(self._context), {}
        from mls_driver.clients.connection import Visit, visiting

        asking = threading.Lock()  # a run may call from several threads

        def report(pool: str, failure: "ServerFailure") -> "ServerFailure":
            with asking:
                self._replies[number] = SimpleQueue()
                self._pipe.send(number, "failure", pool, failure)
                reply = self._replies[number].get()
                del self._replies[number]
                return reply

        visits = {
            pool: Visit(self._connections.to(endpoint), partial(report, pool), endpoint.alone)
            for pool, endpoint in endpoints.items()
        }
        with visiting(visits):
            value = task.perform(self._context)
        return value, {pool: visit.usage for pool, visit in visits.items()}


def main() -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Windows, Ctrl-C reaches every process
    tune_start()
    pipe = _Pipe(sys.stdin.buffer, sys.stdout.buffer)
    sys.stdout = sys.stderr
    try:
        if message := pipe.receive():
            _Service(pipe, message[0]).serve()
            # The parent would have killed us if it had ended in good order.
            shutil.rmtree(message[0].folder, ignore_errors=True)
    finally:
        os._exit(0)
