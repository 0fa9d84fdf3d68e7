"""Opens the packet that some evidence is about, as far as it can be, for a person to look at.

Nothing here is evidence, and nothing changes what the referee knows.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from mls_driver.interface import Exchange
from mls_driver.mls import transition, welcome
from mls_driver.mls.keys import CryptoError
from mls_driver.mls.messages import (
    AuthenticatedContent,
    PublicMessage,
    SenderData,
    Welcome,
    unwrap,
    unwrap_framed,
)
from mls_driver.mls.policy import MUSTS, UNCHECKED, Policy, Stuck, Violation
from mls_driver.mls.state import encoded_tree
from mls_driver.mls.tree import RatchetTree
from mls_driver.referee.knowledge import Knowledge, Sent, SentCommit
from mls_driver.referee.view import changed_nodes, drawn_nodes
from mls_driver.transcript.records import OUTPUT_OF, PacketAtIssue
from mls_driver.verdict.evidence import BrokenRule, Evidence
from mls_driver.verdict.records import OUTPUT_OF_PACKET

_MAX_PACKET = 1 << 20  # a larger one is not written a second time


def packet_at_issue(
    known: Knowledge, exchange: Exchange, item: Evidence
) -> dict[str, PacketAtIssue]:
    """By the name of its output. It is empty if the call neither made nor took such a packet."""
    name = OUTPUT_OF_PACKET.get(item.packet, "")
    data = _packet_in(exchange, name)
    if not 0 < len(data) <= _MAX_PACKET:
        return {}
    shown = PacketAtIssue(packet=data.hex())
    framed: dict[str, Mapping[bytes, Sent]] = {
        "commit": known.commits,
        "proposal": known.proposals,
        "ciphertext": known.messages,
    }
    with suppress(Violation, Stuck, CryptoError):  # what was opened before that is kept
        if name == "welcome" and data in known.welcomes:
            _open_welcome(known, known.welcomes[data], data, shown)
        elif name in framed and data in framed[name]:
            sent = framed[name][data]
            signed = _open_framed(sent, data, shown)
            if isinstance(sent, SentCommit):
                _show_tree(known, sent, _tree_after(known, sent, signed, item), shown)
    return {name: shown}


def _packet_in(exchange: Exchange, name: str) -> bytes:
    for message in (exchange.response, exchange.request):
        for field, output in OUTPUT_OF.items():
            value = getattr(message, field, None)
            if output == name and value and isinstance(value, bytes):
                return value
    return b""


def _open_framed(sent: Sent, data: bytes, shown: PacketAtIssue) -> AuthenticatedContent | None:
    message = unwrap_framed(data)
    if isinstance(message, PublicMessage):
        return message.authenticated
    if sent.epoch.keys is None:
        return None
    _, opened = sent.epoch.keys.unprotect(message, UNCHECKED)
    leaf_index = opened.signed.content.sender.leaf_index
    shown["senderData"] = SenderData(leaf_index, opened.generation, opened.reuse_guard).wire.hex()
    shown["content"], shown["padding"] = opened.signed.wire.hex(), len(opened.padding)
    return opened.signed


def _tree_after(
    known: Knowledge, sent: SentCommit, signed: AuthenticatedContent | None, item: Evidence
) -> RatchetTree | None:
    """The tree that the commit leads to, if the one rule that it breaks is overlooked."""
    if sent.new.state:
        return sent.new.state.tree
    if not (signed and sent.epoch.state and isinstance(item, BrokenRule)):
        return None
    env = replace(known.env, policy=Policy(MUSTS - {item.violation.rule}, verify=False))
    proposals = (proposal.proposed for proposal in sent.epoch.proposals.values())
    received = {proposed.reference: proposed for proposed in proposals if proposed}
    return transition.advance(env, sent.epoch.state, signed, received).state.tree


def _open_welcome(known: Knowledge, sent: SentCommit, data: bytes, shown: PacketAtIssue) -> None:
    """Its GroupSecrets stay out of the transcript."""
    _show_tree(known, sent, sent.new.state.tree if sent.new.state else None, shown)
    suite, message = sent.epoch.suite, unwrap(data, Welcome)
    joiners = (known.packages[leaf] for leaf in sent.invited)
    joiner = min((p for p in joiners if p.init_key), key=lambda p: p.owner, default=None)
    if suite is None or joiner is None or joiner.init_key is None:
        return
    package, key = joiner.key_package, joiner.init_key
    secrets = welcome.open_group_secrets(suite, message, package, key, UNCHECKED)
    source = sent.origin[0] if sent.origin else sent.epoch
    env = replace(known.env, policy=UNCHECKED)
    info, _ = welcome.open_group_info(
        env, suite, message, secrets, lambda psk: known.psk(source, psk)
    )
    shown["groupInfo"] = info.wire.hex()
    if "tree" not in shown and (tree := encoded_tree(info, b"")):
        _show_tree(known, sent, RatchetTree.decode(suite, tree, Policy(MUSTS)), shown)


def _show_tree(
    known: Knowledge, sent: SentCommit, tree: RatchetTree | None, shown: PacketAtIssue
) -> None:
    if tree is None:
        return
    shown["tree"] = drawn_nodes(known, tree)
    if sent.epoch.state and not sent.origin:
        shown["changed"] = changed_nodes(sent.epoch.state.tree, tree)
