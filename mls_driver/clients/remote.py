"""Outside clients: their servers, and which run may use which server when."""

import math
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial

from mls_driver.clients.base import Call, Client
from mls_driver.clients.connection import (
    HAS_FILE_LOCKS,
    Connections,
    Endpoint,
    OutsideClient,
    ServerFailure,
    Usage,
    Visit,
    visiting,
)
from mls_driver.clients.incident import Cancelled, Incident
from mls_driver.clients.server import Server, Settings, Unreachable
from mls_driver.clients.spec import ClientSpec

# One lock for all servers, since a run takes those that it needs together or not at all. It
# therefore never sits on one while it waits for another, and two runs cannot deadlock.
_change = threading.Condition()


@dataclass(eq=False)
class _Stay:
    """One run's time on one server, as the other runs on it see it."""

    usage: Usage = field(default_factory=Usage)
    over: threading.Event = field(default_factory=threading.Event)


class Lease:
    """The servers that one run holds."""

    def __init__(self, alone: bool, signers: bool) -> None:
        self.alone, self.signers = alone, signers
        self.servers: dict[Pool, Server] = {}
        self.stays: dict[Pool, _Stay] = {}
        self.company: list[tuple[Pool, _Stay]] = []  # the other runs on them meanwhile
        self.incidents: set[Incident] = set()  # those that broke one of its calls
        self.met_first = False  # one of those began with its own call

    @property
    def shared(self) -> bool:
        """Whether a crash may have come from a call other than the one that met it."""
        return bool(self.company) or any(s.usage.broke_among_calls for s in self.stays.values())

    @property
    def endpoints(self) -> dict[str, Endpoint]:
        servers = self.servers.items()
        return {pool.name: replace(server.endpoint, alone=self.alone) for pool, server in servers}

    def report(self, pool_name: str, failure: ServerFailure) -> ServerFailure:
        (server,) = (server for pool, server in self.servers.items() if pool.name == pool_name)
        with server.failing:
            is_first = server.incident is None
            failure = server.failed(failure)
            if failure.broke and server.incident:
                self.incidents.add(server.incident)
                self.met_first |= is_first
        return failure

    def note_usage(self, usages: Mapping[str, Usage]) -> None:
        """What the run did, by the name of the pool."""
        for pool, server in self.servers.items():
            usage = self.stays[pool].usage = usages[pool.name]
            server.working_suite = usage.working_suite or server.working_suite

    @contextmanager
    def visit(self) -> Iterator[None]:
        """Let this thread's sessions call the servers."""
        visits = {
            pool.name: Visit(
                pool.connections.to(server.endpoint), partial(self.report, pool.name), self.alone
            )
            for pool, server in self.servers.items()
        }
        with visiting(visits):
            yield
        self.note_usage({name: visit.usage for name, visit in visits.items()})

    def reuser(self) -> str:
        """The client, if any, that gave one id to this run and another. Waits for those runs."""
        for pool, other in self.company:
            other.over.wait()
            if self.stays[pool].usage.ids.collides_with(other.usage.ids):
                return pool.first.spec.label
        return ""


