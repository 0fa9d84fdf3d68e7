"""The embedded client under an unknown name, each time with one change.

As a program, `servers.py PORT NAME` serves one of them over gRPC.
"""

import os
import sys
import time
from dataclasses import dataclass, replace

from mls_driver.builtin.server import start_server
from mls_driver.builtin.service import Service
from mls_driver.interface import CallError, pb
from mls_driver.mls import rules
from mls_driver.mls.environment import NO_HOOKS, Environment, Hooks
from mls_driver.mls.epoch import Epoch
from mls_driver.mls.key_schedule import EpochSecrets, joiner_secret
from mls_driver.mls.messages import (
    PreSharedKey,
    PrivateMessage,
    PublicMessage,
    Remove,
    header,
    unwrap,
    unwrap_framed,
    wrap,
)
from mls_driver.mls.nodes import KeyPackage, Lifetime
from mls_driver.mls.policy import CLIENT, UNCHECKED
from mls_driver.mls.registry import SenderType

DAY = 86400


@dataclass(frozen=True)
class Change:
    script: str  # a bundled one, or shorthand, in which the change shows
    expected: tuple  # the verdict, and then its rule, or the name of what is unsupported
    alter: object = None  # gives the reply to (service, rpc, request), or None for the usual one
    hooks: Hooks = NO_HOOKS
    waived: tuple = ()  # rules that it does not check


class Changed(Service):
    def __init__(self, change, random=os.urandom):
        policy = CLIENT.without(*change.waived)
        env = Environment(random, lambda: int(time.time()), policy, change.hooks, dated=True)
        super().__init__(env, "Nobody's MLS")
        self.alter, self.memory = change.alter, {}

    def usual(self, rpc, request):
        return super().call(rpc, request)

    def call(self, rpc, request):
        request = type(request).FromString(request.SerializeToString())
        reply = self.alter(self, rpc, request) if self.alter else None
        return self.usual(rpc, request) if reply is None else reply

    def member(self, request):
        return self._member(request)


def refuse(text="no"):
    raise CallError("refused", "INTERNAL", text)


def clearing(field, *rpcs):
    def alter(service, rpc, request):
        if hasattr(request, field) and (rpc in rpcs or not rpcs):
            request.ClearField(field)

    return alter


def refusing(rpcs, condition, text="no"):
    def alter(service, rpc, request):
        if rpc in rpcs.split() and condition(service, request):
            refuse(text)

    return alter


def replying(name, **edits):
    def alter(service, rpc, request):
        if rpc == name:
            reply = service.usual(rpc, request)
            for field, edit in edits.items():
                setattr(reply, field, edit(getattr(reply, field)))
            return reply

    return alter


def leaving_out(kind):
    def alter(service, rpc, request):
        if rpc == "Commit":
            kept = [asked for asked in request.by_value if asked.proposal_type != kind]
            request.ClearField("by_value")
            request.by_value.extend(kept)

    return alter


def no_tree(service, rpc, request):
    if rpc == "Commit":
        request.external_tree = True
        reply = service.usual(rpc, request)
        reply.ratchet_tree = b""
        return reply


def other_identity(name):
    def alter(service, rpc, request):
        if rpc == name:
            request.identity = b"somebody"

    return alter


def merging_at_once(service, rpc, request):
    if rpc == "Commit":
        reply = service.usual(rpc, request)
        merge = pb.HandlePendingCommitRequest(state_id=request.state_id)
        service.memory[request.state_id] = service.usual("HandlePendingCommit", merge)
        return reply
    if rpc == "HandlePendingCommit":
        return service.memory.pop(request.state_id, None)


def same_key_package(service, rpc, request):
    if rpc == "CreateKeyPackage":
        return service.memory.setdefault(request.identity, service.usual(rpc, request))


def starting_from_zeros(service, rpc, request):
    """It runs the key schedule for epoch 0, as drafts of the RFC did, but on no random input."""
    if rpc == "CreateGroup":
        reply = service.usual(rpc, request)
        member = service.member(reply)
        state, suite = member.group.state, member.group.suite
        zeros = bytes(suite.hash_size)
        joiner = joiner_secret(suite, zeros, zeros, state.context)
        secrets = EpochSecrets.from_joiner(suite, joiner, zeros, state.context)
        state = replace(state, confirmation_tag=secrets.confirmation_tag(state.context))
        member.group = replace(member.group, epoch=Epoch(state, secrets))
        return reply


