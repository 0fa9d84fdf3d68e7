"""The path of a commit (sections 7.5, 7.6, 7.9 and 12.4.2)."""

from collections.abc import Callable
from typing import Any

from mls_driver.faults import items
from mls_driver.faults.catalogue import routes as via
from mls_driver.faults.catalogue.situations import SIBLING_SEATS
from mls_driver.faults.edits import alter, at, flip, key_of, lengthen, put, shorten
from mls_driver.faults.fault import SENDER_ONLY, Topic, base, may, must
from mls_driver.faults.forger import ANA, CAT, CLIENT, FAY, ROOT, Edit, Forger
from mls_driver.faults.items import Item
from mls_driver.mls import rules, tree_math
from mls_driver.mls.messages import UpdatePath
from mls_driver.mls.nodes import ParentNode
from mls_driver.mls.treekem import SentPath, path_recipients

_NEEDS_PATH = must("Section 12.4.2: the receiver verifies that such a commit has a path.")
_FRESH = must("Section 12.4.2: the receiver verifies that no key of the path is in the tree.")
_KEYS = must("Section 7.5: the receiver verifies that the keys it derives are the ones sent.")
_CHAIN = must("Section 7.9.2: clients MUST recompute the parent hash of the committer's leaf.")

_NO_PATH = put("", False)
_BELOW_ROOT = base(seats=SIBLING_SEATS)  # where the client decrypts the path
_ADDING = base(proposals=[items.add_usual(FAY)], path=True)
_WITHOUT_ADDS = (via.PATH, via.REINIT_PATH, via.JOINER_PATH)

Parents = dict[int, ParentNode]  # by node index, from the leaf up


def _parent(choose: Callable[[Parents, Forger], int], edit: Edit) -> Edit:
    return lambda parents, forger: at(str(choose(parents, forger)), edit)(parents, forger)


def _lowest(parents: Parents, _: Forger) -> int:
    return next(iter(parents))


def lowest_node(edit: Edit) -> Edit:
    return _parent(_lowest, edit)


def _above_client(parents: Parents, forger: Forger) -> int:
    """The node whose secret the client decrypts."""
    return next(i for i in parents if forger.seat(CLIENT) in tree_math.leaves_under(i))


def _keeping_a_key(parents: Parents, forger: Forger) -> Parents:
    """The lowest node that had a key keeps it."""
    index, old = next((i, old) for i in parents if (old := forger.state.tree.node(i)))
    return {**parents, index: parents[index].replace(encryption_key=old.encryption_key)}


def clients_ciphertext(edit: Edit, whole_list: bool = False) -> Edit:
    """Edits the HPKECiphertext that is meant for the client, or the list that holds it."""

    def apply(path: UpdatePath, forger: Forger) -> Any:
        tree = forger.merged
        assert tree is not None
        sender = tree.census.signature_keys[path.leaf_node.signature_key]
        # The only leaves that get no ciphertext are new ones, which no earlier tree had.
        known = forger.state.tree.census.signature_keys
        new = frozenset(i for key, i in tree.census.signature_keys.items() if key not in known)
        recipients = path_recipients(tree, sender, new)
        place = SentPath(path, tree, sender, recipients, forger.state.context).recipient(
            forger.seat(CLIENT)
        )
        assert place is not None
        field = f"nodes.{list(recipients).index(place[0])}.encrypted_path_secret"
        position = recipients[place[0]].index(place[1])
        if whole_list:
            return at(field, lambda old, forger: edit(old[: position + 1], forger))(path, forger)
        return at(f"{field}.{position}", edit)(path, forger)

    return apply


def _one_more_node(nodes: Any, forger: Forger) -> Any:
    return (*nodes, nodes[-1].replace(encryption_key=forger.fresh_key()))


TOPIC = Topic("path")
signed = TOPIC.signed

# fmt: off
_NEEDING_A_PATH: dict[str, tuple[str, list[Item]]] = {
    "empty": ("no proposals", []),
    "remove": ("a Remove", [items.remove(CAT)]),
    "update": ("an Update", [items.sent(items.update())]),
    "remove-by-reference": ("a Remove by reference", [items.sent(items.remove(CAT))]),
    "remove-after-add": ("an Add and then a Remove", [items.add(), items.remove(CAT)]),
    "update-before-psk": ("an Update and then a PSK", [items.sent(items.update()), items.psk()]),
}
for name, (text, proposals) in _NEEDING_A_PATH.items():
    signed(f"missing-{name}", rules.PATH_REQUIRED, 75, f"there is none, with {text}", (via.PATH,),
           _NEEDS_PATH, on=base(proposals=proposals), fixed=True, use_path=_NO_PATH)
signed("missing-extensions", rules.PATH_REQUIRED, 75, "there is none, with new group extensions",
       (via.PATH,), may("Section 12.4 requires a path here, and the steps of 12.4.2 do not."),
       on=base(proposals=[items.extensions()]), fixed=True, use_path=_NO_PATH)
signed("no-path", rules.PATH_REQUIRED, 75, "there is no path", (via.REMOVAL,), _NEEDS_PATH,
       use_path=_NO_PATH)
signed("missing", rules.EXTERNAL_PATH, 70, "there is none", (via.JOINER_PATH,), fixed=True,
       ids={via.JOINER_PATH: "external-commit-no-path"}, use_path=_NO_PATH)

signed("leaf-same-key", rules.PATH_LEAF_KEY, 77, "the leaf keeps its encryption key",
       via.MEMBER_PATHS, _FRESH, leaf_node=put("encryption_key", key_of(ANA)))
