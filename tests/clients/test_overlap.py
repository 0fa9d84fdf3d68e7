"""Calls of one run that are in flight together."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from mls_driver.clients import compute_lock, transport
from mls_driver.clients.channel import Channel
from mls_driver.clients.profiles import Profile
from mls_driver.interface import CallError, pb
from mls_driver.job.clients import ClientSetup
from mls_driver.run.session import looking_ahead
from tests.driving import (
    ONE_CELL,
    group,
    launch,
    records,
    unruly,
    verdicts,
    wait_until,
    write_scripts,
)


def calls(text):
    return [(c["actor"], c["rpc"]) for step in records(text, "step") for c in step["calls"]]


def test_calls_overlap_within_a_step_and_across_steps_and_are_recorded_in_order(cli, tmp_path):
    packages = [{"action": "createKeyPackage", "actor": name} for name in ("meet1", "meet2")]
    members = ["dawdle", "meet1", "meet2", *"abcdefghij"]
    commit = {"action": "fullCommit", "actor": "alice", "members": members}
    scripts = write_scripts(tmp_path / "s.json", step=[*group(*members), commit], steps=packages)
    run = ["run", scripts, *ONE_CELL, "-j", "1", "--format", "jsonl"]
    outside = cli(*run, "--timeout", "3600", *launch("x")).stdout
    assert verdicts(outside) == {"step": ["pass"], "steps": ["pass"]}
    assert calls(outside) == calls(cli(*run).stdout)


def test_a_crash_falls_on_its_own_call_and_not_on_one_in_flight_beside_it(cli, tmp_path):
    scripts = write_scripts(tmp_path / "s.json", s=group("dawdle", "crash", "carol"))
    done = cli("run", scripts, *ONE_CELL, "--format", "jsonl", *launch("x"))
    assert verdicts(done.stdout) == {"s": ["error"]}
    (step,) = records(done.stdout, "step")
    assert [call["actor"] for call in step["calls"] if "error" in call] == ["crash"]


def test_calls_stop_overlapping_once_one_is_slow_for_its_time_limit():
    setup = ClientSetup((), [launch("x")[1]], timeout=6)
    with setup.open(setup.specs()) as clients, clients["x"].session(b"") as call:
        assert clients["x"].overlaps_calls
        call("CreateKeyPackage", pb.CreateKeyPackageRequest(cipher_suite=1, identity=b"dawdle"))
        assert not clients["x"].overlaps_calls


def test_a_run_that_ends_early_records_no_later_call_and_frees_its_id(cli, tmp_path):
    scripts = write_scripts(tmp_path / "s.json", s=group("refuse", "bob"))
    done = cli(
        "run", scripts, *ONE_CELL, "--rpc", "--timeout", "3600", "--format", "jsonl", *launch("x")
    )
    assert calls(done.stdout)[-1] == ("refuse", "CreateKeyPackage")
    (result,) = records(done.stdout, "result")
    assert result["verdict"] == "fail"
    assert [(c["actor"], c["rpc"]) for c in result["calls"]] == [("alice", "Free"), ("bob", "Free")]


def test_only_a_few_items_are_started_ahead_and_none_after_one_that_declines():
    started = []
    items = looking_ahead(range(100), lambda item: started.append(item) or item != 20)
    assert (next(items), started) == (0, list(range(8)))
    assert list(items) == list(range(1, 100))
    assert started == list(range(21))


@pytest.mark.parametrize("core", [transport._core, None], ids=["this grpcio", "public calls only"])
def test_replies_can_be_collected_in_any_order_or_abandoned(monkeypatch, core):
    monkeypatch.setattr(transport, "_core", core)

    def start(identity):
        request = pb.CreateKeyPackageRequest(cipher_suite=1, identity=identity)
        return channel.start("CreateKeyPackage", request, 30, Profile())

    with unruly() as (address, _):
        channel = Channel(address)
        wait_until(lambda: answers(channel))
        refused, answered, cut_off, _ = map(start, [b"refuse", b"bob", b"hang", b"hang"])
        assert b"bob" in answered().key_package
        with pytest.raises(CallError, match="no, thank you"):
            refused()
        channel.close()
        with pytest.raises(CallError) as caught:
            cut_off()
        assert caught.value.kind == "broken"


def answers(channel):
    try:
        return channel.call("Name", pb.NameRequest(), 30, Profile())
    except CallError:
        return None


def test_a_run_that_blocks_with_the_compute_lock_does_not_stop_another():
    def other_run():
        with compute_lock.held():
            return compute_lock.released_for(lambda: "reply")

    with ThreadPoolExecutor(1) as thread, compute_lock.held():
        assert thread.submit(other_run).result(timeout=30) == "reply"
    assert not compute_lock._lock.locked()
