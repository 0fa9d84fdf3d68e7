"""Compares two runs: by meaning, or byte for byte."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, zip_longest
from typing import Any

from mls_driver.diff.added import (
    spans_versions,
    with_shared_outputs,
    without_added,
    without_diagnosis,
)
from mls_driver.diff.choices import welcomes_nobody
from mls_driver.diff.equality import Mismatch, brief, equal, equal_packets, hex_bytes
from mls_driver.diff.meaning import Meaning
from mls_driver.diff.relations import Relations
from mls_driver.diff.updates import compare_updates, same_member
from mls_driver.mls.codec import DecodeError
from mls_driver.mls.messages import AuthenticatedContent, MLSMessage
from mls_driver.mls.nodes import Extension
from mls_driver.mls.registry import ExtensionType
from mls_driver.transcript.packets import codec_for, join
from mls_driver.transcript.recorded import RecordedRun
from mls_driver.transcript.records import OUTPUT_OF, PACKETS, UNKNOWN, Record
from mls_driver.transcript.suites import run_numbering

_RANDOM = ("epochAuthenticator", "exportedSecret", "pskID")  # outputs that are no packets
_DRAWN = ("group_id", "psk_id", "psk_secret")  # what the driver makes up for a request
_PACKET_LISTS = {"by_reference": "proposal", "key_packages": "keyPackage"}
_PROPOSAL_LISTS = ("by_reference", "proposal")
_PRIVATE = re.compile(r"(state|transaction|state_or_transaction|reinit|signer)_id|\w+_priv")
_VARIABLE = re.compile(r"[0-9a-fA-F]{8,}|\d{5,}")
_DECISIVE = ("verdict", "step", "scriptStep", "rule", "rpc")
_DECISIVE_IF_RECORDED = ("kind", "packet", "limit", "choice")
# A run's number is no part of what happened in it.
_ANY_STEP, _ANY_RESULT = {"type": "step", "run": 0}, {"type": "result", "run": 0}


@dataclass(frozen=True)
class Difference:
    path: str
    old: str
    new: str
    step: int | None = None  # None for the result, or for the run as a whole
    action: str = ""
    line: int | None = None  # in the old transcript
    new_line: int | None = None
    topic: str = ""  # of a legitimate choice

    @property
    def place(self) -> str:
        return self.path if self.step is None else f"step {self.step} ({self.action}): {self.path}"

    def __str__(self) -> str:
        return f"{self.place}: was {self.old}, is now {self.new}"


@dataclass
class Comparison:
    difference: Difference | None = None  # the first real one
    choices: list[Difference] = field(default_factory=list)  # the first of each topic before it
    sealed: int = 0  # encrypted handshake messages whose contents could not be compared
    unknown: int = 0  # values that neither run established
    results: tuple[Record, Record] | None = None  # if their verdicts differ


def compare_runs(old: RecordedRun, new: RecordedRun, exact: bool = False) -> Comparison:
    walk = _Walk(old, new)
    try:
        if exact:
            walk.exactly()
        else:
            walk.by_meaning()
    except Mismatch as mismatch:
        walk.comparison.difference = walk.here(*mismatch.args)
    if old.result["verdict"] != new.result["verdict"]:
        walk.comparison.results = old.result, new.result
    return walk.comparison


class _Walk:
    def __init__(self, old: RecordedRun, new: RecordedRun) -> None:
        self.old, self.new = old, new
        self.comparison = Comparison()
        numbering = run_numbering(old.run)
        self.meaning = Meaning(old.run["suite"], numbering, self.choose)
        self._sent = Relations()  # whole packets, to recognise them in a request
        self._step: Record | None = None
        self._positions = (0, 0)  # in `lines`

    def here(self, path: str, old: str, new: str, topic: str = "") -> Difference:
        runs = zip((self.old, self.new), self._positions, strict=True)
        lines = [run.lines[at] if run.lines else None for run, at in runs]
        if self._step is None:
            return Difference(path, old, new, None, "", lines[0], lines[1], topic)
        action = " by ".join(filter(None, (self._step["action"], self._step["actor"])))
        return Difference(path, old, new, self._step["index"], action, lines[0], lines[1], topic)

    def choose(self, topic: str, path: str, old: str, new: str) -> None:
        if all(choice.topic != topic for choice in self.comparison.choices):
            self.comparison.choices.append(self.here(path, old, new, topic))

    def _steps(
        self, sequence: Callable[[RecordedRun], "_Sequence"]
    ) -> Iterator[tuple[Record, Record]]:
        """The steps that correspond. Afterwards the walk is at the result."""
        for (i, a), (j, b) in zip_longest(
            sequence(self.old), sequence(self.new), fillvalue=(-1, None)
        ):
            self._step, self._positions = a or b, (i, j)
            if a is None or b is None:
                ends = _ending(self.old), _ending(self.new)
                raise Mismatch("step", "run" if a else ends[0], "run" if b else ends[1])
            self.meaning.relations.step = a["index"]
            yield a, b
        self._step, self._positions = None, (-1, -1)

    def exactly(self) -> None:
        equal("actors", self.old.run["actors"], self.new.run["actors"])
        reworded = spans_versions(self.old.result, self.new.result)
        for a, b in self._steps(_as_recorded):
            if reworded:
                a, b = without_diagnosis(a), without_diagnosis(b)
            # The outputs come first, as the rest follows from them.
            for part in ("outputs", "observed"):
                if a.get(part) != b.get(part):
                    equal_packets(part, a.get(part, {}), b.get(part, {}))
                    equal(part, a.get(part), b.get(part))
            if a != b:
                equal("", *without_added(a | _ANY_STEP, b | _ANY_STEP))
        if reworded:
            self._result()
            return
        old, new = self.old.result | _ANY_RESULT, self.new.result | _ANY_RESULT
        equal("result", *without_added(old, new))
        self._further_findings()

    def by_meaning(self) -> None:
        old, new = self.old, self.new
        equal("actors", sorted(old.run["actors"]), sorted(new.run["actors"]))
        if not all(a == b for a, b in zip_longest(old.steps, new.steps)):
            by_call = old.by_call or new.by_call
            ended = None
            if not by_call and old.result["verdict"] == new.result["verdict"]:
                ended = old.result.get("step") if spans_versions(old.result, new.result) else None
            for a, b in self._steps(_call_by_call if by_call else _as_recorded):
                if a["index"] == ended:
                    a, b = with_shared_outputs(a, b)
                self._compare_step(a, b)
        self._positions = (-1, -1)
        self._result()

    def _compare_step(self, old: Record, new: Record) -> None:
        for key in ("action", "actor"):
            equal(key, old[key], new[key])
        self._outputs(old, new)
        self._optional(old, new)
        if self.old.by_call == self.new.by_call:  # the two runners word their requests differently
            self._calls(_scripted(old), _scripted(new))

    def _outputs(self, old: Record, new: Record) -> None:
        for name in old["outputs"] | new["outputs"]:
            a, b = old["outputs"].get(name), new["outputs"].get(name)
            path = f"outputs.{name}"
            if name == "stateUpdate" and isinstance(a, list) and isinstance(b, list):
                self.comparison.unknown += compare_updates(self.meaning, path, a, b)
            else:
                self._output(path, name, a, b)
            opened = [step.get("opened", {}).get(name) for step in (old, new)]
            self._opened(name, *opened)
            if name in ("commit", "proposal") and _is_sealed(a):
                self.comparison.sealed += not all(x and "content" in x for x in opened)

    def _output(self, path: str, name: str, old: Any, new: Any) -> None:
        if isinstance(old, dict) and isinstance(new, dict):
            for key in old | new:
                self._output(join(path, key), name, old.get(key), new.get(key))
            return
        self.comparison.unknown += old == new == UNKNOWN
        if name == "leafIndex" and same_member(self.meaning, old, new):
            return
        a, b = hex_bytes(old), hex_bytes(new)
        if a is None or b is None or not (name in PACKETS or name in _RANDOM):
            equal(path, old, new)
        elif name in _RANDOM:
            self.meaning.relations.pair(path, a, b)
        elif a and b:
            self._sent.introduce(a, b)
            self.meaning.packet(path, codec_for(name), a, b)
        elif name == "welcome" and welcomes_nobody(a or b):
            self.choose("empty Welcome", path, brief(old), brief(new))
        elif a or b:
            raise Mismatch(path, brief(old), brief(new))

    def _opened(self, name: str, old: Record | None, new: Record | None) -> None:
        if not old or not new:
            return
        path = f"opened.{name}"
        if "content" in old and "content" in new:
            contents = (bytes.fromhex(side["content"]) for side in (old, new))
            self.meaning.packet(path, AuthenticatedContent.codec, *contents)
        if old["padding"] != new["padding"]:
            self.choose("padding", path, *(f"{side['padding']} bytes" for side in (old, new)))

    def _optional(self, old: Record, new: Record) -> None:
        """What depends on how much the referee could see, where both have it."""
        if "tree" in old and "tree" in new:
            self._tree(old["tree"], new["tree"])
        infos = [step.get("observed", {}).get("groupInfo") for step in (old, new)]
        if (vantage := _vantage(infos[0])) and vantage == _vantage(infos[1]):
            self._output("observed.groupInfo", "groupInfo", *infos)
        if "notes" in old and "notes" in new:
            a, b = ({n.get("rule") or _gist(n["message"]) for n in s["notes"]} for s in (old, new))
            if a != b:
                self.choose("notes", "notes", ", ".join(sorted(a)), ", ".join(sorted(b)))

    def _tree(self, old: list[Any], new: list[Any]) -> None:
        trees = self.meaning.trees
        members = ({i: x for i, x in enumerate(t[::2]) if isinstance(x, str)} for t in (old, new))
        reseated = trees.seating("tree", *members)
        nodes = list(enumerate(zip_longest(old, new)))
        for index, (a, b) in nodes[::2] + nodes[1::2]:
            if a == b or (trees.diverged if index % 2 else reseated):
                continue
            shown = ("blank" if node is None else brief(node) for node in (a, b))
            if not (index % 2 and trees.sealed_commit):
                raise Mismatch(f"tree[{index}]", *shown)
            trees.path_chosen(f"tree[{index}]", *shown)

    def _calls(self, old: list[Record], new: list[Record]) -> None:
        for i, (a, b) in enumerate(zip_longest(old, new)):
            equal(f"calls[{i}]", _gist_of_call(a), _gist_of_call(b))
            for part in ("request", "response"):
                if part in a and part in b:
                    self._rpc_value(f"calls[{i}].{part}", "", a[part], b[part])

    def _rpc_value(self, path: str, name: str, old: Any, new: Any) -> None:
        output = OUTPUT_OF.get(name) or _PACKET_LISTS.get(name)
        if name == "extensions" and _lists_senders(old) and _lists_senders(new):
            self.meaning.packet(path, Extension.codec, *map(_as_extension, (old, new)))
        elif isinstance(old, dict) and isinstance(new, dict):
            for key in old | new:
                if not _PRIVATE.fullmatch(key):
                    self._rpc_value(join(path, key), key, old.get(key), new.get(key))
        elif name in _PROPOSAL_LISTS and ".request" in path and len(old or ()) != len(new or ()):
            # A profile says whether its server is sent its own. The commit shows what was covered.
            self.choose("proposals listed", path, *(str(len(x or ())) for x in (old, new)))
        elif isinstance(old, list) and isinstance(new, list):
            for place, a, b in self.meaning.in_any_order(path, old, new, self._rank_sent):
                self._rpc_value(place, name, a, b)
        elif name in _DRAWN:
            self.meaning.relations.pair(path, hex_bytes(old) or b"", hex_bytes(new) or b"", False)
        elif name == "ratchet_tree" and bool(old) != bool(new) and ".response" in path:
            self.choose("tree sent unasked", path, brief(old), brief(new))
        else:
            self._output(path, output or "", old, new)

    def _rank_sent(self, side: int, item: Any) -> float:
        return self._sent.rank(side, hex_bytes(item) or b"")

    def _result(self) -> None:
        old, new = self.old.result, self.new.result
        same_runner = self.old.by_call == self.new.by_call
        for key in _DECISIVE if same_runner else ("verdict",):
            equal(f"result.{key}", old.get(key), new.get(key))
        if not same_runner:
            return
        for key in _DECISIVE_IF_RECORDED:
            if key in old and key in new:
                equal(f"result.{key}", old[key], new[key])
        self._further_findings()
        casts = self.old.run["actors"], self.new.run["actors"]
        # The first release did not always say between whom a packet went.
        between = () if spans_versions(old, new) else ("sender", "receiver")
        for key in ("blame", "client", *between):
            labels = old.get(key), new.get(key)
            if not _same_client(labels, casts):
                raise Mismatch(f"result.{key}", *map(brief, labels))
        equal("result.field", *(_gist(side.get("field", "")) for side in (old, new)))
        messages = [side.get("message", "") for side in (old, new)]
        if _gist(messages[0]) != _gist(messages[1]):
            self.choose("wording", "result.message", *map(brief, messages))

    def _further_findings(self) -> None:
        """A result with a `kind` is from a version that would have listed them."""
        results = self.old.result, self.new.result
        if all("kind" in result for result in results):
            old, new = ([_outline(x) for x in result.get("others", ())] for result in results)
            equal("result.others", old, new)


def _lists_senders(extension: Any) -> bool:
    """In a request. Its keys are the signers' own, which differ from job to job."""
    if not isinstance(extension, dict) or not hex_bytes(extension.get("extension_data")):
        return False
    return bool(extension.get("extension_type") == ExtensionType.EXTERNAL_SENDERS)


