"""Delivery, tags, signatures, encryption and senders (sections 6, 9 and 12.1.8)."""

from collections.abc import Iterator

from mls_driver.faults import items
from mls_driver.faults.catalogue.controls import (
    COMMIT,
    MESSAGE,
    PRIVATE_COMMIT,
    PROPOSAL,
    PUBLIC_COMMIT,
    REMOVE,
    WELCOME,
)
from mls_driver.faults.edits import alter, flip, lengthen, put, shorten, signed_by
from mls_driver.faults.fault import (
    APPLICATION,
    SENDER_ONLY,
    Fault,
    delivery,
    encoding,
    signed,
    valid,
)
from mls_driver.faults.forger import ANA, BEN, BLANK, CAT, EVE, FAY, PRIVATE, PUBLIC, Forger
from mls_driver.faults.items import (
    EXTERNAL,
    NEW_MEMBER_COMMIT,
    NEW_MEMBER_PROPOSAL,
    SIGNER,
    add,
    made_in,
    remove,
    sent,
)
from mls_driver.faults.recipes import Commit, Recipe, last_epoch, next_epoch, other_group
from mls_driver.mls import framing, rules
from mls_driver.mls.messages import wrap

_NO_GROUP_ID_STEP = "The RFC has no step that compares the group ID: applications route by it."
_INTERFACE = "The RFC does not say how a message of another kind is turned away."
_TAG = "Section 6.2: the application MUST check membership_tag."

LATER_COMMIT = COMMIT.but(history=[COMMIT])
LATER_PROPOSAL = PROPOSAL.but(history=[COMMIT])
PUBLIC_PROPOSAL = PROPOSAL.but(handshake="public")
PRIVATE_PROPOSAL = PROPOSAL.but(handshake="private")
FROM_SIGNER = Commit(
    group_extensions=items.with_signer, proposals=[sent(remove(CAT), SIGNER, EXTERNAL)], by=EVE
)
FROM_NEW_MEMBER = Commit(
    proposals=[sent(add(FAY), FAY, NEW_MEMBER_PROPOSAL)], situation="new-member-add"
)


def _proposal_packet(forger: Forger) -> bytes:
    return forger.protect(forger.sign(framing.member(BEN), BEN, remove(CAT)(forger)))


def _tags(name: str, rule: rules.Rule, check: int, control: Recipe, hook: str) -> Iterator[Fault]:
    field = "membership_tag" if hook == "message" else ""
    for id, text, change in (
        ("flipped", "has one bit flipped", flip),
        ("empty", "is empty", lambda _: b""),
        ("short", "lacks its last byte", shorten),
        ("long", "has one byte more", lengthen),
    ):
        summary = f"A commit's {name} tag {text}"
        edit = {hook: alter(field, change)}
        yield encoding(f"commit-{name}-tag-{id}", rule, check, summary, control, **edit)


def _sealed(name: str, noun: str, control: Recipe) -> Iterator[Fault]:
    # fmt: off
    yield encoding(f"{name}-sender-data", rules.SENDER_DATA, 12,
                   f"The sender data of {noun} has one bit flipped",
                   control, message=alter("encrypted_sender_data", flip))
    yield encoding(f"{name}-ciphertext", rules.CONTENT, 12,
                   f"The ciphertext of {noun} has one bit flipped",
                   control, message=alter("ciphertext", flip))
    yield encoding(f"{name}-ciphertext-short", rules.SENDER_DATA, 12,
                   f"The ciphertext of {noun} is shorter than its sample",
                   control, message=alter("ciphertext", lambda data: data[:3]))
    yield encoding(f"{name}-authenticated-data", rules.CONTENT, 12,
                   f"The authenticated data of {noun} is changed on the way",
                   control, message=put("authenticated_data", b"changed"))
    yield signed(f"{name}-padding", rules.PADDING, 14, f"The padding of {noun} has a 1 among zeros",
                 control, private_content=put("padding", bytes(20) + b"\1" + bytes(20)),
                 reason="Section 6.3.1: a receiver MUST verify that padding has no non-zero byte.")
    yield valid(f"{name}-zero-padding", rules.PADDING, 14, f"The padding of {noun} is 1,000 zeros",
                control, private_content=put("padding", bytes(1000)))
    # fmt: on


