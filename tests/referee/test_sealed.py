"""Private handshakes among servers that return no keys: the referee sees only GroupInfo."""

from mls_driver.interface import CallError
from mls_driver.mls.environment import Hooks
from tests.groups import Altered, keyless, play

GROUP = {"action": "createGroup", "actor": "a", "members": ["b", "c", "d"]}


def sealed(steps, **faulty):
    result = play(steps, faulty, Altered("good", keyless), "private")[1]
    return result["verdict"], result.get("blame"), result.get("rule")


def test_a_committer_is_not_blamed_for_the_proposal_that_it_covers():
    def other_member(rpc, request, call):
        if rpc == "RemoveProposal":
            request = type(request)(state_id=request.state_id, removed_id=b"c")
        return keyless(rpc, request, call)

    steps = [
        GROUP,
        {"action": "removeProposal", "actor": "d", "removed": "b"},
        {"action": "fullCommit", "actor": "a", "byReference": [1]},
    ]
    assert sealed(steps, d=Altered("bad", other_member)) == ("fail", "bad", "request")


def test_a_welcome_that_leaves_a_new_member_out_fails_though_nobody_joins():
    steps = [
        GROUP | {"members": []},
        {"action": "createKeyPackage", "actor": "b"},
        {
            "action": "fullCommit",
            "actor": "a",
            "byValue": [{"proposalType": "add", "keyPackage": 1}],
        },
    ]
    hooks = Hooks(welcome=lambda welcome: welcome.replace(secrets=()))
    assert sealed(steps, a=Altered("bad", keyless, hooks)) == ("fail", "bad", "welcome-entry")


def test_a_missing_path_shows_in_the_trees():
    steps = [GROUP, {"action": "fullCommit", "actor": "a"}]
    hooks = Hooks(use_path=lambda _: False)
    assert sealed(steps, a=Altered("bad", keyless, hooks)) == ("fail", "bad", "path-required")


def test_one_authenticator_for_every_epoch_is_no_agreement():
    def constant(rpc, request, call):
        response = keyless(rpc, request, call)
        if hasattr(response, "epoch_authenticator"):
            response.epoch_authenticator = bytes(32)
        return response

    steps = [GROUP, {"action": "fullCommit", "actor": "a", "members": ["b"]}]
    result = play(steps, default=Altered("bad", constant), handshake="private")[1]
    assert (result["blame"], result["rule"]) == ("bad", "epoch-authenticator")


def test_a_server_without_group_info_is_not_accused_after_a_reinit():
    def no_group_info(rpc, request, call):
        if rpc == "GroupInfo":
            raise CallError("unsupported", "UNIMPLEMENTED", "")
        return call(rpc, request)

    add = [{"proposalType": "add", "keyPackage": 2}]
    steps = [
        GROUP | {"members": ["b"]},
        {"action": "reinit", "proposer": "a", "committer": "a", "welcomer": "a", "members": ["b"]},
        {"action": "createKeyPackage", "actor": "c"},
        {"action": "fullCommit", "actor": "b", "byValue": add, "members": ["a"], "joiners": ["c"]},
    ]
    assert play(steps, default=Altered("good", no_group_info))[1]["verdict"] == "pass"


def test_a_group_of_one_can_reinitialize_with_an_update_outstanding():
    steps = [
        GROUP | {"members": []},
        {"action": "updateProposal", "actor": "a"},
        {"action": "reinit", "proposer": "a", "committer": "a", "welcomer": "a"},
    ]
    assert sealed(steps) == ("pass", None, None)


def test_a_reinit_welcome_too_short_for_its_psk_fails_unopened():
    steps = [
        GROUP | {"members": ["b"]},
        {"action": "reinit", "proposer": "a", "committer": "a", "welcomer": "a", "members": ["b"]},
    ]
    hooks = Hooks(group_secrets=lambda secrets: secrets.replace(psks=()))
    _, result = play(steps, {"a": Altered("bad", keyless, hooks)})
    assert (result["blame"], result["rule"], result["rpc"]) == (
        "bad",
        "reinit-psk",
        "ReInitWelcome",
    )
