"""Small covering arrays: rows in which every two columns show every two different values.

Columns are actors and values are clients. The rows of one value, each client alone, are run
anyway and already show every pair of equal values, so they are neither needed nor returned here.
"""

import math
import random
from functools import cache
from itertools import combinations, count, islice, permutations

Row = tuple[int, ...]

# Beyond these sizes a search costs more than the runs that it saves.
_SEARCH_COLUMNS = 12
_SEARCH_VALUES = 7
_SEARCH_MOVES = 1500


@cache
def mixed_rows(columns: int, values: int) -> tuple[Row, ...]:
    if columns < 2 or values < 2:
        return ()
    if columns == 2:
        return tuple(permutations(range(values), 2))
    if values == 2:
        return _antichain(columns)
    prime = next(n for n in count(values) if all(n % d for d in range(2, n)))
    options = [_lines(columns, values, prime)] if columns <= prime else []
    options += [
        _product(columns, values, left)
        for left in range(2, min(columns, max(_SEARCH_COLUMNS, prime) + 1))
    ]
    rows = min(options, key=len)
    if columns <= _SEARCH_COLUMNS and values <= _SEARCH_VALUES:
        rows = _shrink(rows, values)
    return tuple(dict.fromkeys(row for row in rows if len(set(row)) > 1))


def _antichain(columns: int) -> tuple[Row, ...]:
    """Two values. No column's set of ones may contain another's, so by Sperner's theorem the
    half-size subsets of the rows are the best possible."""
    height = next(n for n in count(2) if math.comb(n, n // 2) >= columns)
    ones = list(islice(combinations(range(height), height // 2), columns))
    return tuple(tuple(int(row in column) for column in ones) for row in range(height))


def _lines(columns: int, values: int, prime: int) -> tuple[Row, ...]:
    """One line of the plane modulo `prime` passes through any two points."""
    return tuple(
        tuple((slope * x + offset) % prime % values for x in range(columns))
        for slope in range(1, prime)
        for offset in range(prime)
    )


def _product(columns: int, values: int, left: int) -> tuple[Row, ...]:
    """Two columns differ in the remainder or in the quotient by `left`: cover each apart."""
    right = -(-columns // left)
    return (
        *((row * right)[:columns] for row in mixed_rows(left, values)),
        *(tuple(row[c // left] for c in range(columns)) for row in mixed_rows(right, values)),
    )


def _shrink(rows: tuple[Row, ...], values: int) -> tuple[Row, ...]:
    """Drop rows for as long as a short local search can mend the rest."""
    chance = random.Random(0)
    while len(rows) > values * (values - 1):
        mended = _Search(rows[:-1], values).mend(chance)
        if not mended:
            break
        rows = mended
    return rows


class _Search:
    """Tabu search: show a missing pair by changing the one cell that loses the fewest others."""

    def __init__(self, rows: tuple[Row, ...], values: int) -> None:
        self.values = values
        # A cell is one number for its column and value. seen[a][b] counts the rows with both.
        self.rows = [[column * values + value for column, value in enumerate(r)] for r in rows]
        cells = range(len(rows[0]) * values)
        # Equal values, and cells of one column, start high enough never to be missed.
        self.seen = [
            [2 * (a % values == b % values or a // values == b // values) for b in cells]
            for a in cells
        ]
        self.missing = {(a, b) for a, b in combinations(cells, 2) if not self.seen[a][b]}
        for row in self.rows:
            for a, b in combinations(row, 2):
                self._count(a, b, 1)

    def mend(self, chance: random.Random) -> tuple[Row, ...] | None:
        changed: dict[tuple[int, int], int] = {}
        for move in range(_SEARCH_MOVES):
            if not self.missing:
                return tuple(tuple(cell % self.values for cell in row) for row in self.rows)
            pair = chance.choice(sorted(self.missing))
            moves = [
                (self._loss(row, new), chance.random(), index, new)
                for kept, new in (pair, pair[::-1])
                for index, row in enumerate(self.rows)
                if row[kept // self.values] == kept
                and changed.get((index, new // self.values), -9) < move - 3
            ]
            _, _, index, new = min(moves, default=(0, 0, move % len(self.rows), pair[0]))
            self._set(self.rows[index], new)
            changed[index, new // self.values] = move
        return None

    def _loss(self, row: list[int], new: int) -> int:
        old, gained = self.seen[row[new // self.values]], self.seen[new]
        return [old[cell] for cell in row].count(1) - [gained[cell] for cell in row].count(0)

    def _set(self, row: list[int], new: int) -> None:
        old = row[new // self.values]
        for cell in row:
            if cell != old:
                self._count(old, cell, -1)
                self._count(new, cell, 1)
        row[new // self.values] = new

    def _count(self, a: int, b: int, change: int) -> None:
        self.seen[a][b] = self.seen[b][a] = self.seen[a][b] + change
        if self.seen[a][b]:
            self.missing.discard((min(a, b), max(a, b)))
        else:
            self.missing.add((min(a, b), max(a, b)))
