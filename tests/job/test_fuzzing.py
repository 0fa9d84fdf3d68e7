import json
import shlex
import subprocess

import pytest

from mls_driver.transcript.rerun import rerun_command
from tests.driving import DRIVER, launch, records

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}


def test_the_embedded_client_passes_random_scripts(cli):
    done = cli("fuzz", "--runs", 80, "--seed", 1, "--suite", 1, "--suite", 2)
    assert (done.returncode, done.stdout) == (0, "")
    assert done.stderr == "80 scripts: 80 pass. 0 findings. Seed 1.\n"


@pytest.mark.parametrize(
    ("bug", "most"), [("extra-root-secret", 3), ("tree-not-truncated", 3), ("psk-order", 6)]
)
def test_a_planted_bug_is_found_and_shrunk(cli, tmp_path, bug, most):
    clients = ["--client", "builtin", "--client", f"bad=builtin:{bug}"]
    options = ["--runs", 500, "--seed", 2, "--suite", 1, "--fail-fast", "--save", "new/folder"]
    done = cli("fuzz", *clients, *options, cwd=tmp_path)
    assert done.returncode == 1
    assert "at fault  bad" in done.stdout
    (saved,) = (tmp_path / "new" / "folder").iterdir()
    document = json.loads(saved.read_text())
    assert len(document["scripts"][saved.stem]) <= most

    _, rerun = document["comment"]
    again = cli(*shlex.split(rerun)[1:], cwd=tmp_path)
    result = json.loads(again.stdout.splitlines()[-2])
    assert (again.returncode, result["blame"]) == (1, "bad")
    assert saved.stem.startswith(result["rule"])


def test_one_bug_is_one_finding_with_the_fewest_clients_until_a_baseline_lists_it(cli, tmp_path):
    job = ["fuzz", "--client", "builtin", "--client", "bad=builtin:init-key-reused", "--suite", 1]
    job += ["--runs", 12]
    known = tmp_path / "known.json"
    done = cli(*job, "--seed", 3, "--write-baseline", known)
    assert (done.returncode, done.stdout.count("of 1 step, shrunk from")) == (1, 1)
    assert "--pin" not in done.stdout
    again = cli(*job, "--seed", 4, "--baseline", known)
    assert (again.returncode, again.stdout, "known). 0 findings" in again.stderr) == (0, "", True)


def test_a_search_that_is_stopped_says_so_in_its_transcript(cli):
    job = ["fuzz", "--client", "builtin:init-key-reused", "--suite", 1, "--format", "jsonl"]
    assert records(cli(*job, "--fail-fast").stdout)[-1]["stopped"] == "--fail-fast"
    with subprocess.Popen(
        [*DRIVER, "fuzz", "--seconds", "600", "--format=jsonl"], **PIPES
    ) as driver:
        driver.stdout.readline(), driver.stdout.readline()
        driver.terminate()
        assert json.loads(driver.stdout.readlines()[-1])["stopped"] == "interrupted"


def test_the_findings_do_not_depend_on_the_number_of_jobs(cli):
    options = ["--client", "builtin:nonzero-padding", "--runs", 40, "--seed", 4, "--suite", 1]
    one, two = (cli("fuzz", *options, "--jobs", jobs) for jobs in (1, 2))
    assert one.stdout == two.stdout != ""


def test_seconds_end_an_unlimited_search(cli):
    done = cli("fuzz", "--seconds", 1e-9, "--suite", 1, "--seed", 5)
    assert done.stderr == "1 script: 1 pass. 0 findings. Seed 5.\n"


def test_a_script_that_needs_a_second_suite_does_not_end_the_search(cli):
    done = cli("fuzz", *launch("one", "--suites", 1), "--runs", 80, "--seed", 1)
    assert done.returncode == 0
    assert done.stderr.endswith("80 scripts: 79 pass, 1 skip. 0 findings. Seed 1.\n")


def test_a_suite_that_no_client_has(cli):
    done = cli("fuzz", "--suite", 99)
    assert done.returncode == 2
    assert "suite 99: no client has it" in done.stderr


def test_shards_write_transcripts_whose_runs_can_be_repeated(cli, tmp_path):
    job = ["fuzz", "--runs", 6, "--seed", 4, "--suite", 1, "--format", "jsonl"]
    whole = cli(*job).stdout
    odd = cli(*job, "--shard", "2/2").stdout
    assert records(odd, "step") == [step for step in records(whole, "step") if step["run"] % 2]
    assert records(odd, "summary")[0]["pass"] == 3
    command = rerun_command(records(whole, "header")[0], records(whole, "run")[4])
    again = cli(*shlex.split(command)[1:], "--format", "jsonl").stdout
    assert records(again, "step") == [step for step in records(whole, "step") if step["run"] == 4]
