"""What a commit did.

A commit that the referee could open says so itself. For a sealed one, the trees before and after
tell: a leaf's source shows whether it came from an Add, an Update or a path.
"""

from collections import Counter

from mls_driver.mls.messages import PreSharedKeyID
from mls_driver.mls.nodes import LeafNode
from mls_driver.mls.registry import LeafNodeSource
from mls_driver.mls.resumption import check_resumed
from mls_driver.referee.fulfilment import check_fulfilment
from mls_driver.referee.intents import Intent
from mls_driver.referee.knowledge import Effects, Knowledge, SentCommit
from mls_driver.verdict.obligation import Ability

StateUpdate = list[dict[str, str]]
_NOT_IN_THE_TREE = (Ability.PACKAGE_EXTENSIONS, Ability.WIRE_FORMAT)


def state_update(effects: Effects) -> StateUpdate:
    """Leaves are in order of index, since a sender may list Updates and Removes in any order."""
    items = [(f"added[{i}]", str(leaf)) for i, leaf in enumerate(effects.added)]
    items += [(f"updated[{i}]", str(leaf)) for i, leaf in enumerate(sorted(effects.updated))]
    for i, index in enumerate(sorted(effects.removed)):
        items += [(f"removedIndex[{i}]", str(index))]
        items += [(f"removedLeaf[{i}]", effects.removed[index].wire.hex())]
    items += [(f"psks[{i}]", psk.without_nonce.hex()) for i, psk in enumerate(effects.psks)]
    return [{key: value} for key, value in items]


def settle(known: Knowledge, sent: SentCommit) -> None:
    """Works out a commit's effects as soon as its new tree is known, and checks them."""
    new = sent.new
    sent.effects = _from_wire(sent) or _from_trees(known, sent)
    if sent.effects is None or new.leaves is None:
        return
    _carry_names(known, sent, sent.effects)
    for index in sent.effects.added:
        if package := known.packages.get(new.leaves[index]):
            sent.features |= package.features
    new.features |= {feature for feature in sent.features if feature.name not in _NOT_IN_THE_TREE}
    if not known.checking:
        return
    with known.checking_packet(sent.sender, "commit", sent.features):
        check_fulfilment(known, sent, sent.effects)
        if sent.origin and sent.origin[0].state and new.state:
            check_resumed(sent.origin[0].state, new.state, sent.origin[1], known.policy)


def _carry_names(known: Knowledge, sent: SentCommit, effects: Effects) -> None:
    """A member keeps its name when it changes its signature key, whatever its credential says."""
    before, after = sent.epoch.leaves or {}, sent.new.leaves or {}
    names = {index: known.name_of(before[index]) for index in effects.updated if index in before}
    for index, name in (*names.items(), (sent.committer, sent.sender)):
        if index in after:
            known.names[after[index].signature_key] = name


def _psks(sent: SentCommit) -> list[PreSharedKeyID]:
    """In the order asked for, which a sealed commit would not show to differ."""
    left, ordered = Counter(sent.psk_ids()), []
    for intent in sent.asked:
        if intent.kind == "psk" and left[intent.value]:
            left[intent.value] -= 1
            ordered.append(intent.value)
    return [*ordered, *left.elements()]


def _from_wire(sent: SentCommit) -> Effects | None:
    step = sent.transition
    if step is None:
        return None
    changes = step.changes
    added = [step.committer] if sent.external else list(changes.added)
    return Effects(added, list(changes.updated), changes.removed, _psks(sent), bool(step.path))


def _from_trees(known: Knowledge, sent: SentCommit) -> Effects | None:
    before, after = sent.epoch.leaves, sent.new.leaves
    if before is None and sent.epoch.number == 0 and sent.committer == 0:
        before = {}  # only the creator was there
    if before is None or after is None:
        return None
    effects, asked = Effects([], [], {}, _psks(sent), False), set(sent.asked)

    def re_added(leaf: LeafNode) -> bool:
        return {Intent("add", leaf), Intent("remove", known.name_of(leaf))} <= asked

    for index in sorted(before.keys() | after.keys()):
        old, new = before.get(index), after.get(index)
        if old and new and old.wire == new.wire and not re_added(new):
            continue
        source = new.leaf_node_source if new else None
        if index == sent.committer:
            effects.has_path = source == LeafNodeSource.COMMIT
        elif source == LeafNodeSource.UPDATE:
            effects.updated.append(index)
        else:
            if old:
                effects.removed[index] = old
            if new:
                effects.added.append(index)
            effects.has_path |= source == LeafNodeSource.COMMIT  # an external joiner's
    return effects
