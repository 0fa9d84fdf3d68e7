"""Single proposals, and the lists of them that a commit may hold (sections 12.1 and 12.2)."""

from mls_driver.faults.catalogue.controls import (
    ADD,
    COMMIT,
    EXTENSIONS,
    EXTERNAL_COMMIT,
    NO_EXTENSIONS,
    PROPOSAL,
    REMOVE,
    UPDATE,
)
from mls_driver.faults.edits import (
    GREASE,
    UNKNOWN,
    alter,
    at,
    key_of,
    lengthen,
    put,
    shorten,
    signed_by,
)
from mls_driver.faults.entries import REINIT_COMMIT
from mls_driver.faults.fault import APPLICATION, SENDER_ONLY, encoding, signed, valid
from mls_driver.faults.forger import ANA, BEN, BLANK, CAT, FAY, GUS, Forger
from mls_driver.faults.items import (
    NEW_MEMBER_PROPOSAL,
    add,
    edited,
    extensions,
    external_init,
    psk,
    reinit,
    remove,
    required,
    resumption,
    sent,
    unknown_type,
    update,
)
from mls_driver.faults.recipes import Commit, ExternalCommit
from mls_driver.mls import rules
from mls_driver.mls.messages import Commit as CommitStruct
from mls_driver.mls.messages import ProposalOrRef
from mls_driver.mls.nodes import Extension
from mls_driver.mls.registry import (
    CredentialType,
    ExtensionType,
    ProposalOrRefType,
    ProposalType,
    ResumptionPSKUsage,
)
from mls_driver.mls.resumption import BRANCH, REINIT

PSK = Commit(proposals=[psk()])
RESUMPTION = Commit(proposals=[resumption(ResumptionPSKUsage.APPLICATION)])
REJOIN = ExternalCommit(by=CAT, proposals=[external_init, remove(CAT)])

_LIST = "Section 12.2: a commit with such a list MUST be rejected as invalid."
_SINGLE = "Section 12.1 calls the proposal invalid, and by section 12.2 its commit is rejected."
_SUPPORT = "Section 13.4 wants every member to support it, but has only adding and joining check."
_EXTERNAL = "Section 12.2 lists all that an external commit may hold."


def _with_dangling_reference(commit: CommitStruct, forger: Forger) -> CommitStruct:
    reference = ProposalOrRef(ProposalOrRefType.REFERENCE, reference=forger.suite.hash(b""))
    return commit.replace(proposals=(*commit.proposals, reference))


