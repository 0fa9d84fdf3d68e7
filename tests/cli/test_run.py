import json
import os
import pty
import shlex
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from mls_driver.faults.planted import BUGS
from tests.driving import (
    DRIVER,
    ONE_CELL,
    ROOT,
    group,
    launch,
    records,
    results,
    unruly,
    verdicts,
    wait_until,
    write_scripts,
)

TALK = "Cab;Sa:1;Eb:1"
FAILS = "Cab;Dab;Sa:1;Eb:1"
TWO = ["--client", "a=builtin", "--client", "b=builtin"]


def on_terminal(*args):
    ours, theirs = pty.openpty()
    with subprocess.Popen([*DRIVER, *map(str, args)], stdout=theirs, stderr=theirs) as driver:
        os.close(theirs)
        screen = b""
        with suppress(OSError):  # Linux ends a terminal's output with EIO
            while data := os.read(ours, 65536):
                screen += data
    os.close(ours)
    return driver.returncode, screen.decode()


def test_a_transcript_is_a_header_runs_in_order_and_a_summary(cli):
    done = cli("run", "-e", TALK, "--seed", 7)
    header, *body, summary = records(done.stdout)
    assert (header["format"], header["seed"]) == ("mls-transcript/1", 7)
    assert header["clients"]["builtin"]["suites"] == [1, 2, 3, 4, 5, 6, 7]
    assert [record["run"] for record in body] == sorted(record["run"] for record in body)
    counts = {"pass": 14, "fail": 0, "unsupported": 0, "error": 0, "skip": 0}
    assert summary == {"type": "summary", **counts}
    assert done.stderr == "14 runs: 14 pass. Seed 7.\n"
    assert done.returncode == 0


def test_the_bytes_depend_on_the_seed_and_not_on_jobs_or_shards(cli):
    job = ["run", "-e", "Cab;Cac;Sa:1;Eb:1", *TWO, "--suite", 1, "--suite", 2, "--rpc"]
    one, three = (cli(*job, "--seed", 1, "--jobs", jobs).stdout for jobs in (1, 3))
    assert one == three
    assert records(one, "step") != records(cli(*job, "--seed", 2).stdout, "step")
    shards = [records(cli(*job, "--seed", 1, "--shard", f"{n}/2").stdout)[1:-1] for n in (1, 2)]
    assert sorted(shards[0] + shards[1], key=lambda r: r["run"]) == records(one)[1:-1]


def test_failures_are_grouped_and_the_rerun_command_repeats_one(cli, tmp_path):
    file = write_scripts(tmp_path / "my scripts.json", **{"it's [bad]": FAILS, "good": TALK})
    done = cli("run", file, *TWO, "--suite", 1, "--suite", 3)
    assert done.returncode == 1
    assert "fail: " in done.stderr
    assert "covers 32 of 32 assignments" in done.stderr
    commands = [line.split(None, 1)[1] for line in done.stderr.splitlines() if "rerun  " in line]
    assert 0 < len(commands) <= 2
    again = cli(*shlex.split(commands[0])[1:])
    assert verdicts(again.stdout) == {"it's [bad]": ["fail"]}
    assert records(again.stdout, "step")[0] | {"run": 0} in [
        step | {"run": 0} for step in records(done.stdout, "step")
    ]


def test_fail_fast_stops_at_the_first_failure_in_plan_order(cli):
    done = cli("run", "-e", TALK, "-e", FAILS, "--fail-fast")
    assert verdicts(done.stdout) == {TALK: ["pass"] * 14, FAILS: ["fail"]}
    assert "after 15 of 28 runs" in done.stderr


def test_a_terminal_gets_text_and_a_progress_bar(tmp_path):
    file = write_scripts(tmp_path / "s.json", **{"odd\x1b[2J": TALK, "bad": FAILS})
    status, screen = on_terminal("run", file, "--suite", 1, "--suite", 2)
    assert status == 1
    assert "] 0/8" in screen
    assert "s/odd\\x1b[2J, suite 1, public, all on builtin" in screen
    assert screen.count("3 more runs") == 2
    assert " bytes)" in screen


