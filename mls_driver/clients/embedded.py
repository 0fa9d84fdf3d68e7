"""The embedded client, called in this process."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random

from mls_driver.builtin.service import NAME, Service
from mls_driver.clients.base import Call, Client
from mls_driver.clients.profiles import Profiles
from mls_driver.mls.environment import NO_HOOKS, Environment, Hooks
from mls_driver.mls.suites import SUITES


class Embedded(Client):
    """With `hooks`, it has a planted bug."""

    in_process = True
    suites = tuple(SUITES)

    def __init__(self, label: str, hooks: Hooks | None = None, name: str = NAME) -> None:
        self.label = label
        self.name = name
        self.hooks = hooks or NO_HOOKS
        self.profile = Profiles().for_name(NAME)

    @contextmanager
    def session(self, seed: bytes) -> Iterator[Call]:
        """Each run gets a service of its own, so its bytes depend on nothing but `seed`."""
        env = Environment(Random(seed).randbytes, lambda: int(time.time()), hooks=self.hooks)
        yield Service(env, self.name).call
