import json
import shlex
import signal
import subprocess
import sys

import pytest

from mls_driver.clients.process import free_port
from mls_driver.faults.catalogue import FAULTS
from tests.driving import DRIVER, ROOT, records

SERVER = [sys.executable, str(ROOT / "tests/faults/variants.py")]


def launch(label, *options):
    return ["--launch", f"{label}={shlex.join([*SERVER, '{port}', *options])}"]


def only(*ids):
    return [word for id in ids for word in ("--fault", id)]


def cells(done, *keys):
    found = records(done.stdout, "fault")
    return {(r["fault"], r["client"]): tuple(r.get(key) for key in keys) for r in found}


@pytest.fixture(scope="module")
def lax():
    """A server that checks neither padding, nor lifetimes, nor confirmation tags."""
    port = free_port()
    waive = ["--waive=padding-zero", "--waive=leaf-lifetime", "--waive=confirmation-tag"]
    with subprocess.Popen([*SERVER, str(port), *waive]) as process:
        yield f"127.0.0.1:{port}"
        process.kill()


def test_embedded_client_passes_strictly_and_repeats_its_bytes(cli):
    first, second = (
        cli("faults", "--tag", "commit", "--section", 6, "--strict", "--seed", 5, "--jobs", jobs)
        for jobs in (1, 2)
    )
    header, *faults, summary = records(first.stdout)
    assert first.returncode == 0
    assert first.stdout == second.stdout
    assert header["format"] == "mls-transcript/1"
    assert summary["pass"] == len(faults) > 16


def test_only_a_must_fails_unless_strict(cli, lax):
    def verdicts(*options):
        done = cli("faults", "--client", f"lax={lax}", *options)
        return done.returncode, list(cells(done, "outcome", "verdict").values())

    assert verdicts(*only("add-leaf-expired")) == (0, [("accepted", "pass")])
    assert verdicts(*only("add-leaf-expired"), "--strict") == (1, [("accepted", "fail")])
    assert verdicts(*only("message-padding")) == (1, [("accepted", "fail")])


def test_the_rerun_command_repeats_the_cell(cli, lax):
    done = cli(
        "faults", "--client", f"lax={lax}", *only("message-padding"), "--suite", 2, "--suite", 3
    )
    cell = records(done.stdout, "fault")[0]
    assert cell["trials"] == {"accepted": ["2/private", "3/private"]}
    (again,) = records(cli(*shlex.split(cell["rerun"])[1:]).stdout, "fault")
    assert again["trials"] == {"accepted": ["2/private"]}
    assert (again["fault"], again["rule"]) == ("message-padding", "padding-zero")


@pytest.mark.parametrize("how", ["crash", "poison", "hang"])
def test_a_broken_server_is_restarted_and_only_the_cause_is_blamed(cli, how):
    server = launch("x", "--on", "path-parent-hash", how)
    chosen = only("path-long", "path-short", "path-parent-hash", "path-wrong-key", "add-twice")
    done = cli("faults", *server, *chosen, "--handshake", "public", "--timeout", 3)
    found = cells(done, "outcome", "verdict")
    assert done.returncode == 1
    assert found.pop(("path-parent-hash", "x")) == ("crashed", "error")
    assert list(found.values()) == [("rejected", "pass")] * 4
    assert "incidents" not in records(done.stdout)[-1]
    assert "\x1b" not in done.stderr
    assert ("out of cheese" in done.stderr) == (how == "crash")


def test_a_server_that_stays_down_fails_the_job_even_if_its_crash_is_known(cli, tmp_path):
    baseline, port = tmp_path / "known.json", free_port()
    entry = {"case": "commit-epoch/*", "reason": "open", "outcome": "error"}
    baseline.write_text(json.dumps({"known": [entry]}))
    options = ["--baseline", baseline, "--jobs", 1, "--connect-timeout", 3]
    with subprocess.Popen([*SERVER, str(port), "--on", "epoch", "crash"]) as process:
        done = cli("faults", "--client", f"x=:{port}", *only("commit-epoch", "path-long"), *options)
        process.kill()
    assert list(cells(done, "outcome", "known").values()) == [("crashed", "open"), ("skip", None)]
    assert done.returncode == 1
    assert "x stayed down" in done.stderr


def test_an_absent_optional_client_is_a_skip_column(cli):
    clients = ["--client", "builtin", "--client", f"gone=127.0.0.1:{free_port()}"]
    options = ["--optional", "gone", "--connect-timeout", 0.2]
    done = cli("faults", *clients, *options, *only("path-long"))
    assert list(cells(done, "outcome").values()) == [("rejected",), ("skip",)]
    assert done.returncode == 0


def test_a_fault_for_the_other_handshake_is_skipped_and_is_no_pass(cli):
    done = cli("faults", *only("commit-padding"), "--handshake", "public")
    assert list(cells(done, "outcome").values()) == [("skip",)]
    assert done.returncode == 1


