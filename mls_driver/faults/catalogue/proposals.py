"""Single proposals, and the lists of them that a commit may hold (sections 12.1 and 12.2)."""

from mls_driver.faults.catalogue import routes as via
from mls_driver.faults.edits import (
    ALL_GREASE,
    GREASE,
    UNKNOWN,
    alter,
    at,
    key_of,
    lengthen,
    put,
    shorten,
    signing_as,
    unlisting,
)
from mls_driver.faults.fault import (
    APPLICATION,
    SENDER_ONLY,
    Topic,
    base,
    may,
    must,
    should,
)
from mls_driver.faults.forger import ANA, BEN, BLANK, CAT, CLIENT, EVE, FAY, GUS, HAL, Forger
from mls_driver.faults.items import (
    add,
    add_usual,
    edited,
    extensions,
    external_init,
    external_senders,
    psk,
    reinit,
    remove,
    require_optional,
    required,
    requiring_optional,
    resumption,
    sent,
    signer,
    unknown_type,
    update,
)
from mls_driver.faults.recipes import Commit
from mls_driver.mls import rules
from mls_driver.mls.messages import Commit as CommitStruct
from mls_driver.mls.messages import (
    ExternalInit,
    Proposal,
    ProposalOrRef,
    Remove,
)
from mls_driver.mls.nodes import Extension
from mls_driver.mls.registry import (
    CredentialType,
    ExtensionType,
    ProposalOrRefType,
    ProposalType,
    ResumptionPSKUsage,
)
from mls_driver.mls.resumption import BRANCH, REINIT
from mls_driver.verdict.obligation import Ability, Demand

_LIST = must("Section 12.2: a commit with such a list MUST be rejected as invalid.")
_SINGLE = must("Section 12.1 calls the proposal invalid, and by 12.2 its commit is rejected.")
_NONCE = _SINGLE._replace(section="12.1.4")
_SUPPORT = must("Sections 13.4 and 13.5: every member MUST support it, or the message is rejected.")
_LATER = may("A client may leave this check until it gets the new group's Welcome.")
_IMPLIED = may("The RFC implies that every reference resolves, but has no such step.")
_EXTERNAL = must("Section 12.2 lists all that an external commit may hold.")
_NEW_EXTENSIONS = must("Section 12.3: the new extensions MUST be used for the other proposals.")

_IF_COMMITTED = {(via.TO_COMMIT,): should("Section 12.4: a committer SHOULD include them all.")}
# An Add that only the rest of the commit makes valid
_IF_KEPT = _IF_COMMITTED | {
    (via.BY_REFERENCE,): should("Section 10.1 has an Add checked on receipt, when it is invalid.")
}

_CURRENT_PSK = resumption(ResumptionPSKUsage.APPLICATION)
_REMOVE, _ADD = base(proposals=[remove(CAT)]), base(proposals=[add()])
_UPDATE, _PSK = base(proposals=[sent(update())]), base(proposals=[psk()])
_RESUMPTION = base(proposals=[_CURRENT_PSK], demands=[Demand(Ability.OLD_RESUMPTION_PSK, (0,))])
_NO_EXTENSIONS = base(proposals=[extensions()])
_TWO_REMOVES = base(proposals=[remove(CAT), remove(EVE)])
_TWO_ADDS = base(proposals=[add_usual(FAY), add(GUS)])
_NOTHING = base(proposals=[])
_RESYNC = base(by=CAT, proposals=[remove(CAT)], demands=[Demand(Ability.RESYNC)])

_RECEIVED = (via.BY_VALUE, via.BY_REFERENCE, via.BY_SIGNER)
_TO_COMMIT = (via.TO_COMMIT, via.TO_COMMIT_SIGNERS)
_ANY = (*via.LISTS, *via.REQUESTS)
_PSK_LISTS = (*via.LISTS, via.BY_JOINER)
_AS_SENT = (via.BY_VALUE, via.TO_COMMIT)  # for a list whose proposals are `sent` already


def _with_dangling_reference(commit: CommitStruct, forger: Forger) -> CommitStruct:
    reference = ProposalOrRef(ProposalOrRefType.REFERENCE, reference=forger.suite.hash(b""))
    return commit.replace(proposals=(*commit.proposals, reference))


