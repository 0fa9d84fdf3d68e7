"""A step of a recorded run, with the values that a correct client computes in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mls_driver.clients.profiles import Profiles
from mls_driver.decode.drawing import draw
from mls_driver.interface import Exchange
from mls_driver.mls.codec import Struct
from mls_driver.mls.messages import GroupContext
from mls_driver.mls.tree import RatchetTree
from mls_driver.referee.narrowing.calls import NARROWED
from mls_driver.referee.narrowing.derivation import Derivation, Narrowing, Value
from mls_driver.run.audit import RecordedCall, replay
from mls_driver.text import clipped
from mls_driver.transcript.recorded import RecordedRun
from mls_driver.transcript.records import Record
from mls_driver.transcript.suites import run_numbering
from mls_driver.verdict.evidence import BrokenRule, WrongValue

_MAX_LEAVES = 32  # of a tree that is shown node by node
_MAX_HEX = 4096
_INDENT = " " * 9


@dataclass
class Explained:
    exchange: Exchange
    derivation: Derivation | None
    narrowing: Narrowing | None


def explain_step(
    header: Record, recorded: RecordedRun, index: int, profiles: Profiles
) -> Explained | None:
    """Of the call that failed in this step or, if none did, of its first that has values.

    None if the step has no call. Raises ValueError if the recording does not hold together.
    """
    run, result, chosen = recorded.run, recorded.result, None
    clients = {label: header["clients"].get(label, {}) for label in run["actors"].values()}
    by_label = {label: profiles.for_name(x.get("name", "")) for label, x in clients.items()}
    failed_here = result["verdict"] != "pass" and result.get("step") == index
    for call in replay(recorded, by_label, run_numbering(run), through_crash=True):
        if call.step["index"] > index:
            break
        if call.step["index"] < index:
            continue
        shows_failure = _is_wrong(call, result) or (failed_here and _is_refusal(call, result))
        if shows_failure or chosen is None or chosen.derivation is None:
            derivation = call.referee.derivation(call.later)
            narrowing = derivation.narrow(thorough=True) if derivation else None
            chosen = Explained(call.exchange, derivation, narrowing)
        if shows_failure:
            break
    return chosen


def _is_wrong(call: RecordedCall, result: Record) -> bool:
    """Whether the call broke the result's rule, or another that shows a wrong computation."""
    broken = (x.violation.rule for x in call.evidence if isinstance(x, BrokenRule | WrongValue))
    return any(rule in NARROWED or rule.id == result.get("rule") for rule in broken)


def _is_refusal(call: RecordedCall, result: Record) -> bool:
    name = call.exchange.rpc.name
    return call.exchange.error is not None and result.get("rpc", name) == name


def _status(derivation: Derivation, value: Value, narrowing: Narrowing | None) -> str:
    if value.name in derivation.wrong or (narrowing and value.name == narrowing.first_wrong):
        return "wrong"
    if narrowing and value.name in narrowing.suspects:
        return "suspect"
    return "right" if value.name in derivation.right else "unseen"


def lines(explained: Explained, full: bool) -> Iterator[str]:
    derivation, narrowing, actor = (
        explained.derivation,
        explained.narrowing,
        explained.exchange.actor,
    )
    known = [v for v in derivation.values.values() if v.correct is not None] if derivation else []
    if derivation is None or not known:
        yield f"The referee knows of no computed value behind {actor}'s {explained.exchange.rpc}."
        return
    yield f"The values that a correct client computes for {actor}'s {explained.exchange.rpc}."
    yield f"Each is marked right or WRONG where {actor}'s own packets prove it."
    yield ""
    for value in known:
        yield from _value_lines(derivation, value, narrowing, full)
    if unknown := [name for name, value in derivation.values.items() if value.correct is None]:
        yield ""
        yield f"Not known, for lack of a secret that no reply gave: {', '.join(unknown)}"
    yield ""
    yield from _conclusion(explained, derivation)


