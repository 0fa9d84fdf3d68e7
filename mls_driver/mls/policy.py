"""What happens when a rule is broken."""

from collections.abc import Iterable

from mls_driver.mls import rules
from mls_driver.mls.rules import RULES, Level, Rule


def _show(value: object) -> str:
    if isinstance(value, bytes):
        return value[:64].hex() + "..." * (len(value) > 64) if value else "no bytes"
    return "" if value is None else str(value)


class Violation(Exception):
    """A broken rule, with the field that breaks it."""

    def __init__(
        self, rule: Rule, field: str = "", expected: object = None, found: object = None
    ) -> None:
        super().__init__()
        self.rule = rule
        self.field = field
        self.expected = _show(expected)
        self.found = _show(found)

    def __str__(self) -> str:
        source = f" (RFC 9420 section {self.rule.section})" if self.rule.section else ""
        values = (("expected", self.expected), ("found", self.found))
        detail = ", ".join(f"{word} {value}" for word, value in values if value)
        place = ": ".join(part for part in (self.field, detail) if part)
        return f'rule {self.rule.id}{source}, "{self.rule.text}"' + f"; {place}" * bool(place)


class Stuck(Exception):
    """Processing cannot go on past a rule that the policy let through."""


class Policy:
    """Decides which broken rules refuse a message. The others go to `notes`, if given."""

    def __init__(
        self, refused: Iterable[Rule], notes: list[Violation] | None = None, verify: bool = True
    ) -> None:
        self.refused = frozenset(refused)
        self.notes = notes
        self.verify = verify  # False skips the checks that cost time and change no state

    def without(self, *waived: Rule) -> "Policy":
        return Policy(self.refused - set(waived), self.notes, self.verify)

    def broken(
        self, rule: Rule, field: str = "", expected: object = None, found: object = None
    ) -> None:
        if rule in self.refused:
            raise Violation(rule, field, expected, found)
        if self.notes is not None:
            self.notes.append(Violation(rule, field, expected, found))

    def equal(self, rule: Rule, field: str, expected: object, found: object) -> None:
        if expected != found:
            self.broken(rule, field, expected, found)

    def fatal(
        self, rule: Rule, field: str = "", expected: object = None, found: object = None
    ) -> Stuck:
        """As `broken`, where no way forward exists: the caller raises the result."""
        self.broken(rule, field, expected, found)
        return Stuck(f"cannot go on past rule {rule.id}")


MUSTS = frozenset(rule for rule in RULES.values() if rule.level is Level.MUST)

# A client also applies the RFC's recommendation on lifetimes, and its own policy on identity.
CLIENT = Policy(MUSTS | {rules.LIFETIME, rules.SUCCESSOR, rules.EXTERNAL_REMOVE_SELF})

# For building invalid messages, and for following a group without judging it.
UNCHECKED = Policy((), verify=False)
