"""Tells each kind of vector by its fields, and verifies a file of them."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mls_driver.errors import InputError
from mls_driver.text import FILE_BYTES, read_json
from mls_driver.vectors import passive, schedule, syntax, trees
from mls_driver.vectors.vector import Failure, Vector


class Kind(NamedTuple):
    name: str
    verify: Callable[[Vector], None]
    fields: Iterable[str]  # enough of them to tell it from the others


def _kind(name: str, verify: Callable[[Vector], None], fields: str) -> Kind:
    return Kind(name, verify, fields.split())


KINDS = (
    _kind("tree-math", trees.indices, "n_leaves n_nodes root sibling"),
    _kind("crypto-basics", schedule.crypto_basics, "ref_hash derive_secret sign_with_label"),
    _kind("secret-tree", schedule.secret_tree, "sender_data leaves"),
    _kind(
        "message-protection", schedule.message_protection, "proposal_pub commit_priv application"
    ),
    _kind("key-schedule", schedule.epochs, "initial_init_secret group_id epochs"),
    _kind("psk-secret", schedule.psk_secret, "psks psk_secret"),
    _kind(
        "transcript-hashes", schedule.transcript_hashes, "confirmation_key authenticated_content"
    ),
    _kind("welcome", passive.welcome, "signer_pub init_priv"),
    _kind("tree-operations", trees.operations, "tree_before tree_after proposal_sender"),
    _kind("tree-validation", trees.validation, "tree resolutions tree_hashes"),
    _kind("treekem", trees.treekem, "leaves_private update_paths"),
    Kind("messages", syntax.messages, syntax.MESSAGE_FIELDS),
    _kind(
        "passive-client", passive.passive_client, "external_psks initial_epoch_authenticator epochs"
    ),
    _kind("deserialization", syntax.deserialization, "vlbytes_header length"),
)


def recognise(values: Any) -> Kind | None:
    """The closest kind, so that a vector that lacks a field is told so."""
    if not isinstance(values, dict):
        return None

    def share(kind: Kind) -> float:
        present = [name in values for name in kind.fields]
        return sum(present) / len(present)

    best = max(KINDS, key=share)
    return best if share(best) >= 0.5 else None


def verify(values: Any) -> str | None:
    """What is wrong with the vector, if anything."""
    kind = recognise(values)
    if kind is None:
        return "not a test vector of any known kind"
    try:
        kind.verify(Vector(values))
    except Failure as failure:
        return str(failure)
    return None


def load(path: str) -> list[Any]:
    document = read_json(path, limit=4 * FILE_BYTES)
    vectors = document if isinstance(document, list) else [document]
    if not vectors:
        raise InputError(f"{path}: the list of vectors is empty")
    if not any(map(recognise, vectors)):
        raise InputError(f"{path}: these are not test vectors of any known kind")
    return vectors


@dataclass
class Tally:
    verified: int = 0
    kinds: Counter[str] = field(default_factory=Counter)
    failures: dict[int, str] = field(default_factory=dict)  # by position in the file


Spread = Callable[[Callable[[int], str | None], Iterable[int]], Iterable[str | None]]


def verify_all(vectors: list[Any], spread: Spread = map) -> Tally:
    """`spread` is a `map`, which may use several cores."""
    tally = Tally()
    problems = spread(lambda position: verify(vectors[position]), range(len(vectors)))
    for position, (values, problem) in enumerate(zip(vectors, problems, strict=True)):
        if kind := recognise(values):
            tally.kinds[kind.name] += 1
        if problem:
            tally.failures[position] = problem
        else:
            tally.verified += 1
    return tally
