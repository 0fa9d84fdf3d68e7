import json

from mls_driver.script.load import json_schema
from tests.driving import ONE_CELL, records, write_scripts


def test_a_good_file(cli):
    done = cli("check", "-e", "Cab")
    assert done.stdout.startswith("1 script, ")
    assert done.returncode == 0


def test_the_problems_of_all_files_are_reported(cli, tmp_path):
    first = write_scripts(tmp_path / "first.json", s=[{"action": "dance", "actor": "a"}])
    done = cli("check", first, tmp_path / "second.json")
    assert "first.json" in done.stderr
    assert "second.json: No such file" in done.stderr
    assert done.returncode == 2


def test_the_list_is_what_run_does(cli):
    job = ["-e", "Cab;Cac;Cad", "--client", "builtin", "--client", "builtin", *ONE_CELL]
    listed = [line.split("\t")[4] for line in cli("check", "--list", *job).stdout.splitlines()]
    ran = records(cli("run", *job).stdout, "run")
    assert listed == [" ".join(map("=".join, run["actors"].items())) for run in ran]
    assert len(listed) == 6


def test_an_expansion_is_a_script_file_that_runs(cli, tmp_path):
    file = tmp_path / "s.json"
    file.write_text(cli("check", "--expand", "-e", "Cab;Sa:1;Dab;Sa2;Eb:1,!2").stdout)
    (steps,) = json.loads(file.read_text())["scripts"].values()
    assert steps[0]["action"] == "createGroup"
    assert len(file.read_text().splitlines()) == len(steps) + 4
    assert cli("run", file, *ONE_CELL).returncode == 0


def test_the_schema(cli):
    assert json.loads(cli("check", "--schema").stdout) == json_schema()