def _as_extension(extension: Record) -> bytes:
    data = bytes.fromhex(extension["extension_data"])
    return Extension(ExtensionType.EXTERNAL_SENDERS, data).wire


def _outline(other: Record) -> Record:
    return {key: other.get(key) for key in (*_DECISIVE, "kind")}


_Sequence = Iterator[tuple[int, Record]]
"""Steps, each with its position in its run's `lines`."""


def _as_recorded(recorded: RecordedRun) -> _Sequence:
    return enumerate(recorded.steps, 1)


def _call_by_call(recorded: RecordedRun) -> _Sequence:
    """One step for each call. The Go runner visits a group's members in random order."""
    from mls_driver.transcript.go_runner import step_of  # it loads protobuf

    calls = (
        (position, step_of(call, step["run"], step["index"]))
        for position, step in _as_recorded(recorded)
        for call in _scripted(step)
        if "response" in call
    )
    for _, round_ in groupby(calls, key=lambda item: item[1]["action"]):
        yield from sorted(round_, key=lambda item: item[1]["actor"])


def _scripted(step: Record) -> list[Record]:
    return [call for call in step["calls"] if not call.get("probe")]


def _gist_of_call(call: Record | None) -> str | None:
    if call is None:
        return None
    gist = f"{call['rpc']} at {call['actor']}"
    return f"{gist}, refused" if "error" in call else gist


def _ending(recorded: RecordedRun) -> str:
    return f"not reached (verdict {recorded.result['verdict']})"


def _same_client(labels: tuple[Any, Any], casts: tuple[Record, Record]) -> bool:
    """Whether the labels name the client that plays the same actors. Labels are arbitrary."""
    a, b = (
        {actor for actor in cast if cast[actor] == x} for x, cast in zip(labels, casts, strict=True)
    )
    return a == b if a or b else bool(labels[0] == labels[1])


def _is_sealed(packet: Any) -> bool:
    return isinstance(packet, str) and packet.startswith("00010002")


def _message(data: bytes) -> MLSMessage | None:
    try:
        return MLSMessage.decode(data)
    except DecodeError:
        return None


def _vantage(group_info: str | None) -> tuple[int, int] | None:
    """The epoch and the member that the referee asked. A new group's answer shows no packet."""
    message = _message(hex_bytes(group_info) or b"")
    info = message.group_info if message else None
    return (info.group_context.epoch, info.signer) if info and info.group_context.epoch else None


def _gist(text: str) -> str:
    return _VARIABLE.sub("#", text)
