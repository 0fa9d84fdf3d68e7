"""From what a user pastes to a struct: which encoding, which struct, and where it breaks."""

import base64
import binascii
import json
import re
from collections.abc import Iterator
from contextlib import suppress

from mls_driver.errors import InputError
from mls_driver.mls import messages
from mls_driver.mls.codec import Codec, DecodeError, Field
from mls_driver.mls.extensions import ExternalSender
from mls_driver.mls.nodes import RATCHET_TREE, Extension, KeyPackage, LeafNode
from mls_driver.mls.policy import Violation
from mls_driver.mls.tree import decode_nodes
from mls_driver.report.drawing import draw
from mls_driver.transcript.packets import children, content_of, join

# In the order that they are tried. Those after `commit` have to be asked for by name.
STRUCTS: dict[str, Codec] = {
    "message": messages.MLSMessage.codec,
    "tree": RATCHET_TREE,
    "key-package": KeyPackage.codec,
    "leaf-node": LeafNode.codec,
    "group-info": messages.GroupInfo.codec,
    "authenticated-content": messages.AuthenticatedContent.codec,
    "welcome": messages.Welcome.codec,
    "proposal": messages.Proposal.codec,
    "commit": messages.Commit.codec,
    "group-context": messages.GroupContext.codec,
    "group-secrets": messages.GroupSecrets.codec,
    "external-sender": ExternalSender.codec,
}
_TRIED = list(STRUCTS)[: list(STRUCTS).index("commit") + 1]
_HEADER = 16  # bytes that can look like the start of a message by chance

_HEX = re.compile(r"[0-9a-fA-F]+")
_HEX_DRESSING = re.compile(r"0[xX]|\\x|[:,]")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]+={0,2}")


def from_text(raw: bytes, source: str) -> bytes | None:
    """The bytes that `raw` spells in hex or base64, or None if it is neither."""
    try:
        text = "".join(raw.decode(json.detect_encoding(raw)).split()).strip("\"',")
    except UnicodeDecodeError:
        return None
    if _HEX.fullmatch(digits := _HEX_DRESSING.sub("", text)):
        if len(digits) % 2:
            raise InputError(f"{source}: an odd number of hex digits ({len(digits)})")
        return bytes.fromhex(digits)
    if _BASE64.fullmatch(text):
        with suppress(binascii.Error):
            return base64.urlsafe_b64decode(text + "==")
    return None


def parse(data: bytes, struct: str | None, source: str) -> Field:
    """The field tree of the named struct, or of the first that fits."""
    errors: dict[str, DecodeError] = {}
    for name in [struct] if struct else _TRIED:
        try:
            value = STRUCTS[name].decode(data)
        except DecodeError as error:
            errors[name] = error
            continue
        if struct or value:
            return STRUCTS[name].field(name, value)
    name = struct or _likeliest(data, errors)
    advice = () if struct else (f"If it is not meant to be a {name}, say what it is with --as.",)
    problem = _problem(errors[name].field, errors[name], errors[name].offset)
    raise InputError(
        f"{source}: malformed {name}: {problem}", _context(data, errors[name].offset), *advice
    )


def _likeliest(data: bytes, errors: dict[str, DecodeError]) -> str:
    usual = "tree" if data[0] >= 0x40 else "message"  # a tree starts with a long length
    # Another struct read as a message breaks early, or on a value that cannot be.
    cut = errors["message"]
    if cut.offset > _HEADER and str(cut.expected).endswith("more bytes"):
        return "message"
    furthest = max(errors, key=lambda name: errors[name].offset)
    convincing = errors[furthest].offset > max(errors[usual].offset, len(data) // 2, 64)
    return furthest if convincing else usual


def _problem(path: str, error: DecodeError, offset: int) -> str:
    rule = f"{error.rule.text}, RFC 9420 section {error.rule.section}"
    values = f"expected {error.expected}, found {error.found}"
    return f"at offset {offset}, in {path or 'the outermost struct'}: {values} ({rule})"


def _context(data: bytes, offset: int) -> str:
    start = max(offset - 8, 0)
    here = data[offset : offset + 1].hex() or "end"
    around = data[start:offset].hex(" "), f"[{here}]", data[offset + 1 : offset + 9].hex(" ")
    return f"  from offset {start}: {' '.join(filter(None, around))}"


def _walk(field: Field, path: str = "") -> Iterator[tuple[str, Field]]:
    yield path, field
    for child in children(field):
        yield from _walk(child, join(path, child.name))


def examine(root: Field) -> tuple[list[str], list[str]]:
    """The drawing of each ratchet tree inside, and what is malformed in trees and extensions."""
    drawings, problems = [], []
    for path, field in _walk(root):
        try:
            if field.codec is RATCHET_TREE and field.value:
                drawings += ["", *draw(decode_nodes(RATCHET_TREE.write(field.value)))]
            elif isinstance(field.value, Extension):
                content_of(field.value)
        except DecodeError as error:
            start = field.offset + field.size - len(field.value.extension_data)
            place = join(join(path, "extension_data"), error.field).rstrip(".")
            problems.append(_problem(place, error, start + error.offset))
        except Violation as violation:
            problems.append(f"in the tree at offset {field.offset}: {violation}")
    return drawings, problems
