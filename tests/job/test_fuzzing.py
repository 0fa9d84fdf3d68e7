import json
import shlex

import pytest

from mls_driver.clients.embedded import Embedded
from mls_driver.faults.planted import BUGS
from mls_driver.job.fuzzing import Fuzzer
from mls_driver.run.case import Options
from mls_driver.transcript.rerun import rerun_command
from tests.driving import launch, records


def fuzzer(seed, bug=None):
    clients = {"good": Embedded("good")}
    if bug:
        clients["bad"] = Embedded("bad", hooks=BUGS[bug].hooks(), name=f"builtin:{bug}")
    return Fuzzer(clients, [1], ["public", "private"], Options(seed))


def test_the_embedded_client_passes_random_scenarios(cli):
    done = cli("fuzz", "--runs", 80, "--seed", 1, "--suite", 1, "--suite", 2)
    assert (done.returncode, done.stdout) == (0, "")
    assert done.stderr == "80 scenarios: 80 pass. 0 findings. Seed 1.\n"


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


def test_one_cause_is_one_finding_with_the_fewest_clients():
    search = fuzzer(3, "init-key-reused")
    (finding,) = filter(None, search.explore(runs=20, seconds=None, jobs=1))
    assert search.summary.counts["fail"] > 5
    assert finding.repeats
    assert len(finding.case.world.steps) == 1
    assert list(finding.outcome.run["actors"].values()) == ["bad", "bad"]


def test_the_findings_do_not_depend_on_the_number_of_jobs(cli):
    options = ["--client", "builtin:no-unmerged-leaves", "--runs", 25, "--seed", 4, "--suite", 1]
    one, two = (cli("fuzz", *options, "--jobs", jobs) for jobs in (1, 2))
    assert one.stdout == two.stdout != ""


def test_seconds_end_an_unlimited_search():
    search = fuzzer(5)
    assert list(search.explore(runs=None, seconds=1e-9, jobs=1)) == [None]


def test_a_scenario_that_needs_a_second_suite_does_not_end_the_search(cli):
    done = cli("fuzz", *launch("one", "--suites", 1), "--runs", 80, "--seed", 1)
    assert done.returncode == 0
    assert done.stderr.endswith("80 scenarios: 79 pass, 1 skip. 0 findings. Seed 1.\n")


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
