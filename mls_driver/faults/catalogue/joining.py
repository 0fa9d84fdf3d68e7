"""Welcome, GroupInfo, the ratchet tree, reinitialization and branching (sections 11 and 12.4.3)."""

from collections.abc import Iterator
from typing import Any

from mls_driver.faults import edits as edit
from mls_driver.faults.catalogue.controls import GROUP_INFO, WELCOME
from mls_driver.faults.edits import (
    GREASE,
    UNKNOWN,
    alter,
    append,
    flip,
    key_of,
    node,
    other_suite,
    put,
    shorten,
)
from mls_driver.faults.entries import Branching, Entry, Reinitializing
from mls_driver.faults.fault import (
    APPLICATION,
    SENDER_ONLY,
    Declare,
    Fault,
    encoding,
    signed,
    valid,
)
from mls_driver.faults.forger import (
    ANA,
    BEN,
    BLANK,
    CAT,
    CLIENT,
    EVE,
    FAY,
    GUS,
    MEMBERS,
    ROOT,
    Edit,
    Forger,
)
from mls_driver.faults.items import add, edited, psk, required, resumption
from mls_driver.faults.recipes import Commit
from mls_driver.mls import rules
from mls_driver.mls.nodes import Extension, ParentNode
from mls_driver.mls.registry import CredentialType
from mls_driver.mls.resumption import BRANCH, REINIT
from mls_driver.mls.tree import decode_nodes, encode_nodes

WITH_PSK = WELCOME.but(proposals=[psk()])
REINITIALIZED = Reinitializing()
BRANCHED = Branching()

_STEPS = "Section 12.4.3.1 lists this among the steps of joining."
_VERIFY = "Section 12.4.3: new members MUST verify the signature."
_WELCOME_ONLY = "The RFC lists this step for a Welcome, and not for an external join."
_IGNORE = "Section 13.4: a client MUST ignore unknown GroupInfo extensions."
_ODD = Extension(UNKNOWN, b"odd")


def _both(
    declare: Declare,
    id: str,
    rule: rules.Rule,
    checks: int | tuple[int, ...],
    summary: str,
    control: dict[str, Any] | None = None,
    welcome_only: bool = False,
    **rest: Any,
) -> Iterator[Fault]:
    """The fault in a Welcome and in a GroupInfo. `control` has the changes that both twins get."""
    base: Entry
    for base, noun in ((WELCOME, "Welcome"), (GROUP_INFO, "GroupInfo")):
        level = {"may": _WELCOME_ONLY} if welcome_only and base is GROUP_INFO else {}
        start = base.but(**control) if control else base
        text = f"In a {noun}, {summary}"
        yield declare(f"{base.tag}-{id}", rule, checks, text, start, **rest, **level)


def _sent_nodes(change: Edit) -> Edit:
    """Changes the list of nodes that is sent, and not the tree hash."""
    return lambda data, forger: encode_nodes(change(decode_nodes(data), forger))


def _all_support(extension: Extension) -> Edit:
    """Has the members, but not the joiner, list this extension's type."""
    listing = append("capabilities.extensions", extension.extension_type)
    return edit.chain(*(edit.leaf(who, leaf_node=listing) for who in MEMBERS))


def _unmerged(*leaves: int) -> Edit:
    """Node 5 lists these from the start, so that the parent hashes allow for them."""
    return put("5.unmerged_leaves", leaves)


_AFTER_CAT = {"history": [Commit(by=CAT)]}  # leaves node 5 filled, off Ana's path
_UNMERGED = {"history": [Commit()], "path": False}  # the root lists the leaves that are added
_TWO_UNMERGED = {**_UNMERGED, "proposals": [add(GUS)]}

