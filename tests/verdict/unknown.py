"""A changed server as a client, and the scripts that show the changes."""

from contextlib import contextmanager
from functools import cache
from random import Random

from mls_driver.clients.base import Client
from mls_driver.clients.profiles import Profiles
from mls_driver.mls.suites import SUITES
from mls_driver.script.load import load_document, load_library
from tests.verdict.servers import Changed

GROUP = {"action": "createGroup", "actor": "a", "members": ["b"]}
SEND = {"action": "protect", "actor": "a", "plaintext": "once"}
READ = {"action": "unprotect", "actor": "b", "ciphertext": 1}
INFO = {"action": "groupInfo", "actor": "a"}
OWN_SCRIPTS = {
    "refused_then_commit": [
        *(GROUP, SEND, READ, READ | {"expect": "refuse"}),
        {"action": "fullCommit", "actor": "b", "members": ["a"]},
    ],
    "info_twice": [GROUP, INFO, {"action": "fullCommit", "actor": "a", "members": ["b"]}, INFO],
    "send_while_pending": [GROUP, {"action": "commit", "actor": "a"}, SEND],
}


class Unknown(Client):
    """An outside client that no profile knows, without the socket."""

    label, suites = "x", tuple(SUITES)

    def __init__(self, change):
        self.change, self.profile = change, Profiles().for_name("Nobody's MLS")

    @contextmanager
    def session(self, seed):
        yield Changed(self.change, Random(seed).randbytes).call


@cache
def scripts():
    bundled = {f"{s.config}/{s.name}": s for file in load_library() for s in file.scripts}
    own = load_document({"scripts": OWN_SCRIPTS}, "own").scripts
    return bundled | {script.name: script for script in own}
