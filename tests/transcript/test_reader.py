import gzip
import json
import random
import re
import subprocess
import sys
import tracemalloc

import pytest

from mls_driver.diff.align import compare_transcripts
from mls_driver.diff.choices import Choices
from mls_driver.errors import InputError
from mls_driver.mls.suites import SUITES
from mls_driver.report import junit, markdown, tables
from mls_driver.report.digest import Digest
from mls_driver.report.page.details import Details
from mls_driver.report.page.document import as_html
from mls_driver.transcript.reader import open_transcript
from mls_driver.vectors.export import Exporter
from tests.recordings import ODD_VALUES, STORED, STORED_FAULTS, changed, load, places, runs, save


def problem(path):
    with pytest.raises(InputError) as caught:
        runs(path)
    assert str(caught.value).startswith(f"{path}: ")
    return str(caught.value)


def contents(path):
    return [(run.run, list(run.steps), run.result, run.lines) for run in runs(path)]


@pytest.fixture(scope="module")
def go(tmp_path_factory):
    """What mls-test-runner prints, which is the Go runner's format."""
    folder = tmp_path_factory.mktemp("go")
    steps = [{"action": "createGroup", "actor": "ana", "members": ["ben"]}]
    (folder / "s.json").write_text(json.dumps({"scripts": {"pair": steps}}))
    start = "from mls_driver.cli.test_runner import main; main()"
    options = ["-client", "builtin", "-suite", "1", "-config", folder / "s.json"]
    output = subprocess.check_output([sys.executable, "-c", start, *options])
    (folder / "go.json").write_bytes(output)
    return folder / "go.json"


def test_the_stored_transcript_of_format_1_still_opens():
    with open_transcript(STORED) as transcript:
        passed, failed = transcript.runs()
    assert transcript.header["seed"] == 1
    assert (transcript.summary["pass"], transcript.truncated) == (1, "")
    assert passed.run["actors"] == {"a": "builtin", "b": "builtin", "c": "builtin"}
    assert (failed.result["verdict"], failed.result["blame"]) == ("fail", "bad")
    records = load(STORED)
    for run in (passed, failed):
        assert [records[line - 1] for line in run.lines] == [run.run, *run.steps, run.result]
    with open_transcript(STORED_FAULTS) as transcript:
        assert [record["outcome"] for record in transcript] == ["rejected", "rejected"]


def test_every_command_reads_the_stored_transcript(cli):
    assert cli("diff", STORED, STORED).returncode == 0
    assert cli("report", STORED, STORED_FAULTS).returncode == 0
    assert cli("vectors", "--export", STORED).returncode == 0
    audit = cli("audit", STORED)
    assert "path-required" in audit.stdout + audit.stderr


def test_fields_and_records_of_a_later_version_pass_through(tmp_path):
    header, *records, summary = load(STORED)
    records = [record | {"later": [1]} for record in records]
    later, finding = {"type": "timing", "seconds": 1}, {"type": "finding", "id": "x", "later": 1}
    save(tmp_path / "t", [header, records[0], later, *records[1:], finding, summary])
    with open_transcript(tmp_path / "t") as transcript:
        read = [record for run in transcript for record in (run.run, *run.steps, run.result)]
    assert (read, transcript.unknown, transcript.findings) == (records, [later], [finding])


def test_a_gzipped_transcript_reads_the_same_and_may_be_truncated(tmp_path, go):
    for original in (go, STORED):
        packed = gzip.compress(original.read_bytes())
        (tmp_path / "t.gz").write_bytes(packed)
        assert contents(tmp_path / "t.gz") == contents(original)
    (tmp_path / "t.gz").write_bytes(packed[:-100])
    with open_transcript(tmp_path / "t.gz") as transcript:
        assert [run.result["verdict"] for run in transcript] == ["pass"]
    assert "truncated" in transcript.truncated


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_what_powershell_redirects_reads_the_same(tmp_path, go, encoding):
    for original in (STORED, go):
        (tmp_path / "t").write_text(original.read_text(), encoding, newline="\r\n")
        assert contents(tmp_path / "t") == contents(original)


