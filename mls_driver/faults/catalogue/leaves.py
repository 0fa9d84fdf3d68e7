"""Leaf nodes and KeyPackages, in each place where a client meets one (sections 7.3 and 10)."""

from datetime import datetime
from typing import Any

from mls_driver.faults import items
from mls_driver.faults.catalogue import routes as via
from mls_driver.faults.edits import (
    GREASE,
    ODD,
    UNKNOWN,
    alter,
    append,
    at,
    carrying,
    chain,
    flip,
    key_of,
    other_suite,
    put,
    seat_of,
    shorten,
    signing_as,
    unlisting,
    unusable,
)
from mls_driver.faults.fault import APPLICATION, SENDER_ONLY, Topic, base, may, must, should
from mls_driver.faults.forger import BEN, CAT, CLIENT, FAY, HAL, Capability, Edit, Forger, identity
from mls_driver.mls import rules
from mls_driver.mls.extensions import make_extension
from mls_driver.mls.leaves import FOREVER, basic
from mls_driver.mls.nodes import Certificate, Credential, Extension, LeafNode, Lifetime
from mls_driver.mls.registry import CredentialType, ExtensionType, LeafNodeSource, ProposalType
from mls_driver.mls.signatures import Ecdsa
from mls_driver.mls.suites import CipherSuite

_STEPS = must("Section 7.3 lists this among the steps that validate a leaf, wherever it appears.")
_PACKAGE_STEPS = must("Section 10.1 lists this among the steps that validate a KeyPackage.")
_IGNORE = must("Section 13.4: a client MUST ignore unknown capabilities and extensions.")
_IN_PACKAGE = may("Section 7.3 has it checked, and 13.4 wants a KeyPackage's extensions ignored.")
_BOTH_WAYS = may("Section 10 wants them listed, and section 13.4 wants unknown ones ignored.")
_ON_RECEIPT = should("Section 7.3 only recommends checking a lifetime on receipt.")
_ON_SENDING = must("Section 7.3: a client MUST check the lifetime of a leaf that it sends.")
_PARAMETERS = should("Section 7.3 compares a leaf with the group's parameters, but names neither.")
_LEAVING = may("This compares the leaf with the members of a tree that the client is not in.")
MUST_ENCRYPT = must("The client has to encrypt the Welcome to this key (RFC 9180, section 7.1.4).")

_IN_TREES = (*via.TREE_LEAVES, *via.SIGNER_LEAVES)
_REPLACING = (*via.UPDATES, *via.MEMBER_PATHS)  # a member's old leaf
_IN_GROUP = (*via.UPDATES, *via.MEMBER_PATHS, via.JOINER_LEAF)  # signed for a group and an index
_EVERYWHERE = (*via.PACKAGES, *_IN_GROUP, via.REMOVAL, *_IN_TREES)
# Without those that only propose, and so need not compare the leaf with the members.
_APPLIED_PACKAGES = (*via.ADDS_TO_GROUP, *via.RESUMED_ADDS)
_APPLIED = (*_APPLIED_PACKAGES, *_IN_GROUP, *_IN_TREES)
# One route for each place in a packet, for the defects that only vary another.
_EACH_PLACE = (
    via.ADD,
    via.KEY_PACKAGE,
    via.UPDATE,
    via.PATH,
    via.JOINER_LEAF,
    *via.TREE_LEAVES[::3],
)
_WELCOMED = (*via.ADDS_TO_COMMIT, via.KEY_PACKAGE, via.OWN_ADD, *via.RESUMED_ADDS)


def classical(suite: CipherSuite) -> bool:
    return not suite.post_quantum


def _source(source: LeafNodeSource) -> Edit:
    lifetime = (lambda forger: forger.lifetime) if source == LeafNodeSource.KEY_PACKAGE else None
    return chain(put("leaf_node_source", source), put("lifetime", lifetime))


def _next_source(skip: int) -> Edit:
    """One of the two sources that do not fit, for each place."""
    package, update, commit = LeafNodeSource
    wrong = {package: (update, commit), update: (package, commit), commit: (update, package)}

    def apply(leaf: LeafNode, forger: Forger) -> Any:
        return _source(wrong[LeafNodeSource(leaf.leaf_node_source)][skip])(leaf, forger)

    return apply


