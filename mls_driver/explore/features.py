"""The parts of the tour that cross the protocol's features with each other, in a small group."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, permutations, product

from mls_driver.explore.moves import SIGNERS, GroupChange, Move, Requirement, commit, create
from mls_driver.explore.staging import newcomers, opposite
from mls_driver.explore.trees import Moves
from mls_driver.explore.world import World
from mls_driver.mls.registry import DEFAULT_EXTENSIONS, DEFAULT_PROPOSALS, CredentialType

KINDS = ("add", "remove", "update", "psk", "resume", "extend")

# Every client meets these: the default types need not be listed (section 11.1).
PLAIN_REQUIREMENTS = (Requirement(), Requirement(credential_types=(CredentialType.BASIC.value,)))
DEFAULT_REQUIREMENTS = (
    Requirement(extension_types=tuple(sorted(map(int, DEFAULT_EXTENSIONS)))),
    Requirement(proposal_types=tuple(sorted(map(int, DEFAULT_PROPOSALS)))),
)
# The partner does not meet this. A player puts in its place what the client lists.
BEYOND_THE_PARTNER = Requirement(credential_types=(CredentialType.X509.value,))

_WALK = 30


class FeatureGroup:
    """Builds walks in a group that is kept at a handful of members."""

    def __init__(self) -> None:
        self.world = World([create(*newcomers(4, []))])
        self.walks: list[Moves] = []
        self._turn = 0

    def play(self, *moves: Move) -> None:
        for move in moves:
            self.world.play(move)

    def turn(self, least: int = 3) -> str:
        """The next to commit, in a group with at least so many members."""
        if len(self.world.moves) >= _WALK:
            self.walks.append(self.world.moves)
            self.world = World([create(*newcomers(4, []))])
        members = self.world.members()
        if len(members) < least:
            added = newcomers(4 - len(members), members)
            self.play(commit(members[0], *(GroupChange("add", name) for name in added)))
        elif len(members) > 5:
            self.play(commit(members[0], *(GroupChange("remove", name) for name in members[3:-1])))
        self._turn += 1
        members = self.world.members()
        return members[self._turn % len(members)]

    def changes(
        self, committer: str, *wanted: tuple[str, str], spared: str = ""
    ) -> list[GroupChange]:
        """A proposal of each kind from its sender. None touches another's leaf, or `spared`."""
        world = self.world
        targets = world.members(committer, spared)
        joiners = newcomers(len(wanted), world.members())
        changes: list[GroupChange] = []
        for kind, sender in wanted:
            change = GroupChange(kind, sender=sender)
            if kind == "add":
                joiner = joiners.pop(0)
                change = GroupChange(kind, joiner, joiner if sender == "joiner" else sender)
            elif kind in ("remove", "update"):
                target = opposite(committer, targets)
                targets.remove(target)
                change = GroupChange(kind, target, target if kind == "update" else sender)
            elif kind == "extend" and world.required is not None:  # it must change something
                change = replace(change, kind="clear")
            elif kind == "resume":
                change = replace(change, age=sum(c.kind == kind for c in changes))
            changes.append(change)
        return changes

    def done(self) -> list[Moves]:
        return [*self.walks, self.world.moves]


def pair_forms(mixed: bool) -> list[tuple[tuple[str, bool], tuple[str, bool]]]:
    """Ordered pairs of proposals, each as its kind and whether it goes by reference.

    A request lists its references apart from its values, so the order between the two is the
    committer's choice. With `mixed`, these are the pairs of one reference and one value.
    """
    forms = [(kind, True) for kind in KINDS] + [(k, False) for k in KINDS if k != "update"]
    invalid = ({"add", "resume"}, {"extend"})
    return [
        (first, second)
        for first, second in product(forms, repeat=2)
        if {first[0], second[0]} not in invalid
        and (first[1] > second[1] if mixed else first[1] == second[1])
    ]


def pairs(mixed: bool) -> list[Moves]:
    group, waiting = FeatureGroup(), pair_forms(mixed)
    own = cycle((False, False, True))
    while waiting:
        committer = group.turn()
        # The pair that brings the group closest to four members saves commits that only resize it.
        spare = len(group.world.members()) - 4
        pair = min(waiting, key=lambda pair: abs(spare + _growth([kind for kind, _ in pair])))
        waiting.remove(pair)
        if all(kind == "resume" for kind, _ in pair):  # everyone must know two epochs
            group.play(commit(committer))
        proposer = committer if next(own) else opposite(committer, group.world.members(committer))
        wanted = [(kind, proposer if by_reference else "") for kind, by_reference in pair]
        group.play(commit(committer, *group.changes(committer, *wanted)))
    return group.done()


def _growth(kinds: list[str]) -> int:
    return kinds.count("add") - kinds.count("remove")


def returns() -> list[Moves]:
    """One commit removes a member and adds it again, in each order and each form."""
    group = FeatureGroup()
    for order, *by_reference in product((1, -1), (False, True), (False, True)):
        committer = group.turn()
        member, proposer, *_ = sorted(group.world.members(committer), reverse=order < 0)
        forms = zip(("remove", "add"), by_reference, strict=True)
        changes = [GroupChange(kind, member, proposer if sent else "") for kind, sent in forms]
        group.play(commit(committer, *changes[::order]))
    return group.done()