def test_a_truncated_transcript_is_read_up_to_its_last_whole_run(tmp_path, go):
    for original in (STORED, go):
        text, whole, counts = original.read_text().rstrip(), contents(original), set()
        for end in (*range(text.index("\n", 20) + 1, len(text), 997), len(text) - 1):
            (tmp_path / "t").write_text(text[:end])
            with open_transcript(tmp_path / "t") as transcript:
                found = [run.result for run in transcript.runs()]
            assert found == [run[2] for run in whole[: len(found)]]
            assert "truncated" in transcript.truncated
            counts.add(len(found))
        assert counts == {0, 1, 2}


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ((0, "format"), "mls-transcript/2", 'line 1: unknown format "mls-transcript/2"'),
        ((1, "suite"), "1", "line 2: suite: expected an integer, found a string"),
        ((2, "calls", 0, "actor"), None, "line 3: calls[0].actor: expected a string, found null"),
        ((2, "calls", 0, "request"), {"x": 1}, "line 3: calls[0].request: not a CreateGroup"),
        ((2, "outputs"), {"commit": "xy"}, "line 3: outputs.commit: expected bytes in hex"),
        ((2, "run"), 9, "line 3: a step record of run 9, which has not begun"),
        ((2, "type"), 5, "line 3: type: expected one of header, run"),
        ((2, "type"), "Step ", "line 3: type: expected one of header, run"),
        ((1, "actors", "b"), 5, "line 2: actors.b: expected a string, found an integer"),
        ((2, "calls", 0), {"actor": "a"}, "line 3: calls[0].rpc: missing"),
        ((-2, "verdict"), "won", "verdict: unknown value 'won'"),
    ],
)
def test_a_wrong_record_is_named_by_line_and_field(tmp_path, path, value, message):
    assert message in problem(save(tmp_path / "t", changed(load(STORED), path, lambda _: value)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"client builtin: mls-driver\n", "a transcript is what"),
        (b'{"scripts": {"s": [{"action": "createGroup"}]}}', "this is a script file"),
        (b'{"scripts": {"s": [],}}', "line 1: not JSON"),
        (b"\x1f\x8b\x07\xff" * 9, "the gzip data is damaged"),
        (b"PK\x03\xff" * 9, "not UTF-8 text"),
        (b"[" * 100_000 + b"\n", "nested too deeply"),
        (STORED.read_bytes() * 2, "a second header"),
        (STORED.read_bytes().replace(b"\n", b"\n1 run: 1 pass\n", 1), "line 2: not JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "t").write_bytes(content)
    assert message in problem(tmp_path / "t")


def test_log_lines_round_a_recording_are_named_as_the_cause(tmp_path, go):
    log = "2027/01/02 10:00:00 Connecting to localhost:50051\n"
    for original in (go, STORED):
        lines = original.read_text().splitlines(keepends=True)
        stamped = [f"2027-01-02T10:00:00Z {line}" for line in lines]
        for mixed in (
            [log * 40, *lines],
            ['{"level":"info"}\n', *lines],
            [*lines, "exit status 1\n"],
            *([*lines[:at], log, *lines[at:]] for at in range(2, 14)),
            stamped,
        ):
            (tmp_path / "t").write_text("".join(mixed))
            assert re.search("log line.*without 2>&1", problem(tmp_path / "t"))


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    assert "No such file" in problem(tmp_path / "none")
    assert "directory" in problem(tmp_path)


def test_the_go_runners_output_becomes_our_records(go_output):
    path = go_output
    first, *others = runs(path)
    assert [run.result["verdict"] for run in others] == ["pass"] * 3
    assert (first.run["script"], first.run["handshake"]) == ("no_path_secret", "public")
    create, package, *_ = first.steps
    assert create["calls"][0]["request"]["identity"] == b"alice".hex()
    assert package["outputs"]["keyPackage"].startswith("00010005")
    assert '"actor": "bob"' in path.read_text().splitlines()[first.lines[2]]


@pytest.mark.parametrize(
    ("code", "verdict"),
    [("Internal", "fail"), ("Unimplemented", "unsupported"), ("Unavailable", "error")],
)
def test_the_go_runners_errors_become_verdicts(tmp_path, go, code, verdict):
    document = json.loads(go.read_text())
    document["scripts"]["pair"][0] |= {"error": f"rpc error: code = {code} desc", "failed_step": 0}
    first, second = runs(save(tmp_path / "t", [document]))
    assert (first.result["verdict"], first.result["scriptStep"]) == (verdict, 0)
    assert second.result["verdict"] == "pass"


def test_one_large_run_is_not_held_in_memory(tmp_path):
    header, run, step, *_ = load(STORED)
    steps = [step | {"index": i, "outputs": {"commit": "ab" * 250_000}} for i in range(80)]
    save(tmp_path / "t", [header, run, *steps, {"type": "result", "run": 0, "verdict": "pass"}])
    tracemalloc.start()
    try:
        (found,) = runs(tmp_path / "t")
        assert all(a == b for a, b in zip(found.steps, steps, strict=True))
        assert tracemalloc.get_traced_memory()[1] < (tmp_path / "t").stat().st_size / 2
    finally:
        tracemalloc.stop()


def consume(path, original):
    """All that reads a transcript. Whatever the reader lets through must break none of it."""
    digest, details = Digest(), Details()
    with open_transcript(path) as transcript:
        digest.read(transcript, details)
    digest.finish()
    "".join(as_html(digest, details)).encode()
    for render in (tables.as_csv, tables.as_json, markdown.as_markdown, junit.as_junit):
        "".join(render(digest)).encode()
    for exact in (False, True):
        with open_transcript(original) as old, open_transcript(path) as new:
            list(compare_transcripts(old, new, exact))
    for run in runs(path):
        Choices().add(run.run, run.steps)
        Exporter(1 << 20).add(run, SUITES)


@pytest.fixture(scope="module")
def todays(cli, tmp_path_factory):
    """A failed run and a failed fault, with the fields that the stored transcripts predate."""
    path = tmp_path_factory.mktemp("today") / "t"
    options = ("--client", "builtin:no-parent-hash", "--suite", 1, "--handshake", "private")
    cli("run", "-e", "Cab;Ua;Sa:1", *options, "--seed", 1, "-o", path)
    header, *run, result, summary = load(path)
    cli("faults", "--fault", "update-leaf-same-key", "--suite", 1, "--seed", 1, "-o", path)
    fault = load(path)[1] | {"outcome": "accepted", "verdict": "fail"}
    assert "at_issue" in run[-1] and "twinPacket" in fault
    other = {"verdict": "fail", "rule": "epoch", "step": 0}
    failures = [result | {"others": [other]}, fault | {"others": [other | {"outcome": "damaged"}]}]
    finding = {"type": "finding", "id": "x", "blame": None, "rule": "epoch", "message": "m"}
    incidents = {"incidents": [{"client": "builtin", "message": "m", "known": "k"}]}
    return save(path, [header | {"command": "test"}, *run, *failures, finding, summary | incidents])


def test_nothing_but_input_errors_come_of_damaged_transcripts(tmp_path, go, todays):
    chance, refused, rounds = random.Random(0), 0, 450
    documents = {path: load(path) for path in (STORED, STORED_FAULTS, todays)}
    documents[go] = [json.loads(go.read_text())]
    paths = {original: list(places(document)) for original, document in documents.items()}
    for _ in range(rounds):
        original = chance.choice([todays, *documents])
        if chance.random() < 0.2:
            damaged = bytearray(original.read_bytes())
            damaged[chance.randrange(len(damaged))] = chance.choice(b'019af"{[,:\n\xff')
            (tmp_path / "t").write_bytes(damaged)
        else:
            path = chance.choice(paths[original])
            save(
                tmp_path / "t",
                changed(documents[original], path, lambda _: chance.choice(ODD_VALUES)),
            )
        try:
            consume(tmp_path / "t", original)
        except InputError:
            refused += 1
    assert rounds / 4 < refused < rounds
