"""The embedded client with only some RPCs: `partial_server.py PORT RPC...`."""

import os
import sys
import time

from mls_driver.builtin.server import start_server
from mls_driver.builtin.service import Service
from mls_driver.interface import CallError
from mls_driver.mls.environment import Environment


class Partial(Service):
    def call(self, rpc, request):
        if rpc not in sys.argv[2:]:
            raise CallError("unsupported", "UNIMPLEMENTED", "not written yet")
        return super().call(rpc, request)


env = Environment(os.urandom, lambda: int(time.time()), dated=True)
server, _ = start_server(Partial(env, "new"), "127.0.0.1", int(sys.argv[1]))
server.wait_for_termination()
