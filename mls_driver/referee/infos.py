"""Checking a GroupInfo or a Welcome against the epoch that it describes, or learning from it."""

from dataclasses import replace
from typing import NamedTuple

from mls_driver.mls import rules, welcome
from mls_driver.mls.epoch import Epoch
from mls_driver.mls.extensions import check_extensions, extension_content, extension_data
from mls_driver.mls.hpke import TAG_SIZE
from mls_driver.mls.leaves import check_encryption_key, key_package_ref
from mls_driver.mls.messages import GroupInfo, GroupSecrets, Welcome, unwrap
from mls_driver.mls.nodes import LeafNode
from mls_driver.mls.policy import Violation
from mls_driver.mls.registry import ExtensionType, ResumptionPSKUsage
from mls_driver.mls.resumption import PSK_RULES, check_resumption_psk, resumption_id
from mls_driver.mls.state import PublicState, check_signer, encoded_tree
from mls_driver.mls.suites import CipherSuite
from mls_driver.mls.tree import RatchetTree, decode_nodes
from mls_driver.mls.treekem import check_derivation
from mls_driver.referee import effects
from mls_driver.referee.freshness import is_derived_from_zeros
from mls_driver.referee.intents import extension_set
from mls_driver.referee.knowledge import (
    Conclusive,
    Knowledge,
    ObservedEpoch,
    Package,
    Sent,
    SentCommit,
    ignoring,
)
from mls_driver.referee.packets import check_identity, lifetime_features
from mls_driver.verdict.evidence import BrokenRule


class TreeBeside(NamedTuple):
    """The `ratchet_tree` field of a response, and whether the request asked for it."""

    data: bytes
    wanted: bool

    @property
    def used(self) -> bytes:
        """What a joiner is handed."""
        return self.data if self.wanted else b""


def _check_placement(known: Knowledge, sender: str, inline: bytes | None, tree: TreeBeside) -> None:
    if inline and tree.wanted:
        where = "also inside the GroupInfo" if tree.data else "inside the GroupInfo, not beside it"
        known.ignored(sender, "external_tree", f"the tree is {where}")
    elif not inline and not tree.used:
        field, detail = "ratchet_tree", "there is no tree, inside the GroupInfo or beside it"
        if tree.data:
            field, detail = "external_tree", "the tree is beside the GroupInfo, not inside it"
        raise Conclusive(replace(ignoring(sender, field, detail, known.request), blocking=True))


