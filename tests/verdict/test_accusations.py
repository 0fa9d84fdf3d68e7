"""Cases in which a client was once blamed for what is not its fault, or excused for what is."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import grpc
import pytest

from mls_driver.builtin.service import Service
from mls_driver.clients.embedded import Embedded
from mls_driver.clients.profiles import Profiles
from mls_driver.faults.planted import BUGS
from mls_driver.interface import RPCS, SERVICE, CallError
from mls_driver.mls.environment import Environment
from mls_driver.run.case import Options, Run
from mls_driver.run.interpreter import execute
from tests.driving import ONE_CELL, records
from tests.groups import play
from tests.verdict.servers import BROKEN, LAWFUL, Change
from tests.verdict.unknown import Unknown, scripts

GROUP = {"action": "createGroup", "actor": "a", "members": ["b"]}


@contextmanager
def serving(before_call):
    """The embedded client behind gRPC's default limits. `before_call` may abort a call."""
    service = Service(Environment(os.urandom), "Nobody's MLS")

    def handler(rpc):
        def handle(request, context):
            before_call(rpc.name, request, context)
            try:
                return service.call(rpc.name, request).SerializeToString()
            except CallError as error:
                context.abort(grpc.StatusCode[error.code], error.text)

        return grpc.unary_unary_rpc_method_handler(handle, rpc.request.FromString)

    handlers = {name: handler(rpc) for name, rpc in RPCS.items()}
    options = [("grpc.max_receive_message_length", getattr(before_call, "limit", 4 << 20))]
    generic = [grpc.method_handlers_generic_handler(SERVICE, handlers)]
    server = grpc.server(ThreadPoolExecutor(1), generic, options=options)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"x=127.0.0.1:{port}"
    finally:
        server.stop(0)


def like_tonic(rpc, request, context):
    if request.ByteSize() > 4 << 20:
        context.abort(grpc.StatusCode.OUT_OF_RANGE, "Error, decoded message length too large")


like_tonic.limit = 64 << 20


@pytest.mark.parametrize("server", [lambda *_: None, like_tonic], ids=["grpc", "tonic"])
def test_the_size_limit_of_grpc_is_an_error_and_nobodys_fault(cli, server):
    with serving(server) as client:
        done = cli("run", "-e", "Cab;Sa:1_5000000;Eb:1", "--client", client, *ONE_CELL)
    (result,) = records(done.stdout, "result")
    assert (result["verdict"], result["kind"], result["blame"]) == ("error", "transport", None)
    assert "4 MiB" in result["message"]
    assert done.returncode == 1


@pytest.mark.parametrize(
    "words",
    ["Cannot decompress Edwards point", "bad HTTP/2 credential", "AS said: Connection reset"],
)
def test_a_clean_refusal_is_no_crash_whatever_its_words(cli, words):
    def refuse_replays(rpc, request, context, seen=set()):  # noqa: B006
        if rpc == "Unprotect":
            if request.ciphertext in seen:
                context.abort(grpc.StatusCode.INTERNAL, words)
            seen.add(request.ciphertext)

    with serving(refuse_replays) as client:
        done = cli("run", "--script", "messages/replay", "--client", client, *ONE_CELL)
    assert [result["verdict"] for result in records(done.stdout, "result")] == ["pass"]


def test_a_wrong_expectation_is_the_scripts_fault(cli):
    done = cli("run", "-e", "Cab;Sa:1;Ua;Eb:!1", *ONE_CELL)
    assert done.returncode == 1
    assert "the script" in done.stderr.split("at fault")[1].splitlines()[0]


def test_a_repeated_proposal_gives_the_same_bytes_for_one_seed(cli, tmp_path):
    remove = {"action": "removeProposal", "actor": "a"}
    steps = [
        GROUP | {"members": ["b", "c", "d"]},
        *(remove | {"removed": name} for name in "bbc"),
        {"action": "fullCommit", "actor": "a", "members": ["d"]},
    ]
    (tmp_path / "s.json").write_text(json.dumps({"scripts": {"s": steps}}))
    outputs = {
        cli("run", tmp_path / "s.json", *ONE_CELL, "--seed", 1, env=os.environ | hashing).stdout
        for hashing in ({"PYTHONHASHSEED": str(seed)} for seed in range(4))
    }
    assert len(outputs) == 1
    assert records(outputs.pop(), "result")[0]["verdict"] == "pass"


