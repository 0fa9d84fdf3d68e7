"""Outside clients: their servers, and which run may use which server when."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from mls_driver.clients.base import Call, Client
from mls_driver.clients.server import Incident, Server, Settings, Unreachable
from mls_driver.clients.spec import ClientSpec
from mls_driver.interface import CallError

# One lock for all servers, since a run takes those that it needs together or not at all. It
# therefore never sits on one while it waits for another, and two runs cannot deadlock.
_change = threading.Condition()
_thread = threading.local()


@dataclass(eq=False)
class Lease:
    """The servers that one run holds."""

    alone: bool
    servers: "dict[Pool, Server]" = field(default_factory=dict)
    shared: bool = False  # another run used one of them meanwhile
    collided: bool = False  # one of them gave out an id that was in use
    incidents: set[Incident] = field(default_factory=set)  # those that broke one of its calls


class Pool:
    """The server at one address, or the copies of one launched server."""

    def __init__(self, spec: ClientSpec, settings: Settings) -> None:
        self.first = Server(spec, settings)
        self._all = [self.first]
        self._users: dict[Server, list[Lease]] = {self.first: []}
        self._examining: set[Server] = set()
        self._limit = settings.copies if spec.launch else 1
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
            self._limit = 0
        for server in self._all:
            server.close()

    @property
    def down(self) -> str:
        return self.first.down if all(server.down for server in self._users) else ""

    def offer(self, alone: bool) -> Server | None:
        """The least busy server that can take a run now."""
        if self.down:
            return self.first  # its calls fail at once
        for server, users in self._users.items():
            if server.suspect and not users and server not in self._examining:
                self._examining.add(server)
                threading.Thread(target=self._examine, args=[server], daemon=True).start()
        if self.waiting_alone and not alone:
            return None
        if all(self._users.values()):
            self._grow()
        fit = [server for server in self._users if self._has_room(server, alone)]
        return min(fit, key=lambda server: len(self._users[server]), default=None)

    def enter(self, server: Server, lease: Lease) -> None:
        users = self._users[server]
        users.append(lease)
        if len(users) > 1:
            for user in users:
                user.shared = True

    def leave(self, server: Server, lease: Lease) -> None:
        self._users[server].remove(lease)

    def _has_room(self, server: Server, alone: bool) -> bool:
        if server.suspect or server.down or server in self._examining:
            return False
        users = self._users[server]
        return not users or (server.profile.concurrent_runs and not alone and not users[0].alone)

    def _examine(self, server: Server) -> None:
        server.examine()
        with _change:
            self._examining.remove(server)
            _change.notify_all()

    def _grow(self) -> None:
        if len(self._all) < self._limit and time.monotonic() >= self._next_copy:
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


class Remote(Client):
    def __init__(self, label: str, pool: Pool) -> None:
        self.label, self.pool = label, pool
        self.name, self.suites = pool.first.name, pool.first.suites
        self.profile = pool.first.profile

    @contextmanager
    def session(self, seed: bytes) -> Iterator[Call]:
        with reserve([self]) as lease:
            server = lease.servers[self.pool]

            def collide() -> None:
                lease.collided = True

            def call(rpc: str, request: Any) -> Any:
                if rpc == "Free":
                    server.ids.free(request.state_id)
                try:
                    response = server.call(rpc, request)
                except CallError as error:
                    if error.kind == "broken" and server.incident:
                        lease.incidents.add(server.incident)
                    raise
                server.ids.note(collide, request, response)
                return response

            try:
                yield call
            finally:
                server.ids.leave(collide)


@contextmanager
def reserve(clients: Iterable[Client], alone: bool = False) -> Iterator[Lease]:
    """Hold a server of each outside client for this thread, whose sessions then use it.

    With `alone`, no other run uses those servers meanwhile, whatever their profiles allow.
    """
    outer: Lease | None = getattr(_thread, "lease", None)
    lease = _thread.lease = outer or Lease(alone)
    pools = list({c.pool for c in clients if isinstance(c, Remote)} - lease.servers.keys())
    try:
        if pools:
            _take(pools, lease)
        yield lease
    finally:
        _thread.lease = outer
        if pools:
            _give_back(pools, lease)


def _take(pools: Sequence[Pool], lease: Lease) -> None:
    with _change:
        for pool in pools:
            pool.waiting_alone += lease.alone
        try:
            while not all(offers := [pool.offer(lease.alone) for pool in pools]):
                _change.wait(0.5)  # it may meanwhile become time for a copy
        finally:
            for pool in pools:
                pool.waiting_alone -= lease.alone
        for pool, server in zip(pools, filter(None, offers), strict=True):
            pool.enter(server, lease)
            lease.servers[pool] = server


def _give_back(pools: Sequence[Pool], lease: Lease) -> None:
    with _change:
        for pool in pools:
            if server := lease.servers.pop(pool, None):
                pool.leave(server, lease)
        _change.notify_all()


def connect(specs: Sequence[ClientSpec], settings: Settings) -> dict[str, Pool]:
    """A pool for each label, not yet started. Labels on one address share theirs."""
    by_place: dict[str, Pool] = {}
    pools = {}
    for spec in specs:
        place = spec.label if spec.launch else spec.address().replace("localhost:", "127.0.0.1:")
        if place not in by_place:
            by_place[place] = Pool(spec, settings)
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
