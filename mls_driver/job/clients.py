"""From the client options to live clients, and back to no child process."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from mls_driver.clients.base import Absent, Client
from mls_driver.clients.profiles import Profiles
from mls_driver.clients.spec import BUILTIN, DEFAULT_TIMEOUT, ClientSpec
from mls_driver.errors import InputError
from mls_driver.job.signals import uninterrupted
from mls_driver.job.workers import cores
from mls_driver.script.values import suggest

MAX_COPIES = 4


@dataclass(frozen=True)
class ClientSetup:
    """The clients as the user names them, and how to treat their servers."""

    clients: Sequence[str] = ()
    launches: Sequence[str] = ()
    optional: Sequence[str] = ()
    profiles: Sequence[Path] = ()
    timeout: float = DEFAULT_TIMEOUT
    connect_timeout: float | None = None
    copies: int | None = None
    logs: Path | None = None

    @property
    def named(self) -> bool:
        return bool(self.clients or self.launches)

    def specs(self, default: Sequence[str] = (BUILTIN,)) -> list[ClientSpec]:
        """The clients that the command line names, or else `default`."""
        specs: dict[str, ClientSpec] = {}
        for text in self.clients if self.named else default:
            label, given, spec = text.rpartition("=")
            _add(specs, ClientSpec(label if given else _unused(spec, specs), spec))
        for text in self.launches:
            label, _, command = text.partition("=")
            if not command or " " in label:
                raise InputError(f"--launch {text!r}: expected LABEL='COMMAND {{port}}'")
            _add(specs, ClientSpec(label, launch=command))
        if self.named and (unknown := set(self.optional) - specs.keys()):
            raise InputError(f"--optional {min(unknown)}: the clients are {', '.join(specs)}")
        return [replace(spec, optional=spec.label in self.optional) for spec in specs.values()]

    @contextmanager
    def open(self, specs: Sequence[ClientSpec]) -> Iterator[dict[str, Client]]:
        """The clients by label, in the order given. Raises InputError if one cannot be reached."""
        profiles = Profiles(self.profiles)
        clients = {spec.label: embedded(spec) for spec in specs if spec.builtin}
        with ExitStack() as stack:
            if outside := [spec for spec in specs if not spec.builtin]:
                clients |= stack.enter_context(self._connect(outside, profiles))
            yield {spec.label: clients[spec.label] for spec in specs}

    @contextmanager
    def _connect(
        self, specs: Sequence[ClientSpec], profiles: Profiles
    ) -> Iterator[dict[str, Client]]:
        from mls_driver.clients.remote import Remote, connect, start_all
        from mls_driver.clients.server import Settings

        if self.logs:
            self.logs.mkdir(parents=True, exist_ok=True)
        copies = self.copies or min(cores(), MAX_COPIES)
        folder = tempfile.TemporaryDirectory(prefix="mls-driver-", ignore_cleanup_errors=True)
        settings = Settings(
            profiles, folder.name, self.timeout, self.connect_timeout, self.logs, copies
        )
        pools = connect(specs, settings)
        try:
            trouble = start_all(pools.values())
            clients: dict[str, Client] = {}
            problems = []
            for spec in specs:
                pool = pools[spec.label]
                if pool not in trouble:
                    clients[spec.label] = Remote(spec.label, pool)
                    continue
                cause, *log = trouble[pool].args
                clients[spec.label] = Absent(spec.label, cause)
                if not spec.optional:
                    where = f" at {spec.spec}" if spec.spec not in ("", spec.label) else ""
                    problems += [f"client {spec.label}{where}: {cause}", *(f"  | {x}" for x in log)]
            if problems:
                raise InputError(*problems)
            yield clients
        finally:
            with uninterrupted():
                for pool in pools.values():
                    pool.close()
                folder.cleanup()


def bug_list() -> list[str]:
    """A line for each planted bug."""
    from mls_driver.faults.planted import BUGS

    width = max(map(len, BUGS))
    return [
        f"{BUILTIN}:{name:{width}}  {bug.summary} (section {bug.section})"
        for name, bug in BUGS.items()
    ]


def embedded(spec: ClientSpec) -> Client:
    from mls_driver.clients.embedded import Embedded

    if spec.spec == BUILTIN:
        return Embedded(spec.label)

    from mls_driver.faults.planted import BUGS

    name = spec.spec.partition(":")[2]
    if name not in BUGS:
        hint = suggest(name, BUGS, listed=False)
        raise InputError(f"client {spec.spec}: no such planted bug{hint}", *bug_list())
    return Embedded(spec.label, hooks=BUGS[name].hooks(), name=spec.spec)


def _unused(label: str, taken: dict[str, ClientSpec]) -> str:
    candidates = [label, *(f"{label}-{n}" for n in range(2, len(taken) + 2))]
    return next(candidate for candidate in candidates if candidate not in taken)


def _add(specs: dict[str, ClientSpec], spec: ClientSpec) -> None:
    if spec.label in specs:
        raise InputError(f"two clients have the label {spec.label}")
    specs[spec.label] = spec
