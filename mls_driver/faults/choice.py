"""Which trials a job makes. No seed bears on it, so that a baseline holds for every seed."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import product
from zlib import crc32

from mls_driver.faults.catalogue import FAULTS
from mls_driver.faults.catalogue.situations import AMID
from mls_driver.faults.fault import Fault
from mls_driver.faults.session import Setting
from mls_driver.mls.numbering import Numbering
from mls_driver.mls.rules import Level
from mls_driver.mls.suites import ALL_SUITES

HANDSHAKES = ("public", "private")
# A trial takes several times as long in the other suites, which get a smaller share.
_QUICK_SUITES, _QUICK_SHARE = (1, 2, 3), 16


def _layer(fault: Fault) -> frozenset[str]:
    """Damaged bytes meet another parser in each layer of a packet."""
    return frozenset(fault.declared.changes if fault.defect.startswith("encoding") else ())


def _filters_a_list(fault: Fault) -> bool:
    """A committer may leave the invalid proposal out, and must then get the others right."""
    return fault.varied is AMID and fault.via.recipe.tag == "committer"


@cache
def _usual() -> frozenset[str]:
    """Every defect on each route where a check is required, and the situations that matter most.

    One defect for each rule would not do, since a second check may hide the loss of the first.
    """
    firsts: dict[object, Fault] = {}
    for fault in FAULTS.values():
        via = fault.via
        check = fault.route, fault.rule, fault.level, fault.kind, _layer(fault), fault.situation
        if via.main or (via.at_most.level is Level.MUST and not fault.situation):
            firsts[fault] = fault
        elif via.own_code or not fault.situation or _filters_a_list(fault):
            firsts.setdefault(check, fault)
        firsts.setdefault(fault.declared, fault)
    return frozenset(fault.id for fault in firsts.values())


def chosen(faults: Iterable[Fault], thorough: bool = False) -> list[Fault]:
    return [fault for fault in faults if thorough or fault.id in _usual()]


def modes(fault: Fault, handshakes: Sequence[str] = HANDSHAKES) -> list[str]:
    """The handshake modes that make sense for a fault, and that make a difference to it."""
    recipe = fault.recipe
    fitting = [mode for mode in handshakes if recipe.handshake in ("", mode)]
    return fitting if recipe.framed else fitting[:1]


def fitting_suites(
    fault: Fault, suites: Sequence[int], numbering: Numbering = ALL_SUITES
) -> list[int]:
    """Those in which the fault can be made. `numbering` is the client's."""
    fits = fault.declared.suites
    return [s for s in suites if s in numbering and (fits is None or fits(numbering[s]))]


def settings(
    fault: Fault,
    suites: Sequence[int],
    handshakes: Sequence[str] = HANDSHAKES,
    thorough: bool = False,
    numbering: Numbering = ALL_SUITES,
) -> list[Setting]:
    """A check is the same code in every suite, so most faults take one, and the suites take turns.

    Faults on one route and in one situation take the same, so that they can share their control.
    """
    suites, framings = fitting_suites(fault, suites, numbering), modes(fault, handshakes)
    if not suites or not framings:
        return []
    plain_on_main = fault.via.main and not fault.situation
    turn = crc32(f"{fault.route}/{fault.situation}".encode())
    shares = [s for s in suites for _ in range(_QUICK_SHARE if s in _QUICK_SUITES else 1)]
    suite = suites[0] if plain_on_main else shares[turn % len(shares)]
    # The plain fault on a main route is public, and its situations are mostly private.
    mode = framings[0] if plain_on_main else framings[-1 if turn >> 16 & 3 else 0]
    # A defect in the framing meets other code in each mode.
    both = thorough or (plain_on_main and fault.defect.startswith(("framing", "encoding")))
    pairs = [(suite, each) for each in (framings if both else [mode])]
    if not fault.situation and (thorough or (fault.every_suite and fault.via.main)):
        pairs += product(suites, [mode])
    return [Setting(*pair) for pair in dict.fromkeys(pairs)]
