"""Checking a GroupInfo or a Welcome against the epoch that it describes, or learning from it."""

from mls_driver.mls import rules, welcome
from mls_driver.mls.epoch import Epoch
from mls_driver.mls.extensions import check_extensions, extension_content, extension_data
from mls_driver.mls.hpke import TAG_SIZE
from mls_driver.mls.leaves import key_package_ref
from mls_driver.mls.messages import GroupInfo, GroupSecrets, Welcome, unwrap
from mls_driver.mls.nodes import LeafNode
from mls_driver.mls.registry import ExtensionType, ResumptionPSKUsage
from mls_driver.mls.resumption import PSK_RULES, check_resumption_psk, resumption_id
from mls_driver.mls.state import PublicState, check_signer, encoded_tree
from mls_driver.mls.suites import CipherSuite
from mls_driver.mls.tree import RatchetTree, decode_nodes
from mls_driver.referee import effects
from mls_driver.referee.findings import ignoring
from mls_driver.referee.intents import extension_set
from mls_driver.referee.ledger import Era, Ledger, Package, Sent, SentCommit


def _check_info(ledger: Ledger, sender: str, era: Era, info: GroupInfo, tree: bytes | None) -> None:
    """`tree` is the one returned beside the GroupInfo, or None if that was not asked for."""
    policy, context = ledger.policy, info.group_context
    inline = extension_data(info.extensions, ExtensionType.RATCHET_TREE)
    if not (inline if tree is None else tree):
        where = "inside" if tree is None else "beside"
        raise ignoring(sender, "external_tree", f"there is no tree {where} the GroupInfo")
    if inline and tree:
        evidence = "the tree is also inside the GroupInfo"
        ledger.seen.ignored.append(ignoring(sender, "external_tree", evidence))
    policy.equal(rules.INFO_STATE, "group_context.group_id", era.group_id, context.group_id)
    policy.equal(rules.INFO_STATE, "group_context.epoch", era.number, context.epoch)
    if era.suite is None:
        nodes = enumerate(decode_nodes(encoded_tree(info, tree or b"")))
        era.bare_leaves = {i // 2: node for i, node in nodes if isinstance(node, LeafNode)}
        era.extensions = extension_set(context.extensions)
        return
    state = era.state or PublicState.from_group_info(era.suite, info, tree or b"", policy)
    for name in context.names:
        wanted, found = getattr(state.context, name), getattr(context, name)
        policy.equal(rules.INFO_STATE, f"group_context.{name}", wanted, found)
    policy.equal(
        rules.INFO_STATE, "confirmation_tag", state.confirmation_tag, info.confirmation_tag
    )
    check_extensions(info.extensions, "GroupInfo", policy)
    check_signer(info, state.tree, policy)
    for encoded in (inline, tree):
        _check_tree(ledger, state, encoded)
    era.learn(state)
    if ledger.checking:
        size = len(info.confirmation_tag)
        policy.equal(rules.WELCOME_TAG, "confirmation_tag length", era.suite.hash_size, size)


def _check_tree(ledger: Ledger, state: PublicState, encoded: bytes | None) -> None:
    if encoded and ledger.checking and encoded != state.tree.wire:
        found = RatchetTree.decode(state.suite, encoded, ledger.policy).hash
        ledger.policy.equal(rules.TREE_HASH, "ratchet_tree", state.context.tree_hash, found)


def follow_group_info(ledger: Ledger, sent: Sent, data: bytes, tree: bytes | None) -> None:
    era = sent.era
    ledger.infos[data] = sent
    with ledger.judging(sent.sender, "GroupInfo", era.doubts):
        info = unwrap(data, GroupInfo)
        _check_info(ledger, sent.sender, era, info, tree)
        _check_external_pub(ledger, era, info)
        sent.verified = ledger.checking and era.state is not None
    if era.number == 0:  # all of it is the creator's own
        ledger.habits(sent.sender).update(era.doubts)
        for leaf in (era.leaves or {}).values():
            ledger.names[leaf.signature_key] = sent.sender
    if era.commit and era.commit.effects is None:
        effects.settle(ledger, era.commit)


def _check_external_pub(ledger: Ledger, era: Era, info: GroupInfo) -> None:
    content = extension_content(info.extensions, ExtensionType.EXTERNAL_PUB)
    if content is None or era.suite is None or not ledger.checking:
        return
    field, found = "extensions.external_pub", content.external_pub
    if era.keys:
        ledger.policy.equal(rules.EXTERNAL_PUB, field, era.keys.secrets.external_key.public, found)
    elif not era.suite.kem.is_public_key(found):
        ledger.policy.broken(rules.EXTERNAL_PUB, field, found=found)


def follow_welcome(ledger: Ledger, sent: SentCommit, data: bytes, tree: bytes | None) -> None:
    """Opens the Welcome as each joiner would. Some servers return one though nobody was added."""
    suite = sent.era.suite
    if sent.new.state:
        with ledger.judging(sent.sender, "ratchet tree", sent.new.doubts):
            _check_tree(ledger, sent.new.state, tree)
    leaves = [intent.value for intent in sent.asked if intent.kind == "add"]
    if sent.transition:
        leaves = [package.leaf_node for package in sent.transition.changes.added.values()]
    packages = [ledger.packages[leaf] for leaf in leaves if leaf in ledger.packages]
    if not packages:
        return
    ledger.welcomes[data] = sent
    if not (data or sent.transition):
        return  # the new tree will show whether anyone was added
    with ledger.judging(sent.sender, "Welcome", sent.new.doubts):
        message, first = unwrap(data, Welcome), None
        for package in packages:
            if suite is None or key_package_ref(suite, package.key_package) in message.entries:
                sent.invited.add(package.key_package.leaf_node)
            elif sent.transition:
                ledger.policy.broken(rules.WELCOME_ENTRY, "secrets", package.owner)
        for package in packages:
            if not ledger.checking and (first or (sent.new.state and sent.new.keys)):
                break
            if package.key_package.leaf_node in sent.invited:
                first = _follow_entry(ledger, sent, message, package, tree, first) or first
    if sent.effects is None:
        effects.settle(ledger, sent)


def _check_room_for_psk(
    ledger: Ledger, suite: CipherSuite, old: Era, usage: ResumptionPSKUsage, size: int
) -> None:
    """A ReInit's KeyPackages come with no private key, but a missing PSK shows in the length."""
    secret = bytes(suite.hash_size)
    psk = resumption_id(usage, old.group_id, old.number, secret)
    least = len(GroupSecrets(secret, None, (psk,)).wire) + TAG_SIZE
    if size < least:
        wanted = f"at least {least} bytes, for the PSK with a nonce of {suite.hash_size} bytes"
        ledger.policy.broken(PSK_RULES[usage], "encrypted_group_secrets", wanted, size)


def _follow_entry(
    ledger: Ledger,
    sent: SentCommit,
    message: Welcome,
    package: Package,
    tree: bytes | None,
    first: GroupSecrets | None,
) -> GroupSecrets | None:
    """Checks one joiner's entry. `first` is an earlier entry's, whose GroupInfo was checked."""
    policy, new, suite = ledger.policy, sent.new, sent.era.suite
    if suite is None:
        return None
    key_package = package.key_package
    if package.init_key is None:
        if sent.origin:
            entry = message.entries[key_package_ref(suite, key_package)]
            _check_room_for_psk(ledger, suite, *sent.origin, len(entry.ciphertext))
        return None
    secrets = welcome.open_group_secrets(suite, message, key_package, package.init_key, policy)
    if sent.transition:
        wanted = b"".join(psk.wire for psk in sent.transition.changes.psks)
        found = b"".join(psk.wire for psk in secrets.psks)
        policy.equal(rules.WELCOME_PSK_ORDER, "group_secrets.psks", wanted, found)
    source = sent.era
    if sent.origin:
        source, usage = sent.origin
        if source.state:
            check_resumption_psk(source.state, secrets, usage, policy)
    elif sent.psks is None:
        sent.psks = [psk.replace(psk_nonce=b"") for psk in secrets.psks]
    if not first or (first.joiner_secret, first.psks) != (secrets.joiner_secret, secrets.psks):
        psks = {psk: ledger.psk(source, psk) for psk in secrets.psks}
        if None in psks.values():
            return None
        info, epoch_secrets = welcome.open_group_info(ledger.env, suite, message, secrets, psks.get)
        _check_info(ledger, sent.sender, new, info, tree)
        if sent.committer is None:
            sent.committer = info.signer
        policy.equal(rules.INFO_STATE, "signer", sent.committer, info.signer)
        assert new.state is not None
        new.keys = new.keys or Epoch(new.state, epoch_secrets)
    assert new.state is not None
    seat = welcome.take_seat(new.state.tree, key_package, sent.committer or 0, secrets, policy)
    if seat.path:
        ledger.keyring |= seat.path.keyring()
    if ledger.checking:
        sent.welcomed.add(key_package.leaf_node)
    return secrets