def races() -> list[Moves]:
    """A member holds each kind of pending commit when each kind of commit beats it."""
    group = FeatureGroup()
    winners = ("empty", "add", "remove", "update", "psk", "extend", "removal", "join")
    for pending, winner in product(("", "rivalAdds", "rivalRemoves", "rivalCovers"), winners):
        committer = group.turn()
        rival = opposite(committer, group.world.members(committer))
        sender = committer if pending == "rivalCovers" else ""
        if winner == "join":
            move = Move("join", committer, (*newcomers(1, group.world.members()), rival))
        elif winner == "removal":
            move = Move("commit", committer, (rival,), (GroupChange("remove", rival),))
        else:
            wanted = [(winner, sender)] if winner in KINDS else []
            changes = group.changes(committer, *wanted, spared=rival)
            move = Move("commit", committer, (rival,), tuple(changes))
        # The loser's next commit shows whether it has let go of the last one.
        group.play(move.having(pending, "tellRemoved"), commit(rival))
    return group.done()


def waiting() -> list[Moves]:
    """What a member does before a commit settles: it reads, or its proposal is lost."""
    group = FeatureGroup()
    for kind in ("", "add", "remove"):
        committer = group.turn()
        changes = group.changes(committer, *([(kind, "")] if kind else []))
        group.play(commit(committer, *changes).having("stepwise", "readWhilePending"))
    for lost, winner in product(("update", "remove"), ("", "add", "update", "join")):
        committer = group.turn()
        member = opposite(committer, group.world.members(committer))
        change = GroupChange(lost, member if lost == "update" else committer, member, lost=True)
        if winner == "join":
            move = Move("join", committer, tuple(newcomers(1, group.world.members())), (change,))
        else:
            wanted = [(winner, "")] if winner else []
            move = commit(committer, *group.changes(committer, *wanted, spared=member), change)
        # It must keep its old key, send again, and not cover the stale proposal.
        group.play(move, commit(committer), Move("talk", member, (committer,)), commit(member))
    for option in ("", "lostFirst"):  # of its two Updates, it must keep the key of either
        committer = group.turn()
        (update,) = group.changes(committer, ("update", ""))
        group.play(commit(committer, update, replace(update, lost=True)).having(option))
    return group.done()


def outsiders() -> Iterator[Moves]:
    """Each proposal from a would-be member and from each external sender, alone and with others."""
    group = FeatureGroup()
    for other in ((), ("remove", ""), ("add", ""), ("psk", ""), ("update", ""), ("add", "joiner")):
        committer = group.turn()
        wanted = [("add", "joiner"), other] if other else [("add", "joiner")]
        group.play(commit(committer, *group.changes(committer, *wanted)))
    yield from group.done()
    for signers in (SIGNERS[:1], SIGNERS):
        group = FeatureGroup()
        kinds = [kind for kind in KINDS if kind != "update"]
        for kind, beside in product(kinds, ("", "update" if signers == SIGNERS else "remove")):
            committer = group.turn()
            proposer = opposite(committer, group.world.members(committer))
            for signer in signers:  # a new list of extensions has dropped them
                group.play(commit(committer, GroupChange("signer", signer, proposer)))
            wanted = [(kind, signers[-1])] + ([(beside, "")] if beside else [])
            group.play(commit(committer, *group.changes(committer, *wanted)))
        # Those who came later must know the senders too.
        committer = group.turn()
        group.play(*(commit(committer, GroupChange("signer", name, committer)) for name in signers))
        welcomed, joined = newcomers(2, group.world.members())
        group.play(
            commit(committer, GroupChange("add", welcomed)), Move("join", committer, (joined,))
        )
        group.play(commit(joined, GroupChange("remove", committer, signers[0])))
        group.play(Move("reinit", welcomed), commit(joined))
        yield from group.done()


def requirements() -> Iterator[Moves]:
    """Requirements are set, kept and dropped while members come and go."""
    for listed in (PLAIN_REQUIREMENTS, DEFAULT_REQUIREMENTS):
        group = FeatureGroup()
        for required in listed:
            committer = group.turn()
            group.play(commit(committer, GroupChange("extend", required=required)))
            for kind in ("add", "update", "join", "remove"):
                committer = group.turn()
                if kind == "join":
                    group.play(Move("join", committer, tuple(newcomers(1, group.world.members()))))
                else:
                    group.play(commit(committer, *group.changes(committer, (kind, ""))))
            committer = group.turn()
            (add,) = group.changes(committer, ("add", ""))
            group.play(commit(committer, GroupChange("clear"), add))
        yield from group.done()


