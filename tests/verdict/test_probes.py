"""A probe that cannot succeed would excuse every refusal, and one that cannot fail would none."""

from dataclasses import replace

import pytest

from mls_driver.interface import CallError
from mls_driver.mls.environment import Hooks
from mls_driver.mls.policy import CLIENT, Policy
from mls_driver.mls.rules import RULES
from mls_driver.run.probes import settled
from mls_driver.verdict.evidence import Refused
from mls_driver.verdict.obligation import Ability, Demand, Duty, Obligation, Role
from mls_driver.verdict.result import Facts
from tests.verdict.servers import LAWFUL, Change, public, refusing
from tests.verdict.unknown import Unknown

MEMBER_ROLES = (Role.RECEIVER, Role.COMMITTER)
FEATURES = (Ability.LEAF_DEFAULTS, Ability.PACKAGE_EXTENSIONS, Ability.IDENTITY_UNIQUE)
DEMANDS = [
    *(Demand(Ability.MESSAGE_ORDER, amounts) for amounts in ((2, 0, 0), (0, 3, 0), (1, 0, 40))),
    Demand(Ability.OLD_RESUMPTION_PSK, (2,)),
    Demand(Ability.OWN_REMOVAL),
    Demand(Ability.EXTERNAL_COMMIT),
    *(Demand(Ability.RESYNC, role=role) for role in (Role.RECEIVER, Role.OUTSIDER)),
    *(Demand(Ability.NEW_MEMBER_PROPOSAL, role=role) for role in MEMBER_ROLES),
    *(
        Demand(Ability.EXTERNAL_SENDER, (), kind, role)
        for kind in ("add", "remove", "psk", "extensions", "reinit")
        for role in MEMBER_ROLES
    ),
    *(Demand(Ability.BRANCH_EXTENSIONS, (), kind, Role.JOINER) for kind in ("adds", "drops")),
    *(Demand(Ability.WIRE_FORMAT, (mode,), role=role) for mode in (0, 1) for role in MEMBER_ROLES),
    *(Demand(Ability.LONG_LIFETIME, (2**64 - 1,), role=role) for role in Role),
    *(Demand(ability, (0,), role=role) for ability in FEATURES for role in Role),
]


def verdict_of_refusing(change, demand, client=None):
    obligation = Obligation(Duty.ACCEPT, demands=(demand,))
    refused = Refused(actor="a", rpc="Commit", obligation=obligation, said="INTERNAL: no")
    return settled([refused], Facts({"a": "x"}), {"x": client or Unknown(change)})[0].verdict


def test_every_ability_is_probed_here():
    assert {demand.ability for demand in DEMANDS} == set(Ability)


@pytest.mark.parametrize("demand", DEMANDS, ids=lambda demand: "-".join(map(str, demand)))
def test_a_client_that_has_the_ability_is_held_to_it(demand):
    assert verdict_of_refusing(LAWFUL["unchanged"], demand) == "fail"


@pytest.mark.parametrize("role", MEMBER_ROLES)
@pytest.mark.parametrize("ability", FEATURES)
def test_a_client_that_enforces_a_disputed_rule_is_excused(ability, role):
    def strict(service, rpc, request):
        service.env = replace(service.env, policy=Policy(CLIENT.refused | {RULES[ability]}))

    demand = Demand(ability, (0,), role=role)
    assert verdict_of_refusing(Change("", (), strict, Hooks()), demand) == "unsupported"


def test_a_client_that_takes_one_wire_format_is_excused():
    def mixed(service, request):
        private = service.member(request).group.encrypt_handshake
        return any(bool(public(data)) == private for data in request.proposal)

    change = Change("", (), refusing("HandleCommit", mixed))
    assert verdict_of_refusing(change, Demand(Ability.WIRE_FORMAT, (1,))) == "unsupported"


def test_a_suite_that_a_client_only_lists_hides_no_ability():
    alter = refusing("CreateKeyPackage", lambda service, request: request.cipher_suite == 1)
    assert verdict_of_refusing(Change("", (), alter), Demand(Ability.RESYNC)) == "fail"


def test_an_answer_from_a_server_that_was_down_is_not_remembered():
    down = [True]

    def alter(service, rpc, request):
        if down:
            raise CallError("broken", "UNAVAILABLE", "another run has crashed it")

    client, demand = Unknown(Change("", (), alter)), Demand(Ability.RESYNC)
    verdict_of_refusing(None, demand, client)
    down.clear()
    assert verdict_of_refusing(None, demand, client) == "fail"
