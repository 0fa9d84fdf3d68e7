"""From one epoch to the next (section 12.4.2). Members and the referee share this pipeline."""

from collections.abc import Mapping
from dataclasses import dataclass

from mls_driver.mls import key_schedule, rules
from mls_driver.mls.environment import Environment
from mls_driver.mls.key_schedule import EpochSecrets, PskLookup
from mls_driver.mls.keys import CryptoError
from mls_driver.mls.leaves import check_leaf
from mls_driver.mls.messages import (
    AuthenticatedContent,
    Commit,
    GroupContext,
    Sender,
    UpdatePath,
)
from mls_driver.mls.nodes import LeafNode
from mls_driver.mls.policy import Policy
from mls_driver.mls.proposals import Changes, Proposed, apply_proposals, check_successor
from mls_driver.mls.registry import LeafNodeSource, SenderType
from mls_driver.mls.state import PublicState
from mls_driver.mls.tree import RatchetTree
from mls_driver.mls.tree_checks import check_members
from mls_driver.mls.treekem import Recipients, SentPath, merge_path, path_recipients


@dataclass(frozen=True)
class Transition:
    """All that a commit does in public."""

    changes: Changes
    committer: int  # its leaf index in the new tree
    path: SentPath | None
    state: PublicState


def covered_proposals(
    commit: Commit, sender: Sender, received: Mapping[bytes, Proposed], policy: Policy
) -> list[Proposed]:
    covered = []
    for i, item in enumerate(commit.proposals):
        if item.proposal is not None:
            covered.append(Proposed(item.proposal, sender))
            continue
        if sender.sender_type == SenderType.NEW_MEMBER_COMMIT:
            policy.broken(rules.EXTERNAL_BY_VALUE, f"commit.proposals[{i}]")
        if item.reference in received:
            covered.append(received[item.reference])
        else:
            policy.broken(rules.REFERENCE, f"commit.proposals[{i}].reference", found=item.reference)
    return covered


def place_committer(changes: Changes, sender: Sender, leaf: LeafNode) -> tuple[RatchetTree, int]:
    """The tree that a path applies to, and the committer's leaf index in it."""
    if sender.sender_type == SenderType.MEMBER:
        return changes.tree, sender.leaf_index
    return changes.tree.add(leaf)


def recipients_of(env: Environment, tree: RatchetTree, sender: int, changes: Changes) -> Recipients:
    return path_recipients(tree, sender, env.hooks.excluded_leaves(frozenset(changes.added)))


def _context(old: GroupContext, tree: RatchetTree, changes: Changes, hash: bytes) -> GroupContext:
    epoch = (old.epoch + 1) % 2**64
    return GroupContext(
        old.version, old.cipher_suite, old.group_id, epoch, tree.hash, hash, changes.extensions
    )


def provisional_context(
    env: Environment, state: PublicState, tree: RatchetTree, changes: Changes
) -> GroupContext:
    old = state.context
    return env.hooks.path_context(_context(old, tree, changes, old.confirmed_transcript_hash), old)


def next_context(
    env: Environment,
    state: PublicState,
    tree: RatchetTree,
    changes: Changes,
    signed: AuthenticatedContent,
) -> GroupContext:
    interim = state.interim_transcript_hash
    confirmed = key_schedule.confirmed_transcript_hash(state.suite, interim, signed)
    return env.hooks.next_context(_context(state.context, tree, changes, confirmed))


def advance(
    env: Environment,
    state: PublicState,
    signed: AuthenticatedContent,
    received: Mapping[bytes, Proposed],
) -> Transition:
    """Applies an authenticated commit to the public state."""
    policy, sender, commit = env.policy, signed.content.sender, signed.content.commit
    if commit is None:
        raise policy.fatal(rules.MESSAGE_KIND, "content_type", "commit")
    changes = apply_proposals(
        env, state, covered_proposals(commit, sender, received, policy), sender
    )
    tree, committer, path = changes.tree, sender.leaf_index, None
    if commit.path:
        path = _merge(env, state, changes, sender, commit.path)
        tree, committer = path.tree, path.sender
    elif changes.path_required:
        policy.broken(rules.PATH_REQUIRED, "commit.path", "an UpdatePath", "none")
    check_members(tree, changes.extensions, policy, changes.required_rule)
    context = next_context(env, state, tree, changes, signed)
    new = PublicState(context, tree, signed.confirmation_tag, changes.reinit)
    return Transition(changes, committer, path, new)


