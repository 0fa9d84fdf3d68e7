"""What the HTML page shows when a run is opened, within a budget that keeps the page quick.

A run's outline (steps, calls, trees) holds nothing random, so runs of one script share it. Its
packets are its own, and go first to failures and to the first run of each script.
"""

import base64
import hashlib
import json
import zlib
from collections import Counter, deque
from typing import Any

from mls_driver.decode.fields import field_outline
from mls_driver.diff.equality import hex_bytes
from mls_driver.job.summary import FAILING
from mls_driver.mls.codec import Codec, DecodeError
from mls_driver.mls.messages import AuthenticatedContent, MLSMessage
from mls_driver.transcript.packets import as_text, codec_for, packets
from mls_driver.transcript.reader import RecordedRun
from mls_driver.transcript.records import Record

MAX_STEPS = 200  # of a longer run, the last ones: a failure ends a run
MAX_CALLS = 24  # in a step: the first and the last ones
MAX_NODES = 511  # in a tree that is drawn
_MAX_PACKET = 64 << 10
_MAX_RUN = 256 << 10  # bytes of packets, from its end backwards
_WIDTH = 32
_PLAIN = ("epoch", "leafIndex", "refused", "stateUpdate", "applicationData", "authenticatedData")

# Bytes of packets, and for outlines bytes of the page
_BUDGETS = {
    "first of its cause": 3 << 20,
    "first of its script": 2 << 20,
    "failure": 1 << 20,
    "other": 1 << 20,
    "fault": 2 << 20,
    "outline of a failure": 6 << 20,
    "outline": 4 << 20,
}


class Details:
    def __init__(self) -> None:
        self.blobs: list[str] = []  # JSON, deflated, in base64
        self._known: dict[bytes, int] = {}
        self._left = Counter(_BUDGETS)
        self._seen: set[tuple[Any, ...]] = set()

    def of_run(self, row: Record, recorded: RecordedRun) -> Record:
        """The numbers of the run's blobs."""
        last: deque[Record] = deque(maxlen=MAX_STEPS)
        earlier: Record = {}
        for step in recorded.steps:
            if len(last) == MAX_STEPS and "tree" in last[0]:
                earlier = {"index": last[0]["index"], "tree": _tree(last[0])}
            last.append(step)
        failing = row["verdict"] in FAILING
        outline = {"earlier": earlier, "steps": list(map(_outline, last))}
        found = {"outline": self._store(outline, "outline of a failure" if failing else "outline")}
        if budget := self._packet_budget(row, failing):
            found["packets"] = self._store(self._packets(last, budget))
        return found

    def of_fault(self, row: Record) -> int | None:
        data = bytes.fromhex(row.get("packet", ""))
        if not data or self._left["fault"] < 0:
            return None
        self._left["fault"] -= min(len(data), _MAX_PACKET)
        return self._store(_decoded("packet", None, MLSMessage.codec, data))

    def _packet_budget(self, row: Record, failing: bool) -> str | None:
        claims: list[tuple[Any, ...]] = [("first of its script", row["config"], row["script"])]
        if failing:
            claims.insert(0, ("first of its cause", row["cause"], *row["directions"]))
        budgets = [claim[0] for claim in claims if claim not in self._seen]
        self._seen.update(claims)
        budgets += ["failure", "other"] if failing else ["other"]
        return next((budget for budget in budgets if self._left[budget] > 0), None)

    def _packets(self, steps: deque[Record], budget: str) -> Record:
        found, spent = {}, 0
        for step in reversed(steps):
            if spent > _MAX_RUN:
                break
            made = [(x.name, x.actor, codec_for(x.name), x.data) for x in packets(step)]
            for name, opened in step.get("opened", {}).items():
                if content := bytes.fromhex(opened.get("content", "")):
                    made.append((f"{name}, decrypted", None, AuthenticatedContent.codec, content))
            found[step["index"]] = [_decoded(*packet) for packet in made[-MAX_CALLS:]]
            spent += sum(min(len(packet[3]), _MAX_PACKET) for packet in made[-MAX_CALLS:])
        self._left[budget] -= spent + 256
        return found

    def _store(self, value: Any, budget: str | None = None) -> int | None:
        data = json.dumps(value, separators=(",", ":")).encode()
        key = hashlib.sha256(data).digest()
        if key not in self._known:
            if budget and self._left[budget] <= 0:
                return None
            self._known[key] = len(self.blobs)
            self.blobs.append(base64.b64encode(zlib.compress(data)).decode())
            if budget:
                self._left[budget] -= len(self.blobs[-1])
        return self._known[key]


def _decoded(name: str, actor: str | None, codec: Codec, data: bytes) -> Record:
    packet: Record = {"name": name, "actor": actor, "size": len(data)}
    if len(data) > _MAX_PACKET:
        return packet
    packet["hex"] = data.hex()
    try:
        packet["fields"] = field_outline(codec.field(name, codec.decode(data)), _WIDTH)[3:]
    except DecodeError as error:
        packet["malformed"] = str(error)
    return packet


def _tree(step: Record) -> list[Any] | None:
    return step["tree"] if len(step["tree"]) <= MAX_NODES else None


def _outline(step: Record) -> Record:
    outline: Record = {
        key: step[key] for key in ("index", "action", "actor", "label") if key in step
    }
    calls = [call for call in step["calls"] if not call.get("probe")]
    outline["omitted"] = max(len(calls) - MAX_CALLS, 0)
    del calls[MAX_CALLS // 2 : -MAX_CALLS // 2]
    outline["calls"] = [[call["actor"], call["rpc"], call.get("error")] for call in calls]
    outputs = step["outputs"]
    outline["outputs"] = {name: _plain(name, outputs[name]) for name in _PLAIN if name in outputs}
    outline["notes"] = [note["message"] for note in step.get("notes", ())]
    if "tree" in step:
        outline["tree"] = _tree(step)
    return outline


def _plain(name: str, value: Any) -> str:
    """An output in a few words, without anything random."""
    if name == "stateUpdate" and isinstance(value, list):
        entries = (entry for item in value if isinstance(item, dict) for entry in item.items())
        kept = (key if key.startswith("psks") else f"{key} = {x}" for key, x in entries)
        value = ", ".join(text for text in kept if not text.startswith("removedLeaf")) or "none"
    elif name.endswith("Data") and isinstance(value, str) and (data := hex_bytes(value[:200])):
        shown = f'"{words}"' if (words := as_text(data)) else data.hex()
        value = f"{shown} ({len(value) // 2:,} bytes)"
    text = str(value) or "empty"
    return text[:400] + "..." * (len(text) > 400)
