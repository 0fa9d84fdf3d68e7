import gc
import re
import signal
import sys
import threading

import pytest

from mls_driver import InputError, run_conformance, run_script, run_scripts
from mls_driver.explore.play import Player
from mls_driver.faults.trial import Bench
from tests.driving import ROOT, group, records, unruly, wait_until


def test_a_script_gives_typed_results_with_their_steps():
    job = run_script("Cab;Sa:1;Eb:1", suites=[1], handshake="public", seed=7)
    (run,) = job.runs
    assert (job.passed, job.seed, job.counts["pass"]) == (True, 7, 1)
    assert (run.verdict, run.actors) == ("pass", {"a": "builtin", "b": "builtin"})
    assert run.steps[-1].action == "unprotect"
    assert run.steps[-1].outputs["applicationData"] == run.steps[-2].outputs["applicationData"]


def test_it_changes_no_global_state_and_works_after_grpc(capfd):
    def state():
        handlers = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
        return gc.get_threshold(), gc.get_freeze_count(), sys.getswitchinterval(), handlers

    before, threads = state(), set(threading.enumerate())
    with unruly() as (address, _):
        assert run_script(group("bob"), clients={"x": address}).passed
    job = run_scripts(tags=["basic", "psk"], suites=[1])  # enough for a worker process
    assert job.passed
    assert all(run.steps for run in job.runs)
    assert state() == before
    wait_until(lambda: set(threading.enumerate()) <= threads)
    assert capfd.readouterr() == ("", "")


def test_a_conformance_job_has_findings_faults_and_a_transcript(tmp_path):
    job = run_conformance(
        clients={"x": "builtin:nonzero-padding"},
        scripts=["hello", "faults/message-padding"],
        suites=[1],
        output=tmp_path / "out.jsonl",
    )
    (finding,) = job.findings
    assert not job
    assert (finding.blame, finding.rule, finding.section) == ("x", "padding-zero", "6.3.1")
    assert [fault.fault for fault in job.faults] == ["message-padding"]
    (record,) = records((tmp_path / "out.jsonl").read_text(), "finding")
    assert record["rerun"] == job.rerun(finding)


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"suite": 1}, TypeError, "unknown option 'suite'"),
        ({"tags": "basic"}, TypeError, "takes a list"),
        ({"clients": ["builtin"]}, TypeError, "takes a dict"),
        ({"handshake": "firm"}, InputError, "not one of"),
        ({"suites": [99]}, InputError, "no client has it"),
    ],
)
def test_a_mistake_raises(options, error, text):
    with pytest.raises(error, match=text):
        run_script("Cab", **options)


def test_the_examples_in_the_manual_pass():
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    names = {}
    exec(examples[0], names)
    names["test_a_removed_member_reads_nothing"]()


@pytest.mark.parametrize(("owner", "method"), [(Bench, "run"), (Player, "play")])
def test_a_defect_of_the_driver_is_an_error_of_one_case_and_accuses_nobody(
    monkeypatch, owner, method
):
    monkeypatch.setattr(owner, method, lambda *arguments: 1 / 0)
    cases = ["hello", "tour/sizes-1a", "faults/message-padding"]
    job = run_conformance(clients={"x": "builtin"}, scripts=cases, suites=[1], jobs=1)
    assert [(finding.id, finding.blame) for finding in job.findings] == [
        ("mls-driver/defect", None)
    ]
    assert job.counts["pass"] > job.counts["error"] == 1