def _another_init(forger: Forger) -> ExternalInit:
    """One whose secret the joiner does not use."""
    return ExternalInit(forger.suite.kem.encap(forger.fresh_key(), forger.random("init"))[1])


def _set_signer(forger: Forger) -> Proposal:
    return extensions(external_senders(signer(forger)))(forger)


def _with_old_init_secret(forger: Forger) -> Proposal:
    proposal = external_init(forger)
    forger.init_secret = b""
    return proposal


_WITH_SIGNER = base(proposals=[_set_signer])
_STATELESS = (rules.PSK_NONCE, rules.PSK_REINIT, rules.PSK_BRANCH, rules.PSK_TWICE)
TOPIC = Topic("proposal", (*_STATELESS, rules.EXTENSIONS_TWICE, rules.MEMBER_EXTERNAL_INIT))
encoding, signed, valid = TOPIC.encoding, TOPIC.signed, TOPIC.valid

# fmt: off

# Removes
signed("remove-blank-leaf", rules.REMOVE_LEAF, (46, 52), "a member is removed a second time",
       via.LISTS, _SINGLE, proposals=[remove(CAT)],
       on=base(history=[Commit(proposals=[remove(CAT)])], proposals=[remove(EVE)]))
signed("remove-past-last-member", rules.REMOVE_LEAF, (46, 52),
       "a Remove names a leaf that has always been blank", (*via.LISTS, via.WITH_REMOVAL), _SINGLE,
       on=_REMOVE,
       proposals=[remove(BLANK)])
for name, index in (("remove-outside-tree", 2**31), ("remove-next-to-tree", 8)):
    signed(name, rules.REMOVE_LEAF, (46, 52), f"a Remove names leaf {index}, outside the tree",
           via.FROM_MEMBERS, _SINGLE, on=_REMOVE, fixed=True,
           proposals=[lambda _, index=index: Remove(index)])

# PSKs
signed("psk-unknown", rules.PSK_AVAILABLE, 74, "the client lacks a PSK",
       (*_PSK_LISTS, *via.REQUESTS), on=_PSK, proposals=[psk(shared=False)])
signed("psk-before-joining", rules.PSK_AVAILABLE, 74,
       "a resumption PSK is of an epoch before the client joined", (*via.FROM_MEMBERS, via.ASKED),
       on=_RESUMPTION, fixed=True, proposals=[resumption(ResumptionPSKUsage.APPLICATION, back=1)])
signed("psk-future-epoch", rules.PSK_AVAILABLE, 74, "a resumption PSK is of the next epoch",
       (*via.FROM_MEMBERS, via.ASKED), on=_RESUMPTION, fixed=True,
       proposals=[edited(_CURRENT_PSK, alter("psk.psk_epoch", lambda epoch: epoch + 1))])
signed("psk-other-group", rules.PSK_AVAILABLE, 74,
       "a resumption PSK names an unknown group, and has the secret of this one", via.FROM_MEMBERS,
       on=_RESUMPTION, fixed=True,
       proposals=[edited(_CURRENT_PSK, put("psk.psk_group_id", b"other"))])
signed("psk-nonce-short", rules.PSK_NONCE, (49, 52), "a PSK's nonce lacks its last byte",
       (*_PSK_LISTS, via.WITH_REMOVAL), _NONCE, on=_PSK,
       proposals=[edited(psk(), alter("psk.psk_nonce", shorten))])
signed("psk-nonce-long", rules.PSK_NONCE, (49, 52), "a PSK's nonce has one byte more",
       via.FROM_MEMBERS, _NONCE, on=_PSK, fixed=True,
       proposals=[edited(psk(), alter("psk.psk_nonce", lengthen))])
signed("psk-nonce-empty", rules.PSK_NONCE, (49, 52), "a resumption PSK's nonce is empty",
       via.FROM_MEMBERS, _NONCE, on=_RESUMPTION, fixed=True,
       proposals=[edited(_CURRENT_PSK, put("psk.psk_nonce", b""))])
signed("psk-usage-reinit", rules.PSK_REINIT, (47, 52), "a PSK has the usage reinit", via.LISTS,
       _SINGLE, on=_RESUMPTION, proposals=[resumption(REINIT)])