for whose, who in (("shared", CAT), ("clients", CLIENT)):
    owner = "the client's" if who == CLIENT else "another member's"
    signed(f"leaf-{whose}-key", rules.PATH_KEY_FRESH, (36, 78), f"the leaf has {owner} key",
           via.PATHS, _FRESH, leaf_node=put("encryption_key", key_of(who)))
    signed(f"node-{whose}-key", rules.PATH_KEY_FRESH, 78, f"a node has {owner} key", via.PATHS,
           _FRESH, path_parents=lowest_node(put("encryption_key", key_of(who))))
signed("node-same-key", rules.PATH_KEY_FRESH, 78, "a node keeps its old key", via.PATHS, _FRESH,
       fixed=True, path_parents=_keeping_a_key)
signed("leaf-added-key", rules.PATH_KEY_FRESH, (36, 78), "the leaf has the key of an added leaf",
       (via.PATH,), _FRESH, on=_ADDING, fixed=True, leaf_node=put("encryption_key", key_of(FAY)))
signed("node-added-key", rules.PATH_KEY_FRESH, 78, "a node has the key of an added leaf",
       (via.PATH,), _FRESH, on=_ADDING, fixed=True,
       path_parents=lowest_node(put("encryption_key", key_of(FAY))))
signed("node-key-twice", rules.PARENT_KEY_UNIQUE, 105, "a node has the same key as the root",
       _WITHOUT_ADDS, SENDER_ONLY._replace(section="16.7"), fixed=True,
       path_parents=lambda parents, _: {**parents, _lowest(parents, _): parents[ROOT]})
signed("node-malformed-key", rules.KEY_VALID, 42,
       "the key of a node that the client cannot derive lacks its last byte", _WITHOUT_ADDS,
       SENDER_ONLY._replace(section="7.6"), fixed=True, every_suite=True,
       path_parents=lowest_node(alter("encryption_key", shorten)))

signed("short", rules.PATH_LENGTH, 79, "it stops below the root", _WITHOUT_ADDS, must("", "7.5"),
       on=_BELOW_ROOT, path_parents=alter("", lambda parents: dict(list(parents.items())[:-1])))
signed("no-nodes", rules.PATH_LENGTH, 79, "there is a leaf and no nodes", via.PATHS,
       must("", "7.5"), path_parents=put("", {}))
signed("long", rules.PATH_LENGTH, 79, "there is a node above the root", _WITHOUT_ADDS, SENDER_ONLY,
       fixed=True, update_path=at("nodes", _one_more_node))
signed("ciphertext-missing", rules.PATH_CIPHERTEXTS, (80, 82), "the client's ciphertext is missing",
       via.PATHS, update_path=clients_ciphertext(alter("", shorten), whole_list=True))
signed("ciphertext-missing-elsewhere", rules.PATH_CIPHERTEXTS, 80,
       "another member's ciphertext is missing", _WITHOUT_ADDS, SENDER_ONLY, fixed=True,
       update_path=put("nodes.0.encrypted_path_secret", ()))
signed("to-new-leaf", rules.PATH_CIPHERTEXTS, 80, "it is also encrypted to the leaf that is added",
       (via.PATH,), SENDER_ONLY, on=_ADDING, fixed=True, excluded_leaves=put("", frozenset()))

signed("parent-hash", rules.PATH_PARENT_HASH, 81, "the leaf's parent hash has one bit flipped",
       via.PATHS, _CHAIN, leaf_node=alter("parent_hash", flip))
signed("parent-hash-empty", rules.PATH_PARENT_HASH, 81, "the leaf's parent hash is empty",
       via.PATHS, _CHAIN, leaf_node=put("parent_hash", b""))
for how, change in (("short", shorten), ("long", lengthen)):
    signed(f"parent-hash-{how}", rules.PATH_PARENT_HASH, 81, f"the parent hash is a byte too {how}",
           (via.PATH,), _CHAIN, fixed=True, leaf_node=alter("parent_hash", change))

signed("ciphertext", rules.PATH_DECRYPTS, 82, "the client's ciphertext has one bit flipped",
       via.PATHS, update_path=clients_ciphertext(alter("ciphertext", flip)))
signed("kem-output", rules.PATH_DECRYPTS, 82, "the client's KEM output lacks its last byte",
       _WITHOUT_ADDS, fixed=True, every_suite=True,
       update_path=clients_ciphertext(alter("kem_output", shorten)))
signed("old-context", rules.PATH_DECRYPTS, 82, "it is encrypted under the old GroupContext",
       via.PATHS, fixed=True, path_context=put("", lambda forger: forger.state.context))
signed("old-extensions", rules.PATH_DECRYPTS, 82, "it is encrypted under the old group extensions",
       (via.PATH,), on=base(proposals=[items.extensions(items.required())]), fixed=True,
       path_context=put("extensions", ()))
signed("wrong-key", rules.PATH_KEYS, 83,
       "the key of the node that the client decrypts is not its path secret's", via.PATHS, _KEYS,
       path_parents=_parent(_above_client, put("encryption_key", Forger.fresh_key)))
signed("wrong-key-above", rules.PATH_KEYS, 83,
       "a key above the node that the client decrypts is not its path secret's", _WITHOUT_ADDS,
       _KEYS, on=_BELOW_ROOT, path_parents=put(f"{ROOT}.encryption_key", Forger.fresh_key))
signed("secret-zero", rules.CONFIRMATION_TAG, 84, "the commit secret is zero", _WITHOUT_ADDS,
       ids={via.PATH: "commit-secret-zero"}, fixed=True,
       commit_secret=alter("", lambda secret: bytes(len(secret))))
# fmt: on
