"""The bytes in pasted text: hex, base64, literals and lists as languages print them, dumps, JSON.

This module knows nothing of MLS. It gives every run of bytes that the text spells, and the caller
decides which of them are packets.
"""

import base64
import binascii
import codecs
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

FORMS = (
    "hex, base64, a list of numbers, a string with escapes, a hex dump,"
    " or JSON or a log with one of those in it"
)


class Spelled(NamedTuple):
    data: bytes
    form: str
    place: str = ""  # the field or the line, if there is other text around it
    shortened: bool = False  # whatever printed it left the end out


class BadText(Exception):
    """The text is in a form that we know, with a mistake in it."""


# Type marks and comments that languages put among the numbers of a list.
_DRESSING = re.compile(
    r"\((?:byte|u?int8_t)\) ?|\.toU?Byte\(\)|(?<=[0-9a-f])_?[ui]8\b|(?<=\s)// .*", re.IGNORECASE
)
_NUMBER = r"(?:0[xX])?[0-9a-fA-F]++"
_SEPARATOR = r"(?:[\s,;:]++-?+|-)"
_NUMBERS = re.compile(rf"-?{_NUMBER}(?:{_SEPARATOR}{_NUMBER})*+")
_BASE64 = re.compile(r"(?:[\w+/-]{16,}+\s++)*+[\w+/-]*+\s*+={0,2}", re.ASCII)
_BYTE_ESCAPE = re.compile(r"\\(?:x[0-9a-fA-F]{2}|[0-7])")
_STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
_ELLIPSIS = re.compile(r"[\s,]*+(?:\.\.\.|\u2026)")
_TOKEN = re.compile(
    rf"""
    (?P<strings> (?<![\w\\]) [bBX]?{_STRING} (?:[\s+]*+ [bB]?{_STRING})*+ )
    | (?P<numbers> (?<![\w.]) -?(?:0[xX])?[0-9a-fA-F]{{1,8}}+\b
        (?:{_SEPARATOR} (?:0[xX])?[0-9a-fA-F]{{1,8}}+\b){{7,}}+ )
    | (?P<word> (?<![\w+/]) \w[\w+/-]{{15,}}+
        (?:[ \t\r]*+\n[ \t]*+ (?!--)[\w+/-]++ (?=={{0,2}}[ \t\r]*+$))*+ ={{0,2}} )
    """,
    re.VERBOSE | re.MULTILINE | re.ASCII,
)
_DUMP_LINE = re.compile(
    r"[ \t]*+(?:0x)?(?P<offset>[0-9a-fA-F]{4,16})(?: <[^>]*>)?(?P<mark>:| -)?(?P<rest>[ \t].*|)"
)
_DUMP_GROUP = re.compile(r"[ \t-]{1,3}(?:0x)?((?:[0-9a-fA-F]{2})++)(?![^ \t-])")
_MAX_REPEATED = 1 << 20  # bytes that the `*` lines of a dump may stand for
_MAX_NESTING = 4  # of text inside a string inside text


def as_text(raw: bytes) -> str | None:
    """None if `raw` is not text, and so is the packet itself."""
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError:
        return None
    return None if re.search(r"[\0-\x08]", text) else text


def spellings(text: str, place: str = "", depth: int = 0) -> Iterator[Spelled]:
    """Each run of bytes in the text. Raises BadText only for a mistake in the text as a whole."""
    text = text.strip()
    if not text or depth > _MAX_NESTING:
        return
    if (document := _json(text)) is not None:
        yield from _in_json(document, place, depth)
    elif whole := _dump(text) or _whole(text):
        yield whole._replace(place=place)
    else:
        yield from _in_text(text, place, depth)


def _inner(text: str, place: str, depth: int) -> Iterator[Spelled]:
    """A string inside other text. Most are not packets, so a mistake in one is no error."""
    try:
        yield from spellings(text, place, depth + 1)
    except BadText:
        return


# Text that is one run of bytes and nothing else


def _whole(text: str) -> Spelled | None:
    if text.startswith("\\x") and text.count("\\") == 1:  # PostgreSQL's bytea
        text = text[2:]
    if _BYTE_ESCAPE.match(text):
        return _escaped("".join(text.splitlines()))
    if re.match(r"(?:%[0-9a-fA-F]{2}){2}", text):
        return Spelled(unquote_to_bytes(text.encode(errors="replace")), "percent-encoded text")
    bare = _DRESSING.sub("", text).strip("\"'`,;[]{}<>() \t\r\n")
    if _NUMBERS.fullmatch(bare):
        return _numbers(bare)
    if bare and _BASE64.fullmatch(bare):
        try:
            return Spelled(base64.urlsafe_b64decode("".join(bare.split()) + "=="), "base64")
        except binascii.Error:
            return None
    return None


def _numbers(text: str) -> Spelled:
    """A list is decimal unless it has a hex letter, or every number in it has two digits."""
    tokens = re.findall(rf"(?:(?<!\w)-)?{_NUMBER}", text.lower())
    digits = [token.lstrip("-").removeprefix("0x") for token in tokens]
    if len(tokens) == 1 or (max(map(len, digits)) > 3 and min(map(len, digits[:-1])) > 1):
        joined = "".join(digits)
        if len(joined) % 2:
            raise BadText(f"an odd number of hex digits ({len(joined)})")
        return Spelled(bytes.fromhex(joined), "hex")
    plain = [token.lstrip("-") for token in tokens if "x" not in token]
    in_hex = all(len(token) == 2 for token in plain) or not all(map(str.isdigit, plain))
    values = []
    for position, token in enumerate(tokens, 1):
        value = int(token[:12], 16 if in_hex or "x" in token else 10)
        if not -128 <= value <= 255:
            raise BadText(f"number {position} of the list, {token[:12]}, is not a byte")
        values.append(value % 256)
    return Spelled(bytes(values), "hex" if in_hex else "a list of numbers")


