from contextlib import suppress
from dataclasses import replace

import pytest

from mls_driver.faults import choice
from mls_driver.faults.catalogue import FAULTS
from mls_driver.faults.recipes import TEXT
from mls_driver.faults.trial import Bench, Setting
from mls_driver.interface import RPCS, CallError, pb
from mls_driver.mls import rules
from mls_driver.mls.messages import PublicMessage, Remove, unwrap_framed, wrap
from mls_driver.mls.policy import UNCHECKED, Violation
from mls_driver.mls.proposals import check_proposal
from mls_driver.mls.registry import SenderType
from mls_driver.verdict.limits import Limit
from tests.faults.variants import Reacting, Variant, forget, poison


def run(client, fault="commit-signature", handshake="public", **options):
    return Bench(client, seed=1, **options).run(FAULTS[fault], Setting(1, handshake))


def refusing(refused_rpc, kind="refused"):
    class Refusing(Reacting):
        def call(self, rpc, request):
            if rpc == refused_rpc:
                raise CallError(kind, "INTERNAL", "no")
            return super().call(rpc, request)

    return Refusing


def test_a_client_that_refuses_every_commit_fails():
    result = run(Variant(service=refusing("HandleCommit")))
    assert (result.outcome, result.verdict) == ("control-failed", "fail")
    assert (result.rpc, result.said) == ("HandleCommit", "INTERNAL: no")
    assert (result.defect, result.rule) == ("control-commit", "valid-refused")


def test_so_does_one_that_answers_every_commit_with_nothing():
    class Silent(Reacting):
        def HandleCommit(self, request):
            return {}

    assert run(Variant(service=Silent)).verdict == "fail"


def test_a_client_that_lacks_the_rpc_of_a_route_is_unsupported_there():
    result = run(Variant(service=refusing("HandleBranch", "unsupported")), "branch-tree-hash")
    assert (result.outcome, result.verdict) == ("unsupported", "unsupported")
    assert result.limit == "HandleBranch"


def refusing_commits(unwanted):
    class Choosy(Reacting):
        def HandleCommit(self, request):
            message = unwrap_framed(request.commit)
            if isinstance(message, PublicMessage) and unwanted(message.content):
                raise CallError("refused", "INTERNAL", "not here")
            return super().HandleCommit(request)

    return Variant(service=Choosy)


def is_resync(content):
    removes = any(isinstance(each.proposal, Remove) for each in content.commit.proposals)
    return removes and content.sender.sender_type == SenderType.NEW_MEMBER_COMMIT


def test_a_class_that_is_the_applications_may_be_refused_as_a_whole_but_not_in_part():
    never = run(refusing_commits(is_resync), "external-commit-two-removes")
    assert (never.verdict, never.limit) == ("unsupported", "resync")
    only_ours = refusing_commits(lambda c: is_resync(c) and c.group_id.startswith(b"group-"))
    assert run(only_ours, "external-commit-two-removes").verdict == "fail"


def test_a_refused_twin_is_charged_to_what_is_unusual_in_it():
    client = refusing_commits(lambda content: b"\xf1\x23" in content.wire)
    result = run(client, "add-extension-64-bytes")
    assert (result.defect, result.rule) == ("leaf-unknown-extension", "unknown-ignored")


@pytest.mark.parametrize(
    ("waived", "outcome"), [((), "control-failed"), (("psk-twice",), "accepted")]
)
def test_a_fault_whose_twin_is_refused_fails_by_being_accepted(waived, outcome):
    class Choosy(Reacting):
        def HandleCommit(self, request):
            if b"second" in request.commit:
                raise CallError("refused", "INTERNAL", "not that PSK")
            return super().HandleCommit(request)

    result = run(Variant(*waived, service=Choosy), "psk-twice")
    assert (result.outcome, result.verdict) == (outcome, "fail")


def dropping_updates(shift):
    """It drops an invalid Update. With a `shift`, it applies the next to the dropped one's leaf."""

    class Dropping(Reacting):
        def Commit(self, request):
            member = self._member(request)
            group = member.group.handle_proposals(list(map(unwrap_framed, request.by_reference)))
            received = list(group.proposals.values())
            if len(received) < 2 or is_valid(group, received[0]):
                return super().Commit(request)
            senders = [proposed.sender for proposed in received][1 - shift :]
            kept = [p._replace(sender=s) for p, s in zip(received[1:], senders, strict=False)]
            committed = replace(group, env=replace(group.env, policy=UNCHECKED)).commit(kept)
            member.group, member.pending = group, committed
            return {"commit": wrap(committed.commit)}

    return Variant(service=Dropping)


def is_valid(group, proposed):
    try:
        check_proposal(group.env, group.state, proposed)
    except Violation:
        return False
    return True


