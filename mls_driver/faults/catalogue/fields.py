"""Each kind of field at the edge of its type: absent, empty, too long, too large or unknown."""

from collections.abc import Callable
from typing import Any

from mls_driver.faults import items
from mls_driver.faults.catalogue import routes as via
from mls_driver.faults.catalogue.joining import external_pub
from mls_driver.faults.catalogue.leaves import MUST_ENCRYPT
from mls_driver.faults.catalogue.paths import clients_ciphertext, lowest_node
from mls_driver.faults.edits import (
    alter,
    append,
    at,
    lengthen,
    misencode,
    put,
    splice,
    starting,
    without_last,
)
from mls_driver.faults.fault import MUST, SENDER_ONLY, Grade, Route, Topic, base, may, must
from mls_driver.faults.forger import BEN, Edit
from mls_driver.mls import rules
from mls_driver.mls.codec import opaque, read_length
from mls_driver.mls.messages import ProposalOrRef, Remove
from mls_driver.mls.registry import ResumptionPSKUsage
from mls_driver.mls.rules import Rule
from mls_driver.verdict.obligation import Ability, Demand

_NO_ARM = must("The struct has no form for this value, so what follows it cannot be read.")
_NO_MEANING = may("The RFC gives this value no meaning, and no step that refuses it.", "8.4")

_PUBLIC, _PRIVATE = base(handshake="public"), base(handshake="private")
_FRAMED = (via.COMMIT, via.PROPOSAL, via.MESSAGE)
_JOINS = (via.WELCOME, via.GROUP_INFO)
_LEAVES = (via.ADD, via.KEY_PACKAGE, via.PATH, via.JOINER_LEAF, via.TREE_LEAVES[0])
_RESUMPTION = items.resumption(ResumptionPSKUsage.APPLICATION)
_WITH_RESUMPTION = base(proposals=[_RESUMPTION], demands=[Demand(Ability.OLD_RESUMPTION_PSK, (0,))])

TOPIC = Topic("field")
encoding, signed, valid = TOPIC.encoding, TOPIC.signed, TOPIC.valid


def _resized(
    name: str,
    rule: Rule,
    noun: str,
    routes: tuple[Route, ...],
    changes: Callable[[Edit], dict[str, Any]],
    grade: Grade = MUST,
    **options: Any,
) -> None:
    """A key, a secret or a ciphertext that is empty, and one that has a byte too many."""
    for how, text, edit in (
        ("empty", "is empty", put("", b"")),
        ("long", "has one byte more", alter("", lengthen)),
    ):
        given = options | changes(edit)
        encoding(f"{name}-{how}", rule, (), f"{noun} {text}", routes, grade, fixed=True, **given)


def _in(hook: str, path: str) -> Callable[[Edit], dict[str, Any]]:
    return lambda edit: {hook: at(path, edit)}


def _in_clients_ciphertext(field: str) -> Callable[[Edit], dict[str, Any]]:
    return lambda edit: {"update_path": clients_ciphertext(at(field, edit))}


def _first_node_of_type_3(tree: bytes) -> bytes:
    return opaque(b"\1\3" + tree[read_length(tree, 0, len(tree))[1] + 2 :])


# fmt: off

# A parser may take the end of its input for an optional field.
_ENDING = (via.COMMIT, via.EXTERNAL_COMMIT, via.PROPOSAL, via.COMMITTER, via.EXTERNAL_SENDER,
           via.NEW_MEMBER, via.KEY_PACKAGE, *_JOINS)
encoding("last-field-absent", rules.SYNTAX, (), "the packet ends before its last field",
         (*_ENDING, via.MESSAGE), fixed=True, packet=without_last(1))
encoding("two-fields-absent", rules.SYNTAX, (), "the packet ends before its last two fields",
         _ENDING, on=_PUBLIC, fixed=True, packet=without_last(2))
for field, routes in (("signature", (via.PROPOSAL, via.MESSAGE)),
                      ("confirmation_tag", (via.COMMIT,))):
    name = field.replace("_", "-")
    encoding(f"content-{name}-absent", rules.SYNTAX, (), f"the plaintext ends before its {field}",
             routes, on=_PRIVATE, fixed=True, private_content=misencode(field, lambda _: b""))

# Lengths that the cipher suite fixes
_resized("leaf-key", rules.KEY_VALID, "the leaf's encryption key", _LEAVES,
         _in("leaf_node", "encryption_key"), SENDER_ONLY)
_resized("leaf-signature-key", rules.KEY_VALID, "the leaf's signature key", (*_LEAVES, via.UPDATE),
         _in("leaf_node", "signature_key"), must("It cannot verify the leaf's signature.", "7.3"))
_resized("init-key", rules.KEY_VALID, "the init key", (via.KEY_PACKAGE,),
         _in("key_package", "init_key"), MUST_ENCRYPT)
_resized("node-key", rules.KEY_VALID, "the key of a node that the client cannot derive",
         (via.PATH,), lambda edit: {"path_parents": lowest_node(at("encryption_key", edit))},
         SENDER_ONLY._replace(section="7.6"))
for field in ("kem_output", "ciphertext"):
    name = field.replace("_", "-")
    _resized(name, rules.PATH_DECRYPTS, f"the client's {field}", (via.PATH,),
             _in_clients_ciphertext(field))
    _resized(f"secrets-{name}", rules.WELCOME_SECRETS, f"the {field} of the group secrets",
             (via.WELCOME,), _in("welcome", f"secrets.0.encrypted_group_secrets.{field}"))
