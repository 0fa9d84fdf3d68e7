"""A sample of `make mutants`."""

import pytest

from benchmarks.mutants import Mutant, default_trials, reason, survey, try_mutant


@pytest.mark.parametrize(
    ("rule", "fates"),
    [
        ("key-package-signature", {"caught", "strict"}),
        ("tree-hash", {"caught", "strict"}),
        ("membership-tag", {"caught"}),
        ("path-parent-hash", {"caught"}),
    ],
)
def test_a_check_that_is_missing_on_one_path_shows(rule, fates):
    breaking, checked = survey(default_trials(rule))
    mutants = {mutant for mutant in checked if mutant.rule == rule and not reason(mutant)}
    assert len(mutants) > 1
    assert mutants <= breaking.keys()
    assert {try_mutant(mutant, breaking[mutant])[0] for mutant in mutants} == fates


def test_a_mutant_still_checks_on_every_other_path():
    mutant = Mutant("tree-hash", "HandleBranch/group-info")
    elsewhere = [trial for trial in default_trials("tree-hash") if trial[0].route == "reinit"]
    assert try_mutant(mutant, elsewhere)[0] == "unchanged"


def test_a_mutant_that_a_second_rule_hides_is_missed_unless_another_fault_shows_it():
    mutant = Mutant("external-remove-once", "HandleCommit")
    trials = default_trials(mutant.rule)
    hidden = [trial for trial in trials if trial[0].id == "external-commit-two-removes"]
    assert (try_mutant(mutant, hidden)[0], try_mutant(mutant, trials)[0]) == ("missed", "caught")
