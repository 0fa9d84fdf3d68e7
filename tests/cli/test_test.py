import json
import shlex

import pytest

from tests.driving import launch, records, unruly

SAMPLE = ["--script", "hello", "--script", "tour/sizes-1a", "--script", "faults/message-padding*"]
BAD = ["--client", "bad=builtin:nonzero-padding", "--suite", "0x0001"]


@pytest.fixture(scope="module")
def failing(cli):
    return cli("test", *BAD, *SAMPLE, "--seed", 1)


def test_one_transcript_has_runs_faults_and_each_defect_once(failing):
    header, *body, finding, summary = records(failing.stdout)
    assert (header["command"], summary["type"], failing.returncode) == ("test", "summary", 1)
    assert {record["type"] for record in body} == {"run", "step", "result", "fault"}
    numbers = [run["run"] for run in records(failing.stdout, "run")]
    assert len(set(numbers)) == len(numbers)
    wanted = {"id": "bad/sends/padding-zero", "blame": "bad", "severity": "interop"}
    assert finding.items() >= (wanted | {"rule": "padding-zero", "section": "6.3.1"}).items()
    assert finding["cases"] == summary["fail"] > 1


def test_it_ends_with_what_to_do_what_was_covered_and_what_was_not(failing):
    titles = [
        "To do, worst first: 1 finding",
        "Coverage by section",
        "Not tested",
        "--suite left out",
    ]
    places = [failing.stderr.index(title) for title in titles]
    assert places == sorted(places)


def test_the_command_of_a_finding_repeats_it(cli, failing):
    (finding,) = records(failing.stdout, "finding")
    again = cli(*shlex.split(finding["rerun"])[1:])
    assert (again.returncode, again.stderr.count(finding["id"])) == (1, 1)


def test_audit_keeps_its_findings_and_its_status(cli, failing):
    audited = cli("audit", "-", input=failing.stdout)
    assert audited.returncode == 1
    for kind in ("fault", "finding", "summary"):
        assert records(audited.stdout, kind) == records(failing.stdout, kind)


def test_shards_divide_the_cases_and_share_a_baseline(cli, tmp_path):
    job, known = ["test", *BAD, "--script", "hello"], tmp_path / "known.json"
    whole = cli(*job, "--write-baseline", known)
    shards = [cli(*job, "--baseline", known, "--shard", f"{n}/2") for n in (1, 2)]
    assert [done.returncode for done in (whole, *shards)] == [1, 0, 0]
    parts = [run for done in shards for run in records(done.stdout, "run")]
    assert sorted(parts, key=lambda run: run["run"]) == records(whole.stdout, "run")


def test_a_harness_with_two_clients_plays_them_against_each_other(cli, tmp_path):
    with unruly() as (address, _):
        clients = {"a": address, "b": "builtin:nonzero-padding"}
        only = {"scripts": ["hello"], "suites": ["0x0001"]}
        (tmp_path / "h.json").write_text(json.dumps({"clients": clients, "groups": {"g": only}}))
        done = cli("test", tmp_path / "h.json")
    casts = {tuple(run["actors"].values())[:2] for run in records(done.stdout, "run")}
    assert casts >= {("a", "b"), ("b", "a"), ("a", "builtin"), ("builtin", "b"), ("a", "a")}
    assert ("builtin", "builtin") not in casts
    assert [finding["blame"] for finding in records(done.stdout, "finding")] == ["b"]


def test_the_partner_goes_on_without_a_choice_that_the_client_refuses(cli):
    job = ["--script", "hello", "--script", "both_directions", "--choice", "long-padding", "-j", 1]
    done = cli("test", *launch("x", "--terse"), *job)
    (finding,) = records(done.stdout, "finding")
    assert (finding["id"], finding["cases"]) == ("x/refuses/padding-zero", 1)
    runs = records(done.stdout, "run")
    failed = next(place for place, run in enumerate(runs) if run["run"] == finding["run"])
    assert runs[failed + 1]["actors"] == runs[failed]["actors"]
    assert not any("choices" in run for run in runs[failed + 1 :])
    assert len({run["run"] for run in runs}) == len(runs) == 7


@pytest.mark.parametrize(
    ("options", "problem"),
    [([], "name the client to test"), ([*BAD, "--tag", "fault"], "did you mean")],
)
def test_a_job_that_would_test_nothing_is_refused(cli, options, problem):
    done = cli("test", *options)
    assert (done.returncode, problem in done.stderr) == (2, True)