def certified(forger: Forger) -> Credential:
    """A sound X.509 credential for Fay."""
    from cryptography import x509  # slow to load
    from cryptography.hazmat.primitives.serialization import Encoding

    key, scheme = forger.key(FAY).loaded, forger.suite.signature
    name = x509.Name.from_rfc4514_string("CN=fay")
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, datetime(2020, 1, 1), datetime(2120, 1, 1)
    )
    if isinstance(scheme, Ecdsa):
        certificate = builder.sign(key, scheme.hash, ecdsa_deterministic=True)  # type: ignore[arg-type]
    else:
        certificate = builder.sign(key, None)
    chain = (Certificate(certificate.public_bytes(Encoding.DER)),)
    return Credential(CredentialType.X509, certificates=chain)


def _credential(kind: int, credential: Any) -> Edit:
    return chain(put("credential", credential), append("capabilities.credentials", kind))


def _unknown_capabilities(value: int) -> Edit:
    lists = ("cipher_suites", "extensions", "proposals", "credentials")
    return chain(*(append(f"capabilities.{name}", value) for name in lists))


def _parent_key(forger: Forger) -> bytes:
    """That of the root, at which an added leaf is unmerged if the commit has no path."""
    content = forger.state.tree.root.content
    assert content is not None
    return content.encryption_key


_EXPIRED = put("lifetime", Lifetime(1_600_000_000, 1_600_086_400))
_NOT_YET = put("lifetime", Lifetime(7_000_000_000, 7_000_086_400))

_STATELESS = (
    *(rules.LEAF_EXTENSIONS, rules.LEAF_OWN_CREDENTIAL, rules.LEAF_SOURCE, rules.LIFETIME),
    *(rules.INIT_KEY, rules.PACKAGE_SUITE, rules.PACKAGE_SIGNATURE, rules.PACKAGE_VERSION),
)
TOPIC, PACKAGES = Topic("leaf", _STATELESS), Topic("key-package", _STATELESS)
signed, valid = TOPIC.signed, TOPIC.valid

# fmt: off

# Signatures
signed("leaf-signature", rules.LEAF_SIGNATURE, 23, "the leaf's signature has one bit flipped",
       _EVERYWHERE, _STEPS, signed_leaf_node=alter("signature", flip))
signed("leaf-signature-empty", rules.LEAF_SIGNATURE, 23, "the leaf's signature is empty",
       _EACH_PLACE, _STEPS, fixed=True, signed_leaf_node=put("signature", b""))
signed("leaf-other-group", rules.LEAF_SIGNATURE, 23, "the leaf is signed for another group",
       (*_IN_GROUP, *via.SIGNER_LEAVES), _STEPS, fixed=True, leaf_binding=put("0", b"other"))
signed("leaf-other-index", rules.LEAF_SIGNATURE, 23, "the leaf is signed for another leaf index",
       (*_IN_GROUP, *via.SIGNER_LEAVES), _STEPS, leaf_binding=put("1", seat_of(CAT)))

# Capabilities and extensions
WITH_EXTENSION = valid("leaf-unknown-extension", rules.UNKNOWN_IGNORED, 113,
                       "the leaf carries an unknown extension, and lists it", _EACH_PLACE, _IGNORE,
                       fixed=True, leaf_node=carrying(ODD))
signed("leaf-unlisted-extension", rules.LEAF_EXTENSIONS, 28,
       "the leaf carries an extension that it does not list", _EVERYWHERE, _STEPS,
       on=WITH_EXTENSION, but={via.PACKAGES: _IN_PACKAGE}, leaf_node=append("extensions", ODD))
signed("leaf-extension-twice", rules.EXTENSION_UNIQUE, 4, "the leaf has one extension type twice",
       (*via.PACKAGES, *_IN_GROUP, *via.TREE_LEAVES[::3]), SENDER_ONLY, on=WITH_EXTENSION,
       fixed=True, leaf_node=carrying(ODD, ODD))
