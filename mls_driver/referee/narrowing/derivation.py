"""Values that derive from one another, and what a client's packets prove about each.

A hash or a KDF gives the right output only from the right inputs. So a value that the client had
right vouches for all that it derives from, and the cause of a wrong one is among those of its
inputs for which nothing vouches.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mls_driver.mls.suites import CipherSuite
from mls_driver.referee.narrowing.slips import PREFIX, PREFIXES, Labelled, misspellings

_LISTED = 7  # suspects that a message names

Compute = Callable[..., Any]
"""Takes a `Labelled`, and then the value of each input."""


@dataclass
class Value:
    name: str
    formula: str  # how it is made, for the user
    compute: Compute
    inputs: tuple[str, ...] = ()
    labels: tuple[bytes, ...] = ()  # that `compute` uses
    slips: Mapping[str, Compute] = field(default_factory=dict)  # known mistakes, each in words
    lossy: bool = False  # it may be right though an input is wrong
    shown: bool = True  # if not, it stands for a signature or a ciphertext, which have no one value
    correct: Any = None  # None if the referee lacks an input
    taken_from: str = ""  # the packet that it was read from, as it could not be computed


class Witness(NamedTuple):
    """Something that the client gave away about a value."""

    source: str  # such as "its Welcome"
    agrees: Callable[[Any], bool]
    found: Any = None  # the client's value, if it shows
    proves: bool = True  # if not, it can only show the value to be wrong


class Narrowing(NamedTuple):
    last_right: str | None
    first_wrong: str
    suspects: tuple[str, ...]  # where the error can be, in order; the last is `first_wrong`
    cause: str = ""
    # The suspects from which all of the wrong values derive, if that is only some of them
    common: tuple[str, ...] = ()

    def __str__(self) -> str:
        """It names values and holds none, so it may go into any transcript."""
        start = "Of its values,"
        if self.last_right:
            start = f"Its values are right up to {self.last_right}, and"
        return f"{start} {self.first_wrong} is the first that is provably wrong: {self.where}"

    @property
    def where(self) -> str:
        if self.cause:
            return self.cause
        if len(self.suspects) == 1:
            return "the error is in that step"
        if self.common:
            return f"if there is only one error, it is in {_either(self.common)}"
        return f"the error is in {_either(self.suspects)}"


def _either(names: Sequence[str]) -> str:
    if len(names) > _LISTED:
        return f"one of {len(names)} steps from {names[0]} on"
    return " or ".join(filter(None, (", ".join(names[:-1]), names[-1])))


class _Slip(NamedTuple):
    cause: str
    operations: Labelled
    computes: Mapping[str, Compute]  # by the name of each value that it changes


class Derivation:
    """Values are added after their inputs, and stay in that order."""

    def __init__(self, suite: CipherSuite) -> None:
        self.suite = suite
        self.values: dict[str, Value] = {}
        self.right: dict[str, str] = {}  # what proves each
        self.wrong: dict[str, Witness] = {}
        self._operations = Labelled(suite)

    def __getitem__(self, name: str) -> Any:
        return self.values[name].correct

    def add(self, name: str, formula: str, compute: Compute, *inputs: str, **options: Any) -> str:
        value = self.values[name] = Value(name, formula, compute, inputs, **options)
        arguments = [self[source] for source in inputs]
        if all(argument is not None for argument in arguments):
            value.correct = compute(self._operations, *arguments)
        return name

    def constant(self, name: str, formula: str, value: Any, *inputs: str, **options: Any) -> str:
        """A value that `mls` has computed."""
        return self.add(name, formula, lambda *_: value, *inputs, **options)

    def take(self, name: str, source: str, found: Any) -> bool:
        """Uses the value in a packet for one that cannot be computed. False if it can be."""
        value = self.values[name]
        if value.correct is not None:
            return False
        value.correct, value.taken_from, value.inputs, value.slips = found, source, (), {}
        value.labels = ()
        return True

    def given(self, name: str, reason: str) -> None:
        """The client has this value right, without having had to derive it here."""
        if self[name] is not None and name not in self.wrong:
            self.right[name] = reason

    def witness(self, name: str, witness: Witness) -> None:
        if self[name] is None:
            return
        if not witness.agrees(self[name]):
            self.wrong.setdefault(name, witness)
            self.right.pop(name, None)
            return
        # A value that is wrong in one packet and right in another still had the right inputs.
        pending, seen = [name] if witness.proves else [], set()
        while pending:
            value = self.values[pending.pop()]
            if value.name not in seen:
                seen.add(value.name)
                if value.name not in self.wrong:
                    self.right.setdefault(value.name, witness.source)
                pending += () if value.lossy else value.inputs

    def narrow(self, thorough: bool = False) -> Narrowing | None:
        """None if nothing is provably wrong. `thorough` tries many more misspelt labels."""
        first = next((name for name in self.values if name in self.wrong), None)
        if first is None:
            return None
        suspects = self._above([first], stop=self.right)
        for slip in self._slips(suspects, thorough):
            changed = self._with(slip, suspects)
            if first in changed and self.wrong[first].agrees(changed[first]):
                culprit = next(iter(changed))
                # The slip gives the client's value, so what it starts from was right.
                source = f"{self.wrong[first].source}, given the cause"
                for name in self._above([first], stop=self.right):
                    if name not in changed:
                        self.right[name] = source
                return Narrowing(self._last_right([culprit]), culprit, (culprit,), slip.cause)
        causes = [set(self._above([name], stop=self.right)) for name in self.wrong]
        common = [name for name in suspects if all(name in cause for cause in causes)]
        fewer = tuple(common) if len(common) < len(suspects) else ()
        return Narrowing(self._last_right(suspects), first, tuple(suspects), common=fewer)

    def _above(self, names: Iterable[str], stop: Mapping[str, str]) -> list[str]:
        """These values and those that they derive from, in order."""
        found, pending = set(), list(names)
        while pending:
            if (name := pending.pop()) not in found and name not in stop:
                found.add(name)
                pending += self.values[name].inputs
        return [name for name in self.values if name in found]

    def _last_right(self, suspects: Sequence[str]) -> str | None:
        """The last one before all the suspects. One that leads to a suspect is preferred."""
        for names in (self._above(suspects, stop={}), list(self.values)):
            before = names[: names.index(suspects[0])]
            if found := next((name for name in reversed(before) if name in self.right), None):
                return found
        return None

    def _slips(self, suspects: Sequence[str], thorough: bool) -> Iterator[_Slip]:
        values = [self.values[name] for name in suspects]
        for cause in dict.fromkeys(cause for value in values for cause in value.slips):
            computes = {value.name: value.slips[cause] for value in values if cause in value.slips}
            for name, compute in computes.items():
                yield _Slip(cause, self._operations, {name: compute})
            if len(computes) > 1:  # the mistake may be in a function that they share
                yield _Slip(cause, self._operations, computes)
        labelled = {value.name: value.compute for value in values if value.labels}
        for prefix in PREFIXES if labelled else ():
            cause = f"its labels start with {_quoted(prefix)}, not {_quoted(PREFIX)}"
            yield _Slip(cause, Labelled(self.suite, prefix=prefix), labelled)
        for label in dict.fromkeys(label for value in values for label in value.labels):
            users = {value.name: value.compute for value in values if label in value.labels}
            for wrong in misspellings(label, thorough):
                cause = f"it uses the label {_quoted(wrong)} for {_quoted(label)}"
                yield _Slip(cause, Labelled(self.suite, (label, wrong)), users)

    def _with(self, slip: _Slip, suspects: Sequence[str]) -> dict[str, Any]:
        """The suspects that the slip would change, in order, each with its new value."""
        changed: dict[str, Any] = {}
        for name in suspects:
            value = self.values[name]
            arguments = [changed.get(source, self[source]) for source in value.inputs]
            if name in slip.computes:
                result = slip.computes[name](slip.operations, *arguments)
            elif not changed.keys().isdisjoint(value.inputs):
                result = value.compute(self._operations, *arguments)
            else:
                continue
            if result != value.correct:
                changed[name] = result
        return changed


def _quoted(label: bytes) -> str:
    return '"' + label.decode().replace("\0", "\\0") + '"'
