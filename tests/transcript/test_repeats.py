from mls_driver.transcript.reader import open_transcript
from tests.driving import ONE_CELL, group, records, write_scripts


def welcomes(step):
    return [call["request"]["welcome"] for call in step["calls"] if call["rpc"] == "JoinGroup"]


def test_a_large_welcome_is_written_once_and_read_back_for_each_joiner(cli, tmp_path):
    file = write_scripts(tmp_path / "s.json", s=group(*(f"m{i}" for i in range(80))))
    cli("run", file, *ONE_CELL, "--rpc", "-o", tmp_path / "t.jsonl")
    (written,) = records((tmp_path / "t.jsonl").read_text(), "step")
    welcome = written["outputs"]["welcome"]
    assert welcomes(written) == [welcome] + [None] * 79
    with open_transcript(tmp_path / "t.jsonl") as transcript:
        (step,) = next(transcript.runs()).steps
    assert welcomes(step) == [welcome] * 80
    assert records(cli("audit", tmp_path / "t.jsonl").stdout, "step") == [written]
    assert cli("run", "--expect", tmp_path / "t.jsonl").returncode == 0