def test_verbose_and_quiet_text(cli):
    job = ["run", "-e", TALK, "--suite", 1, "--format", "text"]
    verbose, quiet = cli(*job, "-v"), cli(*job, "-q")
    assert verbose.stdout.count("unprotect") == 2
    assert " bytes)" not in verbose.stdout
    assert (quiet.stdout, quiet.stderr, quiet.returncode) == ("", "", 0)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["--script", "nothing*"], "--script nothing*: no script matches"),
        (["--tag", "nothing"], "--tag nothing: no script has it"),
        (["--suite", 99], "suite 99: no client has it"),
        (["--pin", "zed=builtin"], "no script has that actor"),
        (["--pin", "a=nobody"], "--pin a=nobody: the clients are builtin"),
        (["--pin", "a"], "expected ACTOR=LABEL"),
        (["--shard", "0/2"], "expected I/N"),
        (["--client", "localhost"], "expected builtin, builtin:BUG or HOST:PORT"),
        (["--client", "localhost:70000"], "expected builtin, builtin:BUG or HOST:PORT"),
        (["--client", "builtin:nothing"], f"builtin:{next(iter(BUGS))}"),
        (["--client", "x=builtin", "--client", "x=builtin"], "two clients have the label x"),
        (["--launch", "./server {port}"], "expected LABEL="),
        (["--launch", "x=./server"], "put {port} in the command"),
        (["--launch", "x=./server '{port}"], "No closing quotation"),
        (["--optional", "x"], "--optional x: the clients are builtin"),
        (["--baseline", "missing.json"], "missing.json: No such file"),
        (["missing.json"], "missing.json: No such file"),
    ],
)
def test_a_job_that_cannot_start_says_why_and_leaves_the_output_alone(
    cli, tmp_path, options, problem
):
    output = tmp_path / "out.jsonl"
    output.write_text("precious")
    done = cli("run", "-e", TALK, *options, "-o", output, cwd=tmp_path)
    assert problem in done.stderr
    assert (done.returncode, output.read_text()) == (2, "precious")


def test_the_output_may_not_be_an_input(cli, tmp_path):
    file = write_scripts(tmp_path / "s.json", talk=TALK)
    done = cli("run", file, "-o", file)
    assert "is also an input" in done.stderr
    assert (done.returncode, json.loads(file.read_text())) == (2, {"scripts": {"talk": TALK}})


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk(cli):
    done = cli("run", "-e", TALK, "-o", "/dev/full")
    assert (done.returncode, done.stderr) == (2, "/dev/full: No space left on device\n")
    with open("/dev/full", "w") as full:
        done = subprocess.run([*DRIVER, "check", "-e", TALK], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (2, b"output: No space left on device\n")


def test_a_closed_pipe_ends_quietly():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*DRIVER, "run"], **pipes) as driver:
        driver.stdout.readline()
        driver.stdout.close()
        assert driver.stderr.read() == b""
    assert driver.returncode == 141


def test_ctrl_c_stops_the_workers_and_leaves_a_valid_transcript(tmp_path):
    output = tmp_path / "out.jsonl"
    command = [*DRIVER, "run", *TWO, "--jobs", "2", "-o", output]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as driver:
        wait_until(lambda: output.exists() and '"result"' in output.read_text())
        os.killpg(driver.pid, signal.SIGINT)
        assert b"Traceback" not in driver.stderr.read()
    summary = records(output.read_text())[-1]
    assert summary["pass"] == len(records(output.read_text(), "run"))
    assert driver.returncode == 130
    with pytest.raises(ProcessLookupError):
        os.killpg(driver.pid, 0)


def test_a_baseline_from_writing_to_going_stale(cli, tmp_path):
    file, known = write_scripts(tmp_path / "s.json", ok=TALK, bad=FAILS), tmp_path / "known.json"

    def run(*options):
        return cli("run", file, "--suite", 1, *options)

    assert run("--write-baseline", known).returncode == 1
    assert len(json.loads(known.read_text())["known"]) == 1
    done = run("--baseline", known)
    assert all(r["verdict"] == "fail" and r["known"] for r in results(done.stdout)["bad"])
    assert done.returncode == 0
    assert run("--baseline", known, "--shard", "1/2").returncode == 0
    assert run("--baseline", known, "--script", "ok").returncode == 0

    write_scripts(file, ok=TALK, bad=TALK)
    done = run("--baseline", known)
    assert (done.returncode, done.stderr.count("passed, but is listed as failing")) == (1, 1)


def test_many_scripts_give_a_summary_and_no_transcript_on_a_terminal():
    status, screen = on_terminal("run", "--tag", "psk", *ONE_CELL)
    assert (status, screen.count("\n") < 6) == (0, True)


