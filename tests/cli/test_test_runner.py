import json
import subprocess
import sys

import pytest

from mls_driver.cli.test_runner import parse_flags
from mls_driver.clients.process import free_port
from mls_driver.errors import InputError
from tests.driving import group, unruly, write_scripts


def runner(*args, **options):
    command = [sys.executable, "-m", "mls_driver.cli.test_runner", *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def test_flags_are_read_as_go_reads_them():
    words = "-client a:1 --client=b:2 --suite 0x2 -config=x=y.json -public --random=false --"
    flags = parse_flags(words.split())
    assert (flags["client"], flags["suite"], flags["config"]) == (("a:1", "b:2"), 2, "x=y.json")
    assert (flags["public"], flags["random"], flags["private"]) == (True, False, False)


@pytest.mark.parametrize("words", ["-nope", "-suite", "-suite x", "-public=maybe", "-public true"])
def test_bad_flags(words):
    with pytest.raises(InputError):
        parse_flags(words.split())


def test_exit_codes(tmp_path):
    write_scripts(tmp_path / "config.json", s=group("bob"))
    down = ["-client", f"127.0.0.1:{free_port()}", "-timeout", 1]
    cases = [["-h"], ["-nope"], [], ["-client", "builtin", "-config", "missing"], down]
    assert [runner(*case, cwd=tmp_path).returncode for case in cases] == [0, 2, 2, 1, 1]
    quiet = runner("-client", "builtin", "-quiet", cwd=tmp_path)
    assert (quiet.returncode, quiet.stdout) == (0, "")


def test_passing_output_runs_every_assignment_and_never_says_error(tmp_path):
    file = write_scripts(tmp_path / "s.json", no_errors=group("terror", "b", "c"), other=group())
    done = runner("-client=builtin", "-client=builtin", "-suite=1", "-private", "-config", file)
    assert "error" not in done.stdout + done.stderr
    scripts = json.loads(done.stdout)["scripts"]
    assert {name: len(runs) for name, runs in scripts.items()} == {"no_errors": 16, "other": 2}
    assert "terror" in scripts["no_errors"][0]["actors"]
    assert done.returncode == 0


def test_a_refusal_or_a_missing_rpc_fails_as_it_does_under_the_go_runner(tmp_path):
    file = write_scripts(tmp_path / "s.json", a=group("lacking"), b=group("refuse"), c=group("bob"))
    with unruly() as (address, _):
        done, fast = (
            runner("-client", address, "-public", "-config", file, *more)
            for more in ([], ["-fail-fast"])
        )
    (a,), (b,), (c,) = json.loads(done.stdout)["scripts"].values()
    assert (a["failed_step"], a["verdict"], b["verdict"]) == (0, "unsupported", "fail")
    assert "no, thank you" in b["error"]
    assert json.loads(b["failed_step_json"])["action"] == "createGroup"
    assert [entry["rpc"] for entry in b["transcript"]] == ["CreateGroup"]
    assert "error" not in c
    assert list(json.loads(fast.stdout)["scripts"]) == ["a"]
    assert done.returncode == fast.returncode == 1


@pytest.mark.parametrize(("option", "status"), [("--no-tree", 1), ("--no-forced-path", 0)])
def test_an_ignored_request_passes_only_where_the_go_runner_would_get_through(
    tmp_path, option, status
):
    add = {"action": "fullCommit", "actor": "alice", "joiners": ["bob"], "force_path": True}
    steps = [*group(), {"action": "createKeyPackage", "actor": "bob"}]
    steps.append(add | {"byValue": [{"proposalType": "add", "keyPackage": 1}]})
    with unruly(option, "--name", "unheard of") as (address, _):
        config = write_scripts(tmp_path / "s.json", s=steps)
        done = runner("-client", address, "-public", "-config", config)
    ((run,),) = json.loads(done.stdout)["scripts"].values()
    assert (done.returncode, "error" in run) == (status, bool(status))
    assert status or "force_path" in run["unsupported"]


def test_the_output_has_the_shape_of_the_go_runners(data, go_output):
    def shape(run):
        def keys(message):  # an id of 0 is left out, like every default value
            return [(key, type(value)) for key, value in message.items() if key[-3:] != "_id"]

        calls = run["transcript"]
        return list(run), [
            (list(c), c["actor"], c["rpc"], keys(c["request"]), keys(c["response"])) for c in calls
        ]

    config = data / "configs/welcome_join.json"
    done = runner("-client", "builtin", "-suite", 1, "-public", "-config", config)
    ours = json.loads(done.stdout)
    assert done.stdout.replace("\\u006f", "o") == json.dumps(ours, indent=2) + "\n"
    theirs = json.loads(go_output.read_text())["scripts"]
    assert {name: shape(runs[0]) for name, runs in ours["scripts"].items()} == {
        name: shape(runs[0]) for name, runs in theirs.items()
    }


def test_the_clients_of_the_config_apply_if_no_flag_names_one(tmp_path):
    config = {"clients": ["builtin:nonzero-padding"], "scripts": {"s": "CS"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    codes = [runner("-suite=1", *x, cwd=tmp_path).returncode for x in ([], ["-client=builtin"])]
    assert codes == [1, 0]