def forgetting_after_a_refusal(service, rpc, request):
    if rpc == "Unprotect":
        try:
            return service.usual(rpc, request)
        except CallError:
            service.memory[request.state_id] = "lost"
            raise
    if rpc == "Commit" and service.memory.get(request.state_id):
        refuse("the group is gone")


def ordering(takes):
    """Reads a message only if `takes(epochs late, generations ahead, sender was heard)`."""

    def alter(service, rpc, request):
        if rpc != "Unprotect":
            return None
        group, message = service.member(request).group, unwrap_framed(request.ciphertext)
        late = group.state.context.epoch - header(message).epoch
        epochs = (group.epoch, *group.past)
        if not 0 <= late < len(epochs):
            return None
        try:
            _, opened = epochs[late].unprotect(message, UNCHECKED)
        except Exception:
            return None
        stream = (request.state_id, header(message).epoch, opened.signed.content.sender)
        next_one = service.memory.get(stream, 0)
        if not takes(late, opened.generation - next_one, stream in service.memory):
            refuse("no such key")
        service.memory[stream] = max(next_one, opened.generation + 1)

    return alter


def public(data):
    message = unwrap_framed(data)
    return message.content if isinstance(message, PublicMessage) else None


def external_commit(request):
    content = public(request.commit)
    return (
        content if content and content.sender.sender_type == SenderType.NEW_MEMBER_COMMIT else None
    )


def is_resync(service, request):
    content = external_commit(request)
    return content and any(isinstance(p.proposal, Remove) for p in content.commit.proposals)


def from_outside(sender_type):
    def condition(service, request):
        given = [*getattr(request, "proposal", ()), *getattr(request, "by_reference", ())]
        return any(c and c.sender.sender_type == sender_type for c in map(public, given))

    return condition


def dropping_outside_proposals(service, rpc, request):
    if rpc == "Commit" and from_outside(SenderType.EXTERNAL)(service, request):
        request.ClearField("by_reference")


def psk_ages(service, request):
    group, content = service.member(request).group, public(request.commit)
    proposals = [p.proposal for p in content.commit.proposals] if content else []
    psks = [p.psk for p in proposals if isinstance(p, PreSharedKey) and p.psk.psk_group_id]
    return [group.state.context.epoch - psk.psk_epoch for psk in psks]


def keeping_psks(takes):
    def alter(service, rpc, request):
        if rpc == "HandleCommit" and not all(map(takes, psk_ages(service, request))):
            refuse()
        if rpc == "Commit":
            now = service.member(request).group.state.context.epoch
            asked = [d for d in request.by_value if d.proposal_type == b"resumptionPSK"]
            if not all(takes(now - d.epoch_id) for d in asked):
                refuse()

    return alter


def forgetting_past_epochs(service, rpc, request):
    if rpc in ("Commit", "HandleCommit"):
        member = service.member(request)
        member.group = replace(member.group, past=())


def lifetimes(request):
    asked = [d.key_package for d in request.by_value if d.key_package]
    spans = [unwrap(data, KeyPackage).leaf_node.lifetime for data in asked]
    return [span.not_after - span.not_before for span in spans]


def refusing_own_removal(condition=lambda request: True):
    def alter(service, rpc, request):
        if rpc == "HandleCommit":
            reply = service.usual(rpc, request)
            if not reply.epoch_authenticator and condition(request):
                refuse("removed")
            return reply

    return alter


def living(before, after):
    def edit(leaf):
        now = int(time.time())
        return leaf.replace(lifetime=Lifetime(now - before, now + after)) if leaf.lifetime else leaf

    return Hooks(leaf_node=edit)


def creating_with(hooks):
    def alter(service, rpc, request):
        service.env = replace(service.env, hooks=hooks if rpc == "CreateGroup" else NO_HOOKS)

    return alter


def listing(**lists):
    return Hooks(
        leaf_node=lambda leaf: leaf.replace(capabilities=leaf.capabilities.replace(**lists))
    )


def counting_guards(service, rpc, request):
    if rpc == "CreateGroup" or rpc == "CreateKeyPackage":
        count = iter(range(1, 10**6))
        hooks = Hooks(reuse_guard=lambda _: next(count).to_bytes(4))
        service.env = replace(service.env, hooks=hooks)


def as_private(data):
    clear = header(unwrap_framed(data))
    return wrap(PrivateMessage(clear.group_id, clear.epoch, clear.content_type, b"", b"x", b"y"))


def stale_group_info(service, rpc, request):
    if rpc == "GroupInfo":
        return service.memory.setdefault(request.state_id, service.usual(rpc, request))


