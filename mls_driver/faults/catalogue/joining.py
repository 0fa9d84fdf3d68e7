"""Welcome, GroupInfo, the ratchet tree, reinitialization and branching (sections 11 and 12.4.3)."""

from typing import Any

from mls_driver.faults import edits as edit
from mls_driver.faults.catalogue import routes as via
from mls_driver.faults.catalogue.situations import SIBLING_SEATS, SPARSE_SEATS
from mls_driver.faults.edits import (
    ALL_GREASE,
    GREASE,
    ODD,
    alter,
    append,
    damages,
    flip,
    in_list,
    key_of,
    leaf_of,
    node,
    other_suite,
    parent_of,
    put,
    root,
    seat_of,
    shorten,
    signing_as,
    starting,
)
from mls_driver.faults.fault import APPLICATION, SENDER_ONLY, Topic, base, may, must, should
from mls_driver.faults.forger import (
    ANA,
    BEN,
    BLANK,
    CAT,
    CLIENT,
    DAN,
    EVE,
    FAY,
    GUS,
    MEMBERS,
    ROOT,
    Capability,
    Edit,
    Forger,
)
from mls_driver.faults.items import add, edited, psk, required, resumption, two_extensions
from mls_driver.faults.recipes import Commit
from mls_driver.mls import rules
from mls_driver.mls.extensions import ExternalPub
from mls_driver.mls.nodes import Extension, ParentNode
from mls_driver.mls.registry import CredentialType, ResumptionPSKUsage
from mls_driver.mls.resumption import BRANCH, REINIT
from mls_driver.mls.tree import decode_nodes, encode_nodes

_STEPS = must("Section 12.4.3.1 lists this among the steps of joining.")
_VERIFY = must("Section 12.4.3: new members MUST verify the signature.")
_WELCOME_ONLY = {via.BARE_INFOS: may("The RFC lists this step only for a Welcome.")}
_IGNORE = must("Section 13.4: a client MUST ignore unknown GroupInfo extensions.")
_SUPPORT = must("Section 13.4: a joiner MUST verify that it supports every group extension.")
_REQUIRED = must("Section 7.3: each leaf MUST list the required capabilities.")
_LAST_NODE = must("Section 12.4.3.3: the receiver MUST check that the last node is not blank.")
_VERSION = must("Sections 10.1 and 11.1: a member's KeyPackage has the group's version.", "11.1")
_AT_THE_ROOT = should("Section 12.4.3.1 has its MUST in the step for the nodes above that one.")
_CREATOR = may("The RFC has those who get the Welcome check this, and not its sender.")


def _sent_nodes(change: Edit) -> Edit:
    """Changes the list of nodes that is sent, and not the tree hash."""
    return lambda data, forger: encode_nodes(change(decode_nodes(data), forger))


def external_pub(change: Edit) -> Edit:
    """Edits the key in a GroupInfo's last extension."""

    def apply(data: bytes, forger: Forger) -> bytes:
        return ExternalPub(change(ExternalPub.decode(data).external_pub, forger)).wire

    return edit.at("extensions.-1.extension_data", apply)


def _stray_parent(forger: Forger) -> ParentNode:
    return ParentNode(forger.fresh_key(), b"")


def _stray_leaf(forger: Forger) -> Any:
    return forger.leaf(GUS)


def _committed(by: int, parent: int, field: str, value: Any) -> Commit:
    """A commit with an odd node in its path, so that the parent hashes allow for it."""
    return Commit(by=by).but(path_parents=put(f"{parent}.{field}", value))


