"""`run --expect`, and our own golden transcripts.

A change to one of those is a change to what we put on the wire. If it is meant, `make golden`
records them anew.
"""

import json
from pathlib import Path

import pytest

from mls_driver.cli import run
from mls_driver.errors import InputError
from mls_driver.job.workload import Workload
from tests.driving import ONE_CELL, ROOT, launch, records, write_scripts

STORY = "Cab;Cac;Sa:1;Eb:1"


@pytest.mark.parametrize("name", ["story", "nist-private", "planted-bug"])
def test_our_golden_transcripts(cli, name):
    done = cli("run", "--expect", f"tests/golden/{name}.jsonl", cwd=ROOT)
    assert done.returncode == 0, done.stderr
    assert done.stdout == (ROOT / f"tests/golden/{name}.jsonl").read_text()


@pytest.fixture(scope="module")
def recording(cli):
    clients = ["--client", "x=builtin", "--client", "y=builtin", "--pin", "a=y", "--shard", "2/2"]
    return cli("run", "-e", STORY, *clients, "--suite", 2, "--rpc", "--no-referee").stdout


def expect(cli, tmp_path, text, *options):
    (tmp_path / "g.jsonl").write_text(text)
    return cli("run", "--expect", "g.jsonl", *options, cwd=tmp_path)


def test_the_recorded_seed_and_settings_are_used(cli, tmp_path, recording):
    done = expect(cli, tmp_path, recording)
    assert (done.returncode, done.stdout) == (0, recording)
    assert "byte for byte" in done.stderr


def test_a_recording_is_repeated_without_the_scripts_that_were_bundled_later(cli, tmp_path):
    def record(*names):
        return cli("run", *(f"--script={name}" for name in names), *ONE_CELL, "--seed", 1).stdout

    new = record("hello", "second_welcome")
    assert expect(cli, tmp_path, new).stdout == new
    old = record("hello").replace('"scripts":["hello"]', '"scripts":["hello","second_w*"]')
    assert "second_w*" in old
    done = expect(cli, tmp_path, old)
    assert (done.returncode, done.stdout) == (0, old), done.stderr


def test_the_first_difference_is_named_by_its_line(cli, tmp_path, recording):
    lines = recording.splitlines(keepends=True)
    number = [n for n, line in enumerate(lines) if '"action":"unprotect"' in line][1]
    lines[number] = lines[number].replace('"applicationData":"31"', '"applicationData":"32"')
    done = expect(cli, tmp_path, "".join(lines))
    assert f"g.jsonl: line {number + 1}: " in done.stderr
    assert "applicationData: was 32, is now 31" in done.stderr
    assert len(records(done.stdout, "run")) == 2
    assert done.returncode == 1


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["--handshake", "public"], "private is no longer run"),
        (["--suite", 2, "--suite", 3], "no more runs, but now"),
        (["-e", "Cab"], "line 2: was shorthand/Cab;Cac"),
        (["--seed", 1], "line 3: "),
    ],
)
def test_the_command_line_overrides_the_recording(cli, tmp_path, recording, options, problem):
    done = expect(cli, tmp_path, recording, *options)
    assert problem in done.stderr
    assert done.returncode == 1


def test_a_truncated_recording_does_not_pass(cli, tmp_path, recording):
    done = expect(cli, tmp_path, recording[: len(recording) // 2])
    assert "truncated" in done.stderr
    assert done.returncode == 1


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"format": "mls-transcript/2"}, "unknown format"),
        ({"plan": None}, "g.jsonl: line 1"),
        ({"plan": {"suites": ["many"]}}, "line 1: plan.suites[0]"),
        ({"plan": {"files": [4]}}, "line 1: plan.files[0]"),
        ({"plan": {"handshake": "firm"}}, "firm"),
    ],
)
def test_a_bad_header_is_refused(cli, tmp_path, recording, change, problem):
    header, rest = recording.split("\n", 1)
    done = expect(cli, tmp_path, json.dumps(json.loads(header) | change) + "\n" + rest)
    assert problem in done.stderr
    assert done.returncode == 2


def test_the_recording_is_not_overwritten(cli, tmp_path, recording):
    assert expect(cli, tmp_path, recording, "-o", "g.jsonl").returncode == 2
    assert (tmp_path / "g.jsonl").read_text() == recording


def test_an_outside_client_is_compared_by_meaning_and_never_launched_by_the_file(cli, tmp_path):
    text = cli("run", "-e", STORY, *launch("x"), *ONE_CELL).stdout
    done = expect(cli, tmp_path, text)
    assert (done.returncode, "never starts a process" in done.stderr) == (2, True)
    done = expect(cli, tmp_path, text, *launch("x"))
    assert (done.returncode, "by meaning" in done.stderr) == (0, True)


def test_nor_by_a_harness_that_only_the_file_names(cli, tmp_path):
    write_scripts(tmp_path / "s.json", s=STORY)
    harness = {"launch": {"x": launch("x")[1][2:]}, "groups": {"g": {"files": ["s.json"]}}}
    (tmp_path / "h.json").write_text(json.dumps(harness))
    text = cli("run", "h.json", cwd=tmp_path).stdout
    assert expect(cli, tmp_path, text).returncode == 2
    assert expect(cli, tmp_path, text, "h.json").returncode == 0


def test_a_job_in_which_nothing_ran_is_never_the_same(cli, tmp_path):
    absent = ["--launch", "x=no-such-server {port}", "--optional", "x"]
    for options in (["--shard", "2/2"], absent):
        done = expect(cli, tmp_path, cli("run", "-e", STORY, *ONE_CELL, *options).stdout, *options)
        assert (done.returncode, "nothing was compared" in done.stderr) == (1, True)
        assert cli("diff", "g.jsonl", "g.jsonl", cwd=tmp_path).returncode == 2


@pytest.mark.parametrize("key", ["files", "profiles"])
def test_a_recording_cannot_have_a_file_shown(cli, tmp_path, recording, key):
    (tmp_path / "private").write_text('{"hunter2": hunter2}')
    header, rest = recording.split("\n", 1)
    header = json.loads(header)
    header["plan" if key == "files" else "settings"][key] = ["private"]
    done = expect(cli, tmp_path, json.dumps(header) + "\n" + rest)
    assert (done.returncode, "it names private" in done.stderr) == (2, True)
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize("through", ["header", "script file"])
def test_a_recording_cannot_lead_to_another_machine(through, tmp_path, monkeypatch):
    """It is refused as the job is put together, before anything could be reached."""
    address = "mls.invalid:50051"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Workload, "open", lambda self: pytest.fail("it went on to connect"))
    Path("s.json").write_text(json.dumps({"clients": [address], "scripts": {"s": "Cab"}}))
    plan = (
        {"shorthands": ["Cab"], "clients": ["x"]} if through == "header" else {"files": ["s.json"]}
    )
    header = {"type": "header", "format": "mls-transcript/1", "seed": 1, "settings": {}}
    header |= {"clients": {"x": {"spec": address}}, "plan": plan}
    Path("g.jsonl").write_text(json.dumps(header) + "\n")
    with pytest.raises(InputError, match="never leads to another machine"):
        run.command.main(["--expect", "g.jsonl"], standalone_mode=False)
