"""All that the referee knows about one run. It comes from requests and replies alone."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from mls_driver.interface import pb
from mls_driver.mls import messages
from mls_driver.mls.environment import Environment
from mls_driver.mls.epoch import Epoch
from mls_driver.mls.keys import PrivateKey
from mls_driver.mls.messages import PreSharedKeyID
from mls_driver.mls.nodes import Extension, KeyPackage, LeafNode
from mls_driver.mls.policy import MUSTS, Policy, Violation
from mls_driver.mls.proposals import Proposed
from mls_driver.mls.registry import PSKType, ResumptionPSKUsage, SenderType
from mls_driver.mls.state import PublicState
from mls_driver.mls.suites import CipherSuite
from mls_driver.mls.transition import Transition
from mls_driver.referee.freshness import Freshness
from mls_driver.referee.intents import Intent, extension_set
from mls_driver.referee.packet_table import PacketTable
from mls_driver.transcript.records import Opened
from mls_driver.verdict.evidence import REQUEST, BrokenRule, Evidence, Ignored

_REFUSED = MUSTS | {REQUEST}


class Conclusive(Exception):
    """Carries the evidence at which the referee stops following a call. It stays in the package."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence


class Feature(NamedTuple):
    """Something in a packet that a careful client may refuse, though it breaks no MUST.

    The name is an Ability, or the id of a rule that is less than a MUST.
    """

    name: str
    amount: int = 0


@dataclass(eq=False)
class ObservedEpoch:
    """One epoch of one group. Rival commits lead to different epochs with one number."""

    group_id: bytes
    number: int
    suite_id: int
    suite: CipherSuite | None  # None if the referee does not know it
    commit: "SentCommit | None" = None  # the one that began it
    state: PublicState | None = None
    keys: Epoch | None = None  # its secrets
    # Known even for a cipher suite that we do not implement
    bare_leaves: dict[int, LeafNode] | None = None
    extensions: frozenset[Extension] | None = None
    roster: set[str] | None = None
    reinit: Intent | None = None  # what ended the group
    proposals: "dict[bytes, SentProposal]" = field(default_factory=dict)
    # The PrivateMessages so far, by sender and by whether they are handshakes
    sent: Counter[tuple[str, bool]] = field(default_factory=Counter)
    reports: dict[object, tuple[str, bytes]] = field(default_factory=dict)  # who first said what
    features: set[Feature] = field(default_factory=set)  # of its tree and its GroupInfo

    @property
    def leaves(self) -> dict[int, LeafNode] | None:
        return self.state.tree.census.leaves if self.state else self.bare_leaves

    def learn(self, state: PublicState) -> None:
        self.state = state
        self.extensions = extension_set(state.context.extensions)

    def back_to(self, number: int) -> "ObservedEpoch | None":
        """The epoch with this number that led here."""
        epoch = self
        while epoch.number > number and epoch.commit:
            epoch = epoch.commit.epoch
        return epoch if epoch.number == number else None


@dataclass(eq=False, kw_only=True)
class Sent:
    sender: str
    epoch: ObservedEpoch
    verified: bool = False  # every check that a receiver makes has been made
    features: set[Feature] = field(default_factory=set)
    # Of a PrivateMessage. Unless that can be opened, it is its place among its sender's.
    generation: int | None = None


@dataclass(eq=False, kw_only=True)
class SentMessage(Sent):
    plaintext: bytes
    authenticated_data: bytes
    leaf: tuple[int, bytes] | None  # its sender's leaf index and signature key
    read_late: bool = False  # by a member who had left its epoch


@dataclass(eq=False, kw_only=True)
class SentProposal(Sent):
    intent: Intent
    sender_type: SenderType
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


class Request(NamedTuple):
    """A call, as a profile's limits see it."""

    rpc: str = ""
    situations: frozenset[str] = frozenset()
    invalid: bool = False  # a correct client refuses it


