import pytest

from mls_driver.builtin.choices import CHOICES, ORDINARY, drawn
from mls_driver.clients.embedded import Embedded
from mls_driver.explore.features import story
from mls_driver.explore.walk import inline_script
from mls_driver.explore.world import World
from mls_driver.run.case import Options, Run
from mls_driver.run.interpreter import execute
from mls_driver.script.load import load_library
from tests.driving import ROOT

STORY = inline_script("story", World(story()).steps)


class Plain(Embedded):
    """It makes no choice, and counts as an outside client, so that its partner dates its leaves."""

    in_process = False


def records(script, choices, varying, seed=1):
    clients = {"varying": Embedded("varying"), "plain": Plain("plain")}
    actors = {name: "varying" if name in varying else "plain" for name in script.actors}
    run = Run(0, script, 1, "private", actors, frozenset(choices))
    return list(execute(run, clients, Options(seed)))


def outputs(choices, seed=1):
    return [step["outputs"] for step in records(STORY, choices, STORY.actors, seed)[1:-1]]


@pytest.fixture(scope="module")
def plain():
    return outputs([])


@pytest.mark.parametrize("name", CHOICES)
def test_each_choice_alone_is_lawful_and_shows_in_the_packets(name, plain):
    *steps, result = records(STORY, [name], ("alice", "dave"))[1:]
    assert result["verdict"] == "pass"
    assert [note for step in steps for note in step.get("notes", ())] == []
    # Among embedded clients no leaf has a date.
    assert (outputs([name]) == plain) == (name == "short-lifetimes")


def test_the_values_come_from_the_seed():
    assert outputs(ORDINARY) == outputs(ORDINARY) != outputs(ORDINARY, seed=2)
    assert drawn("1") == drawn("1") != drawn("2")


def test_the_bundled_scripts_hold_whatever_is_drawn():
    scripts = [script for file in load_library() for script in file.scripts]
    for script in scripts[::3]:
        if len(script.actors) < 7:
            assert records(script, ORDINARY, script.actors)[-1]["verdict"] == "pass", script.name


def test_the_docs_list_every_choice():
    page = (ROOT / "docs/tour.md").read_text("utf-8")
    rows = [
        f"| `{name}` | {choice.section} | {choice.summary} |" for name, choice in CHOICES.items()
    ]
    assert [row for row in rows if row not in page] == []
