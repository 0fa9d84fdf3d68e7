"""Validating and applying a list of proposals (sections 12.1 to 12.3)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from mls_driver.mls import rules
from mls_driver.mls.environment import Environment
from mls_driver.mls.extensions import check_extensions
from mls_driver.mls.leaves import check_key_package, check_leaf
from mls_driver.mls.messages import (
    Add,
    ExternalInit,
    GroupContextExtensions,
    PreSharedKey,
    PreSharedKeyID,
    Proposal,
    ReInit,
    Remove,
    Sender,
    Update,
)
from mls_driver.mls.nodes import Extensions, KeyPackage, LeafNode
from mls_driver.mls.policy import Policy
from mls_driver.mls.registry import LeafNodeSource, ResumptionPSKUsage, SenderType
from mls_driver.mls.rules import Rule
from mls_driver.mls.state import PublicState
from mls_driver.mls.suites import CipherSuite
from mls_driver.mls.tree import RatchetTree

_USAGE_RULES: dict[int, Rule] = {
    ResumptionPSKUsage.REINIT: rules.PSK_REINIT,
    ResumptionPSKUsage.BRANCH: rules.PSK_BRANCH,
}


class Proposed(NamedTuple):
    proposal: Proposal
    sender: Sender
    reference: bytes = b""  # empty if it is inside the commit

    def target(self) -> int | None:
        """The leaf index that an Update or a Remove applies to."""
        if isinstance(self.proposal, Remove):
            return self.proposal.removed
        return self.sender.leaf_index if isinstance(self.proposal, Update) else None


def check_psk_nonce(suite: CipherSuite, psk: PreSharedKeyID, policy: Policy) -> None:
    policy.equal(rules.PSK_NONCE, "psk.psk_nonce length", suite.hash_size, len(psk.psk_nonce))


def check_successor(old: LeafNode, new: LeafNode, rule: Rule, policy: Policy) -> None:
    if old.credential.wire != new.credential.wire:
        policy.broken(rule, "leaf_node.credential", old.credential.wire, new.credential.wire)


def check_proposal(
    env: Environment, state: PublicState, proposed: Proposed, resuming: bool = False
) -> None:
    """Section 12.1. `resuming` is for the first commit of a branch or a reinitialization."""
    policy, proposal = env.policy, proposed.proposal
    if isinstance(proposal, Add):
        check_key_package(env, state.suite, proposal.key_package)
    elif isinstance(proposal, Update):
        index, leaf = proposed.sender.leaf_index, proposal.leaf_node
        source, group_id = LeafNodeSource.UPDATE, state.context.group_id
        check_leaf(env, state.suite, leaf, source, "update.leaf_node", group_id, index)
        if old := state.tree.leaf(index):
            if old.encryption_key == leaf.encryption_key:
                policy.broken(rules.UPDATE_KEY, "update.leaf_node.encryption_key")
            check_successor(old, leaf, rules.SUCCESSOR, policy)
    elif isinstance(proposal, Remove):
        if state.tree.leaf(proposal.removed) is None:
            policy.broken(rules.REMOVE_LEAF, "remove.removed", found=proposal.removed)
    elif isinstance(proposal, PreSharedKey):
        check_psk_nonce(state.suite, proposal.psk, policy)
        if proposal.psk.usage in _USAGE_RULES and not resuming:
            policy.broken(_USAGE_RULES[proposal.psk.usage], "psk.usage")
    elif isinstance(proposal, ReInit):
        if proposal.version < state.context.version:
            wanted = state.context.version
            policy.broken(rules.REINIT_VERSION, "reinit.version", wanted, proposal.version)
        check_extensions(proposal.extensions, "GroupContext", policy)
    elif isinstance(proposal, GroupContextExtensions):
        check_extensions(proposal.extensions, "GroupContext", policy)


@dataclass
class Changes:
    """What a valid list of proposals does."""

    tree: RatchetTree
    extensions: Extensions
    proposals: Sequence[Proposed]
    updated: dict[int, LeafNode] = field(default_factory=dict)  # the new leaves, by leaf index
    removed: dict[int, LeafNode] = field(default_factory=dict)  # the old ones
    added: dict[int, KeyPackage] = field(default_factory=dict)
    psks: list[PreSharedKeyID] = field(default_factory=list)
    external_init: ExternalInit | None = None
    reinit: ReInit | None = None
    new_extensions: bool = False

    @property
    def path_required(self) -> bool:
        return not self.proposals or not all(
            isinstance(p.proposal, Add | PreSharedKey | ReInit) for p in self.proposals
        )

    @property
    def required_rule(self) -> Rule:
        """The rule that a member without the required capabilities breaks."""
        return rules.NEW_REQUIRED if self.new_extensions else rules.LEAF_REQUIRED


def apply_proposals(
    env: Environment,
    state: PublicState,
    proposals: Sequence[Proposed],
    committer: Sender,
    resuming: bool = False,
) -> Changes:
    """Validates the list and applies it. The caller checks the tree once any path is merged."""
    policy = env.policy
    if committer.sender_type == SenderType.MEMBER:
        _check_member_list(proposals, committer.leaf_index, policy)
    else:
        _check_external_list(proposals, policy)
    changes = Changes(state.tree, state.context.extensions, proposals)
    packages = []
    for proposed in proposals:
        check_proposal(env, state, proposed, resuming)
        proposal = proposed.proposal
        if isinstance(proposal, Add):
            packages.append(proposal.key_package)
        elif isinstance(proposal, Update):
            if state.tree.leaf(proposed.sender.leaf_index):
                changes.updated[proposed.sender.leaf_index] = proposal.leaf_node
        elif isinstance(proposal, Remove):
            if old := state.tree.leaf(proposal.removed):
                changes.removed[proposal.removed] = old
        elif isinstance(proposal, PreSharedKey):
            changes.psks.append(proposal.psk)
        elif isinstance(proposal, GroupContextExtensions):
            if changes.new_extensions:
                policy.broken(rules.EXTENSIONS_TWICE, "proposals")
            changes.extensions = env.hooks.extensions(proposal.extensions, state.context.extensions)
            changes.new_extensions = True
        elif isinstance(proposal, ExternalInit):
            changes.external_init = proposal
        elif isinstance(proposal, ReInit):
            changes.reinit = proposal
    if len(changes.psks) > 1 and len(set(changes.psks)) < len(changes.psks):
        policy.broken(rules.PSK_TWICE, "proposals")
    _check_new_clients(state.tree, packages, changes, policy)
    tree, indices = _applied(
        state.tree,
        tuple(changes.updated.items()),
        tuple(changes.removed),
        tuple(package.leaf_node for package in packages),
    )
    changes.tree = env.hooks.applied_tree(tree, state.tree)
    changes.added = dict(zip(indices, packages, strict=True))
    return changes


@lru_cache(maxsize=8)  # so that all members share one tree
def _applied(
    tree: RatchetTree,
    updates: tuple[tuple[int, LeafNode], ...],
    removes: tuple[int, ...],
    adds: tuple[LeafNode, ...],
) -> tuple[RatchetTree, list[int]]:
    for index, leaf in updates:
        tree = tree.update(index, leaf)
    for index in removes:
        tree = tree.remove(index)
    indices = []
    for leaf in adds:
        tree, index = tree.add(leaf)
        indices.append(index)
    return tree, indices


def _check_member_list(proposals: Sequence[Proposed], committer: int, policy: Policy) -> None:
    targets = set()
    for proposed in proposals:
        proposal = proposed.proposal
        if isinstance(proposal, ReInit) and len(proposals) > 1:
            policy.broken(rules.REINIT_ALONE, "proposals", 1, len(proposals))
        if isinstance(proposal, ExternalInit):
            policy.broken(rules.MEMBER_EXTERNAL_INIT, "proposals")
        if (target := proposed.target()) is None:
            continue
        if target == committer:
            is_update = isinstance(proposal, Update)
            rule = rules.COMMITTER_UPDATE if is_update else rules.COMMITTER_REMOVE
            policy.broken(rule, "proposals", found=f"leaf {target}")
        if target in targets:
            policy.broken(rules.LEAF_ONCE, "proposals", found=f"leaf {target} twice")
        targets.add(target)


def _check_external_list(proposals: Sequence[Proposed], policy: Policy) -> None:
    kinds = [type(proposed.proposal) for proposed in proposals]
    policy.equal(rules.EXTERNAL_INIT_ONCE, "proposals", 1, kinds.count(ExternalInit))
    if kinds.count(Remove) > 1:
        policy.broken(rules.EXTERNAL_REMOVE_ONCE, "proposals", "at most 1", kinds.count(Remove))
    for kind in kinds:
        if kind not in (ExternalInit, Remove, PreSharedKey):
            policy.broken(rules.EXTERNAL_PROPOSALS, "proposals", found=kind.__name__)


def _check_new_clients(
    tree: RatchetTree, packages: Sequence[KeyPackage], changes: Changes, policy: Policy
) -> None:
    """Two leaves with one signature key are one client under any application's policy."""
    seen = set()
    for package in packages if policy.verify else ():
        key = package.leaf_node.signature_key
        if key in seen:
            policy.broken(rules.ADD_TWICE, "proposals", found=key)
        seen.add(key)
        index = tree.census.signature_keys.get(key)
        if index is not None and index not in changes.removed:
            policy.broken(rules.ADD_MEMBER, "proposals", found=f"the member at leaf {index}")


def preferred(proposals: Sequence[Proposed], committer: int) -> list[Proposed]:
    """The list without what section 12.2 tells a committer to leave out.

    Those are its own Updates, an Update beside a Remove or a later Update of the same leaf, a
    second Remove, and a ReInit beside anything else.
    """
    winners: dict[int, int] = {}
    for position, proposed in enumerate(proposals):
        target = proposed.target()
        if target is None or (target == committer and isinstance(proposed.proposal, Update)):
            continue
        if target not in winners or isinstance(proposals[winners[target]].proposal, Update):
            winners[target] = position
    chosen = set(winners.values())
    kept = [p for i, p in enumerate(proposals) if i in chosen or p.target() is None]
    return [p for p in kept if not isinstance(p.proposal, ReInit)] or kept[:1]
