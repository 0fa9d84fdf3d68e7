"""Walks through trees of up to 16 leaves that meet every class in `situations`.

The search for short ones takes minutes, so its result is kept in large.json.
`python -m mls_driver.explore.large` writes that file again.
"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

from mls_driver.explore.shape import Shape, ShapeChange, apply, copath
from mls_driver.explore.situations import History, Situation, situations
from mls_driver.mls import tree_math

LEAVES = 16
PLAN = Path(__file__).with_suffix(".json")
_WALK = 30  # commits, after which the search starts a new group


def planned() -> list[list[ShapeChange]]:
    return [
        [
            ShapeChange(committer, tuple(removes), tuple(updates), adds, path)
            for committer, removes, updates, adds, path in walk
        ]
        for walk in json.loads(PLAN.read_bytes())
    ]


def draw(random: Random, shape: Shape) -> ShapeChange:
    """A valid commit, chosen so that a long series of them reaches the odd shapes too."""
    members, kind = shape.members, random.random()
    committer, room = random.choice(members), LEAVES - len(members)
    others = [leaf for leaf in members if leaf != committer]
    if kind < 0.05 and others:
        return ShapeChange(None, (random.choice((committer, members[-1])),))
    if kind < 0.1 and room:
        return ShapeChange(None)
    if kind < 0.35 and room:
        adds = min(room, random.choice((1, 1, 1, 1, 2, 2, 3, 5, 8, 15)))
        return ShapeChange(committer, adds=adds, path=random.random() < 0.3)
    if kind < 0.55:
        return ShapeChange(committer)
    removes = set(random.sample(others, min(len(others), random.choice((0, 1, 1, 2, 3, 5)))))
    if random.random() < 0.4:  # scattered Removes rarely blank a whole subtree
        for node in shape.direct_path(committer):
            if random.random() < 0.35:
                removes |= set(tree_math.leaves_under(copath(node, committer))).intersection(others)
    rest = [leaf for leaf in others if leaf not in removes]
    updates = random.sample(rest, min(len(rest), random.choice((0, 0, 0, 1, 2))))
    adds = min(room + len(removes), random.choice((0, 0, 0, 0, 1, 1, 2, 3, 8, 15)))
    return ShapeChange(committer, tuple(sorted(removes)), tuple(sorted(updates)), adds)


def wander(random: Random, commits: int, history: History | None = None) -> list[ShapeChange]:
    history, walk = history or History(), []
    for _ in range(commits):
        walk.append(draw(random, history.shape))
        history = history.after(walk[-1])
    return walk


def met(walk: list[ShapeChange]) -> Counter[Situation]:
    """How many of the walk's commits meet each class."""
    history = History()
    counts: Counter[Situation] = Counter()
    for transition in walk:
        counts.update(situations(history, transition))
        history = history.after(transition)
    return counts


def _best_way(random: Random, start: History, worth: dict[Situation, float]) -> list[ShapeChange]:
    """Of many random ways on, the one that gains the most for the calls that it takes."""
    best: list[ShapeChange] = []
    best_rate, tries = 0.0, 0
    while tries < 600 or not best:
        tries += 1
        history, calls = start, 0
        found: set[Situation] = set()
        way = wander(random, random.randint(1, 3 + min(tries // 200, 9)), start)
        for count, transition in enumerate(way, 1):
            found |= situations(history, transition) & worth.keys()
            calls += len(history.shape.members) + 3 * transition.adds + 3
            history = history.after(transition)
            if (rate := sum(worth[item] for item in sorted(found, key=repr)) / calls) > best_rate:
                best, best_rate = way[:count], rate
    return best


def search(random: Random) -> list[list[ShapeChange]]:
    # The rare classes come first, as the common ones are met on the way to them.
    worth = {item: count**-0.5 for item, count in met(wander(random, 100_000)).items()}
    walks: list[list[ShapeChange]] = []
    while worth:
        history = History()
        walks.append([])
        while worth and len(walks[-1]) < _WALK:
            for transition in _best_way(random, history, worth):
                for item in situations(history, transition):
                    worth.pop(item, None)
                walks[-1].append(transition)
                history = history.after(transition)
    return walks


def _fitted(walk: list[ShapeChange]) -> tuple[list[ShapeChange], int]:
    """What can be done of each commit once an earlier one has changed, and the calls it takes."""
    shape, fitted, calls = Shape(), [], 0
    for committer, removes, updates, adds, path in walk:
        members = shape.members
        if committer is None:
            if not set(removes) < set(members) or len(members) - len(removes) == LEAVES:
                continue
        elif committer not in members:
            continue
        removes = tuple(leaf for leaf in removes if leaf in members)
        updates = tuple(leaf for leaf in updates if leaf in members)
        adds = min(adds, LEAVES - len(members) + len(removes))
        fitted.append(ShapeChange(committer, removes, updates, adds, path or not adds))
        calls += len(members) - len(removes) + len(updates) + 3 * adds + 1
        shape = apply(shape, fitted[-1]).after
    return fitted, calls


def _cheaper(walk: list[ShapeChange]) -> Iterator[list[ShapeChange]]:
    for count in (12, 8, 5, 3, 2, 1):
        for place in range(len(walk)):
            yield walk[:place] + walk[place + count :]
    for place, commit in enumerate(walk):
        for plainer in (commit._replace(updates=()), commit._replace(adds=commit.adds // 2)):
            yield [*walk[:place], plainer, *walk[place + 1 :]]


def pruned(walks: list[list[ShapeChange]]) -> list[list[ShapeChange]]:
    """Without whatever only meets classes that are met elsewhere."""
    walks = list(walks)
    for number in reversed(range(len(walks))):
        others = {item for walk in walks[:number] + walks[number + 1 :] for item in met(walk)}
        needed = met(walks[number]).keys() - others
        while True:
            _, limit = _fitted(walks[number])
            options = (
                walk for walk, calls in map(_fitted, _cheaper(walks[number])) if calls < limit
            )
            better = next((walk for walk in options if needed <= met(walk).keys()), None)
            if better is None:
                break
            walks[number] = better
    return [walk for walk in walks if walk]


def save(walks: list[list[ShapeChange]]) -> None:
    lines = (",\n".join(f"  {json.dumps(item)}" for item in walk) for walk in walks)
    PLAN.write_text("[[\n" + "\n], [\n".join(lines) + "\n]]\n", "utf-8")


if __name__ == "__main__":
    save(pruned(search(Random(1))))