def with_old_profile(change, tmp_path, *limits):
    """The client, with a profile as version 0.1 wrote them."""
    path = tmp_path / "profiles.json"
    path.write_text(json.dumps({"profiles": {"mine": {"name": "mine", "limits": limits}}}))
    client = Unknown(change)
    client.profile = Profiles([path]).for_name("mine")
    return client


def alone(client, name):
    script = scripts()[name]
    run = Run(0, script, 1, "private", dict.fromkeys(script.actors, client.label))
    return list(execute(run, {client.label: client}, Options(1)))[-1]


MERGES = {"situation": "pending-commit", "reason": "its server merges a commit as it makes it"}


@pytest.mark.parametrize("name", ["send_while_pending", "races/rival_adds"])
def test_the_pending_commit_limit_covers_a_server_that_merges_at_once(tmp_path, name):
    assert alone(Unknown(BROKEN["merges-at-once"]), name)["verdict"] == "fail"
    client = with_old_profile(BROKEN["merges-at-once"], tmp_path, MERGES)
    assert alone(client, name)["verdict"] == "unsupported"


@pytest.mark.parametrize("base", [BROKEN["merges-at-once"], LAWFUL["unchanged"]])
def test_the_pending_commit_limit_covers_no_broken_rule(tmp_path, base):
    def pad_messages(content):
        return padded(content) if content.application_data else content

    padded = BUGS["nonzero-padding"].hooks().private_content
    change = replace(base, hooks=replace(base.hooks, private_content=pad_messages))
    client = with_old_profile(change, tmp_path, MERGES)
    steps = [GROUP, {"action": "commit", "actor": "a"}]
    _, result = play([*steps, {"action": "protect", "actor": "a", "plaintext": "x"}], {"a": client})
    assert (result["verdict"], result["blame"], result["rule"]) == ("fail", "x", "padding-zero")
    assert "No limit in a profile covers a broken rule" in result["message"]


@pytest.mark.parametrize(
    ("server", "limit"),
    [
        ("takes-replays", {"situation": "key-reuse", "failure": "accepted"}),
        ("empty-export", {"rpc": "Export", "failure": "rule reply"}),
        ("says-lifetime", {"rpc": "Commit", "failure": "refused.*INTERNAL: bad leaf"}),
        ("drops-removes", {"ignores": "proposals"}),
    ],
)
def test_a_limit_covers_what_it_names(tmp_path, server, limit):
    change = BROKEN[server]
    client = with_old_profile(change, tmp_path, limit | {"reason": "so it is"})
    assert alone(client, change.script)["verdict"] == "unsupported"


def test_a_client_with_a_maximum_is_not_blamed_for_another_clients_long_lifetime():
    def forever(service, rpc, request):
        service.env = replace(service.env, dated=False)

    other = Unknown(Change("", (), forever))
    other.label = "y"
    _, result = play([GROUP], {"a": Unknown(LAWFUL["maximum-lifetime"]), "b": other})
    assert (result["verdict"], result["limit"]) == ("unsupported", "long-lifetime")
    _, result = play([GROUP], {"a": Unknown(BROKEN["says-lifetime"]), "b": other})
    assert (result["verdict"], result["blame"]) == ("fail", "x")


@pytest.mark.parametrize("bug", ["suite-not-listed", "zero-init-key"])
def test_a_bad_key_package_is_its_makers_fault_before_anyone_refuses_it(bug):
    _, result = play([GROUP], {"b": Embedded("bug", BUGS[bug].hooks())})
    assert (result["blame"], result["rpc"]) == ("bug", "CreateKeyPackage")