def replaying(service, rpc, request):
    if rpc == "Unprotect":
        key = (request.state_id, request.ciphertext)
        if key not in service.memory:
            service.memory[key] = service.usual(rpc, request)
        return service.memory[key]


def always(service, request):
    return True


REQUEST = ("fail", "request")
REFUSAL = ("fail", "valid-refused")
PASS = ("pass", None)

BROKEN = {
    "drops-removes": Change("proposals/single_remove", REQUEST, leaving_out(b"remove")),
    "drops-psks": Change("psks/external_by_value", REQUEST, leaving_out(b"externalPSK")),
    "drops-extensions": Change(
        "extensions/set_by_value", REQUEST, leaving_out(b"groupContextExtensions")
    ),
    "drops-references": Change(
        "proposals/single_update", REQUEST, clearing("by_reference", "Commit")
    ),
    "handshakes-in-clear": Change("proposals/empty_commit", REQUEST, clearing("encrypt_handshake")),
    "no-forced-path": Change("proposals/add_with_path", REQUEST, clearing("force_path")),
    "tree-always-inside": Change("welcomes/external_tree", REQUEST, clearing("external_tree")),
    "tree-inside-after-a-reinit": Change(
        "resumption/reinit_external_tree", REQUEST, clearing("external_tree", "ReInitWelcome")
    ),
    "no-tree": Change("basic/hello", REQUEST, no_tree),
    "keeps-prior-leaf": Change("external/rejoin", REQUEST, clearing("remove_prior")),
    "joins-without-psks": Change("external/join_with_psks", REQUEST, clearing("psks")),
    "drops-authenticated-data": Change(
        "messages/authenticated_data", REQUEST, clearing("authenticated_data")
    ),
    "creator-has-another-name": Change("basic/hello", REQUEST, other_identity("CreateGroup")),
    "joiner-has-another-name": Change(
        "external/join_through_a_hub", REQUEST, other_identity("ExternalJoin")
    ),
    "merges-at-once": Change("send_while_pending", REQUEST, merging_at_once),
    "exports-without-context": Change("basic/export", ("fail", "exporter"), clearing("context")),
    "private-signer": Change(
        "external/signer_removes",
        ("fail", "external-public"),
        replying("ExternalSignerProposal", proposal=as_private),
    ),
    "private-external-commit": Change(
        "external/join_through_a_hub",
        ("fail", "external-public"),
        replying("ExternalJoin", commit=as_private),
    ),
    "stale-group-info": Change("info_twice", ("fail", "group-info-state"), stale_group_info),
    "empty-export": Change(
        "basic/export", ("fail", "reply"), replying("Export", exported_secret=lambda _: b"")
    ),
    "forgets-psks": Change(
        "psks/external_by_value",
        REFUSAL,
        lambda service, rpc, request: pb.StorePSKResponse() if rpc == "StorePSK" else None,
    ),
    "says-lifetime": Change(
        "basic/hello", REFUSAL, refusing("Commit JoinGroup", always, "bad leaf lifetime")
    ),
    "says-psk": Change("psks/resumption_current_epoch", REFUSAL, keeping_psks(lambda age: False)),
    "loses-the-last-psk": Change(
        "psks/resumption_past_epochs", REFUSAL, keeping_psks(lambda age: age != 1)
    ),
    "loses-a-first-message": Change(
        "Cab;Sa:1;Sa2;Eb:2", REFUSAL, ordering(lambda late, ahead, heard: heard or not ahead)
    ),
    "loses-a-gap-of-one": Change(
        "Cab;Sa:1;Sa2;Eb:2", REFUSAL, ordering(lambda late, ahead, heard: ahead != 1)
    ),
    "loses-the-last-epoch": Change(
        "messages/one_epoch_late", REFUSAL, ordering(lambda late, ahead, heard: late != 1)
    ),
    "fails-on-some-removals": Change(
        "removed/told_by_reference", REFUSAL, refusing_own_removal(lambda request: request.proposal)
    ),
    "lost-after-a-refusal": Change("refused_then_commit", REFUSAL, forgetting_after_a_refusal),
    "takes-replays": Change("messages/replay", ("fail", "key-reuse"), replaying),
    "one-key-package": Change(
        "proposals/remove_and_add_again", ("fail", "init-key-unique"), same_key_package
    ),
    "starts-from-zeros": Change(
        "external/chain_of_joins", ("fail", "first-epoch-secret"), starting_from_zeros
    ),
    "expired-leaves": Change(
        "basic/hello", ("fail", "lifetime-sent"), hooks=living(9 * DAY, -2 * DAY)
    ),
    "creator-not-yet-valid": Change(
        "proposals/add_by_reference",
        ("fail", "lifetime-sent"),
        creating_with(living(-9 * DAY, 10 * DAY)),
        waived=(rules.LIFETIME,),
    ),
    "local-time": Change(
        "basic/hello",
        ("fail", "lifetime-sent"),
        hooks=living(-3600, DAY),
        waived=(rules.LIFETIME,),
    ),
    "lists-no-version": Change(
        "basic/hello", ("fail", "leaf-parameters"), hooks=listing(versions=())
    ),
    "counts-reuse-guards": Change("messages/in_order", ("fail", "reuse-guard"), counting_guards),
}


