"""From moves to the steps of a script.

`World` leaves out whatever is not valid at that point. So every list of moves, however it was
edited, gives a script that a correct client passes.
"""

from collections.abc import Iterable, Sequence
from copy import copy

from mls_driver.explore.moves import NAMES, SIGNER, SIGNERS, GroupChange, Move, Requirement
from mls_driver.explore.shape import Shape, ShapeChange, apply
from mls_driver.script.values import Json

_NEED_NO_PATH = ("add", "psk", "resume")
_SET_EXTENSIONS = ("extend", "clear", "signer")


class World:
    """One group, as the moves so far have left it."""

    def __init__(self, moves: Iterable[Move] = ()) -> None:
        self.leaves: list[str | None] = []  # without trailing blanks
        self.shape = Shape()  # as it is if the committers keep to the order and the paths asked for
        self.away: frozenset[str] = frozenset()  # in the tree, but no longer following
        self.epoch = 0
        self.since: dict[str, int] = {}  # each member's first epoch
        self.signers: tuple[str, ...] = ()
        self.required: Requirement | None = None
        self.unread: tuple[tuple[str, int], ...] = ()  # a reader and a protect step
        self.steps: list[Json] = []
        self.moves: list[Move] = []  # those that were played
        self.ends: list[int] = []  # the number of steps after each of them
        # Where each of them stood among those given here
        self.places = [place for place, move in enumerate(moves) if self.play(move)]

    def fork(self) -> "World":
        """The same group with no history, to try a move on."""
        world = copy(self)
        world.steps, world.moves, world.ends = [], [], []
        return world

    def members(self, *without: str | None) -> list[str]:
        return [x for x in self.leaves if x and x not in self.away and x not in without]

    def play(self, move: Move) -> bool:
        """Add the move's steps, unless it makes no sense here."""
        before = len(self.steps)
        if move.kind == "create" or move.actor in self.members():
            getattr(self, move.kind)(move)
        if len(self.steps) > before:
            self.moves.append(move)
            self.ends.append(len(self.steps))
        return len(self.steps) > before

    def move_at(self, step: int) -> int:
        """The index in `moves` of the one that holds this step."""
        return sum(end <= step for end in self.ends)

    def _step(self, action: str, actor: str, **keys: object) -> int:
        given = {"actor": actor, **keys}
        self.steps.append(
            {"action": action, **{k: v for k, v in given.items() if v not in ("", [])}}
        )
        return len(self.steps) - 1

    def _start(self, members: list[str], options: frozenset[str]) -> None:
        self.leaves, self.shape, self.away = [members[0]], Shape(), frozenset()
        self.epoch, self.since, self.signers, self.unread = 0, {members[0]: 0}, (), ()
        self.required = Requirement() if "extensions" in options else None
        if len(members) > 1:
            transition = ShapeChange(0, adds=len(members) - 1, path="forcePath" in options)
            self._advance(transition, members[1:], frozenset())

    def _advance(self, transition: ShapeChange, added: list[str], absent: frozenset[str]) -> None:
        applied = apply(self.shape, transition)
        seats = dict(enumerate(self.leaves))
        seats |= zip(applied.joiners or (applied.committer,), added, strict=False)
        self.shape, members = applied.after, applied.after.members
        self.leaves = [seats[leaf] if leaf in members else None for leaf in range(members[-1] + 1)]
        self.away = (self.away.difference(added) | absent).intersection(self.leaves)
        self.epoch += 1
        self.since = self.since | dict.fromkeys(added, self.epoch)
        stayed = self.members(*added)
        self.unread = tuple(item for item in self.unread if item[0] in stayed)

    def _seats(self, names: Iterable[str]) -> tuple[int, ...]:
        return tuple(map(self.leaves.index, names))

    def create(self, move: Move) -> None:
        """A new group of the actor and `others`."""
        self._step("createGroup", move.actor, members=list(move.others))
        self._start([move.actor, *move.others], frozenset())

    def commit(self, move: Move) -> None:
        """`others` are rivals: each holds a pending commit when this one arrives."""
        proposed = self._valid_changes(move)
        changes = [change for change in proposed if not change.lost]
        added, removed = _targets(changes, "add"), _targets(changes, "remove")
        absent = move.absent - {move.actor}
        # One who is added again has left already, with its new key package.
        untold = added if "tellRemoved" in move.options else removed
        members = self.members(move.actor, *untold, *absent)
        joiners = [name for name in added if name not in absent]
        by_reference, by_value = self._propose_all(proposed, move.actor)
        self._rivals(
            move, [name for name in move.others if name in members], proposed, by_reference
        )
        keys = {"byReference": by_reference, "byValue": by_value}
        keys |= move.flags("forcePath", "externalTree")
        if "stepwise" in move.options:
            commit = self._step("commit", move.actor, **keys)
            message = None
            speakers = [name for name in members if name not in move.others]
            if "readWhilePending" in move.options and speakers and not any(_senders(proposed)):
                message = self._step("protect", speakers[0], plaintext="meanwhile")
                self._step("unprotect", move.actor, ciphertext=message)
            for name in members:
                self._step("handleCommit", name, commit=commit, byReference=by_reference)
            self._step("handlePendingCommit", move.actor)
            if message is not None:  # merging must not bring back the key that it has used since
                self._step("unprotect", move.actor, ciphertext=message, expect="refuse")
            for name in joiners:
                self._step("joinGroup", name, welcome=commit)
        else:
            self._step("fullCommit", move.actor, **keys, members=members, joiners=joiners)
        pathless = changes and all(change.kind in _NEED_NO_PATH for change in changes)
        transition = ShapeChange(
            self.leaves.index(move.actor),
            self._seats(removed),
            self._seats(_targets(changes, "update")),
            len(added),
            "forcePath" in move.options or not pathless,
        )
        self._advance(transition, added, absent)
        for change in changes:
            if change.kind == "signer":
                self.signers += (change.target or SIGNER,)
            elif change.kind in _SET_EXTENSIONS:
                self.signers = ()
                self.required = change.required if change.kind == "extend" else None

    def _rivals(
        self, move: Move, rivals: list[str], proposed: list[GroupChange], by_reference: list[int]
    ) -> None:
        """Each makes a commit that will lose."""
        for rival in rivals:
            affected = rival in (change.target for change in proposed if change.sender)
            lost = rival in (change.sender for change in proposed if change.lost)
            if "rivalCovers" in move.options and not (affected or lost):
                self._step("commit", rival, byReference=by_reference)
            elif rival in _senders(proposed):
                continue  # its commit would have to cover its own proposals
            elif "rivalRemoves" in move.options and rival != move.actor:
                remove = {"proposalType": "remove", "removed": move.actor}
                self._step("commit", rival, byValue=[remove])
            elif "rivalAdds" in move.options:
                taken = {*self.leaves, *move.others, *(change.target for change in proposed)}
                stranger = next(name for name in NAMES if name not in taken)
                package = self._step("createKeyPackage", stranger)
                self._step(
                    "commit", rival, byValue=[{"proposalType": "add", "keyPackage": package}]
                )
            else:
                self._step("commit", rival)

    def _valid_changes(self, move: Move) -> list[GroupChange]:
        """The move's changes that make a valid proposal list (RFC 9420 section 12.2)."""
        wanted = [change for change in move.changes if not change.lost]
        returning = [name for name in _targets(wanted, "add") if name in self.leaves]
        senders = ["", *self.members(*returning), *self.signers]
        sendable = [c for c in wanted if c.sender in senders or _is_knock(c)]
        removed = set(_targets(sendable, "remove")) - {move.actor}
        valid: dict[object, GroupChange] = {}  # by what it touches, which it may touch only once
        for number, change in enumerate(sendable):
            kind, target = change.kind, change.target
            touches: object = "extensions"
            allowed = True
            if kind == "add":
                again = target in removed and not _is_knock(change)
                allowed, touches = target not in self.leaves or again, ("add", target)
            elif kind == "remove":
                allowed, touches = target in self.leaves and target != move.actor, ("leaf", target)
            elif kind == "update":
                allowed, touches = target in self.members(move.actor, *returning), ("leaf", target)
            elif kind == "psk":
                touches = number
            elif kind == "resume":  # a joiner has no resumption PSK
                known = all(self.since[name] <= self.epoch - change.age for name in self.members())
                allowed, touches = known and not _targets(wanted, "add"), ("resume", change.age)
            elif kind == "signer":
                new = (target or SIGNER) not in self.signers
                allowed = new and change.sender in self.members()
            if allowed:
                valid.setdefault(touches, change)
        # Only with "lostFirst" does a lost proposal leave a gap in its sender's generations.
        sent = list(valid.values())
        lost = self._lost_changes(move, returning, sent)
        return [*lost, *sent] if "lostFirst" in move.options else [*sent, *lost]

    def _lost_changes(
        self, move: Move, gone: list[str], sent: list[GroupChange]
    ) -> list[GroupChange]:
        updating = _targets(sent, "update")
        idle = self.members(move.actor, *gone, *set(_senders(sent)).difference(updating))
        lost = {change.sender: change for change in move.changes if change.lost}
        return [
            change
            for sender, change in lost.items()
            if sender in idle
            and change.kind in ("update", "remove")
            and change.target in self.members(*gone)
        ]

    def _propose_all(self, changes: list[GroupChange], host: str) -> tuple[list[int], list[Json]]:
        """The steps that send the proposals, and the descriptions of those that go by value."""
        adds = [change for change in changes if change.kind == "add"]
        made: dict[str, int] = {}
        by_reference: list[int] = []
        by_value: list[Json] = []
        for change in changes:
            # A joiner can store a PSK only once it has a key package.
            for add in adds:
                if add.target not in made and (add is change or change.kind == "psk"):
                    made[add.target] = self._apply_to_join(add, host)
            proposal = self._propose(change, host, made)
            if isinstance(proposal, dict):
                by_value.append(proposal)
            elif not change.lost:
                by_reference.append(proposal)
        return by_reference, by_value

    def _apply_to_join(self, add: GroupChange, host: str) -> int:
        if _is_knock(add):
            return self._step("newMemberAddProposal", host, joiner=add.target)
        return self._step("createKeyPackage", add.target)

    def _propose(self, change: GroupChange, host: str, packages: dict[str, int]) -> int | Json:
        if change.kind == "update":
            return self._step("updateProposal", change.target)
        if change.kind == "signer":
            return self._step("addExternalSigner", change.sender, signer=change.target or SIGNER)
        if _is_knock(change):
            return packages[change.target]
        kind, keys = self._describe(change, packages)
        description = {"proposalType": kind, **keys}
        if change.sender in SIGNERS:
            return self._step(
                "externalSignerProposal", change.sender, member=host, description=description
            )
        if change.sender:
            self.steps.append({"action": f"{kind}Proposal", "actor": change.sender, **keys})
            return len(self.steps) - 1
        return description

    def _describe(self, change: GroupChange, packages: dict[str, int]) -> tuple[str, Json]:
        if change.kind == "add":
            return "add", {"keyPackage": packages[change.target]}
        if change.kind == "remove":
            return "remove", {"removed": change.target}
        if change.kind == "psk":
            holders = [*self.members(*packages), *packages]
            return "externalPSK", {"pskID": self._step("installExternalPSK", "", clients=holders)}
        if change.kind == "resume":
            return "resumptionPSK", {"epochID": self.epoch - change.age}
        extensions = [change.required.extension()] if change.kind == "extend" else []
        return "groupContextExtensions", {"extensions": extensions}

    def join(self, move: Move) -> None:
        """The first of `others` joins from the actor's GroupInfo. The rest are rivals."""
        if not move.others or move.actor == move.others[0]:
            return
        joiner, *rivals = move.others
        absent = move.absent - {move.actor, joiner}
        prior = [joiner] if joiner in self.leaves else []
        members = self.members(move.actor, joiner, *absent)
        lost = self._lost_changes(move, [joiner], [])
        self._propose_all(lost, move.actor)
        self._rivals(move, [name for name in rivals if name in (move.actor, *members)], lost, [])
        keys = move.flags("externalTree") | ({"removePrior": True} if prior else {})
        if "psks" in move.options:
            keys["psks"] = [self._step("installExternalPSK", "", clients=self.members(joiner))]
        self._step("externalJoin", move.actor, joiner=joiner, members=members, **keys)
        self._advance(ShapeChange(None, self._seats(prior)), [joiner], absent)

    def talk(self, move: Move) -> None:
        """The actor sends messages, and `others` read them.

        With "hold" they read nothing until the next `deliver`, and with "holdRest" only one.
        """
        last: Json = {"plaintext": "hello"}
        if move.length is not None:
            last["plaintext"] = {"start": "hello", "length": move.length}
        if move.context:
            last["authenticatedData"] = {"start": "header", "length": move.context}
        texts = [f"late {number}" if number else "late" for number in range(max(move.order))]
        sent = [self._step("protect", move.actor, plaintext=text) for text in texts]
        sent.append(self._step("protect", move.actor, **last))
        now = len(move.order)
        if "hold" in move.options or "holdRest" in move.options:
            now = 0 if "hold" in move.options else 1
        for reader in (name for name in move.others if name in self.members(move.actor)):
            for place, number in enumerate(move.order):
                if number in move.order[:place]:
                    if number in move.order[:now]:
                        self._step("unprotect", reader, ciphertext=sent[number], expect="refuse")
                elif place < now:
                    self._step("unprotect", reader, ciphertext=sent[number])
                else:
                    self.unread += ((reader, sent[number]),)

    def deliver(self, move: Move) -> None:
        """Everyone reads what was held back. With "replay", the last of it comes twice."""
        for reader, message in self.unread:
            self._step("unprotect", reader, ciphertext=message)
        if self.unread and "replay" in move.options:
            reader, message = self.unread[-1]
            self._step("unprotect", reader, ciphertext=message, expect="refuse")
        self.unread = ()

    def export(self, move: Move) -> None:
        keys: Json = {} if move.length is None else {"length": move.length}
        if move.context:
            keys |= {"context": {"length": move.context}, "exporterLabel": "e" * move.context}
        self._step("export", move.actor, **keys)

    def verify(self, move: Move) -> None:
        if others := self._among(move):
            self._step("verifyGroup", move.actor, members=[move.actor, *others])

    def publish(self, move: Move) -> None:
        self._step("groupInfo", move.actor, **move.flags("externalTree"))

    def branch(self, move: Move) -> None:
        """The actor and `others` go on in a group of their own."""
        if others := self._among(move):
            keys = move.flags("forcePath", "externalTree") | _extensions(move)
            self._step("branch", move.actor, members=others, **keys)
            self._start([move.actor, *others], move.options)

    def reinit(self, move: Move) -> None:
        """The actor commits, and a signer or one of `others` proposes, if there is one.

        The actor also welcomes, or with "otherWelcomes" the last of the other members does.
        With "rival", one of them holds a pending commit.
        """
        if self.away or len(self.members()) < 2:
            return
        proposer = next(iter(self._among(move)), move.actor)
        if "rival" in move.options and (rivals := self.members(move.actor, proposer)):
            self._step("commit", rivals[0])
        welcomer = self.members(move.actor)[-1] if "otherWelcomes" in move.options else move.actor
        new = {} if "sameGroupID" in move.options else {"changeGroupID": True}
        new |= move.flags("changeCipherSuite") | _extensions(move)
        keys = {"proposer": proposer, **new, "members": self.members(move.actor, proposer)}
        if self.signers:
            description = {"proposalType": "reinit", **new}
            proposal = self._step(
                "externalSignerProposal",
                self.signers[-1],
                member=move.actor,
                description=description,
            )
            keys = {"externalReinitProposal": proposal, "members": self.members(move.actor)}
        keys |= move.flags("forcePath", "externalTree")
        self._step("reinit", "", committer=move.actor, welcomer=welcomer, **keys)
        self._start([welcomer, *self.members(welcomer)], move.options)

    def _among(self, move: Move) -> list[str]:
        return [name for name in self.members(move.actor) if name in move.others]


def _targets(changes: Sequence[GroupChange], kind: str) -> list[str]:
    return [change.target for change in changes if change.kind == kind]


def _senders(changes: Iterable[GroupChange]) -> list[str]:
    return [change.target if change.kind == "update" else change.sender for change in changes]


def _is_knock(change: GroupChange) -> bool:
    """Whether a would-be member proposes its own addition."""
    return change.kind == "add" and change.sender == change.target


def _extensions(move: Move) -> Json:
    return {"extensions": [Requirement().extension()]} if "extensions" in move.options else {}
