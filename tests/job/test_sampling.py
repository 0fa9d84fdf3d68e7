from collections import defaultdict
from itertools import permutations, product

import pytest

from mls_driver import run_conformance
from mls_driver.faults.planted import BUGS
from mls_driver.job import sampling
from mls_driver.script.load import load_library
from tests.faults.test_planted import COMMON, SCENARIOS

SCRIPTS = [script for file in load_library() for script in file.scripts]
MODES = ("public", "private")
SAMPLES = list(sampling.with_partner(SCRIPTS, range(1, 8), MODES, "x", "partner"))


def test_the_client_has_every_role_of_every_script_in_both_modes():
    played = defaultdict(set)
    for sample in SAMPLES:
        roles = [actor for actor, label in sample.actors.items() if label == "x"]
        assert roles, "the partner alone proves nothing"
        played[id(sample.script)].update(product(roles, [sample.handshake]))
    assert all(played[id(script)] == set(product(script.actors, MODES)) for script in SCRIPTS)


def test_every_suite_gets_every_action_and_both_modes():
    def actions(scripts):
        steps = (step for script in scripts for step in script.steps)
        return {step.action for step in steps if step.expect.outcome in (None, "accept")}

    for suite in range(1, 8):
        samples = [sample for sample in SAMPLES if sample.suite == suite]
        assert actions(sample.script for sample in samples) == actions(SCRIPTS)
        assert {sample.handshake for sample in samples} == set(MODES)
    assert len(SAMPLES) < 5 * len(SCRIPTS)


def test_every_two_clients_meet_both_ways_on_every_suite_that_they_share():
    pairs = [("a", "b", [1, 2]), ("a", "c", [1, 2]), ("b", "c", [1, 2])]
    samples = list(sampling.between(SCRIPTS, pairs, MODES))
    met = {(*list(sample.actors.values())[:2], sample.suite) for sample in samples}
    assert met == {(*pair, suite) for pair in permutations("abc", 2) for suite in (1, 2)}
    assert {id(s.script) for s in samples} == {id(s) for s in SCRIPTS if len(s.actors) > 1}


@pytest.mark.parametrize("bug", BUGS)
def test_the_sample_loses_no_planted_bug(bug):
    script = SCENARIOS.get(bug, COMMON)
    job = run_conformance(clients={"x": f"builtin:{bug}"}, scripts=[script], suites=[1], seed=1)
    assert {finding.blame for finding in job.findings} == {"x"}
