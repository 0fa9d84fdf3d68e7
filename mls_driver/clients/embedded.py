"""The embedded client, called in this process."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from random import Random

from mls_driver.builtin.choices import hooks_for
from mls_driver.builtin.service import NAME, Service
from mls_driver.clients.base import Call, Client
from mls_driver.clients.profiles import Profiles
from mls_driver.mls.environment import NO_HOOKS, Environment, Hooks
from mls_driver.mls.numbering import Numbering
from mls_driver.mls.suites import ALL_SUITES, SUITES

PARTNER = "(embedded)"  # its label in a rerun or a probe, which no user can give


class Embedded(Client):
    """With `hooks`, it has a planted bug."""

    in_process = True
    suites = tuple(SUITES)  # it has the others of its numbering only when a job names them

    def __init__(self, label: str, hooks: Hooks | None = None, name: str = NAME) -> None:
        self.label = label
        self.name = name
        self.hooks = hooks or NO_HOOKS
        self.profile = Profiles().for_name(NAME)
        self._dated = False
        self._numbering: Numbering = ALL_SUITES

    @property
    def trusted(self) -> bool:
        return type(self) is Embedded and self.hooks is NO_HOOKS

    @property
    def numbering(self) -> Numbering:
        return self._numbering

    def adopting(self, numbering: Numbering) -> Client:
        fitted = copy(self)
        fitted._numbering = numbering
        fitted.suites = (*self.suites, *(number for number in numbering if number not in SUITES))
        return fitted

    def among(self, clients: Sequence[Client]) -> Client:
        """An outside client may have a maximum lifetime, and no run with one repeats its bytes."""
        if all(client.in_process for client in clients):
            return self
        fitted = copy(self)
        fitted._dated = True
        return fitted

    def choosing(self, choices: frozenset[str]) -> Client:
        return Embedded(self.label, hooks_for(choices)) if choices and self.trusted else self

    @contextmanager
    def session(self, seed: bytes) -> Iterator[Call]:
        """Each run gets a service of its own, so its bytes depend on nothing but `seed`."""
        random = Random(seed).randbytes
        env = Environment(
            random,
            lambda: int(time.time()),
            hooks=self.hooks,
            dated=self._dated,
            suites=self._numbering,
        )
        yield Service(env, self.name).call
