"""Creating a commit, as a member or as an external joiner (section 12.4.1)."""

from collections.abc import Sequence
from dataclasses import dataclass

from mls_driver.mls import framing, transition
from mls_driver.mls.environment import Environment
from mls_driver.mls.key_schedule import PskLookup
from mls_driver.mls.keys import PrivateKey
from mls_driver.mls.messages import AuthenticatedContent, Commit, ProposalOrRef, Sender
from mls_driver.mls.nodes import LeafNode
from mls_driver.mls.proposals import Changes, Proposed, apply_proposals
from mls_driver.mls.registry import ProposalOrRefType, WireFormat
from mls_driver.mls.state import PublicState
from mls_driver.mls.transition import Scheduled
from mls_driver.mls.tree_checks import check_members
from mls_driver.mls.treekem import NewPath


@dataclass(frozen=True)
class Committer:
    sender: Sender
    leaf: LeafNode  # as it stands, or as a joiner would like it
    signature_key: PrivateKey
    wire_format: WireFormat
    init_secret: bytes
    psks: PskLookup
    new_signature_key: PrivateKey | None = None  # for the leaf in its path, if it sends one


@dataclass(frozen=True)
class NewCommit:
    signed: AuthenticatedContent
    changes: Changes
    leaf_index: int  # the committer's, in the new tree
    path: NewPath | None
    state: PublicState
    scheduled: Scheduled

    def keys(self) -> dict[bytes, PrivateKey]:
        if self.path is None:
            return {}
        return self.path.secrets.keyring() | {self.path.leaf_key.public: self.path.leaf_key}


def _listed(proposed: Proposed) -> ProposalOrRef:
    if proposed.reference:
        return ProposalOrRef(ProposalOrRefType.REFERENCE, reference=proposed.reference)
    return ProposalOrRef(ProposalOrRefType.PROPOSAL, proposed.proposal)


def create_commit(
    env: Environment,
    state: PublicState,
    by: Committer,
    proposals: Sequence[Proposed],
    force_path: bool = False,
    resuming: bool = False,
) -> NewCommit:
    hooks = env.hooks
    proposals = hooks.proposals(proposals)
    changes = apply_proposals(env, state, proposals, by.sender, resuming)
    tree, index = transition.place_committer(changes, by.sender, by.leaf)
    check_members(tree, changes.extensions, env.policy, changes.required_rule)
    path = update_path = commit_secret = None
    if hooks.use_path(force_path or changes.path_required):
        recipients = transition.recipients_of(env, tree, index, changes)
        leaf, key = by.leaf, by.new_signature_key or by.signature_key
        if by.new_signature_key:
            leaf = leaf.replace(signature_key=key.public)
        path = NewPath.create(env, tree, index, leaf, key, state.context.group_id)
        tree = path.tree
        provisional = transition.provisional_context(env, state, tree, changes)
        update_path = path.encrypt(env, recipients, provisional)
        commit_secret = hooks.commit_secret(path.secrets.commit_secret, tree, path.secrets.last)
    commit = Commit(tuple(map(_listed, proposals)), update_path)
    signed = framing.sign(
        env, state.suite, state.context, by.sender, by.signature_key, by.wire_format, commit
    )
    context = transition.next_context(env, state, tree, changes, signed)
    scheduled = transition.schedule(env, changes, context, by.init_secret, commit_secret, by.psks)
    tag = hooks.confirmation_tag(scheduled.secrets.confirmation_tag(context))
    new = PublicState(context, tree, tag, changes.reinit)
    return NewCommit(signed.replace(confirmation_tag=tag), changes, index, path, new, scheduled)
