"""Each thing that a member can have just done, followed by each thing that it can do next.

A client builds its state in other code for each way into an epoch, and may leave a part of it unset
that only one later call reads.
"""

from collections.abc import Iterator

from mls_driver.explore.moves import GroupChange, Move, commit, create
from mls_driver.explore.trees import Moves

# The member and the third are on side 0, and the other and the outsider on side 1.
MEMBER, OTHER, THIRD, OUTSIDER = "alice", "bob", "carol", "dave"
_WALK = 40  # moves, after which a new walk starts


def _resuming(by: str, follower: str) -> list[Move]:
    return [Move("branch", by, (follower, THIRD)), Move("reinit", by, (follower,))]


def pasts() -> list[Moves]:
    """The ways in which the member can have come into its epoch."""
    without, welcomed = create(OTHER, THIRD), create(OTHER, MEMBER, THIRD)
    joins = Move("join", OTHER, (MEMBER,))
    as_a_member = [
        joins,  # a resync
        commit(MEMBER),
        commit(MEMBER, GroupChange("psk")),  # which has no path
        commit(OTHER, GroupChange("update", MEMBER, MEMBER)),
        Move("commit", OTHER, (MEMBER,)),  # which beats the member's own
        Move("join", OTHER, ("frank",)),
        *_resuming(MEMBER, OTHER),
        *_resuming(OTHER, MEMBER),
    ]
    return [
        [create(MEMBER, OTHER, THIRD)],
        [welcomed],
        [without, commit(OTHER, GroupChange("add", MEMBER)).having("forcePath")],
        [without, joins],
        *([welcomed, move] for move in as_a_member),
    ]


def nexts() -> list[Moves]:
    """What the member is then asked for or given. Moves that keep the epoch go with the first."""
    in_place = [
        Move("export", MEMBER),
        Move("talk", MEMBER, (OTHER,)),
        Move("talk", OTHER, (MEMBER,), order=(0, 1)).having("holdRest"),
    ]
    resumption, older = GroupChange("resume"), GroupChange("resume", age=1)
    return [
        [*in_place, commit(OTHER), Move("deliver", OTHER), commit(OTHER, older)],
        [commit(MEMBER, GroupChange("remove", THIRD), resumption)],
        [commit(MEMBER, GroupChange("add", OUTSIDER)), commit(THIRD)],
        [commit(OTHER, GroupChange("update", MEMBER, MEMBER), resumption)],
        [Move("join", MEMBER, (OUTSIDER,))],
        *([move] for move in (*_resuming(MEMBER, OTHER), *_resuming(OTHER, MEMBER))),
    ]


def sequences() -> Iterator[Moves]:
    """A walk has one of the `nexts`, so that a client which lacks that loses no other."""
    for following in nexts():
        moves: Moves = []
        for past in pasts():
            if len(moves) >= _WALK:
                yield moves
                moves = []
            moves += (*past, *following)
        yield moves
