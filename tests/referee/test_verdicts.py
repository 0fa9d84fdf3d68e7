"""Each way in which a server can go wrong, and the verdict and blame that it gets."""

from dataclasses import replace

import pytest

from mls_driver.clients.profiles import Profile
from mls_driver.interface import CallError, pb
from mls_driver.mls.environment import Hooks
from mls_driver.mls.messages import Remove
from mls_driver.mls.nodes import Extension
from mls_driver.mls.suites import SUITES, cipher_suite
from mls_driver.verdict.limits import Limit
from tests.groups import Altered, keyless, play
from tests.verdict.servers import Change
from tests.verdict.unknown import Unknown

GROUP = {"action": "createGroup", "actor": "a", "members": ["b", "c"]}
COMMIT = [GROUP, {"action": "fullCommit", "actor": "a", "members": ["b", "c"]}]
SEND = {"action": "protect", "actor": "a", "plaintext": "hi"}
READ = {"action": "unprotect", "actor": "b", "ciphertext": 1}
REMOVE = [{"proposalType": "remove", "removed": "b"}]


def on(name, change, then=lambda rpc, request, call: call(rpc, request), **options):
    """A client labelled x, whose RPC `name` is answered by `change(request, call)`."""

    def alter(rpc, request, call):
        if rpc == name:
            return change(request, lambda changed=request: call(rpc, changed))
        return then(rpc, request, call)

    return Altered("x", alter, **options)


def failing(kind="refused", text="no"):
    def fail(request, call):
        raise CallError(kind, "INTERNAL", text)

    return fail


def replying(**fields):
    def reply(request, call):
        response = call()
        for name, value in fields.items():
            setattr(response, name, value)
        return response

    return reply


def without(field):
    def clear(request, call):
        changed = type(request).FromString(request.SerializeToString())
        changed.ClearField(field)
        return call(changed)

    return clear


def outcome(*args, **options):
    result = play(*args, **options)[1]
    return result["verdict"], result.get("blame"), result.get("rule")


@pytest.mark.parametrize("handshake", ["public", "private"])
def test_refusing_a_valid_commit_is_the_receivers_fault(handshake):
    cast = {"b": on("HandleCommit", failing())}
    assert outcome(COMMIT, cast, handshake=handshake) == ("fail", "x", "valid-refused")


def test_a_refusal_that_the_referee_cannot_judge_is_settled_by_reruns():
    cast = {"b": on("HandleCommit", failing(), keyless)}
    _, result = play(COMMIT, cast, Altered("y", keyless), "private")
    assert (result["blame"], result["sender"], result["receiver"]) == ("x", "y", "x")
    assert any("only a on y, the step passes" in line for line in result["reruns"])


def test_a_sealed_bad_commit_is_the_senders_fault_though_the_receiver_refuses():
    hooks = Hooks(commit_secret=lambda secret, *_: secret[::-1])
    cast = {"a": Altered("x", keyless, hooks)}
    found = outcome(COMMIT, cast, Altered("y", keyless), "private")
    assert found == ("fail", "x", "confirmation-tag")


def test_nobody_is_blamed_when_the_evidence_does_not_decide():
    refusals = iter([True])

    def once(request, call):
        return failing()(request, call) if next(refusals, False) else call()

    cast = {"b": on("HandleCommit", once, keyless)}
    assert outcome(COMMIT, cast, Altered("y", keyless), "private") == ("fail", None, None)


def test_a_rerun_with_padding_finds_a_receiver_that_cannot_read_it():
    padded = Hooks(private_content=lambda content: content.replace(padding=bytes(37)))

    def picky(request, call):
        return failing()(request, call) if len(request.ciphertext) > 160 else call()

    cast = {"b": on("Unprotect", picky, keyless)}
    _, result = play([GROUP, SEND, READ], cast, Altered("y", keyless, padded))
    assert result["blame"] == "x"
    assert "padding" in result["reruns"][-1]


