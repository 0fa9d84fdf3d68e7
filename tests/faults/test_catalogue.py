import re
from pathlib import Path

import pytest

from mls_driver.errors import InputError
from mls_driver.faults import choice
from mls_driver.faults.catalogue import FAULTS, TOPICS, select
from mls_driver.faults.export import receiver
from mls_driver.faults.trial import Bench, Setting
from mls_driver.mls.rules import Level
from mls_driver.mls.suites import ALL_SUITES
from tests.faults.variants import Variant

MANUAL = (Path(__file__).parents[2] / "docs/faults.md").read_text()
RELEASED = (Path(__file__).parent / "released_ids.txt").read_text().split()
DEFAULT = choice.chosen(FAULTS.values())
BENCHES = {}

# Where the RFC says one thing twice, or one defect entails another, a message breaks both rules.
ALSO = {
    "add-copies": ["signature-key-unique", "leaf-key-unique"],
    "add-leaf-members-signature-key": ["signature-key-unique"],
    "add-leaf-malformed-signature-key": ["leaf-signature", "key-package-signature"],
    "add-leaf-no-basic": ["leaf-credentials"],
    "add-member": ["signature-key-unique"],
    "add-twice": ["signature-key-unique"],
    "adds-share-signature-key": ["signature-key-unique"],
    "branch-add-leaf-others-signature-key": ["signature-key-unique"],
    "extensions-grease": ["group-extension"],
    "external-commit-no-path": ["path-required", "confirmation-tag"],
    "external-commit-two-removes": ["external-remove-self"],
    "external-commit-two-removes-ascending": ["external-remove-self"],
    "external-commit-two-removes-own-last": ["external-remove-self"],
    "external-commit-unused-init-last": ["confirmation-tag"],
    "external-sender-init": ["member-external-init"],
    "path-ciphertext-missing": ["path-decrypts"],
    "path-leaf-added-key": ["leaf-key-unique"],
    "path-leaf-clients-key": ["leaf-key-unique"],
    "path-leaf-same-key": ["path-key-fresh"],
    "path-leaf-shared-key": ["leaf-key-unique"],
    "path-no-nodes": ["path-decrypts"],
    "path-node-added-key": ["parent-key-unique"],
    "path-node-clients-key": ["parent-key-unique"],
    "path-node-shared-key": ["parent-key-unique"],
    "path-short": ["path-keys"],
    "psk-before-joining": ["confirmation-tag"],
    "psk-other-group": ["confirmation-tag"],
    "welcome-grease-extension": ["group-extension"],
    "welcome-tree-unmerged-unlisted": ["welcome-path-secret"],
}
# With the check gone, a key, a secret or a leaf is still missing.
NO_WAY_ON = {
    "commit-other-ratchet",
    "commit-others-ratchet",
    "commit-sender-outside-tree",
    "external-commit-kem-output",
    "group-info-external-pub-malformed",
    "group-info-no-external-pub",
    "message-wrong-generation",
    "path-ciphertext",
    "path-ciphertext-missing",
    "path-kem-output",
    "path-no-nodes",
    "path-old-context",
    "path-old-extensions",
    "welcome-joiner-secret",
    "welcome-no-entry",
    "welcome-no-tree",
    "welcome-other-version",
    "welcome-own-leaf-absent",
    "welcome-own-leaf-replaced",
}


def one_for_each(key, faults=DEFAULT):
    return list({key(fault): fault for fault in reversed(faults)}.values())[::-1]


def setting_for(fault, suite=1):
    return (choice.settings(fault, [suite]) or choice.settings(fault, list(ALL_SUITES)))[0]


def names_rule(result, fault):
    return f"rule {fault.rule.id} (" in result.said


def assert_as_intended(fault, setting):
    bench = BENCHES.setdefault(fault.recipe.optional, Bench(receiver(fault.recipe), seed=1))
    result = bench.run(fault, setting)
    assert (result.outcome, result.verdict) == (fault.expected, "pass"), (fault.id, result.message)
    # A committer leaves out the second of two proposals that conflict.
    left_out = result.said == "no error, and no result" and fault.rule.section == "12.2"
    assert left_out or names_rule(result, fault) == (fault.kind != "valid"), (fault.id, result.said)


@pytest.mark.parametrize("route", sorted({fault.route for fault in DEFAULT}))
def test_the_embedded_client_refuses_each_rule_on_each_route(route):
    here = [fault for fault in DEFAULT if fault.route == route]
    for fault in {*one_for_each(lambda fault: fault.rule, here), *(f for f in here if f.first)}:
        assert_as_intended(fault, setting_for(fault))


def test_each_situation_works_on_each_route():
    varied = [fault for fault in FAULTS.values() if fault.situation]
    for fault in one_for_each(lambda fault: (fault.route, fault.situation), varied):
        assert_as_intended(fault, setting_for(fault))


def test_the_faults_about_keys_and_signatures_also_work_with_ecdsa():
    for fault in DEFAULT:
        if fault.first and fault.every_suite and choice.fitting_suites(fault, [2]):
            assert_as_intended(fault, setting_for(fault, 2))


