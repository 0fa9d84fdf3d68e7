"""For each RPC, what its request asks of a client, and how the referee follows its response."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from mls_driver.interface import RPCS, Rpc, pb, rpcs
from mls_driver.interface.descriptions import describe
from mls_driver.mls import rules
from mls_driver.mls.extensions import ExternalSender
from mls_driver.mls.leaves import check_signature_key
from mls_driver.mls.messages import Add, unwrap
from mls_driver.mls.nodes import KeyPackage
from mls_driver.mls.policy import Violation
from mls_driver.mls.registry import SenderType
from mls_driver.mls.resumption import BRANCH, REINIT
from mls_driver.referee import deliveries, infos, packets, reports, requests
from mls_driver.referee.commits import follow_commit
from mls_driver.referee.intents import Intent, asked_intent, extension_set, external_psk
from mls_driver.referee.knowledge import (
    Effects,
    Knowledge,
    ObservedActor,
    ObservedEpoch,
    Sent,
    SentCommit,
    SentMessage,
    SentProposal,
)
from mls_driver.verdict.obligation import Obligation

T = TypeVar("T")
Asked = pb.ProposalDescription | Intent

_RESUMED = {BRANCH: "branched", REINIT: "reinitialized"}


class Unseen(Exception):
    """A call rests on one that the referee was not shown, as in an incomplete recording."""


def _epoch(actor: ObservedActor) -> ObservedEpoch:
    if actor.epoch is None:
        raise Unseen(f"{actor.name} has no group")
    return actor.epoch


def _recorded(table: Mapping[bytes, T], data: bytes) -> T:
    found = table.get(data)
    if found is None:
        raise Unseen("a packet comes from no call that was recorded")
    return found


def _nothing(known: Knowledge, actor: ObservedActor, request: Any, response: Any) -> None:
    """The call bears on no group."""


def _create_group(known: Knowledge, actor: ObservedActor, request: Any, response: Any) -> None:
    actor.join(known.first_epoch(request.group_id, request.cipher_suite), b"")
    actor.encrypt = request.encrypt_handshake


def _create_key_package(
    known: Knowledge, actor: ObservedActor, request: Any, response: Any
) -> None:
    package = unwrap(response.key_package, KeyPackage)
    packets.follow_key_package(known, actor, package, request.cipher_suite, response)


def _store_psk(known: Knowledge, actor: ObservedActor, request: Any, response: Any) -> None:
    known.psks[request.psk_id] = request.psk_secret
    (actor.package or actor).psks.add(request.psk_id)


def _group_info(known: Knowledge, actor: ObservedActor, request: Any, response: Any) -> None:
    sent = Sent(sender=actor.name, epoch=_epoch(actor))
    tree = infos.TreeBeside(response.ratchet_tree, request.external_tree)
    infos.follow_group_info(known, sent, response.group_info, tree)


def _state_auth(known: Knowledge, actor: ObservedActor, request: Any, response: Any) -> None:
    reports.check_authenticator(known, actor.name, _epoch(actor), response.state_auth_secret)


def _export(known: Knowledge, actor: ObservedActor, request: Any, response: Any) -> None:
    asked = (request.label.encode(), request.context, request.key_length)
    reports.check_export(known, actor.name, _epoch(actor), asked, response.exported_secret)


def _protect(known: Knowledge, actor: ObservedActor, request: Any, response: Any) -> None:
    epoch, index = _epoch(actor), actor.index()
    leaf = None
    if epoch.leaves and index in epoch.leaves:
        leaf = (index, epoch.leaves[index].signature_key)
    sent = SentMessage(
        sender=actor.name,
        epoch=epoch,
        plaintext=request.plaintext,
        authenticated_data=request.authenticated_data,
        leaf=leaf,
    )
    packets.follow_message(known, sent, response.ciphertext)


def _unprotect(known: Knowledge, actor: ObservedActor, request: Any, response: Any) -> None:
    sent = _recorded(known.messages, request.ciphertext)
    actor.read.add(sent)
    sent.read_late |= sent.epoch is not actor.epoch
    stream, generation = (sent.epoch, sent.sender), sent.generation or 0
    if (ahead := generation - actor.next_read.get(stream, 0)) >= 0:
        actor.next_read[stream] = generation + 1
        actor.skipped += ahead
    reports.check_plaintext(actor.name, sent, response.plaintext, response.authenticated_data)


# Proposals


def _asked(rpc: Rpc, actor: ObservedActor, request: Any) -> Asked:
    if rpc is rpcs.UPDATE_PROPOSAL:
        return Intent("update", actor.name)
    if rpc is rpcs.ADD_EXTERNAL_SIGNER:
        return Intent("signer", request.external_sender)
    return describe(rpc.name, request)


def _proposal(
    known: Knowledge, name: str, epoch: ObservedEpoch, asked: Asked, data: bytes, by: SenderType
) -> None:
    if isinstance(asked, Intent):
        sent = SentProposal(sender=name, epoch=epoch, sender_type=by, intent=asked)
    else:
        intent = asked_intent(asked, epoch.group_id)
        sent = SentProposal(sender=name, epoch=epoch, sender_type=by, intent=intent, asked=asked)
    packets.follow_proposal(known, sent, data)


def _proposing(rpc: Rpc, known: Knowledge, actor: ObservedActor, request: Any) -> Obligation:
    return requests.propose(known, actor, _asked(rpc, actor, request))


def _member_proposal(
    rpc: Rpc, known: Knowledge, actor: ObservedActor, request: Any, response: Any
) -> None:
    asked = _asked(rpc, actor, request)
    _proposal(known, actor.name, _epoch(actor), asked, response.proposal, SenderType.MEMBER)


def _new_member_proposal(
    known: Knowledge, actor: ObservedActor, request: Any, response: Any
) -> None:
    epoch, data = _recorded(known.infos, request.group_info).epoch, response.proposal
    add = packets.outsiders_content(data).proposal
    if not isinstance(add, Add):
        raise Violation(rules.NEW_MEMBER_ADD, "content")
    packets.follow_key_package(known, actor, add.key_package, epoch.suite_id, response)
    intent = Intent("add", add.key_package.leaf_node)
    _proposal(known, actor.name, epoch, intent, data, SenderType.NEW_MEMBER_PROPOSAL)


def _create_signer(known: Knowledge, actor: ObservedActor, request: Any, response: Any) -> None:
    sender = ExternalSender.decode(response.external_sender)
    known.signers[actor.name] = response.external_sender
    packets.check_identity(known, actor.name, sender.credential)
    suite = known.suites.get(request.cipher_suite)
    if suite and known.checking:
        check_signature_key(suite, sender.signature_key, "external_sender", known.policy)


def _signer_proposal(known: Knowledge, actor: ObservedActor, request: Any, response: Any) -> None:
    epoch = _recorded(known.infos, request.group_info).epoch
    _proposal(known, actor.name, epoch, request.description, response.proposal, SenderType.EXTERNAL)


# Commits


def _welcome(known: Knowledge, sent: SentCommit, request: Any, response: Any) -> None:
    tree = infos.TreeBeside(response.ratchet_tree, request.external_tree)
    infos.follow_welcome(known, sent, response.welcome, tree)


def _commit(known: Knowledge, actor: ObservedActor, request: Any, response: Any) -> None:
    epoch, listed = _epoch(actor), requests.listed_proposals(known, actor, request)
    actor.hold(listed)
    inline = [asked_intent(asked, epoch.group_id) for asked in request.by_value]
    offered = (known.proposals.get(data) for data in actor.refused)
    sent = SentCommit(
        sender=actor.name,
        epoch=epoch,
        request=known.request,
        asked=[proposal.intent for proposal in listed] + inline,
        listed=listed,
        committer=actor.index(),
        # A committer should also cover what it received earlier in the epoch (section 12.4).
        may_cover={proposal.intent for proposal in (*actor.held, *offered) if proposal},
        force_path=request.force_path,
    )
    same = known.commits.get(response.commit)  # a commit may hold nothing random
    if same and (same.epoch, same.sender) == (epoch, actor.name):
        sent = same
    else:
        follow_commit(known, sent, response.commit)
    actor.pending = sent
    _welcome(known, sent, request, response)


def _enter(known: Knowledge, actor: ObservedActor, commit: SentCommit, response: Any) -> None:
    new, old = commit.new, commit.epoch
    actor.enter(new)
    if old.commit:
        old.commit.epoch.roster = None  # it can be worked out again, should anyone be left there
    if new.reinit and new.leaves is None:  # no GroupInfo will come, and no leaf but one changed
        new.bare_leaves, new.extensions = old.leaves, old.extensions
        commit.effects = Effects([], [], {}, [], False)
    reports.check_authenticator(known, actor.name, new, response.epoch_authenticator)
    if hasattr(response, "key_package") and new.reinit:
        package = unwrap(response.key_package, KeyPackage)
        packets.follow_key_package(known, actor, package, new.reinit.value[1], response)


def _handle_pending_commit(
    known: Knowledge, actor: ObservedActor, request: Any, response: Any
) -> None:
    if actor.pending:
        _enter(known, actor, actor.pending, response)
    elif response.epoch_authenticator:  # it may do nothing, but not move
        reports.check_authenticator(known, actor.name, _epoch(actor), response.epoch_authenticator)


def _handle_commit(known: Knowledge, actor: ObservedActor, request: Any, response: Any) -> None:
    commit = _recorded(known.commits, request.commit)
    if actor.epoch is commit.epoch and deliveries.is_removed_by(actor, commit):
        actor.removed = True
    else:
        _enter(known, actor, commit, response)


def _external_join(known: Knowledge, actor: ObservedActor, request: Any, response: Any) -> None:
    info = _recorded(known.infos, request.group_info)
    known.psks |= {psk.psk_id: psk.psk_secret for psk in request.psks}
    asked = [external_psk(psk.psk_id) for psk in request.psks]
    if request.remove_prior and actor.name in (known.roster(info.epoch) or {actor.name}):
        asked.append(Intent("remove", actor.name))
    commit = packets.outsiders_content(response.commit).commit
    if commit is None or commit.path is None:
        raise Violation(rules.EXTERNAL_PATH if commit else rules.NEW_MEMBER_COMMIT, "commit")
    leaf = commit.path.leaf_node
    known.names[leaf.signature_key] = actor.name
    sent = SentCommit(
        sender=actor.name,
        epoch=info.epoch,
        request=known.request,
        asked=asked,
        sources=(info.sender,),
        external=True,
        may_cover={Intent("remove", actor.name)},
    )
    actor.join(sent.new, leaf.signature_key, (psk.psk_id for psk in request.psks))
    actor.encrypt = request.encrypt_handshake
    actor.situations.add("joined-externally")
    follow_commit(known, sent, response.commit)
    packets.check_identity(known, actor.name, leaf.credential)
    reports.check_authenticator(known, actor.name, sent.new, response.epoch_authenticator)


# Welcomes


def _join(known: Knowledge, actor: ObservedActor, request: Any, response: Any) -> None:
    commit = _recorded(known.welcomes, request.welcome)
    package = actor.package or actor.used_package
    if package is None:
        raise Unseen(f"{actor.name} has no KeyPackage")
    inherited = actor.situations & {"joined-externally"}
    actor.join(commit.new, package.key_package.leaf_node.signature_key, package.psks)
    actor.encrypt = getattr(request, "encrypt_handshake", actor.encrypt)
    if request.ratchet_tree:
        actor.situations.add("external-tree")
    if commit.origin:
        actor.situations |= {_RESUMED[commit.origin[1]], *inherited}
    reports.check_authenticator(known, actor.name, commit.new, response.epoch_authenticator)


def _resume(
    known: Knowledge,
    actor: ObservedActor,
    start: ObservedEpoch,
    packages: Sequence[bytes],
    request: Any,
    response: Any,
) -> None:
    """Follows the first commit of a new group, which only its Welcome shows."""
    old = _epoch(actor)
    usage = REINIT if old.reinit else BRANCH
    sent = SentCommit(
        sender=actor.name,
        epoch=start,
        request=known.request,
        asked=[Intent("add", unwrap(data, KeyPackage).leaf_node) for data in packages],
        committer=0,
        force_path=request.force_path,
        origin=(old, usage),
    )
    inherited = actor.situations & {"joined-externally"}
    actor.join(sent.new, b"")
    actor.situations |= {_RESUMED[usage], *inherited}
    _welcome(known, sent, request, response)
    reports.check_authenticator(known, actor.name, sent.new, response.epoch_authenticator)


def _create_branch(known: Knowledge, actor: ObservedActor, request: Any, response: Any) -> None:
    start = known.first_epoch(request.group_id, _epoch(actor).suite_id)
    start.extensions = extension_set(request.extensions)
    _resume(known, actor, start, request.key_packages, request, response)


def _reinit_welcome(known: Knowledge, actor: ObservedActor, request: Any, response: Any) -> None:
    reinit = _epoch(actor).reinit
    if reinit is None:
        raise Unseen(f"{actor.name} has handled no ReInit")
    group_id, suite_id, extensions = reinit.value
    start = known.first_epoch(group_id, suite_id)
    start.extensions = extensions
    _resume(known, actor, start, request.key_package, request, response)


class Handling(NamedTuple):
    obligation: Callable[[Knowledge, ObservedActor, Any], Obligation]
    follow: Callable[[Knowledge, ObservedActor, Any, Any], None]


HANDLING: dict[Rpc, Handling] = {
    rpcs.NAME: Handling(requests.always, _nothing),
    rpcs.SUPPORTED_CIPHERSUITES: Handling(requests.always, _nothing),
    rpcs.FREE: Handling(requests.always, _nothing),
    rpcs.CREATE_GROUP: Handling(requests.always, _create_group),
    rpcs.CREATE_KEY_PACKAGE: Handling(requests.always, _create_key_package),
    rpcs.STORE_PSK: Handling(requests.always, _store_psk),
    rpcs.CREATE_EXTERNAL_SIGNER: Handling(requests.always, _create_signer),
    rpcs.GROUP_INFO: Handling(requests.report, _group_info),
    rpcs.STATE_AUTH: Handling(requests.report, _state_auth),
    rpcs.EXPORT: Handling(requests.report, _export),
    rpcs.PROTECT: Handling(requests.protect, _protect),
    rpcs.UNPROTECT: Handling(deliveries.unprotect, _unprotect),
    rpcs.COMMIT: Handling(requests.commit, _commit),
    rpcs.REINIT_COMMIT: Handling(requests.commit, _commit),
    rpcs.HANDLE_COMMIT: Handling(deliveries.handle_commit, _handle_commit),
    rpcs.HANDLE_REINIT_COMMIT: Handling(deliveries.handle_commit, _handle_commit),
    rpcs.HANDLE_PENDING_COMMIT: Handling(deliveries.handle_pending_commit, _handle_pending_commit),
    rpcs.HANDLE_PENDING_REINIT_COMMIT: Handling(
        deliveries.handle_pending_commit, _handle_pending_commit
    ),
    rpcs.JOIN_GROUP: Handling(deliveries.join, _join),
    rpcs.HANDLE_BRANCH: Handling(deliveries.join, _join),
    rpcs.HANDLE_REINIT_WELCOME: Handling(deliveries.join, _join),
    rpcs.CREATE_BRANCH: Handling(requests.resume, _create_branch),
    rpcs.REINIT_WELCOME: Handling(requests.resume, _reinit_welcome),
    rpcs.EXTERNAL_JOIN: Handling(requests.from_outside, _external_join),
    rpcs.NEW_MEMBER_ADD_PROPOSAL: Handling(requests.from_outside, _new_member_proposal),
    rpcs.EXTERNAL_SIGNER_PROPOSAL: Handling(requests.from_outside, _signer_proposal),
    **{
        rpc: Handling(partial(_proposing, rpc), partial(_member_proposal, rpc))
        for rpc in RPCS.values()
        if rpc.emits == "proposal" and not rpc.consumes
    },
}

if _missing := [rpc.name for rpc in RPCS.values() if rpc not in HANDLING]:
    raise ImportError(f"the referee cannot follow {', '.join(_missing)}")
