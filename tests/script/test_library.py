import json
import re
from pathlib import Path

import pytest

from mls_driver.clients.embedded import Embedded
from mls_driver.faults.planted import BUGS
from mls_driver.job.perform import perform
from mls_driver.referee.referee import before_call
from mls_driver.run.case import Options, Run
from mls_driver.run.interpreter import execute
from mls_driver.script.actions import ACTIONS
from mls_driver.script.load import dump_script, load_library
from mls_driver.verdict.obligation import Duty

SCRIPTS = [script for file in load_library() for script in file.scripts]


def result(script, client, handshake, suite=1):
    run = Run(0, script, suite, handshake, dict.fromkeys(script.actors, client.label))
    outcome = perform(run, {client.label: client}, Options(seed=1))
    outcome.steps.discard()
    return outcome.result


def test_each_scenario_says_what_it_tests():
    assert len(SCRIPTS) >= 100
    for script in SCRIPTS:
        assert script.comment.endswith(".") and script.tags, script.name
        assert re.fullmatch(r"\d+(\.\d+)*", script.section), script.name


def test_every_key_of_every_action_is_used():
    used = {(step["action"], key) for s in SCRIPTS for step in dump_script(s) for key in step}
    keys = {(name, key.name) for name, action in ACTIONS.items() for key in action.keys}
    assert keys - used == set()


def test_the_docs_list_every_file_and_tag():
    page = (Path(__file__).parents[2] / "docs" / "library.md").read_text("utf-8")
    words = {word for script in SCRIPTS for word in (script.config, *script.tags)}
    assert {word for word in words if f"`{word}`" not in page} == set()


@pytest.mark.parametrize("handshake", ["public", "private"])
def test_the_embedded_client_passes(handshake):
    """The suites take turns, the two slowest least often."""
    client, suites = Embedded("builtin"), [1, 2, 3, 1, 2, 3, 7, 1, 3, 4, 1, 2, 3, 6, 1, 5]
    results = {
        f"{script.config}/{script.name}": result(script, client, handshake, suites[n % len(suites)])
        for n, script in enumerate(SCRIPTS)
    }
    assert {name: r for name, r in results.items() if r["verdict"] != "pass"} == {}


@pytest.fixture(scope="module")
def played():
    """The step records of every small script, and the duty at each call that expects `either`."""
    steps, excused = [], []

    def spy(actor, rpc, obligation, expected, limits):
        if expected == "either":
            excused.append((script.name, obligation.duty))
        return before_call(actor, rpc, obligation, expected, limits)

    clients = {"builtin": Embedded("builtin")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mls_driver.run.caller.before_call", spy)
        for script in (script for script in SCRIPTS if len(script.actors) < 7):
            run = Run(0, script, 1, "public", dict.fromkeys(script.actors, "builtin"))
            steps += [r for r in execute(run, clients, Options(1)) if r["type"] == "step"]
    return steps, excused


def test_each_action_declares_the_outputs_that_it_has(played):
    found = {name: set() for name in ACTIONS}
    for step in played[0]:
        found[step["action"]] |= step["outputs"].keys() - {"refused"}
    assert found == {name: set(action.outputs) for name, action in ACTIONS.items()}


def test_no_script_excuses_the_refusal_of_a_valid_call(played):
    assert played[1]
    assert [name for name, duty in played[1] if duty not in (Duty.EITHER, Duty.REFUSE)] == []


@pytest.mark.parametrize("name", BUGS)
def test_a_planted_bug_is_caught_playing_against_itself(name):
    client = Embedded("faulty", hooks=BUGS[name].hooks(), name=f"builtin:{name}")
    smallest_first = sorted(SCRIPTS, key=lambda script: len(script.steps) + len(script.actors))
    results = (result(s, client, mode) for s in smallest_first for mode in ("public", "private"))
    failure = next(r for r in results if r["verdict"] != "pass")
    assert (failure["verdict"], failure["blame"]) == ("fail", "faulty")


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("Cab;Sa:1;Dab;Sa2;Eb:1,!2", 0),
        ("Cab;Sa:1;Dab;Sa2;Eb:2", 1),
        ("Cab;Sa:1;Ua;Eb:!1", 1),
        ("Cab;Sa:1;Ec:1", 1),
        ("CSD;Eb:1;Ec:!1;Jca;Uca;Sc:2_0;Sb:3;Ea:2,!3;Cab;Eb:!2", 0),
    ],
)
def test_shorthand_runs(cli, text, status):
    done = cli("run", "--suite", 1, "-e", text)
    assert done.returncode == status, done.stderr
    assert json.loads(done.stdout.splitlines()[-1])["fail" if status else "pass"] == 2
