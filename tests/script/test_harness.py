import json

import pytest

from mls_driver.errors import InputError
from mls_driver.script.harness import Configuration, load_any
from mls_driver.script.load import load_library


@pytest.fixture
def load(tmp_path):
    (tmp_path / "scripts").mkdir()
    for name in "ba":
        (tmp_path / "scripts" / f"{name}.json").write_text('{"scripts": {"s": "CS"}}')
    (tmp_path / "bad.json").write_text('{"scripts": {"s": "Xa"}}')

    def write_and_load(value):
        (tmp_path / "harness.json").write_text(json.dumps(value))
        return load_any(tmp_path / "harness.json")

    return write_and_load


def test_inner_settings_win_and_paths_are_relative_to_the_file(load, tmp_path):
    own = {"one": {"suites": [2], "baseline": "known.json"}, "two": {"profiles": ["p.json"]}}
    harness = load(
        {
            "comment": "ours",
            "suites": [1],
            "launch": {"x": "./server {port}"},
            "groups": {
                "mine": {"files": ["scripts/*.json"], "assign": "solo", "configurations": own},
                "bundled": {"comment": "no files"},
            },
        }
    )
    mine, bundled = harness.groups
    shared = {"launch": {"x": "./server {port}"}, "assign": "solo"}
    assert mine.configurations == (
        Configuration("one", suites=(2,), baseline=tmp_path / "known.json", **shared),
        Configuration("two", suites=(1,), profiles=(tmp_path / "p.json",), **shared),
    )
    assert [file.scripts[0].config for file in mine.files] == ["a", "b"]
    assert list(bundled.files) == load_library()
    assert [(c.name, c.assign) for c in bundled.configurations] == [("default", None)]
    assert harness.directory == tmp_path


def test_a_script_file_is_told_apart(load):
    assert load({"scripts": {"groups": "CS"}}).scripts[0].name == "groups"


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ({"files": ["none/*.json"]}, "files: no file in"),
        ({"files": ["absent.json"]}, "absent.json: No such file"),
        ({"files": ["nul\0.json"]}, "null"),
        ({"files": []}, "files: the list is empty"),
        ({"files": ["bad.json"]}, 'bad.json: script "s": term 1'),
        ({"files": ["harness.json"]}, "found a harness file"),
        ({"suite": [1]}, 'suite: unknown key; did you mean "suites"?'),
        ({"configurations": {"c": {"assign": "x"}}}, 'configuration "c": assign: unknown value'),
        ({"clients": {"x": "builtin"}, "pins": {"a": "y"}}, 'pins: no client has the label "y"'),
        ({"clients": {"x": "builtin"}, "launch": {"x": "y"}}, "also a label in clients"),
    ],
)
def test_mistakes(load, group, message):
    with pytest.raises(InputError) as caught:
        load({"groups": {"g": {"files": ["scripts/a.json"], **group}}})
    assert 'harness.json: group "g": ' in str(caught.value)
    assert message in str(caught.value)
