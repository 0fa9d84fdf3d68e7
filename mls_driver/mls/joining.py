"""The ways into a group: creating it, a Welcome, an external commit, a branch or a reinit."""

from collections.abc import Mapping, Sequence

from mls_driver.mls import framing, rules, welcome
from mls_driver.mls.commit import Committer, create_commit
from mls_driver.mls.environment import Environment
from mls_driver.mls.epoch import Epoch
from mls_driver.mls.extensions import check_extensions, extension_content
from mls_driver.mls.group import Committed, Group
from mls_driver.mls.key_schedule import EXTERNAL_INIT_LABEL, EpochSecrets
from mls_driver.mls.keys import CryptoError, PrivateKey
from mls_driver.mls.leaves import PrivateKeyPackage, PrivateLeaf, new_leaf
from mls_driver.mls.messages import (
    Add,
    ExternalInit,
    Framed,
    GroupContext,
    GroupInfo,
    PreSharedKey,
    PreSharedKeyID,
    Proposal,
    Sender,
    Welcome,
)
from mls_driver.mls.nodes import Extensions, KeyPackage
from mls_driver.mls.proposals import Proposed
from mls_driver.mls.registry import (
    MLS10,
    ExtensionType,
    PSKType,
    ResumptionPSKUsage,
    SenderType,
    WireFormat,
)
from mls_driver.mls.resumption import (
    BRANCH,
    REINIT,
    check_resumed,
    check_resumption_psk,
    resumption_id,
)
from mls_driver.mls.state import PublicState
from mls_driver.mls.suites import CipherSuite
from mls_driver.mls.tree import RatchetTree


def create_group(
    env: Environment,
    suite: CipherSuite,
    group_id: bytes,
    identity: bytes,
    encrypt_handshake: bool = False,
    extensions: Extensions = (),
) -> Group:
    check_extensions(extensions, "GroupContext", env.policy)
    leaf = new_leaf(env, suite, identity)
    tree = RatchetTree.of(suite, [leaf.node])
    context = GroupContext(MLS10, suite.id, group_id, 0, tree.hash, b"", extensions)
    secrets = EpochSecrets(suite, env.random(suite.hash_size))
    epoch = Epoch(PublicState(context, tree, secrets.confirmation_tag(context)), secrets)
    keys = {leaf.encryption_key.public: leaf.encryption_key}
    return Group(env, epoch, 0, leaf.signature_key, keys, encrypt_handshake)


def _usage(parent: Group) -> ResumptionPSKUsage:
    return REINIT if parent.state.reinit else BRANCH


def join(
    env: Environment,
    own: PrivateKeyPackage,
    message: Welcome,
    external_tree: bytes = b"",
    encrypt_handshake: bool = False,
    psks: Mapping[bytes, bytes] | None = None,
    parent: Group | None = None,
) -> Group:
    """Joins by a Welcome. `parent` is the group that it reinitializes or branches from."""
    policy, package, psks = env.policy, own.key_package, psks or {}
    suite = env.suites[package.cipher_suite]

    def lookup(psk_id: PreSharedKeyID) -> bytes | None:
        if psk_id.psktype == PSKType.EXTERNAL:
            return psks.get(psk_id.psk_id)
        return parent.psk(psk_id) if parent else None

    secrets = welcome.open_group_secrets(suite, message, package, own.init_key, policy)
    if parent:
        check_resumption_psk(parent.state, secrets, _usage(parent), policy)
    info, epoch_secrets = welcome.open_group_info(env, suite, message, secrets, lookup)
    state = PublicState.from_group_info(suite, info, external_tree, policy)
    seat = welcome.take_seat(state.tree, package, info.signer, secrets, policy)
    if parent:
        check_resumed(parent.state, state, _usage(parent), policy)
    keys = seat.path.keyring() if seat.path else {}
    keys[own.encryption_key.public] = own.encryption_key
    epoch = Epoch(state, epoch_secrets)
    return Group(env, epoch, seat.leaf_index, own.signature_key, keys, encrypt_handshake, psks)


def resume(
    parent: Group,
    suite: CipherSuite,
    group_id: bytes,
    extensions: Extensions,
    packages: Sequence[KeyPackage],
    force_path: bool = False,
    external_tree: bool = False,
) -> Committed:
    """Starts the group that `parent`'s ReInit describes or, if it has none, a branch of it."""
    env, old, usage = parent.env, parent.state.context, _usage(parent)
    identity = parent.leaf.credential.identity
    group = create_group(env, suite, group_id, identity, parent.encrypt_handshake, extensions)
    psk = resumption_id(usage, old.group_id, old.epoch, env.random(suite.hash_size))
    proposals = group.inline(*map(Add, packages), PreSharedKey(psk))
    committed = group.commit(proposals, force_path, external_tree, parent)
    check_resumed(parent.state, committed.merged.state, usage, env.policy)
    return committed


def external_init(env: Environment, suite: CipherSuite, info: GroupInfo) -> tuple[Proposal, bytes]:
    """An ExternalInit for the epoch of `info`, and the init secret that it carries."""
    content = extension_content(info.extensions, ExtensionType.EXTERNAL_PUB)
    if content is None:
        raise env.policy.fatal(rules.EXTERNAL_PUB, "extensions", found="none")
    public = content.external_pub
    try:
        kem_output, sender = suite.hpke.setup_sender(public, b"", env.random)
    except CryptoError:
        form = suite.kem.form
        raise env.policy.fatal(rules.KEY_VALID, "extensions.external_pub", form, public) from None
    return ExternalInit(kem_output), sender.export(EXTERNAL_INIT_LABEL, suite.hash_size)


def external_commit(
    env: Environment,
    state: PublicState,
    leaf: PrivateLeaf,
    init_secret: bytes,
    proposals: Sequence[Proposal | Proposed],
    encrypt_handshake: bool = False,
    psks: Mapping[bytes, bytes] | None = None,
) -> tuple[Group, Framed]:
    """Joins by a commit of `proposals`, among them the ExternalInit for `init_secret`."""
    held, sender = psks or {}, Sender(SenderType.NEW_MEMBER_COMMIT)
    by = Committer(
        sender,
        leaf.node,
        leaf.signature_key,
        WireFormat.MLS_PUBLIC_MESSAGE,
        init_secret,
        lambda psk_id: held.get(psk_id.psk_id),
    )
    listed = [p if isinstance(p, Proposed) else Proposed(p, sender) for p in proposals]
    new = create_commit(env, state, by, listed, force_path=True)
    epoch = Epoch(new.state, new.scheduled.secrets)
    group = Group(
        env, epoch, new.leaf_index, leaf.signature_key, new.keys(), encrypt_handshake, held
    )
    return group, framing.to_public(env, state.suite, new.signed, state.context)


def outside_proposal(
    env: Environment,
    suite: CipherSuite,
    context: GroupContext,
    sender: Sender,
    key: PrivateKey,
    proposal: Proposal,
) -> Framed:
    """A proposal from an external sender or from a would-be member (section 12.1.8)."""
    signed = framing.sign(env, suite, context, sender, key, WireFormat.MLS_PUBLIC_MESSAGE, proposal)
    return framing.to_public(env, suite, signed, context)
