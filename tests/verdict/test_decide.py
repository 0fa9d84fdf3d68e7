"""The verdict table, row for row, and the reruns that settle the blame."""

from dataclasses import replace

import pytest

from mls_driver.mls import rules
from mls_driver.mls.policy import Violation
from mls_driver.verdict import evidence as seen
from mls_driver.verdict.decide import decide
from mls_driver.verdict.limits import Limit
from mls_driver.verdict.obligation import Ability, Demand, Duty, Obligation
from mls_driver.verdict.result import Facts, Probe, Rerun, Result

FACTS = Facts({"ana": "theirs", "ben": "mine"})
BEN = {"actor": "ben", "step": 3}
VALID = Obligation(Duty.ACCEPT, senders=("ana",))
INVALID = Obligation(Duty.REFUSE, "it is a replay", Violation(rules.KEY_REUSE), ("ana",))
UNSEEN = Obligation(Duty.UNKNOWN, "it is sealed", senders=("ana",))
GAP = Demand(Ability.MESSAGE_ORDER, (0, 1, 0))
LONG = Demand(Ability.LONG_LIFETIME, (10**9,))

BROKEN = seen.BrokenRule(**BEN, rpc="Protect", violation=Violation(rules.PADDING))
WRONG = seen.WrongValue(**BEN, rpc="Export", violation=Violation(rules.EXPORTER), message="wrong")
NO_PATH = seen.Ignored(**BEN, rpc="Commit", field="force_path", detail="it has none")
CRASH = seen.Crashed(**BEN, rpc="Commit", message="it died")
LACKS = seen.Lacks(**BEN, rpc="Export", said="UNIMPLEMENTED: later")
UNMET = seen.Unmet(step=4, violation=Violation(seen.EXPECTATION, "epoch", 1, 2))


def refused(obligation=VALID, *demands, **fields):
    obligation = replace(obligation, demands=demands)
    fields = {"rpc": "Unprotect", "said": "INTERNAL: no"} | fields
    return seen.Refused(**BEN, obligation=obligation, **fields)


def accepted(obligation, expected="refuse"):
    return seen.Accepted(**BEN, rpc="Unprotect", obligation=obligation, expected=expected)


def limited(**fields):
    return replace(FACTS, limits={"mine": [Limit("its server is so", **fields)]})


def probed(demand, refuses):
    return replace(FACTS, probes={Probe("mine", demand): refuses})


TABLE = {
    "did what was asked": ([], FACTS, "pass", ""),
    "departs from a SHOULD": ([seen.Remark(**BEN, message="odd")], FACTS, "pass", ""),
    "refuses what it must": ([refused(INVALID, expected="refuse")], FACTS, "pass", ""),
    "was not verified": ([seen.Unverified(**BEN, name="x", message="")], FACTS, "unsupported", ""),
    "breaks a MUST": ([BROKEN], FACTS, "fail", "ben"),
    "refuses a valid packet": ([refused()], FACTS, "fail", "ben"),
    "accepts an invalid packet": ([accepted(INVALID)], FACTS, "fail", "ben"),
    "reports a wrong value": ([WRONG], FACTS, "fail", "ben"),
    "reports no value": ([seen.EmptyValue(**BEN, what="secret")], FACTS, "fail", "ben"),
    "ignores the request": ([NO_PATH], FACTS, "fail", "ben"),
    "ignores what it declares": ([NO_PATH], limited(ignores="force_path"), "unsupported", ""),
    "ignores something else": ([NO_PATH], limited(ignores="psks"), "fail", "ben"),
    "ignores it elsewhere": ([NO_PATH], limited(ignores="force_path", rpc="Re.*"), "fail", "ben"),
    "lacks the feature": ([LACKS], FACTS, "unsupported", ""),
    "refuses a whole class": ([refused(VALID, GAP)], probed(GAP, True), "unsupported", ""),
    "refuses long lifetimes": ([refused(VALID, LONG)], probed(LONG, True), "unsupported", ""),
    "takes a case as hard": ([refused(VALID, GAP)], probed(GAP, False), "fail", "ben"),
    "is inconsistent under either": (
        [refused(VALID, GAP, expected="either")],
        probed(GAP, False),
        "fail",
        "ben",
    ),
    "is consistent under either": (
        [refused(VALID, GAP, expected="either")],
        probed(GAP, True),
        "pass",
        "",
    ),
    "loses its group": ([seen.LostGroup(**BEN, message="gone")], FACTS, "fail", "ben"),
    "crashes": ([CRASH], FACTS, "error", ""),
    "hits a transport limit": ([seen.TooLarge(**BEN, message="4 MiB")], FACTS, "error", ""),
    "is not to blame for a script": ([UNMET], FACTS, "fail", ""),
    "need not refuse": ([accepted(VALID)], FACTS, "fail", ""),
    "need not accept": ([refused(VALID, GAP, expected="accept")], probed(GAP, True), "fail", ""),
}