def _value_lines(
    derivation: Derivation, value: Value, narrowing: Narrowing | None, full: bool
) -> Iterator[str]:
    status, name = _status(derivation, value, narrowing), value.name
    mark = {"wrong": "WRONG", "unseen": ""}.get(status, status)
    origin = f", taken from {value.taken_from}" if value.taken_from else f" = {value.formula}"
    pointer = ""
    if narrowing and name == narrowing.last_right:
        pointer = "   <-- the last that is provably right"
    elif narrowing and name == narrowing.first_wrong:
        pointer = "   <-- the first that is provably wrong"
    yield f"{mark:7}  {name}{origin}{pointer}"
    if value.shown:
        yield from (_INDENT + "  " + line for line in _shown(value.correct, full))
    if witness := derivation.wrong.get(name):
        yield f"{_INDENT}  {witness.source} {_contrast(value.correct, witness.found, full)}"


def _conclusion(explained: Explained, derivation: Derivation) -> Iterator[str]:
    narrowing, actor = explained.narrowing, explained.exchange.actor
    if narrowing is None:
        if explained.exchange.error:
            yield (
                f"{actor} refused, and so gave away none of its values. Compare them with these in"
                " a debugger, or run the script with this client as the sender."
            )
        else:
            yield f"None of {actor}'s values is provably wrong."
        return
    if narrowing.last_right:
        proof = derivation.right[narrowing.last_right]
        yield f"Last provably right:   {narrowing.last_right}, by {proof}"
    yield f"First provably wrong:  {narrowing.first_wrong}"
    if narrowing.cause:
        yield f"Cause:                 {narrowing.cause}. That mistake gives exactly what it sent."
    else:
        yield f"The error is in:       {', '.join(narrowing.suspects)}"
        if narrowing.common:
            yield f"If there is only one:  {', '.join(narrowing.common)}"


def _hex(data: bytes, full: bool) -> str:
    return (data.hex() if full else clipped(data.hex(), _MAX_HEX)) or "no bytes"


def _shown(value: Any, full: bool) -> Iterator[str]:
    if isinstance(value, RatchetTree):
        yield from _tree_lines(value, full)
    elif isinstance(value, dict):
        for node, targets in value.items():
            yield f"node {node} is encrypted to nodes {list(targets)}"
    elif isinstance(value, list):
        yield f"nodes {value}"
    else:
        yield _hex(_encoded(value), full)


def _encoded(value: Any) -> bytes:
    if isinstance(value, tuple):
        return b"".join(map(_encoded, value))
    return bytes(value.wire if isinstance(value, Struct | RatchetTree) else value)


def _tree_lines(tree: RatchetTree, full: bool) -> Iterator[str]:
    if tree.n_leaves > _MAX_LEAVES and not full:
        yield f"a tree of {tree.n_leaves:,} leaves; --full shows each node"
        return
    yield from draw(tree.contents())
    for subtree in tree.subtrees():
        yield f"tree hash of node {subtree.index}: {subtree.hash(tree.suite).hex()}"


def _contrast(correct: Any, found: Any, full: bool) -> str:
    if found is None:
        return "does not decrypt or verify with it"
    if isinstance(found, RatchetTree):
        width = 2 * max(found.n_leaves, correct.n_leaves)
        nodes = [index for index in range(width) if found.node(index) != correct.node(index)]
        return f"has a tree that differs in nodes {clipped(str(nodes), 200)}"
    if isinstance(found, GroupContext):
        names = [name for name in found.names if getattr(found, name) != getattr(correct, name)]
        return f"has another {' and '.join(names)}: {_hex(found.wire, full)}"
    return f"has {found if isinstance(found, str) else _hex(_encoded(found), full)}"


def as_json(explained: Explained) -> Record:
    derivation, narrowing = explained.derivation, explained.narrowing
    record: Record = {"actor": explained.exchange.actor, "rpc": explained.exchange.rpc.name}
    if narrowing:
        record |= narrowing._asdict()
    record["values"] = list(_json_values(derivation, narrowing)) if derivation else []
    return record


def _json_values(derivation: Derivation, narrowing: Narrowing | None) -> Iterator[Record]:
    for value in derivation.values.values():
        if value.correct is None:
            continue
        entry: Record = {"name": value.name, "status": _status(derivation, value, narrowing)}
        if value.shown:
            entry["value"] = _plain(value.correct)
        if (witness := derivation.wrong.get(value.name)) and witness.found is not None:
            entry["found"] = _plain(witness.found)
        yield entry


def _plain(value: Any) -> Any:
    return value if isinstance(value, dict | list | str) else _encoded(value).hex()
