import re
from pathlib import Path

import pytest

from mls_driver.clients.embedded import Embedded
from mls_driver.errors import InputError
from mls_driver.faults.catalogue import FAULTS, TOPICS, select
from mls_driver.faults.trial import Bench, Setting
from mls_driver.job.trials import Scope
from mls_driver.mls.rules import Level
from tests.faults.variants import Variant

MANUAL = (Path(__file__).parents[2] / "docs/faults.md").read_text()
SIGNED = [fault for fault in FAULTS.values() if fault.kind == "signed"]
EMBEDDED = Bench(Embedded("builtin"), seed=1)

# Where the RFC says one thing twice, or one defect entails another, a message breaks both rules.
ALSO = {
    "*-leaf-no-basic": ["leaf-credentials"],
    "add-member": ["signature-key-unique"],
    "add-twice": ["signature-key-unique"],
    "extensions-grease": ["group-extension"],
    "external-commit-no-path": ["path-required", "confirmation-tag"],
    "external-commit-two-removes": ["external-remove-self"],
    "key-package-of-member": ["signature-key-unique"],
    "path-leaf-same-key": ["path-key-fresh"],
    "path-leaf-shared-key": ["leaf-key-unique"],
    "path-leaf-source": ["path-parent-hash"],
    "path-node-shared-key": ["parent-key-unique"],
    "path-short": ["path-keys"],
    "psk-before-joining": ["confirmation-tag"],
}
# With the check gone, a key, a secret or a leaf is still missing.
NO_WAY_ON = {
    "commit-sender-outside-tree",
    "external-commit-kem-output",
    "group-info-no-external-pub",
    "group-info-no-tree",
    "key-package-init-key-malformed",
    "message-wrong-generation",
    "path-ciphertext",
    "path-ciphertext-missing",
    "path-kem-output",
    "path-no-nodes",
    "path-old-context",
    "welcome-joiner-secret",
    "welcome-no-entry",
    "welcome-no-tree",
    "welcome-own-leaf-absent",
    "welcome-own-leaf-replaced",
}


def names_rule(result, fault):
    return f"rule {fault.rule.id} (" in result.message


def assert_as_intended(fault, setting):
    result = EMBEDDED.run(fault, setting)
    assert result.outcome == fault.expected, (fault.id, setting, result.message)
    assert names_rule(result, fault) == (fault.expected == "rejected"), (fault.id, result.message)
    assert "still works is unknown" not in result.message, (fault.id, result.message)


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_embedded_client_refuses_for_the_intended_rule(fault):
    settings = Scope().settings(fault, EMBEDDED.client)
    assert settings
    for setting in settings:
        assert_as_intended(fault, setting)


def test_every_fault_also_works_with_ecdsa():
    for fault in FAULTS.values():
        assert_as_intended(fault, Scope((2,)).settings(fault, EMBEDDED.client)[-1])


@pytest.mark.parametrize("fault", SIGNED, ids=lambda fault: fault.id)
def test_switching_off_the_rule_changes_the_outcome(fault):
    def without(*rules):
        setting = Setting(1, fault.recipe.handshake or "public")
        return Bench(Variant(fault.rule.id, *rules), seed=1).run(fault, setting)

    result = without()
    also = next((rules for glob, rules in ALSO.items() if fault in select([glob])), None)
    assert not names_rule(result, fault)
    assert result.outcome == ("rejected" if also or fault.id in NO_WAY_ON else "accepted")
    if also:
        assert without(*also).outcome == "accepted"


def test_ids_are_unique_and_plain():
    assert len(FAULTS) == sum(len(topic.FAULTS) for topic in TOPICS)
    assert all(re.fullmatch(r"[a-z0-9-]+", id) for id in FAULTS)


def test_a_fault_asks_no_more_than_its_rule_but_where_the_client_sends():
    stricter = {f.id for f in FAULTS.values() if f.level is Level.MUST is not f.rule.level}
    assert stricter == {"key-package-leaf-expired", "key-package-leaf-not-yet-valid"}


def test_manual_accounts_for_every_check():
    rows = re.findall(r"^\| (\d+) \| [^|]+ \| ([^|]+) \|$", MANUAL, re.MULTILINE)
    assert [int(number) for number, _ in rows] == list(range(1, 117))
    invalid = [fault for fault in FAULTS.values() if fault.expected == "rejected"]
    covered = {check for fault in FAULTS.values() for check in fault.checks}
    for number, cell in rows:
        if int(number) in covered:
            assert int(number) in FAULTS[cell.strip("`")].checks
        else:
            assert re.fullmatch(r"\*\*Not covered\.\*\* .{20,}", cell)
    assert len(invalid) >= 120
    assert len({check for fault in invalid for check in fault.checks}) >= 90
    assert f"{len(FAULTS)} faults" in MANUAL
    assert f"{len(covered)} of the 116" in MANUAL


def test_filters_are_alternatives_within_an_option_and_narrow_across():
    chosen = select(["welcome-*", "reinit-*"], ["signed"], ["§11"])
    assert FAULTS["reinit-group-id"] in chosen
    assert {fault.section for fault in chosen} == {"11.2"}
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
