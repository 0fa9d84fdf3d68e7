"""How a fault is declared."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from mls_driver.faults.recipes import Recipe
from mls_driver.mls.rules import Level, Rule

Kind = Literal["delivery", "encoding", "signed", "valid"]

SENDER_ONLY = "The RFC binds the sender here, and gives the receiver no step that checks it."
APPLICATION = "The RFC leaves this to the application."


@dataclass(frozen=True, eq=False)
class Fault:
    id: str
    kind: Kind
    rule: Rule
    checks: tuple[int, ...]  # their numbers in docs/faults.md
    summary: str
    control: Recipe
    recipe: Recipe
    level: Level  # of what the RFC asks of the receiver, which may be less than of the sender
    section: str
    reason: str  # for a level below MUST, or for standing against what most clients do
    every_suite: bool  # it turns on the encoding of a key or a signature

    @property
    def expected(self) -> Literal["accepted", "rejected"]:
        """What the embedded client does."""
        return "accepted" if self.kind == "valid" else "rejected"

    @property
    def tags(self) -> tuple[str, ...]:
        return self.kind, self.level.name.lower(), self.recipe.tag


def _declare(
    kind: Kind,
    id: str,
    rule: Rule,
    checks: int | tuple[int, ...],
    summary: str,
    control: Recipe,
    *,
    may: str = "",
    should: str = "",
    reason: str = "",
    section: str = "",
    every_suite: bool = False,
    **changes: Any,
) -> Fault:
    """A MUST, unless `may` or `should` says why it is less. `changes` go to `control.but`."""
    return Fault(
        id,
        kind,
        rule,
        (checks,) if isinstance(checks, int) else checks,
        summary,
        control,
        control.but(**changes),
        Level.MAY if may else Level.SHOULD if should else Level.MUST,
        section or rule.section,
        may or should or reason,
        every_suite,
    )


Declare = Callable[..., Fault]

delivery: Declare = partial(_declare, "delivery")  # a sound message in the wrong place
encoding: Declare = partial(_declare, "encoding")  # damaged bytes
signed: Declare = partial(_declare, "signed")  # signed and encrypted, and breaks one rule
valid: Declare = partial(_declare, "valid")  # unusual, and to be accepted
