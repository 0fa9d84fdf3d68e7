import json

import pytest

from mls_driver.clients.embedded import Embedded
from mls_driver.explore.generate import Scenarios
from mls_driver.mls.messages import unwrap
from mls_driver.mls.nodes import KeyPackage
from mls_driver.script.load import dump_script, load_library
from tests.groups import Altered, keyless, play


@pytest.mark.parametrize("referee", [True, False])
@pytest.mark.parametrize("handshake", ["public", "private"])
@pytest.mark.parametrize("client", [Embedded("a"), Altered("a", keyless)], ids=["keys", "no keys"])
def test_the_specifications_example(cases, client, handshake, referee):
    (steps,) = json.loads((cases / "seed-dialect.json").read_text())["scripts"].values()
    records, result = play(steps, default=client, handshake=handshake, referee=referee)
    outputs = [record["outputs"] for record in records]
    leaf = unwrap(bytes.fromhex(outputs[1]["keyPackage"]), KeyPackage).leaf_node.wire.hex()
    second = [{"updated[0]": "2"}, {"removedIndex[0]": "1"}, {"removedLeaf[0]": leaf}]
    assert result["verdict"] == "pass"
    assert outputs[6]["stateUpdate"] == [{"added[0]": "1"}, {"added[1]": "2"}]
    assert outputs[12]["stateUpdate"] == outputs[13]["stateUpdate"] == second
    assert outputs[15]["applicationData"] == "686920616e61"


def scripts():
    scenarios = Scenarios(3)
    yield from (scenarios.draw().steps for _ in range(60))
    yield from (dump_script(script) for file in load_library() for script in file.scripts)


def test_what_the_trees_show_of_a_sealed_commit_is_what_the_commit_holds():
    """The seed is the same, so all three see the same packets."""
    compared = 0
    for steps in scripts():
        runs = [
            play(steps, default=Embedded("a"), handshake="private"),
            play(steps, default=Altered("a", keyless), handshake="private"),
            play(steps, default=Embedded("a"), handshake="private", referee=False),
        ]
        assert [result["verdict"] for _, result in runs] == ["pass"] * 3, (steps, runs[-1][1])
        for opened, *others in zip(*(records for records, _ in runs), strict=True):
            update = opened["outputs"].get("stateUpdate")
            compared += bool(update)
            for other in others:
                assert other["outputs"].get("stateUpdate") == update, (steps, opened["index"])
            assert update != "unknown"
    assert compared > 500


def test_a_leaf_emptied_and_refilled_is_removed_and_added():
    swap = [{"proposalType": "remove", "removed": "b"}, {"proposalType": "add", "keyPackage": 1}]
    steps = [
        {"action": "createGroup", "actor": "a", "members": ["b"]},
        {"action": "createKeyPackage", "actor": "c"},
        {"action": "fullCommit", "actor": "a", "byValue": swap, "joiners": ["c"]},
    ]
    records, _ = play(steps, default=Altered("a", keyless), handshake="private")
    assert records[2]["outputs"]["stateUpdate"][:2] == [{"added[0]": "1"}, {"removedIndex[0]": "1"}]


def test_a_psk_is_reported_without_its_nonce():
    psks = [{"proposalType": "externalPSK", "pskID": 1}]
    steps = [
        {"action": "createGroup", "actor": "a", "members": ["b"]},
        {"action": "installExternalPSK", "clients": ["a", "b"]},
        {"action": "fullCommit", "actor": "a", "byValue": psks, "members": ["b"]},
    ]
    records, _ = play(steps)
    expected = [{"psks[0]": "0120" + records[1]["outputs"]["pskID"]}]
    assert records[2]["outputs"]["stateUpdate"] == expected
