import re

import pytest

from mls_driver.diff.contrast import Contrast
from mls_driver.transcript.writer import Spool
from tests.driving import ONE_CELL, group, launch, records, write_scripts

STORY = "Cab;Cac;Ua;Sb:1;Ec:1;Dab"


def test_two_good_clients_agree(cli):
    done = cli("compare", "builtin", "builtin", "-e", STORY, "--suite", 1)
    assert re.search(r"alone +2 pass +2 pass\nmixed +6 pass", done.stdout)
    assert "The same at all" in done.stdout
    assert "key package size, suite 1" in done.stdout
    assert "At fault" not in done.stdout
    assert done.returncode == 0


@pytest.mark.parametrize("order", [1, -1])
def test_a_planted_bug_is_blamed_on_its_client(cli, tmp_path, order):
    sides, output = ["good=builtin", "bad=builtin:no-parent-hash"][::order], tmp_path / "t.jsonl"
    done = cli("compare", *sides, "-e", STORY, *ONE_CELL, "-o", output)
    assert re.search(r"bad -> \w+ +\d+ runs? +at fault: bad", done.stdout)
    assert "good ->" not in done.stdout
    assert "At fault: bad." in done.stdout
    assert "rerun     mls-driver run" in done.stdout
    assert records(output.read_text())[-1]["fail"] > 0
    assert done.returncode == 1


def test_what_one_client_lacks_is_shown_and_is_no_failure(cli, tmp_path):
    file = write_scripts(tmp_path / "s.json", ok=group("bob"), more=group("lacking"))
    done = cli("compare", "builtin", "x", *launch("x"), file, "--handshake", "public")
    assert re.search(r"suites +1 2 3 4 5 6 7 +1\n", done.stdout)
    assert re.search(r"s/more +pass +unsupported", done.stdout)
    assert re.search(r"x, in 2 runs: .*not written yet", done.stdout)
    assert done.returncode == 0


def test_with_jsonl_the_comparison_moves_to_standard_error(cli):
    done = cli("compare", "builtin", "builtin", "-e", "Cab", *ONE_CELL, "--format", "jsonl")
    assert len(records(done.stdout, "result")) == 4
    assert "alone" in done.stderr


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        ("a a --client a=builtin", "A and B are both a"),
        ("builtin builtin --client c=builtin", "c is neither A nor B"),
        ("builtin scripts.json", "expected builtin, builtin:BUG or HOST:PORT"),
    ],
)
def test_bad_sides(cli, words, problem):
    done = cli("compare", *words.split())
    assert problem in done.stderr
    assert done.returncode == 2


@pytest.mark.parametrize(
    ("other", "verdict", "shown", "differs"),
    [
        ([{"removedIndex[0]": "1"}, {"removedLeaf[0]": "bb"}], "pass", False, False),
        ([{"removedIndex[0]": "2"}, {"removedLeaf[0]": "aa"}], "pass", True, True),
        ([], "unsupported", True, False),
        ("unknown", "pass", False, False),
    ],
)
def test_state_updates_are_compared_without_their_random_values(other, verdict, shown, differs):
    contrast = Contrast("ab")
    for label, update in (
        ("a", [{"removedIndex[0]": "1"}, {"removedLeaf[0]": "aa"}]),
        ("b", other),
    ):
        steps = Spool()
        outputs = {"stateUpdate": update}
        steps.add({"index": 3, "action": "handleCommit", "actor": "x", "outputs": outputs})
        run = {"config": "c", "script": "s", "suite": 1, "actors": {"x": label}}
        contrast.add(run, steps, {"verdict": verdict if label == "b" else "pass"})
    assert (bool(contrast.updates), bool(contrast.problems())) == (shown, differs)
