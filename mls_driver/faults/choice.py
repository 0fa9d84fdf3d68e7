"""Which trials a job makes. No seed bears on it, so that a baseline holds for every seed."""

from collections.abc import Iterable, Sequence
from itertools import product
from zlib import crc32

from mls_driver.faults.fault import Fault
from mls_driver.faults.session import Setting
from mls_driver.mls.suites import ALL_SUITES

HANDSHAKES = ("public", "private")
# A trial takes several times as long in the other suites, which get a smaller share.
_QUICK_SUITES, _QUICK_SHARE = (1, 2, 3), 8


def chosen(faults: Iterable[Fault], thorough: bool = False) -> list[Fault]:
    """Every defect on every route and, unless `thorough`, its situations only on main routes."""
    return [fault for fault in faults if thorough or not fault.situation or fault.via.main]


def modes(fault: Fault, handshakes: Sequence[str] = HANDSHAKES) -> list[str]:
    """The handshake modes that make sense for a fault, and that make a difference to it."""
    recipe = fault.recipe
    fitting = [mode for mode in handshakes if recipe.handshake in ("", mode)]
    return fitting if recipe.framed else fitting[:1]


def fitting_suites(fault: Fault, suites: Sequence[int]) -> list[int]:
    fits = fault.declared.suites
    return [s for s in suites if s in ALL_SUITES and (fits is None or fits(ALL_SUITES[s]))]


def settings(
    fault: Fault,
    suites: Sequence[int],
    handshakes: Sequence[str] = HANDSHAKES,
    thorough: bool = False,
) -> list[Setting]:
    """A check is the same code in every suite, so most faults take one, and the suites take turns.

    Faults on one route and in one situation take the same, so that they can share their control.
    """
    suites, framings = fitting_suites(fault, suites), modes(fault, handshakes)
    if not suites or not framings:
        return []
    plain_on_main = fault.via.main and not fault.situation
    turn = crc32(f"{fault.route}/{fault.situation}".encode())
    mode = framings[turn // 1000 % len(framings)]
    shares = [s for s in suites for _ in range(_QUICK_SHARE if s in _QUICK_SUITES else 1)]
    suite = suites[0] if plain_on_main else shares[turn % len(shares)]
    # A defect in the framing meets different code in each mode, on any route.
    both = thorough or plain_on_main or (fault.defect.startswith("framing") and not fault.situation)
    pairs = [(suite, each) for each in (framings if both else [mode])]
    if not fault.situation and (thorough or (fault.every_suite and fault.via.main)):
        pairs += product(suites, [mode])
    return [Setting(*pair) for pair in dict.fromkeys(pairs)]
