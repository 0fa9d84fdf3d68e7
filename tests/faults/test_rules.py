"""No rule can be switched off unnoticed. The faults see to most; the rest are here."""

from dataclasses import replace
from random import Random

import pytest

from mls_driver.builtin.service import Service
from mls_driver.faults.catalogue import FAULTS
from mls_driver.faults.trial import Bench, Setting
from mls_driver.mls import joining, rules
from mls_driver.mls.environment import Environment
from mls_driver.mls.leaves import new_key_package
from mls_driver.mls.messages import Add, ReInit
from mls_driver.mls.policy import CLIENT, Policy, Violation
from mls_driver.mls.registry import MLS10
from mls_driver.mls.secret_tree import MAX_FORWARD, SecretTree
from mls_driver.mls.suites import SUITES
from tests.faults.variants import Variant

SUITE = SUITES[1]
ENV = Environment(Random(1).randbytes)

# No receiver can check these, or none has to. Planted bugs and the referee's tests cover them.
REFEREES = {
    "epoch-authenticator",
    "exporter",
    "plaintext",
    "external-public",
    "external-sender-type",
    "first-epoch-secret",
    "group-info-state",
    "init-key-unique",
    "key-derivation",
    "lifetime-sent",
    "psk-nonce-fresh",
    "reuse-guard",
    "welcome-psk-order",
}
# The embedded client lets these pass, and the referee notes them.
NOTED = {
    "extension-place": "add-leaf-misplaced-extension",
    "identity-unique": "add-leaf-same-identity",
    "key-package-extensions": "add-unlisted-extension",
    "leaf-defaults": "add-leaf-lists-defaults",
}
HERE = {"generation-window", "past-epoch"}


def test_every_rule_is_accounted_for():
    broken = {fault.rule.id for fault in FAULTS.values() if fault.kind != "valid"}
    # Only a valid message can show that something is ignored.
    others = REFEREES | NOTED.keys() | HERE | {"unknown-ignored"}
    assert rules.RULES.keys() - broken == others


@pytest.mark.parametrize(("rule", "fault"), NOTED.items())
def test_a_client_that_chose_to_could_refuse_what_is_only_noted(rule, fault):
    def picky(random, *_):
        return Service(Environment(random, policy=Policy([*CLIENT.refused, rules.RULES[rule]])))

    result = Bench(Variant(service=picky), seed=1).run(FAULTS[fault], Setting(1, "public"))
    assert (result.outcome, result.verdict) == ("rejected", "pass")
    assert f"rule {rule} (" in result.said


def refused(action, *arguments):
    with pytest.raises(Violation) as caught:
        action(*arguments)
    return caught.value.rule.id


@pytest.fixture
def pair():
    own = new_key_package(ENV, SUITE, b"ben")
    ana = joining.create_group(ENV, SUITE, b"group", b"ana")
    committed = ana.commit(ana.inline(Add(own.key_package)))
    return committed.merged, joining.join(ENV, own, committed.welcome)


def test_nothing_is_written_or_read_after_a_reinit(pair):
    ana, ben = pair
    committed = ana.commit(ana.inline(ReInit(b"next", MLS10, SUITE.id)))
    assert refused(committed.merged.protect, b"text") == "after-reinit"
    careless = replace(
        committed.merged, env=replace(ENV, policy=CLIENT.without(rules.AFTER_REINIT))
    )
    _, message = careless.protect(b"text")
    assert refused(ben.handle_commit(committed.commit).unprotect, message) == "after-reinit"


def test_a_generation_far_ahead_is_refused():
    keys = SecretTree(SUITE, bytes(32), 2)
    assert refused(keys.take, 0, 1, MAX_FORWARD + 1, CLIENT) == "generation-window"


def test_a_message_from_long_ago_is_refused(pair, monkeypatch):
    monkeypatch.setattr("mls_driver.mls.group.PAST_EPOCHS", 1)
    ana, ben = pair
    _, message = ben.protect(b"text")
    assert refused(ana.commit().merged.commit().merged.unprotect, message) == "past-epoch"
