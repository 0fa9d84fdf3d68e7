"""The rules of RFC 9420 that a message or a request can break.

The embedded client, the referee, the faults and the reports all name rules from here.
"""

from dataclasses import dataclass
from enum import StrEnum


class Level(StrEnum):
    MUST = "must"
    SHOULD = "should"
    MAY = "may differ"  # application policy, or a place where the RFC pulls both ways


@dataclass(frozen=True, eq=False)
class Rule:
    id: str
    section: str
    level: Level
    text: str  # what holds of valid traffic


RULES: dict[str, Rule] = {}


def _must(id: str, section: str, text: str, level: Level = Level.MUST) -> Rule:
    RULES[id] = Rule(id, section, level, text)
    return RULES[id]


def _should(id: str, section: str, text: str) -> Rule:
    return _must(id, section, text, Level.SHOULD)


def _may(id: str, section: str, text: str) -> Rule:
    return _must(id, section, text, Level.MAY)


# Encoding
SYNTAX = _must("syntax", "2.1", "a value is complete and matches its struct")
TRAILING_BYTES = _must("trailing-bytes", "2.1", "nothing follows the end of a value")
PRESENCE = _must("optional-presence", "2.1.1", "an optional's presence byte is 0 or 1")
LENGTH_MINIMAL = _must("length-minimal", "2.1.2", "a length header uses its shortest form")
LENGTH_PREFIX = _must("length-prefix", "2.1.2", "a length header never starts with bits 11")
VERSION = _must("protocol-version", "6", "the protocol version is mls10")
MESSAGE_KIND = _must("message-kind", "6", "a message is of the kind that its use calls for")

# Extensions
EXTENSION_UNIQUE = _must("extension-unique", "13.4", "no extension type occurs twice in a list")
EXTENSION_PLACE = _may("extension-place", "17.3", "an extension is where its registry entry says")
GROUP_GREASE = _must("group-grease", "13.5", "a group's extensions hold no GREASE value")
GROUP_EXTENSION = _must("group-extension", "13.4", "every member supports each group extension")
UNKNOWN_IGNORED = _must(
    "unknown-ignored", "13.4", "unknown capabilities and extensions are ignored"
)
PROPOSAL_TYPE = _must("proposal-type", "13.2", "a proposal's type is one that members support")

# Credentials
SUCCESSOR = _may("credential-successor", "5.3.1", "a member's new credential names the same client")
X509_KEY = _must("x509-key", "5.3", "the end-entity certificate holds the leaf's signature key")
IDENTITY_UNIQUE = _may("identity-unique", "12.2", "no two members present the same credential")

# Framing
GROUP_ID = _must("group-id", "6", "a message carries this group's ID")
EPOCH = _must("epoch", "12.4.2", "a message is for the receiver's epoch")
APPLICATION_PRIVATE = _must("application-private", "6", "application data is a PrivateMessage")
MEMBERSHIP_TAG = _must("membership-tag", "6.2", "the membership tag verifies")
SENDER_DATA = _must("sender-data", "6.3.2", "the sender data decrypts")
CONTENT = _must("content-decrypts", "6.3.1", "the content decrypts")
PADDING = _must("padding-zero", "6.3.1", "padding is all zero")
SENDER_LEAF = _must("sender-leaf", "6.3.2", "the sender's leaf is not blank")
SIGNATURE = _must("content-signature", "6.1", "the signature verifies under the sender's key")
KEY_REUSE = _must("key-reuse", "9.2", "a message key is used once and then deleted")
REUSE_GUARD = _must("reuse-guard", "6.3.1", "each message has a fresh random reuse guard")
GENERATION = _may("generation-window", "15.3", "a generation is within the receiver's window")
PAST_EPOCH = _may("past-epoch", "9.2", "the receiver still holds the secrets of a past epoch")
EXTERNAL_INDEX = _must("external-index", "12.1.8", "an external sender is in external_senders")
EXTERNAL_CONTENT = _must("external-content", "6.1", "an external sender sends only proposals")
EXTERNAL_TYPE = _must("external-type", "12.1.8", "external senders may send this proposal type")
EXTERNAL_PUBLIC = _must("external-public", "12.1.8", "a non-member sends only PublicMessage")
NEW_MEMBER_ADD = _must("new-member-add", "6.1", "new_member_proposal carries only an Add")
NEW_MEMBER_COMMIT = _must("new-member-commit", "6.1", "new_member_commit carries only a commit")
COMMIT_FIRST = _must("commit-first", "12.4", "proposals are committed before application data")
REMOVED = _must("removed-member", "12.4.2", "a removed member takes no more part in the group")
AFTER_REINIT = _must("after-reinit", "12.4.2", "a group sends nothing after a ReInit commit")

