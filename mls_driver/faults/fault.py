"""A defect is declared once, and gives a fault for each route and situation that can carry it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partialmethod
from typing import Any, Literal, NamedTuple

from mls_driver.faults.recipes import Recipe
from mls_driver.mls.rules import Level, Rule
from mls_driver.mls.suites import CipherSuite

Kind = Literal["delivery", "encoding", "signed", "valid"]
Changes = Mapping[str, Any]
"""Fields of a recipe and edits, as `Recipe.but` takes them."""

_BY_STRENGTH = (Level.MAY, Level.SHOULD, Level.MUST)


class Grade(NamedTuple):
    """What the RFC asks of the client under test, which may be less than it asks of a sender."""

    level: Level
    reason: str = ""  # for a level below MUST, or for standing against what most clients do
    section: str = ""  # if it is not the rule's own


def must(reason: str = "", section: str = "") -> Grade:
    return Grade(Level.MUST, reason, section)


def should(reason: str, section: str = "") -> Grade:
    return Grade(Level.SHOULD, reason, section)


def may(reason: str, section: str = "") -> Grade:
    return Grade(Level.MAY, reason, section)


MUST = must()
SENDER_ONLY = may("The RFC binds the sender here, and gives the receiver no step that checks it.")
APPLICATION = may("The RFC leaves this to the application.")


@dataclass(frozen=True, eq=False)
class Situation:
    """A way in which the group or the client's past differs from the plainest."""

    name: str
    summary: str
    changes: Changes
    # Whether it can bear only on checks that compare a message with the group's state.
    of_state: bool = True

    def fits(self, changes: Changes) -> bool:
        """A defect that sets a field for itself keeps that value."""
        return not (self.changes.keys() - {"demands", "situations"}) & changes.keys()


@dataclass(frozen=True, eq=False)
class Route:
    """One way for a defect to reach the client: an RPC, a kind of sender, a place in the packet."""

    name: str
    noun: str  # starts a summary
    recipe: Recipe
    carry: Callable[[Changes], Changes] = dict  # from a defect's changes to the recipe's
    situations: Sequence[Situation] = ()
    checks: tuple[int, ...] = ()  # those that any invalid message breaks here
    at_most: Grade = MUST  # where the RFC asks less of every check on this route
    main: bool = False  # a default job tries all its faults, in all their situations
    own_code: bool = False  # clients share little of it, so a default job tries its situations
    prefix: str | None = None  # of its faults' ids, if that is not its name

    def build(self, changes: Changes) -> Recipe:
        return self.recipe.but(**self.carry(changes))


@dataclass(frozen=True, eq=False)
class Base:
    """What a fault and its valid twin have in common, beyond the route's own recipe."""

    changes: Changes = field(default_factory=dict)
    # If that is itself unusual: the defect and the rule to charge a refusal of the twin to.
    defect: str = ""
    rule: Rule | None = None
    usual: "Base | None" = None  # the same without it


def base(**changes: Any) -> Base:
    return Base(changes)


_PLAIN = Base()


@cache
def _control(route: Route, common: Base, situation: Situation | None) -> Recipe:
    """Faults that share a control share this object, so that a client is tried on it once."""
    recipe = route.build(common.changes)
    return recipe.but(**situation.changes) if situation else recipe


@dataclass(frozen=True, eq=False)
class Defect:
    id: str
    kind: Kind
    rule: Rule
    checks: tuple[int, ...]  # their numbers in docs/faults.md
    summary: str
    base: Base
    changes: Changes
    every_suite: bool  # it turns on the encoding of a key or a signature
    suites: Callable[[CipherSuite], bool] | None  # if it can be made only in some


