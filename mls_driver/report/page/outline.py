"""The steps of a run without anything random, so that the runs of one script can share them."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from mls_driver.diff.equality import hex_bytes
from mls_driver.text import clipped
from mls_driver.transcript.packets import as_text
from mls_driver.transcript.records import Record

MAX_STEPS = 200  # of a longer run, the last ones: a failure ends a run
_MAX_CALLS = 24  # in a step: the first and the last ones
_MAX_NODES = 511  # in a tree that is drawn
_COPIED = ("index", "action", "actor", "label", "inputs", "tree_from")
_PLAIN = ("epoch", "leafIndex", "refused", "stateUpdate", "applicationData", "authenticatedData")


def outline_of(steps: Iterable[Record]) -> Record:
    """`trees` holds, by the step that led to it, each tree that the steps refer to."""
    last: deque[Record] = deque(maxlen=MAX_STEPS)
    trees: dict[int, Record] = {}
    for step in steps:
        last.append(_step(step))
        if "tree" in step:
            trees[step["index"]] = _tree(step)
        elif described := _described_tree(step):
            trees[step["index"]] = described
    used = {index for step in last for index in (step["index"], step.get("tree_from"))}
    return {"steps": list(last), "trees": {i: tree for i, tree in trees.items() if i in used}}


def _described_tree(step: Record) -> Record | None:
    """The tree of a commit or a Welcome that the step got no further with."""
    for name, packet in step.get("at_issue", {}).items():
        if "tree" in packet:
            return _tree(packet) | {"packet": "Welcome" if name == "welcome" else name}
    return None


def _tree(step: Record) -> Record:
    if len(step["tree"]) > _MAX_NODES:
        return {"leaves": (len(step["tree"]) + 1) // 2}
    return {"nodes": step["tree"], "changed": step.get("changed")}


def _step(step: Record) -> Record:
    outline: Record = {key: step[key] for key in _COPIED if key in step}
    calls = [call for call in step["calls"] if not call.get("probe")]
    outline["omitted"] = max(len(calls) - _MAX_CALLS, 0)
    del calls[_MAX_CALLS // 2 : -_MAX_CALLS // 2]
    outline["calls"] = [[call["actor"], call["rpc"], call.get("error")] for call in calls]
    outputs = step["outputs"]
    outline["outputs"] = {name: _plain(name, outputs[name]) for name in _PLAIN if name in outputs}
    outline["notes"] = [note["message"] for note in step.get("notes", ())]
    return outline


def _plain(name: str, value: Any) -> str:
    """An output in a few words."""
    if name == "stateUpdate" and isinstance(value, list):
        entries = (entry for item in value if isinstance(item, dict) for entry in item.items())
        kept = (key if key.startswith("psks") else f"{key} = {x}" for key, x in entries)
        value = ", ".join(text for text in kept if not text.startswith("removedLeaf")) or "none"
    elif name.endswith("Data") and isinstance(value, str) and (data := hex_bytes(value[:200])):
        shown = f'"{words}"' if (words := as_text(data)) else data.hex()
        value = f"{shown} ({len(value) // 2:,} bytes)"
    return clipped(str(value) or "empty", 400)