# fmt: off
FAULTS = [
    # Single proposals
    signed("remove-blank-leaf", rules.REMOVE_LEAF, (46, 52), "A member is removed a second time",
           Commit(history=[REMOVE], proposals=[remove(BEN)]), proposals=[remove(CAT)],
           reason=_SINGLE),
    signed("remove-past-last-member", rules.REMOVE_LEAF, (46, 52),
           "A Remove names a blank leaf past the last member", REMOVE, proposals=[remove(BLANK)],
           reason=_SINGLE),
    signed("remove-outside-tree", rules.REMOVE_LEAF, (46, 52),
           "A Remove names leaf 2^31, whose node index overflows", REMOVE,
           proposals=[remove(2**31)], reason=_SINGLE),
    signed("psk-unknown", rules.PSK_AVAILABLE, 74, "A commit uses a PSK that the client lacks",
           PSK, proposals=[psk(shared=False)]),
    signed("psk-before-joining", rules.PSK_AVAILABLE, 74,
           "A commit uses the resumption PSK of an epoch before the client joined",
           RESUMPTION, proposals=[resumption(ResumptionPSKUsage.APPLICATION, back=1)]),
    signed("psk-nonce-short", rules.PSK_NONCE, (49, 52), "A PSK's nonce lacks its last byte",
           PSK, proposals=[edited(psk(), alter("psk.psk_nonce", shorten))], reason=_SINGLE),
    signed("psk-nonce-long", rules.PSK_NONCE, (49, 52), "A PSK's nonce has one byte more",
           PSK, proposals=[edited(psk(), alter("psk.psk_nonce", lengthen))], reason=_SINGLE),
    signed("psk-usage-reinit", rules.PSK_REINIT, (47, 52), "An ordinary commit uses a reinit PSK",
           RESUMPTION, proposals=[resumption(REINIT)], reason=_SINGLE),
    signed("psk-usage-branch", rules.PSK_BRANCH, (48, 52), "An ordinary commit uses a branch PSK",
           RESUMPTION, proposals=[resumption(BRANCH)], reason=_SINGLE),
    signed("reinit-lower-version", rules.REINIT_VERSION, (50, 52), "A ReInit names version 0",
           REINIT_COMMIT, proposals=[sent(edited(reinit(), put("version", 0)))], reason=_SINGLE),
    signed("required-extension", rules.NEW_REQUIRED, (51, 52),
           "A commit requires an extension type that no member supports",
           EXTENSIONS, proposals=[extensions(required(extension_types=(UNKNOWN,)))],
           reason=_SINGLE),
    signed("required-proposal", rules.NEW_REQUIRED, (51, 52),
           "A commit requires a proposal type that no member supports",
           EXTENSIONS, proposals=[extensions(required(proposal_types=(UNKNOWN,)))], reason=_SINGLE),
    signed("required-credential", rules.NEW_REQUIRED, (51, 52),
           "A commit requires X.509, which some members do not support", EXTENSIONS,
           proposals=[extensions(required(credential_types=(CredentialType.X509,)))],
           reason=_SINGLE),
    valid("required-defaults", rules.NEW_REQUIRED, 51,
          "A commit requires default types, which no leaf lists", EXTENSIONS, section="11.1",
          proposals=[extensions(required(extension_types=(ExtensionType.RATCHET_TREE,),
                                         proposal_types=(ProposalType.ADD,)))],
          may="Section 11.1 takes default types as supported, and section 7.3 wants each listed."),
    signed("extensions-unsupported", rules.GROUP_EXTENSION, 115,
           "A commit sets a group extension that no member supports",
           NO_EXTENSIONS, proposals=[extensions(Extension(UNKNOWN, b""))], may=_SUPPORT),
    signed("extensions-grease", rules.GROUP_GREASE, 115, "A commit sets a GREASE group extension",
           NO_EXTENSIONS, proposals=[extensions(Extension(GREASE, b""))], may=_SUPPORT),
    signed("extensions-type-twice", rules.EXTENSION_UNIQUE, 4,
           "A commit sets one group extension twice",
           EXTENSIONS, proposals=[extensions(required(), required())], may=SENDER_ONLY),
    encoding("proposal-unknown-type", rules.PROPOSAL_TYPE, (62, 115),
             "A commit holds a proposal of a type that no member supports",
             COMMIT, proposals=[unknown_type], section="12.2", reason=_LIST),
    signed("proposal-dangling-reference", rules.REFERENCE, 65,
           "A commit refers to a proposal that does not exist, and does not apply it",
           PROPOSAL, content=at("commit", _with_dangling_reference),
           may="The RFC implies that every reference resolves, but has no such step."),

    # A member's list
    signed("committer-update", rules.COMMITTER_UPDATE, 53, "A commit refers to its sender's Update",
           UPDATE, proposals=[sent(update(ANA), ANA)], reason=_LIST),
    signed("committer-update-by-value", rules.COMMITTER_UPDATE, 53,
           "A commit holds an Update by value", UPDATE, proposals=[update(ANA)], reason=_LIST),
    signed("committer-removed", rules.COMMITTER_REMOVE, 54, "A commit removes its own sender",
           REMOVE, proposals=[remove(ANA)], reason=_LIST),
    signed("remove-twice", rules.LEAF_ONCE, 55, "A commit removes one leaf twice",
           REMOVE, proposals=[remove(CAT), remove(CAT)], reason=_LIST),
    signed("update-twice", rules.LEAF_ONCE, 55, "A commit has two Updates of one leaf",
           UPDATE, proposals=[sent(update()), sent(update())], reason=_LIST),
    signed("update-and-remove", rules.LEAF_ONCE, 55, "A commit updates a leaf and removes it",
           Commit(proposals=[sent(update()), remove(CAT)]),
           proposals=[sent(update()), remove(BEN)], reason=_LIST),
    signed("add-twice", rules.ADD_TWICE, (35, 56), "A commit adds one signature key twice",
           Commit(proposals=[add(FAY), add(GUS)]), proposals=[add(FAY), add(FAY)], reason=_LIST),
    signed("add-member", rules.ADD_MEMBER, (35, 57), "A commit adds a member's signature key",
           ADD, proposals=[add(CAT)], reason=_LIST),
    valid("add-removed-member", rules.ADD_MEMBER, 57,
          "A commit removes a member and adds it again", ADD, proposals=[add(CAT), remove(CAT)],
          may="Section 12.2 allows it, and section 7.3 compares a new key with every member's."),
    signed("psk-twice", rules.PSK_TWICE, 58, "A commit names one PreSharedKeyID twice",
           Commit(proposals=[psk(), psk(b"second")]), proposals=[psk(), psk()], reason=_LIST),
    signed("extensions-twice", rules.EXTENSIONS_TWICE, 59,
           "A commit has two GroupContextExtensions", EXTENSIONS,
           proposals=[extensions(required()), extensions(required())], reason=_LIST),
    signed("reinit-with-add", rules.REINIT_ALONE, 60, "A commit has a ReInit and an Add",
           REINIT_COMMIT, proposals=[sent(reinit()), add()], reason=_LIST),
    signed("member-external-init", rules.MEMBER_EXTERNAL_INIT, 61,
           "A member commits an ExternalInit", COMMIT, proposals=[external_init], reason=_LIST),
    valid("proposal-left-out", rules.REFERENCE, (), "A commit leaves out a proposal that was sent",
          PROPOSAL, unused=[sent(remove(CAT), CAT)],
          should="Section 12.4: receivers SHOULD NOT insist that every proposal is committed."),

    # An external joiner's list
    signed("external-commit-no-init", rules.EXTERNAL_INIT_ONCE, 66,
           "An external commit has no ExternalInit", EXTERNAL_COMMIT, proposals=[],
           reason=_EXTERNAL),
    signed("external-commit-two-inits", rules.EXTERNAL_INIT_ONCE, 66,
           "An external commit has its ExternalInit twice", EXTERNAL_COMMIT,
           proposals=[external_init], content=alter("commit.proposals", lambda one: one * 2),
           reason=_EXTERNAL),
    signed("external-commit-kem-output", rules.EXTERNAL_INIT_KEY, (),
           "An ExternalInit's KEM output lacks its last byte", EXTERNAL_COMMIT,
           proposals=[edited(external_init, alter("kem_output", shorten))], every_suite=True),
    signed("external-commit-two-removes", rules.EXTERNAL_REMOVE_ONCE, 67,
           "An external joiner removes its old leaf and another",
           REJOIN, proposals=[external_init, remove(CAT), remove(BEN)], reason=_EXTERNAL),
    signed("external-commit-removes-other", rules.EXTERNAL_REMOVE_SELF, 68,
           "An external joiner removes someone else", REJOIN, by=FAY, may=APPLICATION),
    signed("external-commit-same-key", rules.PATH_LEAF_KEY, (34, 68),
           "An external joiner keeps the encryption key of the leaf that it removes",
           REJOIN, leaf_node=put("encryption_key", key_of(CAT)), section="12.2",
           reason="Section 12.2: the new leaf MUST meet the criteria of an Update of the old one."),
    signed("external-commit-add", rules.EXTERNAL_PROPOSALS, 69, "An external commit has an Add",
           EXTERNAL_COMMIT, proposals=[external_init, add(GUS)], reason=_EXTERNAL),
    signed("external-commit-extensions", rules.EXTERNAL_PROPOSALS, 69,
           "An external commit has a GroupContextExtensions",
           EXTERNAL_COMMIT, proposals=[external_init, extensions(required())], reason=_EXTERNAL),
    valid("external-commit-psk", rules.EXTERNAL_PROPOSALS, 69,
          "An external commit has a PSK in front of its ExternalInit",
          EXTERNAL_COMMIT, proposals=[psk(), external_init], reason=_EXTERNAL),
    signed("external-commit-no-path", rules.EXTERNAL_PATH, 70, "An external commit has no path",
           EXTERNAL_COMMIT, use_path=put("", False)),
    signed("external-commit-reference", rules.EXTERNAL_BY_VALUE, 71,
           "An external commit refers to a member's proposal",
           ExternalCommit(proposals=[external_init, psk()]), proposals=[external_init, sent(psk())],
           may=SENDER_ONLY),
    signed("external-commit-signature", rules.SIGNATURE, (15, 72),
           "An external commit is not signed by the key in its path",
           EXTERNAL_COMMIT, signed_content=signed_by(GUS), section="12.4.3.2"),
    signed("external-commit-sender-type", rules.NEW_MEMBER_ADD, (20, 73),
           "An external commit has the sender type new_member_proposal",
           EXTERNAL_COMMIT, sender=NEW_MEMBER_PROPOSAL),
]
# fmt: on