_WITH_PATH = base(path=True)
_AFTER_CAT = base(history=[Commit(by=CAT)])  # leaves node 5 filled, off Ana's path
_UNMERGED = base(history=[Commit()], path=False)  # the root lists the leaves that are added
_TWO_UNMERGED = base(**_UNMERGED.changes, proposals=[add(GUS)])
_WITH_BLANKS = base(seats=SPARSE_SEATS, path=False)
_BESIDE = base(external_tree=True, path=False, situations={"external-tree"})
_WITH_TREE_FIELD = (*via.WELCOMES, via.GROUP_INFO, via.SIGNER_INFO)
_OF_CREATOR = must("Sections 12.2 and 13.4: a committer sends no tree with an invalid leaf.")
_OTHERS_LIST = base(proposals=[add(BEN)], others_list=Capability("extensions", ODD.extension_type))
_REQUIRING_ODD = required(extension_types=(ODD.extension_type,))
_LISTING = append("capabilities.extensions", ODD.extension_type)
_LISTED = edit.chain(*(edit.leaf(who, leaf_node=_LISTING) for who in MEMBERS))
_ONLY_MEMBERS_LIST = base(applied_tree=_LISTED, leaf_node=_LISTING)
# Where the client is not in the tree, Fay has its leaf.
_WITHOUT_FAY = edit.chain(_LISTED, node(leaf_of(CLIENT), put("", None)))
_ALL_LIST = base(applied_tree=_WITHOUT_FAY, leaf_node=_LISTING)

WELCOMES, INFOS, TREES = Topic("welcome"), Topic("group-info"), Topic("tree")
REINITS, BRANCHES = Topic("reinit"), Topic("branch")

# fmt: off

# The Welcome's own layers
encoding, signed, valid = WELCOMES.encoding, WELCOMES.signed, WELCOMES.valid
signed("no-entry", rules.WELCOME_ENTRY, 86, "the only entry names another KeyPackage", via.WELCOMES,
       _STEPS, fixed=True, welcome=alter("secrets.0.new_member", flip))
signed("suite", rules.WELCOME_SUITE, 87, "it names another cipher suite", via.WELCOMES, _STEPS,
       ids={via.BRANCH: "branch-welcome-suite"}, fixed=True,
       welcome=put("cipher_suite", other_suite))
encoding("secrets-ciphertext", rules.WELCOME_SECRETS, 88, "the group secrets have one bit flipped",
         via.WELCOMES, fixed=True,
         welcome=alter("secrets.0.encrypted_group_secrets.ciphertext", flip))
signed("joiner-secret", rules.WELCOME_INFO, 88, "the joiner secret does not open the GroupInfo",
       via.WELCOMES, fixed=True, group_secrets=alter("joiner_secret", flip))
for routes, twin in (((via.WELCOME,), base(proposals=[psk()])), (via.WELCOMES[1:], _WITH_PATH)):
    signed("unknown-psk", rules.WELCOME_PSK, 89, "it names a PSK that the joiner lacks", routes,
           on=twin, fixed=True, proposals=[psk(shared=False)])
_SHORT_NONCE = alter("psk.psk_nonce", shorten)
for route, twin, changes in (
    (via.WELCOME, base(proposals=[psk()]), {"proposals": [edited(psk(), _SHORT_NONCE)]}),
    (via.REINIT, _WITH_PATH, {"resumption": [edited(resumption(REINIT, 1), _SHORT_NONCE)]}),
    (via.BRANCH, _WITH_PATH, {"resumption": [edited(resumption(BRANCH, 1), _SHORT_NONCE)]}),
):
    signed("psk-nonce", rules.PSK_NONCE, 49, "the nonce of a PSK is too short", (route,),
           SENDER_ONLY, on=twin, fixed=True, **changes)
for how, text, change in damages("the confirmation tag"):
    name = "confirmation-tag" if how == "flipped" else f"confirmation-tag-{how}"
    encoding(name, rules.WELCOME_TAG, 96, text, via.WELCOMES, _STEPS, fixed=how != "flipped",
             confirmation_tag=change)
signed("context-suite", rules.INFO_SUITE, 93, "the GroupContext names another cipher suite",
       via.WELCOMES, _STEPS, fixed=True, next_context=put("cipher_suite", other_suite))
