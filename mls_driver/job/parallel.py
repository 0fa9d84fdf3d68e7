"""`map` on threads or on forked processes, in order and in bounded memory."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future
    from multiprocessing.connection import Connection

Item = TypeVar("Item")
Result = TypeVar("Result")

# How many results, for each worker, may wait for an earlier and slower one.
AHEAD = 16
TIDY_SECONDS = 1.0


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_threads(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    jobs: int,
    cancel: threading.Event | None = None,
) -> Generator[Result, None, None]:
    """For work that mostly waits.

    Closing the generator drops the items that have not begun, sets `cancel`, and gives the others
    a moment to tidy up.
    """
    from concurrent.futures import ThreadPoolExecutor, wait

    pool = ThreadPoolExecutor(jobs)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= jobs * AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        if cancel:
            cancel.set()
        wait([future for future in pending if future.running()], TIDY_SECONDS)


def map_processes(
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> Generator[Result, None, None]:
    """For work that computes. Items and results are pickled; `function` is inherited.

    Not for a process that has used gRPC, which does not survive a fork. Unlike the standard
    pools, the workers end at once with the generator, and by themselves if the parent is killed.
    """
    from multiprocessing.connection import wait

    workers: dict[Connection, int] = {}
    try:
        for _ in range(jobs):
            _fork(function, workers)
        numbered = enumerate(items)
        idle = list(workers)
        busy: dict[Any, int] = {}
        done: dict[int, Result] = {}
        due = 0
        while True:
            while idle and len(done) < jobs * AHEAD and (task := next(numbered, None)):
                worker = idle.pop()
                worker.send(task[1])
                busy[worker] = task[0]
            if due in done:
                yield done.pop(due)
                due += 1
            elif not busy:
                return
            ready: Any
            for ready in wait(busy, 0 if due in done else None) if busy else ():
                done[busy.pop(ready)] = _receive(ready)
                idle.append(ready)
    finally:
        for worker, pid in workers.items():
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            worker.close()


def _fork(function: Callable[[Any], Any], workers: "dict[Connection, int]") -> None:
    from multiprocessing.connection import Pipe

    ours, theirs = Pipe()
    sys.stdout.flush()
    if pid := os.fork():
        theirs.close()
        workers[ours] = pid
    else:
        _work(function, theirs, inherited=[ours, *workers])


def _work(
    function: Callable[[Any], Any], parent: "Connection", inherited: "list[Connection]"
) -> NoReturn:
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
        for connection in inherited:
            connection.close()
        while True:
            item = parent.recv()
            try:
                parent.send((function(item), None))
            except Exception as error:
                import traceback

                error.add_note(traceback.format_exc())
                parent.send((None, error))
    finally:
        os._exit(0)  # the parent's `finally` blocks and buffers are not ours


def _receive(worker: "Connection") -> Any:
    try:
        result, error = worker.recv()
    except (EOFError, ConnectionError):
        raise OSError(0, "it died, perhaps for lack of memory", "a worker process") from None
    if error:
        raise error
    return result
