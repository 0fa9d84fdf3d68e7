"""Extensions by their fields, any list of proposals, a second Welcome, and steps given inline."""

import json

import pytest

from mls_driver.clients.embedded import Embedded
from mls_driver.errors import InputError
from mls_driver.run.case import Options, Run
from mls_driver.run.interpreter import execute
from mls_driver.script.load import dump_script, load_shorthand

CREATE = {"action": "createGroup", "actor": "a", "members": ["b"]}


def load(*steps):
    return load_shorthand(json.dumps(steps))


def run(script, client=None):
    run = Run(0, script, 1, "public", dict.fromkeys(script.actors, "x"))
    return list(execute(run, {"x": client or Embedded("x")}, Options(1)))[1:]


def setting(extension, **keys):
    by_value = [{"proposalType": "groupContextExtensions", "extensions": [extension]}]
    return {"action": "fullCommit", "actor": "a", "byValue": by_value, "members": ["b"], **keys}


@pytest.mark.parametrize(
    ("extension", "kind", "data"),
    [
        ({"required_capabilities": {}}, 3, "AAAA"),
        (
            {"requiredCapabilities": {"extensionTypes": [2], "proposal_types": [1]}},
            3,
            "AgACAgABAA==",
        ),
        ({"external_senders": []}, 5, "AA=="),
        ({"external_senders": [{"signature_key": "AQID", "identity": "x"}]}, 5, "CAMBAgMAAQF4"),
    ],
)
def test_an_extension_by_its_fields_has_the_bytes_of_the_rfc(extension, kind, data):
    raw = {"extension_type": kind, "extension_data": data}
    script = load(CREATE, setting(extension, expect={"extensions": [raw]}))
    assert run(script)[-1]["verdict"] == "pass"
    assert load(*dump_script(script)).steps == script.steps


@pytest.mark.parametrize(
    ("extension", "problem"),
    [
        (
            {"required_capabilities": {"extension_types": [70000]}},
            r"extension_types\[0\]: expected",
        ),
        ({"required_capabilities": {"extensions": []}}, 'did you mean "extension_types"'),
        ({"required_capabilities": {}, "extension_type": 3}, "extension_type: unknown key"),
        ({"required_capabilities": []}, "expected an object"),
        ({"external_senders": ["b"]}, '"b" has no signer key'),
        ({"external_senders": [{"identity": "x"}]}, "signature_key: this key is missing"),
        ({"external_senders": [7]}, "expected a signer's name"),
    ],
)
def test_a_mistake_in_the_fields_is_named(extension, problem):
    with pytest.raises(InputError, match=problem):
        load(CREATE, setting(extension))


def test_a_commit_takes_a_reinit_among_other_proposals():
    by_value = [{"proposalType": "reinit"}, {"proposalType": "remove", "removed": "b"}]
    commit = {"action": "fullCommit", "actor": "a", "byValue": by_value}
    assert run(load(CREATE, commit | {"expect": {"roster": ["a"]}}))[-1]["verdict"] == "pass"


def test_reinit_takes_an_earlier_proposal():
    propose = {"action": "reinitProposal", "actor": "b", "changeGroupID": True}
    reinit = {"action": "reinit", "externalReinitProposal": 1, "committer": "a", "welcomer": "b"}
    assert run(load(CREATE, propose, reinit))[-1]["verdict"] == "pass"


def second_welcome(**expect):
    add = [{"proposalType": "add", "keyPackage": 0}]
    return load(
        {"action": "createKeyPackage", "actor": "b"},
        {"action": "createGroup", "actor": "a"},
        {"action": "fullCommit", "actor": "a", "byValue": add, "joiners": ["b"]},
        {"action": "createGroup", "actor": "c"},
        {"action": "fullCommit", "actor": "c", "byValue": add},
        {"action": "joinGroup", "actor": "b", "welcome": 4, **expect},
        {"action": "verifyGroup", "actor": "b"},
    )


@pytest.mark.parametrize(("keeps_its_keys", "partner"), [(False, "a"), (True, "c")])
def test_a_second_welcome_may_be_taken_or_refused(keeps_its_keys, partner, monkeypatch):
    if keeps_its_keys:
        monkeypatch.setattr("mls_driver.builtin.store.Store.free", lambda store, id: None)
    *_, verify, result = run(second_welcome(expect="either"))
    assert result["verdict"] == "pass"
    assert {call["actor"] for call in verify["calls"]} == {"b", partner}


def test_no_client_has_to_take_a_second_welcome():
    with pytest.raises(InputError, match='second Welcome, use joinGroup and expect "either"'):
        second_welcome()


def test_an_inline_script_can_have_a_name():
    script = load_shorthand(json.dumps({"mine/first": [CREATE]}))
    assert (script.config, script.name, script.actors) == ("mine", "first", ("a", "b"))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('[{"action": "createGroup",}]', "-e: line 1, column 26: JSON allows no trailing comma"),
        ("[]", "the script has no steps"),
        ("{}", "expected a list of steps, or one script"),
        (json.dumps(CREATE), "expected a list of steps, or one script"),
        ('{"comment": "x"}', "there is no script"),
    ],
)
def test_a_mistake_in_an_inline_script_is_named(text, problem):
    with pytest.raises(InputError, match=problem):
        load_shorthand(text)