def test_a_signed_fault_breaks_one_rule_and_nothing_else():
    def without(fault, *more):
        client = Variant(fault.rule.id, *more, hooks=receiver(fault.recipe).hooks)
        return Bench(client, seed=1).run(fault, setting_for(fault))

    also, no_way_on = {}, set()
    for fault in DEFAULT:
        if fault.first and fault.kind == "signed" and choice.fitting_suites(fault, [1]):
            more = []
            while (result := without(fault, *more)).outcome == "rejected":
                rule = re.search(r"rule (\S+) \(", result.said)
                if not rule or rule[1] in (fault.rule.id, *more):
                    no_way_on.add(fault.id)
                    break
                more.append(rule[1])
            if more:
                also[fault.id] = more
    assert also == ALSO
    assert no_way_on == NO_WAY_ON


def test_ids_are_unique_and_plain_and_the_released_ones_stay():
    assert len(FAULTS) == sum(len(topic.faults) for topic in TOPICS)
    assert all(re.fullmatch(r"[a-z0-9-]+", id) for id in FAULTS)
    assert len(RELEASED) == 348
    assert set(RELEASED) <= {fault.id for fault in DEFAULT}


def test_every_recipe_can_be_built():
    for fault in FAULTS.values():
        assert type(fault.recipe) is type(fault.control) is type(fault.plain_control), fault.id


def test_a_fault_asks_no_more_than_its_rule_but_where_the_client_sends():
    stricter = [f for f in FAULTS.values() if f.level is Level.MUST is not f.rule.level]
    assert {fault.defect for fault in stricter} == {"leaf-expired", "leaf-not-yet-valid"}
    assert {fault.via.recipe.tag for fault in stricter} == {"key-package"}


def test_less_than_must_comes_with_a_reason():
    assert all(fault.reason for fault in FAULTS.values() if fault.level is not Level.MUST)


@pytest.mark.parametrize(
    ("fault", "level"),
    [
        ("update-leaf-unlisted-extension", Level.MUST),
        ("welcome-leaf-unlisted-extension", Level.MUST),
        ("add-leaf-unlisted-extension", Level.MAY),
        ("add-removed-member", Level.MUST),
        ("branch-stranger", Level.MUST),
        ("reinit-member-missing", Level.MUST),
        ("branch-group-id", Level.MAY),
        ("extensions-unsupported", Level.MUST),
        ("sender-after-proposal", Level.MUST),
        # A proposer may check later, and an outsider need not check at all.
        ("proposer-signature", Level.MAY),
        ("own-add-signature", Level.MUST),
        ("signer-info-tree-hash", Level.MAY),
        ("new-member-info-other-version", Level.MUST),
    ],
)
def test_levels(fault, level):
    assert FAULTS[fault].level is level


def test_the_default_has_every_defect_and_every_rule_on_every_route():
    for key in (lambda f: f.declared, lambda f: (f.rule, f.route, f.level), lambda f: f.situation):
        assert set(map(key, DEFAULT)) == set(map(key, FAULTS.values()))


def test_the_default_trials_are_spread_over_the_suites_and_the_modes():
    classical = [fault for fault in DEFAULT if not fault.defect.startswith("pq-")]
    trials = [choice.settings(fault, range(1, 8)) for fault in classical]
    assert all(trials)
    assert {setting for each in trials for setting in each} >= {
        *(Setting(suite, "public") for suite in range(1, 8)),
        *(Setting(suite, "private") for suite in (1, 2, 3)),
    }
    assert len(choice.settings(FAULTS["add-twice"], range(1, 8), thorough=True)) == 8


def test_manual_accounts_for_every_check():
    rows = re.findall(r"^\| (\d+) \| [^|]+ \| ([^|]+) \|$", MANUAL, re.MULTILINE)
    assert [int(number) for number, _ in rows] == list(range(1, 117))
    covered = {check for fault in FAULTS.values() for check in fault.checks}
    for number, cell in rows:
        if int(number) in covered:
            assert int(number) in FAULTS[cell.strip("`")].checks, (number, cell)
        else:
            assert re.fullmatch(r"\*\*Not covered\.\*\* .{20,}", cell), number
    assert f"{len(covered)} of the 116" in MANUAL


def test_manual_has_every_route_and_situation():
    names = {name for fault in FAULTS.values() for name in (fault.route, fault.situation) if name}
    assert {name for name in names if f"`{name}`" not in MANUAL} == set()


def test_filters_are_alternatives_within_an_option_and_narrow_across():
    chosen = select(["welcome-*", "reinit-*"], ["signed"], ["§11"])
    assert FAULTS["reinit-group-id"] in chosen
    assert {fault.section for fault in chosen} == {"11.1", "11.2"}
    assert {fault.section for fault in select(sections=["12.4.3"])} >= {"12.4.3", "12.4.3.1"}


@pytest.mark.parametrize(
    ("filters", "problem"),
    [
        ({"ids": ["welcome-tre-hash"]}, "did you mean .welcome-tree-hash"),
        ({"tags": ["zzz"]}, "the choices are .*delivery"),
        ({"sections": ["1"]}, "--section 1: no fault matches"),
        ({"ids": ["path-*"], "tags": ["welcome"]}, "no fault matches all the filters"),
    ],
)
def test_a_filter_that_matches_nothing_is_an_error(filters, problem):
    with pytest.raises(InputError, match=problem):
        select(**filters)