signed("own-leaf-absent", rules.WELCOME_OWN_LEAF, 94, "someone else has the joiner's leaf",
       via.WELCOMES, applied_tree=node(leaf_of(CLIENT), put("", _stray_leaf)))
signed("own-leaf-replaced", rules.WELCOME_OWN_LEAF, 94,
       "the joiner's leaf has someone else's signature key", via.WELCOMES,
       applied_tree=edit.leaf(CLIENT, signature_key=signing_as(FAY)))
signed("path-secret", rules.WELCOME_PATH_KEYS, 95, "the path secret has one bit flipped",
       via.WELCOMES, _AT_THE_ROOT, on=_WITH_PATH, group_secrets=alter("path_secret", flip))
signed("path-secret-below-root", rules.WELCOME_PATH_KEYS, 95,
       "the path secret of a node below the root has one bit flipped", via.WELCOMES, _STEPS,
       on=base(seats=SIBLING_SEATS), fixed=True, group_secrets=alter("path_secret", flip))
signed("path-key-above", rules.WELCOME_PATH_KEYS, 95,
       "a key above the node of the path secret does not derive from it", via.WELCOMES, _STEPS,
       on=base(seats=SIBLING_SEATS), fixed=True,
       path_parents=put(f"{ROOT}.encryption_key", Forger.fresh_key))
signed("no-path-secret", rules.WELCOME_PATH_SECRET, 95, "the commit's path secret is missing",
       via.WELCOMES, SENDER_ONLY, fixed=True, group_secrets=put("path_secret", None))
valid("other-entries", rules.WELCOME_ENTRY, 86, "the joiner's entry comes after another's",
      (via.WELCOME,), on=base(proposals=[add(GUS)]), fixed=True,
      welcome=alter("secrets", lambda entries: entries[::-1]))

# The GroupInfo, in a Welcome and alone
encoding, signed, valid = INFOS.encoding, INFOS.signed, INFOS.valid
signed("no-external-pub", rules.EXTERNAL_PUB, (), "there is no external_pub", (via.GROUP_INFO,),
       fixed=True, group_info=alter("extensions", shorten))
signed("external-pub-malformed", rules.KEY_VALID, 42, "external_pub lacks its last byte",
       (via.GROUP_INFO,), must("The joiner has to encrypt to this key.", "8.3"), fixed=True,
       every_suite=True, group_info=external_pub(alter("", shorten)))
signed("signature", rules.INFO_SIGNATURE, 91, "the signature has one bit flipped", via.INFOS,
       _VERIFY, every_suite=True, signed_group_info=alter("signature", flip))
encoding("signature-empty", rules.INFO_SIGNATURE, 91, "the signature is empty",
         (via.WELCOME, via.GROUP_INFO), _VERIFY, fixed=True,
         signed_group_info=put("signature", b""))
signed("unsigned-extension", rules.INFO_SIGNATURE, 91, "an extension is added after signing",
       (via.WELCOME, via.GROUP_INFO), _VERIFY, fixed=True,
       signed_group_info=append("extensions", ODD))
signed("wrong-signer", rules.INFO_SIGNATURE, 91, "another member is named as signer", via.INFOS,
       _VERIFY, group_info=put("signer", seat_of(BEN)))
signed("blank-signer", rules.INFO_SIGNER, 91, "the signer's leaf is blank", via.INFOS, _VERIFY,
       on=base(path=False), group_info=put("signer", seat_of(BLANK)))
signed("signer-outside-tree", rules.INFO_SIGNER, 91, "the signer is outside the tree",
       (via.WELCOME, via.GROUP_INFO), _VERIFY, on=base(path=False), fixed=True,
       group_info=put("signer", 99))
signed("context-version", rules.VERSION, (), "the GroupContext has version 2", via.INFOS,
       SENDER_ONLY._replace(section="8.1"), fixed=True, usable=False,
       next_context=put("version", 2))
signed("other-version", rules.VERSION, (), "the whole group is of version 2", via.INFOS, _VERSION,
       but={(via.NEW_MEMBER_INFO,): _VERSION}, fixed=True, next_context=put("version", 2),
       packet=alter("", starting(b"\0\2")))