def test_it_runs_without_what_windows_lacks(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, signal, subprocess, sys, tempfile\n"
        "del signal.SIGHUP, signal.SIGPIPE, os.fork, os.killpg, os.pread, os.sched_getaffinity\n"
        "sys.modules['fcntl'] = None\n"
    )
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}
    file = write_scripts(tmp_path / "s.json", ok=group("bob"), bad=group("crash"))
    jobs = {
        ("--help",): 0,
        ("run", "--tag", "psk", "--suite", "1", "--suite", "2", "--suite", "3", "-q"): 0,
        ("run", file, *launch("x", "--name", "mlspp"), *ONE_CELL): 1,
    }
    for arguments, status in jobs.items():
        done = subprocess.run([*DRIVER, *arguments], env=env, capture_output=True, text=True)
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    assert verdicts(done.stdout) == {"ok": ["pass"], "bad": ["error"]}


def test_a_job_in_which_nothing_passed_fails(cli):
    done = cli("run", "-e", TALK, *ONE_CELL, "--shard", "2/2")
    assert "Nothing passed" in done.stderr
    assert done.returncode == 1


def test_one_clients_passes_do_not_cover_for_a_client_that_passed_nothing(cli, tmp_path):
    file = write_scripts(tmp_path / "s.json", more=group("lacking"))
    clients = ["--client", "builtin", *launch("x"), "--assign", "all"]
    done = cli("run", file, *clients, *ONE_CELL)
    assert done.returncode == 0  # x passes as the creator

    alone = [{"action": "createGroup", "actor": "alice"}]
    partial = shlex.join([sys.executable, str(ROOT / "tests/docs/partial_server.py"), "{port}"])
    clients = ["--client", "builtin", "--launch", f"x={partial} Name SupportedCiphersuites"]
    done = cli("run", write_scripts(file, alone=alone), *clients, *ONE_CELL)
    assert verdicts(done.stdout) == {"alone": ["pass", "unsupported"]}
    assert "No case with x passed." in done.stderr
    assert done.returncode == 1


def test_a_files_clients_and_mode_are_defaults(cli, tmp_path):
    file = tmp_path / "s.json"
    with unruly() as (address, _):
        document = {"clients": [address, address], "mode": "random", "scripts": {"s": TALK}}
        file.write_text(json.dumps(document))
        (run,) = records(cli("run", file, *ONE_CELL).stdout, "run")
    assert set(run["actors"].values()) <= {address, f"{address}-2"}
    done = cli("run", file, *ONE_CELL, *TWO, "--assign", "solo")
    assert verdicts(done.stdout) == {"s": ["pass", "pass"]}


def test_a_harness_is_a_whole_job(cli, tmp_path):
    (tmp_path / "ci").mkdir()
    write_scripts(tmp_path / "ci/s.json", ok=group("bob"), bad=FAILS)
    known = {"known": [{"case": "s/bad/*", "reason": "meant to"}]}
    (tmp_path / "ci/known.json").write_text(json.dumps(known))
    configurations = {
        "local": {"clients": {"x": "builtin"}, "suites": [2], "handshake": "private"},
        "served": {"launch": {"x": launch("x")[1][2:]}, "scripts": ["ok"]},
    }
    only = {"files": ["s.json"], "configurations": configurations}
    harness = {"baseline": "known.json", "groups": {"g": only}}
    (tmp_path / "ci/harness.json").write_text(json.dumps(harness))

    def runs(*options):
        done = cli("run", "ci/harness.json", *options, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return [
            (run["configuration"], run["script"], run["suite"], *set(run["actors"].values()))
            for run in records(done.stdout, "run")
        ]

    served = ("g/served", "ok", 1, "x@served")
    assert runs() == [("g/local", "ok", 2, "x"), ("g/local", "bad", 2, "x"), served, served]
    assert runs("--handshake", "public") == [served]
    assert runs("--suite", 1, "--client", "x=builtin") == [("g/served", "ok", 1, "x")] * 2


def test_help_and_embedded_runs_do_not_load_what_they_do_not_use(cli):
    profiled = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}

    def loaded(*args):
        return {line.split("|")[-1].strip() for line in cli(*args, env=profiled).stderr.split("\n")}

    assert not loaded("--help") & {"grpc", "google.protobuf", "cryptography"}
    assert loaded("run", "-e", TALK) & {"grpc", "cryptography"} == {"cryptography"}