@pytest.mark.parametrize(
    ("value", "rule"), [(b"", "reply"), (bytes(32), "epoch-authenticator")], ids=["empty", "wrong"]
)
def test_a_bad_authenticator_is_blamed_on_whoever_reports_it(value, rule):
    cast = {"a": on("HandlePendingCommit", replying(epoch_authenticator=value))}
    assert outcome(COMMIT, cast) == ("fail", "x", rule)


def test_members_have_to_agree_even_without_the_referee():
    cast = {"b": on("HandleCommit", replying(epoch_authenticator=bytes(32)))}
    assert outcome(COMMIT, cast, referee=False) == ("fail", None, "epoch-authenticator")


def test_a_wrong_plaintext_is_traced_to_its_side():
    steps = [GROUP, SEND, READ]
    assert outcome(steps, {"a": on("Protect", without("plaintext"))}) == ("fail", "x", "request")
    reader = on("Unprotect", replying(plaintext=b"ho"))
    assert outcome(steps, {"b": reader}) == ("fail", "x", "plaintext")


@pytest.mark.parametrize(
    "wrapper", [lambda r, q, call: call(r, q), keyless], ids=["open", "sealed"]
)
def test_removing_the_wrong_member_is_a_failure(wrapper):
    def other(request, call):
        request = pb.CommitRequest.FromString(request.SerializeToString())
        for description in request.by_value:
            description.removed_id = b"c" * bool(description.removed_id)
        return call(request)

    steps = [GROUP, {"action": "fullCommit", "actor": "a", "byValue": REMOVE}]
    found = outcome(steps, {"a": on("Commit", other)}, Altered("y", wrapper), "private")
    assert found == ("fail", "x", "request")


@pytest.mark.parametrize(
    ("rpc", "field"),
    [
        ("Commit", "force_path"),
        ("Commit", "external_tree"),
        ("Commit", "by_value"),
        ("CreateGroup", "encrypt_handshake"),
    ],
)
def test_an_ignored_field_fails(rpc, field):
    add = [{"proposalType": "add", "keyPackage": 1}]
    steps = [
        {"action": "createGroup", "actor": "a"},
        {"action": "createKeyPackage", "actor": "b"},
        {"action": "fullCommit", "actor": "a", "byValue": add, "joiners": ["b"]}
        | {"forcePath": True, "externalTree": True},
    ]
    found = outcome(steps, {"a": on(rpc, without(field))}, handshake="private")
    assert found == ("fail", "x", "request")


def test_a_script_that_asks_for_the_impossible_blames_no_client():
    missed = [GROUP, {"action": "fullCommit", "actor": "a"}, SEND, READ | {"ciphertext": 2}]
    assert outcome(missed) == ("fail", None, "script")
    assert outcome([GROUP, SEND, READ | {"expect": "refuse"}]) == ("fail", None, "expectation")
    assert outcome([GROUP | {"expect": {"epoch": 5}}]) == ("fail", None, "expectation")


REPLAY = [GROUP, SEND, READ, READ | {"expect": "refuse"}]


def second_read(answer):
    def read(request, call):
        try:
            return call()
        except CallError:
            return answer(request, call)

    return read


def test_accepting_a_replay_is_the_receivers_fault_unless_its_profile_explains():
    accept = second_read(lambda *_: pb.UnprotectResponse(plaintext=b"hi"))
    assert outcome(REPLAY, {"b": on("Unprotect", accept)}) == ("fail", "x", "key-reuse")
    profile = Profile(
        limits=(Limit("it shares states", "Unprotect", "key-reuse", answer="accepted"),)
    )
    cast = {"b": on("Unprotect", accept, profile=profile)}
    assert outcome(REPLAY, cast)[0] == "unsupported"


@pytest.mark.parametrize(("kind", "verdict"), [("broken", "error"), ("unsupported", "unsupported")])
def test_only_a_refusal_satisfies_an_expected_refusal(kind, verdict):
    assert outcome(REPLAY, {"b": on("Unprotect", second_read(failing(kind)))})[0] == verdict