_UNKNOWN = valid("unknown-extensions", rules.UNKNOWN_IGNORED, 114,
                 "there are unknown and GREASE extensions", via.INFOS, _IGNORE, fixed=True,
                 group_info=alter("extensions", lambda old: (Extension(GREASE, b""), *old, ODD)))
signed("extension-twice", rules.EXTENSION_UNIQUE, 4, "one extension type occurs twice", via.INFOS,
       SENDER_ONLY, on=_UNKNOWN, fixed=True, group_info=append("extensions", ODD, ODD))
signed("context-extension-twice", rules.EXTENSION_UNIQUE, 4, "a group extension occurs twice",
       (via.WELCOME, via.GROUP_INFO), SENDER_ONLY, fixed=True,
       on=base(group_extensions=lambda _: (required(),)),
       group_extensions=lambda _: (required(),) * 2)
valid("extensions-descending", rules.SYNTAX, (), "the group's extensions are in descending order",
      (*via.WELCOMES, via.GROUP_INFO), must("The RFC sets no order for extensions.", "13.4"),
      on=base(group_extensions=two_extensions), fixed=True,
      group_extensions=lambda forger: two_extensions(forger)[::-1])
signed("grease-extension", rules.GROUP_GREASE, 115, "the group has GREASE extensions", via.INFOS,
       _SUPPORT, fixed=True, next_context=append("extensions", *ALL_GREASE))
for name, rule, check, text, extension, grade in (
    ("unsupported-extension", rules.GROUP_EXTENSION, 97, "has", ODD, _SUPPORT),
    ("required-of-joiner", rules.LEAF_REQUIRED, 24, "requires", _REQUIRING_ODD, _REQUIRED),
):
    for group, twin in ((via.WELCOMES, _ONLY_MEMBERS_LIST), ((via.GROUP_INFO,), _ALL_LIST)):
        signed(name, rule, check, f"the group {text} an extension that only the joiner lacks",
               group, grade, on=twin, fixed=True, next_context=append("extensions", extension))
    signed(f"agreed-{name}", rule, check,
           f"the group {text} an extension that only the joiner lacks, as the ReInit said",
           (via.REINIT,), grade, on=_ONLY_MEMBERS_LIST, fixed=True, new_extensions=(extension,))
    signed(name.replace("joiner", "creator"), rule, check,
           f"the group {text} an extension that only its creator lacks",
           (via.BRANCH_CREATOR, via.REINIT_CREATOR), _OF_CREATOR, on=_OTHERS_LIST,
           new_extensions=(extension,))
signed("members-lack-extension", rules.GROUP_EXTENSION, 97, "no member supports a group extension",
       via.BARE_INFOS, _SUPPORT, fixed=True, next_context=append("extensions", ODD))
_REQUIRING = base(group_extensions=lambda _: (required(),))
signed("required-unmet", rules.LEAF_REQUIRED, (24, 101), "the members lack a required capability",
       via.INFOS, _REQUIRED,
       on=_REQUIRING, fixed=True,
       next_context=put("extensions.0", required(credential_types=(CredentialType.X509,))))

# The tree
encoding, signed = TREES.encoding, TREES.signed
signed("no-tree", rules.TREE_PRESENT, 99, "the tree is neither inside nor beside it",
       _WITH_TREE_FIELD, _STEPS, fixed=True, external_tree=True, encoded_tree=put("", b""))
signed("tree-hash", rules.TREE_HASH, 99, "the tree hash has one bit flipped", via.INFOS, _STEPS,
       next_context=alter("tree_hash", flip))
signed("tree-hash-empty", rules.TREE_HASH, 99, "the tree hash is empty",
       (via.WELCOME, via.GROUP_INFO), _STEPS, fixed=True, next_context=put("tree_hash", b""))
