"""What each client does where the RFC lets it choose: paths, padding, GREASE and message sizes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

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
class _Habits:
    paths: Counter[bool] = field(default_factory=Counter)  # among commits that need none
    padding: set[int] = field(default_factory=set)
    grease: set[str] = field(default_factory=set)
    sizes: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))


class Choices:
    def __init__(self) -> None:
        self._habits: dict[str, _Habits] = defaultdict(_Habits)

    def add(self, run: Record, steps: Iterable[Record]) -> None:
        for step in steps:
            for packet in packets(step):
                if label := run["actors"].get(packet.actor):
                    self._add_packet(self._habits[label], packet, step)

    def table(self) -> dict[str, dict[str, str]]:
        """For each topic, a few words on each client that showed something."""
        rows: dict[str, dict[str, str]] = defaultdict(dict)
        for label, habits in self._habits.items():
            for topic, text in _described(habits):
                rows[topic][label] = text
        order = ("optional path", "padding", "GREASE", *_SIZED.values())
        return {topic: rows[topic] for topic in order if topic in rows}

    def _add_packet(self, habits: _Habits, packet: Packet, step: Record) -> None:
        opened = step.get("opened", {}).get(packet.name, {})
        if "padding" in opened:
            habits.padding.add(opened["padding"])
        if codec_for(packet.name) is not MLSMessage.codec:
            return
        try:
            message = MLSMessage.decode(packet.data)
            signed = message.public_message and message.public_message.authenticated
            if "content" in opened:
                signed = AuthenticatedContent.decode(bytes.fromhex(opened["content"]))
        except DecodeError:
            return  # the run's verdict tells of it
        if packet.name in _SIZED and not (message.welcome and not message.welcome.secrets):
            habits.sizes[_SIZED[packet.name]][len(packet.data)] += 1
        if message.key_package:
            habits.grease.update(_greased(message.key_package))
        if message.group_info and _has_grease(message.group_info.extensions):
            habits.grease.add("GroupInfo")
        if signed and signed.content.sender.sender_type == SenderType.MEMBER:
            commit = signed.content.commit
            if commit and _only_adds(commit, step):
                habits.paths[commit.path is not None] += 1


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


def _described(habits: _Habits) -> Iterator[tuple[str, str]]:
    if total := habits.paths.total():
        sent = habits.paths[True]
        yield "optional path", "always sent" if sent == total else f"sent in {sent} of {total}"
    if habits.padding:
        least, most = min(habits.padding), max(habits.padding)
        span = f"{most} bytes" if least == most else f"{least} to {most} bytes"
        yield "padding", span if most else "none"
    if habits.grease or _SIZED["keyPackage"] in habits.sizes:
        yield "GREASE", ", ".join(sorted(habits.grease)) or "none"
    for topic, sizes in habits.sizes.items():
        yield topic, f"{_median(sizes):,} bytes (median)"


def _median(sizes: Counter[int]) -> int:
    left = sizes.total() / 2
    for size in sorted(sizes):
        left -= sizes[size]
        if left <= 0:
            break
    return size
