"""Which struct some bytes are, where it starts, and where it breaks."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from mls_driver.decode.deployed import widened
from mls_driver.decode.fields import name_of, walk
from mls_driver.decode.partial import Incomplete, read_partly
from mls_driver.mls import messages, rules
from mls_driver.mls.codec import Codec, DecodeError, Field, Uint, codec_of
from mls_driver.mls.extensions import ExternalSender
from mls_driver.mls.nodes import RATCHET_TREE, Extensions, KeyPackage, LeafNode
from mls_driver.mls.registry import MLS10

# In the order that they are tried.
STRUCTS: dict[str, Codec] = {
    "message": messages.MLSMessage.codec,
    "tree": RATCHET_TREE,
    "key-package": KeyPackage.codec,
    "leaf-node": LeafNode.codec,
    "group-info": messages.GroupInfo.codec,
    "authenticated-content": messages.AuthenticatedContent.codec,
    "welcome": messages.Welcome.codec,
    "proposal": messages.Proposal.codec,
    "commit": messages.Commit.codec,
    "messages": codec_of(tuple[messages.MLSMessage, ...]),
    "key-packages": codec_of(tuple[KeyPackage, ...]),
    "group-context": messages.GroupContext.codec,
    "external-sender": ExternalSender.codec,
    "external-senders": codec_of(tuple[ExternalSender, ...]),
    "public-message": messages.PublicMessage.codec,
    "private-message": messages.PrivateMessage.codec,
    "update-path": messages.UpdatePath.codec,
    "group-secrets": messages.GroupSecrets.codec,
    "sender-data": messages.SenderData.codec,
    "extensions": codec_of(Extensions),
}
_BY_NAME_ONLY = ("group-secrets", "sender-data", "extensions")  # too many other bytes fit these
_TRIED = [name for name in STRUCTS if name not in _BY_NAME_ONLY]

MAX_PREFIX = 32  # bytes of an application's own framing in front of a packet
_CONVINCING = 4  # evidence that bytes do not have by chance
_WEIGHED_FIELDS = 64
_WEIGHED_BYTES = 1 << 14
_LEAST_KEY = 32
_LONGEST_CLASSICAL = 140  # a P-521 signature
_AT_LEAST_A_KEY = (
    *("init_key", "encryption_key", "signature_key", "kem_output"),
    *("signature", "tree_hash", "new_member", "reference"),
)
_LEAST_CIPHERTEXT = 16  # an AEAD's tag


@dataclass(frozen=True)
class Interpretation:
    data: bytes
    roots: tuple[Field, ...]  # one, unless packets follow one another
    error: DecodeError | None = None  # in the last root, or just after it

    @property
    def start(self) -> int:
        return self.roots[0].offset

    @property
    def convincing(self) -> bool:
        """Whether these bytes are a packet even if nobody said that they were one."""
        return evidence(self.roots[0]) >= _CONVINCING


def evidence(root: Field) -> int:
    """How much the first fields look like MLS. A value counts by how seldom chance gives it."""
    return sum(_weight(field) for _, field in islice(walk(root), _WEIGHED_FIELDS))


def _weight(field: Field) -> int:
    value = field.value
    if isinstance(value, bytes):
        if field.name in _AT_LEAST_A_KEY:
            if len(value) < _LEAST_KEY:
                return -3
            return 1 if len(value) <= _LONGEST_CLASSICAL else 0  # chance gives long ones
        if field.name in ("ciphertext", "encrypted_sender_data", "encrypted_group_info"):
            return 1 if len(value) >= _LEAST_CIPHERTEXT else -3
    elif isinstance(field.codec, Uint) and not isinstance(value, Incomplete):
        if field.name == "version":
            return 2 if value == MLS10 else -4
        if field.name == "cipher_suite":
            return 2 if 0 < value < 0x100 else 0
        if field.name == "epoch":
            return 2 if value < 1 << 32 else -2
        if name_of(field.codec, value):
            return field.codec.size
    return 0


def _whole(name: str, data: bytes, start: int, unknown: bool = False) -> Field:
    """The struct that runs from `start` to the end. Raises DecodeError."""
    codec = widened(STRUCTS[name], unknown)
    value, stop = codec.read(data, start, len(data))
    if stop != len(data):
        raise DecodeError(rules.TRAILING_BYTES, stop, "the end", f"{len(data) - stop} more bytes")
    return Field(name, start, stop - start, codec, value)


def read_as(name: str, data: bytes, start: int = 0) -> Interpretation:
    """As much of this struct as there is."""
    try:
        return Interpretation(data, (_whole(name, data, start),))
    except DecodeError as error:
        if error.rule is rules.PROPOSAL_TYPE:
            with suppress(DecodeError):
                return Interpretation(data, (_whole(name, data, start, unknown=True),))
        root = read_partly(name, widened(STRUCTS[name]), data, start, len(data))
        return Interpretation(data, (root,), error)


def _fits(data: bytes, start: int, least: int) -> Field | None:
    """The first struct that runs from `start` to the end, with this much evidence."""
    for name in _TRIED:
        with suppress(DecodeError):
            root = _whole(name, data, start)
            if evidence(root) >= least:
                return root
    return None


def _sequence(data: bytes, start: int) -> Interpretation | None:
    """One whole struct, after any number of whole MLSMessages."""
    roots, codec = [], widened(STRUCTS["message"])
    while not (last := _fits(data, start, _CONVINCING)):
        try:
            value, stop = codec.read(data, start, len(data))
        except DecodeError:
            return None
        roots.append(Field("message", start, stop - start, codec, value))
        if value.version != MLS10:
            return None
        start = stop
    return Interpretation(data, (*roots, last))


def _starts(data: bytes) -> range:
    return range(max(min(MAX_PREFIX + 1, len(data) - 2 * _LEAST_KEY), 1))


def _likeliest(data: bytes, starts: Iterable[int]) -> tuple[int, str, int]:
    """The evidence for the struct whose first fields fit best, its name and its start."""

    def weighed() -> Iterator[tuple[int, str, int]]:
        end = min(len(data), _WEIGHED_BYTES)
        for start in starts:
            for name in _TRIED:
                root = read_partly(name, widened(STRUCTS[name]), data, start, end)
                yield evidence(root), name, start

    return max(weighed(), key=lambda candidate: candidate[0])


def recognise(data: bytes, thorough: bool = True) -> Interpretation | None:
    """None if the bytes look like no struct.

    `thorough` also looks for a damaged packet behind framing, which takes the longest.
    """
    if not data:
        return None
    if whole := _sequence(data, 0):
        return whole
    weight, name, _ = _likeliest(data, [0])
    # A packet that is cut short can end in a whole struct, such as the KeyPackage of an Add.
    if weight < 2 * _CONVINCING:
        for start in _starts(data)[1:]:
            if whole := _sequence(data, start):
                return whole
    cut_message = name == "message" and weight >= _CONVINCING
    if small := _fits(data, 0, weight if cut_message or weight >= 2 * _CONVINCING else 1):
        return Interpretation(data, (small,))
    if thorough and weight < 2 * _CONVINCING:
        # With so many places to try, chance does better, so more evidence is asked for.
        later, other, start = _likeliest(data, _starts(data))
        if later >= 3 * _CONVINCING:
            return read_as(other, data, start)
    if weight >= _CONVINCING:
        return read_as(name, data)
    if MLS10.to_bytes(2).startswith(data[:2]):
        return read_as("message", data)
    # Something fits to the byte, though its values are not the usual ones.
    odd = _fits(data, 0, -_CONVINCING) if len(data) > _LEAST_KEY or data == b"\0\0" else None
    return Interpretation(data, (odd,)) if odd else None