@pytest.mark.parametrize(("shift", "outcome"), [(0, "rejected"), (1, "damaged")])
def test_a_committer_that_drops_an_update_must_apply_the_next_to_its_own_leaf(shift, outcome):
    fault = "committer-others-update-leaf-signature-when-amid"
    assert FAULTS[fault] in choice.chosen(FAULTS.values())
    assert run(dropping_updates(shift), fault).outcome == outcome


def test_a_parser_that_takes_a_missing_membership_tag_for_a_good_one_is_caught():
    class Lenient(Reacting):
        def HandleCommit(self, request):
            with suppress(Violation):
                unwrap_framed(request.commit + b"\0")  # with an empty tag
                member = self._member(request)
                env = replace(self.env, policy=self.env.policy.without(rules.MEMBERSHIP_TAG))
                member.group = replace(member.group, env=env)
                request = pb.HandleCommitRequest(
                    state_id=request.state_id, commit=request.commit + b"\0"
                )
            return super().HandleCommit(request)

    assert run(Variant(service=Lenient), "commit-membership-tag-empty").outcome == "rejected"
    assert run(Variant(service=Lenient), "commit-last-field-absent").outcome == "accepted"


def test_a_crash_on_the_control_is_not_laid_to_the_fault():
    result = run(Variant(service=refusing("JoinGroup", "broken")))
    assert (result.outcome, result.broke) == ("skip", True)


@pytest.mark.parametrize("old_authenticator", [False, True])
def test_no_error_and_no_new_epoch_is_a_refusal(old_authenticator):
    def shrug(service, rpc, request, error):
        secret = service.call("StateAuth", pb.StateAuthRequest(state_id=request.state_id))
        authenticator = secret.state_auth_secret * old_authenticator
        return RPCS[rpc].response(epoch_authenticator=authenticator)

    result = run(Variant(on="content-signature", react=shrug))
    assert result.outcome == "rejected"
    assert result.message == "HandleCommit: no error, and no result"


def test_a_commit_without_the_bad_add_is_a_refusal():
    def leave_out(service, rpc, request, error):
        return service.call(rpc, pb.CommitRequest(state_id=request.state_id))

    result = run(Variant(on="key-package-signature", react=leave_out), "key-package-signature")
    assert (result.outcome, result.message) == ("rejected", "Commit: no error, and no result")


def test_entering_any_new_epoch_is_acceptance():
    def fork(service, rpc, request, error):
        return RPCS[rpc].response(state_id=request.state_id, epoch_authenticator=b"elsewhere")

    assert run(Variant(on="content-signature", react=fork)).outcome == "accepted"


def test_a_valid_message_that_is_misread_is_damage():
    class Truncating(Reacting):
        def Unprotect(self, request):
            return {"plaintext": super().Unprotect(request)["plaintext"][:63]}

    assert run(Variant(service=Truncating), "message-63-bytes").outcome == "accepted"
    assert run(Variant(service=Truncating), "message-64-bytes").outcome == "damaged"


def test_a_group_that_is_gone_after_a_refusal_is_damaged():
    result = run(Variant(on="content-signature", react=forget))
    assert result.outcome == "damaged"
    assert "after that: HandleCommit: NOT_FOUND" in result.message


@pytest.mark.parametrize("fault", ["commit-trailing-byte", "message-trailing-byte"])
def test_losing_the_group_fails_at_any_level(fault):
    result = run(Variant(on="trailing-bytes", react=forget), fault)
    assert (FAULTS[fault].level, result.outcome, result.verdict) == (
        "may differ",
        "damaged",
        "fail",
    )


def test_so_does_losing_it_after_taking_such_a_message():
    def take_and_forget(service, rpc, request, error):
        request.commit = request.commit[:-1]
        response = service.call(rpc, request)
        service.store.free(request.state_id)
        return response

    result = run(Variant(on="trailing-bytes", react=take_and_forget), "commit-trailing-byte")
    assert (result.outcome, result.verdict) == ("damaged", "fail")


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        ("message-trailing-byte", {"plaintext": b"something else"}),
        ("message-trailing-byte", {"plaintext": TEXT, "authenticated_data": b"\0"}),
        ("commit-trailing-byte", {"epoch_authenticator": b"elsewhere"}),
    ],
)
def test_a_wrong_value_fails_at_any_level(fault, answer):
    client = Variant(on="trailing-bytes", react=lambda _, rpc, *__: RPCS[rpc].response(**answer))
    result = run(client, fault)
    assert (result.outcome, result.verdict) == ("damaged", "fail")


def test_taking_what_may_be_taken_fails_only_if_strict():
    client = Variant("leaf-parameters")
    for strict, verdict in ((False, "pass"), (True, "fail")):
        result = run(client, "add-leaf-no-suite", strict=strict)
        assert (result.outcome, result.verdict) == ("accepted", verdict)


def test_trouble_that_comes_without_the_fault_too_is_not_laid_to_the_fault():
    result = run(Variant(service=refusing("Protect")))
    assert (result.outcome, result.verdict, result.rpc) == ("control-failed", "fail", "Protect")
    result = run(Variant(service=refusing("Protect", "unsupported")))
    assert (result.outcome, result.verdict) == ("rejected", "pass")
    assert "whether the group still works is unknown" in result.message