signed("psk-usage-branch", rules.PSK_BRANCH, (48, 52), "a PSK has the usage branch", _PSK_LISTS,
       _SINGLE, on=_RESUMPTION, proposals=[resumption(BRANCH)])
signed("psk-twice", rules.PSK_TWICE, 58, "one PreSharedKeyID occurs twice",
       (via.BY_VALUE, via.BY_JOINER), _LIST, on=base(proposals=[psk(), psk(b"second")]),
       but={(via.BY_JOINER,): may("Section 12.2 has this rule only for a member's commit.")},
       proposals=[psk(), psk()])
signed("psk-from-two", rules.PSK_TWICE, 58, "two members propose one PreSharedKeyID", _AS_SENT,
       _LIST, on=base(proposals=[sent(psk()), sent(psk(b"second"), EVE)]),
       proposals=[sent(psk()), sent(psk(), EVE)])

# ReInits
signed("lower-version", rules.REINIT_VERSION, (50, 52), "it names version 0", via.REINITS, _SINGLE,
       ids={via.REINIT_PROPOSAL: "reinit-lower-version"}, item=edited(reinit(), put("version", 0)))
signed("reinit-extension-twice", rules.EXTENSION_UNIQUE, 4, "it has one extension twice",
       via.REINITS[:2], SENDER_ONLY, on=base(item=reinit(required())),
       item=reinit(required(), required()))
signed("reinit-grease", rules.GROUP_GREASE, 115, "it has a GREASE extension", via.REINITS[:2],
       _LATER, item=reinit(Extension(GREASE, b"")))
for name, listed in (("with-add", [sent(reinit()), add()]), ("after-psk", [psk(), sent(reinit())]),
                     ("twice", [sent(reinit()), sent(reinit(), EVE)])):
    signed(f"reinit-{name}", rules.REINIT_ALONE, 60, "a ReInit is not the only proposal", _AS_SENT,
           _LIST, on=base(proposals=[sent(reinit())]), fixed=True, proposals=listed)

# Group extensions
WITH_REQUIRED = valid("required-basic", rules.NEW_REQUIRED, 51,
                      "the group is to require the basic credential type", (via.BY_VALUE,),
                      on=_NO_EXTENSIONS, fixed=True, proposals=[extensions(required())])
for kind, types, what in (("extension", (UNKNOWN,), "an extension type that no member supports"),
                          ("proposal", (UNKNOWN,), "a proposal type that no member supports"),
                          ("credential", (CredentialType.X509,),
                           "X.509, which some do not support")):
    signed(f"required-{kind}", rules.NEW_REQUIRED, (51, 52), f"the group is to require {what}",
           _ANY, _SINGLE, on=WITH_REQUIRED, fixed=kind != "extension",
           proposals=[extensions(required(**{f"{kind}_types": types}))])
valid("required-defaults", rules.NEW_REQUIRED, 51, "the group is to require default types",
      (via.BY_VALUE,),
      must("Section 11.1 takes them as supported, and 7.2 forbids a leaf to list them.", "11.1"),
      on=WITH_REQUIRED, fixed=True,
      proposals=[extensions(required(extension_types=(ExtensionType.RATCHET_TREE,),
                                     proposal_types=(ProposalType.ADD,)))])
_BEN_UNLISTS = [Commit(proposals=[sent(update(leaf_node=unlisting))])]
signed("required-of-one", rules.NEW_REQUIRED, (51, 52), "one member lacks a new requirement", _ANY,
       _SINGLE, on=base(optional=True, proposals=[require_optional]), history=_BEN_UNLISTS)
valid("required-of-removed", rules.NEW_REQUIRED, 51,
      "only a removed member lacks a new requirement",
      via.FROM_MEMBERS, must("Section 12.1.7 excludes the members that the commit removes."),
      on=base(optional=True, proposals=[require_optional, remove(BEN)]), fixed=True,
      but=_IF_COMMITTED, history=_BEN_UNLISTS)
for name, step in (("required-of-added", 1), ("required-after-add", -1)):
    signed(name, rules.NEW_REQUIRED, (51, 64),
           "an added leaf lacks a requirement of the same commit",
           (*via.FROM_MEMBERS, via.ASKED), _NEW_EXTENSIONS, fixed=True,
           on=base(optional=True, proposals=[require_optional, add()][::step]),
           proposals=[require_optional, add(leaf_node=unlisting)][::step])
