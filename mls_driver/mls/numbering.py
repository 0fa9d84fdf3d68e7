"""Which cipher suite each number stands for.

Beyond 1 to 7, implementations give one number to different suites. So a numbering is a value
that belongs to a client, and a number that it lacks is never guessed.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from mls_driver.errors import InputError
from mls_driver.mls.hpke import AEADS, KDFS
from mls_driver.mls.kems import DERIVATIONS, KEMS
from mls_driver.mls.signatures import SIGNATURE_SCHEMES
from mls_driver.mls.suites import NAMED, SUITES, CipherSuite, Parts, cipher_suite

Numbering = Mapping[int, CipherSuite]

DRAFT = "draft-ietf-mls-pq-ciphersuites-08"

_CHOICES: dict[str, Iterable[str]] = {
    "like": NAMED,
    "kem": KEMS,
    "aead": AEADS,
    "hash": KDFS,
    "signature": SIGNATURE_SCHEMES,
    "kdf": KDFS,
    "derivation": DERIVATIONS,
}
_REQUIRED = ("kem", "aead", "hash", "signature")


def suite_number(text: str) -> int:
    """A cipher suite's number, from decimal or from hex with `0x`. Raises ValueError."""
    if found := re.fullmatch(r"0[xX]([0-9a-fA-F]{1,8})|([0-9]{1,8})", text.strip()):
        number = int(found[1], 16) if found[1] else int(found[2])
        if 0 < number <= 0xFFFF:
            return number
    raise ValueError(f"{text!r} is not a cipher suite: write 1 to 65535, or hex such as 0x0010")


def show_number(number: int) -> str:
    """1 to 7 as everyone writes them, and the others in hex, as their registries do."""
    return str(number) if number in SUITES else f"0x{number:04X}"


def agreed(numberings: Iterable[Numbering]) -> dict[int, CipherSuite]:
    """Each number that one of these explains, unless another gives it to a different suite."""
    merged, disputed = dict(SUITES), set()
    for numbering in numberings:
        for number, suite in numbering.items():
            if merged.setdefault(number, suite) is not suite:
                disputed.add(number)
    return {number: suite for number, suite in merged.items() if number not in disputed}


def write_numbering(numbering: Numbering) -> dict[str, dict[str, str]]:
    """The JSON form that `read_numbering` reads. It leaves out 1 to 7, which never vary."""
    return {
        show_number(number): suite.parts._asdict()
        for number, suite in numbering.items()
        if number not in SUITES
    }


def read_numbering(entries: Any, place: str) -> dict[int, CipherSuite]:
    """Suites 1 to 7 and those of a JSON object, which maps numbers to names or to parts."""
    if not isinstance(entries, dict):
        raise InputError(f"{place}: expected an object that maps numbers to cipher suites")
    numbering = dict(SUITES)
    for key, entry in entries.items():
        try:
            number = suite_number(key)
        except ValueError as error:
            raise InputError(f"{place}: {error}") from None
        if number in SUITES:
            raise InputError(f"{place}: RFC 9420 defines suite {number}, so it cannot be changed")
        if number in numbering:
            raise InputError(f"{place}: suite {show_number(number)} is given twice")
        parts = _read_parts(entry, f"{place}, suite {show_number(number)}")
        numbering[number] = cipher_suite(number, parts)
    return numbering


def _read_parts(entry: Any, place: str) -> Parts:
    given = {"like": entry} if isinstance(entry, str) else entry
    if not isinstance(given, dict):
        raise InputError(f"{place}: expected the name of a cipher suite, or an object of its parts")
    given = {key: value for key, value in given.items() if key != "comment"}
    for key, value in given.items():
        if key not in _CHOICES:
            raise InputError(f"{place}: unknown key {key!r}; the keys are {', '.join(_CHOICES)}")
        if not isinstance(value, str) or value not in _CHOICES[key]:
            raise InputError(f"{place}: {value!r} is not one of {', '.join(_CHOICES[key])}")
    if "hash" in given:
        given.setdefault("kdf", given["hash"])
    if "like" in given:
        parts = NAMED[given.pop("like")]._replace(**given)
    elif missing := [key for key in _REQUIRED if key not in given]:
        raise InputError(f"{place}: a suite that is not `like` another needs {', '.join(missing)}")
    else:
        parts = Parts(**given)
    if parts.derivation not in parts.derivations():
        usable = " or ".join(parts.derivations())
        raise InputError(f"{place}: with {parts.kem} and {parts.kdf}, the derivation is {usable}")
    return parts