signed("tree-swapped", rules.TREE_HASH, 99, "the tree beside it has another member",
       _WITH_TREE_FIELD, _STEPS, on=_BESIDE,
       encoded_tree=_sent_nodes(in_list(leaf_of(BEN), put("", _stray_leaf))))
signed("tree-trailing-blanks", rules.TREE_LAST_NODE, 98, "the tree ends in two blank nodes",
       via.INFOS, _LAST_NODE, encoded_tree=_sent_nodes(append("", None, None)))
signed("tree-trailing-blank", rules.TREE_LAST_NODE, 98, "the tree ends in one blank node",
       (via.WELCOME, via.GROUP_INFO), _LAST_NODE, fixed=True,
       encoded_tree=_sent_nodes(append("", None)))
encoding("tree-no-nodes", rules.TREE_LAST_NODE, 98, "the tree has no nodes", via.INFOS, fixed=True,
         encoded_tree=put("", b"\0"))
# A client that takes a node of the wrong type may hash it as it is, or as a blank.
for name, place, stray in (("leaf-as-parent", parent_of(CAT), _stray_leaf),
                           ("parent-as-leaf", leaf_of(BLANK), _stray_parent)):
    text = f"there is a {name.replace('-as-', ' in place of a ')}"
    encoding(f"tree-{name}", rules.TREE_NODE_TYPE, (), text, via.INFOS, on=_WITH_BLANKS, fixed=True,
             applied_tree=node(place, put("", stray)))
    encoding(f"tree-{name}-unhashed", rules.TREE_NODE_TYPE, (), f"{text}, hashed as a blank",
             via.INFOS, on=_WITH_BLANKS, encoded_tree=_sent_nodes(in_list(place, put("", stray))))
signed("tree-ends-in-parent", rules.TREE_PARENT_HASH, 100, "the tree's last node is a parent",
       (via.WELCOME, via.GROUP_INFO), _STEPS, fixed=True,
       applied_tree=node(lambda _: 11, put("", _stray_parent)))
signed("tree-parent-changed", rules.TREE_PARENT_HASH, 100,
       "a parent's key is not the one that its child's parent hash covers", via.INFOS, _STEPS,
       on=_AFTER_CAT, applied_tree=node(parent_of(CAT), put("encryption_key", Forger.fresh_key)))
signed("tree-root-changed", rules.TREE_PARENT_HASH, 100,
       "the root's key is not the one that its child's parent hash covers", via.INFOS, _STEPS,
       on=_UNMERGED, applied_tree=node(root, put("encryption_key", Forger.fresh_key)))
signed("tree-sibling-changed", rules.TREE_PARENT_HASH, 100,
       "a leaf is not the one that its sibling's parent hash covers", via.FRESH_INFOS, _STEPS,
       on=base(history=[Commit(by=CAT)], path=False),
       applied_tree=node(leaf_of(DAN), put("", _stray_leaf)))
signed("tree-parent-orphan", rules.TREE_PARENT_HASH, 100,
       "a parent is filled though no member below it has committed", via.INFOS, _STEPS,
       applied_tree=node(parent_of(CAT), put("", _stray_parent)))
signed("tree-parent-hash-empty", rules.TREE_PARENT_HASH, 100,
       "a parent's only link is an empty parent hash", via.INFOS, _STEPS, on=_AFTER_CAT,
       history=[Commit(by=CAT).but(leaf_node=put("parent_hash", b""))])
signed("tree-signers-parent-hash", rules.TREE_PARENT_HASH, 100,
       "the signer's parent hash has one bit flipped", via.INFOS, _STEPS, on=_WITH_PATH,
       leaf_node=alter("parent_hash", flip))
signed("tree-unmerged-unlisted", rules.TREE_PARENT_HASH, 100, "the root omits an unmerged leaf",
       via.INFOS, _STEPS, on=_UNMERGED, applied_tree=node(root, put("unmerged_leaves", ())))