def test_a_majority_against_the_embedded_client_needs_a_reason(cli, lax, tmp_path):
    unexplained, explained = "commit-confirmation-tag-short", "message-padding"
    assert not FAULTS[unexplained].reason
    chosen = only(unexplained, explained, "path-long")
    tied = cli("faults", "--client", f"a={lax}", *chosen)
    assert [most for (most,) in cells(tied, "majority").values()] == [None, None, "rejected"]
    assert "problems" not in records(tied.stdout)[-1]

    pair = ["--client", f"a={lax}", "--client", f"b={lax}", *chosen]
    outvoted = cli("faults", *pair, "--write-baseline", tmp_path / "known.json")
    assert cells(outvoted, "majority")[explained, "a"] == ("accepted",)
    (problem,) = records(outvoted.stdout)[-1]["problems"]
    assert problem.startswith(f"{unexplained}: the majority accepted it")
    assert cli("faults", *pair, "--baseline", tmp_path / "known.json").returncode == 0


def test_a_baseline_excuses_only_what_it_lists_and_must_stay_true(cli, lax, tmp_path):
    path, client = tmp_path / "known.json", ["--client", f"x={lax}"]
    cli("faults", *client, *only("message-padding"), "--write-baseline", path)
    assert [e["id"] for e in json.loads(path.read_text())["known"]] == ["x/accepts/padding-zero"]

    def run(*options):
        return cli("faults", "--baseline", path, *options)

    assert run(*client, *only("message-padding")).returncode == 0
    assert run(*client, *only("path-long")).returncode == 0
    assert run(*client, *only("message-padding"), "--suite", 1, "--suite", 2).returncode == 0
    assert run(*client, *only("commit-padding")).returncode == 1
    fixed = run("--client", "x=builtin", *only("message-padding"))
    assert (fixed.returncode, "is listed as failing" in fixed.stderr) == (1, True)


def test_text_matrix(cli, lax):
    chosen = only("message-padding", "add-leaf-expired", "path-long")
    options = ["faults", "--client", "builtin", "--client", f"lax={lax}", *chosen, "--format=text"]
    done = cli(*options)
    assert [line.split() for line in done.stdout.splitlines()[:4]] == [
        ["fault", "receiver", "majority", "builtin", "lax"],
        ["message-padding", "MUST", "reject", "-", "rejected", "ACCEPTED"],
        ["add-leaf-expired", "SHOULD", "reject", "-", "rejected", "accepted~"],
        ["path-long", "may", "reject", "rejected", "rejected", "rejected"],
    ]
    assert "rerun     mls-driver faults --fault message-padding" in done.stderr
    assert len(cli(*options, "-q").stdout.splitlines()) == 2
    stopped = cli(*options, "--fail-fast")
    assert "Stopped (--fail-fast) after 2 cells" in stopped.stderr


def test_list_reaches_no_client(cli):
    text = cli("faults", "--list", "--client", f"127.0.0.1:{free_port()}")
    assert [line.split()[0] for line in text.stdout.splitlines()] == list(FAULTS)
    (entry,) = cli("faults", "--list", "--format=jsonl", *only("psk-twice")).stdout.splitlines()
    assert json.loads(entry)["checks"] == [58]


def test_a_bad_filter_leaves_the_output_alone(cli, tmp_path):
    path = tmp_path / "old.jsonl"
    path.write_text("kept")
    done = cli("faults", "--tag", "sined", "-o", path)
    assert (done.returncode, path.read_text()) == (2, "kept")
    assert "did you mean" in done.stderr


def test_ctrl_c_leaves_a_whole_transcript():
    command = [*DRIVER, "faults", "--suite", "5"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        lines = [process.stdout.readline() for _ in range(3)]
        process.send_signal(signal.SIGINT)
        lines += process.stdout.readlines()
    assert process.returncode == 130
    assert json.loads(lines[-1])["stopped"] == "interrupted"


def test_shards_merge_into_the_whole_matrix_beside_those_of_a_run(cli, tmp_path):
    job = ["faults", *only("message-p*", "path-long", "path-short", "add-twice"), "--seed", 1]
    for i in (1, 2):
        cli(*job, "--shard", f"{i}/2", "-o", f"f{i}", cwd=tmp_path)
        cli("run", "-e", "CS", "--suite", 1, "--shard", f"{i}/2", "-o", f"r{i}", cwd=tmp_path)

    def report(*files):
        return json.loads(cli("report", *files, "--json", "-", cwd=tmp_path).stdout)

    merged = report("r2", "f2", "r1", "f1")
    whole = records(cli(*job).stdout, "fault")
    for key in ("fault", "outcome", "verdict", "trials", "packet", "rerun"):
        assert [fault[key] for fault in merged["faults"]] == [fault[key] for fault in whole]
    assert ([run["run"] for run in merged["runs"]], merged["problems"]) == ([0, 1], [])
    assert "these shards are missing: 2" in report("r1", "r2", "f1")["problems"][0]


def test_a_suite_that_cannot_be_tested_is_refused(cli, tmp_path):
    done = cli("faults", "--suite", 1, "--suite", 11, "-o", tmp_path / "out")
    assert (done.returncode, "suite 11" in done.stderr) == (2, True)
    assert not (tmp_path / "out").exists()
