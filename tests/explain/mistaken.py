"""The embedded client with one error planted below MLS, in its cipher suite.

These share nothing with the mistakes that the referee tries out, so a match is not by construction.
"""

from contextlib import contextmanager
from random import Random

from mls_driver.builtin.service import Service
from mls_driver.clients.embedded import Embedded
from mls_driver.mls.environment import NO_HOOKS, Environment
from mls_driver.mls.suites import ALL_SUITES, CipherSuite


class Mistaken(Embedded):
    """Each keyword names a method of the suite, and gets the right method before its arguments."""

    def __init__(self, hooks=NO_HOOKS, **methods):
        super().__init__("mine", hooks)
        self.mistaken = {
            number: CipherSuite(number, suite.parts) for number, suite in ALL_SUITES.items()
        }
        for suite in self.mistaken.values():
            for name, wrong in methods.items():
                setattr(suite, name, _bound(wrong, getattr(suite, name)))

    @contextmanager
    def session(self, seed):
        env = Environment(Random(seed).randbytes, hooks=self.hooks, suites=self.mistaken)
        yield Service(env, self.name).call


def _bound(wrong, right):
    return lambda *arguments: wrong(right, *arguments)


def spoiled(data):
    return bytes([data[0] ^ 0x10]) + data[1:]


def misspelling(label, wrong):
    def expand(right, secret, used, context, length):
        return right(secret, wrong if used == label else used, context, length)

    return Mistaken(expand_with_label=expand)


def spoiling(label):
    """An error that no list of likely mistakes can hold."""

    def expand(right, secret, used, context, length):
        output = right(secret, used, context, length)
        return spoiled(output) if used == label else output

    return Mistaken(expand_with_label=expand)


def spoiling_hash(applies):
    return Mistaken(hash=lambda right, data: spoiled(right(data)) if applies(data) else right(data))