def _merge(
    env: Environment, state: PublicState, changes: Changes, sender: Sender, path: UpdatePath
) -> SentPath:
    policy, leaf = env.policy, path.leaf_node
    tree, index = place_committer(changes, sender, leaf)
    if index >= tree.n_leaves:
        raise policy.fatal(rules.SENDER_LEAF, "sender.leaf_index", found=index)
    group_id = state.context.group_id
    check_leaf(env, state.suite, leaf, LeafNodeSource.COMMIT, "path.leaf_node", group_id, index)
    if sender.sender_type == SenderType.MEMBER:
        replaced, rule = [state.tree.leaf(index)], rules.SUCCESSOR
    else:
        replaced, rule = list(changes.removed.values()), rules.EXTERNAL_REMOVE_SELF
    for old in filter(None, replaced):
        if old.encryption_key == leaf.encryption_key:
            policy.broken(rules.PATH_LEAF_KEY, "path.leaf_node.encryption_key")
        check_successor(old, leaf, rule, policy)
    if policy.verify:
        taken = changes.tree.census.encryption_keys
        for key in (leaf.encryption_key, *(node.encryption_key for node in path.nodes)):
            if key in taken:
                policy.broken(rules.PATH_KEY_FRESH, "path", found=f"the key of node {taken[key]}")
    recipients = recipients_of(env, tree, index, changes)
    merged = env.hooks.merged_tree(merge_path(tree, index, path, recipients, policy))
    context = provisional_context(env, state, merged, changes)
    return SentPath(path, merged, index, recipients, context)


def init_secret(old: EpochSecrets, changes: Changes, policy: Policy) -> bytes:
    """The old epoch's, unless an external commit brings its own (section 8.3)."""
    if changes.external_init is None:
        return old.init_secret
    kem_output = changes.external_init.kem_output
    try:
        receiver = old.suite.hpke.setup_receiver(old.external_key, kem_output, b"")
    except CryptoError:
        raise policy.fatal(rules.EXTERNAL_INIT_KEY, "kem_output", found=kem_output) from None
    return receiver.export(key_schedule.EXTERNAL_INIT_LABEL, old.suite.hash_size)


@dataclass(frozen=True)
class Scheduled:
    """The key schedule of a new epoch, with what its Welcome needs."""

    secrets: EpochSecrets
    joiner_secret: bytes
    psk_secret: bytes


def schedule(
    env: Environment,
    changes: Changes,
    context: GroupContext,
    init: bytes,
    commit_secret: bytes | None,
    lookup: PskLookup,
) -> Scheduled:
    """`commit_secret` is None for a commit with no path."""
    suite = changes.tree.suite
    psks = key_schedule.resolve_psks(changes.psks, lookup, rules.PSK_AVAILABLE, env.policy)
    psk_secret = key_schedule.psk_secret(suite, env.hooks.psks(psks))
    if commit_secret is None:
        commit_secret = bytes(suite.hash_size)
    joiner = key_schedule.joiner_secret(suite, init, commit_secret, context)
    return Scheduled(
        EpochSecrets.from_joiner(suite, joiner, psk_secret, context), joiner, psk_secret
    )


def check_confirmation(state: PublicState, secrets: EpochSecrets, policy: Policy) -> None:
    expected = secrets.confirmation_tag(state.context)
    policy.equal(rules.CONFIRMATION_TAG, "confirmation_tag", expected, state.confirmation_tag)
