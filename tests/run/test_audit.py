import json
from pathlib import Path

import pytest

from tests.driving import ONE_CELL, records

RECORDINGS = Path(__file__).parent.parent / "referee/recordings"


def whitewashed(text, path):
    """The recording with every verdict changed to a pass, so that the audit must find its own."""
    lines = records(text)
    for i, record in enumerate(lines):
        if record["type"] == "result":
            lines[i] = {"type": "result", "run": record["run"], "verdict": "pass"}
    path.write_text("".join(json.dumps(record) + "\n" for record in lines))
    return path


def findings(text):
    keys = ("verdict", "step", "blame", "rule")
    return [tuple(result.get(key) for key in keys) for result in records(text, "result")]


@pytest.mark.parametrize("path", sorted(RECORDINGS.glob("*.jsonl")), ids=lambda path: path.stem)
def test_traffic_of_real_implementations_keeps_its_verdicts(cli, tmp_path, path):
    recorded = path.read_text()
    done = cli("audit", whitewashed(recorded, tmp_path / "in.jsonl"))
    assert findings(done.stdout) == findings(recorded)


@pytest.mark.parametrize(
    ("name", "rule"),
    [("ts-mls-to-mlspp", "confirmation-tag"), ("mlspp-to-ts-mls", "valid-refused")],
)
def test_a_blank_left_half_is_blamed_on_ts_mls_in_both_directions(cli, tmp_path, name, rule):
    recorded = (RECORDINGS / f"{name}.jsonl").read_text()
    done = cli("audit", whitewashed(recorded, tmp_path / "in.jsonl"))
    assert findings(done.stdout) == [("fail", 1, "ts-mls", rule)]


def test_the_go_runners_output_passes_and_a_changed_packet_does_not(cli, go_output, tmp_path):
    sample = go_output
    assert findings(cli("audit", sample).stdout) == [("pass", None, None, None)] * 4
    document = json.loads(sample.read_text())
    first, other = (
        document["scripts"][name][0]["transcript"] for name in ("no_path_secret", "with_psk")
    )
    first[2]["response"] = other[2]["response"]
    (tmp_path / "go.json").write_text(json.dumps(document))
    done = cli("audit", tmp_path / "go.json")
    assert (done.returncode, findings(done.stdout)[0]) == (1, ("fail", 2, "mlspp", "group-id"))


@pytest.mark.parametrize("rpc", [[], ["--rpc"]], ids=["packets", "rpc"])
def test_the_library_audits_clean(cli, tmp_path, rpc):
    cli("run", "--suite", 1, "--script", "[!s]*/*", *rpc, "-o", tmp_path / "all.jsonl")
    done = cli("audit", tmp_path / "all.jsonl")
    assert done.returncode == 0, done.stderr
    assert {found[0] for found in findings(done.stdout)} == {"pass"}
    assert ("holds no private keys" in done.stderr) == (not rpc)


@pytest.mark.parametrize(
    ("bug", "rpc", "rule"),
    [("no-parent-hash", [], "path-parent-hash"), ("nonzero-padding", ["--rpc"], "padding-zero")],
)
def test_it_finds_a_planted_bug_by_itself(cli, tmp_path, bug, rpc, rule):
    live = cli("run", "-e", "Cab;Cac;Dac;Sa:1", "--client", f"x=builtin:{bug}", *ONE_CELL, *rpc)
    done = cli("audit", whitewashed(live.stdout, tmp_path / "in.jsonl"))
    assert done.returncode == 1
    assert findings(done.stdout)[0][2:] == ("x", rule)


def test_a_recording_with_a_step_cut_out_is_refused(cli, tmp_path):
    lines = cli("run", "-e", "Cab;Sa:1;Eb:1", *ONE_CELL, "--rpc").stdout.splitlines(True)
    (tmp_path / "cut.jsonl").write_text("".join(x for x in lines if '"protect"' not in x))
    done = cli("audit", tmp_path / "cut.jsonl")
    assert done.returncode == 2
    assert "cut.jsonl: run 0 is not a whole recording" in done.stderr


@pytest.fixture(scope="module")
def two_runs(cli):
    return cli("run", "-e", "CS", "--suite", 1).stdout.splitlines(keepends=True)


@pytest.mark.parametrize(("kept", "tail"), [(1, ""), (-1, '{"type":"result"}\n')])
def test_a_bad_or_empty_recording_leaves_the_output_file_alone(cli, tmp_path, two_runs, kept, tail):
    (tmp_path / "out").write_text("precious")
    done = cli("audit", "-", "-o", tmp_path / "out", input="".join(two_runs[:kept]) + tail)
    assert (done.returncode, (tmp_path / "out").read_text()) == (2, "precious")


def test_an_unfinished_job_stays_unfinished(cli, two_runs):
    stopped = json.dumps(json.loads(two_runs[-1]) | {"stopped": "interrupted"})
    for tail, why in ((stopped, "interrupted"), ("", "truncated")):
        done = cli("audit", "-", input="".join(two_runs[:-1]) + tail)
        assert records(done.stdout)[-1]["stopped"] == why
        assert (done.returncode, why in done.stderr) == (1, True)


def test_what_decided_the_jobs_status_decides_the_audits(cli, tmp_path, two_runs):
    incident = {"client": "builtin", "message": "it died"}
    for more in ({"problems": ["a stale entry"]}, {"incidents": [incident]}):
        summary = json.loads(two_runs[-1]) | more
        done = cli("audit", "-", input="".join(two_runs[:-1]) + json.dumps(summary))
        assert (done.returncode, records(done.stdout)[-1]) == (1, summary)
    job = ["run", "-e", "CS", "--client", "builtin:nonzero-padding", *ONE_CELL, "--rpc"]
    cli(*job, "--write-baseline", tmp_path / "known.json")
    done = cli("audit", "-", input=cli(*job, "--baseline", tmp_path / "known.json").stdout)
    assert (done.returncode, records(done.stdout)[-1]["known"]) == (0, 1)


@pytest.mark.parametrize("outputs", [{"ciphertext": {"a": "00"}}, {"keyPackages": "00"}])
def test_a_packet_in_the_wrong_shape_is_refused(cli, two_runs, outputs):
    damaged = json.dumps(json.loads(two_runs[2]) | {"outputs": outputs})
    done = cli("audit", "-", input="".join([*two_runs[:2], damaged, "\n", *two_runs[3:]]))
    assert (done.returncode, f"line 3: outputs.{min(outputs)}" in done.stderr) == (2, True)
