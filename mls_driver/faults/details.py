"""What a reader of a fault's record needs: the packet, what is inside it, and its valid twin."""

from typing import Any

from mls_driver.faults import difference
from mls_driver.faults.fault import Fault
from mls_driver.faults.forger import Forger
from mls_driver.faults.recipes import Offer
from mls_driver.faults.session import TrialSession
from mls_driver.faults.subject import Answered
from mls_driver.interface import to_json


def details(
    fault: Fault, session: TrialSession, offer: Offer, in_full: bool, rpc: bool
) -> tuple[bytes, dict[str, Any]]:
    """The packet with the defect in it, and further fields of the record.

    The twin takes as long to make as the fault, so it is there only `in_full`.
    """
    declared, made = fault.declared, session.forger.made
    twin = session.twin(fault.control) if in_full else None
    fields: dict[str, Any] = {}
    if twin is None:
        own = [edit for name, edit in declared.changes.items() if name not in declared.base.changes]
        position = _first_edited(session.forger, offer, own)
        found = difference.by_edit(made, own)
    else:
        forger, valid = twin
        unlike = (i for i, packet in enumerate(offer.packets) if packet not in valid.packets)
        position = next(unlike, -1)
        fields["twinPacket"] = valid.packets[min(position, len(valid.packets) - 1)].hex()
        fields["twinOpened"] = _opened(forger, valid, min(position, len(valid.packets) - 1), rpc)
        found = None if fault.kind == "delivery" else difference.from_twin(made, forger.made)
    if in_full:
        fields["opened"] = _opened(session.forger, offer, position, rpc)
    if found:
        fields["difference"] = found._asdict()
    if rpc:
        fields["calls"] = [_call(session.client.label, call) for call in session.subject.calls]
    return offer.packets[position], {name: value for name, value in fields.items() if value}


def _first_edited(forger: Forger, offer: Offer, edits: list[Any]) -> int:
    """The position of the first packet that was finished after one of these edits was made."""
    edited = False
    for made in forger.made:
        edited = edited or (made.edit is not None and made.edit in edits)
        if edited and made.name == "finished" and made.value in offer.packets:
            return offer.packets.index(made.value)
    return -1


def _opened(forger: Forger, offer: Offer, position: int, secrets: bool) -> dict[str, str]:
    parts = {**forger.opened.get(offer.packets[position], {}), "ratchetTree": offer.tree}
    if not secrets:
        parts.pop("groupSecrets", None)
    return {name: data.hex() for name, data in parts.items() if data}


def _call(actor: str, call: Answered) -> dict[str, Any]:
    record = {"actor": actor, "rpc": call.rpc, "request": to_json(call.request)}
    if isinstance(call.response, Exception):
        return record | {"error": str(call.response)}
    return record | {"response": to_json(call.response)}
