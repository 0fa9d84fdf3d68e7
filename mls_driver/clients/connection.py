"""Calling an outside server from any process of a job.

The main process owns the servers and decides which run may use which. The run may be in a worker
process, which has a connection of its own and tells the owner when a call goes wrong.
"""

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn

from google.protobuf.message import Message

from mls_driver.clients import compute_lock
from mls_driver.clients.base import Call, Client, Reply
from mls_driver.clients.channel import LOST, Channel
from mls_driver.clients.ids import IdLog
from mls_driver.clients.profiles import Profile
from mls_driver.interface import CallError

# These need no earlier state, so a server that cannot answer them can do nothing.
FIRST_CALLS = ("CreateGroup", "CreateKeyPackage")
# A call's time limit also covers its wait behind the others in flight. So a run's calls stop
# overlapping once one has taken this share of the limit.
_SLOW = 1 / 32

try:
    import fcntl

    HAS_FILE_LOCKS = True
except ImportError:  # a server whose calls must not overlap can then serve one process only
    HAS_FILE_LOCKS = False


@dataclass(frozen=True)
class Endpoint:
    """Where a server listens, and how it is to be called."""

    server: int  # tells the servers of a job apart
    starts: int  # a connection from before a restart is of no use after it
    address: str
    profile: Profile
    timeout: float
    lock_file: str  # through which processes take turns, if its calls must not overlap
    alone: bool = False  # each call must be the only one in flight, to find the cause of a crash


@dataclass(frozen=True)
class ServerFailure:
    """A call that broke, or that a working server would not have refused."""

    rpc: str
    broke: bool
    code: str
    text: str
    log: str = ""


@dataclass
class Usage:
    """What the owner of a server needs to know about a run that has used it."""

    ids: IdLog = field(default_factory=IdLog)
    working_suite: int | None = None  # one in which the server has made a group or a KeyPackage
    broke_among_calls: bool = False  # another call of the run may have been the cause


class _Turn:
    """A lock among threads and, given a file, among processes."""

    def __init__(self, path: str) -> None:
        self._threads = threading.Lock()
        self._file = os.open(path, os.O_CREAT | os.O_RDWR) if path else None
        if self._file is not None:
            weakref.finalize(self, os.close, self._file)

    def __enter__(self) -> None:
        self._threads.acquire()
        if self._file is not None:
            fcntl.flock(self._file, fcntl.LOCK_EX)

    def __exit__(self, *error: object) -> None:
        if self._file is not None:
            fcntl.flock(self._file, fcntl.LOCK_UN)
        self._threads.release()


