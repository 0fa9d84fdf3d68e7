from dataclasses import replace

import pytest

from mls_driver.clients.profiles import Limit
from mls_driver.faults.catalogue import FAULTS
from mls_driver.faults.trial import Bench, Setting
from mls_driver.interface import RPCS, CallError, pb
from mls_driver.mls.messages import unwrap_framed
from mls_driver.mls.policy import UNCHECKED
from tests.faults.variants import Reacting, Variant, forget, poison


def run(client, fault="commit-signature", handshake="public"):
    return Bench(client, seed=1).run(FAULTS[fault], Setting(1, handshake))


def refusing(refused_rpc, kind="refused"):
    class Refusing(Reacting):
        def call(self, rpc, request):
            if rpc == refused_rpc:
                raise CallError(kind, "INTERNAL", "no")
            return super().call(rpc, request)

    return Refusing


def test_a_client_that_refuses_the_control_too_earns_no_pass():
    result = run(Variant(service=refusing("HandleCommit")))
    assert (result.outcome, result.broke) == ("unsupported", False)
    assert result.message == "the control failed: HandleCommit: INTERNAL: no"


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
    assert result.message == "HandleCommit gave no error, and no result"


def test_a_commit_without_the_bad_add_is_a_refusal():
    def leave_out(service, rpc, request, error):
        return service.call(rpc, pb.CommitRequest(state_id=request.state_id))

    result = run(Variant(on="key-package-signature", react=leave_out), "key-package-signature")
    assert (result.outcome, result.message) == ("rejected", "Commit gave no error, and no result")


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


def test_trouble_that_comes_without_the_fault_too_is_not_damage():
    result = run(Variant(service=refusing("Protect")))
    assert result.outcome == "rejected"
    assert "whether the group still works is unknown (Protect: INTERNAL: no)" in result.message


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
    client.profile = replace(client.profile, limits=(Limit("panics", situation="new-member-add"),))
    result = run(client, "new-member-signature")
    assert (result.outcome, result.message, client.services) == ("unsupported", "panics", [])


@pytest.mark.parametrize("fault", ["commit-signature", "reinit-epoch", "branch-epoch"])
def test_a_trial_leaves_nothing_on_the_server(fault):
    client = Variant()
    run(client, fault)
    assert [len(service.store) for service in client.services] == [0, 0]
