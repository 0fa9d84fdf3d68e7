"""What an application may refuse is held against it in no fault, and excuses nothing else."""

import pytest

from mls_driver.faults.catalogue import FAULTS
from mls_driver.faults.trial import Bench, Setting
from mls_driver.interface import CallError
from tests.verdict.servers import DAY, LAWFUL, Change, lifetimes, living, refuse, refusing
from tests.verdict.unknown import Unknown


def trial(change, fault):
    result = Bench(Unknown(change), 1).run(FAULTS[fault], Setting(1, "private"))
    return result.outcome, result.verdict, result.limit


@pytest.mark.parametrize("fault", ["message-ciphertext", "message-sender-data"])
def test_a_client_that_reads_only_in_order_may_refuse_the_message_after_a_refused_one(fault):
    assert trial(LAWFUL["in-order-only"], fault) == ("rejected", "pass", "")


def test_reading_only_in_order_does_not_excuse_a_lost_group():
    def alter(service, rpc, request):
        if rpc == "HandleCommit" and service.memory.get("lost"):
            refuse("the group is gone")
        LAWFUL["in-order-only"].alter(service, rpc, request)
        try:
            return service.usual(rpc, request)
        except CallError:
            service.memory["lost"] = True
            raise

    assert trial(Change("", (), alter), "message-ciphertext")[:2] == ("damaged", "fail")


@pytest.mark.parametrize(
    ("longest", "expected"),
    [(DAY, ("rejected", "pass", "")), (3600, ("unsupported", "unsupported", "long-lifetime"))],
)
def test_a_maximum_lifetime_is_the_applications_choice(longest, expected):
    alter = refusing("Commit", lambda service, request: max([0, *lifetimes(request)]) > longest)
    assert trial(Change("", (), alter, living(60, 600)), "key-package-leaf-signature") == expected


def failing_after_a_refusal(name, error, always=False):
    def alter(service, rpc, request):
        if rpc == name and (always or service.memory.get("refused")):
            raise error
        try:
            return service.usual(rpc, request)
        except CallError:
            service.memory["refused"] = True
            raise

    return Change("", (), alter)


@pytest.mark.parametrize(("always", "verdict"), [(False, "fail"), (True, "pass")])
@pytest.mark.parametrize(
    ("rpc", "error"),
    [
        ("Protect", CallError("unsupported", "UNIMPLEMENTED", "no")),
        ("Commit", CallError("refused", "INTERNAL", "no")),
    ],
)
def test_a_call_is_lost_only_if_it_works_without_the_fault(rpc, error, always, verdict):
    assert trial(failing_after_a_refusal(rpc, error, always), "commit-signature")[1] == verdict