def _check_info(
    known: Knowledge, sender: str, epoch: ObservedEpoch, info: GroupInfo, beside: TreeBeside
) -> None:
    policy, context, tree = known.policy, info.group_context, beside.used
    inline = extension_data(info.extensions, ExtensionType.RATCHET_TREE)
    _check_placement(known, sender, inline, beside)
    policy.equal(rules.INFO_STATE, "group_context.group_id", epoch.group_id, context.group_id)
    policy.equal(rules.INFO_STATE, "group_context.epoch", epoch.number, context.epoch)
    if epoch.suite is None:
        nodes = enumerate(decode_nodes(encoded_tree(info, tree)))
        epoch.bare_leaves = {i // 2: node for i, node in nodes if isinstance(node, LeafNode)}
        epoch.extensions = extension_set(context.extensions)
        return
    state = epoch.state or PublicState.from_group_info(epoch.suite, info, tree, policy)
    for name in context.names:
        wanted, found = getattr(state.context, name), getattr(context, name)
        policy.equal(rules.INFO_STATE, f"group_context.{name}", wanted, found)
    policy.equal(
        rules.INFO_STATE, "confirmation_tag", state.confirmation_tag, info.confirmation_tag
    )
    check_extensions(info.extensions, "GroupInfo", policy)
    check_signer(info, state.tree, policy)
    for encoded in (inline, tree):
        _check_tree(known, state, encoded)
    epoch.learn(state)
    if known.checking:
        size = len(info.confirmation_tag)
        policy.equal(rules.WELCOME_TAG, "confirmation_tag length", epoch.suite.mac_size, size)


def _check_tree(known: Knowledge, state: PublicState, encoded: bytes | None) -> None:
    if encoded and known.checking and encoded != state.tree.wire:
        found = RatchetTree.decode(state.suite, encoded, known.policy).hash
        known.policy.equal(rules.TREE_HASH, "ratchet_tree", state.context.tree_hash, found)


def follow_group_info(known: Knowledge, sent: Sent, data: bytes, tree: TreeBeside) -> None:
    epoch = sent.epoch
    known.infos[data] = sent
    with known.checking_packet(sent.sender, "GroupInfo", epoch.features):
        info = unwrap(data, GroupInfo)
        _check_first_secret(known, sent, info)
        _check_info(known, sent.sender, epoch, info, tree)
        _check_external_pub(known, epoch, info)
        sent.verified = known.checking and epoch.state is not None
    if epoch.number == 0:  # all of it is the creator's own
        for leaf in (epoch.leaves or {}).values():
            known.names[leaf.signature_key] = sent.sender
            epoch.features.update(lifetime_features(leaf))
            check_identity(known, sent.sender, leaf.credential)
        known.own_features(sent.sender).update(epoch.features)
    if epoch.commit and epoch.commit.effects is None:
        effects.settle(known, epoch.commit)


def _check_first_secret(known: Knowledge, sent: Sent, info: GroupInfo) -> None:
    """No receiver can tell, so the run goes on, and this hides no other defect."""
    suite = sent.epoch.suite
    if known.checking and suite and sent.epoch.number == 0 and is_derived_from_zeros(suite, info):
        violation = Violation(rules.FIRST_SECRET, "epoch_secret", "random", "derived from zeros")
        known.found.append(
            BrokenRule(actor=sent.sender, packet="GroupInfo", violation=violation, blocking=False)
        )


def _check_external_pub(known: Knowledge, epoch: ObservedEpoch, info: GroupInfo) -> None:
    content = extension_content(info.extensions, ExtensionType.EXTERNAL_PUB)
    if content is None or epoch.suite is None or not known.checking:
        return
    field, found = "extensions.external_pub", content.external_pub
    check_encryption_key(epoch.suite, found, field, known.policy)
    if epoch.keys and found != (expected := epoch.keys.secrets.external_key.public):
        secret = epoch.keys.secrets.external_secret
        check_derivation(epoch.suite, secret, found, field, known.policy)
        known.policy.broken(rules.EXTERNAL_PUB, field, expected, found)


def follow_welcome(known: Knowledge, sent: SentCommit, data: bytes, tree: TreeBeside) -> None:
    """Opens the Welcome as each joiner would. Some servers return one though nobody was added."""
    suite = sent.epoch.suite
    if sent.new.state:
        with known.checking_packet(sent.sender, "ratchet tree", sent.new.features):
            _check_tree(known, sent.new.state, tree.used)
    leaves = [intent.value for intent in sent.asked if intent.kind == "add"]
    if sent.transition:
        leaves = [package.leaf_node for package in sent.transition.changes.added.values()]
    packages = [known.packages[leaf] for leaf in leaves if leaf in known.packages]
    if not packages:
        return
    known.welcomes[data] = sent
    if not (data or sent.transition):
        return  # the new tree will show whether anyone was added
    with known.checking_packet(sent.sender, "Welcome", sent.new.features):
        message, first = unwrap(data, Welcome), None
        for package in packages:
            if suite is None or key_package_ref(suite, package.key_package) in message.entries:
                sent.invited.add(package.key_package.leaf_node)
            elif sent.transition:
                known.policy.broken(rules.WELCOME_ENTRY, "secrets", package.owner)
        for package in packages:
            if not known.checking and (first or (sent.new.state and sent.new.keys)):
                break
            if package.key_package.leaf_node in sent.invited:
                first = _follow_entry(known, sent, message, package, tree, first) or first
        if first is None and sent.invited and tree.wanted and not tree.data:
            known.ignored(sent.sender, "external_tree", "there is no tree beside the Welcome")
        if sent.epoch.number == 0 and (creator := (sent.new.leaves or {}).get(0)):
            # With no path, the leaf that the group was created with is sent here.
            known.freshness.check_lifetime(creator, "ratchet_tree[0]")
    if sent.effects is None:
        effects.settle(known, sent)


def _check_room_for_psk(
    known: Knowledge, suite: CipherSuite, old: ObservedEpoch, usage: ResumptionPSKUsage, size: int
) -> None:
    """A ReInit's KeyPackages come with no private key, but a missing PSK shows in the length."""
    secret = bytes(suite.hash_size)
    psk = resumption_id(usage, old.group_id, old.number, secret)
    least = len(GroupSecrets(secret, None, (psk,)).wire) + TAG_SIZE
    if size < least:
        wanted = f"at least {least} bytes, for the PSK with a nonce of {suite.hash_size} bytes"
        known.policy.broken(PSK_RULES[usage], "encrypted_group_secrets", wanted, size)


def _follow_entry(
    known: Knowledge,
    sent: SentCommit,
    message: Welcome,
    package: Package,
    tree: TreeBeside,
    first: GroupSecrets | None,
) -> GroupSecrets | None:
    """Checks one joiner's entry. `first` is an earlier entry's, whose GroupInfo was checked."""
    policy, new, suite = known.policy, sent.new, sent.epoch.suite
    if suite is None:
        return None
    key_package = package.key_package
    if package.init_key is None:
        if sent.origin:
            entry = message.entries[key_package_ref(suite, key_package)]
            _check_room_for_psk(known, suite, *sent.origin, len(entry.ciphertext))
        return None
    secrets = welcome.open_group_secrets(suite, message, key_package, package.init_key, policy)
    if sent.transition:
        wanted = b"".join(psk.wire for psk in sent.transition.changes.psks)
        found = b"".join(psk.wire for psk in secrets.psks)
        policy.equal(rules.WELCOME_PSK_ORDER, "group_secrets.psks", wanted, found)
    source = sent.epoch
    if sent.origin:
        source, usage = sent.origin
        if source.state:
            check_resumption_psk(source.state, secrets, usage, policy)
    elif sent.psks is None:
        sent.psks = [psk.replace(psk_nonce=b"") for psk in secrets.psks]
    if not first or (first.joiner_secret, first.psks) != (secrets.joiner_secret, secrets.psks):
        psks = {psk: known.psk(source, psk) for psk in secrets.psks}
        if None in psks.values():
            return None
        info, epoch_secrets = welcome.open_group_info(known.env, suite, message, secrets, psks.get)
        _check_info(known, sent.sender, new, info, tree)
        if sent.committer is None:
            sent.committer = info.signer
        policy.equal(rules.INFO_STATE, "signer", sent.committer, info.signer)
        assert new.state is not None
        if creator := new.state.tree.leaf(0):  # a new group's may not have been seen before
            new.features.update(lifetime_features(creator))
        new.keys = new.keys or Epoch(new.state, epoch_secrets)
    assert new.state is not None
    seat = welcome.take_seat(new.state.tree, key_package, sent.committer or 0, secrets, policy)
    if seat.path:
        known.keyring |= seat.path.keyring()
    if known.checking:
        sent.welcomed.add(key_package.leaf_node)
    return secrets
