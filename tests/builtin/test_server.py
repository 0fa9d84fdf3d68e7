import signal
import socket
import subprocess

import pytest

from mls_driver.builtin.server import start_server
from mls_driver.builtin.service import Service
from tests.driving import DRIVER, records
from tests.groups import environment


@pytest.fixture
def served():
    service = Service(environment())
    server, port = start_server(service, "127.0.0.1", 0)
    yield service, port
    server.stop(None).wait()


def test_concurrent_runs_pass_and_leave_nothing_behind(cli, served):
    service, port = served
    patterns = ["basic/*", "resumption/*", "external/signer*", "races/*", "welcomes/*"]
    scripts = [word for pattern in patterns for word in ("--script", pattern)]
    done = cli("run", "--client", f"127.0.0.1:{port}", "--suite", 1, "--jobs", 16, *scripts)
    assert done.returncode == 0, done.stderr
    assert {result["verdict"] for result in records(done.stdout, "result")} == {"pass"}
    assert len(service.store) == 0


def test_a_port_in_use_is_a_clear_error(cli, served):
    done = cli("serve", "--port", served[1])
    assert done.returncode == 2
    assert f"cannot listen on 127.0.0.1:{served[1]}" in done.stderr


def test_serve_listens_on_loopback_and_stops_on_a_signal():
    with subprocess.Popen([*DRIVER, "serve", "--port", "0"], stderr=subprocess.PIPE) as server:
        host, port = server.stderr.readline().decode().split()[-1].split(":")
        assert host == "127.0.0.1"
        socket.create_connection((host, int(port))).close()
        server.send_signal(signal.SIGTERM)
        assert server.wait(30) == 0