signed("required-of-updated", rules.NEW_REQUIRED, (51, 64),
       "an Update drops a requirement of the same commit", _AS_SENT, _NEW_EXTENSIONS, fixed=True,
       on=base(optional=True, proposals=[require_optional, sent(update())]),
       proposals=[require_optional, sent(update(leaf_node=unlisting))])
signed("required-of-committer", rules.NEW_REQUIRED, (51, 64),
       "the path drops a requirement of the same commit", (via.BY_VALUE,), _NEW_EXTENSIONS,
       on=base(optional=True, proposals=[require_optional]), fixed=True, leaf_node=unlisting)
valid("required-lifted", rules.LEAF_REQUIRED, 64,
      "an added leaf lacks a requirement that is lifted",
      via.FROM_MEMBERS, _NEW_EXTENSIONS._replace(section="12.3"), fixed=True,
      on=base(optional=True, group_extensions=requiring_optional, proposals=[extensions(), add()]),
      but=_IF_KEPT, proposals=[extensions(), add(leaf_node=unlisting)])
signed("extensions-unsupported", rules.GROUP_EXTENSION, 115, "no member supports a new extension",
       (*via.FROM_MEMBERS, via.ASKED), _SUPPORT, on=_NO_EXTENSIONS, fixed=True,
       proposals=[extensions(Extension(UNKNOWN, b""))])
_SETTING = (*via.FROM_MEMBERS, via.ASKED, via.ASKED_TO_PROPOSE, via.ASKED_AS_SIGNER)
signed("extensions-grease", rules.GROUP_GREASE, 115, "the new group extensions are GREASE",
       _SETTING, _SUPPORT, on=_NO_EXTENSIONS, fixed=True, proposals=[extensions(*ALL_GREASE)])
signed("extensions-type-twice", rules.EXTENSION_UNIQUE, 4, "one group extension is set twice",
       _SETTING, SENDER_ONLY, on=WITH_REQUIRED, fixed=True,
       proposals=[extensions(required(), required())])
signed("extensions-twice", rules.EXTENSIONS_TWICE, 59,
       "there are two identical copies of a GroupContextExtensions", (via.BY_VALUE, via.ASKED),
       _LIST, on=_NO_EXTENSIONS, proposals=[extensions(), extensions()])
signed("extensions-two-distinct", rules.EXTENSIONS_TWICE, 59,
       "there are two GroupContextExtensions that differ", _ANY, _LIST, on=_WITH_SIGNER,
       proposals=[extensions(), _set_signer])

# A member's list
encoding("proposal-unknown-type", rules.PROPOSAL_TYPE, (62, 115),
         "a proposal has a type that no member supports", via.FROM_MEMBERS,
         _LIST._replace(section="12.2"), on=_ADD, fixed=True, proposals=[unknown_type])
signed("proposal-dangling-reference", rules.REFERENCE, 65,
       "a reference names no proposal, and none is applied for it", (via.BY_VALUE,), _IMPLIED,
       on=base(proposals=[sent(add())]), fixed=True, content=at("commit", _with_dangling_reference))
signed("dangling-reference", rules.REFERENCE, 65, "a further reference names no proposal",
       (via.REINIT_COMMIT,), _IMPLIED, content=at("commit", _with_dangling_reference))
valid("proposal-left-out", rules.REFERENCE, (), "a proposal that was sent is left out",
      (via.BY_VALUE,), should("Section 12.4: receivers SHOULD NOT insist on every proposal."),
      on=base(proposals=[sent(add())]), fixed=True, unused=[sent(remove(CAT), CAT)])
for kind, two in (("adds", (add(), add(GUS))), ("psks", (psk(), psk(b"second")))):
    valid(f"{kind}-arrive-reversed", rules.REFERENCE, 65,
          "two proposals of one type arrive in the other order than it lists them", (via.BY_VALUE,),
          must("Section 12.3 applies them in the order of the commit's list.", "12.3"), fixed=True,
          on=base(proposals=[sent(two[0]), sent(two[1], EVE)]), reverse=True)
signed("committer-update", rules.COMMITTER_UPDATE, 53, "a reference names the sender's own Update",
       (via.BY_VALUE,), _LIST, on=_UPDATE, proposals=[sent(update(ANA), ANA)])
