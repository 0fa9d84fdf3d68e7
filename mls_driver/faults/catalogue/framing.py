"""Delivery, tags, signatures, encryption and senders (sections 6, 9 and 12.1.8)."""

from typing import Any

from mls_driver.faults import items
from mls_driver.faults.catalogue import routes as via
from mls_driver.faults.catalogue.situations import SIBLING_SEATS, order
from mls_driver.faults.edits import alter, damages, flip, put, seat_of, signed_by
from mls_driver.faults.fault import APPLICATION, SENDER_ONLY, Topic, base, may, must
from mls_driver.faults.forger import (
    ANA,
    BEN,
    BLANK,
    CAT,
    CLIENT,
    EVE,
    FAY,
    HAL,
    PRIVATE,
    PUBLIC,
    Forger,
)
from mls_driver.faults.items import EXTERNAL, NEW_MEMBER_COMMIT, NEW_MEMBER_PROPOSAL, SIGNER
from mls_driver.faults.recipes import Commit, last_epoch, next_epoch, other_group
from mls_driver.mls import rules
from mls_driver.mls.messages import AuthenticatedContent, wrap
from mls_driver.mls.registry import ContentType
from mls_driver.verdict.obligation import Ability, Demand

_NO_GROUP_ID_STEP = may("The RFC has no step that compares the group ID: applications route by it.")
_INTERFACE = may("The RFC does not say how a message of another kind is turned away.")
_EPOCH = must("Section 12.4.2: the first step compares the commit's epoch with the group's.")
_PROPOSAL_EPOCH = must("Section 12.1: a client MUST verify a proposal's epoch.", "12.1")
_TAG = must("Section 6.2: the application MUST check membership_tag.")
_PADDING = must("Section 6.3.1: a receiver MUST verify that padding has no non-zero byte.")
_RATCHET = must("Section 6.3.1: the content type chooses the sender's ratchet.")

_PUBLIC, _PRIVATE = base(handshake="public"), base(handshake="private")
_LATER = base(history=[Commit()])
_CAT_REMOVED = base(history=[Commit(proposals=[items.remove(CAT)])])

_HANDSHAKES = (*via.COMMITS, via.REMOVAL, *via.PROPOSALS)
_EVERY = (*_HANDSHAKES, via.MESSAGE)
_ELSEWHERE = (*via.COMMITS, *via.PROPOSALS, via.MESSAGE)  # can be made in another epoch or group
_MEMBERS_HANDSHAKES = (*via.MEMBER_COMMITS, via.REMOVAL, *via.MEMBER_PROPOSALS)
_FROM_MEMBERS = (*_MEMBERS_HANDSHAKES, via.MESSAGE)
_SEALED = tuple(route for route in _FROM_MEMBERS if route not in (via.PARTIAL_COMMIT, via.REMOVAL))
# A would-be member's proposal or an external sender's is bound to no GroupContext.
_BOUND = (*_FROM_MEMBERS, via.EXTERNAL_COMMIT)


def _proposal_packet(forger: Forger) -> bytes:
    proposal = items.remove(CAT)(forger)
    return forger.protect(forger.sign(forger.member(BEN), forger.key(BEN), proposal, {}, PRIVATE))


def _package_packet(forger: Forger) -> bytes:
    return wrap(forger.person(FAY).key_package)


def _resigned(wire_format: Any = None, **context: Any) -> Any:
    """The true sender signs, but something else than it sends."""

    def apply(signed: AuthenticatedContent, forger: Forger) -> AuthenticatedContent:
        sender = signed.content.sender
        who = next((who for who in range(FAY) if forger.member(who) == sender), FAY)
        other = wire_format and (PUBLIC if signed.wire_format == PRIVATE else PRIVATE)
        return forger.signed_again(signed, who, other, **context)

    return apply


def _other_kind(ratchet: tuple[int, int]) -> tuple[int, int]:
    application = ratchet[1] == ContentType.APPLICATION
    return ratchet[0], ContentType.COMMIT if application else ContentType.APPLICATION


TOPIC = Topic("framing")
delivery, encoding, signed, valid = TOPIC.delivery, TOPIC.encoding, TOPIC.signed, TOPIC.valid

# fmt: off

# Delivery
delivery("replayed", rules.EPOCH, 9, "it arrives twice", (via.COMMIT, via.EXTERNAL_COMMIT),
         fixed=True, replay=True)
delivery("past-epoch", rules.EPOCH, 9, "it is from the epoch before", _ELSEWHERE[:-1], on=_LATER,
         but={via.PROPOSALS: _PROPOSAL_EPOCH}, fixed=True, place=last_epoch)
delivery("future-epoch", rules.EPOCH, (9, 12), "it overtakes the commit before it", _ELSEWHERE,
         but={via.PROPOSALS: _PROPOSAL_EPOCH}, fixed=True, place=next_epoch)