signed("leaf-no-basic", rules.LEAF_OWN_CREDENTIAL, (26, 27),
       "the leaf does not list the credential type that it and all others use", _EVERYWHERE,
       _STEPS._replace(section="7.3"),
       but={(via.REMOVAL,): _LEAVING},
       leaf_node=put("capabilities.credentials", (CredentialType.X509,)))
signed("leaf-no-suite", rules.LEAF_PARAMETERS, 24, "the leaf does not list the group's suite",
       _EVERYWHERE, _PARAMETERS, fixed=True,
       leaf_node=put("capabilities.cipher_suites", lambda forger: (other_suite(forger),)))
signed("leaf-no-version", rules.LEAF_PARAMETERS, 24, "the leaf does not list the group's version",
       _EACH_PLACE, _PARAMETERS, fixed=True, leaf_node=put("capabilities.versions", ()))
signed("leaf-required", rules.LEAF_REQUIRED, 24, "the leaf lacks a capability that is required",
       [route for route in _APPLIED if route is not via.RESUMED_ADDS[0]], _STEPS,
       on=base(optional=True, group_extensions=items.requiring_optional), leaf_node=unlisting)
signed("leaf-x509", rules.LEAF_CREDENTIALS, 25,
       "the leaf has an X.509 credential, which the members do not support",
       (*via.ADDS_TO_GROUP, via.JOINER_LEAF), _STEPS, suites=classical,
       leaf_node=_credential(CredentialType.X509, certified))
signed("leaf-grease-credential", rules.LEAF_CREDENTIALS, (25, 115),
       "the leaf has a GREASE credential type", (via.ADD, *via.RESUMED_ADDS, *via.TREE_LEAVES),
       fixed=True, leaf_node=_credential(GREASE, Credential(GREASE, identity(HAL))))
_ALL_LIST_X509 = base(optional=Capability("credentials", CredentialType.X509))
signed("leaf-x509-other-key", rules.X509_KEY, 7, "the leaf's certificate holds another key",
       (via.ADD, via.KEY_PACKAGE, via.PROPOSER, via.JOINER_LEAF),
       may("The application's authentication service checks a certificate (section 5.3.1)."),
       on=_ALL_LIST_X509, fixed=True, suites=classical, signature_key=signing_as(HAL),
       leaf_node=put("credential", certified))

# Sources
signed("leaf-source", rules.LEAF_SOURCE, 33, "the leaf has a source that does not fit there",
       (*via.PACKAGES, *_IN_GROUP, via.REMOVAL), _STEPS, leaf_node=_next_source(0))
signed("leaf-third-source", rules.LEAF_SOURCE, 33,
       "the leaf has the other source that does not fit",
       _EACH_PLACE[:5], _STEPS, ids={via.UPDATE: "update-leaf-source-commit"}, fixed=True,
       leaf_node=_next_source(1))

# Keys
signed("leaf-shared-key", rules.LEAF_KEY_UNIQUE, 36, "the leaf has another member's encryption key",
       (*_APPLIED_PACKAGES, *via.UPDATES, *_IN_TREES), _STEPS,
       leaf_node=put("encryption_key", key_of(CAT)))
signed("leaf-clients-key", rules.LEAF_KEY_UNIQUE, 36, "the leaf has the client's encryption key",
       (*via.RECEIVED_ADDS, via.UPDATE), _STEPS, leaf_node=put("encryption_key", key_of(CLIENT)))
signed("leaf-parents-key", rules.PARENT_KEY_UNIQUE, 105, "the leaf has the root's encryption key",
       via.RECEIVED_ADDS, SENDER_ONLY._replace(section="16.7"), fixed=True,
       leaf_node=put("encryption_key", _parent_key))
signed("leaf-shared-signature-key", rules.SIGNATURE_KEY_UNIQUE, 35,
       "the leaf has another member's signature key", (*_IN_GROUP, *via.TREE_LEAVES), _STEPS,
       signature_key=signing_as(CAT))
signed("leaf-members-signature-key", rules.ADD_MEMBER, (35, 57),
       "the leaf has a member's signature key", via.ADDS_TO_GROUP, _STEPS._replace(section="7.3"),
       signature_key=signing_as(CAT))