signed("committer-update-by-value", rules.COMMITTER_UPDATE, 53, "there is an Update by value",
       (via.BY_VALUE,), _LIST, on=_UPDATE, proposals=[update(ANA)])
for routes, who in (((*_RECEIVED, via.WITH_REMOVAL), ANA), ((*_TO_COMMIT, *via.REQUESTS), CLIENT)):
    signed("committer-removed", rules.COMMITTER_REMOVE, 54, "the committer is removed", routes,
           _LIST, on=_REMOVE, proposals=[remove(who)])
signed("remove-twice", rules.LEAF_ONCE, 55, "there are two identical copies of a Remove",
       (via.BY_VALUE, via.BY_REFERENCE, via.WITH_REMOVAL, via.ASKED), _LIST, on=_TWO_REMOVES,
       proposals=[remove(CAT), remove(CAT)])
signed("remove-from-two", rules.LEAF_ONCE, 55, "two members each propose to remove one leaf",
       _AS_SENT, _LIST, on=base(proposals=[sent(remove(CAT)), sent(remove(EVE), EVE)]),
       proposals=[sent(remove(CAT)), sent(remove(CAT), EVE)])
signed("remove-both-ways", rules.LEAF_ONCE, 55, "one leaf is removed by reference and by value",
       (via.BY_VALUE,), _LIST, on=base(proposals=[sent(remove(CAT)), remove(EVE)]),
       proposals=[sent(remove(CAT)), remove(CAT)])
signed("update-twice", rules.LEAF_ONCE, 55, "one leaf has two Updates", _AS_SENT, _LIST,
       on=base(proposals=[sent(update()), sent(update(CAT), CAT)]),
       proposals=[sent(update()), sent(update())])
for name, step in (("update-and-remove", 1), ("remove-and-update", -1)):
    signed(name, rules.LEAF_ONCE, 55, "one leaf is both updated and removed", via.FROM_MEMBERS,
           _LIST, on=base(proposals=[sent(update()), remove(CAT)][::step]),
           proposals=[sent(update()), remove(BEN)][::step])
signed("add-twice", rules.ADD_TWICE, (35, 56), "one client is added twice", _ANY, _LIST,
       on=_TWO_ADDS, proposals=[add_usual(FAY), add(FAY)])
signed("add-copies", rules.ADD_TWICE, (35, 56), "one KeyPackage is added twice",
       (via.BY_VALUE, via.ASKED), _LIST, on=_TWO_ADDS, proposals=[add_usual(FAY)] * 2)
signed("adds-share-signature-key", rules.ADD_TWICE, (35, 56), "two added leaves share a signature "
       "key", (*via.FROM_MEMBERS, via.ASKED), _LIST, on=_TWO_ADDS,
       proposals=[add_usual(FAY), add(GUS, signature_key=signing_as(FAY))])
signed("add-member-that-updates", rules.ADD_MEMBER, 57,
       "a member is added again with the signature key that its Update gives up", _AS_SENT,
       APPLICATION, on=base(proposals=[sent(update()), add()]), fixed=True,
       proposals=[sent(update(signature_key=signing_as(HAL))), add(BEN)])
_FAYS_KEY = put("encryption_key", key_of(FAY))
signed("adds-share-key", rules.LEAF_KEY_UNIQUE, (36, 63),
       "two added leaves share an encryption key",
       (*via.FROM_MEMBERS, via.ASKED), _LIST, on=_TWO_ADDS,
       proposals=[add_usual(FAY), add(GUS, leaf_node=_FAYS_KEY)])
signed("add-and-update-share-key", rules.LEAF_KEY_UNIQUE, (36, 63),
       "an added leaf and an Update share an encryption key", _AS_SENT, _LIST,
       on=base(proposals=[add_usual(FAY), sent(update())]),
       proposals=[add_usual(FAY), sent(update(leaf_node=_FAYS_KEY))])
signed("updates-share-key", rules.LEAF_KEY_UNIQUE, (36, 63), "two Updates share an encryption key",
       _AS_SENT, _LIST,
       on=base(proposals=[sent(update(leaf_node=_FAYS_KEY)), sent(update(CAT), CAT)]),
       proposals=[sent(update(leaf_node=_FAYS_KEY)), sent(update(CAT, leaf_node=_FAYS_KEY), CAT)])
