"""The features of a move that a client may lack, and the same move without them."""

from collections.abc import Collection
from dataclasses import replace

from mls_driver.explore.moves import SIGNERS, GroupChange, Move, side

Feature = tuple[str, int]
"""What is asked, and the side that it is asked of."""

_EVERYONE_HAS = ("create", "commit", "talk", "deliver", "add", "remove", "update", "forcePath")


def _of_change(change: GroupChange, committer: str) -> Feature:
    kind = "extend" if change.kind == "clear" else change.kind
    if change.sender in SIGNERS:
        kind = f"{kind} from {change.sender}"
    elif change.kind == "add" and change.sender == change.target:
        kind = "add from the joiner"
    elif change.age:
        kind = "resume from a past epoch"
    return kind, side(change.sender or committer)


def _of_move(move: Move) -> set[Feature]:
    actor = move.others[0] if move.kind == "join" and move.others else move.actor
    found = {(move.kind, side(actor))}
    if move.kind in ("commit", "join"):
        rivals = move.others[1:] if move.kind == "join" else move.others
        found |= {("rival", side(rival)) for rival in rivals}
    return found


def features(move: Move) -> set[Feature]:
    found = _of_move(move) | {_of_change(change, move.actor) for change in move.changes}
    found |= {(option, side(move.actor)) for option in move.options}
    return {feature for feature in found if feature[0] not in _EVERYONE_HAS}


def without(move: Move, lacking: Collection[Feature]) -> Move:
    """If the move has all of `lacking`, as much of it as does not need them."""
    if not lacking or not features(move).issuperset(lacking):
        return move
    changes = tuple(c for c in move.changes if _of_change(c, move.actor) not in lacking)
    options = frozenset(name for name in move.options if (name, side(move.actor)) not in lacking)
    others = move.others
    if any(kind == "rival" for kind, _ in lacking):
        others = others[:1] if move.kind == "join" else ()
    return replace(move, others=others, changes=changes, options=options)