signed("leaf-others-signature-key", rules.ADD_TWICE, (35, 56),
       "the leaf has the signature key of another KeyPackage", via.RESUMED_ADDS,
       _STEPS._replace(section="7.3"), signature_key=signing_as(CAT))
signed("leaf-same-key", rules.UPDATE_KEY, 34, "the leaf keeps its encryption key", via.UPDATES,
       _STEPS, leaf_node=put("encryption_key", key_of(BEN)))
signed("leaf-malformed-key", rules.KEY_VALID, 42, "the leaf's encryption key lacks its last byte",
       (*via.PACKAGES, *via.MEMBER_PATHS, via.JOINER_LEAF, *via.TREE_LEAVES), SENDER_ONLY,
       fixed=True, every_suite=True, leaf_node=alter("encryption_key", shorten))
signed("leaf-malformed-signature-key", rules.KEY_VALID, 42,
       "the leaf's signature key lacks its last byte",
       (via.ADD, via.KEY_PACKAGE, *via.UPDATES, via.PATH, via.JOINER_LEAF, *via.TREE_LEAVES[::3]),
       _STEPS._replace(section="7.3"), fixed=True, every_suite=True,
       leaf_node=alter("signature_key", shorten))
signed("leaf-unusable-key", rules.KEY_VALID, 42,
       "the leaf's encryption key is of small order, or not on the curve",
       (via.ADD, via.KEY_PACKAGE, via.PATH, via.TREE_LEAVES[0]), SENDER_ONLY, fixed=True,
       every_suite=True, suites=classical, leaf_node=at("encryption_key", unusable))
valid("leaf-new-signature-key", rules.SUCCESSOR, 6, "the leaf has a new signature key",
      (via.UPDATE, via.PATH), APPLICATION, fixed=True, signature_key=signing_as(HAL))

# Credentials and lifetimes
signed("leaf-new-identity", rules.SUCCESSOR, 6, "the leaf names someone else", _REPLACING,
       APPLICATION, fixed=True, leaf_node=put("credential", basic(identity(HAL))))
valid("leaf-same-identity", rules.IDENTITY_UNIQUE, 57,
      "the leaf has a member's identity and keys of its own", (via.ADD,), APPLICATION, fixed=True,
      leaf_node=put("credential", basic(identity(CAT))))
signed("leaf-expired", rules.LIFETIME, 31, "the leaf has expired", via.PACKAGES, _ON_RECEIPT,
       but={via.DOWNLOADED: _ON_SENDING}, leaf_node=_EXPIRED)
signed("leaf-not-yet-valid", rules.LIFETIME, 31, "the leaf is not yet valid",
       (via.ADD, *via.DOWNLOADED), _ON_RECEIPT, but={via.DOWNLOADED: _ON_SENDING}, fixed=True,
       leaf_node=_NOT_YET)
valid("leaf-long-expired", rules.LIFETIME, 31, "the leaf has expired", via.TREE_LEAVES[:1],
      may("Section 7.3 recommends a check, by which one idle member shuts out every joiner."),
      ids={via.TREE_LEAVES[0]: "welcome-leaf-expired"}, fixed=True, leaf_node=_EXPIRED)
valid("leaf-endless", rules.LIFETIME, 32, "the leaf never expires", (via.ADD,), fixed=True,
      grade=may("Each application sets its own longest lifetime.", "7.2"),
      leaf_node=put("lifetime", FOREVER))

# What a receiver ignores
valid("leaf-grease", rules.UNKNOWN_IGNORED, (112, 113),
      "the leaf has GREASE capabilities and a GREASE extension", _EACH_PLACE, _IGNORE, fixed=True,
      leaf_node=chain(_unknown_capabilities(GREASE),
                      append("extensions", Extension(GREASE, b"grease"))))
valid("leaf-unknown-capabilities", rules.UNKNOWN_IGNORED, 112,
      "the leaf lists unknown suites, extensions, proposals and credentials", _EACH_PLACE, _IGNORE,
      fixed=True, leaf_node=_unknown_capabilities(UNKNOWN))
valid("leaf-unknown-version", rules.UNKNOWN_IGNORED, 112, "the leaf also lists an unknown version",
      _EACH_PLACE, _IGNORE, fixed=True, leaf_node=append("capabilities.versions", 2))
