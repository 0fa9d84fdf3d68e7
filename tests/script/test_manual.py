import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from mls_driver.script.harness import load_any
from mls_driver.script.load import json_schema
from mls_driver.script.manual import generated

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def validator():
    Draft202012Validator.check_schema(json_schema())
    return Draft202012Validator(json_schema())


def test_the_schema_and_the_reference_are_current():
    for path, text in generated(ROOT / "docs").items():
        assert path.read_text("utf-8") == text, "run: python -m mls_driver.script.manual"


def test_the_schema_accepts_the_library(validator):
    for path in (ROOT / "configs").glob("*.json"):
        validator.validate(json.loads(path.read_bytes()))


def test_the_schema_accepts_the_working_groups_files(validator, data):
    for name in ("commit", "reinit", "external_proposals", "welcome_join"):
        validator.validate(json.loads((data / "configs" / f"{name}.json").read_bytes()))


@pytest.mark.parametrize(
    "step",
    [
        {"action": "comit", "actor": "a"},
        {"action": "commit"},
        {"action": "commit", "actor": "a", "members": []},
        {"action": "commit", "actor": "a", "expect": "fail"},
        {"action": "commit", "actor": "a", "byValue": [{"proposalType": "add"}]},
    ],
)
def test_the_schema_refuses_mistakes(validator, step):
    assert not validator.is_valid({"scripts": {"s": [step]}})


def test_the_examples_in_the_guide_load(tmp_path):
    guide = (ROOT / "docs" / "scenarios.md").read_text("utf-8")
    script, harness = re.findall(r"```json\n(.*?)```", guide, re.DOTALL)
    (tmp_path / "config.json").write_text(script)
    (tmp_path / "harness.json").write_text(harness)
    ours, _ = load_any(tmp_path / "harness.json").groups
    assert ours.files[0].scripts[0].actors == ("alice", "bob", "carol")
