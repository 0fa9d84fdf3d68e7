"""The valid proposals that stand round the invalid ones in the situation `amid`."""

from collections.abc import Iterator, Sequence

from mls_driver.faults import items
from mls_driver.faults.forger import ANA, HAL, IVY, Forger
from mls_driver.faults.items import Item
from mls_driver.mls.messages import Proposal, Update
from mls_driver.mls.proposals import Proposed

_COMPANY = (items.add(HAL), items.psk(b"company"), items.add(IVY))


def make_proposals(
    forger: Forger, proposals: Sequence[Item], amid: bool, idle: Sequence[int]
) -> Iterator[tuple[Proposal | Proposed, bool]]:
    """Each proposal as it is made, and whether it is one of `proposals`.

    With `amid`, a valid proposal stands in front, one after the first, and more at the end. `idle`
    are the members who have no other part in the commit.
    """
    if not amid:
        yield from ((item(forger), True) for item in proposals)
        return
    first, between, last = _COMPANY
    own = []
    for item in (first, *proposals[:1], between, *proposals[1:], last):
        made = item(forger)
        if item not in _COMPANY:
            own.append(made)
        yield made, item not in _COMPANY
    yield from ((item(forger), False) for item in _of_the_same_type(forger, own, idle))


def _of_the_same_type(
    forger: Forger, made: Sequence[Proposal | Proposed], idle: Sequence[int]
) -> list[Item]:
    """Updates or Removes of the idle members, if the list has one of these for someone else.

    A client may keep a list for each type, in which it can lose its place when it drops one.
    """
    listed = [p if isinstance(p, Proposed) else Proposed(p, forger.member(ANA)) for p in made]
    on_leaves = [proposed for proposed in listed if proposed.target() is not None]
    if not on_leaves:
        return []
    targets = {proposed.target() for proposed in on_leaves}
    others = [who for who in idle if forger.seat(who) not in targets]
    if isinstance(on_leaves[0].proposal, Update):
        return [items.sent(items.update(who), who) for who in others]
    if on_leaves[0].reference:
        return [items.sent(items.remove(who), who) for who in others]
    return [items.remove(who) for who in others]
