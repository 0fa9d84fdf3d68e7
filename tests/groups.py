"""Real MLS groups for tests, and single runs of the interpreter."""

from contextlib import contextmanager
from random import Random

import pytest

from mls_driver.clients.embedded import Embedded
from mls_driver.mls import joining
from mls_driver.mls.environment import Environment
from mls_driver.mls.leaves import new_key_package
from mls_driver.mls.messages import Add
from mls_driver.mls.policy import Violation
from mls_driver.mls.suites import ALL_SUITES
from mls_driver.run.case import Options, Run
from mls_driver.run.interpreter import execute
from mls_driver.script.load import load_document


def environment(seed=0, **options):
    return Environment(Random(seed).randbytes, **options)


def make_group(size, suite=1, encrypt=False):
    """Each member's Group, by leaf index."""
    env, suite = environment(suites=ALL_SUITES), ALL_SUITES[suite]
    creator = joining.create_group(env, suite, b"group", b"m0", encrypt)
    packages = [new_key_package(env, suite, b"m%d" % i) for i in range(1, size)]
    made = creator.commit(creator.inline(*(Add(own.key_package) for own in packages)))
    return [made.merged, *(joining.join(env, own, made.welcome, b"", encrypt) for own in packages)]


def broken_rule(operation, *args):
    """The rule for which the operation refuses these arguments."""
    with pytest.raises(Violation) as caught:
        operation(*args)
    return caught.value.rule


class Altered(Embedded):
    """The embedded client behind a faulty server: `alter(rpc, request, call)` gives each reply."""

    def __init__(self, label, alter, hooks=None, profile=None):
        super().__init__(label, hooks)
        self.alter, self.profile = alter, profile or self.profile

    @contextmanager
    def session(self, seed):
        with super().session(seed) as call:
            yield lambda rpc, request: self.alter(rpc, request, call)


def keyless(rpc, request, call):
    """A server that returns no private keys, so that the referee can open nothing."""
    response = call(rpc, request)
    if hasattr(response, "init_priv"):
        response.init_priv = response.encryption_priv = response.signature_priv = b""
    return response


def play(steps, others=None, default=None, handshake="public", suite=1, **options):
    """The step records and the result of one run. `others` maps actors to their clients."""
    (script,) = load_document({"scripts": {"test": steps}}, "test").scripts
    default = default or Embedded("builtin")
    cast = {actor: (others or {}).get(actor, default) for actor in script.actors}
    run = Run(0, script, suite, handshake, {actor: client.label for actor, client in cast.items()})
    clients = {client.label: client for client in cast.values()}
    _, *records, result = execute(run, clients, Options(1, **options))
    return records, result