def test_a_refusal_that_the_rfc_allows_accuses_nobody():
    late = [GROUP, SEND, COMMIT[1]]
    cast = {"b": on("Unprotect", failing())}
    assert outcome([*late, READ], cast) == ("unsupported", None, "past-epoch")
    records, result = play([*late, READ | {"expect": "either"}], cast)
    assert (result["verdict"], records[-1]["outputs"]) == ("pass", {"refused": True})


def test_a_rule_that_pulls_both_ways_gives_a_note_and_a_pass():
    hooks = Hooks(key_package=lambda p: p.replace(extensions=(Extension(0x0A0A, b""),)))
    records, result = play(COMMIT, {"b": Altered("x", keyless, hooks)})
    assert result["verdict"] == "pass"
    (note,) = records[0]["notes"]
    assert (note["client"], note["rule"]) == ("x", "key-package-extensions")


def test_a_violation_names_the_field_with_both_values():
    def retarget(content):
        return content.replace(proposal=Remove(9)) if content.proposal else content

    steps = [GROUP, {"action": "removeProposal", "actor": "a", "removed": "b"}]
    _, result = play(steps, {"a": Altered("x", keyless, Hooks(content=retarget))})
    wanted = {"rule": "remove-leaf", "section": "12.1.3", "field": "remove.removed", "found": "9"}
    assert wanted.items() <= result.items()


def test_ids_are_adopted_from_each_reply_and_freed_once():
    """This server numbers its states from 0, and gives a new id for each epoch."""
    real, freed = [], []

    def renumber(rpc, request, call):
        request = type(request).FromString(request.SerializeToString())
        if rpc == "Free":
            freed.append(request.state_id)
        if hasattr(request, "state_id"):
            assert rpc == "Free" or request.state_id == len(real) - 1
            request.state_id = real[request.state_id]
        response = call(rpc, request)
        if hasattr(response, "state_id"):
            real.append(response.state_id)
            response.state_id = len(real) - 1
        return response

    client = Altered("x", renumber, profile=Profile())
    client.in_process = False
    assert outcome(COMMIT, {"a": client})[0] == "pass"
    assert freed == [0, 1, 2]


def test_a_reused_seed_gives_an_outside_server_a_new_group_id():
    ids = []
    client = on("CreateGroup", lambda request, call: ids.append(request.group_id) or call())
    client.in_process = False
    for _ in range(2):
        play([GROUP], default=client)
    assert ids[0] != ids[1]


def test_a_run_on_an_unknown_suite_is_unverified_and_still_gives_its_state_updates():
    def renumbered(service, rpc, request):
        service.env = replace(service.env, suites={0xF123: cipher_suite(0xF123, SUITES[1].parts)})

    client = Unknown(Change("", (), renumbered))
    client.suites = (0xF123,)
    steps = [GROUP, {"action": "fullCommit", "actor": "a", "byValue": REMOVE, "members": ["c"]}]
    records, result = play(steps, default=client, suite=0xF123)
    assert (result["verdict"], result["kind"]) == ("unsupported", "unverified")
    assert records[0]["outputs"]["stateUpdate"] == [{"added[0]": "1"}, {"added[1]": "2"}]
    assert records[1]["outputs"]["stateUpdate"][0] == {"removedIndex[0]": "1"}
    assert "does not know cipher suite 0xF123" in records[0]["notes"][0]["message"]


def test_a_value_that_cannot_be_established_is_unknown():
    client = on("GroupInfo", failing("unsupported"), keyless)
    records, result = play(COMMIT, default=client, handshake="private")
    assert (result["verdict"], records[1]["outputs"]["stateUpdate"]) == ("pass", "unknown")


def test_a_constant_psk_nonce_is_caught_on_its_second_use():
    def constant(content):
        if content.proposal is None:
            return content
        psk = content.proposal.psk.replace(psk_nonce=bytes(32))
        return content.replace(proposal=content.proposal.replace(psk=psk))

    propose = {"action": "resumptionPSKProposal", "actor": "a", "epochID": 1}
    cast = {"a": Altered("x", keyless, Hooks(content=constant))}
    assert outcome([GROUP, propose], cast)[0] == "pass"
    assert outcome([GROUP, propose, propose], cast) == ("fail", "x", "psk-nonce-fresh")