@dataclass(eq=False, kw_only=True)
class SentCommit(Sent):
    request: Request
    asked: list[Intent]
    listed: list[SentProposal] = field(default_factory=list)  # those to be sent by reference
    sources: tuple[str, ...] = ()  # who else made packets that it rests on
    external: bool = False
    committer: int | None = None  # a member's leaf index, if it is known
    may_cover: set[Intent] = field(default_factory=set)  # what it is free to add to `asked`
    force_path: bool = False
    origin: tuple[ObservedEpoch, ResumptionPSKUsage] | None = None  # the group that it resumes
    psks: list[PreSharedKeyID] | None = None  # as a packet shows them, without nonces
    transition: Transition | None = None  # None while it is sealed
    opened: set[int] = field(default_factory=set)  # the nodes whose ciphertexts were checked
    effects: Effects | None = None
    new: ObservedEpoch = field(init=False)
    invited: set[LeafNode] = field(default_factory=set)  # those with an entry in its Welcome
    welcomed: set[LeafNode] = field(default_factory=set)  # those whose entry was checked

    def __post_init__(self) -> None:
        old = self.epoch
        self.new = ObservedEpoch(old.group_id, old.number + 1, old.suite_id, old.suite, self)
        self.new.features.update(old.features)

    def psk_ids(self) -> list[PreSharedKeyID]:
        if self.psks is not None:
            return self.psks
        return [intent.value for intent in self.asked if intent.kind == "psk"]


@dataclass(eq=False)
class Package:
    owner: str
    key_package: KeyPackage
    init_key: PrivateKey | None = None
    psks: set[bytes] = field(default_factory=set)
    features: set[Feature] = field(default_factory=set)
    tried: bool = False  # a Welcome for it was refused


@dataclass(eq=False)
class ObservedActor:
    name: str
    epoch: ObservedEpoch | None = None
    first_epoch: int = 0
    leaf_index: int | None = None
    signature_key: bytes = b""
    encrypt: bool = False
    removed: bool = False  # it has been given the commit that removes it
    package: Package | None = None
    used_package: Package | None = None  # the one that it joined with
    psks: set[bytes] = field(default_factory=set)
    old_psks: set[bytes] = field(default_factory=set)  # stored for an earlier state
    read: set[SentMessage] = field(default_factory=set)
    next_read: dict[tuple[ObservedEpoch, str], int] = field(default_factory=dict)
    skipped: int = 0  # the message keys that it has passed over, and may still hold
    situations: set[str] = field(default_factory=set)  # lasting ones, for profiles
    # In this epoch
    pending: SentCommit | None = None
    held: set[SentProposal] = field(default_factory=set)
    intents: set[Intent] = field(default_factory=set)  # those of `held`
    refused: set[bytes] = field(default_factory=set)

    def enter(self, epoch: ObservedEpoch) -> None:
        self.index()  # while the key that it joined with is still in the tree
        self.epoch, self.pending = epoch, None
        self.held, self.intents, self.refused = set(), set(), set()

    def hold(self, proposals: Sequence[SentProposal]) -> None:
        self.held.update(proposals)
        self.intents.update(proposal.intent for proposal in proposals)

    def join(self, epoch: ObservedEpoch, signature_key: bytes, psks: Iterable[bytes] = ()) -> None:
        """Starts on a new state. With no `signature_key`, it is the creator."""
        self.enter(epoch)
        self.first_epoch, self.removed = epoch.number, False
        self.package, self.used_package = None, self.package or self.used_package
        self.signature_key, self.leaf_index = signature_key, None if signature_key else 0
        self.old_psks |= self.psks
        self.psks, self.situations = set(psks), set()

    def index(self) -> int | None:
        """Its leaf index, once the tree is known."""
        if self.leaf_index is None and self.epoch and self.epoch.state:
            self.leaf_index = self.epoch.state.tree.census.signature_keys.get(self.signature_key)
        elif self.leaf_index is None and self.epoch and self.epoch.leaves:
            keys = {leaf.signature_key: index for index, leaf in self.epoch.leaves.items()}
            self.leaf_index = keys.get(self.signature_key)
        return self.leaf_index