@pytest.mark.parametrize("row", TABLE)
def test_the_table(row):
    evidence, facts, verdict, blame = TABLE[row]
    result = decide(evidence, facts)
    assert (result.verdict, result.blame, result.question) == (verdict, blame, None)


@pytest.mark.parametrize("item", [BROKEN, WRONG, NO_PATH, accepted(INVALID)], ids=type)
def test_a_limit_on_refusals_covers_nothing_else(item):
    pending = frozenset(["pending-commit"])
    facts = limited(situation="pending-commit", answer="refused")
    assert decide([refused(situations=pending)], facts).verdict == "unsupported"
    assert decide([refused()], facts).verdict == "fail"
    assert decide([replace(item, situations=pending)], facts).verdict == "fail"


@pytest.mark.parametrize("words", ["bad lifetime", "unknown psk", "wire format", "accepted"])
def test_the_words_of_a_refusal_are_no_excuse(words):
    assert decide([refused(said=f"INTERNAL: {words}")], FACTS).blame == "ben"


def test_it_asks_for_the_probe_that_would_settle_a_refusal():
    evidence = [refused(VALID, LONG, GAP)]
    assert decide(evidence, FACTS).question == Probe("mine", LONG)
    assert decide(evidence, probed(LONG, False)).question == Probe("mine", GAP)


def test_nothing_is_dropped():
    result = decide([LACKS, NO_PATH, NO_PATH, BROKEN, replace(CRASH, rpc="Free")], FACTS)
    kinds = [each.evidence.kind for each in (result, *result.others)]
    assert kinds == ["broken-rule", "crashed", "ignored", "lacks"]


def test_a_script_is_not_blamed_for_what_a_client_left_undone():
    facts = limited(ignores="extensions")
    undone = replace(NO_PATH, field="extensions")
    assert decide([undone, UNMET], facts).verdict == "unsupported"
    assert (
        decide([NO_PATH, UNMET], limited(ignores="force_path")).violation.rule is seen.EXPECTATION
    )


def after_reruns(item, answers, **facts):
    """The result, and the reruns that it asked for. One that is not in `answers` passes."""
    facts = replace(FACTS, can_rerun=True, can_isolate=True, choices=("padding",), **facts)
    while question := (result := decide([item], facts)).question:
        facts = replace(facts, reruns={**facts.reruns, question: answers.get(question)})
    return result, list(facts.reruns)


AGAIN = Result("fail", "again", refused(), Violation(seen.REFUSAL), blame="ben")
NOT_ALLOWED = Result("fail", "no", seen.ScriptFault(step=3, message="no"), Violation(seen.SCRIPT))


def test_a_broken_rule_needs_no_rerun():
    assert after_reruns(BROKEN, {})[1] == []


def test_a_sealed_refusal_is_the_fault_of_whoever_fails_alone():
    assert after_reruns(refused(UNSEEN), {Rerun(3, ("ben",)): AGAIN})[0].blame == "ben"
    assert after_reruns(refused(UNSEEN), {})[0].blame == ""


def test_a_step_that_the_embedded_client_fails_too_is_the_scripts_fault():
    for item, control in ((refused(UNSEEN), NOT_ALLOWED), (refused(), AGAIN)):
        result, _ = after_reruns(item, {Rerun(3): control})
        assert (result.blame, result.violation.rule) == ("", seen.SCRIPT)


def test_a_valid_packet_stays_valid_though_the_embedded_client_could_not_have_made_it():
    assert after_reruns(refused(), {Rerun(3): NOT_ALLOWED})[0].blame == "ben"


def test_the_blame_names_the_choice_that_the_client_could_not_take():
    answers = {Rerun(3, ("ben",), "padding"): AGAIN}
    result, _ = after_reruns(refused(), answers, varied=True, trusted=frozenset(["theirs"]))
    assert (result.blame, result.choice) == ("ben", "padding")