def _escaped(text: str) -> Spelled | None:
    """A literal of Python, Rust, C or Go. Go prints valid UTF-8 as it is, or as \\u."""

    def utf8(escape: re.Match[str]) -> str:
        if not (code := escape[1] or escape[2]):
            return escape[0]
        return "".join(f"\\x{byte:02x}" for byte in chr(int(code, 16)).encode())

    try:
        text = re.sub(r"\\u([0-9a-f]{4})|\\U(00[0-9a-f]{6})|\\.", utf8, text)
        with warnings.catch_warnings(action="ignore"):  # of escapes that Python does not have
            data = codecs.decode(text.encode(), "unicode_escape").encode("latin-1")
    except ValueError:
        return None
    return Spelled(data, "a string with escapes")


def _dump(text: str) -> Spelled | None:
    """Lines that start with an offset. The offsets tell the bytes from the text beside them."""
    rows: list[re.Match[str]] = []
    repeated = set()  # the rows that a `*` follows
    for line in text.splitlines():
        if row := _DUMP_LINE.fullmatch(line.rstrip()):
            rows.append(row)
        elif line.strip() == "*":
            repeated.add(len(rows) - 1)
    if len(rows) < 2 and not (rows and rows[0]["mark"] and not int(rows[0]["offset"], 16)):
        return None
    for base in (16, 8):  # od counts in octal
        if data := _dump_bytes(rows, repeated, base):
            return Spelled(data, "a hex dump")
    return None


def _dump_bytes(rows: list[re.Match[str]], repeated: set[int], base: int) -> bytes | None:
    try:
        offsets = [int(row["offset"], base) for row in rows]
    except ValueError:
        return None
    width = offsets[1] - offsets[0] if len(rows) > 1 and 0 not in repeated else 16
    if not 0 < width <= 64 or offsets[-1] - offsets[0] > width * len(rows) + _MAX_REPEATED:
        return None
    # With no options, hexdump and od print 16-bit words with the low byte first.
    swapped = len(rows[0]["offset"]) == 7 and not rows[0]["mark"]
    data = bytearray()
    for index, row in enumerate(rows):
        last = index + 1 == len(rows)
        line = _dump_row(row["rest"], width, swapped)
        if not last:
            size = offsets[index + 1] - offsets[index]
            if index in repeated and line:
                line *= size // len(line)
            if not 0 < size <= len(line):
                return None
            line = line[:size]
        data += line
    return bytes(data)


def _dump_row(rest: str, width: int, swapped: bool) -> bytes:
    line, position = b"", 0
    while len(line) < width and (group := _DUMP_GROUP.match(rest, position)):
        piece = bytes.fromhex(group[1])
        line += piece[::-1] if swapped else piece
        position = group.end()
    return line


# Bytes among other text


def _json(text: str) -> Any:
    """A JSON document with strings in it, or a list of those from JSON Lines."""
    if text[0] not in '[{"' or '"' not in text:
        return None
    decoder, documents, position = json.JSONDecoder(), [], 0
    try:
        while position < len(text):
            document, position = decoder.raw_decode(text, position)
            documents.append(document)
            while text[position : position + 1].isspace():
                position += 1
    except (ValueError, RecursionError):
        return None
    if len(documents) > 1 and isinstance(documents[0], str):
        return None  # one literal over several lines
    return documents[0] if len(documents) == 1 else documents


def _in_json(document: Any, place: str, depth: int) -> Iterator[Spelled]:
    pending = [(place, document)]
    while pending:
        place, value = pending.pop()
        if isinstance(value, dict) and all(key == str(i) for i, key in enumerate(value)):
            value = list(value.values())  # as JSON.stringify writes a Uint8Array
        if isinstance(value, str):
            yield from _inner(value, place, depth)
        elif isinstance(value, dict):
            named = [(f"{place}.{key}".lstrip("."), item) for key, item in value.items()]
            pending += reversed(named)
        elif isinstance(value, list) and value:
            if all(type(item) is int and -128 <= item <= 255 for item in value):
                yield Spelled(bytes(item % 256 for item in value), "a list of numbers", place)
            else:
                pending += reversed([(f"{place}[{i}]", item) for i, item in enumerate(value)])


def _in_text(text: str, place: str, depth: int) -> Iterator[Spelled]:
    # A string with escapes may hold any characters, so its type marks are not type marks.
    if not _BYTE_ESCAPE.search(text):
        text = _DRESSING.sub("", text)
    line, counted = 1, 0
    for token in _TOKEN.finditer(text):
        line += text.count("\n", counted, token.start())
        counted = token.start()
        here = place or f"line {line}"
        content = token[0]
        if token["strings"]:
            content = "".join(part[1:-1] for part in re.findall(_STRING, content))
            if _BYTE_ESCAPE.search(content) and content.count("\\") > 1:
                if found := _escaped(content):
                    yield found._replace(place=here)
                continue
            content = re.sub(r"\\([\"'/])", r"\1", content).replace("\\n", "\n")
        shortened = bool(_ELLIPSIS.match(text, token.end()))
        for found in _inner(content, here, depth):
            yield found._replace(shortened=found.shortened or shortened)
