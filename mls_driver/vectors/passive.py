"""The vectors in which a client is welcomed to a group, and follows it."""

from collections.abc import Iterator

from mls_driver.mls import joining
from mls_driver.mls.group import Group
from mls_driver.mls.leaves import PrivateKeyPackage
from mls_driver.mls.messages import Welcome, unwrap, unwrap_framed
from mls_driver.mls.nodes import KeyPackage
from mls_driver.mls.welcome import open_group_info, open_group_secrets
from mls_driver.vectors.vector import ENV, STRICT, Vector


def _key_package(vector: Vector) -> KeyPackage:
    with vector.using("key_package"):
        package = unwrap(vector.hex("key_package"), KeyPackage)
    vector.expect("cipher_suite", package.cipher_suite)
    return package


def welcome(vector: Vector) -> None:
    suite, package = vector.suite, _key_package(vector)
    key = vector.private_key("init_priv", suite.kem, package.init_key)
    with vector.using("welcome"):
        message = unwrap(vector.hex("welcome"), Welcome)
        secrets = open_group_secrets(suite, message, package, key, STRICT)
        info, _ = open_group_info(ENV, suite, message, secrets, lambda _: None)  # checks the tag
    public = vector.hex("signer_pub")
    verifies = suite.verify_with_label(public, b"GroupInfoTBS", info.tbs, info.signature)
    vector.require("signer_pub", verifies, "the GroupInfo's signature does not verify with it")


def passive_client(vector: Vector) -> None:
    for _ in follow(vector):
        pass


def follow(vector: Vector) -> Iterator[int]:
    """Joins, then applies each commit. After each, yields how many of `epochs` have verified."""
    group = _join(vector)
    vector.expect("initial_epoch_authenticator", group.epoch.secrets.epoch_authenticator)
    yield 0
    for count, epoch in enumerate(vector.children("epochs"), 1):
        proposals = epoch.items("proposals")
        with epoch.using("proposals"):
            messages = [unwrap_framed(proposals.hex(index)) for index in range(len(proposals))]
            group = group.handle_proposals(messages)
        with epoch.using("commit"):
            group = group.handle_commit(unwrap_framed(epoch.hex("commit")))
        epoch.require("commit", not group.removed, "it removes the client")
        epoch.expect("epoch_authenticator", group.epoch.secrets.epoch_authenticator)
        yield count


def _join(vector: Vector) -> Group:
    suite, package = vector.suite, _key_package(vector)
    leaf, curve = package.leaf_node, suite.kem
    own = PrivateKeyPackage(
        package,
        vector.private_key("init_priv", curve, package.init_key),
        vector.private_key("encryption_priv", curve, leaf.encryption_key),
        vector.private_key("signature_priv", suite.signature, leaf.signature_key),
    )
    psks = {psk.hex("psk_id"): psk.hex("psk") for psk in vector.children("external_psks")}
    tree = b"" if vector.is_null("ratchet_tree") else vector.hex("ratchet_tree")
    with vector.using("welcome"):
        return joining.join(ENV, own, unwrap(vector.hex("welcome"), Welcome), tree, psks=psks)
