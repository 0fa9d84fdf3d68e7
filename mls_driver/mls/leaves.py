"""Making and validating leaf nodes and KeyPackages (sections 7.2, 7.3 and 10)."""

from dataclasses import dataclass
from functools import cache, lru_cache

from mls_driver.mls import rules
from mls_driver.mls.environment import Environment
from mls_driver.mls.extensions import check_extensions
from mls_driver.mls.keys import PrivateKey
from mls_driver.mls.nodes import Capabilities, Credential, KeyPackage, LeafNode, Lifetime
from mls_driver.mls.policy import Policy
from mls_driver.mls.registry import (
    DEFAULT_EXTENSIONS,
    DEFAULT_PROPOSALS,
    MLS10,
    CredentialType,
    LeafNodeSource,
)
from mls_driver.mls.suites import SUITES, CipherSuite

# With no date in a leaf, a seed gives the same bytes on any day.
FOREVER = Lifetime(0, 2**64 - 1)
_HOUR = 3600


def _lifetime(env: Environment) -> Lifetime:
    """An ordinary one is short, since every application has a maximum (section 7.2)."""
    if not env.dated or env.now is None:
        return FOREVER
    start = env.now() - _HOUR
    return Lifetime(start, start + 24 * _HOUR)


@cache
def capabilities(suite_id: int) -> Capabilities:
    """They list suites 1 to 7 and the one in use, since other numbers vary between clients."""
    suites = tuple(dict.fromkeys((*SUITES, suite_id)))
    return Capabilities((MLS10,), suites, (), (), (CredentialType.BASIC,))


def basic(identity: bytes) -> Credential:
    return Credential(CredentialType.BASIC, identity)


@dataclass(frozen=True)
class PrivateLeaf:
    node: LeafNode
    encryption_key: PrivateKey
    signature_key: PrivateKey


@dataclass(frozen=True)
class PrivateKeyPackage:
    key_package: KeyPackage
    init_key: PrivateKey
    encryption_key: PrivateKey
    signature_key: PrivateKey


def sign_leaf(
    env: Environment,
    suite: CipherSuite,
    leaf: LeafNode,
    key: PrivateKey,
    group_id: bytes = b"",
    leaf_index: int = 0,
) -> LeafNode:
    leaf = env.hooks.leaf_node(leaf)
    tbs = leaf.tbs(*env.hooks.leaf_binding((group_id, leaf_index)))
    signature = suite.sign_with_label(key, b"LeafNodeTBS", tbs)
    return env.hooks.signed_leaf_node(leaf.replace(signature=signature))


def new_leaf(
    env: Environment, suite: CipherSuite, identity: bytes, signature_key: PrivateKey | None = None
) -> PrivateLeaf:
    signature_key = signature_key or suite.new_signature_key(env.random)
    encryption_key = suite.new_encryption_key(env.random)
    leaf = LeafNode(
        encryption_key.public,
        signature_key.public,
        basic(identity),
        capabilities(suite.id),
        LeafNodeSource.KEY_PACKAGE,
        _lifetime(env),
    )
    return PrivateLeaf(sign_leaf(env, suite, leaf, signature_key), encryption_key, signature_key)


def new_key_package(
    env: Environment, suite: CipherSuite, identity: bytes, signature_key: PrivateKey | None = None
) -> PrivateKeyPackage:
    leaf = new_leaf(env, suite, identity, signature_key)
    init_key = suite.new_encryption_key(env.random)
    package = env.hooks.key_package(KeyPackage(MLS10, suite.id, init_key.public, leaf.node))
    signature = suite.sign_with_label(leaf.signature_key, b"KeyPackageTBS", package.tbs)
    package = env.hooks.signed_key_package(package.replace(signature=signature))
    return PrivateKeyPackage(package, init_key, leaf.encryption_key, leaf.signature_key)


def key_package_ref(suite: CipherSuite, package: KeyPackage) -> bytes:
    return suite.ref_hash(b"MLS 1.0 KeyPackage Reference", package.wire)


@lru_cache(maxsize=256)
def leaf_is_signed(suite: CipherSuite, leaf: LeafNode, group_id: bytes, leaf_index: int) -> bool:
    tbs = leaf.tbs(group_id, leaf_index)
    return suite.verify_with_label(leaf.signature_key, b"LeafNodeTBS", tbs, leaf.signature)


@lru_cache(maxsize=256)
def _package_is_signed(suite: CipherSuite, package: KeyPackage) -> bool:
    key = package.leaf_node.signature_key
    return suite.verify_with_label(key, b"KeyPackageTBS", package.tbs, package.signature)


def check_encryption_key(suite: CipherSuite, key: bytes, field: str, policy: Policy) -> None:
    if not suite.kem.is_public_key(key):
        policy.broken(rules.KEY_VALID, field, suite.kem.form, key)


def check_signature_key(suite: CipherSuite, key: bytes, field: str, policy: Policy) -> None:
    """Needed only where a signature fails, since one that verifies vouches for its key."""
    curve = suite.signature
    if not curve.is_public_key(key):
        policy.broken(rules.KEY_VALID, f"{field}.signature_key", curve.form, key)


