import json

import pytest

from mls_driver.errors import InputError
from mls_driver.job.baseline import Baseline, BaselineWriter, Entry


def test_a_star_is_the_only_wildcard():
    baseline = Baseline([Entry("c/s[1]/*/public/*", "why")])
    assert baseline.failed("c/s[1]/3/public/a,b", "fail") == "why"
    assert baseline.failed("c/s1/3/public/a,b", "fail") is None
    assert baseline.failed("c/s[1]/3/private/a,b", "fail") is None


def test_a_pattern_with_many_stars_does_not_backtrack():
    assert Baseline([Entry("*a" * 50 + "b", "why")]).failed("a" * 500, "fail") is None


def test_a_crash_is_excused_only_by_name():
    assert Baseline([Entry("k", "why")]).failed("k", "error") is None
    assert Baseline([Entry("k", "why", "error")]).failed("k", "error") == "why"


def test_another_failure_cannot_hide_behind_a_known_one():
    baseline = Baseline([Entry("k", "why", "fail", blame="a", rule="r")])
    assert baseline.failed("k", "fail", "a", "r") == "why"
    assert baseline.failed("k", "fail", "b", "r") is None
    assert baseline.failed("k", "fail", "a", "other") is None


def test_entries_that_no_longer_hold():
    baseline = Baseline([Entry("fixed/*", "x"), Entry("gone", "y"), Entry("elsewhere", "z")])
    baseline.passed("fixed/1")
    baseline.passed("fixed/2")
    (passed,) = baseline.unexpected_passes()
    (stale,) = baseline.unmatched(["elsewhere"])
    assert "fixed/1 passed, like 1 more" in passed
    assert "gone matches no case" in stale


def test_rewriting_keeps_reasons_and_drops_what_is_fixed(tmp_path):
    path = tmp_path / "known.json"
    known = [{"case": "a/*", "reason": "mine"}, {"case": "fixed", "reason": "old"}]
    path.write_text(json.dumps({"known": known}))
    writer = BaselineWriter(path)
    writer.failed("a/1", "fail", "generated")
    writer.failed("b/1", "fail", "generated", blame="x")
    writer.save()
    assert json.loads(path.read_text())["known"] == [
        {"case": "a/1", "reason": "mine", "outcome": "fail"},
        {"case": "b/1", "reason": "generated", "outcome": "fail", "blame": "x"},
    ]


@pytest.mark.parametrize(
    ("document", "problem"),
    [
        ([], "expected"),
        ({"known": ["k"]}, r"known\[0\]: expected an object"),
        ({"known": [{"case": "k"}]}, "it needs a reason"),
        ({"known": [{"case": 1, "reason": "r"}]}, "case must be text"),
        ({"known": [{"case": "k", "reason": "r", "blam": "a"}]}, "unknown key 'blam'"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, document, problem):
    path = tmp_path / "known.json"
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=problem):
        Baseline.load(path)
