"""The packet that a failed run or a fault is about."""

from mls_driver.diff.equality import hex_bytes
from mls_driver.mls.messages import AuthenticatedContent, GroupInfo, MLSMessage, SenderData
from mls_driver.mls.nodes import RATCHET_TREE
from mls_driver.report.directions import TAKES
from mls_driver.report.page.marking import Part, Target, shown
from mls_driver.transcript.packets import codec_for, packets
from mls_driver.transcript.recorded import RecordedRun
from mls_driver.transcript.records import OUTPUT_OF, PACKETS, Record

_TITLES = {
    "keyPackage": "KeyPackage",
    "proposal": "Proposal",
    "commit": "Commit",
    "welcome": "Welcome",
    "ratchetTree": "Ratchet tree",
    "groupInfo": "GroupInfo",
    "externalSender": "External sender",
    "ciphertext": "Application message",
}
# What may have been decrypted from a packet. A Welcome's GroupSecrets stay out of every report.
_OPENED = {
    "content": ("content", AuthenticatedContent.codec),
    "groupInfo": ("GroupInfo", GroupInfo.codec),
    "senderData": ("sender data", SenderData.codec),
    "ratchetTree": ("ratchet tree", RATCHET_TREE),
}
_MAX_PARTS = 24  # of one step, such as the KeyPackages of a large group


def parts_of(step: Record, only: str | None = None) -> list[Part]:
    """The step's packets, each after what was decrypted from it. `only` names an output."""
    found: list[Part] = []
    for packet in packets(step):
        if only in (None, packet.name):
            title = _TITLES[packet.name] + (f" from {packet.actor}" if packet.actor else "")
            found += _opened(title, step.get("opened", {}).get(packet.name, {})).values()
            found.append(Part(title, codec_for(packet.name), packet.data))
    for name, value in step.get("observed", {}).items():
        if only == name and name in _TITLES:
            title = f"{_TITLES[name]} that the referee asked for"
            found.append(Part(title, codec_for(name), bytes.fromhex(value)))
    return found[-_MAX_PARTS:]


def _opened(title: str, opened: Record) -> dict[str, Part]:
    return {
        key: Part(f"{title}: decrypted {name}", codec, data)
        for key, (name, codec) in _OPENED.items()
        if (data := hex_bytes(opened.get(key)))
    }


def steps_at_issue(recorded: RecordedRun) -> list[tuple[str, Record]]:
    """The packets that the result may be about: the name of each, and the step that made it.

    The first release did not record which it is. Its transcripts give the packet that the last
    call took in, as far as that can be told, and what the last step sent.
    """
    result = recorded.result
    failed = next((step for step in recorded.steps if step["index"] == result.get("step")), None)
    if failed is None:
        return []
    name = result.get("packet") or TAKES.get(result.get("rpc", ""))
    if name not in _TITLES:
        if "kind" in result:
            return []
        return [(name, failed) for name in _TITLES if parts_of(failed, name)]
    index = result.get("packet_step", failed.get("inputs", {}).get(name))
    if index is None and parts_of(failed, name):
        return [(name, failed)]
    sent = _requested(failed, name)
    makers = (
        step
        for step in recorded.steps
        if step["index"] == index or (index is None and _may_have_made(step, name, sent))
    )
    maker = next(makers, None)
    return [(name, maker)] if maker and next(makers, None) is None else []


def _requested(step: Record, name: str) -> str | None:
    """The packet of this kind that the step last sent to a client, if requests were recorded."""
    for call in reversed(step["calls"]):
        for field, value in call.get("request", {}).items():
            if OUTPUT_OF.get(field) == name and isinstance(value, str):
                return value
    return None


def _may_have_made(step: Record, name: str, packet: str | None) -> bool:
    made = step["outputs"].get(name) if name in PACKETS else None
    return bool(made) and packet in (None, made)


def of_run(result: Record, at_issue: list[tuple[str, Record]]) -> Record | None:
    target = Target(result.get("field", ""), result.get("found", ""))
    candidates = [
        (name, step, [shown(part, target) for part in parts_of(step, name)])
        for name, step in at_issue
    ]
    marked = [found for found in candidates if any("marked" in part for part in found[2])]
    chosen = marked or candidates
    parts = [part for _, _, parts in chosen for part in parts]
    if not parts:
        return None
    name, step, _ = chosen[0]
    evidence = {"step": step["index"], "parts": _with_one_mark(parts, target.value)}
    if name == "ciphertext":
        evidence["padding"] = step.get("opened", {}).get(name, {}).get("padding")
    return evidence


def _with_one_mark(parts: list[Record], value: str) -> list[Record]:
    """The part that is marked comes first. Of several, it is the first that holds the value."""
    marked = [part for part in parts if "marked" in part]
    marked.sort(key=lambda part: not (value and value in part["hex"]))
    for part in marked[1:]:
        del part["marked"]
    return sorted(parts, key=lambda part: "marked" not in part)


def of_fault(record: Record) -> Record | None:
    """Each part of what was sent, with the same part of its valid twin."""
    difference = record.get("difference", {})
    field = difference.get("field", "")
    sent = _fault_parts(record.get("packet"), record.get("opened", {}))
    valid = _fault_parts(record.get("twinPacket"), record.get("twinOpened", {}))
    pairs = []
    for key, part in sent.items():
        here = field if difference.get("part", key) == key else ""
        pair = {"sent": shown(part, Target(here, difference.get("fault", "")))}
        if key in valid:
            pair["valid"] = shown(valid[key], Target(here, difference.get("twin", "")))
        pairs.append(pair)
    pairs.sort(key=lambda pair: not any("marked" in part for part in pair.values()))
    for other in pairs[1:]:
        for side in other.values():
            side.pop("marked", None)
    return {"pairs": pairs} if pairs else None


def _fault_parts(packet: str | None, opened: Record) -> dict[str, Part]:
    parts = _opened("The packet", opened)
    if data := hex_bytes(packet):
        parts["packet"] = Part("The packet", MLSMessage.codec, data)
    return parts
