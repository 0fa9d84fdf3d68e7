"""Damaged bytes, and valid ones at the edges of the encoding."""

from mls_driver.faults import items
from mls_driver.faults.catalogue import routes as via
from mls_driver.faults.catalogue.leaves import WITH_EXTENSION, classical
from mls_driver.faults.catalogue.proposals import WITH_REQUIRED
from mls_driver.faults.edits import (
    UNKNOWN,
    alter,
    carrying,
    header,
    lengthen,
    misencode,
    put,
    shorten,
    splice,
    starting,
)
from mls_driver.faults.fault import Topic, base, may, must
from mls_driver.mls import rules
from mls_driver.mls.codec import opaque, read_length
from mls_driver.mls.nodes import Extension

_TRAILING = may("The RFC does not say what follows a complete value.")
_FIXED_VERSION = may("The struct fixes the version, but only a KeyPackage's check is spelled out.")
_PACKAGE_VERSION = must(
    "Section 10: a client MUST verify that a KeyPackage has its MLSMessage's version.", "10"
)
_MINIMAL = must("Section 2.1.2: a length with more bits than necessary MUST be rejected.")
_PRESENCE = must("Section 2.1.1: a presence octet other than 0 or 1 MUST be rejected as malformed.")
_UNREADABLE = must("A receiver that cannot read the requirements cannot check them.", "12.1.7")

_PUBLIC, _PRIVATE = base(handshake="public"), base(handshake="private")
_MEMBERS_SEND = (via.COMMIT, via.REINIT_COMMIT, via.PROPOSAL, via.COMMITTER, via.REINIT_COMMITTER)
_EVERY_PACKET = (
    *_MEMBERS_SEND,
    via.EXTERNAL_COMMIT,
    via.MESSAGE,
    *via.DOWNLOADED,
    via.SIGNER_ADD,
    *via.INFOS,
)
_REQUIRING = items.extensions(items.required())
_EXTENSION_LISTS = (*via.FROM_MEMBERS, via.ASKED, via.ASKED_TO_PROPOSE)


def _first_node_present_twice(tree: bytes) -> bytes:
    return opaque(b"\2" + tree[read_length(tree, 0, len(tree))[1] + 1 :])


TOPIC = Topic("encoding")
encoding, valid = TOPIC.encoding, TOPIC.valid

# fmt: off
encoding("truncated", rules.SYNTAX, (), "the last byte is missing", _EVERY_PACKET, fixed=True,
         packet=alter("", shorten))
encoding("empty", rules.SYNTAX, (), "there are no bytes at all", fixed=True, packet=put("", b""),
         routes=(via.COMMIT, via.PROPOSAL, via.MESSAGE, via.KEY_PACKAGE, *via.INFOS))
encoding("trailing-byte", rules.TRAILING_BYTES, (), "there is one byte more", _EVERY_PACKET,
         _TRAILING, fixed=True, packet=alter("", lengthen))
encoding("long-length", rules.LENGTH_MINIMAL, 2, "a short length has a four-byte header",
         _EVERY_PACKET, _MINIMAL, fixed=True, packet=splice("", header(0b10, 4)))
encoding("length-prefix", rules.LENGTH_PREFIX, 3, "a length has an eight-byte header, as in QUIC",
         _EVERY_PACKET, fixed=True, packet=splice("", header(0b11, 8)))
encoding("message-version", rules.VERSION, 38, "the MLSMessage has version 2", _EVERY_PACKET,
         _FIXED_VERSION, fixed=True, packet=alter("", starting(b"\0\2")),
         but={(via.KEY_PACKAGE, via.OWN_ADD, *via.RESUMED_ADDS): _PACKAGE_VERSION})
encoding("wire-format", rules.SYNTAX, (), "the wire format is 0", fixed=True, grade=must("", "6"),
         routes=(via.COMMIT, via.PROPOSAL, via.MESSAGE, via.KEY_PACKAGE, via.WELCOME,
                 via.GROUP_INFO), packet=alter("", starting(b"\0\1\0\0")))

encoding("two-byte-length", rules.LENGTH_MINIMAL, 2,
         "the empty authenticated data has a two-byte header", (via.COMMIT, via.PROPOSAL), _MINIMAL,
         on=_PUBLIC, fixed=True, packet=splice("content.authenticated_data", header(0b01, 2)))
encoding("sender-type", rules.SYNTAX, (), "the sender type is 5", (via.COMMIT, via.PROPOSAL),
         must("", "6"), on=_PUBLIC, fixed=True, packet=splice("content.sender", starting(b"\5")),
         ids={via.PROPOSAL: "proposal-unknown-sender-type"})
encoding("path-presence", rules.PRESENCE, 1, "the presence byte of the path is 2",
         (via.COMMIT, via.EXTERNAL_COMMIT, via.REINIT_COMMIT), _PRESENCE, fixed=True,
         on=base(handshake="public", path=True),
         packet=splice("content.commit.path", starting(b"\2")))
encoding("path-secret-presence", rules.PRESENCE, 1, "the presence byte of the path secret is 2",
         via.WELCOMES, _PRESENCE, fixed=True,
         group_secrets=misencode("path_secret", starting(b"\2")))
encoding("node-presence", rules.PRESENCE, 1, "the presence byte of a tree node is 2", via.INFOS,
         _PRESENCE, encoded_tree=alter("", _first_node_present_twice))
encoding("tree-trailing-byte", rules.TRAILING_BYTES, (), "the tree has one byte more", via.INFOS,
         _TRAILING, fixed=True, encoded_tree=alter("", lengthen))
for name, rule, check, text, change in (
    ("long-length", rules.LENGTH_MINIMAL, 2, "a four-byte header", header(0b10, 4)),
    ("length-prefix", rules.LENGTH_PREFIX, 3, "an eight-byte header", header(0b11, 8)),
    ("truncated", rules.SYNTAX, (), "a header that claims a byte more", shorten),
):
    encoding(f"tree-{name}", rule, check, f"the tree has {text}", via.INFOS, fixed=True,
             suites=classical, encoded_tree=alter("", change))
    encoding(f"content-{name}", rule, check, f"inside the ciphertext, the signature has {text}",
             (via.PROPOSAL, via.COMMITTER, via.MESSAGE), on=_PRIVATE, fixed=True,
             private_content=misencode("signature", change))

encoding("extensions-trailing-byte", rules.TRAILING_BYTES, (),
         "a new required_capabilities has one byte more", _EXTENSION_LISTS, _TRAILING,
         on=WITH_REQUIRED, fixed=True,
         proposals=[items.edited(_REQUIRING, alter("extensions.0.extension_data", lengthen))])
encoding("extensions-truncated", rules.SYNTAX, 51,
         "a new required_capabilities lacks its last byte", _EXTENSION_LISTS, _UNREADABLE,
         on=WITH_REQUIRED, fixed=True,
         proposals=[items.edited(_REQUIRING, alter("extensions.0.extension_data", shorten))])

for size in (63, 64, 16383, 16384):
    valid(f"{size}-bytes", rules.LENGTH_MINIMAL, 2, f"the data is {size} bytes long",
          (via.MESSAGE,), fixed=True, text=b"x" * size)
    valid(f"extension-{size}-bytes", rules.LENGTH_MINIMAL, (2, 113),
          f"the leaf's unknown extension is {size} bytes long", (via.ADD, via.KEY_PACKAGE),
          on=WITH_EXTENSION, fixed=True, leaf_node=carrying(Extension(UNKNOWN, b"x" * size)))
# fmt: on
