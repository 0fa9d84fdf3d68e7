"""The one vector that shows why a run failed.

If a client refused something valid, or computed a wrong value, the vector is valid and holds the
right values. If a client sent or accepted something invalid, the vector is invalid.
"""

from collections.abc import Iterator
from copy import deepcopy
from itertools import islice
from typing import NamedTuple

from mls_driver.errors import InputError
from mls_driver.mls.leaves import key_package_ref
from mls_driver.mls.messages import Welcome, unwrap
from mls_driver.mls.nodes import KeyPackage
from mls_driver.mls.numbering import Numbering
from mls_driver.mls.policy import Violation
from mls_driver.transcript.recorded import RecordedRun
from mls_driver.transcript.records import Record
from mls_driver.vectors.kinds import recognise
from mls_driver.vectors.vector import Failure, Mismatch, Vector, VectorProgress
from mls_driver.vectors.views import Views, epoch, suite_fields

_TRIED = 16  # members whose view of one packet is replayed


class _Candidate(NamedTuple):
    vector: Record
    point: str  # the field that holds the packet in question
    actor: str  # whose view it is


class _Replay(NamedTuple):
    corrected: bool  # the client's value was wrong, and the vector now has the right one
    refusal: Violation | None


def vector_of_failure(recorded: RecordedRun, numbering: Numbering) -> Record:
    """Raises InputError, with the reason, if no vector can show it."""
    run, result = recorded.run, recorded.result
    if result["verdict"] not in ("fail", "error"):
        raise InputError(f"run {run['run']} did not fail; its verdict is {result['verdict']}")
    if run["suite"] not in numbering:
        raise InputError(f"run {run['run']}: no profile explains its cipher suite")
    views, last = Views(numbering, past_proposals=True), result.get("step")
    for step in recorded.steps:
        for call in step["calls"]:
            if "request" not in call:
                raise InputError(f"run {run['run']} was recorded without --rpc, so it has no keys")
            if step["index"] == last and (vector := _showing(views, call, recorded)):
                return vector
            list(views.take(call))
    raise InputError(
        f"run {run['run']}: no vector shows this failure. A vector needs a packet or a value that"
        " is at fault, and a member that joined by a Welcome and has only listened since",
        *(f"left out: {reason}" for reason in views.left_out),
    )


def _showing(views: Views, call: Record, recorded: RecordedRun) -> Record | None:
    """The first vector on which the call's outcome and a correct client's differ."""
    run, result = recorded.run, recorded.result
    refused = "error" in call
    if result.get("rpc", call["rpc"]) == call["rpc"]:
        for candidate in islice(_received(views, call, run), _TRIED):
            replay = _replay(candidate, views.numbering)
            if replay is None:
                continue
            if replay.refusal is None and (refused or replay.corrected):
                return _described(candidate, None, recorded, call)
            accepted = not refused and candidate.actor == call["actor"]
            if replay.refusal and accepted and result.get("kind", "accepted") == "accepted":
                return _described(candidate, replay.refusal, recorded, call)
    if call["rpc"] == "HandlePendingCommit" and call["actor"] in views.commits:
        made = views.commits[call["actor"]]
        call = made | {"response": made["response"] | call.get("response", {})}
    reports = "epoch_authenticator" in call.get("response", {})
    for candidate in islice(_sent(views, call, run), _TRIED):
        replay = _replay(candidate, views.numbering)
        if replay and replay.refusal and replay.refusal.rule.id == result.get("rule"):
            return _described(candidate, replay.refusal, recorded, call)
        if replay and replay.corrected and reports:
            return _described(candidate, None, recorded, call)
    return None


def _members(views: Views) -> Iterator[tuple[str, Record]]:
    """Those who proposed come last, as some verifiers cannot read a member's own messages."""
    for actor in sorted(views.following, key=lambda actor: actor in views.proposers):
        yield actor, views.view(actor)


def _with_epoch(actor: str, view: Record, entry: Record) -> _Candidate:
    point = f"epochs[{len(view['epochs'])}]"
    return _Candidate(view | {"epochs": [*view["epochs"], entry]}, point, actor)


def _after(actor: str, view: Record, name: str, value: object) -> _Candidate:
    suite = {key: view[key] for key in view if key.startswith("cipher_suite")}
    point = {"resumption": "resumption.welcome"}.get(name, f"{name}[0]")
    return _Candidate(suite | {"setup": view, name: value}, point, actor)


def _group_info(views: Views, run: Record, actor: str, fields: Record) -> _Candidate:
    packets = {
        "group_info": fields.get("group_info", ""),
        "ratchet_tree": fields.get("ratchet_tree"),
    }
    return _Candidate(suite_fields(views.numbering[run["suite"]]) | packets, "group_info", actor)