LAWFUL = {
    "unchanged": Change("basic/step_by_step", PASS),
    "in-order-only": Change(
        "messages/reversed",
        ("unsupported", "generation-window"),
        ordering(lambda late, ahead, heard: not ahead),
    ),
    "small-window": Change(
        "messages/long_gap",
        ("unsupported", "generation-window"),
        ordering(lambda late, ahead, heard: -3 <= ahead <= 5),
    ),
    "no-past-epochs": Change(
        "messages/one_epoch_late",
        ("unsupported", "past-epoch"),
        ordering(lambda late, ahead, heard: not late),
    ),
    "two-past-epochs": Change(
        "messages/six_epochs_late",
        ("unsupported", "past-epoch"),
        ordering(lambda late, ahead, heard: late <= 2),
    ),
    "no-old-psks": Change(
        "psks/resumption_past_epochs",
        ("unsupported", "old-resumption-psk"),
        forgetting_past_epochs,
    ),
    "no-resync": Change(
        "external/rejoin", ("unsupported", "resync"), refusing("HandleCommit", is_resync)
    ),
    "never-resyncs-itself": Change(
        "external/rejoin",
        ("unsupported", "resync"),
        refusing("ExternalJoin", lambda service, request: request.remove_prior),
    ),
    "no-external-commits": Change(
        "external/join_through_a_hub",
        ("unsupported", "external-commit"),
        refusing("HandleCommit", lambda service, request: external_commit(request)),
    ),
    "no-external-senders": Change(
        "external/signer_removes",
        ("unsupported", "external-sender-remove"),
        refusing("Commit HandleCommit", from_outside(SenderType.EXTERNAL)),
    ),
    "leaves-out-external-senders": Change(
        "external/signer_adds", ("unsupported", "external-sender-add"), dropping_outside_proposals
    ),
    "no-self-proposed-members": Change(
        "external/new_member_proposal",
        ("unsupported", "new-member-proposal"),
        refusing("Commit HandleCommit", from_outside(SenderType.NEW_MEMBER_PROPOSAL)),
    ),
    "maximum-lifetime": Change(
        "proposals/empty_commit",
        PASS,
        refusing("Commit", lambda service, request: max([0, *lifetimes(request)]) > 30 * DAY),
    ),
    "tiny-maximum-lifetime": Change(
        "proposals/empty_commit",
        ("unsupported", "long-lifetime"),
        refusing("Commit", lambda service, request: max([0, *lifetimes(request)]) > 3600),
        living(60, 600),
    ),
    "reports-removal-as-an-error": Change(
        "removed/told_by_reference", PASS, refusing_own_removal()
    ),
    "waits-for-its-pending-commit": Change(
        "send_while_pending",
        ("unsupported", "pending-commit"),
        refusing("Protect", lambda service, request: service.member(request).pending),
    ),
    "always-a-path": Change(
        "proposals/add_by_reference", PASS, hooks=Hooks(use_path=lambda _: True)
    ),
    "pads": Change(
        "basic/step_by_step",
        PASS,
        hooks=Hooks(private_content=lambda content: content.replace(padding=bytes(999))),
    ),
    "clock-ahead": Change(
        "basic/hello",
        ("unsupported", "leaf-lifetime"),
        hooks=living(-600, DAY),
        waived=(rules.LIFETIME,),
    ),
    "returns-no-keys": Change(
        "basic/step_by_step",
        PASS,
        replying("CreateKeyPackage", init_priv=lambda _: b"", encryption_priv=lambda _: b""),
    ),
}

if __name__ == "__main__":
    server, _ = start_server(Changed((BROKEN | LAWFUL)[sys.argv[2]]), "127.0.0.1", int(sys.argv[1]))
    server.wait_for_termination()
