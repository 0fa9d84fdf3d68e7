"""Servers that are down, slow, killed or senseless: a clear verdict, and the other runs go on."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mls_driver.clients.process import free_port
from tests.driving import (
    DRIVER,
    ONE_CELL,
    alive,
    group,
    launch,
    pids,
    records,
    results,
    unruly,
    verdicts,
    wait_until,
    write_scripts,
)

BYSTANDERS = {f"ok{n}": group("bob", "dawdle") for n in range(4)}
PATIENT = ["--connect-timeout", 60]


def around(tmp_path, identity):
    """One script that sets the server off, amid others that are in flight with it."""
    scripts = {"before": group("dawdle"), "bad": group(identity), **BYSTANDERS}
    return write_scripts(tmp_path / "s.json", **scripts)


def assert_only_bad_is(verdict, done):
    found = verdicts(done.stdout)
    assert found.pop("bad") == [verdict]
    assert found == {name: ["pass"] for name in ("before", *BYSTANDERS)}
    assert "incidents" not in records(done.stdout, "summary")[0]
    assert done.returncode == 1


def test_a_server_that_is_down_at_the_start(cli):
    address = f"127.0.0.1:{free_port()}"
    done = cli("run", "-e", "Cab", "--client", f"x={address}", "--connect-timeout", 0.3)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"client x at {address}: no answer within 0.3 s" in done.stderr


def test_a_command_that_does_not_exist_or_exits_at_once(cli):
    quitter = f"b={sys.executable} -c 'exit(\"no such flag\")' {{port}}"
    done = cli("run", "-e", "Cab", "--launch", "a=./no-such-server {port}", "--launch", quitter)
    assert done.returncode == 2
    assert "client a: cannot run ./no-such-server: No such file" in done.stderr
    assert "client b: the server exited with status 1 before it answered" in done.stderr
    assert "| no such flag" in done.stderr


def test_an_absent_optional_client_is_skipped(cli):
    clients = ["--client", "builtin", "--launch", "x=./no-such-server {port}", "--optional", "x"]
    done = cli("run", "-e", "Cab", *clients, *ONE_CELL)
    assert verdicts(done.stdout) == {"Cab": ["pass", "skip"]}
    assert done.returncode == 0


@pytest.mark.parametrize("name", [[], ["--name", "unheard of"]], ids=["concurrent", "cautious"])
def test_a_crash_falls_on_the_run_that_caused_it(cli, tmp_path, name):
    server = launch("x", "--pids", tmp_path / "pids", *name)
    done = cli("run", around(tmp_path, "crash"), *server, *ONE_CELL, "--logs", tmp_path / "logs")
    assert_only_bad_is("error", done)
    (result,) = results(done.stdout)["bad"]
    assert "exited with status 3" in result["message"]
    assert "panic: out of cheese" in result["log"]
    assert "panic: out of cheese" in done.stderr
    assert "\x1b" not in done.stderr
    assert any("cheese" in log.read_text() for log in (tmp_path / "logs").iterdir())
    assert len(pids(tmp_path / "pids")) > 1
    assert not any(map(alive, pids(tmp_path / "pids")))


def test_a_crash_that_does_not_repeat_accuses_no_run_but_fails_the_job(cli, tmp_path):
    server = launch("x", "--once", tmp_path / "once")
    done = cli("run", around(tmp_path, "flaky"), *server, *ONE_CELL)
    (summary,) = records(done.stdout, "summary")
    assert (summary["pass"], summary["error"]) == (6, 0)
    assert [incident["client"] for incident in summary["incidents"]] == ["x"]
    assert "x broke during" in done.stderr
    assert done.returncode == 1


def test_a_server_that_hangs(cli, tmp_path):
    done = cli("run", around(tmp_path, "hang"), *launch("x"), *ONE_CELL, "--timeout", 2)
    assert_only_bad_is("error", done)
    assert "no answer within 2 s" in results(done.stdout)["bad"][0]["message"]


@pytest.mark.parametrize(
    ("identity", "verdict"), [("garbage", "error"), ("huge", "error"), ("empty", "fail")]
)
def test_senseless_replies(cli, tmp_path, identity, verdict):
    with unruly() as (address, _):
        done = cli("run", around(tmp_path, identity), "--client", address, *ONE_CELL, *PATIENT)
    assert_only_bad_is(verdict, done)


def test_a_launched_server_that_only_answers_name_is_restarted(cli, tmp_path):
    assert_only_bad_is("error", cli("run", around(tmp_path, "poison"), *launch("x"), *ONE_CELL))


@pytest.mark.parametrize("identity", ["poison", "crash"])
def test_a_dead_server_that_is_not_ours_is_reported_once(cli, tmp_path, identity):
    scripts = {"bad": group(identity), **{f"s{n}": group("dawdle") for n in range(30)}}
    with unruly() as (address, _):
        clients = ["--client", f"x={address}", "--client", "builtin", "--assign", "solo"]
        file = write_scripts(tmp_path / "s.json", **scripts)
        done = cli("run", file, *clients, *ONE_CELL, "--timeout", 5)
    found = verdicts(done.stdout)
    assert [on_builtin for _, on_builtin in found.values()] == ["pass"] * 31
    assert sorted(on_x for on_x, _ in found.values()) == ["error"] + ["skip"] * 30
    assert done.stderr.count("x is down") == 1
    assert done.returncode == 1


@pytest.mark.parametrize("how", ["--dead", "--refuse"])
def test_a_server_that_never_works_is_not_restarted_for_ever(cli, tmp_path, how):
    file = write_scripts(tmp_path / "s.json", **{f"s{n}": group("bob") for n in range(30)})
    server = launch("x", how, "--name", "unheard of", "--pids", tmp_path / "pids")
    done = cli("run", file, *server, *ONE_CELL, "--copies", 1)
    (summary,) = records(done.stdout, "summary")
    assert (summary["fail"] + summary["error"], summary["skip"]) == (1, 29)
    assert "it answers Name, but cannot create a group" in done.stderr
    assert len(pids(tmp_path / "pids")) == 2


def test_a_server_that_takes_one_call_at_a_time_gets_one(cli, tmp_path):
    file = write_scripts(tmp_path / "s.json", **{f"s{n}": group("bob") for n in range(12)})
    done = cli("run", file, *launch("x", "--serial", "--name", "mlspp"), *ONE_CELL)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_valid_transcript_and_no_child(tmp_path, number):
    file = write_scripts(tmp_path / "s.json", quick=group("bob"), stuck=group("hang"))
    output, started = tmp_path / "out.jsonl", tmp_path / "pids"
    command = [*DRIVER, "run", file, *launch("x", "--pids", started), *ONE_CELL, "-o", output]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as driver:
        wait_until(lambda: output.exists() and '"result"' in output.read_text())
        driver.send_signal(number)
        assert "Traceback" not in driver.communicate(timeout=30)[1]
    assert driver.returncode == 128 + number
    assert verdicts(output.read_text()) == {"quick": ["pass"]}
    assert records(output.read_text())[-1]["stopped"] == "interrupted"
    assert not any(map(alive, pids(started)))


def test_under_fail_fast_a_hang_costs_one_time_out(cli, tmp_path):
    file = write_scripts(tmp_path / "s.json", **{f"s{n}": group("hang") for n in range(40)})
    server = launch("x", "--pids", tmp_path / "pids", "--name", "mlspp")
    done = cli("run", file, *server, *ONE_CELL, "--timeout", 2, "--fail-fast", "--copies", 1)
    (result,) = records(done.stdout, "result")
    assert (result["verdict"], done.returncode) == ("error", 1)
    assert "no answer within 2 s" in result["message"]
    assert records(done.stdout)[-1].keys() & {"stopped", "incidents"} == {"stopped"}
    assert len(pids(tmp_path / "pids")) <= 2  # no run was repeated on a new server


def test_a_known_crash_does_not_excuse_the_runs_that_it_prevents(cli, tmp_path):
    file = write_scripts(tmp_path / "s.json", bad=group("crash"), ok=group("bob"))
    known = tmp_path / "known.json"
    entries = [{"case": "s/bad/*", "reason": "open", "outcome": "error"}]
    known.write_text(text := json.dumps({"known": entries}))
    options = ["--baseline", known, "--write-baseline", known, "--jobs", 1, "--timeout", 2]
    with unruly() as (address, _):
        done = cli("run", file, "--client", f"x={address}", *ONE_CELL, *options)
    assert verdicts(done.stdout) == {"bad": ["error"], "ok": ["skip"]}
    assert (done.returncode, known.read_text()) == (1, text)
    assert cli("audit", "-", input=done.stdout).returncode == 1


def descendants(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for task in tasks for child in task.read_text().split()]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


@pytest.mark.skipif(not os.path.exists("/proc/self/task"), reason="needs /proc")
@pytest.mark.parametrize(
    "signals", [[signal.SIGKILL], [signal.SIGINT] * 50], ids=["kill", "ctrl-c"]
)
def test_no_server_or_worker_outlives_the_driver(tmp_path, signals):
    output = tmp_path / "out.jsonl"
    command = [*DRIVER, "run", *launch("x"), "-o", output]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as driver:
        wait_until(lambda: output.exists() and '"result"' in output.read_text())
        children = descendants(driver.pid)
        for number in signals:
            driver.send_signal(number)
            time.sleep(0.01)
        assert "Traceback" not in driver.communicate(timeout=30)[1]
    assert len(children) >= 2
    wait_until(lambda: all(map(has_ended, children)))
