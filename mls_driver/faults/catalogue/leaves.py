"""Leaf nodes and KeyPackages, in each place where a client meets one (sections 7.3 and 10)."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from mls_driver.faults import edits as edit
from mls_driver.faults.catalogue.controls import (
    ADD,
    COMMIT,
    EXTERNAL_COMMIT,
    GROUP_INFO,
    KEY_PACKAGE,
    UPDATE,
    WELCOME,
)
from mls_driver.faults.edits import (
    GREASE,
    UNKNOWN,
    alter,
    append,
    carrying,
    chain,
    flip,
    key_of,
    other_suite,
    put,
    shorten,
    taking_key,
)
from mls_driver.faults.fault import APPLICATION, SENDER_ONLY, Declare, Fault, signed, valid
from mls_driver.faults.forger import ANA, BEN, CAT, CLIENT, FAY, Edit, Forger, identity
from mls_driver.faults.items import add, sent, update
from mls_driver.faults.recipes import Recipe
from mls_driver.mls import rules
from mls_driver.mls.extensions import make_extension
from mls_driver.mls.leaves import FOREVER, basic
from mls_driver.mls.nodes import Certificate, Credential, Extension, Lifetime
from mls_driver.mls.registry import CredentialType, ExtensionType, LeafNodeSource, ProposalType
from mls_driver.mls.signatures import Ecdsa


class Place(NamedTuple):
    """Where a leaf appears. `changes` turns edits of the leaf into changes of the control."""

    name: str
    noun: str
    checks: tuple[int, ...]  # those that any invalid leaf breaks here
    control: Recipe
    changes: Callable[..., dict[str, Any]]


def _in_tree(**edits: Edit) -> dict[str, Any]:
    return {"applied_tree": edit.leaf(BEN, **edits)}


ADDED = Place("add", "An added", (39, 44, 52, 63), ADD, lambda **e: {"proposals": [add(**e)]})
OFFERED = Place("key-package", "A downloaded", (39,), KEY_PACKAGE, dict)
UPDATED = Place(
    "update", "An Update's", (45, 52), UPDATE, lambda **e: {"proposals": [sent(update(**e))]}
)
ON_PATH = Place("path", "A path's", (76,), COMMIT, dict)
JOINER = Place("external-commit", "An external joiner's", (76,), EXTERNAL_COMMIT, dict)
IN_WELCOME = Place("welcome", "In a Welcome, a", (101,), WELCOME, _in_tree)
IN_INFO = Place("group-info", "In a GroupInfo, a", (101,), GROUP_INFO, _in_tree)

PACKAGES = (ADDED, OFFERED)
EVERYWHERE = (*PACKAGES, UPDATED, ON_PATH, JOINER, IN_WELCOME, IN_INFO)
_OPTIONS = ("may", "should", "reason", "section", "every_suite")


def _each(
    declare: Declare,
    places: tuple[Place, ...],
    id: str,
    rule: rules.Rule,
    checks: tuple[int, ...],
    summary: str,
    **rest: Any,
) -> Iterator[Fault]:
    options = {name: rest.pop(name) for name in _OPTIONS if name in rest}
    for name, noun, broken, control, changes in places:
        covered = (*checks, *broken) if declare is signed else checks
        text = f"{noun} {summary}"
        yield declare(f"{name}-{id}", rule, covered, text, control, **options, **changes(**rest))


def _source(source: LeafNodeSource) -> Edit:
    lifetime = (lambda forger: forger.lifetime) if source == LeafNodeSource.KEY_PACKAGE else None
    return chain(put("leaf_node_source", source), put("lifetime", lifetime))


def _certified(forger: Forger) -> Credential:
    """A sound X.509 credential for Fay."""
    from cryptography import x509  # slow to load
    from cryptography.hazmat.primitives.serialization import Encoding

    key, curve = forger.key(FAY).loaded, forger.suite.signature
    name = x509.Name.from_rfc4514_string("CN=fay")
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, datetime(2020, 1, 1), datetime(2120, 1, 1)
    )
    if isinstance(curve, Ecdsa):
        certificate = builder.sign(key, curve.hash, ecdsa_deterministic=True)  # type: ignore[arg-type]
    else:
        certificate = builder.sign(key, None)
    chain = (Certificate(certificate.public_bytes(Encoding.DER)),)
    return Credential(CredentialType.X509, certificates=chain)


def _credential(kind: int, credential: Any) -> Edit:
    return chain(put("credential", credential), append("capabilities.credentials", kind))


def _unknown_capabilities(value: int) -> Edit:
    lists = ("cipher_suites", "extensions", "proposals", "credentials")
    return chain(*(append(f"capabilities.{name}", value) for name in lists))


_ODD = Extension(UNKNOWN, b"odd")
_EXPIRED = put("lifetime", Lifetime(1_600_000_000, 1_600_086_400))
_NOT_YET = put("lifetime", Lifetime(7_000_000_000, 7_000_086_400))
_ON_RECEIPT = "Section 7.3 only recommends checking a lifetime on receipt."
_ON_SENDING = "Section 7.3: a client MUST check the lifetime of a leaf in a message that it sends."
_STEPS = "Section 7.3 lists this among the steps that validate a leaf, wherever it appears."
_PACKAGE_STEPS = "Section 10.1 lists this among the steps that validate a KeyPackage."
_IGNORE = "Section 13.4: a client MUST ignore unknown capabilities and extensions."
_BOTH_WAYS = "Section 10 wants them listed, and section 13.4 wants unknown ones ignored."

# fmt: off
FAULTS = [
    *_each(signed, EVERYWHERE, "leaf-signature", rules.LEAF_SIGNATURE, (23,),
           "leaf has one bit of its signature flipped",
           signed_leaf_node=alter("signature", flip), reason=_STEPS),
    *_each(signed, (UPDATED, ON_PATH), "leaf-other-group", rules.LEAF_SIGNATURE, (23,),
           "leaf is signed for another group", leaf_binding=put("0", b"other"), reason=_STEPS),
    *_each(signed, (UPDATED, ON_PATH, JOINER), "leaf-other-index", rules.LEAF_SIGNATURE, (23,),
           "leaf is signed for another leaf index", leaf_binding=put("1", CAT), reason=_STEPS),
    *_each(signed, EVERYWHERE, "leaf-unlisted-extension", rules.LEAF_EXTENSIONS, (28,),
           "leaf carries an extension that it does not list",
           leaf_node=append("extensions", _ODD),
           may="Section 7.3 has it checked, and section 13.4 wants unknown extensions ignored."),
    *_each(signed, EVERYWHERE, "leaf-no-basic", rules.LEAF_OWN_CREDENTIAL, (26, 27),
           "leaf does not list the credential type that it and all others use",
           leaf_node=put("capabilities.credentials", (CredentialType.X509,)),
           section="7.3", reason=_STEPS),
    *_each(signed, (*PACKAGES, JOINER), "leaf-x509", rules.LEAF_CREDENTIALS, (25,),
           "leaf has an X.509 credential, which the members do not support",
           leaf_node=_credential(CredentialType.X509, _certified), reason=_STEPS),
    *_each(signed, (ADDED,), "leaf-grease-credential", rules.LEAF_CREDENTIALS, (25, 115),
           "leaf has a GREASE credential type",
           leaf_node=_credential(GREASE, Credential(GREASE, identity(FAY)))),
    *_each(signed, (ADDED, UPDATED), "leaf-extension-twice", rules.EXTENSION_UNIQUE, (4,),
           "leaf carries one extension type twice", leaf_node=carrying(_ODD, _ODD),
           may=SENDER_ONLY),

    # Sources
    *_each(signed, PACKAGES, "leaf-source", rules.LEAF_SOURCE, (33,), "leaf has the source update",
           leaf_node=_source(LeafNodeSource.UPDATE), reason=_STEPS),
    *_each(signed, (UPDATED,), "leaf-source", rules.LEAF_SOURCE, (33,),
           "leaf has the source key_package", leaf_node=_source(LeafNodeSource.KEY_PACKAGE),
           reason=_STEPS),
    *_each(signed, (UPDATED,), "leaf-source-commit", rules.LEAF_SOURCE, (33,),
           "leaf has the source commit", leaf_node=_source(LeafNodeSource.COMMIT), reason=_STEPS),
    *_each(signed, (ON_PATH,), "leaf-source", rules.LEAF_SOURCE, (33,),
           "leaf has the source update", leaf_node=_source(LeafNodeSource.UPDATE), reason=_STEPS),

    # Keys
    *_each(signed, (*PACKAGES, UPDATED, IN_WELCOME, IN_INFO), "leaf-shared-key",
           rules.LEAF_KEY_UNIQUE, (36,), "leaf has another member's encryption key",
           leaf_node=put("encryption_key", key_of(CAT)), reason=_STEPS),
    *_each(signed, (UPDATED, IN_WELCOME, IN_INFO), "leaf-shared-signature-key",
           rules.SIGNATURE_KEY_UNIQUE, (35,), "leaf has another member's signature key",
           signed_leaf_node=taking_key(CAT, BEN), reason=_STEPS),
    *_each(signed, (ON_PATH,), "leaf-shared-signature-key", rules.SIGNATURE_KEY_UNIQUE, (35,),
           "leaf has another member's signature key",
           signed_leaf_node=taking_key(CAT, ANA), reason=_STEPS),
    *_each(signed, (UPDATED,), "leaf-same-key", rules.UPDATE_KEY, (34,),
           "leaf keeps its encryption key", leaf_node=put("encryption_key", key_of(BEN)),
           reason=_STEPS),
    *_each(signed, PACKAGES, "leaf-malformed-key", rules.KEY_VALID, (42,),
           "leaf's encryption key lacks its last byte",
           leaf_node=alter("encryption_key", shorten), may=SENDER_ONLY, every_suite=True),
    signed("external-commit-leaf-shared-signature-key", rules.SIGNATURE_KEY_UNIQUE, (35, 76),
           "An external joiner has the signature key of a member that it does not remove",
           EXTERNAL_COMMIT, by=CAT, reason=_STEPS,
           leaf_node=put("credential", basic(identity(FAY)))),

    # Credentials and lifetimes
    *_each(signed, (UPDATED, ON_PATH), "leaf-new-identity", rules.SUCCESSOR, (6,),
           "leaf names someone else", leaf_node=put("credential", basic(identity(FAY))),
           may=APPLICATION),
    *_each(valid, (ADDED,), "leaf-same-identity", rules.IDENTITY_UNIQUE, (57,),
           "leaf has a member's identity and keys of its own",
           leaf_node=put("credential", basic(identity(CAT))), may=APPLICATION),
    *_each(signed, (ADDED,), "leaf-expired", rules.LIFETIME, (31,), "leaf has expired",
           leaf_node=_EXPIRED, should=_ON_RECEIPT),
    *_each(signed, (ADDED,), "leaf-not-yet-valid", rules.LIFETIME, (31,), "leaf is not yet valid",
           leaf_node=_NOT_YET, should=_ON_RECEIPT),
    *_each(signed, (OFFERED,), "leaf-expired", rules.LIFETIME, (31,), "leaf has expired",
           leaf_node=_EXPIRED, reason=_ON_SENDING),
    *_each(signed, (OFFERED,), "leaf-not-yet-valid", rules.LIFETIME, (31,), "leaf is not yet valid",
           leaf_node=_NOT_YET, reason=_ON_SENDING),
    *_each(valid, (IN_WELCOME,), "leaf-expired", rules.LIFETIME, (31,), "leaf has expired",
           leaf_node=_EXPIRED,
           may="Section 7.3 recommends a check, by which one idle member shuts out every joiner."),
    *_each(valid, (ADDED,), "leaf-endless", rules.LIFETIME, (32,), "leaf never expires",
           leaf_node=put("lifetime", FOREVER), section="7.2",
           may="Each application sets its own longest lifetime."),

    # KeyPackages
    *_each(signed, PACKAGES, "signature", rules.PACKAGE_SIGNATURE, (40,),
           "KeyPackage has one bit of its signature flipped",
           signed_key_package=alter("signature", flip), reason=_PACKAGE_STEPS),
    *_each(signed, PACKAGES, "suite", rules.PACKAGE_SUITE, (37,),
           "KeyPackage names another cipher suite", key_package=put("cipher_suite", other_suite),
           reason=_PACKAGE_STEPS),
    *_each(signed, PACKAGES, "version", rules.PACKAGE_VERSION, (37, 38),
           "KeyPackage has version 2", key_package=put("version", 2), reason=_PACKAGE_STEPS),
    *_each(signed, PACKAGES, "init-key-reused", rules.INIT_KEY, (41,),
           "KeyPackage has its leaf's key as its init key", reason=_PACKAGE_STEPS,
           key_package=alter("", lambda p: p.replace(init_key=p.leaf_node.encryption_key))),
    *_each(signed, PACKAGES, "init-key-malformed", rules.KEY_VALID, (42,),
           "KeyPackage's init key lacks its last byte",
           key_package=alter("init_key", shorten), may=SENDER_ONLY, every_suite=True),
    *_each(signed, (ADDED,), "extension-twice", rules.EXTENSION_UNIQUE, (4,),
           "KeyPackage carries one extension type twice", may=SENDER_ONLY,
           leaf_node=append("capabilities.extensions", UNKNOWN),
           key_package=append("extensions", _ODD, _ODD)),
    signed("key-package-of-member", rules.ADD_MEMBER, 57,
           "A downloaded KeyPackage has a member's identity and signature key",
           KEY_PACKAGE, who=CAT, reason=_STEPS),

    # What a receiver ignores
    *_each(valid, (*PACKAGES, ON_PATH, IN_WELCOME), "leaf-grease", rules.UNKNOWN_IGNORED,
           (112, 113), "leaf has GREASE capabilities and a GREASE extension", reason=_IGNORE,
           leaf_node=chain(_unknown_capabilities(GREASE),
                           append("extensions", Extension(GREASE, b"grease")))),
    *_each(valid, (ADDED, UPDATED), "leaf-unknown-capabilities", rules.UNKNOWN_IGNORED, (112,),
           "leaf lists unknown suites, extensions, proposals and credentials",
           leaf_node=_unknown_capabilities(UNKNOWN), reason=_IGNORE),
    *_each(valid, (ADDED,), "leaf-unknown-version", rules.UNKNOWN_IGNORED, (112,),
           "leaf also lists an unknown protocol version",
           leaf_node=append("capabilities.versions", 2), reason=_IGNORE),
    *_each(valid, PACKAGES, "unknown-extension", rules.UNKNOWN_IGNORED, (113,),
           "KeyPackage carries an unknown extension, and lists it", reason=_IGNORE,
           leaf_node=append("capabilities.extensions", UNKNOWN),
           key_package=append("extensions", _ODD)),
    *_each(valid, PACKAGES, "unlisted-extension", rules.PACKAGE_EXTENSIONS, (43,),
           "KeyPackage carries a GREASE extension that it does not list",
           key_package=append("extensions", Extension(GREASE, b"")), may=_BOTH_WAYS),
    *_each(valid, (ADDED,), "leaf-application-id", rules.LEAF_EXTENSIONS, (28,),
           "leaf carries application_id, which as a default type it does not list", section="7.2",
           leaf_node=append("extensions", make_extension(ExtensionType.APPLICATION_ID, b"id")),
           may="Section 7.2 forbids listing it, and section 7.3 checks that each type is listed."),
    *_each(valid, (ADDED,), "leaf-lists-defaults", rules.LEAF_DEFAULTS, (29,),
           "leaf lists a default proposal type and a default extension type", may=SENDER_ONLY,
           leaf_node=chain(append("capabilities.proposals", ProposalType.ADD),
                           append("capabilities.extensions", ExtensionType.RATCHET_TREE))),
    *_each(valid, (ADDED,), "leaf-misplaced-extension", rules.EXTENSION_PLACE, (116,),
           "leaf carries external_senders, which belongs in the GroupContext", may=SENDER_ONLY,
           leaf_node=append("extensions", make_extension(ExtensionType.EXTERNAL_SENDERS, ()))),
    signed("welcome-own-leaf-replaced", rules.WELCOME_OWN_LEAF, 94,
           "In a Welcome, the joiner's leaf has someone else's signature key", WELCOME,
           applied_tree=edit.node(2 * CLIENT, taking_key(FAY, CLIENT))),
]
# fmt: on
