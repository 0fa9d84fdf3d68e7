"""Damaged bytes, and valid ones at the edges of the encoding."""

from collections.abc import Iterator

from mls_driver.faults import items
from mls_driver.faults.catalogue.controls import (
    ADD,
    COMMIT,
    EXTENSIONS,
    GROUP_INFO,
    KEY_PACKAGE,
    MESSAGE,
    PUBLIC_COMMIT,
    WELCOME,
)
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
from mls_driver.faults.fault import Fault, encoding, valid
from mls_driver.faults.recipes import Recipe
from mls_driver.mls import rules
from mls_driver.mls.codec import opaque, read_length
from mls_driver.mls.nodes import Extension

_NO_RULE_ON_TRAILING = "The RFC does not say what follows a complete value."
_FIXED_VERSION = "The struct fixes the version, but only for a KeyPackage is a check spelled out."
_PACKAGE_VERSION = {
    "section": "10",
    "reason": "Section 10: a client MUST verify that a KeyPackage has its MLSMessage's version.",
}
_MINIMAL = "Section 2.1.2: a length with more bits than necessary MUST be treated as malformed."
_PRESENCE = "Section 2.1.1: a presence octet other than 0 or 1 MUST be rejected as malformed."


def _any_message(name: str, noun: str, control: Recipe, vector: str) -> Iterator[Fault]:
    """`vector` is a field that no signature covers, so that only the parser can object."""
    # fmt: off
    yield encoding(f"{name}-truncated", rules.SYNTAX, (), f"{noun} lacks its last byte",
                   control, wire=alter("", shorten))
    yield encoding(f"{name}-empty", rules.SYNTAX, (), f"{noun} has no bytes at all",
                   control, wire=put("", b""))
    yield encoding(f"{name}-trailing-byte", rules.TRAILING_BYTES, (), f"{noun} has one byte more",
                   control, wire=alter("", lengthen), may=_NO_RULE_ON_TRAILING)
    yield encoding(f"{name}-long-length", rules.LENGTH_MINIMAL, 2,
                   f"{noun} has a short length in a four-byte header",
                   control, wire=splice(vector, header(0b10, 4)), reason=_MINIMAL)
    yield encoding(f"{name}-length-prefix", rules.LENGTH_PREFIX, 3,
                   f"{noun} has an eight-byte length header, as in QUIC",
                   control, wire=splice(vector, header(0b11, 8)))
    level = _PACKAGE_VERSION if control is KEY_PACKAGE else {"may": _FIXED_VERSION}
    yield encoding(f"{name}-message-version", rules.VERSION, 38 if control is KEY_PACKAGE else (),
                   f"{noun} is in an MLSMessage of version 2",
                   control, wire=alter("", starting(b"\0\2")), **level)
    # fmt: on


def _boundaries(size: int) -> Iterator[Fault]:
    # fmt: off
    yield valid(f"message-{size}-bytes", rules.LENGTH_MINIMAL, 2,
                f"Application data is {size} bytes long", MESSAGE, text=b"x" * size)
    yield valid(f"add-extension-{size}-bytes", rules.LENGTH_MINIMAL, (2, 113),
                f"An added leaf has an unknown extension of {size} bytes", ADD,
                proposals=[items.add(leaf_node=carrying(Extension(UNKNOWN, b"x" * size)))])
    # fmt: on


def _first_node_present_twice(tree: bytes) -> bytes:
    return opaque(b"\2" + tree[read_length(tree, 0, len(tree))[1] + 1 :])


# fmt: off
FAULTS = [
    *_any_message("commit", "A public commit", PUBLIC_COMMIT, "membership_tag"),
    *_any_message("message", "An application message", MESSAGE, "ciphertext"),
    *_any_message("key-package", "A KeyPackage", KEY_PACKAGE, "signature"),
    *_any_message("welcome", "A Welcome", WELCOME, "secrets"),
    *_any_message("group-info", "A GroupInfo", GROUP_INFO, "signature"),

    encoding("commit-two-byte-length", rules.LENGTH_MINIMAL, 2,
             "A commit's empty authenticated data has a two-byte header", PUBLIC_COMMIT,
             wire=splice("content.authenticated_data", header(0b01, 2)), reason=_MINIMAL),
    encoding("commit-path-presence", rules.PRESENCE, 1,
             "The presence byte of a commit's path is 2", PUBLIC_COMMIT,
             wire=splice("content.commit.path", starting(b"\2")), reason=_PRESENCE),
    encoding("welcome-path-secret-presence", rules.PRESENCE, 1,
             "The presence byte of a Welcome's path secret is 2", WELCOME,
             group_secrets=misencode("path_secret", starting(b"\2")), reason=_PRESENCE),
    encoding("welcome-node-presence", rules.PRESENCE, 1,
             "The presence byte of a tree node is 2", WELCOME,
             encoded_tree=alter("", _first_node_present_twice), reason=_PRESENCE),
    encoding("commit-wire-format", rules.SYNTAX, (), "A commit's wire format is 0", COMMIT,
             wire=alter("", starting(b"\0\1\0\0")), section="6"),
    encoding("commit-sender-type", rules.SYNTAX, (), "A commit's sender type is 5", PUBLIC_COMMIT,
             wire=splice("content.sender", starting(b"\5")), section="6"),
    encoding("extensions-trailing-byte", rules.TRAILING_BYTES, (),
             "A new required_capabilities has one byte more", EXTENSIONS,
             proposals=[items.edited(items.extensions(items.required()),
                                     alter("extensions.0.extension_data", lengthen))],
             may=_NO_RULE_ON_TRAILING),
    encoding("extensions-truncated", rules.SYNTAX, 51,
             "A new required_capabilities lacks its last byte", EXTENSIONS,
             proposals=[items.edited(items.extensions(items.required()),
                                     alter("extensions.0.extension_data", shorten))],
             section="12.1.7",
             reason="A receiver that cannot read the requirements cannot check that they are met."),
    encoding("welcome-tree-trailing-byte", rules.TRAILING_BYTES, (),
             "A ratchet_tree extension has one byte more", WELCOME,
             encoded_tree=alter("", lengthen), may=_NO_RULE_ON_TRAILING),

    *(fault for size in (63, 64, 16383, 16384) for fault in _boundaries(size)),
]
# fmt: on
