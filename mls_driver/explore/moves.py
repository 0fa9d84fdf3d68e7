"""Scenarios as lists of moves, which the generator draws and the shrinker edits.

A move is larger than a step: a whole commit, with its proposals and deliveries. `World` turns
moves into steps, and leaves out whatever is not valid at that point. So every list of moves,
however it was edited, gives a script that a correct client passes.
"""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass

from mls_driver.script.values import Json

SIGNER = "signer"
REQUIRED_CAPABILITIES = {"extension_type": 3, "extension_data": "AAAA"}


@dataclass(frozen=True)
class Change:
    """A proposal."""

    kind: str  # add, remove, update, psk, resume, extend, clear or signer
    target: str = ""
    sender: str = ""  # a member, SIGNER, or the target of an add; empty for "by value"


@dataclass(frozen=True)
class Move:
    kind: str  # a key of PLAYS
    actor: str
    others: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()
    options: frozenset[str] = frozenset()
    absent: frozenset[str] = frozenset()  # members who miss this commit, and so drop out

    def flags(self, *names: str) -> Json:
        return {name: True for name in names if name in self.options}


class World:
    """One group, as the moves so far have left it."""

    def __init__(self, moves: Iterable[Move] = ()) -> None:
        self.leaves: list[str | None] = []
        self.away: frozenset[str] = frozenset()  # in the tree, but no longer following
        self.epoch = 0
        self.has_signer = False
        self.steps: list[Json] = []
        self.moves: list[Move] = []  # those that were played
        self.ends: list[int] = []  # the number of steps after each of them
        for move in moves:
            self.play(move)

    def fork(self) -> "World":
        """The same group with no history, to try a move on."""
        world = copy(self)
        world.leaves, world.steps, world.moves, world.ends = list(self.leaves), [], [], []
        return world

    def members(self, *without: str | None) -> list[str]:
        return [x for x in self.leaves if x and x not in self.away and x not in without]

    def play(self, move: Move) -> bool:
        """Add the move's steps, unless it makes no sense here."""
        if move.actor in self.members() if self.leaves else move.kind == "create":
            before = len(self.steps)
            PLAYS[move.kind](self, move)
            if len(self.steps) > before:
                self.moves.append(move)
                self.ends.append(len(self.steps))
                return True
        return False

    def _step(self, action: str, actor: str, **keys: object) -> int:
        given = {"actor": actor, **keys}
        self.steps.append(
            {"action": action, **{k: v for k, v in given.items() if v not in ("", [])}}
        )
        return len(self.steps) - 1

    def _restart(self, members: list[str]) -> None:
        self.leaves, self.away = list(members), frozenset()
        self.epoch, self.has_signer = int(len(members) > 1), False

    def _advance(self, removed: list[str], added: list[str], absent: frozenset[str]) -> None:
        self.leaves = [None if name in removed else name for name in self.leaves]
        for name in added:
            if None not in self.leaves:
                self.leaves.append(None)
            self.leaves[self.leaves.index(None)] = name
        while self.leaves[-1] is None:
            self.leaves.pop()
        self.away = (self.away.difference(added) | absent).intersection(self.leaves)
        self.epoch += 1

    def create(self, move: Move) -> None:
        if not self.leaves:
            self._step("createGroup", move.actor, members=list(move.others))
            self._restart([move.actor, *move.others])

    def commit(self, move: Move) -> None:
        changes = self._valid_changes(move)
        added = [change.target for change in changes if change.kind == "add"]
        removed = [change.target for change in changes if change.kind == "remove"]
        absent = move.absent - {move.actor}
        members = self.members(move.actor, *removed, *absent)
        joiners = [name for name in added if name not in absent]
        by_reference, by_value = [], []
        # A joiner can store a PSK only once it has a key package.
        for change in sorted(changes, key=lambda change: change.kind == "psk"):
            proposal = self._propose(change, move.actor, self.members() + added)
            by_value += [proposal] if isinstance(proposal, dict) else []
            by_reference += [proposal] if isinstance(proposal, int) else []
        senders = {change.sender for change in changes}
        for rival in move.others:
            if rival in members and rival not in senders:
                self._step("commit", rival)
        keys = {"byReference": by_reference, "byValue": by_value}
        keys |= move.flags("forcePath", "externalTree")
        if "stepwise" in move.options:
            commit = self._step("commit", move.actor, **keys)
            for name in members:
                self._step("handleCommit", name, commit=commit, byReference=by_reference)
            self._step("handlePendingCommit", move.actor)
            for name in joiners:
                self._step("joinGroup", name, welcome=commit)
        else:
            self._step("fullCommit", move.actor, **keys, members=members, joiners=joiners)
        self._advance(removed, added, absent)
        for change in changes:
            if change.kind in ("extend", "clear", "signer"):
                self.has_signer = change.kind == "signer"

    def _valid_changes(self, move: Move) -> list[Change]:
        """The move's changes that make a valid proposal list (RFC 9420 section 12.2)."""
        members = self.members()
        adding = any(change.kind == "add" for change in move.changes)
        valid: dict[object, Change] = {}  # by what it touches, which it may touch only once
        for number, change in enumerate(move.changes):
            kind, target, sender = change.kind, change.target, change.sender
            allowed, touches = {
                "add": (target not in self.leaves, target),
                "remove": (target in self.leaves and target != move.actor, target),
                "update": (target in members and target != move.actor, target),
                "psk": (True, number),
                "resume": (not adding, ("resume",)),  # a joiner has no resumption PSK
                "signer": (not self.has_signer and sender in members, ("extensions",)),
            }.get(kind, (True, ("extensions",)))
            outsider = self.has_signer if sender == SIGNER else kind == "add" and sender == target
            if allowed and (not sender or sender in members or outsider):
                valid.setdefault(touches, change)
        return list(valid.values())

    def _propose(self, change: Change, host: str, holders: list[str]) -> int | Json:
        """The step that proposes the change, or its description if it goes by value."""
        if change.kind == "update":
            return self._step("updateProposal", change.target)
        if change.kind == "signer":
            return self._step("addExternalSigner", change.sender, signer=SIGNER)
        if change.kind == "add" and change.sender == change.target:
            return self._step("newMemberAddProposal", host, joiner=change.target)
        kind, keys = self._describe(change, holders)
        description = {"proposalType": kind, **keys}
        if change.sender == SIGNER:
            return self._step(
                "externalSignerProposal", SIGNER, member=host, description=description
            )
        if change.sender:
            self.steps.append({"action": f"{kind}Proposal", "actor": change.sender, **keys})
            return len(self.steps) - 1
        return description

    def _describe(self, change: Change, holders: list[str]) -> tuple[str, Json]:
        if change.kind == "add":
            return "add", {"keyPackage": self._step("createKeyPackage", change.target)}
        if change.kind == "remove":
            return "remove", {"removed": change.target}
        if change.kind == "psk":
            return "externalPSK", {"pskID": self._step("installExternalPSK", "", clients=holders)}
        if change.kind == "resume":  # of this epoch, as no client has to keep an older one
            return "resumptionPSK", {"epochID": self.epoch}
        extensions = [REQUIRED_CAPABILITIES] if change.kind == "extend" else []
        return "groupContextExtensions", {"extensions": extensions}

    def join(self, move: Move) -> None:
        if len(move.others) != 1 or move.actor in move.others:
            return
        joiner = move.others[0]
        absent = move.absent - {move.actor, joiner}
        keys = move.flags("externalTree") | ({"removePrior": True} if joiner in self.leaves else {})
        if "psks" in move.options:
            keys["psks"] = [self._step("installExternalPSK", "", clients=self.members(joiner))]
        members = self.members(move.actor, joiner, *absent)
        self._step("externalJoin", move.actor, joiner=joiner, members=members, **keys)
        self._advance([joiner], [joiner], absent)

    def talk(self, move: Move) -> None:
        keys: Json = {"plaintext": "hello"}
        if "long" in move.options:
            keys["plaintext"] = {"start": "hello", "length": 16384}
        if "authenticatedData" in move.options:
            keys["authenticatedData"] = "header"
        lost = self._step("protect", move.actor, plaintext="late") if "late" in move.options else 0
        message = self._step("protect", move.actor, **keys)
        for reader in (name for name in move.others if name in self.members(move.actor)):
            self._step("unprotect", reader, ciphertext=message)
            if lost:
                self._step("unprotect", reader, ciphertext=lost, expect="either")
            if "replay" in move.options:
                self._step("unprotect", reader, ciphertext=message, expect="refuse")

    def export(self, move: Move) -> None:
        self._step("export", move.actor)

    def verify(self, move: Move) -> None:
        if others := self._among(move):
            self._step("verifyGroup", move.actor, members=[move.actor, *others])

    def publish(self, move: Move) -> None:
        self._step("groupInfo", move.actor, **move.flags("externalTree"))

    def branch(self, move: Move) -> None:
        if others := self._among(move):
            keys = move.flags("forcePath", "externalTree") | _extensions(move)
            self._step("branch", move.actor, members=others, **keys)
            self._restart([move.actor, *others])

    def reinit(self, move: Move) -> None:
        """The actor commits and welcomes. The proposer is another member, if the move has one."""
        if self.away or len(self.members()) < 2:
            return
        proposer = next(iter(self._among(move)), move.actor)
        new = {"changeGroupID": True, **move.flags("changeCipherSuite"), **_extensions(move)}
        keys = {"proposer": proposer, **new, "members": self.members(move.actor, proposer)}
        if self.has_signer:
            description = {"proposalType": "reinit", **new}
            proposal = self._step(
                "externalSignerProposal", SIGNER, member=move.actor, description=description
            )
            keys = {"externalReinitProposal": proposal, "members": self.members(move.actor)}
        keys |= move.flags("forcePath", "externalTree")
        self._step("reinit", "", committer=move.actor, welcomer=move.actor, **keys)
        self._restart([move.actor, *self.members(move.actor)])

    def _among(self, move: Move) -> list[str]:
        return [name for name in self.members(move.actor) if name in move.others]


def _extensions(move: Move) -> Json:
    return {"extensions": [REQUIRED_CAPABILITIES]} if "extensions" in move.options else {}


PLAYS = {
    "create": World.create,
    "commit": World.commit,
    "join": World.join,
    "talk": World.talk,
    "export": World.export,
    "verify": World.verify,
    "publish": World.publish,
    "branch": World.branch,
    "reinit": World.reinit,
}