# Leaf nodes
LEAF_SIGNATURE = _must("leaf-signature", "7.3", "a leaf's signature verifies")
LEAF_SOURCE = _must("leaf-source", "7.3", "a leaf's source fits where it appears")
LEAF_REQUIRED = _must("leaf-required", "7.3", "a leaf meets the required capabilities")
LEAF_CREDENTIALS = _must("leaf-credentials", "7.3", "all support each credential type in use")
LEAF_PARAMETERS = _must("leaf-parameters", "7.3", "a leaf lists the group's version and suite")
LEAF_OWN_CREDENTIAL = _must("leaf-own-credential", "7.2", "a leaf lists its own credential type")
LEAF_EXTENSIONS = _must("leaf-extensions", "7.3", "a leaf lists each extension that it carries")
LEAF_DEFAULTS = _may("leaf-defaults", "7.2", "capabilities list no default type")
LIFETIME = _should("leaf-lifetime", "7.3", "the present time is inside a leaf's lifetime")
LIFETIME_SENT = _must("lifetime-sent", "7.3", "a new leaf is inside its lifetime, in seconds")
UPDATE_KEY = _must("update-key", "7.3", "an Update changes the encryption key")
SIGNATURE_KEY_UNIQUE = _must("signature-key-unique", "7.3", "no two leaves share a signature key")
LEAF_KEY_UNIQUE = _must("leaf-key-unique", "7.3", "no two leaves share an encryption key")
KEY_VALID = _must("key-valid", "5.1.1", "a public key is valid for the cipher suite")

# KeyPackages
PACKAGE_SUITE = _must("key-package-suite", "10.1", "a KeyPackage has the group's cipher suite")
PACKAGE_VERSION = _must("key-package-version", "10.1", "a KeyPackage has the version in use")
PACKAGE_SIGNATURE = _must("key-package-signature", "10.1", "a KeyPackage's signature verifies")
INIT_KEY = _must("init-key", "10.1", "the init key differs from the leaf's encryption key")
INIT_KEY_UNIQUE = _must("init-key-unique", "10", "a client's KeyPackages share no init key")
PACKAGE_EXTENSIONS = _may("key-package-extensions", "10", "capabilities list these extensions")

# Single proposals
REMOVE_LEAF = _must("remove-leaf", "12.1.3", "a Remove names an occupied leaf")
PSK_REINIT = _must("psk-reinit", "12.1.4", "a reinit PSK appears only in a reinitialization")
PSK_BRANCH = _must("psk-branch", "12.1.4", "a branch PSK appears only in a branch")
PSK_NONCE = _must("psk-nonce", "8.4", "a PSK nonce has the KDF's output length")
PSK_NONCE_FRESH = _must("psk-nonce-fresh", "8.4", "each use of a PSK has a fresh random nonce")
REINIT_VERSION = _must("reinit-version", "12.1.5", "a ReInit does not lower the version")
NEW_REQUIRED = _must("new-required", "12.1.7", "all members meet new required capabilities")

# The proposal list of a member's commit
REFERENCE = _must("proposal-reference", "12.4", "each reference names a received proposal")
COMMITTER_UPDATE = _must("committer-update", "12.2", "no Update comes from the committer")
COMMITTER_REMOVE = _must("committer-remove", "12.2", "the committer is not removed")
LEAF_ONCE = _must("leaf-once", "12.2", "a leaf gets at most one Update or Remove")
ADD_TWICE = _must("add-twice", "12.2", "no client is added twice")
ADD_MEMBER = _must("add-member", "12.2", "no member is added again unless also removed")
PSK_TWICE = _must("psk-twice", "12.2", "no PreSharedKeyID repeats")
EXTENSIONS_TWICE = _must("extensions-twice", "12.2", "there is at most one GroupContextExtensions")
REINIT_ALONE = _must("reinit-alone", "12.2", "a ReInit stands alone")
MEMBER_EXTERNAL_INIT = _must("member-external-init", "12.2", "members commit no ExternalInit")

# External commits
EXTERNAL_INIT_ONCE = _must("external-init-once", "12.2", "there is exactly one ExternalInit")
EXTERNAL_INIT_KEY = _must("external-init-key", "8.3", "an ExternalInit holds a valid KEM output")
EXTERNAL_REMOVE_ONCE = _must("external-remove-once", "12.2", "a joiner removes at most one leaf")
EXTERNAL_REMOVE_SELF = _may("external-remove-self", "12.2", "a joiner removes only its old leaf")
EXTERNAL_PROPOSALS = _must("external-proposals", "12.2", "a joiner's other proposals are PSKs")
EXTERNAL_PATH = _must("external-path", "12.4.3.2", "an external commit has a path")
EXTERNAL_BY_VALUE = _must("external-by-value", "12.4.3.2", "a joiner's proposals are by value")
EXTERNAL_SENDER = _must("external-sender-type", "12.4.3.2", "a joiner is a new_member_commit")
EXTERNAL_PUB = _must("external-pub", "12.4.3.2", "a GroupInfo holds the epoch's external key")