valid("leaf-application-id", rules.LEAF_EXTENSIONS, 28,
      "the leaf carries application_id, which as a default type it does not list", _EACH_PLACE,
      must("Section 7.2 forbids listing it, so this is the one way to follow 5.3.3.", "7.2"),
      fixed=True,
      leaf_node=append("extensions", make_extension(ExtensionType.APPLICATION_ID, b"id")))
valid("leaf-lists-defaults", rules.LEAF_DEFAULTS, 29,
      "the leaf lists a default proposal type and a default extension type", (via.ADD,),
      SENDER_ONLY, fixed=True,
      leaf_node=chain(append("capabilities.proposals", ProposalType.ADD),
                      append("capabilities.extensions", ExtensionType.RATCHET_TREE)))
valid("leaf-misplaced-extension", rules.EXTENSION_PLACE, 116,
      "the leaf carries external_senders, which belongs in the GroupContext", (via.ADD,),
      SENDER_ONLY, fixed=True, leaf_node=append("extensions", items.external_senders()))

# KeyPackages
signed, valid = PACKAGES.signed, PACKAGES.valid
signed("signature", rules.PACKAGE_SIGNATURE, 40, "the KeyPackage's signature has one bit flipped",
       via.PACKAGES, _PACKAGE_STEPS, signed_key_package=alter("signature", flip))
signed("signature-empty", rules.PACKAGE_SIGNATURE, 40, "the KeyPackage's signature is empty",
       _EACH_PLACE[:2], _PACKAGE_STEPS, fixed=True, signed_key_package=put("signature", b""))
signed("suite", rules.PACKAGE_SUITE, 37, "the KeyPackage names another cipher suite", via.PACKAGES,
       _PACKAGE_STEPS, key_package=put("cipher_suite", other_suite))
signed("version", rules.PACKAGE_VERSION, (37, 38), "the KeyPackage has version 2", via.PACKAGES,
       _PACKAGE_STEPS, key_package=put("version", 2))
signed("init-key-reused", rules.INIT_KEY, 41, "the init key is the leaf's encryption key",
       via.PACKAGES, _PACKAGE_STEPS,
       key_package=alter("", lambda p: p.replace(init_key=p.leaf_node.encryption_key)))
signed("init-key-malformed", rules.KEY_VALID, 42, "the init key lacks its last byte",
       (via.ADD, *_WELCOMED), SENDER_ONLY, but={_WELCOMED: MUST_ENCRYPT}, fixed=True,
       every_suite=True, key_package=alter("init_key", shorten))
signed("init-key-unusable", rules.KEY_VALID, 42, "the init key is of small order, or not on the "
       "curve", _EACH_PLACE[:2], SENDER_ONLY, but={_WELCOMED: MUST_ENCRYPT}, fixed=True,
       every_suite=True, suites=classical, key_package=at("init_key", unusable))
_LISTED = append("capabilities.extensions", UNKNOWN)
_WITH_OWN = valid("unknown-extension", rules.UNKNOWN_IGNORED, 113,
                  "the KeyPackage carries an unknown extension, and lists it", _EACH_PLACE[:2],
                  _IGNORE, fixed=True, leaf_node=_LISTED, key_package=append("extensions", ODD))
signed("extension-twice", rules.EXTENSION_UNIQUE, 4, "the KeyPackage has one extension type twice",
       _EACH_PLACE[:2], SENDER_ONLY, on=_WITH_OWN, fixed=True,
       key_package=append("extensions", ODD, ODD))
valid("unlisted-extension", rules.PACKAGE_EXTENSIONS, 43,
      "the KeyPackage carries a GREASE extension that it does not list", _EACH_PLACE[:2],
      _BOTH_WAYS, fixed=True, key_package=append("extensions", Extension(GREASE, b"")))
signed("of-member", rules.ADD_MEMBER, (35, 57), "it has a member's identity and signature key",
       via.ADDS_TO_GROUP, must("Section 12.2: an Add of a member makes the list invalid."),
       ids={via.ADD: "add-member"}, who=CAT)
# fmt: on