def stricter_requirements() -> Moves:
    """One commit lifts a requirement and adds who lacks it, or removes it and sets one.

    Those who meet the requirement are all on side 0, so only that side can be the client's. The
    Add goes by value, since on its own it is invalid, and a receiver might drop it.
    """
    alice, bob, carol = newcomers(3, [])
    strict = GroupChange("extend", required=BEYOND_THE_PARTNER)
    moves = [create(alice, carol), commit(alice, strict)]
    lifts = cycle(
        (GroupChange("extend"), GroupChange("clear"), GroupChange("clear"), GroupChange("extend"))
    )
    for order, first, second in product((1, -1), ("", carol), ("", carol)):
        lift = [replace(next(lifts), sender=first), GroupChange("add", bob)]
        restore = [replace(strict, sender=first), GroupChange("remove", bob, second)]
        moves += [commit(alice, *lift[::order]), commit(alice, *restore[::order])]
    return moves


def psks() -> list[Moves]:
    """Several PSKs in each order, with and without a path, for members and for joiners."""
    group = FeatureGroup()
    for count, path in product((1, 3), ((), ("forcePath",))):
        committer = group.turn()
        keys = [GroupChange("psk")] * count
        group.play(commit(committer, *keys).having(*path))
        group.play(commit(committer, *keys, *group.changes(committer, ("add", ""))).having(*path))
    for rejoin in (False, True):
        host = group.turn()
        members = group.world.members(host)
        joiner = opposite(host, members) if rejoin else newcomers(1, group.world.members())[0]
        # The joiner's first epoch has a resumption PSK like any other.
        group.play(
            Move("join", host, (joiner,)).having("psks"), commit(joiner, GroupChange("resume"))
        )
    group.play(commit(host))
    three = (GroupChange("psk"), GroupChange("resume"), GroupChange("resume", age=2))
    for changes in permutations(three):
        members = group.world.members()
        group.play(commit(members[len(group.world.moves) % len(members)], *changes))
    return group.done()


def new_parameters() -> Moves:
    """A reinit or branch from and to a group with extensions, twice in a row, and in a race."""
    alice, bob, carol = newcomers(3, [])
    extend = commit(alice, GroupChange("extend"))
    reinit, branch = Move("reinit", alice, (bob,)), Move("branch", alice, (bob, carol))
    moves = []
    for first in (reinit, branch):
        moves += [create(alice, bob, carol), extend, first.having("extensions"), commit(bob)]
        moves += [create(alice, bob, carol), first, reinit, branch, commit(bob)]
    moves += [create(alice, bob, carol), extend, reinit, commit(bob, GroupChange("resume"))]
    moves += [create(alice, bob, carol), reinit.having("extensions"), commit(bob)]
    moves += [create(alice, bob, carol), reinit.having("rival"), commit(carol)]
    # Last, as later groups keep the new suite.
    return [*moves, reinit.having("changeCipherSuite"), commit(bob), Move("talk", bob, (alice,))]


def sizes() -> Moves:
    """Each length that a request sets, on both sides of where its prefix grows (section 2.1.2)."""
    edges = (63, 64, 16383, 16384)
    alice, bob, carol = newcomers(3, [])
    talk = Move("talk", alice, (bob,))
    moves = [create(alice, bob)]
    moves += [replace(talk, length=length) for length in (0, 1, *edges, 65535, 65536)]
    moves += [replace(talk, context=length) for length in (1, *edges)]
    # With a signature of 64 bytes, these make a ciphertext of 16383 and of 16384.
    moves += [replace(talk, length=length) for length in (16299, 16300)]
    moves += [Move("export", alice, length=length) for length in (1, 33, 255, 256, 255 * 32)]
    # A label has 8 bytes before it.
    moves += [Move("export", alice, context=length) for length in (55, 56, 63, 64)]
    moves += [commit(alice, GroupChange("add", carol.ljust(length, "."))) for length in (63, 64)]
    # With a key of 32 bytes, these bring the list of extensions, the extension's data and the
    # list of senders to 63 and 64 bytes in turn.
    for length in (23, 24, 26, 27, 28):
        signer = GroupChange("signer", SIGNERS[0].ljust(length, "."), alice)
        moves += [commit(alice, signer), commit(bob, GroupChange("clear"))]
    # A Remove by value takes 7 bytes, so nine of them fill the shortest prefix.
    crowd = newcomers(11, [])
    return [
        *moves,
        create(*crowd),
        commit(alice, *(GroupChange("remove", name) for name in crowd[2:])),
    ]


def story() -> Moves:
    """Each kind of packet from each side, for a partner that makes all of its choices at once."""
    alice, bob, carol, dave, erin, frank = newcomers(6, [])
    return [
        create(alice, bob, carol, dave),
        Move("talk", alice, (bob,)),
        commit(alice),
        commit(bob, GroupChange("update", alice, alice), GroupChange("psk", sender=carol)),
        Move("talk", alice, (bob,)),
        Move("join", alice, (frank,)),
        commit(
            alice,
            GroupChange("add", erin, bob),
            GroupChange("remove", dave, alice),
            GroupChange("psk"),
        ),
        Move("join", frank, (alice,)),
        commit(alice, GroupChange("add", dave)),
        Move("verify", alice, (bob, dave)),
    ]