def _received(views: Views, call: Record, run: Record) -> Iterator[_Candidate]:
    """What the call gave its actor. If that has not been passive, others stand in for it."""
    actor, rpc, request = call["actor"], call["rpc"], call["request"]
    response = call.get("response", {})
    own = views.view(actor) if actor in views.following else None
    members = [(actor, own)] if own else _members(views)
    if rpc == "JoinGroup" and (joined := views.joining(actor, request, response)):
        yield _Candidate(joined, "welcome", actor)
    elif rpc == "HandleBranch" and own and (joined := views.joining(actor, request, response)):
        del joined["epochs"], joined["external_psks"]
        yield _after(actor, own, "resumption", joined)
    elif rpc in ("HandleCommit", "HandleReInitCommit"):
        entry = epoch(request.get("proposal", []), request.get("commit", ""), response)
        yield from (_with_epoch(member, view, entry) for member, view in members)
    elif rpc == "Unprotect":
        read = {
            "message": request.get("ciphertext", ""),
            "plaintext": response.get("plaintext", ""),
        }
        yield from (_after(m, view, "application_messages", [read]) for m, view in members)
    elif rpc == "Export":
        asked = {
            "label": request.get("label", ""),
            "context": request.get("context", ""),
            "length": request.get("key_length", 0),
            "secret": response.get("exported_secret", ""),
        }
        yield from (_after(m, view, "exported_secrets", [asked]) for m, view in members)
    elif rpc == "ExternalJoin" and "error" in call:
        yield _group_info(views, run, actor, request)


def _sent(views: Views, call: Record, run: Record) -> Iterator[_Candidate]:
    """What the call made, as each of those that it is for would get it."""
    actor, request, response = call["actor"], call["request"], call.get("response", {})
    others = [(member, view) for member, view in _members(views) if member != actor]
    if "commit" in response:
        entry = epoch(request.get("by_reference", []), response["commit"], response)
        yield from (_with_epoch(member, view, entry) for member, view in others[: _TRIED // 2])
    elif "proposal" in response:
        for member, view in others:
            candidate = _with_epoch(member, view, epoch([response["proposal"]], "", {}))
            yield candidate._replace(point=f"{candidate.point}.proposals")
    if "welcome" in response:
        for joiner in reversed(views.packages):
            if joiner in views.following or not (
                joined := views.joining(joiner, response, response)
            ):
                continue
            if _is_addressed(joined, views.numbering):
                yield _Candidate(joined, "welcome", joiner)
    if "ciphertext" in response:
        read = {"message": response["ciphertext"], "plaintext": request.get("plaintext", "")}
        yield from (_after(m, view, "application_messages", [read]) for m, view in others)
    if "group_info" in response:
        yield _group_info(views, run, actor, response)
    if "key_package" in response:
        package = response["key_package"]
        # After a ReInit, a KeyPackage is for the new group's suite.
        number = int(package[12:16] or "0", 16) if "ReInit" in call["rpc"] else run["suite"]
        if number in views.numbering:
            fields = suite_fields(views.numbering[number]) | {"add_key_package": package}
            yield _Candidate(fields, "add_key_package", actor)


def _is_addressed(joined: Record, numbering: Numbering) -> bool:
    """False only if the Welcome can be read, and has no entry for this KeyPackage."""
    package = unwrap(bytes.fromhex(joined["key_package"]), KeyPackage)
    try:
        entries = unwrap(bytes.fromhex(joined["welcome"]), Welcome).entries
    except Violation:
        return True
    return key_package_ref(numbering[package.cipher_suite], package) in entries


def _replay(candidate: _Candidate, numbering: Numbering) -> _Replay | None:
    """None if the candidate fails before the packet in question, and so shows nothing."""
    values = candidate.vector
    values.update(deepcopy(values))  # its parts are shared with other candidates
    kind, corrected = recognise(values), False
    assert kind is not None
    while True:
        try:
            kind.verify(Vector(values, progress=VectorProgress(numbering)))
        except Mismatch as mismatch:
            if corrected:
                return None
            mismatch.correct()
            corrected = True
        except Failure as failure:
            if failure.field.startswith(candidate.point) and isinstance(failure.refusal, Violation):
                return _Replay(corrected, failure.refusal)
            return None
        else:
            return _Replay(corrected, None)


def _described(
    candidate: _Candidate, refusal: Violation | None, recorded: RecordedRun, call: Record
) -> Record:
    run, result = recorded.run, recorded.result
    description = f"{run['config']}/{run['script']}, as {candidate.actor} sees it"
    if refusal is None and candidate.actor != call["actor"]:
        description += f" (the failure was {call['actor']}'s, who was not passive)"
    fields: Record = {
        "description": f"{description}: {result.get('message', '')}",
        "valid": refusal is None,
        "failure": refusal and refusal.rule.id,
    }
    if refusal:
        rule = refusal.rule
        fields |= {"rule": rule.text, "section": rule.section, "level": rule.level}
        fields["refuse_at"] = candidate.point
    return fields | candidate.vector