def test_a_proposer_may_check_when_it_commits():
    class Deferring(Reacting):
        def _propose(self, request, asked):
            member = self._member(request)
            group = member.group
            member.group = replace(group, env=replace(group.env, policy=UNCHECKED))
            fields = super()._propose(request, asked)
            member.group = replace(member.group, env=group.env)
            return fields

    client = Variant(service=Deferring)
    results = [run(client, fault) for fault in ("proposer-signature", "own-add-signature")]
    assert [(r.outcome, r.verdict) for r in results] == [("accepted", "pass"), ("rejected", "pass")]


def test_a_fault_that_needs_a_capability_is_skipped_if_the_client_lists_none():
    assert run(Variant(), "add-leaf-required").verdict == "skip"


@pytest.mark.parametrize(
    ("fault", "handshake", "field", "opened"),
    [
        ("update-leaf-same-key", "private", "leaf_node.encryption_key", "content"),
        ("welcome-context-suite", "public", "group_context.cipher_suite", "groupInfo"),
        ("committer-removed", "private", "proposals[0].removed", "content"),
        ("reinit-epoch", "public", "group_context.epoch", "groupInfo"),
        ("commit-padding", "private", "private_content.padding", "padding"),
    ],
)
def test_a_record_has_the_twin_and_the_one_field_that_differs(fault, handshake, field, opened):
    result = run(Variant(), fault, handshake, rpc=True)
    details = result.details
    assert details["difference"]["field"] == field
    assert details["difference"]["twin"] != details["difference"]["fault"]
    assert details["opened"][opened] != details["twinOpened"].get(opened)
    assert result.packet.hex() in str(details["calls"])
    assert details["twinPacket"] not in str(details["calls"])


def test_secrets_are_in_a_record_only_with_rpc():
    details = run(Variant(), "welcome-joiner-secret").details
    assert details["difference"]["fault"] == "another secret"
    assert set(details["opened"]) == set(details["twinOpened"]) == {"groupInfo"}
    assert "calls" not in details
    assert "groupSecrets" in run(Variant(), "welcome-joiner-secret", rpc=True).details["opened"]


@pytest.mark.parametrize("fault", ["commit-signature", "message-signature"])
def test_a_spent_message_key_is_not_damage(fault):
    def spend(service, rpc, request, error):
        member = service._member(request)
        message = unwrap_framed(request.commit if rpc == "HandleCommit" else request.ciphertext)
        epoch, _ = member.group.epoch.unprotect(message, UNCHECKED)
        member.group = replace(member.group, epoch=epoch)
        raise error

    result = run(Variant(on="content-signature", react=spend), fault, "private")
    assert result.outcome == "rejected"
    assert "unknown" not in result.message


def test_a_spent_key_package_is_not_damage():
    def spend(service, rpc, request, error):
        service.store.free(request.transaction_id)
        raise error

    result = run(Variant(on="tree-hash", react=spend), "welcome-tree-hash")
    assert result.outcome == "rejected"
    assert "unknown" not in result.message


def test_a_panic_is_a_crash_also_when_it_follows_the_refusal():
    def refuse_and_die(service, rpc, request, error):
        service.poisoned = True
        raise error

    for react in (poison, refuse_and_die):
        result = run(Variant(on="content-signature", react=react))
        assert (result.outcome, result.broke) == ("crashed", True)


def test_unsupported_is_not_a_refusal():
    def lacking(service, rpc, request, error):
        raise CallError("unsupported", "UNIMPLEMENTED", "not written yet")

    assert run(Variant(on="content-signature", react=lacking)).outcome == "unsupported"


def test_a_limit_in_the_profile_keeps_the_server_from_being_tried():
    client = Variant()
    limit = Limit("panics", situation="new-member-add", avoid=True)
    client.profile = replace(client.profile, limits=(limit,))
    result = run(client, "new-member-signature")
    assert (result.outcome, result.limit) == ("unsupported", "new-member-add")
    assert [service.store._last for service in client.services] == [0]


@pytest.mark.parametrize("fault", ["commit-signature", "reinit-epoch", "branch-epoch"])
def test_a_trial_leaves_nothing_on_the_server(fault):
    client = Variant()
    run(client, fault)
    assert [len(service.store) for service in client.services] == [0, 0]


def test_a_message_after_a_reinit_fails_only_if_it_is_for_the_ended_epoch():
    class KeepingOldStates(Reacting):
        def HandleReInitCommit(self, request):
            before = self._member(request).group
            fields = super().HandleReInitCommit(request)
            self._member(request).group = before
            return fields

    fault = "sender-message-after-reinit"
    assert run(Variant("after-reinit"), fault).verdict == "fail"
    assert run(Variant("after-reinit", service=KeepingOldStates), fault).verdict == "pass"