signed("tree-unmerged-blank", rules.UNMERGED_BELOW, 102, "an unmerged leaf is blank", via.INFOS,
       _STEPS, on=_WITH_PATH, but=_WELCOME_ONLY, fixed=True,
       path_parents=put(f"{ROOT}.unmerged_leaves", (BLANK,)))
# None lies outside the tree: a client that walks up from it can take all the machine's memory.
for name, side, who in (("elsewhere", "right", EVE), ("on-the-left", "left", BEN)):
    signed(f"tree-unmerged-{name}", rules.UNMERGED_BELOW, 102,
           f"an unmerged leaf is not below its parent, but to the {side}", via.INFOS, _STEPS,
           on=_AFTER_CAT, but=_WELCOME_ONLY, fixed=True,
           history=[_committed(CAT, 5, "unmerged_leaves", (who,))])
signed("tree-unmerged-skips", rules.UNMERGED_BETWEEN, 103,
       "the root lists an unmerged leaf that a node in between does not", via.INFOS, _STEPS,
       on=base(history=[Commit(), Commit(by=EVE)], path=False), but=_WELCOME_ONLY, fixed=True,
       history=[Commit(), _committed(EVE, ROOT, "unmerged_leaves", (BEN,))])
# A resumed group has no outsider to add, so only its joiner is unmerged.
signed("tree-unmerged-unsorted", rules.UNMERGED_SORTED, 104, "the unmerged leaves are reversed",
       via.FRESH_INFOS, SENDER_ONLY, on=_TWO_UNMERGED, fixed=True,
       applied_tree=node(root, alter("unmerged_leaves", lambda leaves: leaves[::-1])))
signed("tree-unmerged-repeated", rules.UNMERGED_SORTED, 104, "an unmerged leaf is listed twice",
       via.INFOS, SENDER_ONLY, on=_UNMERGED, fixed=True,
       applied_tree=node(root, alter("unmerged_leaves", lambda leaves: leaves * 2)))
signed("tree-parent-shared-key", rules.PARENT_KEY_UNIQUE, 105,
       "a parent with an unmerged leaf has a member's key", via.INFOS, _STEPS, on=_UNMERGED,
       but=_WELCOME_ONLY, history=[_committed(ANA, ROOT, "encryption_key", key_of(CAT))])
signed("tree-parents-share-key", rules.PARENT_KEY_UNIQUE, 105,
       "a parent with an unmerged leaf has another parent's key", via.INFOS, _STEPS, on=_UNMERGED,
       but=_WELCOME_ONLY, fixed=True,
       history=[Commit().but(path_parents=alter("", lambda nodes: {**nodes, ROOT: nodes[1]}))])

# Reinitialization and branching
for topic, route, usage in ((REINITS, via.REINIT, REINIT), (BRANCHES, via.BRANCH, BRANCH)):
    topic.signed("epoch", rules.RESUMED_EPOCH, 106, "the group is at epoch 2", (route,), _STEPS,
                 fixed=True, epoch=1)
    topic.signed("epoch-zero", rules.RESUMED_EPOCH, 106, "the group is at epoch 0", (route,),
                 _STEPS,
                 fixed=True, epoch=-1)
    topic.signed("two-psks", rules.WELCOME_ONE_RESUMPTION, 90, "there are two resumption PSKs",
                 (route,), _STEPS, fixed=True, resumption=[resumption(usage, back=1)] * 2)
    topic.signed("both-psks", rules.WELCOME_ONE_RESUMPTION, 90,
                 "there is a reinit and a branch PSK",
                 (route,), _STEPS, fixed=True,
                 resumption=[resumption(REINIT, back=1), resumption(BRANCH, back=1)])

signed, only = REINITS.signed, (via.REINIT,)
signed("no-psk", rules.REINIT_PSK, 107, "there is no PSK", only, fixed=True, resumption=[],
       grade=must("Section 12.4.2: a client MUST wait for a Welcome that meets 11.2.", "12.4.2"))
signed("earlier-psk", rules.REINIT_PSK, 107, "the PSK is of the epoch before", only, fixed=True,
       grade=must("Section 11.2: the PSK MUST name the epoch after the ReInit commit."),
       resumption=[resumption(REINIT, back=2)])
