"""What generated scripts are made of. A move is larger than a step: a whole commit, say."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from mls_driver.script.values import Json

# In the tour, the names take the two sides in turn: see `side`.
NAMES = (
    *("alice", "bob", "carol", "dave", "erin", "frank", "grace", "heidi"),
    *("ivan", "judy", "karl", "lena", "mia", "nick", "olga", "pete"),
    *("quinn", "rosa", "sam", "tina", "uma", "vic", "wendy", "xena"),
    *("yuri", "zoe", "abel", "beth", "cleo", "dan", "eli", "fay"),
    *("gus", "hana", "ida", "jon", "kim", "leo", "max", "nora"),
)
SIGNERS = ("signer", "signer2")
SIGNER = SIGNERS[0]


def side(name: str) -> int:
    """0 or 1. A name may be padded with dots, to give an identity of a certain length."""
    return (SIGNERS + NAMES).index(name.rstrip(".")) % 2


class Requirement(NamedTuple):
    """The content of a required_capabilities extension."""

    extension_types: tuple[int, ...] = ()
    proposal_types: tuple[int, ...] = ()
    credential_types: tuple[int, ...] = ()

    def extension(self) -> Json:
        fields = {name: list(types) for name, types in self._asdict().items() if types}
        return {"required_capabilities": fields}


@dataclass(frozen=True)
class GroupChange:
    """A proposal."""

    kind: str  # add, remove, update, psk, resume, extend, clear or signer
    target: str = ""
    sender: str = ""  # a member, a signer, or the target of an add; empty for "by value"
    lost: bool = False  # nobody receives it
    age: int = 0  # for resume: how many epochs back
    required: Requirement = Requirement()  # noqa: RUF009 (for extend)


@dataclass(frozen=True)
class Move:
    """`World` has a method for each kind, which says what the other fields mean for it."""

    kind: str
    actor: str
    others: tuple[str, ...] = ()
    changes: tuple[GroupChange, ...] = ()
    options: frozenset[str] = frozenset()
    absent: frozenset[str] = frozenset()  # members who miss this commit, and so drop out
    order: tuple[int, ...] = (0,)  # for talk: which of the messages are read, and in what order
    length: int | None = None  # of a plaintext or an exported secret
    context: int = 0  # the length of the authenticated data, or of an exporter's context

    def flags(self, *names: str) -> Json:
        return {name: True for name in names if name in self.options}

    def having(self, *options: str) -> "Move":
        return replace(self, options=self.options.union(options))

    def renamed(self, names: Mapping[str, str]) -> "Move":
        def new(name: str) -> str:
            return names.get(name, name)

        changes = (replace(c, target=new(c.target), sender=new(c.sender)) for c in self.changes)
        return replace(
            self,
            actor=new(self.actor),
            others=tuple(map(new, self.others)),
            changes=tuple(changes),
            absent=frozenset(map(new, self.absent)),
        )


def commit(actor: str, *changes: GroupChange) -> Move:
    return Move("commit", actor, changes=changes)


def create(*members: str) -> Move:
    return Move("create", members[0], members[1:])


def names_in(moves: Iterable[Move]) -> list[str]:
    """The members that the moves name, in order of first appearance."""
    names: list[str] = []
    for move in moves:
        names += [move.actor, *move.others, *(change.target for change in move.changes)]
    return [name for name in dict.fromkeys(names) if name and not name.startswith(SIGNER)]