delivery("other-group", rules.GROUP_ID, 8, "it is from another group", _ELSEWHERE, fixed=True,
         but={(*via.SIGNER_PROPOSALS, *via.JOINER_PROPOSALS): _NO_GROUP_ID_STEP}, place=other_group)
delivery("missing", rules.REFERENCE, 65, "it never arrives, and a commit refers to it",
         (via.PROPOSAL, via.REINIT_PROPOSAL), withheld=True)
delivery("message-replayed", rules.KEY_REUSE, 16, "it arrives twice", (via.MESSAGE,), replay=True,
         ids={via.MESSAGE: "message-replayed"})
delivery("replayed-late", rules.KEY_REUSE, 16, "it came out of order, and arrives again",
         (via.MESSAGE,), on=base(overtaken=2, demands=order(skipped=1, behind=2)), replay=True)
delivery("echoed", rules.KEY_REUSE, 16, "it is the client's own", (via.MESSAGE,),
         may("Section 9.2 has its key deleted, but a client may have kept the plaintext."),
         fixed=True, echo=True)
delivery("before-joining", rules.EPOCH, 12, "it is from before the client joined", (via.MESSAGE,),
         fixed=True, place=last_epoch)
delivery("is-proposal", rules.MESSAGE_KIND, (), "a proposal stands in for it",
         (via.COMMIT, via.REINIT_COMMIT, via.MESSAGE), _INTERFACE, fixed=True,
         packet=put("", _proposal_packet))
delivery("is-group-info", rules.MESSAGE_KIND, (), "a GroupInfo stands in for it",
         (*via.WELCOMES, *via.DOWNLOADED), _INTERFACE, fixed=True,
         packet=put("", lambda forger: wrap(forger.group_info())))
delivery("is-key-package", rules.MESSAGE_KIND, (), "a KeyPackage stands in for it",
         (*via.BARE_INFOS, via.COMMITTER, via.REINIT_COMMITTER), _INTERFACE, fixed=True,
         packet=put("", _package_packet))
delivery("after-proposal", rules.COMMIT_FIRST, (),
         "it is application data, and the client has just proposed a Remove", (via.SENDER,),
         must("Section 12.4: a member that has seen a proposal MUST commit before it sends that."),
         proposed=True)
_PROPOSALS = {"add": items.add(), "remove": items.remove(CAT), "psk": items.psk(),
              "extensions": items.extensions(), "update": items.update(CLIENT)}
_REMOVED: dict[str, Any] = {"removed": True, "demands": [Demand(Ability.OWN_REMOVAL)],
                            "situations": {"own-removal"}}
_OVER = may("Section 12.4.2 says that it cannot send any more, but has no MUST for that.")
for kind, asked in {"message": "message", "commit": "commit", **_PROPOSALS}.items():
    delivery(f"{kind}-after-reinit", rules.AFTER_REINIT, 85, "a ReInit has ended the group",
             (via.SENDER,), on=base(asked=asked), ended=True)
    delivery(f"{kind}-after-removal", rules.REMOVED, (), "the client has been removed",
             (via.SENDER,), _OVER, on=base(asked=asked), **_REMOVED)
delivery("after-removal", rules.REMOVED, (), "the client has been removed",
         (via.COMMIT, via.REINIT_COMMIT, via.REINIT_COMMITTER, via.BRANCH_CREATOR), _OVER,
         fixed=True, **_REMOVED)
valid("out-of-order", rules.GENERATION, (), "two later messages overtake it", (via.MESSAGE,),
      APPLICATION, fixed=True, overtaken=2)
valid("skips-ahead", rules.GENERATION, (), "the sender's first 100 messages are lost",
      (via.MESSAGE, via.COMMIT), APPLICATION, on=_PRIVATE, fixed=True, generation=put("", 100))
valid("late", rules.PAST_EPOCH, (), "it arrives one epoch late", (via.MESSAGE,), APPLICATION,
      on=_LATER, fixed=True, place=last_epoch)

# Headers that lie, under a valid signature
signed("group-id", rules.GROUP_ID, 8, "it names another group", _EVERY, _NO_GROUP_ID_STEP,
       fixed=True, content=put("group_id", b"other"))
signed("epoch", rules.EPOCH, 9, "it names the next epoch", _HANDSHAKES, _EPOCH,
       but={via.PROPOSALS: _PROPOSAL_EPOCH}, content=alter("epoch", lambda epoch: epoch + 1))
signed("names-next-epoch", rules.EPOCH, 9, "it names the next epoch, and has this one's keys",
       (via.MESSAGE,), may("Only a handshake message has a step that compares the epoch."),
       fixed=True, content=alter("epoch", lambda epoch: epoch + 1))
