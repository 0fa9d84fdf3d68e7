"""Transcripts of a later version, against those of the first release."""

import pytest

from mls_driver.diff.align import compare_transcripts
from mls_driver.transcript.reader import open_transcript
from tests.recordings import STORED, STORED_FAULTS, changed, load, save

GOLDEN = STORED.parent.parent / "golden"
ADDED = {
    "step": {"inputs": {"commit": 0}, "tree_from": 0, "later": 1},
    "result": {"kind": "refusal", "packet": "commit", "others": [{"verdict": "fail"}]},
    "fault": {"field": "psk_nonce", "later": 1},
    "summary": {"unverified": 0},
}


def later(record):
    record = record | ADDED.get(record["type"], {})
    if record["type"] == "step":
        record["calls"] = [call | {"later": 1} for call in record["calls"]]
    return record


def differences(tmp_path, old, new, exact):
    with (
        open_transcript(save(tmp_path / "old", old)) as before,
        open_transcript(save(tmp_path / "new", new)) as after,
    ):
        found = [x.comparison.difference for x in compare_transcripts(before, after, exact)]
    return [difference.path for difference in found if difference]


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("stored", [STORED, STORED_FAULTS])
def test_added_fields_and_records_are_no_difference(tmp_path, stored, exact):
    old = load(stored)
    new = [*map(later, old[:-1]), {"type": "finding", "id": "x"}, {"type": "later"}, later(old[-1])]
    assert differences(tmp_path, old, new, exact) == differences(tmp_path, new, old, exact) == []


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(("key", "value"), [("kind", "other"), ("others", []), ("rule", None)])
def test_added_fields_count_where_both_sides_have_them(tmp_path, exact, key, value):
    old = list(map(later, load(STORED)))
    new = changed(old, (-2, key), lambda _: value)
    assert differences(tmp_path, old, new, exact) == [f"result.{key}"]


def test_a_later_version_may_word_a_failure_anew_but_not_decide_it_anew(tmp_path):
    old = load(STORED)
    probe = {"actor": "a", "rpc": "Export", "probe": True}
    new = changed(list(map(later, old)), (-3, "calls"), lambda calls: [*calls, probe])
    new = changed(new, (-2, "message"), lambda _: "in other words")
    assert differences(tmp_path, old, new, True) == []
    other_rule = changed(new, (-2, "rule"), lambda _: "epoch")
    assert differences(tmp_path, old, other_rule, True) == ["result.rule"]
    assert differences(tmp_path, list(map(later, old)), new, True) == ["calls"]


def test_a_later_version_may_keep_more_of_a_failure(tmp_path):
    new = list(map(later, load(STORED)))
    assert new[-2]["step"] == new[-3]["index"]
    new = changed(new, (-3, "outputs"), lambda outputs: outputs | {"epochAuthenticator": "ab"})
    old = changed(load(STORED), (-2,), lambda old: {k: old[k] for k in old.keys() - {"sender"}})
    assert new[-2]["sender"]
    assert differences(tmp_path, old, new, False) == []
    assert differences(tmp_path, list(map(later, load(STORED))), new, False) != []


def test_a_field_of_the_first_release_must_be_on_both_sides(tmp_path):
    old = load(STORED)
    new = changed(old, (2,), lambda step: step | {"label": "new"})
    assert differences(tmp_path, old, new, True) == ["label"]


def test_a_finding_that_only_one_test_job_has_is_a_difference(tmp_path):
    header, *records, summary = load(STORED)

    def job(*rules):
        findings = [{"type": "finding", "id": rule, "blame": "bad", "rule": rule} for rule in rules]
        return [header | {"command": "test"}, *records, *findings, summary]

    assert differences(tmp_path, job("a", "b"), job("b", "a"), False) == []
    assert differences(tmp_path, job("a", "b"), job("b", "c"), False) == ["finding"] * 2


@pytest.mark.parametrize("name", ["story", "nist-private", "planted-bug"])
def test_the_first_releases_goldens_match_todays_byte_for_byte(tmp_path, name):
    old, new = (load(GOLDEN / folder / f"{name}.jsonl") for folder in ("0.1", "."))
    assert old != new
    assert differences(tmp_path, old, new, True) == []
