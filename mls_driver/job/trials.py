"""Every chosen fault against every client, on as many cores and servers as there are."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import product
from typing import TYPE_CHECKING

from mls_driver.clients.base import Client
from mls_driver.faults.catalogue import FAULTS
from mls_driver.faults.fault import Fault
from mls_driver.faults.trial import Bench, Result, Setting
from mls_driver.job.parallel import cores, map_processes, map_threads
from mls_driver.job.scheduler import IN_FLIGHT
from mls_driver.mls.suites import SUITES

if TYPE_CHECKING:
    from mls_driver.clients.server import Incident

HANDSHAKES = ("public", "private")
_FEW_CELLS = 16  # end sooner than workers could start


@dataclass(frozen=True)
class Scope:
    """Empty values leave the choice to the default."""

    suites: tuple[int, ...] = ()
    handshake: str = ""

    def settings(self, fault: Fault, client: Client) -> list[Setting]:
        """A check is the same code in every suite, so most faults take the client's first."""
        suites = [s for s in client.suites if s in SUITES and s in (self.suites or SUITES)]
        if not self.suites and not fault.every_suite:
            del suites[1:]
        asked = (self.handshake,) if self.handshake in HANDSHAKES else HANDSHAKES
        modes = [mode for mode in asked if fault.recipe.handshake in ("", mode)]
        if not fault.recipe.framed:
            del modes[1:]
        return [Setting(*pair) for pair in product(suites, modes)]


@dataclass
class Cell:
    trials: dict[Setting, Result] = field(default_factory=dict)
    skipped: str = ""  # why it has no trial, or not all of them
    down: bool = False
    incidents: "set[Incident]" = field(default_factory=set)


def _cell(bench: Bench, fault: Fault, scope: Scope) -> Cell:
    client, cell = bench.client, Cell()
    settings = scope.settings(fault, client)
    if client.absent:
        cell.skipped = f"{client.label} is optional and absent: {client.absent}"
    elif not settings and scope.handshake in HANDSHAKES and fault.recipe.handshake:
        cell.skipped = f"it takes {fault.recipe.handshake} handshakes and a shared cipher suite"
    elif not settings:
        cell.skipped = "no shared cipher suite"
    for setting in settings:
        if client.in_process:
            cell.trials[setting] = bench.run(fault, setting)
        else:
            _try_outside(bench, fault, setting, cell)
    return cell


def _try_outside(bench: Bench, fault: Fault, setting: Setting, cell: Cell) -> None:
    """A crash counts against a fault only if it happens with no other trial on that server."""
    from mls_driver.clients.remote import reserve

    for alone in (False, True):
        with reserve([bench.client], alone) as lease:
            (server,) = lease.servers.values()
            if server.down:
                cell.skipped, cell.down = f"{bench.client.label} is down: {server.down}", True
                cell.incidents.update([server.incident] if server.incident else ())
                return
            result = bench.run(fault, setting)
        cell.incidents |= lease.incidents
        # A crash on valid traffic may be the late effect of an earlier trial, so gets a second try.
        if alone or not result.broke or (result.outcome == "crashed" and not lease.shared):
            cell.trials[setting] = result
            for incident in cell.incidents if result.broke else ():
                incident.reported = True
            return


def rows(
    faults: Sequence[Fault],
    clients: Mapping[str, Client],
    scope: Scope,
    seed: int,
    jobs: int | None = None,
) -> Generator[tuple[Fault, dict[str, Cell]], None, None]:
    """Each fault in order, with its cells by label."""
    benches = {label: Bench(client, seed) for label, client in clients.items()}

    def work(task: tuple[str, str]) -> Cell:
        return _cell(benches[task[1]], FAULTS[task[0]], scope)

    tasks = list(product((fault.id for fault in faults), clients))
    if not all(client.in_process for client in clients.values()):
        cells = map_threads(work, tasks, jobs or max(IN_FLIGHT, 2 * cores()))
    elif len(tasks) > _FEW_CELLS and (workers := jobs or cores()) > 1:
        cells = map_processes(work, tasks, workers)
    else:
        cells = (work(task) for task in tasks)
    with closing(cells):
        for fault in faults:
            yield fault, {label: next(cells) for label in clients}