_resized("kem-output-of-init", rules.EXTERNAL_INIT_KEY, "the ExternalInit", (via.EXTERNAL_COMMIT,),
         lambda edit: {"proposals": [items.edited(items.external_init, at("kem_output", edit))]})
_resized("external-pub", rules.KEY_VALID, "external_pub", (via.GROUP_INFO,),
         lambda edit: {"group_info": external_pub(edit)},
         must("The joiner has to encrypt to this key.", "8.3"))
_resized("sender-data", rules.SENDER_DATA, "the encrypted sender data", _FRAMED,
         _in("message", "encrypted_sender_data"), on=_PRIVATE)
encoding("path-secret-empty", rules.WELCOME_PATH_KEYS, 95, "the path secret is empty",
         (via.WELCOME,), may("A client may take it for absent, which no step of joining refuses."),
         fixed=True, group_secrets=put("path_secret", b""))
encoding("joiner-secret-empty", rules.WELCOME_INFO, 88, "the joiner secret is empty",
         (via.WELCOME,), fixed=True, group_secrets=put("joiner_secret", b""))
encoding("ciphertext-empty", rules.SENDER_DATA, 12, "the ciphertext is empty", _FRAMED, on=_PRIVATE,
         fixed=True, message=put("ciphertext", b""))
encoding("no-entries", rules.WELCOME_ENTRY, 86, "it has no entries", (via.WELCOME,), fixed=True,
         welcome=put("secrets", ()))

# A leaf index doubles to a node index, at which 32 bits overflow.
for how, text, change in (("wraps", "is 2^31 too large", lambda index: index + 2**31),
                          ("largest", "is 2^32 - 1", lambda _: 2**32 - 1)):
    signed(f"sender-{how}", rules.SENDER_LEAF, 13, f"the sender's leaf index {text}",
           (via.PARTIAL_COMMIT, via.PROPOSAL), must("", "6.1"), on=_PUBLIC, fixed=True,
           content=alter("sender.leaf_index", change))
    encoding(f"sender-data-{how}", rules.SENDER_LEAF, 13, f"the sender data's leaf index {text}",
             (via.MESSAGE,), fixed=True, sender_data=alter("leaf_index", change))
    signed(f"index-{how}", rules.EXTERNAL_INDEX, 17, f"the sender's index {text}",
           (via.EXTERNAL_SENDER,), fixed=True, content=alter("sender.sender_index", change))
    signed(f"signer-{how}", rules.INFO_SIGNER, 91, f"the signer's leaf index {text}", _JOINS,
           on=base(path=False), fixed=True, group_info=alter("signer", change))
    signed(f"remove-index-{how}", rules.REMOVE_LEAF, (46, 52), f"a Remove's leaf index {text}",
           (via.BY_VALUE, via.TO_COMMIT), on=base(proposals=[items.remove(BEN)]), fixed=True,
           proposals=[lambda forger, change=change: Remove(change(forger.seat(BEN)))])
signed("epoch-wraps", rules.EPOCH, 9, "its epoch is 2^32 too large", (via.COMMIT, via.PROPOSAL),
       fixed=True, content=alter("epoch", lambda epoch: epoch + 2**32))

# Values that an enum does not have
encoding("content-type", rules.SYNTAX, (), "the content type is 4", _FRAMED,
         _NO_ARM._replace(section="6"), on=_PRIVATE, fixed=True,
         packet=splice("content_type", starting(b"\4")))
encoding("proposal-or-ref-type", rules.SYNTAX, (), "an entry of its list has the type 3",
         (via.COMMIT,), _NO_ARM._replace(section="12.4"), fixed=True,
         content=append("commit.proposals", ProposalOrRef(3)))
encoding("psk-type", rules.SYNTAX, (), "a PSK has the type 3", (via.BY_VALUE, via.TO_COMMIT),
         _NO_ARM._replace(section="8.4"), on=_WITH_RESUMPTION, fixed=True,
         proposals=[items.edited(_RESUMPTION, put("psk.psktype", 3))])
encoding("psk-usage-unknown", rules.SYNTAX, (), "a PSK has the usage 4",
         (via.BY_VALUE, via.TO_COMMIT), _NO_MEANING, on=_WITH_RESUMPTION, fixed=True,
         proposals=[items.resumption(4)])
encoding("leaf-source-unknown", rules.SYNTAX, 33, "the leaf has the source 4",
         (via.ADD, via.UPDATE, *via.TREE_LEAVES[:1]), _NO_ARM._replace(section="7.2"), fixed=True,
         leaf_node=put("leaf_node_source", 4))
encoding("node-type", rules.SYNTAX, (), "a tree node has the type 3", _JOINS,
         _NO_ARM._replace(section="12.4.3.3"), fixed=True,
         encoded_tree=alter("", _first_node_of_type_3))

# Valid values that need more bytes than usual
valid("late-epoch", rules.EPOCH, 9, "the group is about to pass epoch 2^32", _JOINS,
      must("", "8.1"), fixed=True, epoch=2**32 - 2)
valid("long-group-id", rules.GROUP_ID, 8, "the group's ID has over 256 bytes", _JOINS,
      must("", "8.1"), fixed=True, group_name=b"group" * 60)
valid("far-sender", rules.SENDER_LEAF, 13, "the sender is at leaf 256, beyond many blanks", _FRAMED,
      must("", "7.1"), on=base(by=BEN), fixed=True, seats={BEN: 256})
valid("long-psk-id", rules.PSK_AVAILABLE, 74, "a PSK's ID has over 256 bytes",
      (via.BY_VALUE, via.WELCOME), must("", "8.4"), on=base(proposals=[items.psk()]), fixed=True,
      proposals=[items.psk(b"psk" * 100)])
# fmt: on
