"""Making and opening GroupInfo and Welcome messages (section 12.4.3)."""

from dataclasses import dataclass
from functools import lru_cache

from mls_driver.mls import key_schedule, rules, tree_math
from mls_driver.mls.commit import NewCommit
from mls_driver.mls.environment import Environment
from mls_driver.mls.key_schedule import EpochSecrets, PskLookup
from mls_driver.mls.keys import CryptoError, PrivateKey
from mls_driver.mls.leaves import key_package_ref
from mls_driver.mls.messages import (
    EncryptedGroupSecrets,
    GroupInfo,
    GroupSecrets,
    PreSharedKeyID,
    Welcome,
)
from mls_driver.mls.nodes import Extension, Extensions, KeyPackage, ParentNode
from mls_driver.mls.policy import Policy
from mls_driver.mls.proposals import check_psk_nonce
from mls_driver.mls.registry import ExtensionType, ResumptionPSKUsage
from mls_driver.mls.state import PublicState
from mls_driver.mls.suites import CipherSuite
from mls_driver.mls.tree import RatchetTree
from mls_driver.mls.treekem import PathSecrets


def export_tree(env: Environment, tree: RatchetTree) -> bytes:
    return env.hooks.encoded_tree(tree.wire, tree)


def sign_group_info(
    env: Environment,
    state: PublicState,
    signer: int,
    key: PrivateKey,
    with_tree: bool,
    extensions: Extensions = (),
) -> GroupInfo:
    if with_tree:
        tree = Extension(ExtensionType.RATCHET_TREE, export_tree(env, state.tree))
        extensions = (tree, *extensions)
    info = env.hooks.group_info(
        GroupInfo(state.context, extensions, state.confirmation_tag, signer)
    )
    signature = state.suite.sign_with_label(key, b"GroupInfoTBS", info.tbs)
    return env.hooks.signed_group_info(info.replace(signature=signature))


def _welcome_key(suite: CipherSuite, joiner: bytes, psk_secret: bytes) -> tuple[bytes, bytes]:
    return suite.key_and_nonce(key_schedule.welcome_secret(suite, joiner, psk_secret), b"")


def create_welcome(
    env: Environment, commit: NewCommit, key: PrivateKey, with_tree: bool
) -> Welcome:
    suite, scheduled = commit.state.suite, commit.scheduled
    info = sign_group_info(env, commit.state, commit.leaf_index, key, with_tree)
    aead_key, nonce = _welcome_key(suite, scheduled.joiner_secret, scheduled.psk_secret)
    sealed_info = suite.aead.seal(aead_key, nonce, b"", info.wire)
    path_secrets = commit.path.secrets.secrets if commit.path else {}
    entries = []
    for leaf_index, package in commit.changes.added.items():
        path_secret = path_secrets.get(tree_math.common_ancestor(leaf_index, commit.leaf_index))
        secrets = GroupSecrets(scheduled.joiner_secret, path_secret, tuple(commit.changes.psks))
        plaintext = env.hooks.group_secrets(secrets).wire
        sealed = suite.encrypt_with_label(
            package.init_key, b"Welcome", sealed_info, plaintext, env.random
        )
        entries.append(EncryptedGroupSecrets(key_package_ref(suite, package), sealed))
    return env.hooks.welcome(Welcome(suite.id, tuple(entries), sealed_info))


def open_group_secrets(
    suite: CipherSuite, welcome: Welcome, package: KeyPackage, init_key: PrivateKey, policy: Policy
) -> GroupSecrets:
    policy.equal(rules.WELCOME_SUITE, "cipher_suite", package.cipher_suite, welcome.cipher_suite)
    reference = key_package_ref(suite, package)
    if reference not in welcome.entries:
        raise policy.fatal(rules.WELCOME_ENTRY, "secrets", reference)
    try:
        plaintext = suite.decrypt_with_label(
            init_key, b"Welcome", welcome.encrypted_group_info, welcome.entries[reference]
        )
    except CryptoError:
        raise policy.fatal(rules.WELCOME_SECRETS, "encrypted_group_secrets") from None
    secrets = GroupSecrets.decode(plaintext)
    for psk in secrets.psks:
        check_psk_nonce(suite, psk, policy)
    if (count := len(resumptions(secrets))) > 1:
        policy.broken(rules.WELCOME_ONE_RESUMPTION, "psks", "at most 1", count)
    return secrets


def resumptions(secrets: GroupSecrets) -> list[PreSharedKeyID]:
    """The PSKs that tie the group to an older one."""
    usages = (ResumptionPSKUsage.REINIT, ResumptionPSKUsage.BRANCH)
    return [psk for psk in secrets.psks if psk.usage in usages]


@lru_cache(maxsize=4)  # every joiner arrives at the same key
def _decrypt_group_info(suite: CipherSuite, key: bytes, nonce: bytes, sealed: bytes) -> GroupInfo:
    return GroupInfo.decode(suite.aead.open(key, nonce, b"", sealed))


def open_group_info(
    env: Environment, suite: CipherSuite, welcome: Welcome, secrets: GroupSecrets, psks: PskLookup
) -> tuple[GroupInfo, EpochSecrets]:
    """The GroupInfo, with its confirmation tag checked but not its signature."""
    policy = env.policy
    held = key_schedule.resolve_psks(secrets.psks, psks, rules.WELCOME_PSK, policy)
    psk_secret = key_schedule.psk_secret(suite, env.hooks.psks(held))
    key, nonce = _welcome_key(suite, secrets.joiner_secret, psk_secret)
    try:
        info = _decrypt_group_info(suite, key, nonce, welcome.encrypted_group_info)
    except CryptoError:
        raise policy.fatal(rules.WELCOME_INFO, "encrypted_group_info") from None
    epoch = EpochSecrets.from_joiner(suite, secrets.joiner_secret, psk_secret, info.group_context)
    expected = epoch.confirmation_tag(info.group_context)
    policy.equal(rules.WELCOME_TAG, "group_info.confirmation_tag", expected, info.confirmation_tag)
    return info, epoch


@dataclass(frozen=True)
class Seat:
    """A joiner's place in the tree, and the path keys that it was given."""

    leaf_index: int
    path: PathSecrets | None


def take_seat(
    tree: RatchetTree, package: KeyPackage, signer: int, secrets: GroupSecrets, policy: Policy
) -> Seat:
    leaf = package.leaf_node
    index = tree.census.signature_keys.get(leaf.signature_key)
    if index is None:
        raise policy.fatal(rules.WELCOME_OWN_LEAF, "ratchet_tree", found="no such leaf")
    if tree.leaf(index) != leaf:
        policy.broken(rules.WELCOME_OWN_LEAF, f"leaf[{index}]", found="another leaf")
    ancestor = tree_math.common_ancestor(index, signer)
    filled = {
        above.index: above.content
        for above in reversed(tree.descend(2 * index))
        if isinstance(above.content, ParentNode)
        and tree_math.level(above.index) >= tree_math.level(ancestor)
    }
    if secrets.path_secret is None:
        if any(index not in node.unmerged_leaves for node in filled.values()):
            policy.broken(rules.WELCOME_PATH_SECRET, "group_secrets.path_secret", found="none")
        return Seat(index, None)
    # The committer's blank ancestors are off its filtered direct path, and take no secret.
    nodes = list({ancestor: None} | filled)
    path = PathSecrets.derive(tree.suite, nodes, secrets.path_secret)
    path.check(tree, rules.WELCOME_PATH_KEYS, policy)
    return Seat(index, path)
