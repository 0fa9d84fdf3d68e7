"""Spreads work over threads, processes and servers, and hands back its results in order.

An item of work is a function. It runs on a thread of the main process and asks for tasks to be
attempted, one after another; the tasks may be performed in other processes.
"""

import tempfile
import threading
import time
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any, Generic, Self, TypeVar

from mls_driver.clients.base import Client
from mls_driver.clients.incident import Cancelled, Incident
from mls_driver.clients.spec import ClientSpec
from mls_driver.job.attempts import Attempts
from mls_driver.job.dispatch import Dispatcher, outside, processes_for
from mls_driver.job.signals import uninterrupted
from mls_driver.job.task import Attempt, Task, TaskContext, Value

Argument = TypeVar("Argument")

# An RPC costs a server a millisecond or two, so this many runs hide a round trip of 10 ms.
IN_FLIGHT = 16
AHEAD = 16  # how many results, for each thread, may wait for an earlier and slower one
TIDY_SECONDS = 1.0


@dataclass
class Done(Generic[Value]):
    """What came of one item."""

    value: Value
    incidents: set[Incident]
    down: set[str]  # the clients for whose dead servers a task was skipped
    halted: bool  # the engine has stopped at this item's time-out


class Engine:
    """`specs` says how each client was made. `cost` estimates the whole job, in steps.

    `jobs` is the most tasks in flight. An `impatient` engine halts at the first time-out.
    """

    def __init__(
        self,
        clients: Mapping[str, Client],
        specs: Mapping[str, ClientSpec],
        cost: float,
        jobs: int | None = None,
        impatient: bool = False,
    ) -> None:
        self._clients, self._specs, self._impatient = clients, specs, impatient
        self._processes = processes_for(clients, cost, jobs)
        calls_servers = bool(outside(clients))
        self._inline = self._processes == 1 and not calls_servers
        # Enough that a worker has its next task before it has finished one.
        self._most_threads = jobs or max(2 * self._processes, IN_FLIGHT if calls_servers else 0)
        self._threads: list[threading.Thread] = []
        self._todo: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            folder = tempfile.TemporaryDirectory(prefix="mls-driver-", ignore_cleanup_errors=True)
            self._context = TaskContext(self._clients, stack.enter_context(folder))
            self._dispatcher = Dispatcher(self._context, self._specs, self._processes)
            stack.callback(self._stop)
            self._dispatcher.start()
            self._exits = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        with uninterrupted():
            self._exits.close()

    def _stop(self) -> None:
        """The runs in flight in this process get a moment to free their ids."""
        halted = self._context.cancel.is_set()
        self._context.cancel.set()
        self._dispatcher.close()
        for _ in self._threads:
            self._todo.put(None)
        deadline = time.monotonic() + (0 if halted else TIDY_SECONDS)
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def map(
        self, items: Iterable[Callable[[Attempt], Value]], ahead: int = AHEAD
    ) -> Generator[Done[Value], None, None]:
        """What came of each item, in order and in bounded memory.

        If the engine halts, the item that timed out comes next and last, whatever its place.
        """
        if self._inline:
            yield from map(self._do, items)
            return
        news: SimpleQueue[tuple[int, Done[Value] | BaseException]] = SimpleQueue()
        waiting: dict[int, Done[Value]] = {}
        unsent, sent, due = iter(items), 0, 0

        def do(place: int, item: Callable[[Attempt], Value]) -> None:
            try:
                news.put((place, self._do(item)))
            except Cancelled:
                pass
            except BaseException as error:
                news.put((place, error))

        while True:
            while sent - due < ahead * self._most_threads and (item := next(unsent, None)):
                self._submit(partial(do, sent, item))
                sent += 1
            if due == sent:
                return
            while due not in waiting:
                place, done = news.get()
                if isinstance(done, BaseException):
                    raise done
                if done.halted:
                    yield done
                    return
                waiting[place] = done
            yield waiting.pop(due)
            due += 1

    def _do(self, item: Callable[[Attempt], Value]) -> Done[Value]:
        attempts = Attempts(self._dispatcher, self._impatient)
        value = item(attempts)
        return Done(value, attempts.incidents, attempts.down, attempts.halted)

    def _submit(self, work: Callable[[], None]) -> None:
        self._todo.put(work)
        if len(self._threads) < self._most_threads:
            thread = threading.Thread(target=self._serve, daemon=True)
            try:
                thread.start()
            except RuntimeError:  # there is no room for its stack
                raise MemoryError from None
            self._threads.append(thread)

    def _serve(self) -> None:
        while (work := self._todo.get()) and not self._context.cancel.is_set():
            work()


@dataclass(frozen=True)
class _Call(Task[Any]):
    function: Callable[[Any], Any]
    argument: Any

    def perform(self, context: TaskContext) -> Any:
        return self.function(self.argument)

    def __call__(self, attempt: Attempt) -> Any:
        return attempt(self)


def spread(
    function: Callable[[Argument], Value], arguments: Iterable[Argument], cost: float
) -> Generator[Value, None, None]:
    """`map` on as many cores as `cost` is worth. The function must be one that can be pickled."""
    with Engine({}, {}, cost) as engine:
        calls = (_Call(function, argument) for argument in arguments)
        with closing(engine.map(calls)) as results:
            yield from (done.value for done in results)
