from types import SimpleNamespace

import pytest

from mls_driver.mls.environment import Environment
from mls_driver.mls.nodes import Lifetime
from mls_driver.mls.policy import CLIENT, Violation
from mls_driver.referee.freshness import Freshness


def check(start, now):
    leaf = SimpleNamespace(lifetime=Lifetime(start, start + 86400))
    Freshness(Environment(bytes, now, CLIENT)).check_lifetime(leaf, "leaf")


def test_a_recording_is_not_held_to_the_clock_of_whoever_audits_it():
    start = 7_000_000_000
    with pytest.raises(Violation, match="lifetime-sent"):
        check(start, lambda: start - 3600)
    check(start, None)
    with pytest.raises(Violation, match="milliseconds"):
        check(start * 1000, None)