# Commits and paths
PSK_AVAILABLE = _must("psk-available", "12.4.2", "the receiver holds every PSK")
PATH_REQUIRED = _must("path-required", "12.4", "a commit has a path when its proposals need one")
PATH_LEAF_KEY = _must("path-leaf-key", "12.4.2", "a path changes the committer's encryption key")
PATH_KEY_FRESH = _must("path-key-fresh", "12.4.2", "no key of a path is already in the tree")
PATH_LENGTH = _must("path-length", "7.6", "a path has one node per filtered direct path entry")
PATH_CIPHERTEXTS = _must(
    "path-ciphertexts", "7.6", "there is one ciphertext per resolution entry, new leaves excluded"
)
PATH_PARENT_HASH = _must("path-parent-hash", "7.9.2", "the leaf's parent hash matches the path")
PATH_DECRYPTS = _must("path-decrypts", "7.6", "path secrets decrypt under the provisional context")
PATH_KEYS = _must("path-keys", "7.5", "the keys of a path derive from its path secrets")
KEY_DERIVATION = _must("key-derivation", "7.4", "a key pair comes from the suite's DeriveKeyPair")
CONFIRMATION_TAG = _must("confirmation-tag", "12.4.2", "a commit's confirmation tag verifies")

# Welcome and GroupInfo
FIRST_SECRET = _must("first-epoch-secret", "11", "a new group starts from a random epoch secret")
WELCOME_ENTRY = _must("welcome-entry", "12.4.3.1", "a Welcome has an entry for each new member")
WELCOME_SUITE = _must("welcome-suite", "12.4.3.1", "a Welcome has the KeyPackage's cipher suite")
WELCOME_SECRETS = _must("welcome-secrets", "12.4.3.1", "the group secrets decrypt")
WELCOME_INFO = _must("welcome-group-info", "12.4.3.1", "the GroupInfo decrypts")
WELCOME_PSK = _must("welcome-psk", "12.4.3.1", "the joiner holds every PSK")
WELCOME_PSK_ORDER = _must("welcome-psk-order", "8.4", "a Welcome lists the commit's PSKs in order")
WELCOME_ONE_RESUMPTION = _must(
    "welcome-one-resumption", "12.4.3.1", "there is at most one reinit or branch PSK"
)
WELCOME_OWN_LEAF = _must("welcome-own-leaf", "12.4.3.1", "the joiner's leaf is in the tree as sent")
WELCOME_PATH_SECRET = _must("welcome-path-secret", "12.4.1", "a joiner is sent its path secret")
WELCOME_PATH_KEYS = _must("welcome-path-keys", "12.4.3.1", "the path secret gives the tree's keys")
WELCOME_TAG = _must("welcome-confirmation", "12.4.3.1", "a GroupInfo's confirmation tag verifies")
INFO_SIGNER = _must("group-info-signer", "12.4.3.1", "the signer's leaf is not blank")
INFO_SIGNATURE = _must("group-info-signature", "12.4.3", "a GroupInfo's signature verifies")
INFO_SUITE = _must("group-info-suite", "12.4.3.1", "a GroupInfo has the cipher suite in use")
INFO_STATE = _must("group-info-state", "12.4.3", "a GroupInfo describes the state of its epoch")
GROUP_ID_NEW = _must("group-id-new", "12.4.3.1", "the joiner is in no group with this ID")

# The ratchet tree
TREE_PRESENT = _must("tree-present", "12.4.3.1", "a joiner is given the ratchet tree")
TREE_NODE_TYPE = _must("tree-node-type", "12.4.3.3", "leaves and parents alternate")
TREE_LAST_NODE = _must("tree-last-node", "12.4.3.3", "the last node sent is not blank")
TREE_HASH = _must("tree-hash", "12.4.3.1", "the tree hash matches the GroupContext")
TREE_PARENT_HASH = _must("tree-parent-hash", "7.9.2", "each parent is on one parent-hash chain")
UNMERGED_BELOW = _must("unmerged-below", "12.4.3.1", "unmerged leaves are occupied descendants")
UNMERGED_BETWEEN = _must("unmerged-between", "12.4.3.1", "nodes between list an unmerged leaf too")
UNMERGED_SORTED = _must("unmerged-sorted", "7.1", "unmerged leaves are in increasing order")
PARENT_KEY_UNIQUE = _must("parent-key-unique", "12.4.3.1", "a parent's key is in no other node")

# Reinitialization and branching
RESUMED_EPOCH = _must(
    "resumed-epoch", "12.4.3.1", "a reinitialized or branched group is at epoch 1"
)
REINIT_PSK = _must(
    "reinit-psk", "11.2", "the Welcome's PSK names the epoch after the ReInit commit"
)
REINIT_MATCH = _must("reinit-match", "11.2", "the new group has the parameters of the ReInit")
REINIT_MEMBERS = _must("reinit-members", "12.4.3.1", "every old member is in the new group")
BRANCH_PSK = _must("branch-psk", "11.3", "the Welcome has a branch PSK from the old group")
BRANCH_SUITE = _must("branch-suite", "11.3", "a branch keeps the version and the cipher suite")
BRANCH_MEMBERS = _must("branch-members", "11.3", "a branch holds only members of the old group")

# Secrets that clients report
AUTHENTICATOR = _must("epoch-authenticator", "8.7", "the epoch authenticator is the epoch's")
EXPORTER = _must("exporter", "8.5", "an exported secret is MLS-Exporter's")
PLAINTEXT = _must("plaintext", "6.3.1", "a message reads as it was written")