class Knowledge:
    def __init__(
        self,
        labels: Mapping[str, str],
        suites: Mapping[int, CipherSuite],
        encodings: Mapping[str, Sequence[str]],
        checking: bool,
        now: Callable[[], int] | None,
    ) -> None:
        self.labels = labels  # of each actor's client
        self.suites = suites
        self.encodings = encodings  # of private keys, by label
        self.checking = checking
        # Of the call that is being followed
        self.request = Request()
        self.found: list[Evidence] = []
        self.departures: list[Violation] = []  # broken rules that are less than a MUST
        self.opened: dict[str, Opened] = {}  # by the name of the output
        self.policy = Policy(_REFUSED, self.departures, checking)
        # Randomness goes only into the nonces of proposals that are tried out and never sent.
        self.env = Environment(Random(0).randbytes, now, self.policy, suites=suites)
        self.freshness = Freshness(self.env)
        self.actors: dict[str, ObservedActor] = {}
        self.names: dict[bytes, str] = {}  # by signature key
        self.signers: dict[str, bytes] = {}  # encoded ExternalSenders
        self.keyring: dict[bytes, PrivateKey] = {}
        self.psks: dict[bytes, bytes] = {}
        self.reported: dict[bytes, tuple[ObservedEpoch, object]] = {}  # and the request for each
        self.packages: dict[LeafNode, Package] = {}
        self._own_features: dict[str, set[Feature]] = defaultdict(set)
        # By the bytes of the packet
        self.messages: dict[bytes, SentMessage] = {}
        self.proposals: dict[bytes, SentProposal] = {}
        self.commits = PacketTable[SentCommit]()
        self.welcomes = PacketTable[SentCommit]()
        self.infos = PacketTable[Sent]()

    def actor(self, name: str) -> ObservedActor:
        if name not in self.actors:
            self.actors[name] = ObservedActor(name)
        return self.actors[name]

    def first_epoch(self, group_id: bytes, suite_id: int) -> ObservedEpoch:
        return ObservedEpoch(group_id, 0, suite_id, self.suites.get(suite_id))

    def own_features(self, actor: str) -> set[Feature]:
        """Those that this actor's client puts in its own packets, and so cannot refuse."""
        return self._own_features[self.labels[actor]]

    @contextmanager
    def checking_packet(self, actor: str, packet: str, features: set[Feature]) -> Iterator[None]:
        """A MUST broken inside is evidence on `actor`. Any lesser rule is added to `features`.

        With rule checks off, what could not be followed just stays unknown.
        """
        start = len(self.departures)
        try:
            yield
        except Violation as violation:
            if violation.rule not in self.policy.refused:  # a limit of ours, not of the RFC
                self.departures.append(violation)
            elif self.checking:
                raise broken(actor, packet, violation) from None
        features.update(Feature(departure.rule.id) for departure in self.departures[start:])

    def ignored(self, actor: str, field: str, detail: str, request: Request | None = None) -> None:
        """Notes a part of a request that was left undone, and that the run can do without."""
        if self.checking:
            self.found.append(ignoring(actor, field, detail, request or self.request))

    def name_of(self, leaf: LeafNode) -> str:
        name = self.names.get(leaf.signature_key)
        return leaf.credential.identity.decode(errors="replace") if name is None else name

    def roster(self, epoch: ObservedEpoch) -> set[str] | None:
        if epoch.roster is None and epoch.leaves is not None:
            epoch.roster = set(map(self.name_of, epoch.leaves.values()))
        return epoch.roster

    def psk(self, epoch: ObservedEpoch, psk_id: PreSharedKeyID) -> bytes | None:
        if psk_id.psktype == PSKType.EXTERNAL:
            return self.psks.get(psk_id.psk_id)
        source = epoch.back_to(psk_id.psk_epoch) if psk_id.psk_group_id == epoch.group_id else None
        return source.keys.secrets.resumption_psk if source and source.keys else None

    def intent(self, epoch: ObservedEpoch, proposed: Proposed) -> Intent:
        """What a proposal on the wire does."""
        proposal = proposed.proposal
        if (target := proposed.target()) is not None:
            leaf = (epoch.leaves or {}).get(target)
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


def broken(actor: str, packet: str, violation: Violation) -> Conclusive:
    return Conclusive(BrokenRule(actor=actor, packet=packet, violation=violation))


def ignoring(actor: str, field: str, detail: str, request: Request) -> Ignored:
    """A sealed commit shows what it left undone only in a later call, so this names its own."""
    return Ignored(
        actor=actor, rpc=request.rpc, situations=request.situations, field=field, detail=detail
    )