class Pool:
    """The server at one address, or the copies of one launched server."""

    def __init__(self, name: str, spec: ClientSpec, settings: Settings) -> None:
        self.name = name
        self.connections = Connections()  # of this process
        self.first = Server(spec, settings)
        self._all = [self.first]
        self._users: dict[Server, list[Lease]] = {self.first: []}
        self._examining: set[Server] = set()
        self.limit = settings.copies if spec.launch else 1
        self._next_copy = 0.0
        self._interval = 0.0
        self.waiting_alone = 0

    def start(self) -> None:
        began = time.monotonic()
        self.first.start()
        # A copy pays only in a job that lasts well beyond the time that it takes to start.
        self._interval = max(1.0, 2 * (time.monotonic() - began))
        self._next_copy = time.monotonic() + self._interval

    def close(self) -> None:
        with _change:
            self.limit = 0
        self.connections.close()
        for server in self._all:
            server.close()

    @property
    def runs_at_once(self) -> float:
        return math.inf if self.first.profile.concurrent_runs else self.limit

    @property
    def serves_processes(self) -> bool:
        """Whether runs in several processes can keep to its profile."""
        profile = self.first.profile
        return HAS_FILE_LOCKS or profile.concurrent_calls or not profile.concurrent_runs

    @property
    def down(self) -> str:
        return self.first.down if all(server.down for server in self._users) else ""

    def offer(self, lease: Lease) -> Server | None:
        """The least busy server that can take a run now."""
        if self.down:
            return self.first  # its calls fail at once
        for server, users in self._users.items():
            if server.suspect and not users and server not in self._examining:
                self._examining.add(server)
                threading.Thread(target=self._examine, args=[server], daemon=True).start()
        if self.waiting_alone and not lease.alone:
            return None
        if all(self._users.values()):
            self._grow()
        fit = [server for server in self._users if self._has_room(server, lease)]
        return min(fit, key=lambda server: len(self._users[server]), default=None)

    def enter(self, server: Server, lease: Lease) -> None:
        lease.servers[self] = server
        stay = lease.stays[self] = _Stay()
        for other in self._users[server]:
            other.company.append((self, stay))
            lease.company.append((self, other.stays[self]))
        self._users[server].append(lease)

    def leave(self, lease: Lease) -> None:
        self._users[lease.servers[self]].remove(lease)
        lease.stays[self].over.set()

    def _has_room(self, server: Server, lease: Lease) -> bool:
        if server.suspect or server.down or server in self._examining:
            return False
        users, profile = self._users[server], server.profile
        if lease.signers and not profile.concurrent_signers and any(u.signers for u in users):
            return False
        return not users or (profile.concurrent_runs and not lease.alone and not users[0].alone)

    def _examine(self, server: Server) -> None:
        server.examine()
        with _change:
            self._examining.remove(server)
            _change.notify_all()

    def _grow(self) -> None:
        if len(self._all) < self.limit and time.monotonic() >= self._next_copy:
            self._next_copy = time.monotonic() + self._interval
            copy = Server(self.first.spec, self.first.settings)
            self._all.append(copy)
            threading.Thread(target=self._start_copy, args=[copy], daemon=True).start()

    def _start_copy(self, copy: Server) -> None:
        # Some commands cannot run twice at once. The first copy then does all the work.
        with suppress(Unreachable):
            copy.start()
            with _change:
                self._users = {**self._users, copy: []}
                _change.notify_all()
                return
        copy.close()


class Remote(OutsideClient):
    """An outside client in the process that owns its servers."""

    def __init__(self, label: str, pool: Pool) -> None:
        server = pool.first
        super().__init__(label, server.name, server.suites, server.profile, pool.name)
        self.pool = pool

    def for_worker(self) -> OutsideClient:
        return OutsideClient(self.label, self.name, self.suites, self.profile, self.pool_name)

    @contextmanager
    def session(self, seed: bytes) -> Iterator[Call]:
        """Outside a job, it reserves a server for itself."""
        with ExitStack() as stack:
            if not self.reserved:
                lease = stack.enter_context(reserve([self]))
                stack.enter_context(lease.visit())
            yield stack.enter_context(super().session(seed))


@contextmanager
def reserve(
    clients: Iterable[Client],
    alone: bool = False,
    signers: bool = False,
    cancel: threading.Event | None = None,
) -> Iterator[Lease]:
    """Hold a server of each outside client, waiting for as long as their profiles require.

    With `alone`, no other run uses those servers meanwhile. `signers` says that the run makes
    external signers, of which some servers keep one for all their callers.
    """
    lease = Lease(alone, signers)
    pools = list({client.pool for client in clients if isinstance(client, Remote)})
    _take(pools, lease, cancel)
    try:
        yield lease
    finally:
        with _change:
            for pool in pools:
                pool.leave(lease)
            _change.notify_all()


def _take(pools: Sequence[Pool], lease: Lease, cancel: threading.Event | None) -> None:
    with _change:
        for pool in pools:
            pool.waiting_alone += lease.alone
        try:
            while True:
                if cancel and cancel.is_set():
                    raise Cancelled
                if all(offers := [pool.offer(lease) for pool in pools]):
                    break
                _change.wait(0.25)  # it may meanwhile become time for a copy
        finally:
            for pool in pools:
                pool.waiting_alone -= lease.alone
        for pool, server in zip(pools, filter(None, offers), strict=True):
            pool.enter(server, lease)


def connect(specs: Sequence[ClientSpec], settings: Settings) -> dict[str, Pool]:
    """A pool for each label, not yet started. Labels on one address share theirs."""
    by_place: dict[str, Pool] = {}
    pools = {}
    for spec in specs:
        place = spec.label if spec.launch else spec.address().replace("localhost:", "127.0.0.1:")
        if place not in by_place:
            by_place[place] = Pool(place, spec, settings)
        pools[spec.label] = by_place[place]
    return pools


def start_all(pools: Iterable[Pool]) -> dict[Pool, Unreachable]:
    """Start the pools side by side, and return the trouble of those that did not come up."""
    trouble = {}

    def start(pool: Pool) -> None:
        try:
            pool.start()
        except Unreachable as error:
            trouble[pool] = error

    threads = [threading.Thread(target=start, args=[pool], daemon=True) for pool in set(pools)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return trouble