signed("earlier-epoch", rules.EPOCH, 9, "it names the epoch before", _HANDSHAKES, _EPOCH,
       but={via.PROPOSALS: _PROPOSAL_EPOCH}, fixed=True,
       content=alter("epoch", lambda epoch: epoch - 1))
signed("public", rules.APPLICATION_PRIVATE, 10, "it is a PublicMessage", (via.MESSAGE,),
       SENDER_ONLY, fixed=True, wire_format=PUBLIC)
valid("with-authenticated-data", rules.SIGNATURE, (), "there is authenticated data", _EVERY,
      fixed=True, content=put("authenticated_data", b"for all to read"))

# Tags and signatures
for how, text, edit in damages("the membership tag", "membership_tag"):
    encoding(f"membership-tag-{how}", rules.MEMBERSHIP_TAG, 11, text, grade=_TAG, on=_PUBLIC,
             routes=_MEMBERS_HANDSHAKES if how == "flipped" else (via.COMMIT, via.PROPOSAL),
             fixed=how != "flipped", message=edit,
             ids={via.PROPOSAL: "proposal-membership-tag"} if how == "flipped" else None)
for how, text, edit in damages("the confirmation tag"):
    encoding(f"confirmation-tag-{how}", rules.CONFIRMATION_TAG, 84, text, fixed=how != "flipped",
             routes=via.COMMITS if how == "flipped" else (via.COMMIT, via.EXTERNAL_COMMIT),
             confirmation_tag=edit)
for how, text, edit in damages("the signature", "signature")[1:]:
    encoding(f"signature-{how}", rules.SIGNATURE, 15, text, every_suite=True, fixed=True,
             routes=(via.COMMIT, via.MESSAGE), signed_content=edit)
signed("signature", rules.SIGNATURE, (15, 72), "the signature has one bit flipped", _EVERY,
       every_suite=True, signed_content=alter("signature", flip))
signed("wrong-signer", rules.SIGNATURE, 15, "a member signs who is not the sender", _EVERY,
       fixed=True, signed_content=signed_by(CAT))
signed("from-client", rules.SIGNATURE, 15, "an outsider signs, and names the client as the sender",
       (via.PARTIAL_COMMIT, via.PROPOSAL, via.COMMITTER), on=_PUBLIC, by=CLIENT)
signed("wrong-context", rules.SIGNATURE, 15, "the signature covers another GroupContext", _BOUND,
       fixed=True, signed_content=_resigned(confirmed_transcript_hash=b""))
signed("signed-as-other-format", rules.SIGNATURE, 15, "the signature covers the other wire format",
       (via.COMMIT, via.PROPOSAL, via.MESSAGE, via.EXTERNAL_COMMIT), fixed=True,
       ids={via.COMMIT: "commit-signed-as-private"}, signed_content=_resigned(wire_format=True))

# PrivateMessage
encoding("sender-data", rules.SENDER_DATA, 12, "the sender data has one bit flipped", _SEALED,
         on=_PRIVATE, fixed=True, message=alter("encrypted_sender_data", flip))
encoding("ciphertext", rules.CONTENT, 12, "the ciphertext has one bit flipped", _SEALED,
         on=_PRIVATE, message=alter("ciphertext", flip))
encoding("ciphertext-short", rules.SENDER_DATA, 12, "the ciphertext is shorter than its sample",
         (via.COMMIT, via.PROPOSAL, via.MESSAGE), on=_PRIVATE, fixed=True,
         message=alter("ciphertext", lambda data: data[:3]))
encoding("authenticated-data", rules.CONTENT, 12, "the authenticated data is changed on the way",
         _SEALED, on=_PRIVATE, fixed=True, message=put("authenticated_data", b"changed"))
signed("other-ratchet", rules.CONTENT, 12, "the key is from the sender's other ratchet", _SEALED,
       _RATCHET, on=_PRIVATE, fixed=True, ratchet=alter("", _other_kind))
signed("others-ratchet", rules.CONTENT, 12, "the key is from another member's ratchet",
       (via.COMMIT, via.PROPOSAL, via.MESSAGE), on=_PRIVATE, fixed=True,
       ratchet=put("0", seat_of(EVE)))
_AGAIN = put("", 0)
signed("key-reused", rules.KEY_REUSE, 16, "the key is that of the sender's message before",
       (via.MESSAGE,), on=base(earlier=1), fixed=True, generation=_AGAIN)
for route, proposal in ((via.COMMIT, items.add()), (via.REINIT_COMMIT, items.reinit())):
    signed("key-reused", rules.KEY_REUSE, 16, "the key is that of the sender's proposal", (route,),
           on=base(handshake="private", proposals=[items.sent(proposal, ANA)]), fixed=True,
           generation=_AGAIN)