for usage in (BRANCH, ResumptionPSKUsage.APPLICATION):
    name = usage.name.lower()
    signed(f"{name}-psk", rules.REINIT_PSK, 107, f"the PSK has the usage {name}", only, fixed=True,
           grade=must("Section 11.2: the PSK MUST have the usage reinit."),
           resumption=[resumption(usage, back=1)])
signed("group-id", rules.REINIT_MATCH, 108, "the group has another ID than the ReInit's", only,
       _STEPS, fixed=True, group_name=b"other")
signed("extensions", rules.REINIT_MATCH, 108, "the group has an extension that the ReInit did not",
       only, _STEPS, fixed=True, next_context=put("extensions", (required(),)))
signed("extensions-dropped", rules.REINIT_MATCH, 108, "the group lacks the ReInit's extension",
       only,
       _STEPS, on=_REQUIRING, fixed=True, next_context=put("extensions", ()))
signed("extensions-changed", rules.REINIT_MATCH, 108, "the ReInit's extension has other contents",
       only, _STEPS, on=_REQUIRING, fixed=True,
       next_context=put("extensions", (required(credential_types=()),)))
signed("agreed-version", rules.VERSION, (), "the GroupContext has version 2, as the ReInit said",
       only, SENDER_ONLY._replace(section="8.1"), fixed=True, usable=False, version=2,
       next_context=put("version", 2))
signed("member-missing", rules.REINIT_MEMBERS, 109, "the group lacks a member", only, _STEPS,
       fixed=True, members=MEMBERS[:-1])
signed("member-replaced", rules.REINIT_MEMBERS, 109, "an outsider has a member's place", only,
       _STEPS, fixed=True, members=(*MEMBERS[:-1], FAY))
signed("member-missing", rules.REINIT_MEMBERS, 109, "a member's KeyPackage is missing",
       (via.REINIT_CREATOR,), _CREATOR, on=base(proposals=[add(BEN)]), proposals=[])

signed, only = BRANCHES.signed, (via.BRANCH,)
signed("no-psk", rules.BRANCH_PSK, (), "there is no PSK", only, fixed=True, resumption=[],
       grade=may("Without the PSK it is an ordinary Welcome."))
signed("reinit-psk", rules.BRANCH_PSK, 107, "a reinit PSK is from a group that had no ReInit", only,
       _STEPS._replace(section="12.4.3.1"), fixed=True, resumption=[resumption(REINIT, back=1)])
signed("suite", rules.BRANCH_SUITE, 110, "the group has another cipher suite", only, _STEPS,
       fixed=True, other_suite=True)
signed("old-context-suite", rules.INFO_SUITE, 93, "the GroupContext has the old group's suite, and "
       "the KeyPackage another", only, _STEPS, fixed=True, other_suite=True,
       next_context=put("cipher_suite", lambda forger: forger.epochs[0].state.context.cipher_suite))
signed("group-id", rules.GROUP_ID_NEW, 92, "the group has the ID of its parent", only, APPLICATION,
       fixed=True, group_name=b"group")
signed("stranger", rules.BRANCH_MEMBERS, 111, "a member is from outside the old group", only,
       must("Section 11.3: each leaf of a branch MUST match one of the old group."),
       on=base(members=(ANA, DAN)), fixed=True, members=(ANA, DAN, FAY))
signed("stranger", rules.BRANCH_MEMBERS, 111, "a KeyPackage is from outside the old group",
       (via.BRANCH_CREATOR,), _CREATOR, on=base(proposals=[add(BEN)]), proposals=[add(FAY)])
BRANCHES.valid("new-extensions", rules.BRANCH_SUITE, 110,
               "it has an extension that its parent lacks",
               only, may("Section 11.3 speaks of the same parameters, but checks only two."),
               fixed=True, next_context=put("extensions", (required(),)))
# fmt: on