def _signatures(name: str, noun: str, control: Recipe) -> Iterator[Fault]:
    # fmt: off
    yield signed(f"{name}-signature", rules.SIGNATURE, 15,
                 f"The signature of {noun} has one bit flipped",
                 control, signed_content=alter("signature", flip), every_suite=True)
    yield encoding(f"{name}-signature-empty", rules.SIGNATURE, 15,
                   f"The signature of {noun} is empty",
                   control, signed_content=put("signature", b""), every_suite=True)
    yield signed(f"{name}-wrong-signer", rules.SIGNATURE, 15, f"Another member signs {noun}",
                 control, signed_content=signed_by(CAT))
    yield signed(f"{name}-wrong-context", rules.SIGNATURE, 15,
                 f"The signature of {noun} covers another GroupContext",
                 control, signed_content=signed_by(ANA, confirmed_transcript_hash=b""))
    # fmt: on


# fmt: off
FAULTS = [
    # Delivery
    delivery("commit-replayed", rules.EPOCH, 9, "A commit arrives twice", COMMIT, replay=True),
    delivery("commit-past-epoch", rules.EPOCH, 9, "A commit arrives after its rival has won",
             LATER_COMMIT, place=last_epoch, by=BEN),
    delivery("commit-future-epoch", rules.EPOCH, 9, "A commit overtakes the one before it",
             COMMIT, place=next_epoch),
    delivery("commit-other-group", rules.GROUP_ID, 8, "A commit is from another group",
             COMMIT, place=other_group),
    delivery("proposal-past-epoch", rules.EPOCH, 9, "A commit refers to last epoch's proposal",
             LATER_PROPOSAL, proposals=[made_in(last_epoch, sent(add()))], section="12.1"),
    delivery("proposal-other-group", rules.GROUP_ID, 8,
             "A commit refers to another group's proposal",
             PROPOSAL, proposals=[made_in(other_group, sent(add()))]),
    delivery("proposal-missing", rules.REFERENCE, 65, "A commit's proposal never arrives",
             PROPOSAL, proposals=[items.withheld(sent(add()))]),
    delivery("message-replayed", rules.KEY_REUSE, 16, "An application message arrives twice",
             MESSAGE, replay=True),
    delivery("message-replayed-late", rules.KEY_REUSE, 16,
             "An application message that came out of order arrives again",
             MESSAGE.but(overtaken=2), replay=True),
    delivery("message-future-epoch", rules.EPOCH, 12,
             "An application message overtakes its epoch's commit", MESSAGE, place=next_epoch),
    delivery("message-before-joining", rules.EPOCH, 12,
             "An application message is from before the client joined", MESSAGE, place=last_epoch),
    delivery("message-other-group", rules.GROUP_ID, 8,
             "An application message is from another group", MESSAGE, place=other_group),
    delivery("commit-is-proposal", rules.MESSAGE_KIND, (), "A proposal stands in for a commit",
             COMMIT, wire=put("", _proposal_packet), may=_INTERFACE),
    delivery("welcome-is-group-info", rules.MESSAGE_KIND, (), "A GroupInfo stands in for a Welcome",
             WELCOME, wire=put("", lambda forger: wrap(forger.group_info())), may=_INTERFACE),
    valid("message-out-of-order", rules.GENERATION, (), "Two later messages overtake a message",
          MESSAGE, overtaken=2, may=APPLICATION),
    valid("message-skips-ahead", rules.GENERATION, (), "A sender's first 100 messages are lost",
          MESSAGE, generation=put("", 100), may=APPLICATION),
    valid("message-late", rules.PAST_EPOCH, (), "A message arrives one epoch late",
          MESSAGE.but(history=[COMMIT]), place=last_epoch, may=APPLICATION),

    # Headers that lie, under a valid signature
    signed("commit-group-id", rules.GROUP_ID, 8, "A commit names another group",
           COMMIT, content=put("group_id", b"other"), may=_NO_GROUP_ID_STEP),
    signed("commit-epoch", rules.EPOCH, 9, "A commit names the next epoch",
           COMMIT, content=alter("epoch", lambda epoch: epoch + 1),
           reason="Section 12.4.2: the first step compares the commit's epoch with the group's."),
    signed("proposal-epoch", rules.EPOCH, 9, "A proposal names the next epoch",
           PROPOSAL, proposals=[sent(add(), content=alter("epoch", lambda epoch: epoch + 1))],
           section="12.1", reason="Section 12.1: a client MUST verify a proposal's epoch."),
    signed("message-group-id", rules.GROUP_ID, 8, "An application message names another group",
           MESSAGE, content=put("group_id", b"other"), may=_NO_GROUP_ID_STEP),
    signed("message-public", rules.APPLICATION_PRIVATE, 10, "Application data is a PublicMessage",
           MESSAGE, wire_format=PUBLIC, may=SENDER_ONLY),
    valid("commit-with-authenticated-data", rules.SIGNATURE, (), "A commit has authenticated data",
          COMMIT, content=put("authenticated_data", b"for all to read")),

    # Tags and signatures
    *_tags("membership", rules.MEMBERSHIP_TAG, 11, PUBLIC_COMMIT, "message"),
    *_tags("confirmation", rules.CONFIRMATION_TAG, 84, COMMIT, "confirmation_tag"),
    encoding("proposal-membership-tag", rules.MEMBERSHIP_TAG, 11,
             "A proposal's membership tag has one bit flipped", PUBLIC_PROPOSAL,
             proposals=[sent(add(), message=alter("membership_tag", flip))], reason=_TAG),
    *_signatures("commit", "a commit", COMMIT),
    *_signatures("message", "an application message", MESSAGE),
    signed("commit-signed-as-private", rules.SIGNATURE, 15,
           "A public commit is signed as a PrivateMessage",
           PUBLIC_COMMIT, signed_content=signed_by(ANA, PRIVATE)),
    signed("proposal-signature", rules.SIGNATURE, 15, "Another member signs a proposal",
           PROPOSAL, proposals=[sent(add(), signed_content=signed_by(CAT))]),

    # PrivateMessage
    *_sealed("message", "an application message", MESSAGE),
    *_sealed("commit", "a private commit", PRIVATE_COMMIT),
    signed("proposal-padding", rules.PADDING, 14, "The padding of a proposal is a single 1",
           PRIVATE_PROPOSAL, proposals=[sent(add(), private_content=put("padding", b"\1"))],
           reason="Section 6.3.1: a receiver MUST verify that padding has no non-zero byte."),
    signed("message-wrong-generation", rules.CONTENT, 12,
           "Sender data claims a generation 100 ahead of the key that was used",
           MESSAGE, sender_data=put("generation", 100),
           may="The RFC does not say that a failed decryption leaves the ratchet where it was."),

    # Senders
    signed("message-removed-sender", rules.SENDER_LEAF, 13,
           "A removed member sends application data under the new epoch's keys",
           MESSAGE.but(history=[REMOVE]), by=CAT),
    signed("proposal-removed-sender", rules.SENDER_LEAF, 13,
           "A removed member sends a proposal under the new epoch's keys",
           PROPOSAL.but(history=[REMOVE]), proposals=[sent(add(), CAT)]),
    signed("message-blank-sender", rules.SENDER_LEAF, 13,
           "Application data is from a leaf past the last member", MESSAGE, by=BLANK),
    encoding("message-sender-outside-tree", rules.SENDER_LEAF, 13,
             "Sender data names a leaf outside the tree",
             MESSAGE, sender_data=put("leaf_index", 99)),
    signed("commit-sender-outside-tree", rules.SENDER_LEAF, 13,
           "A public commit names a sender outside the tree",
           PUBLIC_COMMIT, content=put("sender.leaf_index", 99), section="6.1"),

    # Senders outside the group
    signed("external-sender-index", rules.EXTERNAL_INDEX, 17,
           "An external sender's index is past the end of external_senders", FROM_SIGNER,
           proposals=[sent(remove(CAT), SIGNER, EXTERNAL.replace(sender_index=1))]),
    signed("external-sender-unlisted", rules.EXTERNAL_INDEX, 17,
           "An external sender writes to a group without external_senders",
           FROM_SIGNER, group_extensions=lambda _: ()),
    signed("external-sender-signature", rules.SIGNATURE, 15,
           "A stranger signs for an external sender",
           FROM_SIGNER, proposals=[sent(remove(CAT), FAY, EXTERNAL)]),
    signed("external-sender-update", rules.EXTERNAL_TYPE, 19, "An external sender sends an Update",
           FROM_SIGNER, proposals=[sent(items.update(ANA), SIGNER, EXTERNAL)]),
    signed("external-sender-commit", rules.EXTERNAL_CONTENT, 18, "An external sender commits",
           FROM_SIGNER, proposals=[items.external_init], by=SIGNER, sender=EXTERNAL),
    signed("new-member-remove", rules.NEW_MEMBER_ADD, 20, "A would-be member proposes a Remove",
           FROM_NEW_MEMBER, proposals=[sent(remove(CAT), FAY, NEW_MEMBER_PROPOSAL)]),
    signed("new-member-signature", rules.SIGNATURE, 15,
           "A would-be member's Add is not signed by the key in it",
           FROM_NEW_MEMBER, proposals=[sent(add(FAY), SIGNER, NEW_MEMBER_PROPOSAL)]),
    signed("new-member-commit-proposal", rules.NEW_MEMBER_COMMIT, 21,
           "A proposal has the sender type new_member_commit",
           FROM_NEW_MEMBER, proposals=[sent(add(FAY), FAY, NEW_MEMBER_COMMIT)]),
]
# fmt: on