signed("proposals-share-key", rules.KEY_REUSE, 16, "two proposals are encrypted with one key",
       (via.BY_VALUE, via.TO_COMMIT), fixed=True,
       on=base(handshake="private",
               proposals=[items.sent(items.add()), items.sent(items.add(HAL))]),
       proposals=[items.sent(items.add()), items.sent(items.add(HAL), generation=_AGAIN)])
signed("padding", rules.PADDING, 14, "the padding has a 1 among zeros", _SEALED, _PADDING,
       on=_PRIVATE, private_content=put("padding", bytes(20) + b"\1" + bytes(20)))
for where, padding in (("first", b"\1" + bytes(40)), ("last", bytes(40) + b"\1")):
    signed(f"padding-{where}-byte", rules.PADDING, 14, f"the {where} byte of the padding is 1",
           (via.COMMIT, via.PROPOSAL, via.MESSAGE), _PADDING, on=_PRIVATE, fixed=True,
           private_content=put("padding", padding))
valid("zero-padding", rules.PADDING, 14, "the padding is 1,000 zeros", _SEALED, on=_PRIVATE,
      fixed=True, private_content=put("padding", bytes(1000)))
signed("wrong-generation", rules.CONTENT, 12,
       "the sender data claims a generation 100 ahead of the key that was used", (via.MESSAGE,),
       fixed=True, sender_data=put("generation", 100))

# Senders
signed("removed-sender", rules.SENDER_LEAF, 13, "a removed member uses the new epoch's keys",
       _FROM_MEMBERS, on=_CAT_REMOVED, fixed=True, by=CAT)
signed("blank-sender", rules.SENDER_LEAF, 13, "the sender's leaf has always been blank",
       (via.MESSAGE, via.PROPOSAL, via.PARTIAL_COMMIT), by=BLANK)
encoding("sender-data-outside-tree", rules.SENDER_LEAF, 13,
         "the sender data names a leaf outside the tree", (via.MESSAGE,),
         ids={via.MESSAGE: "message-sender-outside-tree"}, fixed=True,
         sender_data=put("leaf_index", 99))
signed("sender-outside-tree", rules.SENDER_LEAF, 13, "the sender is outside the tree",
       (via.COMMIT, via.PROPOSAL, via.COMMITTER), must("", "6.1"), on=_PUBLIC, fixed=True,
       content=put("sender.leaf_index", 99))

# Senders outside the group
signed("index", rules.EXTERNAL_INDEX, 17, "the index is past the end of external_senders",
       via.SIGNER_PROPOSALS, sender=EXTERNAL.replace(sender_index=1))
signed("unlisted", rules.EXTERNAL_INDEX, 17, "the group has no external_senders",
       via.SIGNER_PROPOSALS, signer=False)
signed("update", rules.EXTERNAL_TYPE, 19, "the proposal is an Update",
       (via.EXTERNAL_SENDER, via.COMMITTER_EXTERNAL), on=base(seats=SIBLING_SEATS),
       item=items.update(EVE))
signed("init", rules.EXTERNAL_TYPE, 19, "the proposal is an ExternalInit",
       (via.EXTERNAL_SENDER, via.COMMITTER_EXTERNAL), item=items.external_init)
signed("from-external-sender", rules.EXTERNAL_CONTENT, 18, "the sender is an external sender",
       (via.EXTERNAL_COMMIT, via.REINIT_COMMIT), on=base(signer=True), fixed=True,
       ids={via.EXTERNAL_COMMIT: "external-sender-commit"}, by=SIGNER, sender=EXTERNAL)
for kind, item in (("remove", items.remove(CAT)), ("psk", items.psk()),
                   ("extensions", items.extensions()), ("reinit", items.reinit())):
    signed(kind, rules.NEW_MEMBER_ADD, 20, f"the proposal's type is {kind}", via.JOINER_PROPOSALS,
           fixed=kind != "remove", item=item)
signed("other-key-package", rules.SIGNATURE, 15, "the KeyPackage is someone else's",
       via.JOINER_PROPOSALS, fixed=True, item=items.add(HAL))
signed("commit-proposal", rules.NEW_MEMBER_COMMIT, 21, "the sender type is new_member_commit",
       (*via.JOINER_PROPOSALS, via.REINIT_PROPOSAL, via.REINIT_COMMITTER), sender=NEW_MEMBER_COMMIT)
signed("as-proposer", rules.NEW_MEMBER_ADD, (20, 73), "the sender type is new_member_proposal",
       (via.EXTERNAL_COMMIT,), ids={via.EXTERNAL_COMMIT: "external-commit-sender-type"},
       sender=NEW_MEMBER_PROPOSAL)
# fmt: on
