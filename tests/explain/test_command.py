import json

import pytest

from tests.recordings import load, record, save, story


@pytest.fixture(scope="module")
def failing(cli, tmp_path_factory):
    client = ["--client", "mine=builtin:commit-secret-short", "--handshake", "public"]
    return record(cli, tmp_path_factory.mktemp("failing"), story(), "--rpc", *client)


def test_the_values_are_in_order_and_the_bracket_is_marked(cli, failing):
    shown = cli("explain", failing).stdout
    names = [
        *("ratchet_tree after the proposals", "filtered direct path", "resolutions", "tree_hash"),
        *("path_secret[3]", "commit_secret", "FramedContentTBS", "confirmed_transcript_hash"),
        *("GroupContext", "joiner_secret", "psk_secret", "epoch_secret", "confirmation_key"),
    ]
    rows = [line[9:].split(" = ")[0].split(",")[0] for line in shown.splitlines()]
    assert sorted(names, key=rows.index) == names
    assert "Last provably right:   path_secret[3]" in shown
    assert "First provably wrong:  commit_secret" in shown and "one derivation short" in shown
    assert cli("explain", failing, "--run", 0).stdout == shown


def test_json_has_the_values_that_the_other_members_would_reach(cli, tmp_path):
    recording = record(cli, tmp_path, story(), "--rpc", "--handshake", "private")
    explained = json.loads(cli("explain", recording, "--run", 0, "--json").stdout)
    values = {entry["name"]: entry.get("value") for entry in explained["values"]}
    step = next(x for x in load(recording) if x.get("index") == explained["step"])
    assert values["epoch_authenticator"] == step["outputs"]["epochAuthenticator"]


def test_an_audit_of_the_recording_agrees_with_the_run(cli, failing, tmp_path):
    records = load(failing)
    (result,) = (x for x in records if x["type"] == "result")
    passing = [x | {"verdict": "pass"} if x is result else x for x in records]
    cli("audit", save(tmp_path / "in.jsonl", passing), "-o", tmp_path / "out.jsonl")
    (audited,) = (x for x in load(tmp_path / "out.jsonl") if x["type"] == "result")
    assert audited["message"] == result["message"]


def test_without_rpc_it_gives_the_bracket_and_the_command_to_record_with(cli, tmp_path):
    recording = record(cli, tmp_path, story(), "--client", "mine=builtin:commit-secret-short")
    shown = cli("explain", recording).stdout
    assert "commit_secret is the first that is provably wrong" in shown
    assert "--rpc -o recording.jsonl" in shown and "epoch_secret" not in shown


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--run", 9], "there is no run 9"),
        (["--step", 99], "has no step 99"),
        (["--finding", "x"], "mine/sends/confirmation-tag"),
        (["--fault", "x"], "there is no fault x"),
    ],
)
def test_what_is_not_there_is_named(cli, failing, options, cause):
    done = cli("explain", failing, *options)
    assert (done.returncode, cause in done.stderr) == (2, True)


def test_a_fault_is_shown_beside_its_twin(cli, tmp_path):
    output = tmp_path / "faults.jsonl"
    options = ["--suite", 1, "--handshake", "private", "--rpc", "-o", output]
    cli("faults", "--client", "builtin", "--fault", "remove-blank-leaf", *options)
    shown = cli("explain", output, "--fault", "remove-blank-leaf").stdout
    opened = shown.partition("Opened, content:")[2]
    marked = [line.split()[1] for line in opened.splitlines() if line.startswith("*")]
    assert "The one field that differs" in shown and marked[0] == "removed:"