def check_parameters(suite: CipherSuite, leaf: LeafNode, field: str, policy: Policy) -> None:
    """Every member supports the version and the cipher suite in use (section 11.1)."""
    for name, needed in (("versions", MLS10), ("cipher_suites", suite.id)):
        listed = getattr(leaf.capabilities, name)
        if needed not in listed:
            place = f"{field}.capabilities.{name}"
            policy.broken(rules.LEAF_PARAMETERS, place, needed, list(listed))


def check_features(leaf: LeafNode, field: str, policy: Policy) -> None:
    """A leaf's capabilities against its own credential and extensions."""
    listed = leaf.capabilities
    kind = leaf.credential.credential_type
    if kind not in listed.credentials:
        place = f"{field}.capabilities.credentials"
        policy.broken(rules.LEAF_OWN_CREDENTIAL, place, kind, list(listed.credentials))
    if not (
        DEFAULT_EXTENSIONS.isdisjoint(listed.extensions)
        and DEFAULT_PROPOSALS.isdisjoint(listed.proposals)
    ):
        policy.broken(rules.LEAF_DEFAULTS, f"{field}.capabilities")
    if leaf.extensions:
        check_extensions(leaf.extensions, "LeafNode", policy)
    for extension in leaf.extensions:
        kind = extension.extension_type
        if kind not in DEFAULT_EXTENSIONS and kind not in listed.extensions:
            place = f"{field}.capabilities.extensions"
            policy.broken(rules.LEAF_EXTENSIONS, place, kind, list(listed.extensions))


def check_certificate(leaf: LeafNode, field: str, policy: Policy) -> None:
    """The key of an X.509 credential. Whom it identifies is the application's business."""
    # Imported here because it is slow to load and the interface asks only for basic credentials.
    from cryptography import exceptions, x509
    from cryptography.hazmat.primitives import serialization as ser

    try:
        key = x509.load_der_x509_certificate(leaf.credential.certificates[0].cert_data).public_key()
        if hasattr(key, "public_bytes_raw"):
            found = key.public_bytes_raw()
        else:
            found = key.public_bytes(ser.Encoding.X962, ser.PublicFormat.UncompressedPoint)
    except (IndexError, ValueError, x509.InvalidVersion, exceptions.UnsupportedAlgorithm):
        found = b""
    policy.equal(rules.X509_KEY, f"{field}.credential", leaf.signature_key, found)


def check_leaf(
    env: Environment,
    suite: CipherSuite,
    leaf: LeafNode,
    source: LeafNodeSource,
    field: str,
    group_id: bytes = b"",
    leaf_index: int = 0,
) -> None:
    """The checks of section 7.3 that need no other member. `tree_checks` has the rest."""
    policy = env.policy
    if not policy.verify:
        return
    if leaf.leaf_node_source != source:
        found = LeafNodeSource(leaf.leaf_node_source).name.lower()
        policy.broken(rules.LEAF_SOURCE, f"{field}.leaf_node_source", source.name.lower(), found)
    check_encryption_key(suite, leaf.encryption_key, f"{field}.encryption_key", policy)
    if not leaf_is_signed(suite, leaf, group_id, leaf_index):
        check_signature_key(suite, leaf.signature_key, field, policy)
        policy.broken(rules.LEAF_SIGNATURE, f"{field}.signature")
    check_parameters(suite, leaf, field, policy)
    check_features(leaf, field, policy)
    if leaf.credential.credential_type == CredentialType.X509:
        check_certificate(leaf, field, policy)
    lifetime = leaf.lifetime
    if lifetime and env.now and not lifetime.not_before <= env.now() <= lifetime.not_after:
        span = f"{lifetime.not_before} to {lifetime.not_after}"
        policy.broken(rules.LIFETIME, f"{field}.lifetime", found=span)


def check_key_package(env: Environment, suite: CipherSuite, package: KeyPackage) -> None:
    policy = env.policy
    if not policy.verify:
        return
    leaf = package.leaf_node
    policy.equal(rules.PACKAGE_VERSION, "key_package.version", MLS10, package.version)
    policy.equal(rules.PACKAGE_SUITE, "key_package.cipher_suite", suite.id, package.cipher_suite)
    check_leaf(env, suite, leaf, LeafNodeSource.KEY_PACKAGE, "key_package.leaf_node")
    check_encryption_key(suite, package.init_key, "key_package.init_key", policy)
    if not _package_is_signed(suite, package):
        policy.broken(rules.PACKAGE_SIGNATURE, "key_package.signature")
    if package.init_key == leaf.encryption_key:
        policy.broken(rules.INIT_KEY, "key_package.init_key", found=package.init_key)
    if package.extensions:
        check_extensions(package.extensions, "KeyPackage", policy)
        listed = DEFAULT_EXTENSIONS.union(leaf.capabilities.extensions)
        if any(extension.extension_type not in listed for extension in package.extensions):
            policy.broken(rules.PACKAGE_EXTENSIONS, "key_package.extensions")
