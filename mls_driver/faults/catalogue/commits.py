"""The path of a commit (sections 7.5, 7.6, 7.9 and 12.4.2).

The client decrypts Ana's path at the root, as the second of two recipients, and Eve's at node 9.
"""

from mls_driver.faults.catalogue.controls import COMMIT, NO_EXTENSIONS, REMOVE, UPDATE
from mls_driver.faults.edits import alter, at, flip, key_of, put, shorten
from mls_driver.faults.fault import SENDER_ONLY, signed
from mls_driver.faults.forger import ANA, CAT, EVE, ROOT, Forger
from mls_driver.faults.items import add
from mls_driver.faults.recipes import Commit
from mls_driver.mls import rules
from mls_driver.mls.nodes import ParentNode

FROM_EVE = Commit(by=EVE)
_NO_PATH = put("", False)
_NEEDS_PATH = "Section 12.4.2: the receiver verifies that such a commit has a path."
_FRESH = "Section 12.4.2: the receiver verifies that no key of the path is in the tree."
_KEYS = "Section 7.5: the receiver verifies that the keys it derives are the ones sent."
_CHAIN = "Section 7.9.2: clients MUST recompute the parent hash of the committer's leaf."
_ROOT_SECRETS = "nodes.-1.encrypted_path_secret"


def _old_key(forger: Forger) -> bytes:
    node = forger.state.tree.node(1)
    assert node is not None
    return node.encryption_key


def _without_root(parents: dict[int, ParentNode]) -> dict[int, ParentNode]:
    return {index: node for index, node in parents.items() if index != ROOT}


# fmt: off
FAULTS = [
    signed("path-missing-empty", rules.PATH_REQUIRED, 75, "An empty commit has no path",
           COMMIT, use_path=_NO_PATH, reason=_NEEDS_PATH),
    signed("path-missing-remove", rules.PATH_REQUIRED, 75, "A commit of a Remove has no path",
           REMOVE, use_path=_NO_PATH, reason=_NEEDS_PATH),
    signed("path-missing-update", rules.PATH_REQUIRED, 75, "A commit of an Update has no path",
           UPDATE, use_path=_NO_PATH, reason=_NEEDS_PATH),
    signed("path-missing-extensions", rules.PATH_REQUIRED, 75,
           "A commit of a GroupContextExtensions has no path", NO_EXTENSIONS, use_path=_NO_PATH,
           may="Section 12.4 requires a path here, and the steps of section 12.4.2 do not."),

    signed("path-leaf-same-key", rules.PATH_LEAF_KEY, 77, "A path's leaf keeps its encryption key",
           COMMIT, leaf_node=put("encryption_key", key_of(ANA)), reason=_FRESH),
    signed("path-leaf-shared-key", rules.PATH_KEY_FRESH, (36, 78),
           "A path's leaf has another member's encryption key",
           COMMIT, leaf_node=put("encryption_key", key_of(CAT)), reason=_FRESH),
    signed("path-node-same-key", rules.PATH_KEY_FRESH, 78, "A path's node keeps its old key",
           COMMIT, path_parents=put("1.encryption_key", _old_key), reason=_FRESH),
    signed("path-node-shared-key", rules.PATH_KEY_FRESH, 78, "A path's node has a member's key",
           COMMIT, path_parents=put("1.encryption_key", key_of(CAT)), reason=_FRESH),
    signed("path-node-malformed-key", rules.KEY_VALID, 42,
           "The key of a path's node that the client cannot derive lacks its last byte",
           COMMIT, path_parents=alter("1.encryption_key", shorten), section="7.6", may=SENDER_ONLY,
           every_suite=True),

    signed("path-short", rules.PATH_LENGTH, 79, "A path stops below the root",
           FROM_EVE, path_parents=alter("", _without_root), section="7.5"),
    signed("path-no-nodes", rules.PATH_LENGTH, 79, "A path has a leaf and no nodes",
           COMMIT, path_parents=put("", {}), section="7.5"),
    signed("path-long", rules.PATH_LENGTH, 79, "A path has a node above the root", COMMIT,
           update_path=at("nodes", lambda nodes, forger: (
               *nodes, nodes[-1].replace(encryption_key=forger.fresh_key()))),
           may=SENDER_ONLY),
    signed("path-ciphertext-missing", rules.PATH_CIPHERTEXTS, (80, 82),
           "A path lacks the client's ciphertext",
           COMMIT, update_path=alter(_ROOT_SECRETS, shorten)),
    signed("path-ciphertext-missing-elsewhere", rules.PATH_CIPHERTEXTS, 80,
           "A path lacks another member's ciphertext",
           COMMIT, update_path=put("nodes.0.encrypted_path_secret", ()), may=SENDER_ONLY),
    signed("path-to-new-leaf", rules.PATH_CIPHERTEXTS, 80,
           "A path is also encrypted to the leaf that the commit adds",
           Commit(proposals=[add()], path=True), excluded_leaves=put("", frozenset()),
           may=SENDER_ONLY),

    signed("path-parent-hash", rules.PATH_PARENT_HASH, 81,
           "The parent hash of a path's leaf has one bit flipped",
           COMMIT, leaf_node=alter("parent_hash", flip), reason=_CHAIN),
    signed("path-parent-hash-empty", rules.PATH_PARENT_HASH, 81,
           "The parent hash of a path's leaf is empty",
           COMMIT, leaf_node=put("parent_hash", b""), reason=_CHAIN),

    signed("path-ciphertext", rules.PATH_DECRYPTS, 82,
           "The client's ciphertext in a path has one bit flipped",
           COMMIT, update_path=alter(f"{_ROOT_SECRETS}.1.ciphertext", flip)),
    signed("path-kem-output", rules.PATH_DECRYPTS, 82,
           "The KEM output of the client's ciphertext in a path lacks its last byte",
           COMMIT, update_path=alter(f"{_ROOT_SECRETS}.1.kem_output", shorten), every_suite=True),
    signed("path-old-context", rules.PATH_DECRYPTS, 82,
           "A path is encrypted under the old GroupContext",
           COMMIT, path_context=put("", lambda forger: forger.state.context)),
    signed("path-wrong-key", rules.PATH_KEYS, 83,
           "The key of the node that the client decrypts is not its path secret's",
           COMMIT, path_parents=put(f"{ROOT}.encryption_key", Forger.fresh_key), reason=_KEYS),
    signed("path-wrong-key-above", rules.PATH_KEYS, 83,
           "A key above the node that the client decrypts is not its path secret's",
           FROM_EVE, path_parents=put(f"{ROOT}.encryption_key", Forger.fresh_key), reason=_KEYS),
    signed("commit-secret-zero", rules.CONFIRMATION_TAG, 84,
           "A commit with a path takes zero as its commit secret",
           COMMIT, commit_secret=alter("", lambda secret: bytes(len(secret)))),
]
# fmt: on
