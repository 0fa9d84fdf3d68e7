import random
from itertools import combinations, product

import pytest

from mls_driver.clients.base import Absent
from mls_driver.clients.embedded import Embedded
from mls_driver.errors import InputError
from mls_driver.run.plan import Job, Plan
from mls_driver.run.selection import Selection
from mls_driver.script.load import load_document, load_file
from tests.driving import group


def script(actors):
    steps = group(*(f"m{n}" for n in range(actors - 1)))
    return load_document({"scripts": {"s": steps}}, "c").scripts[0]


def plan(actors, offers, seed=0, scripts=None, **selection):
    """`offers` gives each label's suites, or None for an absent client."""
    clients = {}
    for label, own in offers.items():
        clients[label] = Absent(label, "gone") if own is None else Embedded(label)
        clients[label].suites = own or ()
    job = Job(scripts or [script(actors)], list(clients))
    made = Plan([job], clients, Selection(**{"handshake": "public", **selection}), seed)
    made.check()
    return made


def casts(made):
    return ["".join(planned.run.actors.values()) for planned in made]


TWO = {"a": (1,), "b": (1,)}


def test_all_on_eight_actors_and_two_clients_is_256_distinct_runs():
    found = casts(plan(8, TWO, assign="all"))
    assert found == ["".join(cast) for cast in product("ab", repeat=8)]


def test_pairwise_has_each_client_alone_and_every_two_actors_on_every_ordered_pair():
    chance = random.Random(1)
    for _ in range(40):
        actors, labels = chance.randint(2, 30), "abcde"[: chance.randint(2, 5)]
        found = casts(plan(actors, dict.fromkeys(labels, (1,))))
        assert found[: len(labels)] == [label * actors for label in labels]
        assert len(set(found)) == len(found)
        for x, y in combinations(range(actors), 2):
            assert {(cast[x], cast[y]) for cast in found} == set(product(labels, repeat=2))


def test_pairwise_depends_on_neither_the_seed_nor_the_order_of_clients():
    assert casts(plan(7, TWO, seed=1)) == casts(plan(7, TWO, seed=2))
    assert set(casts(plan(7, TWO))) == set(casts(plan(7, dict(reversed(TWO.items())))))


def test_random_follows_the_seed():
    first, again, other = (casts(plan(40, TWO, seed, assign="random")) for seed in (1, 1, 2))
    assert len(first) == 1
    assert first == again != other


def test_solo():
    assert casts(plan(3, TWO, assign="solo")) == ["aaa", "bbb"]


def test_a_pinned_actor_stays_put_and_the_others_are_covered():
    assert set(casts(plan(3, TWO, pins=(("alice", "b"),)))) == {"baa", "bbb", "bab", "bba"}


def test_a_cast_pins_everyone():
    assert casts(plan(4, TWO, cast="abba")) == ["abba"]
    with pytest.raises(InputError, match="needs 4 letters"):
        plan(4, TWO, cast="abc")


def test_clients_meet_only_on_suites_that_they_have():
    suites = {"a": (1, 2), "b": (2, 3), "c": (2, 3)}
    players = {}
    for planned in plan(2, suites):
        assert not planned.skip
        players.setdefault(planned.run.suite, set()).update(planned.run.actors.values())
    assert players == {1: {"a"}, 2: {"a", "b", "c"}, 3: {"b", "c"}}


@pytest.mark.parametrize(
    ("suites", "selection", "reason"),
    [
        ({"a": (1,), "b": (2,)}, {}, "a and b share no suite"),
        ({"a": (1,), "b": (2,)}, {"suites": (1,)}, "b does not have suite 1"),
        ({"a": (1,), "b": None}, {}, "b is optional and absent: gone"),
    ],
)
def test_what_cannot_run_is_a_skip_and_not_left_out(suites, selection, reason):
    made = list(plan(2, suites, **selection))
    assert [planned.skip for planned in made if planned.skip] == [reason]
    assert casts(made)[0] == "aa"


def test_a_suite_that_nobody_has_is_refused():
    with pytest.raises(InputError, match="suite 9: no client has it"):
        plan(2, TWO, suites=(1, 9))


@pytest.mark.parametrize("parts", [1, 2, 3, 7, 100])
def test_shards_partition_the_plan_and_keep_its_numbers(parts):
    def numbered(**more):
        made = plan(5, {"a": (1, 2), "b": (1, 2, 3)}, handshake="both", **more)
        runs = [(planned.run.number, planned.key) for planned in made]
        assert len(runs) == len(made)
        return runs

    shards = [run for part in range(parts) for run in numbered(shard=(part + 1, parts))]
    assert sorted(shards) == numbered()


def test_too_large_a_plan_is_refused_with_its_size_and_the_alternative():
    with pytest.raises(InputError, match=r"about 1\.5e\+253 runs.*pairwise"):
        plan(841, TWO, assign="all")


def test_keys_of_large_casts_are_short_and_distinct():
    keys = [planned.key for planned in plan(841, TWO)]
    assert len(set(keys)) == len(keys) == 14
    assert max(map(len, keys)) < 40


def test_the_sizes_of_the_upstream_plans(data):
    files = [path for path in (data / "configs").iterdir() if path.stem != "deep_random"]
    scripts = [script for path in files for script in load_file(path).scripts]
    every = plan(0, TWO, scripts=scripts, assign="all", handshake="both")
    assert len({planned.key for planned in every}) == len(every) == 1928
    assert len(plan(0, TWO, scripts=scripts, handshake="both")) == 402