# fmt: off
FAULTS = [
    # The Welcome's own layers
    signed("welcome-no-entry", rules.WELCOME_ENTRY, 86,
           "A Welcome's only entry names another KeyPackage",
           WELCOME, welcome=alter("secrets.0.new_member", flip), reason=_STEPS),
    signed("welcome-suite", rules.WELCOME_SUITE, 87, "A Welcome names another cipher suite",
           WELCOME, welcome=put("cipher_suite", other_suite), reason=_STEPS),
    encoding("welcome-secrets-ciphertext", rules.WELCOME_SECRETS, 88,
             "The encrypted group secrets have one bit flipped",
             WELCOME, welcome=alter("secrets.0.encrypted_group_secrets.ciphertext", flip)),
    signed("welcome-joiner-secret", rules.WELCOME_INFO, 88,
           "A Welcome's joiner secret does not open its GroupInfo",
           WELCOME, group_secrets=alter("joiner_secret", flip)),
    signed("welcome-unknown-psk", rules.WELCOME_PSK, 89,
           "A Welcome names a PSK that the joiner lacks", WITH_PSK, proposals=[psk(shared=False)]),
    signed("welcome-psk-nonce", rules.PSK_NONCE, 49, "The nonce of a Welcome's PSK is too short",
           WITH_PSK, proposals=[edited(psk(), alter("psk.psk_nonce", shorten))], section="8.4",
           may=SENDER_ONLY),
    signed("welcome-confirmation-tag", rules.WELCOME_TAG, 96,
           "A Welcome's confirmation tag has one bit flipped",
           WELCOME, confirmation_tag=alter("", flip), reason=_STEPS),
    encoding("welcome-confirmation-tag-empty", rules.WELCOME_TAG, 96,
             "A Welcome's confirmation tag is empty",
             WELCOME, confirmation_tag=put("", b""), reason=_STEPS),
    signed("welcome-context-suite", rules.INFO_SUITE, 93,
           "The GroupContext in a Welcome names another cipher suite",
           WELCOME, next_context=put("cipher_suite", other_suite), reason=_STEPS),
    signed("welcome-own-leaf-absent", rules.WELCOME_OWN_LEAF, 94,
           "In a Welcome, someone else has the joiner's leaf", WELCOME,
           applied_tree=node(2 * CLIENT, put("", lambda forger: forger.leaf(FAY)))),
    signed("welcome-path-secret", rules.WELCOME_PATH_KEYS, 95,
           "A Welcome's path secret has one bit flipped",
           WELCOME, group_secrets=alter("path_secret", flip), reason=_STEPS),
    signed("welcome-path-key-above", rules.WELCOME_PATH_KEYS, 95,
           "A key above the node of a Welcome's path secret does not derive from it",
           WELCOME.but(by=EVE), path_parents=put(f"{ROOT}.encryption_key", Forger.fresh_key),
           reason=_STEPS),
    signed("welcome-no-path-secret", rules.WELCOME_PATH_SECRET, 95,
           "The Welcome of a commit with a path has no path secret",
           WELCOME, group_secrets=put("path_secret", None), may=SENDER_ONLY),
    valid("welcome-other-entries", rules.WELCOME_ENTRY, 86,
          "A Welcome has the joiner's entry after another's", WELCOME, proposals=[add(GUS)],
          welcome=alter("secrets", lambda entries: entries[::-1])),
    signed("group-info-no-external-pub", rules.EXTERNAL_PUB, (), "A GroupInfo has no external_pub",
           GROUP_INFO, group_info=alter("extensions", shorten)),

    # The GroupInfo, in a Welcome and alone
    *_both(signed, "signature", rules.INFO_SIGNATURE, 91, "the signature has one bit flipped",
           signed_group_info=alter("signature", flip), every_suite=True,
           reason=_VERIFY),
    *_both(signed, "wrong-signer", rules.INFO_SIGNATURE, 91, "another member is named as signer",
           group_info=put("signer", BEN),
           reason=_VERIFY),
    *_both(signed, "blank-signer", rules.INFO_SIGNER, 91, "the signer's leaf is blank",
           {"path": False}, group_info=put("signer", BLANK), reason=_VERIFY),
    *_both(signed, "context-version", rules.VERSION, (), "the GroupContext has version 2",
           next_context=put("version", 2), section="8.1", may=SENDER_ONLY),
    *_both(signed, "extension-twice", rules.EXTENSION_UNIQUE, 4, "one extension type occurs twice",
           group_info=append("extensions", _ODD, _ODD), may=SENDER_ONLY),
    *_both(valid, "unknown-extensions", rules.UNKNOWN_IGNORED, 114,
           "there are unknown and GREASE extensions", reason=_IGNORE,
           group_info=alter("extensions", lambda old: (Extension(GREASE, b""), *old, _ODD))),
    signed("welcome-unsupported-extension", rules.GROUP_EXTENSION, 97,
           "In a Welcome, the group has an extension that only the joiner does not support",
           WELCOME.but(applied_tree=_all_support(_ODD)), group_extensions=lambda _: (_ODD,),
           reason="Section 13.4: a joiner MUST verify that it supports every group extension."),
    signed("group-info-unsupported-extension", rules.GROUP_EXTENSION, 97,
           "In a GroupInfo, the group has an extension that the joiner does not support",
           GROUP_INFO, group_extensions=lambda _: (_ODD,),
           applied_tree=edit.chain(_all_support(_ODD), node(2 * CLIENT, put("", None))),
           reason="Section 13.4: a joiner MUST verify that it supports every group extension."),
    *_both(signed, "required-unmet", rules.LEAF_REQUIRED, (24, 101),
           "the members do not meet the group's required capabilities",
           {"group_extensions": lambda _: (required(),)},
           group_extensions=lambda _: (required(credential_types=(CredentialType.X509,)),),
           reason="Section 7.3: each leaf of the tree MUST list the required capabilities."),

    # The tree
    *_both(signed, "no-tree", rules.TREE_PRESENT, 99, "the tree is neither inside nor supplied",
           external_tree=True, encoded_tree=put("", b""), reason=_STEPS),
    *_both(signed, "tree-hash", rules.TREE_HASH, 99, "the tree hash has one bit flipped",
           next_context=alter("tree_hash", flip), reason=_STEPS),
    *_both(signed, "tree-swapped", rules.TREE_HASH, 99,
           "the tree that is supplied beside it has another member",
           {"external_tree": True, "path": False, "situation": "external-tree"}, reason=_STEPS,
           encoded_tree=_sent_nodes(put(str(2 * BEN), lambda forger: forger.leaf(GUS)))),
    *_both(signed, "tree-trailing-blanks", rules.TREE_LAST_NODE, 98, "the tree ends in blank nodes",
           encoded_tree=_sent_nodes(append("", None, None)),
           reason="Section 12.4.3.3: the receiver MUST check that the last node is not blank."),
    *_both(encoding, "tree-no-nodes", rules.TREE_LAST_NODE, 98, "the tree has no nodes",
           encoded_tree=put("", b"\0")),
    *_both(encoding, "tree-leaf-as-parent", rules.TREE_NODE_TYPE, (),
           "a leaf stands in a parent's place",
           applied_tree=node(5, put("", lambda forger: forger.leaf(GUS))), path=False),
    *_both(signed, "tree-parent-changed", rules.TREE_PARENT_HASH, 100,
           "a parent's key is not the one that its child's parent hash covers", _AFTER_CAT,
           applied_tree=node(5, put("encryption_key", Forger.fresh_key)), reason=_STEPS),
    *_both(signed, "tree-root-changed", rules.TREE_PARENT_HASH, 100,
           "the root's key is not the one that its child's parent hash covers", _UNMERGED,
           applied_tree=node(ROOT, put("encryption_key", Forger.fresh_key)), reason=_STEPS),
    *_both(signed, "tree-parent-orphan", rules.TREE_PARENT_HASH, 100,
           "a parent is filled though no member below it has committed", reason=_STEPS,
           applied_tree=node(5, put("", lambda forger: ParentNode(forger.fresh_key(), b"")))),
    *_both(signed, "tree-parent-hash-empty", rules.TREE_PARENT_HASH, 100,
           "a parent's only link is an empty parent hash", _AFTER_CAT, reason=_STEPS,
           history=[Commit(by=CAT).but(leaf_node=put("parent_hash", b""))]),
    *_both(signed, "tree-unmerged-blank", rules.UNMERGED_BELOW, 102,
           "an unmerged leaf is blank", welcome_only=True, reason=_STEPS,
           path_parents=put(f"{ROOT}.unmerged_leaves", (BLANK,))),
    *_both(signed, "tree-unmerged-elsewhere", rules.UNMERGED_BELOW, 102,
           "an unmerged leaf is not below its parent", _AFTER_CAT, welcome_only=True,
           history=[Commit(by=CAT).but(path_parents=_unmerged(EVE))], reason=_STEPS),
    # None lies outside the tree: a client that walks up from it can take all the machine's memory.
    *_both(signed, "tree-unmerged-skips", rules.UNMERGED_BETWEEN, 103,
           "the root lists an unmerged leaf that a node in between does not",
           {"history": [Commit(), Commit(by=EVE)], "path": False}, welcome_only=True, reason=_STEPS,
           history=[Commit(), Commit(by=EVE).but(
               path_parents=put(f"{ROOT}.unmerged_leaves", (BEN,)))]),
    *_both(signed, "tree-unmerged-unsorted", rules.UNMERGED_SORTED, 104,
           "unmerged leaves are in decreasing order", _TWO_UNMERGED, may=SENDER_ONLY,
           applied_tree=node(ROOT, alter("unmerged_leaves", lambda leaves: leaves[::-1]))),
    *_both(signed, "tree-parent-shared-key", rules.PARENT_KEY_UNIQUE, 105,
           "a parent with an unmerged leaf has a member's key", _UNMERGED, welcome_only=True,
           history=[Commit().but(path_parents=put(f"{ROOT}.encryption_key", key_of(CAT)))],
           reason=_STEPS),

    # Reinitialization
    signed("reinit-epoch", rules.RESUMED_EPOCH, 106, "A reinitialized group is at epoch 2",
           REINITIALIZED, epoch=1, reason=_STEPS),
    signed("reinit-no-psk", rules.REINIT_PSK, 107, "The Welcome after a ReInit has no PSK",
           REINITIALIZED, proposals=[], section="12.4.2",
           reason="Section 12.4.2: a client MUST wait for a Welcome that meets section 11.2."),
    signed("reinit-earlier-psk", rules.REINIT_PSK, 107,
           "The Welcome after a ReInit has the PSK of the epoch before",
           REINITIALIZED, proposals=[resumption(REINIT, back=2)],
           reason="Section 11.2: the PSK MUST name the epoch after the ReInit commit."),
    signed("reinit-branch-psk", rules.REINIT_PSK, 107,
           "The Welcome after a ReInit has a branch PSK",
           REINITIALIZED, proposals=[resumption(BRANCH, back=1)],
           reason="Section 11.2: the PSK MUST have the usage reinit."),
    signed("reinit-two-psks", rules.WELCOME_ONE_RESUMPTION, 90,
           "The Welcome after a ReInit has two reinit PSKs",
           REINITIALIZED, proposals=[resumption(REINIT, back=1)] * 2, reason=_STEPS),
    signed("reinit-group-id", rules.REINIT_MATCH, 108,
           "A reinitialized group has another ID than the ReInit's",
           REINITIALIZED, name=b"other", reason=_STEPS),
    signed("reinit-extensions", rules.REINIT_MATCH, 108,
           "A reinitialized group has an extension that the ReInit did not",
           REINITIALIZED, next_context=put("extensions", (required(),)), reason=_STEPS),
    signed("reinit-member-missing", rules.REINIT_MEMBERS, 109,
           "A reinitialized group lacks a member", REINITIALIZED, members=MEMBERS[:-1],
           may=APPLICATION),

    # Branching
    signed("branch-epoch", rules.RESUMED_EPOCH, 106, "A branch is at epoch 2",
           BRANCHED, epoch=1, reason=_STEPS),
    signed("branch-no-psk", rules.BRANCH_PSK, (), "The Welcome to a branch has no PSK",
           BRANCHED, proposals=[], may="Without the PSK it is an ordinary Welcome."),
    signed("branch-reinit-psk", rules.BRANCH_PSK, 107,
           "A Welcome has a reinit PSK from a group that had no ReInit",
           BRANCHED, proposals=[resumption(REINIT, back=1)], section="12.4.3.1", reason=_STEPS),
    signed("branch-two-psks", rules.WELCOME_ONE_RESUMPTION, 90,
           "The Welcome to a branch has two branch PSKs",
           BRANCHED, proposals=[resumption(BRANCH, back=1)] * 2, reason=_STEPS),
    signed("branch-suite", rules.BRANCH_SUITE, 110, "A branch has another cipher suite",
           BRANCHED, other_suite=True, reason=_STEPS),
    signed("branch-group-id", rules.GROUP_ID_NEW, 92, "A branch has the ID of its parent",
           BRANCHED, name=b"group",
           reason="Section 12.4.3: new members MUST verify that the group ID is new to them."),
    signed("branch-stranger", rules.BRANCH_MEMBERS, 111, "A branch has a member from outside",
           BRANCHED, members=(ANA, FAY), may=APPLICATION),
    valid("branch-new-extensions", rules.BRANCH_SUITE, 110,
          "A branch has an extension that its parent lacks",
          BRANCHED, next_context=put("extensions", (required(),)),
          may="Section 11.3 speaks of the same parameters, but checks only version and suite."),
]
# fmt: on
