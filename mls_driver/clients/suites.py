"""Which clients can share a group on a suite, when they may mean different things by a number."""

from collections.abc import Collection, Iterable

from mls_driver.clients.base import Client
from mls_driver.clients.profiles import OURS
from mls_driver.mls.numbering import Numbering
from mls_driver.mls.suites import SUITES, CipherSuite


def default_suites(clients: Iterable[Client]) -> set[int]:
    """Those that a job runs unless it names some. Of ours, embedded or served, they are 1 to 7."""
    return {
        number
        for client in clients
        for number in client.suites
        if number in SUITES or client.profile.id != OURS
    }


def all_suites(clients: Iterable[Client]) -> set[int]:
    """Those that a job may name."""
    return {number for client in clients for number in (*client.suites, *client.numbering)}


def pools(clients: Collection[Client], number: int) -> list[list[str]]:
    """The labels of the clients that have this suite, in one list for each of its meanings.

    The embedded client adopts any meaning that a profile gives, and so may be in several. The
    clients whose number no profile explains meet only each other.
    """
    meanings = [_meaning(clients, number)]
    meanings += [client.numbering.get(number) for client in _offering(clients, number)]

    def plays(client: Client, meaning: CipherSuite | None) -> bool:
        if client.in_process and number not in SUITES:
            return meaning is not None
        return number in client.suites and client.numbering.get(number) is meaning

    found = ([c.label for c in clients if plays(c, meaning)] for meaning in dict.fromkeys(meanings))
    return [pool for pool in found if pool]


def shared_suites(clients: Collection[Client], asked: Collection[int] | None = None) -> list[int]:
    """Those on which all of these clients can share a group, of the default ones or of `asked`."""
    numbers = sorted(default_suites(clients) if asked is None else asked)
    return [n for n in numbers if any(len(pool) == len(clients) for pool in pools(clients, n))]


def shared_numbering(clients: Collection[Client]) -> Numbering:
    """Suites 1 to 7, and each other that all of these clients have under one number."""
    first, *others = [client.numbering for client in clients] or [SUITES]
    shared = {n: suite for n, suite in first.items() if all(o.get(n) is suite for o in others)}
    return SUITES | shared


def numbering_for(playing: Collection[Client], number: int, job: Collection[Client]) -> Numbering:
    """The suites that a run on this number may use, which the embedded client has to adopt."""
    outside = [client for client in playing if not client.in_process]
    if not outside:
        meaning = _meaning(job, number)
        return SUITES | {number: meaning} if meaning else SUITES
    shared = shared_numbering(outside)
    if sum(all(n in client.suites for client in outside) for n in SUITES) < 2:
        return shared  # a ReInit that changes the suite may have to leave those of RFC 9420
    return {n: suite for n, suite in shared.items() if n in SUITES or n == number}


def _offering(clients: Iterable[Client], number: int) -> list[Client]:
    return [client for client in clients if not client.in_process and number in client.suites]


def _meaning(clients: Collection[Client], number: int) -> CipherSuite | None:
    """To the embedded client alone: that of the first client that has one, outside ones first."""
    ordered = sorted(clients, key=lambda client: client.in_process)
    return next((c.numbering[number] for c in ordered if number in c.numbering), None)
