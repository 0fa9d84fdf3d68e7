import math
import random
from itertools import combinations, permutations

import pytest

from mls_driver.run.covering import mixed_rows


def assert_covers(columns, values):
    rows = mixed_rows(columns, values)
    assert all(len(row) == columns and set(row) <= set(range(values)) for row in rows)
    assert len(set(rows)) == len(rows)
    assert all(len(set(row)) > 1 for row in rows)
    # For each column and value, the rows that hold it, as bits.
    holds = [
        [sum(1 << n for n, row in enumerate(rows) if row[column] == v) for v in range(values)]
        for column in range(columns)
    ]
    pairs = list(permutations(range(values), 2))
    assert all(a[x] & b[y] for a, b in combinations(holds, 2) for x, y in pairs)


@pytest.mark.parametrize("values", range(2, 10))
def test_every_two_columns_show_every_ordered_pair(values):
    for columns in [*range(2, 15), *random.Random(values).sample(range(15, 150), 5)]:
        assert_covers(columns, values)


@pytest.mark.parametrize(("values", "most"), [(2, 12), (3, 33), (7, 168)])
def test_841_actors(values, most):
    assert_covers(841, values)
    assert len(mixed_rows(841, values)) <= most


def test_two_values_meet_sperners_bound():
    for columns in range(2, 130):
        fewer = len(mixed_rows(columns, 2)) - 1
        assert math.comb(fewer, fewer // 2) < columns


def test_the_search_improves_on_the_constructions():
    assert len(mixed_rows(4, 4)) == 12  # the least possible; the construction gives 20
    assert len(mixed_rows(5, 3)) <= 9


def test_nothing_is_mixed_with_one_column_or_one_value():
    assert mixed_rows(1, 3) == mixed_rows(5, 1) == mixed_rows(0, 2) == ()
