"""What each client does where the RFC lets it choose: paths, padding, GREASE and message sizes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from statistics import median_low

from mls_driver.mls.codec import DecodeError
from mls_driver.mls.messages import (
    Add,
    AuthenticatedContent,
    Commit,
    MLSMessage,
    PreSharedKey,
    ReInit,
)
from mls_driver.mls.nodes import Extensions, KeyPackage
from mls_driver.mls.registry import GREASE, SenderType
from mls_driver.transcript.packets import Packet, codec_for, packets
from mls_driver.transcript.records import Record

_SIZED = {
    "keyPackage": "key package size",
    "commit": "commit size",
    "welcome": "Welcome size",
    "ciphertext": "message size",
}


@dataclass
class _Observed:
    paths: Counter[bool] = field(default_factory=Counter)  # among commits that need none
    padding: set[int] = field(default_factory=set)
    grease: set[str] = field(default_factory=set)
    made_key_package: bool = False
    sizes: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))


class Choices:
    def __init__(self) -> None:
        self._observed: dict[str, _Observed] = defaultdict(_Observed)

    def add(self, run: Record, steps: Iterable[Record]) -> None:
        """Notes the paths, padding and GREASE of one run."""
        for step in steps:
            for packet in packets(step):
                if label := run["actors"].get(packet.actor):
                    _add_packet(self._observed[label], packet, step)

    def add_sizes(self, steps_by_label: Mapping[str, Iterable[Record]]) -> None:
        """Takes one script as each client ran it alone, and counts the packets that all made."""
        sizes = {label: _sizes(steps) for label, steps in steps_by_label.items()}
        for label, found in sizes.items():
            for place, size in found.items():
                if all(place in others for others in sizes.values()):
                    self._observed[label].sizes[_SIZED[place[0]]].append(size)

    def table(self) -> dict[str, dict[str, str]]:
        """For each topic, a few words on each client that showed something."""
        rows: dict[str, dict[str, str]] = defaultdict(dict)
        for label, observed in self._observed.items():
            for topic, text in _described(observed):
                rows[topic][label] = text
        order = ("optional path", "padding", "GREASE", *_SIZED.values())
        return {topic: rows[topic] for topic in order if topic in rows}


def _sizes(steps: Iterable[Record]) -> dict[tuple[str, int, str | None], int]:
    """By the packet's name, its step and its maker."""
    return {
        (packet.name, step["index"], packet.actor): len(packet.data)
        for step in steps
        for packet in packets(step)
        if packet.name in _SIZED and not (packet.name == "welcome" and welcomes_nobody(packet.data))
    }


def welcomes_nobody(data: bytes) -> bool:
    try:
        welcome = MLSMessage.decode(data).welcome
    except DecodeError:
        return False
    return bool(welcome and not welcome.secrets)


def _add_packet(observed: _Observed, packet: Packet, step: Record) -> None:
    opened = step.get("opened", {}).get(packet.name, {})
    if "padding" in opened:
        observed.padding.add(opened["padding"])
    if codec_for(packet.name) is not MLSMessage.codec:
        return
    try:
        message = MLSMessage.decode(packet.data)
        signed = message.public_message and message.public_message.authenticated
        if "content" in opened:
            signed = AuthenticatedContent.decode(bytes.fromhex(opened["content"]))
    except DecodeError:
        return  # the run's verdict tells of it
    if message.key_package:
        observed.made_key_package = True
        observed.grease.update(_greased(message.key_package))
    if message.group_info and _has_grease(message.group_info.extensions):
        observed.grease.add("GroupInfo")
    if signed and signed.content.sender.sender_type == SenderType.MEMBER:
        commit = signed.content.commit
        if commit and _only_adds(commit, step) and not _path_was_forced(step):
            observed.paths[commit.path is not None] += 1


def _path_was_forced(step: Record) -> bool:
    """The Go runner's output shows it only in the request."""
    requests = (call.get("request", {}) for call in step["calls"])
    return step.get("force_path") or any(request.get("force_path") for request in requests)


def may_omit_path(commit: Commit) -> bool:
    """False if the proposals inside the commit require a path (section 12.4)."""
    kinds = (Add, PreSharedKey, ReInit)
    inline = (item.proposal for item in commit.proposals if item.proposal)
    return bool(commit.proposals) and all(isinstance(proposal, kinds) for proposal in inline)


def _only_adds(commit: Commit, step: Record) -> bool:
    """Whether all that the commit covers, by reference too, is known to need no path."""
    if not may_omit_path(commit):
        return False
    update = step["outputs"].get("stateUpdate")
    if isinstance(update, list):
        keys = [key for item in update if isinstance(item, dict) for key in item]
        return sum(key.startswith(("added", "psks")) for key in keys) == len(commit.proposals)
    return all(item.proposal for item in commit.proposals)


def _has_grease(extensions: Extensions) -> bool:
    return any(extension.extension_type in GREASE for extension in extensions)


def _greased(package: KeyPackage) -> Iterator[str]:
    listed = package.leaf_node.capabilities
    if any(GREASE.intersection(codes) for _, _, codes in listed.codec.parts(listed)):
        yield "capabilities"
    if _has_grease(package.extensions + package.leaf_node.extensions):
        yield "extensions"


def _described(observed: _Observed) -> Iterator[tuple[str, str]]:
    if total := observed.paths.total():
        sent = observed.paths[True]
        words = {0: "never sent", total: "always sent"}
        yield "optional path", words.get(sent, f"sent in {sent} of {total}")
    if observed.padding:
        least, most = min(observed.padding), max(observed.padding)
        span = f"{most} bytes" if least == most else f"{least} to {most} bytes"
        yield "padding", span if most else "none"
    if observed.grease or observed.made_key_package:
        yield "GREASE", ", ".join(sorted(observed.grease)) or "none"
    for topic, sizes in observed.sizes.items():
        yield topic, f"{median_low(sizes):,} bytes (median)"