@dataclass(frozen=True, eq=False)
class Fault:
    id: str
    declared: Defect
    via: Route
    grade: Grade
    varied: Situation | None = None
    first: bool = False  # of its defect's faults

    @property
    def defect(self) -> str:
        return self.declared.id

    @property
    def route(self) -> str:
        return self.via.name

    @property
    def situation(self) -> str:
        return self.varied.name if self.varied else ""

    @property
    def kind(self) -> Kind:
        return self.declared.kind

    @property
    def rule(self) -> Rule:
        return self.declared.rule

    @property
    def every_suite(self) -> bool:
        return self.declared.every_suite

    @property
    def level(self) -> Level:
        return self.grade.level

    @property
    def reason(self) -> str:
        return self.grade.reason

    @property
    def section(self) -> str:
        return self.grade.section or self.rule.section

    @property
    def checks(self) -> tuple[int, ...]:
        return (*self.declared.checks, *(self.via.checks if self.kind == "signed" else ()))

    @property
    def summary(self) -> str:
        text = f"{self.via.noun}, {self.declared.summary}"
        return f"{text}; {self.varied.summary}" if self.varied else text

    @property
    def expected(self) -> Literal["accepted", "rejected"]:
        """What the embedded client does."""
        return "accepted" if self.kind == "valid" else "rejected"

    @property
    def tags(self) -> tuple[str, ...]:
        tags = self.kind, self.level.name.lower(), self.via.recipe.tag, self.situation
        return tuple(filter(None, tags))

    @property
    def control(self) -> Recipe:
        return _control(self.via, self.declared.base, self.varied)

    @property
    def plain_control(self) -> Recipe:
        """The control without what is unusual in it, if anything is."""
        common = self.declared.base
        return _control(self.via, common.usual or common, self.varied)

    @cached_property
    def recipe(self) -> Recipe:
        recipe = self.via.build({**self.declared.base.changes, **self.declared.changes})
        return recipe.but(**self.varied.changes) if self.varied else recipe


class Topic:
    """Collects the faults of the defects that are declared through it."""

    def __init__(self, name: str, stateless: Iterable[Rule] = ()) -> None:
        """`stateless` are the rules that can be checked without a look at the group's state."""
        self.name = name
        self.faults: list[Fault] = []
        self._stateless = frozenset(stateless)

    def declare(
        self,
        kind: Kind,
        name: str,
        rule: Rule,
        checks: int | tuple[int, ...],
        summary: str,
        routes: Sequence[Route],
        grade: Grade = MUST,
        *,
        on: Base = _PLAIN,
        but: Mapping[tuple[Route, ...], Grade] | None = None,
        ids: Mapping[Route, str] | None = None,
        fixed: bool = False,
        every_suite: bool = False,
        suites: Callable[[CipherSuite], bool] | None = None,
        **changes: Any,
    ) -> Base:
        """Returns the changed message, for a valid one to serve as the twin of further defects.

        `but` has the routes with another grade, and `ids` those whose fault is not named
        ROUTE-NAME. A `fixed` defect is tried in no other situation.
        """
        id = name if name.startswith(self.name) else f"{self.name}-{name}"
        numbers = (checks,) if isinstance(checks, int) else checks
        defect = Defect(id, kind, rule, numbers, summary, on, changes, every_suite, suites)
        exceptions = {route: other for group, other in (but or {}).items() for route in group}
        for route in routes:
            prefix = route.name if route.prefix is None else route.prefix
            graded = exceptions.get(route) or _on_route(kind, grade, route)
            usual = f"{prefix}-{name}" if prefix else name
            plain = Fault(ids.get(route, usual) if ids else usual, defect, route, graded)
            self.faults.append(replace(plain, first=True) if route is routes[0] else plain)
            for situation in () if fixed else route.situations:
                if self._bears_on(situation, defect):
                    varied = replace(
                        plain, id=f"{plain.id}-when-{situation.name}", varied=situation
                    )
                    self.faults.append(varied)
        return Base({**on.changes, **changes}, id, rule, on)

    def _bears_on(self, situation: Situation, defect: Defect) -> bool:
        if situation.of_state and defect.rule in self._stateless:
            return False
        return situation.fits(defect.changes) and situation.fits(defect.base.changes)

    delivery = partialmethod(declare, "delivery")  # a sound message in the wrong place
    encoding = partialmethod(declare, "encoding")  # damaged bytes
    signed = partialmethod(declare, "signed")  # signed and encrypted, and breaks one rule
    valid = partialmethod(declare, "valid")  # unusual, and to be accepted


def _on_route(kind: Kind, grade: Grade, route: Route) -> Grade:
    lower = _BY_STRENGTH.index(route.at_most.level) < _BY_STRENGTH.index(grade.level)
    return route.at_most._replace(section=grade.section) if lower and kind != "valid" else grade
