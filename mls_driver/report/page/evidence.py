"""The packet that a failed run or a fault is about."""

from itertools import islice

from mls_driver.diff.equality import hex_bytes
from mls_driver.mls.messages import AuthenticatedContent, GroupInfo, SenderData
from mls_driver.mls.nodes import RATCHET_TREE
from mls_driver.report.directions import TAKES
from mls_driver.report.page.marking import Part, Target, shown
from mls_driver.report.text import plural
from mls_driver.text import clipped
from mls_driver.transcript.packets import codec_for, packets
from mls_driver.transcript.recorded import RecordedRun
from mls_driver.transcript.records import OUTPUT_OF, Record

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
    "content": ("decrypted content", AuthenticatedContent.codec),
    "groupInfo": ("decrypted GroupInfo", GroupInfo.codec),
    "senderData": ("decrypted sender data", SenderData.codec),
    "ratchetTree": ("the ratchet tree beside it", RATCHET_TREE),
}
_OF_STEP = ("index", "actor", "outputs", "opened", "observed")
_MAX_PARTS = 24  # of one step, such as the KeyPackages of a large group


def parts_of(step: Record, only: str | None = None) -> list[Part]:
    """The step's packets, each after what was decrypted from it. `only` names an output."""
    found: list[Part] = []
    for packet in packets(step):
        if only in (None, packet.name):
            opened = step.get("opened", {}).get(packet.name, {})
            title = _title(packet.name, packet.actor)
            found += _parts(title, packet.name, packet.data, opened).values()
    for name, value in step.get("observed", {}).items():
        if only == name and name in _TITLES:
            title = f"{_TITLES[name]} that the referee asked for"
            found.append(Part(title, codec_for(name), bytes.fromhex(value)))
    return found[-_MAX_PARTS:]


def _title(name: str, maker: str | None) -> str:
    return f"{_TITLES[name]} from {maker}" if maker else _TITLES[name]


def _parts(title: str, name: str, data: bytes, opened: Record) -> dict[str, Part]:
    """What was decrypted from a packet, and then the packet."""
    parts = {
        key: Part(f"{title}: {words}", codec, inside)
        for key, (words, codec) in _OPENED.items()
        if (inside := hex_bytes(opened.get(key)))
    }
    if "content" in parts and "padding" in opened:
        parts["content"] = parts["content"]._replace(padding=_padding(opened["padding"]))
    return parts | {"packet": Part(title, codec_for(name), data)}


def _padding(recorded: int | str) -> str:
    """A step has its length, and a fault has its bytes."""
    if isinstance(recorded, int):
        return plural(recorded, "byte")
    return clipped(recorded, 64) or "empty"


def candidates(recorded: RecordedRun, part: Record) -> list[Record]:
    """The packets that a part of the result may be about, as material for `of_run`.

    The first release did not record which it is. Its transcripts give the packet that the last
    call took in, as far as that can be told, or else all that the last step sent.
    """
    failed = next((step for step in recorded.steps if step["index"] == part.get("step")), None)
    if failed is None:
        return []
    name = part.get("packet") or TAKES.get(part.get("rpc", ""))
    if name not in _TITLES:
        names = () if "kind" in part else [name for name in _TITLES if parts_of(failed, name)]
        return [{"name": name, "maker": packets_only(failed)} for name in names]
    maker = _maker(recorded, failed, name)
    if at_issue := failed.get("at_issue", {}).get(name):
        return [{"name": name, "maker": maker and packets_only(maker), "at_issue": at_issue}]
    return [{"name": name, "maker": packets_only(maker)}] if maker else []


def _maker(recorded: RecordedRun, failed: Record, name: str) -> Record | None:
    """The step whose outputs hold the packet, if that is beyond doubt."""
    index = failed.get("inputs", {}).get(name)
    if index is not None:
        return next((step for step in recorded.steps if step["index"] == index), None)
    if parts_of(failed, name):
        return failed
    sent = failed.get("at_issue", {}).get(name, {}).get("packet") or _requested(failed, name)
    makers = list(islice((step for step in recorded.steps if _has(step, name, sent)), 2))
    return makers[0] if len(makers) == 1 else None


def packets_only(step: Record) -> Record:
    """The step without its tree, and without the requests and responses of its calls."""
    kept = {key: step[key] for key in _OF_STEP if key in step}
    calls = ({key: call.get(key) for key in ("actor", "rpc", "probe")} for call in step["calls"])
    return kept | {"calls": list(calls)}


def _requested(step: Record, name: str) -> str | None:
    """The packet of this kind that the step last sent to a client, if requests were recorded."""
    for call in reversed(step["calls"]):
        for field, value in call.get("request", {}).items():
            if OUTPUT_OF.get(field) == name and isinstance(value, str):
                return value
    return None


def _has(step: Record, name: str, packet: str | None) -> bool:
    """Whether the step made this packet or, if that is not known, any of its kind."""
    made = step["outputs"].get(name)
    return bool(made) and packet in (None, made)


def of_run(part: Record, found: list[Record]) -> Record | None:
    """Of several candidates, it takes one that has the field at issue."""
    target = Target(part.get("field", ""), part.get("found", ""))
    views = [(x["maker"], [shown(each, target) for each in _candidate_parts(x)]) for x in found]
    marked = [view for view in views if any("marked" in packet for packet in view[1])]
    chosen = marked or views
    parts = [packet for _, packets in chosen for packet in packets]
    if not parts:
        return None
    maker = chosen[0][0]
    return {"step": maker and maker["index"], "parts": _with_one_mark(parts, target.value)}


def _candidate_parts(candidate: Record) -> list[Part]:
    name, maker = candidate["name"], candidate["maker"]
    if "at_issue" not in candidate:
        return parts_of(maker, name)
    at_issue = candidate["at_issue"]
    data = bytes.fromhex(at_issue["packet"])
    made = packets(maker) if maker else ()
    actor = next((packet.actor for packet in made if packet.data == data), None)
    return list(_parts(_title(name, actor), name, data, at_issue).values())


def _with_one_mark(parts: list[Record], value: str) -> list[Record]:
    """The part that is marked comes first. Of several, it is the first that holds the value."""
    marked = [part for part in parts if "marked" in part]
    marked.sort(key=lambda part: not (value and value in part["hex"]))
    for part in marked[1:]:
        del part["marked"]
    return sorted(parts, key=lambda part: "marked" not in part)


def of_fault(record: Record, whole: bool = True) -> Record | None:
    """Each part of what was sent, with the same part of its valid twin.

    Unless `whole`, it is only the fields of the part that has the defect, if that can be told.
    """
    difference = record.get("difference", {})
    field = difference.get("field", "")
    sent = _fault_parts(record["packet"], record.get("opened", {}))
    valid = _fault_parts(record.get("twinPacket"), record.get("twinOpened", {}))
    pairs = []
    for key, part in sent.items():
        pair = {"sent": shown(part, Target(field, difference.get("fault", ""), valid.get(key)))}
        if key in valid:
            pair["valid"] = shown(valid[key], Target(field, difference.get("twin", ""), part))
        pairs.append(pair)
    pairs.sort(key=lambda pair: not any("marked" in part for part in pair.values()))
    for other in pairs[1:]:
        for side in other.values():
            side.pop("marked", None)
    if not whole and pairs and "marked" in pairs[0]["sent"]:
        del pairs[1:]
        for side in pairs[0].values():
            side.pop("hex", None)
    return {"pairs": pairs} if pairs else None


def _fault_parts(packet: str | None, opened: Record) -> dict[str, Part]:
    data = hex_bytes(packet)
    return _parts("The packet", "", data, opened) if data else {}
