"""Which values lie behind a call, and which further calls make a client give away more."""

from collections.abc import Mapping, Sequence
from typing import Any

from mls_driver.interface import Exchange, Rpc, pb, rpcs
from mls_driver.mls import rules
from mls_driver.referee.knowledge import Knowledge, ObservedEpoch, SentCommit
from mls_driver.referee.narrowing.commits import CommitPackets, CommitTrace, Reported
from mls_driver.referee.narrowing.derivation import Derivation
from mls_driver.referee.narrowing.trace import trace_message

# A client breaks one of these by computing something wrongly, and not by a choice that it made.
_OF_AN_EPOCH = {
    *(rules.PATH_LENGTH, rules.PATH_CIPHERTEXTS, rules.PATH_PARENT_HASH, rules.PATH_DECRYPTS),
    *(rules.PATH_KEYS, rules.WELCOME_PATH_KEYS, rules.CONFIRMATION_TAG, rules.WELCOME_TAG),
    *(rules.WELCOME_INFO, rules.INFO_STATE, rules.TREE_HASH, rules.EXTERNAL_PUB),
    *(rules.AUTHENTICATOR, rules.EXPORTER),
}
NARROWED = _OF_AN_EPOCH | {
    *(rules.MEMBERSHIP_TAG, rules.SENDER_DATA, rules.CONTENT, rules.SIGNATURE),
    rules.WELCOME_SECRETS,
}

_EXPORT = {"label": "mls-driver", "context": b"narrowing", "key_length": 32}


def follow_ups(rpc: Rpc, rule: rules.Rule) -> list[Rpc]:
    """The calls that make a client give away more, after it has broken this rule in this call."""
    if rule not in _OF_AN_EPOCH:
        return []
    if rpc is rpcs.REINIT_COMMIT:
        return [rpcs.HANDLE_PENDING_REINIT_COMMIT]
    if rpc in (rpcs.HANDLE_REINIT_COMMIT, rpcs.HANDLE_PENDING_REINIT_COMMIT):
        return []  # its group has ended
    merging = [rpcs.HANDLE_PENDING_COMMIT] if rpc is rpcs.COMMIT else []
    return merging + [other for other in (rpcs.EXPORT, rpcs.GROUP_INFO) if other is not rpc]


def follow_up_request(rpc: Rpc, state_id: int) -> Any:
    fields = _EXPORT if rpc.request is pb.ExportRequest else {}
    return rpc.request(state_id=state_id, **fields)


def ends_follow_ups(exchange: Exchange) -> bool:
    """A client may lack Export and still have GroupInfo, but it has to reach the epoch."""
    if exchange.error is None:
        return False
    return exchange.rpc.changes is rpcs.StateChange.EPOCH or exchange.error.kind == "broken"


def derive(
    known: Knowledge, exchange: Exchange, before: ObservedEpoch | None, later: Sequence[Exchange]
) -> Derivation | None:
    """The values behind a call that the referee has followed, or None if it knows of none.

    `before` is the actor's epoch when the call was made, and `later` are the follow-up calls.
    """
    actor = exchange.actor
    for name, table in (("ciphertext", known.messages), ("proposal", known.proposals)):
        data = _packet(exchange, name)
        if (sent := table.get(data)) and sent.epoch.suite:
            spoke_before = any(
                other.verified and (other.epoch, other.sender) == (sent.epoch, actor)
                for other in known.messages.values()
            )
            own = sent.sender == actor
            return trace_message(sent.epoch.suite, sent.epoch, data, own, spoke_before)
    commit = _commit_of(known, exchange, before)
    if commit is None or commit.epoch.suite is None:
        return None
    welcome = _packet(exchange, "welcome") or _bytes_of(known.welcomes, commit)
    tree = _packet(exchange, "ratchet_tree") if _packet(exchange, "welcome") else b""
    packets = CommitPackets(_bytes_of(known.commits, commit), welcome, tree)
    joined_here = known.actor(actor).first_epoch == commit.new.number or exchange.error is not None
    joins = actor != commit.sender and joined_here and before is not commit.epoch
    trace = CommitTrace(known, commit.epoch.suite, commit, actor, joins)
    return trace.trace(packets, _reported([exchange, *later]))


def _packet(exchange: Exchange, name: str) -> bytes:
    """The field of this name in the response or, failing that, in the request."""
    for message in (exchange.response, exchange.request):
        if isinstance(value := getattr(message, name, None), bytes) and value:
            return value
    return b""


def _bytes_of(table: Mapping[bytes, SentCommit], commit: SentCommit) -> bytes:
    return next((data for data, sent in table.items() if sent is commit), b"")


def _commit_of(
    known: Knowledge, exchange: Exchange, before: ObservedEpoch | None
) -> SentCommit | None:
    """The commit that the call made or was given, or else the one that began the actor's epoch."""
    if commit := _packet(exchange, "commit"):
        return known.commits.get(commit)
    if welcome := _packet(exchange, "welcome"):
        return known.welcomes.get(welcome)
    actor = known.actor(exchange.actor)
    if exchange.rpc.changes is rpcs.StateChange.EPOCH:
        return actor.pending or (actor.epoch.commit if actor.epoch else None)
    return before.commit if before else None


def _reported(exchanges: Sequence[Exchange]) -> Reported:
    reported = Reported()
    for exchange in exchanges:
        request, response = exchange.request, exchange.response
        if response is None:
            continue
        if exchange.rpc is rpcs.GROUP_INFO:
            reported.group_info, reported.tree = response.group_info, response.ratchet_tree
        elif exchange.rpc is rpcs.EXPORT:
            asked = request.label.encode(), request.context, request.key_length
            reported.exports.append((asked, response.exported_secret))
        for name in ("epoch_authenticator", "state_auth_secret"):
            reported.authenticator = getattr(response, name, reported.authenticator)
    return reported