class Connection:
    """One process's connection to one server."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._channel = Channel(endpoint.address)
        self._has_answered = False
        self._lost: CallError | None = None
        self._turn: AbstractContextManager[Any] = nullcontext()
        if not endpoint.profile.concurrent_calls:
            self._turn = _Turn(endpoint.lock_file)

    def call(self, rpc: str, request: Message) -> Any:
        with self._turn:
            return self.start(rpc, request)()

    def start(self, rpc: str, request: Message) -> Reply:
        """Takes no turn, so it is for a server whose calls may overlap."""
        if self._has_answered and not self._lost and not self._channel.connected():
            self._lost = CallError("broken", "UNAVAILABLE", "the connection was lost")
        if self._lost:
            return partial(_raise_again, self._lost)
        reply = self._channel.start(rpc, request, self.endpoint.timeout, self.endpoint.profile)
        return partial(self._wait_for, reply)

    def _wait_for(self, reply: Reply) -> Any:
        try:
            response = reply()
        except CallError as error:
            if error.kind == "broken" and error.code in LOST:
                self._lost = self._lost or error
            raise
        self._has_answered = True
        return response

    def close(self) -> None:
        """Also ends the calls in flight."""
        self._channel.close()


def _raise_again(lost: CallError) -> NoReturn:
    raise CallError("broken", lost.code, lost.text)


class Connections:
    """The connections of one process, made when they are first needed."""

    def __init__(self) -> None:
        self._by_server: dict[int, Connection] = {}
        self._lock = threading.Lock()

    def to(self, endpoint: Endpoint) -> Connection:
        with self._lock:
            old = self._by_server.get(endpoint.server)
            if old and old.endpoint.starts == endpoint.starts:
                return old
            if old:
                old.close()
            new = self._by_server[endpoint.server] = Connection(endpoint)
            return new

    def close(self) -> None:
        with self._lock:
            for connection in self._by_server.values():
                connection.close()
            self._by_server.clear()


class Visit:
    """One run's calls to one server.

    `report` tells the server's owner of a failure, and returns it with what the owner can add.
    """

    def __init__(
        self, connection: Connection, report: Callable[[ServerFailure], ServerFailure], alone: bool
    ) -> None:
        self._connection, self._report = connection, report
        self.overlaps_calls = connection.endpoint.profile.concurrent_calls and not alone
        self.usage = Usage()
        self._sent_ahead = 0  # and not yet answered
        self._overlapping = False  # of the calls since there was last none in flight

    def call(self, rpc: str, request: Any) -> Any:
        if self._connection.endpoint.profile.concurrent_calls:
            return self.send_ahead(rpc, request)()  # it is sent before another run computes
        self._note_request(rpc, request)
        return self._wait_for(rpc, request, partial(self._connection.call, rpc, request))

    def send_ahead(self, rpc: str, request: Any) -> Reply:
        self._note_request(rpc, request)
        started = self._connection.start(rpc, request)
        self._overlapping = self._sent_ahead > 0
        self._sent_ahead += 1

        def reply() -> Any:
            self._sent_ahead -= 1
            return self._wait_for(rpc, request, started)

        return reply

    def _note_request(self, rpc: str, request: Any) -> None:
        if rpc == "Free":
            self.usage.ids.free(request.state_id)

    def _wait_for(self, rpc: str, request: Any, reply: Reply) -> Any:
        began = time.monotonic()
        try:
            response = compute_lock.released_for(reply)
        except CallError as error:
            if error.kind == "broken":
                self.usage.broke_among_calls |= self._overlapping
                report = partial(self._report, ServerFailure(rpc, True, error.code, error.text))
                failure = compute_lock.released_for(report)  # it may wait for the server to end
                raise CallError("broken", failure.code, failure.text, failure.log) from None
            if error.kind == "refused" and rpc in FIRST_CALLS:
                self._report(ServerFailure(rpc, False, error.code, error.text))
            raise
        if time.monotonic() - began > _SLOW * self._connection.endpoint.timeout:
            self.overlaps_calls = False
        self.usage.ids.note(request, response)
        if rpc in FIRST_CALLS:
            self.usage.working_suite = request.cipher_suite
        return response


class _Visits(threading.local):
    by_pool: Mapping[str, Visit] = {}


_current = _Visits()


@contextmanager
def visiting(visits: Mapping[str, Visit]) -> Iterator[None]:
    """Give this thread's sessions these servers, each under the name of its pool."""
    outer = _current.by_pool
    _current.by_pool = {**outer, **visits}
    try:
        with compute_lock.held():
            yield
    finally:
        _current.by_pool = outer
        for visit in visits.values():
            visit.usage.ids.close()


class OutsideClient(Client):
    """A client with a server of its own. It can be pickled for a worker process."""

    def __init__(
        self, label: str, name: str, suites: tuple[int, ...], profile: Profile, pool_name: str
    ) -> None:
        self.label, self.name, self.suites, self.profile = label, name, suites, profile
        self.pool_name = pool_name

    @property
    def reserved(self) -> bool:
        """Whether this thread holds one of its servers."""
        return self.pool_name in _current.by_pool

    @property
    def overlaps_calls(self) -> bool:
        return _current.by_pool[self.pool_name].overlaps_calls

    def send_ahead(self, rpc: str, request: Message) -> Reply:
        return _current.by_pool[self.pool_name].send_ahead(rpc, request)

    @contextmanager
    def session(self, seed: bytes) -> Iterator[Call]:
        yield _current.by_pool[self.pool_name].call
