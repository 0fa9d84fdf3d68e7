"""Real connections to real server processes, below the level of a run."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from mls_driver.clients.remote import reserve
from mls_driver.errors import InputError
from mls_driver.interface import CallError, pb
from mls_driver.job.clients import ClientSetup
from tests.driving import launch, unruly, wait_until


@contextmanager
def reach(*specs, launches=(), connect_timeout=60, copies=1):
    setup = ClientSetup(specs, launches, (), (), 30, connect_timeout, copies, None)
    with setup.open(setup.specs()) as clients:
        yield clients


def key_package(call, identity):
    return call("CreateKeyPackage", pb.CreateKeyPackageRequest(cipher_suite=1, identity=identity))


@pytest.fixture(scope="module")
def address():
    with unruly("--name", "unheard of") as (address, _):
        yield address


@pytest.mark.parametrize(
    ("identity", "kind", "text"),
    [
        (b"refuse", "refused", "no, thank you"),
        (b"lacking", "unsupported", "not written yet"),
        (b"garbage", "broken", "not a CreateKeyPackageResponse"),
        (b"huge", "oversized", "limit of 64 MiB"),
        (b"reset", "broken", ""),
        (b"raise", "broken", "uncaught"),
    ],
)
def test_only_the_servers_own_decision_is_a_refusal(address, identity, kind, text):
    with reach(f"a={address}") as clients:
        with clients["a"].session(b"") as call, pytest.raises(CallError) as caught:
            key_package(call, identity)
        assert caught.value.kind == kind
        assert text in caught.value.text
        with clients["a"].session(b"") as call:
            assert key_package(call, b"bob").key_package


def test_a_proxy_in_the_environment_is_not_used_for_loopback(address, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_grpc_proxy", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        with reach(f"a={address}", connect_timeout=20) as clients:
            assert clients["a"].name == "unheard of"


def test_two_labels_on_one_address_share_the_turn(address):
    other = address.replace("127.0.0.1", "localhost")
    with reach(f"a={address}", f"b={other}") as clients:
        entered = threading.Event()

        def second_run():
            with clients["b"].session(b""):
                entered.set()

        with ThreadPoolExecutor(1) as pool:
            with clients["a"].session(b""), clients["b"].session(b"") as call:
                pool.submit(second_run)
                assert key_package(call, b"dawdle").key_package
                assert not entered.is_set()
            assert entered.wait(30)


def test_a_run_alone_waits_for_the_others_and_keeps_them_out():
    with unruly() as (address, _), reach(f"a={address}") as clients:

        def run(number):
            with reserve(clients.values(), alone=number % 4 == 3) as lease, lease.visit():
                with clients["a"].session(b"") as call:
                    key_package(call, b"dawdle")
                return lease

        with ThreadPoolExecutor(8) as pool:
            leases = list(pool.map(run, range(8)))
    assert not any(lease.shared for lease in leases if lease.alone)
    assert any(lease.shared for lease in leases)


def test_a_server_restarted_behind_our_back_is_not_taken_to_refuse():
    with (
        unruly() as (address, first),
        reach(f"a={address}") as clients,
        clients["a"].session(b"") as call,
    ):
        request = pb.CreateGroupRequest(group_id=b"g", cipher_suite=1, identity=b"alice")
        state = call("CreateGroup", request).state_id
        first.kill()
        first.wait()
        with unruly(port=address.split(":")[1]), reach(address):
            with pytest.raises(CallError) as caught:
                call("StateAuth", pb.StateAuthRequest(state_id=state))
            assert caught.value.kind == "broken"


def test_a_busy_launched_server_gets_a_copy():
    with reach(launches=launch("a", "--name", "unheard of")[1:], copies=2) as clients:
        pool = clients["a"].pool
        with reserve(clients.values()) as first, ThreadPoolExecutor(1) as threads:

            def second_run():
                with reserve(clients.values()) as lease:
                    return lease.servers[pool]

            second = threads.submit(second_run)
            wait_until(second.done)
            assert second.result() is not first.servers[pool]


def test_something_that_is_not_grpc_is_refused_at_the_start():
    class Quiet(BaseHTTPRequestHandler):
        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Quiet) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        spec = f"web=127.0.0.1:{server.server_port}"
        with pytest.raises(InputError, match="client web at"), reach(spec, connect_timeout=0.5):
            pass
        server.shutdown()
