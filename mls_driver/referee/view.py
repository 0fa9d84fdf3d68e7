"""What the referee knows of the groups, for reading only."""

from dataclasses import dataclass

from mls_driver.mls.extensions import external_senders
from mls_driver.mls.nodes import Extension, LeafNode
from mls_driver.mls.tree import RatchetTree
from mls_driver.referee.effects import StateUpdate, state_update
from mls_driver.referee.knowledge import Knowledge, ObservedEpoch
from mls_driver.transcript.records import DrawnTree


def drawn_nodes(known: Knowledge, tree: RatchetTree) -> DrawnTree:
    nodes: DrawnTree = []
    for node in tree.contents():
        if isinstance(node, LeafNode):
            nodes.append(known.name_of(node))
        else:
            nodes.append(None if node is None else list(node.unmerged_leaves))
    return nodes


def changed_nodes(old: RatchetTree, new: RatchetTree) -> list[int]:
    """The nodes of `new` that differ, in their keys too. It skips the subtrees that both share."""
    changed, pending = [], [new.root]
    while pending:
        subtree = pending.pop()
        before = old.descend(subtree.index)[-1] if subtree.index <= 2 * old.root.index else None
        if before is not subtree:
            pending += subtree.children
            if subtree.content != (before.content if before else None):
                changed.append(subtree.index)
    return sorted(changed)


@dataclass(frozen=True)
class EpochView:
    """Two are equal if the same commit began them. None stands for what is not known."""

    _known: Knowledge
    _epoch: ObservedEpoch

    @property
    def group_id(self) -> bytes:
        return self._epoch.group_id

    @property
    def number(self) -> int:
        return self._epoch.number

    @property
    def suite_id(self) -> int:
        return self._epoch.suite_id

    @property
    def extensions(self) -> frozenset[Extension] | None:
        return self._epoch.extensions

    def external_senders(self) -> list[bytes]:
        return [sender.wire for sender in external_senders(tuple(self.extensions or ()))]

    def state_update(self) -> StateUpdate | None:
        """What the commit that began it did."""
        commit = self._epoch.commit
        return state_update(commit.effects) if commit and commit.effects else None

    def roster(self) -> list[str | None] | None:
        """The actor at each leaf, without trailing blanks."""
        leaves = self._epoch.leaves
        if leaves is None:
            return None
        names = {index: self._known.name_of(leaf) for index, leaf in leaves.items()}
        return [names.get(index) for index in range(max(names, default=-1) + 1)]

    def tree(self) -> DrawnTree | None:
        """In array order: a leaf's actor, a parent's unmerged leaves, or None for a blank."""
        return drawn_nodes(self._known, self._epoch.state.tree) if self._epoch.state else None

    def previous(self) -> "EpochView | None":
        """The epoch in which the commit that began it was made."""
        return EpochView(self._known, self._epoch.commit.epoch) if self._epoch.commit else None

    def changed_nodes(self) -> list[int] | None:
        """Those of its tree that the commit changed."""
        commit, state = self._epoch.commit, self._epoch.state
        if commit and commit.epoch.state and state:
            return changed_nodes(commit.epoch.state.tree, state.tree)
        return None

    def actors(self) -> list[str]:
        """Those who have been brought to this epoch, and are still members."""
        actors = self._known.actors.values()
        return [actor.name for actor in actors if actor.epoch is self._epoch and not actor.removed]


class View:
    def __init__(self, known: Knowledge) -> None:
        self._known = known

    def epoch(self, actor: str) -> EpochView | None:
        epoch = self._known.actor(actor).epoch
        return EpochView(self._known, epoch) if epoch else None

    def epoch_after(self, commit: bytes) -> EpochView:
        return EpochView(self._known, self._known.commits[commit].new)

    def leaf_index(self, actor: str) -> int | None:
        return self._known.actor(actor).index()

    def is_removed(self, actor: str) -> bool:
        return self._known.actor(actor).removed

    def needs_group_info(self, name: str) -> bool:
        """Whether only a GroupInfo from this actor can show the tree that it has reached."""
        actor = self._known.actor(name)
        epoch = actor.epoch
        return not (epoch is None or epoch.leaves is not None or epoch.reinit or actor.removed)
