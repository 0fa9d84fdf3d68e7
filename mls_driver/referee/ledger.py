"""All that the referee knows about one run. It comes from requests and replies alone."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from random import Random

from mls_driver.interface import pb
from mls_driver.mls import messages
from mls_driver.mls.environment import Environment
from mls_driver.mls.epoch import Epoch
from mls_driver.mls.keys import PrivateKey
from mls_driver.mls.messages import PreSharedKeyID
from mls_driver.mls.nodes import Extension, KeyPackage, LeafNode
from mls_driver.mls.policy import MUSTS, Policy, Violation
from mls_driver.mls.proposals import Proposed
from mls_driver.mls.registry import PSKType, ResumptionPSKUsage
from mls_driver.mls.state import PublicState
from mls_driver.mls.suites import SUITES, CipherSuite
from mls_driver.mls.transition import Transition
from mls_driver.referee.findings import REQUEST, Finding, accuse
from mls_driver.referee.intents import Intent, extension_set
from mls_driver.transcript.records import Opened


@dataclass(eq=False)
class Era:
    """One epoch of one group. Rival commits lead to different eras with one number."""

    group_id: bytes
    number: int
    suite_id: int
    commit: "SentCommit | None" = None  # the one that began it
    state: PublicState | None = None
    keys: Epoch | None = None  # its secrets
    # Known even for a cipher suite that we do not implement
    bare_leaves: dict[int, LeafNode] | None = None
    extensions: frozenset[Extension] | None = None
    roster: set[str] | None = None
    reinit: Intent | None = None  # what ended the group
    proposals: "dict[bytes, SentProposal]" = field(default_factory=dict)
    sent: Counter[str] = field(default_factory=Counter)  # application messages, by sender
    reports: dict[object, tuple[str, bytes]] = field(default_factory=dict)  # who first said what
    doubts: set[str] = field(default_factory=set)  # see Sent.doubts; these are about the tree

    @property
    def suite(self) -> CipherSuite | None:
        return SUITES.get(self.suite_id)

    @property
    def leaves(self) -> dict[int, LeafNode] | None:
        return self.state.tree.census.leaves if self.state else self.bare_leaves

    def shed(self) -> None:
        """Frees what can be worked out again, should anyone still be in this era."""
        self.roster = None
        if self.state:
            self.state.tree.shed()
        if self.commit and self.commit.transition:
            self.commit.transition.changes.tree.shed()

    def learn(self, state: PublicState) -> None:
        self.state = state
        self.extensions = extension_set(state.context.extensions)

    def back_to(self, number: int) -> "Era | None":
        """The era with this number that led here."""
        era = self
        while era.number > number and era.commit:
            era = era.commit.era
        return era if era.number == number else None


@dataclass(eq=False, kw_only=True)
class Sent:
    sender: str
    era: Era
    verified: bool = False  # every check that a receiver makes has been made
    doubts: set[str] = field(default_factory=set)  # SHOULD and may-differ rules that it breaks


@dataclass(eq=False, kw_only=True)
class SentMessage(Sent):
    plaintext: bytes
    authenticated_data: bytes
    generation: int  # taken to be its place among its sender's, unless it can be opened
    read_late: bool = False  # by a member who had left its epoch


@dataclass(eq=False, kw_only=True)
class SentProposal(Sent):
    intent: Intent
    number: int = 0  # its place among the run's proposals
    asked: pb.ProposalDescription | None = None
    proposed: Proposed | None = None  # None while it is sealed


@dataclass
class Effects:
    """What a commit did, by leaf index."""

    added: list[int]
    updated: list[int]
    removed: dict[int, LeafNode]
    psks: list[PreSharedKeyID]
    has_path: bool


@dataclass(eq=False, kw_only=True)
class SentCommit(Sent):
    asked: list[Intent]
    listed: list[SentProposal] = field(default_factory=list)  # those to be sent by reference
    sources: tuple[str, ...] = ()  # who else made packets that it rests on
    external: bool = False
    committer: int | None = None  # a member's leaf index, if it is known
    may_cover: set[Intent] = field(default_factory=set)  # what it is free to add to `asked`
    force_path: bool = False
    invalid_list: bool = False  # no valid commit covers all that was asked
    origin: tuple[Era, ResumptionPSKUsage] | None = None  # the group that it resumes
    psks: list[PreSharedKeyID] | None = None  # as a packet shows them, without nonces
    transition: Transition | None = None  # None while it is sealed
    opened: set[int] = field(default_factory=set)  # the nodes whose ciphertexts were checked
    effects: Effects | None = None
    new: Era = field(init=False)
    invited: set[LeafNode] = field(default_factory=set)  # those with an entry in its Welcome
    welcomed: set[LeafNode] = field(default_factory=set)  # those whose entry was checked

    def __post_init__(self) -> None:
        era = self.era
        self.new = Era(era.group_id, era.number + 1, era.suite_id, self, doubts=set(era.doubts))

    def psk_ids(self) -> list[PreSharedKeyID]:
        asked = [intent.value for intent in self.asked if intent.kind == "psk"]
        return asked if self.psks is None else self.psks


@dataclass(eq=False)
class Package:
    owner: str
    key_package: KeyPackage
    init_key: PrivateKey | None = None
    psks: set[bytes] = field(default_factory=set)
    doubts: set[str] = field(default_factory=set)
    tried: bool = False  # a Welcome for it was refused


@dataclass(eq=False)
class Actor:
    name: str
    era: Era | None = None
    first_epoch: int = 0
    leaf_index: int | None = None
    signature_key: bytes = b""
    encrypt: bool = False
    removed: bool = False  # it has been given the commit that removes it
    package: Package | None = None
    psks: set[bytes] = field(default_factory=set)
    old_psks: set[bytes] = field(default_factory=set)  # stored for an earlier state
    read: set[SentMessage] = field(default_factory=set)
    next_read: dict[tuple[Era, str], int] = field(default_factory=dict)
    situations: set[str] = field(default_factory=set)  # lasting ones, for profiles
    # In this epoch
    pending: SentCommit | None = None
    held: set[SentProposal] = field(default_factory=set)
    intents: set[Intent] = field(default_factory=set)  # those of `held`
    delivered: set[SentProposal] = field(default_factory=set)  # those it was sent to commit
    refused: set[bytes] = field(default_factory=set)

    def enter(self, era: Era) -> None:
        self.index()  # while the key that it joined with is still in the tree
        self.era, self.pending = era, None
        self.held, self.intents, self.delivered, self.refused = set(), set(), set(), set()

    def hold(self, proposals: Sequence[SentProposal]) -> None:
        self.held.update(proposals)
        self.intents.update(proposal.intent for proposal in proposals)

    def join(self, era: Era, signature_key: bytes, psks: Iterable[bytes] = ()) -> None:
        """Starts on a new state."""
        self.enter(era)
        self.first_epoch, self.removed, self.package = era.number, False, None
        self.signature_key, self.leaf_index = signature_key, None if signature_key else 0
        self.old_psks |= self.psks
        self.psks, self.situations = set(psks), set()

    def index(self) -> int | None:
        """Its leaf index, once the tree is known."""
        if self.leaf_index is None and self.era and self.era.state:
            self.leaf_index = self.era.state.tree.census.signature_keys.get(self.signature_key)
        elif self.leaf_index is None and self.era and self.era.leaves:
            leaves = self.era.leaves.items()
            keys = {leaf.signature_key: index for index, leaf in leaves}
            self.leaf_index = keys.get(self.signature_key)
        return self.leaf_index


@dataclass
class Observation:
    """What one call showed, short of a failure."""

    notes: list[Violation] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    ignored: list[Finding] = field(default_factory=list)
    opened: Opened | None = None


class Ledger:
    def __init__(
        self, checking: bool, now: Callable[[], int] | None, labels: Mapping[str, str]
    ) -> None:
        self.labels = labels  # of each actor's client
        self._habits: dict[str, set[str]] = {}
        self.checking = checking
        self.seen = Observation()
        policy = Policy(MUSTS | {REQUEST}, self.seen.notes, checking)
        # Randomness goes only into the nonces of proposals that are rehearsed and never sent.
        self.env = Environment(Random(0).randbytes, now, policy)
        self.actors: dict[str, Actor] = {}
        self.names: dict[bytes, str] = {}  # by signature key
        self.signers: dict[str, bytes] = {}  # encoded ExternalSenders
        self.keyring: dict[bytes, PrivateKey] = {}
        self.psks: dict[bytes, bytes] = {}
        self.nonces: set[tuple[str, bytes]] = set()  # of PSKs, with the client that chose each
        self.reported: dict[bytes, Era] = {}  # where each secret was first reported
        self.liberty: Finding | None = None  # a client's free choice that a script may trip on
        self.packages: dict[LeafNode, Package] = {}
        # By the bytes of the packet
        self.messages: dict[bytes, SentMessage] = {}
        self.proposals: dict[bytes, SentProposal] = {}
        self.commits: dict[bytes, SentCommit] = {}
        self.welcomes: dict[bytes, SentCommit] = {}
        self.infos: dict[bytes, Sent] = {}

    @property
    def policy(self) -> Policy:
        return self.env.policy

    def actor(self, name: str) -> Actor:
        if name not in self.actors:
            self.actors[name] = Actor(name)
        return self.actors[name]

    def habits(self, actor: str) -> set[str]:
        """The doubts that this actor's client has raised itself, and so cannot refuse for."""
        return self._habits.setdefault(self.labels.get(actor, actor), set())

    @contextmanager
    def judging(self, actor: str, what: str, doubts: set[str]) -> Iterator[None]:
        """Blames `actor` for a MUST broken inside, and adds any other broken rule to `doubts`.

        With rule checks off, what could not be followed just stays unknown.
        """
        start = len(self.seen.notes)
        try:
            yield
        except Violation as violation:
            if violation.rule not in self.policy.refused:  # a limit of ours, not of the RFC
                self.seen.notes.append(violation)
            elif self.checking:
                raise accuse(actor, what, violation) from None
        doubts.update(note.rule.id for note in self.seen.notes[start:])

    def name_of(self, leaf: LeafNode) -> str:
        known = self.names.get(leaf.signature_key)
        return leaf.credential.identity.decode(errors="replace") if known is None else known

    def roster(self, era: Era) -> set[str] | None:
        if era.roster is None and era.leaves is not None:
            era.roster = set(map(self.name_of, era.leaves.values()))
        return era.roster

    def psk(self, era: Era, psk_id: PreSharedKeyID) -> bytes | None:
        if psk_id.psktype == PSKType.EXTERNAL:
            return self.psks.get(psk_id.psk_id)
        source = era.back_to(psk_id.psk_epoch) if psk_id.psk_group_id == era.group_id else None
        return source.keys.secrets.resumption_psk if source and source.keys else None

    def intent(self, era: Era, proposed: Proposed) -> Intent:
        """What a proposal on the wire does."""
        proposal = proposed.proposal
        if (target := proposed.target()) is not None:
            leaf = (era.leaves or {}).get(target)
            name = self.name_of(leaf) if leaf else f"leaf {target}"
            return Intent("update" if isinstance(proposal, messages.Update) else "remove", name)
        if isinstance(proposal, messages.Add):
            return Intent("add", proposal.key_package.leaf_node)
        if isinstance(proposal, messages.PreSharedKey):
            return Intent("psk", proposal.psk.replace(psk_nonce=b""))
        if isinstance(proposal, messages.GroupContextExtensions):
            return Intent("extensions", extension_set(proposal.extensions))
        if isinstance(proposal, messages.ReInit):
            extensions = extension_set(proposal.extensions)
            return Intent("reinit", (proposal.group_id, proposal.cipher_suite, extensions))
        return Intent("init")
