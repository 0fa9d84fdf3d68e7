import os
import subprocess

import pytest

from mls_driver.cli.main import COMMANDS
from tests.driving import DRIVER, ONE_CELL, records


def test_the_help_describes_each_command_in_a_whole_line(cli):
    listed = cli("--help").stdout.partition("Commands:\n")[2].splitlines()
    assert [line.split()[0] for line in listed] == list(COMMANDS)
    assert not any(line.endswith("...") for line in listed)


def test_a_range_is_in_the_error_and_not_in_the_help(cli):
    assert "<=" not in cli("run", "--help").stdout
    assert "1<=x<=1024" in cli("run", "--jobs", 0).stderr


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
@pytest.mark.parametrize("words", [["--help"], ["--version"], ["check", "-e", "CS"]])
def test_a_full_disk_is_one_line(words):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*DRIVER, *words], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "output: No space left on device\n")


def test_a_job_needs_no_standard_streams(tmp_path):
    job = [*DRIVER, "run", "-e", "CS", *ONE_CELL, "-o", tmp_path / "t.jsonl"]
    assert subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *job]).returncode == 0
    assert records((tmp_path / "t.jsonl").read_text())[-1]["pass"] == 1


def test_the_transcript_and_a_new_baseline_cannot_share_a_file(cli, tmp_path):
    done = cli("run", "-e", "CS", "-o", "x", "--write-baseline", "./x", cwd=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