for name, step in (("add-removed-member", 1), ("remove-and-add-member", -1)):
    valid(name, rules.ADD_MEMBER, 57, "a member is removed and added again", via.FROM_MEMBERS,
          must("Section 12.2 allows an Add of a member that the same list removes."), fixed=True,
          on=base(proposals=[add(), remove(CAT)][::step]),
          but=_IF_KEPT, proposals=[add(CAT), remove(CAT)][::step])
signed("member-external-init", rules.MEMBER_EXTERNAL_INIT, 61, "a member has an ExternalInit",
       via.FROM_MEMBERS, _LIST, on=_ADD, proposals=[external_init])

# An external joiner's list, whose ExternalInit comes first
_JOINER, _WHOLE = (via.BY_JOINER,), (via.EXTERNAL_COMMIT,)
signed("no-init", rules.EXTERNAL_INIT_ONCE, 66, "there is no ExternalInit", _WHOLE, _EXTERNAL,
       proposals=[])
signed("two-inits", rules.EXTERNAL_INIT_ONCE, 66, "there are two copies of the ExternalInit",
       _WHOLE, _EXTERNAL, fixed=True, content=alter("commit.proposals", lambda one: one * 2))
for name, step in (("unused-init-first", 1), ("unused-init-last", -1)):
    signed(name, rules.EXTERNAL_INIT_ONCE, 66, "there is a second ExternalInit, which is not used",
           _WHOLE, _EXTERNAL, fixed=True, proposals=[_another_init, external_init][::step])
signed("kem-output", rules.EXTERNAL_INIT_KEY, (), "the ExternalInit lacks its last byte", _WHOLE,
       fixed=True, every_suite=True,
       proposals=[edited(external_init, alter("kem_output", shorten))])
signed("old-init-secret", rules.CONFIRMATION_TAG, 84, "the joiner uses the old epoch's init secret",
       _WHOLE, must("", "8.3"), fixed=True, proposals=[_with_old_init_secret])
for name, removed in (("two-removes", (CAT, BEN)), ("two-removes-ascending", (CAT, EVE)),
                      ("two-removes-own-last", (BEN, CAT)), ("own-remove-twice", (CAT, CAT))):
    signed(name, rules.EXTERNAL_REMOVE_ONCE, 67, "the joiner's own Remove is not the only one",
           _JOINER, _EXTERNAL, on=_RESYNC, fixed=name != "two-removes",
           proposals=[remove(who) for who in removed])
signed("removes-other", rules.EXTERNAL_REMOVE_SELF, 68, "the joiner removes someone else", _JOINER,
       APPLICATION, on=_RESYNC, fixed=True, by=FAY)
signed("removes-blank", rules.REMOVE_LEAF, 46, "the joiner removes a blank leaf", _JOINER, _SINGLE,
       on=_NOTHING, proposals=[remove(BLANK)])
signed("same-key", rules.PATH_LEAF_KEY, (34, 68), "the joiner keeps the key of its old leaf",
       _JOINER,
       must("Section 12.2: the new leaf MUST meet the criteria of an Update of the old one.",
            "12.2"),
       on=_RESYNC, leaf_node=put("encryption_key", key_of(CAT)))
signed("stays-too", rules.SIGNATURE_KEY_UNIQUE, 35, "a member joins and leaves its old leaf there",
       _JOINER, on=_NOTHING, by=CAT)
for kind, item in (("add", add(GUS)), ("extensions", extensions()),
                   ("update", update(ANA)), ("reinit", reinit())):
    signed(kind, rules.EXTERNAL_PROPOSALS, 69, f"there is a proposal of the type {kind}", _JOINER,
           _EXTERNAL, on=_NOTHING, fixed=True, proposals=[item])
valid("psk", rules.EXTERNAL_PROPOSALS, 69, "a PSK stands in front of the ExternalInit", _WHOLE,
      _EXTERNAL, on=base(proposals=[external_init, psk()]), fixed=True,
      proposals=[psk(), external_init])
signed("reference", rules.EXTERNAL_BY_VALUE, 71, "a reference names a member's proposal", _JOINER,
       must("Section 12.4.3.2 has this among the requirements that every external commit meets."),
       on=_PSK, fixed=True, proposals=[sent(psk())])
# fmt: on
