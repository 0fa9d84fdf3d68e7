"""Tells each kind of vector by its fields, and verifies a file of them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from mls_driver.errors import InputError
from mls_driver.mls.numbering import Numbering
from mls_driver.mls.policy import Violation
from mls_driver.mls.rules import RULES
from mls_driver.mls.suites import ALL_SUITES
from mls_driver.text import FILE_BYTES, read_json
from mls_driver.vectors import passive, schedule, syntax, trees
from mls_driver.vectors.vector import Failure, Missing, Vector, VectorProgress

MAX_FILE = 4 * FILE_BYTES


class Kind(NamedTuple):
    name: str
    verify: Callable[[Vector], None]
    fields: frozenset[str]  # all but `cipher_suite`


def _kind(name: str, verify: Callable[[Vector], None], *fields: str) -> Kind:
    return Kind(name, verify, frozenset(" ".join(fields).split()))


KINDS = (
    _kind("tree-math", trees.indices, "n_leaves n_nodes root left right parent sibling"),
    _kind(
        "crypto-basics",
        schedule.crypto_basics,
        "ref_hash expand_with_label derive_secret derive_tree_secret",
        "sign_with_label encrypt_with_label",
    ),
    _kind("secret-tree", schedule.secret_tree, "sender_data encryption_secret leaves"),
    _kind(
        "message-protection",
        schedule.message_protection,
        "group_id epoch tree_hash confirmed_transcript_hash signature_priv signature_pub",
        "encryption_secret sender_data_secret membership_key proposal proposal_pub proposal_priv",
        "commit commit_pub commit_priv application application_priv",
    ),
    _kind("key-schedule", schedule.epochs, "initial_init_secret group_id epochs"),
    _kind("psk-secret", schedule.psk_secret, "psks psk_secret"),
    _kind(
        "transcript-hashes",
        schedule.transcript_hashes,
        "confirmation_key authenticated_content interim_transcript_hash_before",
        "confirmed_transcript_hash_after interim_transcript_hash_after",
    ),
    _kind("welcome", passive.welcome, "signer_pub init_priv key_package welcome"),
    _kind(
        "tree-operations",
        trees.operations,
        "tree_before tree_hash_before proposal proposal_sender tree_after tree_hash_after",
    ),
    _kind("tree-validation", trees.validation, "tree group_id resolutions tree_hashes"),
    _kind(
        "treekem",
        trees.treekem,
        "group_id epoch confirmed_transcript_hash ratchet_tree leaves_private update_paths",
    ),
    _kind("messages", syntax.messages, *syntax.MESSAGE_FIELDS),
    _kind(
        "passive-client",
        passive.passive_client,
        "external_psks key_package signature_priv encryption_priv init_priv welcome ratchet_tree",
        "initial_epoch_authenticator epochs",
    ),
    _kind("deserialization", syntax.deserialization, "vlbytes_header length"),
    # Our own
    _kind("application-messages", passive.application_messages, "setup application_messages"),
    _kind("exported-secrets", passive.exported_secrets, "setup exported_secrets"),
    _kind("add-key-package", passive.adding, "setup add_key_package"),
    _kind("resumption", passive.resumption, "setup resumption"),
    _kind("external-join", passive.external_join, "group_info ratchet_tree"),
)


def recognise(values: Any) -> Kind | None:
    """The kind that has the most of its fields, and of those the one that lacks the fewest."""
    if not isinstance(values, dict):
        return None
    best = max(KINDS, key=lambda kind: (len(kind.fields & values.keys()), -len(kind.fields)))
    shared = len(best.fields & values.keys())
    is_vector = shared > 1 or (shared == 1 and ("cipher_suite" in values or len(values) == 1))
    return best if is_vector else None


class Verified(NamedTuple):
    problem: str | None
    lacks: tuple[str, ...] = ()  # the fields of a partial vector
    notes: tuple[str, ...] = ()


def verify(values: Any, numbering: Numbering = ALL_SUITES) -> Verified:
    kind = recognise(values)
    if kind is None:
        return Verified("not a test vector of any known kind")
    vector = Vector(values, progress=VectorProgress(numbering))
    progress = vector.progress
    try:
        if vector.is_null("valid") or vector.flag("valid"):
            with vector.part():
                kind.verify(vector)
        else:
            _refused(kind, vector)
    except Failure as failure:
        return Verified(str(failure))
    if progress.lacks and not progress.checks:
        return Verified(f"{', '.join(progress.lacks)}: missing")
    return Verified(None, tuple(progress.lacks), tuple(progress.notes))


def _refused(kind: Kind, vector: Vector) -> None:
    """An invalid vector has to be refused at the point and for the rule that it names."""
    point, rule = (_text(vector, name) for name in ("refuse_at", "failure"))
    try:
        kind.verify(vector)
    except Missing:
        raise
    except Failure as failure:
        refusal, place = failure.refusal, failure.field
        if not isinstance(refusal, Violation):
            raise
        if point and place != point and not place.startswith(f"{point}."):
            raise Failure(
                "refuse_at", f"it says {point}, but the refusal is of {failure}"
            ) from None
        if rule in RULES and refusal.rule.id != rule:
            raise Failure("failure", f"it says {rule}, but the refusal is of {failure}") from None
        vector.progress.checks += 1
        return
    raise Failure("valid", "it is false, but nothing in the vector is refused")


def _text(vector: Vector, name: str) -> str:
    return "" if vector.is_null(name) else vector.text(name).decode(errors="replace")


def load(path: str) -> list[Any]:
    document = read_json(path, limit=MAX_FILE)
    vectors = document if isinstance(document, list) else [document]
    if not vectors:
        raise InputError(f"{path}: the list of vectors is empty")
    if not any(map(recognise, vectors)):
        raise InputError(f"{path}: these are not test vectors of any known kind")
    return vectors


@dataclass
class Tally:
    verified: int = 0  # whole
    invalid: int = 0  # of those, the ones that were rightly refused
    partial: int = 0
    kinds: Counter[str] = field(default_factory=Counter)
    failures: dict[int, str] = field(default_factory=dict)  # by position in the file
    # What the vectors lack and what was noted, each with the positions of those that it is about
    remarks: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))


Spread = Callable[[Callable[[Any], Verified], Iterable[Any]], Iterable[Verified]]


def verify_all(
    vectors: list[Any], spread: Spread = map, numbering: Numbering = ALL_SUITES
) -> Tally:
    """`spread` is a `map`, which may use several cores."""
    tally = Tally()
    results = spread(partial(verify, numbering=numbering), vectors)
    objects = [values for values in vectors if isinstance(values, dict)]
    valid_ids = {str(values.get("id")) for values in objects if values.get("valid") is True}
    for position, (values, result) in enumerate(zip(vectors, results, strict=True)):
        if kind := recognise(values):
            tally.kinds[kind.name] += 1
        if result.problem:
            tally.failures[position] = result.problem
            continue
        remarks = list(result.notes)
        if result.lacks:
            tally.partial += 1
            fields = dict.fromkeys(re.sub(r"\[\d+\]", "[]", name) for name in result.lacks)
            remarks.append(f"checked in part, for lack of {', '.join(fields)}")
        else:
            tally.verified += 1
            tally.invalid += values.get("valid") is False
        if values.get("twin") and str(values["twin"]) not in valid_ids:
            remarks.append("the valid twin is not in this file")
        for remark in remarks:
            tally.remarks[remark].append(position)
    return tally
