"""The embedded client with rules switched off, or with a way of its own to refuse.

As a program, a server: variants.py PORT [--waive RULE]... [--on RULE crash|poison|hang|forget]
"""

import argparse
import os
import time
from contextlib import contextmanager
from random import Random

from mls_driver.builtin.service import Service
from mls_driver.clients.embedded import Embedded
from mls_driver.interface import CallError
from mls_driver.mls.environment import NO_HOOKS, Environment
from mls_driver.mls.policy import CLIENT
from mls_driver.mls.rules import RULES


class Reacting(Service):
    """`react(service, rpc, request, error)` answers in place of a refusal for the rule `on`."""

    def __init__(self, random, waived=(), on="", react=None, hooks=NO_HOOKS):
        policy = CLIENT.without(*(RULES[rule] for rule in waived))
        super().__init__(Environment(random, lambda: int(time.time()), policy, hooks))
        self.on, self.react, self.poisoned = on, react, False

    def call(self, rpc, request):
        if self.poisoned and rpc not in ("Name", "SupportedCiphersuites", "Free"):
            raise CallError("broken", "CANCELLED", "a lock is poisoned")
        try:
            return super().call(rpc, request)
        except CallError as error:
            if self.on and error.text.startswith(f"rule {self.on} "):
                return self.react(self, rpc, request, error)
            raise


class Variant(Embedded):
    def __init__(self, *waived, on="", react=None, service=Reacting, hooks=NO_HOOKS):
        super().__init__("variant")
        self._make = lambda seed: service(Random(seed).randbytes, waived, on, react, hooks)
        self.services = []

    @contextmanager
    def session(self, seed):
        self.services.append(self._make(seed))
        yield self.services[-1].call


def crash(service, rpc, request, error):
    print("\x1b[31mpanic: out of cheese", flush=True)
    os._exit(3)


def poison(service, rpc, request, error):
    service.poisoned = True
    return service.call(rpc, request)


def hang(service, rpc, request, error):
    time.sleep(3600)


def forget(service, rpc, request, error):
    service.store.free(request.state_id)
    raise error


if __name__ == "__main__":
    from mls_driver.builtin.server import start_server

    parser = argparse.ArgumentParser()
    parser.add_argument("port", type=int)
    parser.add_argument("--waive", action="append", default=[])
    parser.add_argument("--on", nargs=2, default=["", "forget"])
    args = parser.parse_args()
    service = Reacting(os.urandom, args.waive, args.on[0], globals()[args.on[1]])
    server, _ = start_server(service, "127.0.0.1", args.port)
    server.wait_for_termination()
