"""Baselines, through whole jobs on the embedded client with and without planted bugs."""

import json
import sys
from functools import partial

import pytest

from mls_driver import InputError, run_conformance, run_script, run_scripts
from mls_driver.job.baseline import Baseline, Case, Sighting
from mls_driver.job.baseline_file import CaseEntry, DifferencesEntry, FindingEntry, read_entries
from mls_driver.job.differences import Differences
from mls_driver.transcript.findings import Identity
from tests.driving import group, launch, write_scripts

TALK = "Cab;Sa:1;Eb:1"
PADDING = {"x": "builtin:nonzero-padding"}
SOUND = {"x": "builtin"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "known.json"


def listed(path, key="known"):
    return [entry.get("id") or entry["case"] for entry in json.loads(path.read_text())[key]]


def excuse(entry, key, outcome="fail", blame="", rule=""):
    sighting = Sighting(Identity("id", "interop", ""), "fail", outcome, blame, rule)
    return Baseline([entry]).saw(Case(key, key), sighting)


def test_one_bug_is_one_entry_that_holds_for_other_scripts_suites_and_seeds(path):
    assert not run_script(TALK, clients=PADDING, suites=[1, 3], write_baseline=path).passed
    assert listed(path) == ["x/sends/padding-zero"]
    job = run_script("Cab;Cac;Sc:1", clients=PADDING, suites=[2], baseline=path)
    assert job.passed
    assert all(run.verdict == "fail" and run.known for run in job.runs)
    assert run_conformance(clients=PADDING, scripts=["hello"], suites=[1], baseline=path).passed


def test_another_bug_in_the_same_case_is_not_excused(path):
    run_script(TALK, clients=PADDING, suites=[1], write_baseline=path)
    job = run_script(TALK, clients={"x": "builtin:init-key-reused"}, suites=[1], baseline=path)
    assert not job.passed
    assert [finding.known for finding in job.findings] == [""]


def test_an_entry_goes_stale_only_if_its_example_passes(path):
    run_script(TALK, clients=PADDING, suites=[1], write_baseline=path)
    assert run_script("Cab", clients=SOUND, suites=[1], baseline=path).passed
    (problem,) = run_script(TALK, clients=SOUND, suites=[1], baseline=path).problems
    assert "passed, but is listed as failing" in problem
    assert "Delete x/sends/padding-zero" in problem


def test_writing_keeps_reasons_and_what_was_not_tried_and_drops_what_is_fixed(path):
    run_script(TALK, clients=PADDING, suites=[1], write_baseline=path)
    document = json.loads(path.read_text())
    document["known"][0]["reason"] = "Bug 112"
    path.write_text(json.dumps(document))
    run_script("Cab", clients={"x": "builtin:init-key-reused"}, suites=[1], write_baseline=path)
    assert listed(path) == ["x/sends/init-key", "x/sends/padding-zero"]
    assert read_entries(path)[1].reason == "Bug 112"
    run_script(TALK, clients=SOUND, suites=[1], write_baseline=path)
    assert listed(path) == ["x/sends/init-key"]


def test_a_finding_that_shows_at_random_does_not_go_stale(path):
    def job(seed, **options):
        server = launch("x", "--flip", path.with_name("count"))[1][2:]
        cell = {"suites": [1], "handshake": "public", "seed": seed}
        return run_script(group("fickle"), launch={"x": server}, **cell, **options)

    assert not job(1, write_baseline=path).passed
    again = job(2, baseline=path)
    assert (again.passed, again.findings) == (True, [])


def test_a_known_finding_does_not_excuse_a_second_defect_that_looks_the_same(path, tmp_path):
    file = write_scripts(tmp_path / "s.json", old=TALK, new="Cab")
    options = {"clients": PADDING, "tags": ["scripts"], "suites": [1]}
    run_conformance(file, write_baseline=path, **options)
    assert read_entries(path)[0].places == {"scripts": ("s/old",)}
    assert run_conformance(file, baseline=path, **options).passed
    write_scripts(file, old=TALK, new="Cab;Sb:1")
    job = run_conformance(file, baseline=path, write_baseline=path, **options)
    (problem,), (finding,) = job.problems, job.findings
    assert (finding.known, finding.case["script"]) == ("", "new")
    failed = {(run.script, bool(run.known)) for run in job.runs if run.verdict == "fail"}
    assert failed == {("s/old", True), ("s/new", False)}
    assert "x/sends/padding-zero is known, but s/new/1/" in problem
    assert run_conformance(file, baseline=path, **options).passed


def only_listing(path, id, **places):
    path.write_text(json.dumps({"known": [{"id": id, "reason": "mine", **places}]}))


@pytest.mark.parametrize(
    ("now_and_then", "listed_in", "passed"),
    [(True, "s/fickle", True), (False, "s/fickle", False), (True, "s/another", False)],
)
def test_a_known_refusal_may_come_in_other_words_now_and_then(
    path, tmp_path, now_and_then, listed_in, passed
):
    asking = [{"action": "createKeyPackage", "actor": "fickle"}] * 3
    file = write_scripts(tmp_path / "s.json", fickle=asking, sound=group("bob"))
    if now_and_then:
        (tmp_path / "count").touch()
    only_listing(path, "x/refuses/in-its-usual-words", scripts=[listed_in])
    server = launch("x", "--flip", tmp_path / "count")[1][2:]
    job = run_conformance(
        file, launch={"x": server}, tags=["scripts"], suites=[1], baseline=path, jobs=1
    )
    assert [(f.id, bool(f.known)) for f in job.findings] == [
        ("x/refuses/not-this-time-thank-you", passed)
    ]
    assert job.passed == passed


def test_a_known_finding_does_not_excuse_a_walk_that_did_not_show_it(path):
    job = partial(run_conformance, clients=PADDING, scripts=["tour/late-3a"], suites=[1])
    for places, passed in (({}, True), ({"walks": ["late-3a"]}, True), ({"walks": []}, False)):
        only_listing(path, "x/sends/padding-zero", scripts=[], **places)
        done = job(baseline=path)
        assert (done.passed, bool(done.findings[0].known)) == (passed, passed)
    job(baseline=path, write_baseline=path)
    assert read_entries(path)[0].places == {"scripts": (), "walks": ("late-3a",)}


def test_a_check_that_is_missing_for_commits_does_not_excuse_its_loss_for_proposals(path):
    server = f"{sys.executable} -m tests.faults.variants {{port}} --waive membership-tag"
    faults = ["commit-membership-tag-flipped", "proposal-membership-tag"]
    only_listing(path, "x/accepts/membership-tag", faults=faults[:1])
    scripts = [f"faults/{fault}" for fault in faults]
    job = run_conformance(launch={"x": server}, scripts=scripts, suites=[1], baseline=path)
    assert [(each.fault, each.known) for each in job.faults] == [
        (faults[0], "mine"),
        (faults[1], ""),
    ]
    assert [(finding.known, finding.case["fault"]) for finding in job.findings] == [("", faults[1])]


def test_a_check_that_the_rfc_does_not_demand_cannot_be_lost_unnoticed(path):
    def job(*waived, **options):
        flags = "".join(f" --waive {rule}" for rule in waived)
        server = f"{sys.executable} -m tests.faults.variants {{port}}{flags}"
        scripts = ["faults/path-long", "faults/message-group-id"]
        return run_conformance(launch={"x": server}, scripts=scripts, suites=[1], **options)

    path.write_text('{"known": []}')
    assert job("path-length", "group-id", baseline=path).passed
    path.write_text('{"known": [], "differences": {"x": ["message-group-id"]}}')
    lost = job("path-length", "group-id", baseline=path, write_baseline=path)
    (problem,) = lost.problems
    assert (lost.passed, lost.findings) == (False, [])
    assert "x now accepts path-long. The RFC allows that" in problem
    assert json.loads(path.read_text())["differences"] == {"x": ["message-group-id", "path-long"]}
    assert job("path-length", baseline=path).passed


def test_differences_are_listed_only_by_a_job_that_tries_every_fault():
    trial = {"client": "x", "fault": "f", "level": "should", "expected": "rejected"}
    differences = Differences([DifferencesEntry("y", ("old",))])
    for client, outcome in (("x", "accepted"), ("y", "rejected")):
        differences.saw(trial | {"client": client, "outcome": outcome}, {"x": "x", "y": "y"})

    def written(tried_all, whole):
        return {entry.client: entry.faults for entry in differences.updated(tried_all, whole)}

    assert written(False, False) == {"y": ("old",)}
    assert written(True, False) == {"x": ("f",), "y": ("old",)}
    assert written(True, True) == {"x": ("f",), "y": ()}


def test_a_new_unsupported_feature_fails_a_job_with_a_baseline(path, tmp_path):
    file = write_scripts(tmp_path / "s.json", ok=group("bob"), other=group("lacking"))
    options = {"launch": {"x": launch("x")[1][2:]}, "handshake": "public"}
    path.write_text('{"known": []}')
    job = run_scripts(file, baseline=path, write_baseline=path, **options)
    (problem,) = job.problems
    assert "x/lacks/CreateKeyPackage is unsupported in 1 case" in problem
    assert "--write-baseline" in problem
    assert (listed(path), listed(path, "unsupported")) == ([], ["x/lacks/CreateKeyPackage"])
    assert run_scripts(file, baseline=path, **options).passed


@pytest.mark.parametrize("job", [run_scripts, partial(run_conformance, tags=["scripts"])])
def test_a_listed_feature_does_not_excuse_another_that_the_same_call_lacks(path, tmp_path, job):
    file = write_scripts(tmp_path / "s.json", ok=group("eve"), a=group("lacking"), b=group("bob"))
    options = {"launch": {"x": launch("x")[1][2:]}, "suites": [1]}
    job(file, write_baseline=path, **options)
    assert job(file, baseline=path, **options).passed
    write_scripts(file, ok=group("eve"), a=group("lacking"), b=group("bob", "lacking"))
    (problem,) = job(file, baseline=path, **options).problems
    assert "x/lacks/CreateKeyPackage is known, but s/b/1/" in problem


def test_a_known_missing_check_does_not_excuse_the_loss_of_another():
    baseline = Baseline([FindingEntry("id", "why", symptoms=("a in Commit",))])

    def saw(symptom):
        return baseline.saw(
            Case("", ""), Sighting(Identity("id", "strictness", "", symptom), "fail")
        )

    assert (saw("a in Commit"), saw("a in JoinGroup")) == ("why", "")


def test_entries_by_case_still_excuse_go_stale_and_become_findings(path):
    def job(*cases, clients=PADDING, **options):
        known = [{"case": case, "reason": "mine", "outcome": "fail"} for case in cases]
        path.write_text(json.dumps({"known": known}))
        return run_script(TALK, clients=clients, suites=[1], baseline=path, **options)

    every = f"shorthand/{TALK}/1/*/x,x"
    assert job(every).passed
    assert job(every, "message-padding/1/public/x").passed
    assert not job(f"shorthand/{TALK}/1/public/x,x").passed
    assert "passed, like 1 more, but" in job(every, clients=SOUND).problems[0]
    assert "gone/* matches no case" in job(every, "gone/*").problems[0]
    job(every, write_baseline=path)
    assert [(entry.id, entry.reason) for entry in read_entries(path)] == [
        ("x/sends/padding-zero", "mine")
    ]


def test_a_job_that_outgrows_its_entries_by_case_says_what_to_do(cli, path):
    entry = {"case": f"shorthand/{TALK}/1/public/x,x", "reason": "mine"}
    path.write_text(json.dumps({"known": [entry]}))
    job = ("run", "-e", TALK, "--client", f"x={PADDING['x']}", "--suite", 1, "--baseline", path)
    assert "--write-baseline with the same file" in cli(*job).stderr
    assert "--write-baseline" not in cli(*job, "--handshake", "public").stderr


def test_a_star_is_the_only_wildcard_and_does_not_backtrack():
    entry = CaseEntry("c/s[1]/*/public/*", "why")
    assert excuse(entry, "c/s[1]/3/public/a,b") == "why"
    assert not excuse(entry, "c/s1/3/public/a,b")
    assert not excuse(CaseEntry("*a" * 50 + "b", "why"), "a" * 500)


def test_an_entry_by_case_excuses_a_crash_only_by_name_and_only_what_it_is_narrowed_to():
    assert not excuse(CaseEntry("k", "why"), "k", "error")
    assert excuse(CaseEntry("k", "why", "error"), "k", "error")
    narrow = CaseEntry("k", "why", "fail", blame="a", rule="r")
    assert excuse(narrow, "k", "fail", "a", "r")
    assert not excuse(narrow, "k", "fail", "b", "r")
    assert not excuse(narrow, "k", "fail", "a", "other")


@pytest.mark.parametrize(
    ("document", "problem"),
    [
        ([], "expected"),
        ({"known": ["k"]}, r"known\[0\]: expected an object"),
        ({"known": [{"case": "k"}]}, "it needs a reason"),
        ({"known": [{"reason": "r"}]}, "it needs an id"),
        ({"known": [{"case": 1, "reason": "r"}]}, "case must be text"),
        ({"known": [{"case": "k", "reason": "r", "blam": "a"}]}, "unknown key 'blam'"),
        ({"known": [{"id": "k", "reason": "r", "symptoms": "a"}]}, "symptoms must be a list"),
        ({"known": [], "differences": {"x": "a"}}, "differences: expected"),
        ({"known": [], "unsupported": {}}, "unsupported: expected"),
    ],
)
def test_a_bad_file_is_refused(path, document, problem):
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=problem):
        read_entries(path)
