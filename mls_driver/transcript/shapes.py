"""Checks that a record has the shape that records.py declares, so that no view need doubt it."""

import re
from typing import Any

import msgspec

from mls_driver.transcript.records import PACKETS, RECORDS, UNKNOWN, Record

LOG_ADVICE = "remove what is not JSON, or save standard output alone, without 2>&1"

_MAX_DEPTH = 16
_RECORD_TYPE = re.compile(r"[a-z][a-z_-]*")  # any other is damage, and not from a later version

# How msgspec's messages name each type of JSON, and how ours do.
_TYPES = {
    "str": "a string",
    "int": "an integer",
    "float": "a number with a point",
    "bool": "true or false",
    "array": "a list",
    "object": "an object",
}
_WRONG_TYPE = re.compile(r"Expected `(.*)`, got `(.*)`")
_MISSING = re.compile(r"Object missing required field `(.*)`")
_PATH_STEP = re.compile(r"\.(\w+)|\[(\d+)\]|\[\.\.\.\]")


class ShapeError(Exception):
    """A value of the wrong shape. `path` leads to it from the record."""

    def __init__(self, problem: str, *path: str | int) -> None:
        super().__init__(problem)
        self.problem = problem
        self.path = list(path)

    def __str__(self) -> str:
        place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.path)
        return f"{place.lstrip('.')}: {self.problem}" if place else self.problem


def check_record(record: Any) -> None:
    """A record of a type that this version does not know only has to name its type."""
    check(dict, record)
    kind = record.get("type")
    if not (isinstance(kind, str) and _RECORD_TYPE.fullmatch(kind)):
        raise ShapeError(f"expected one of {', '.join(RECORDS)}", "type")
    if kind == "step":
        record.setdefault("outputs", {})
        record.setdefault("calls", [])
    declared = check(RECORDS[kind], record) if kind in RECORDS else {}
    # A declaration bounds the depth of all that it covers, and most of a step is covered.
    _check_depth(record["outputs"] if kind == "step" and declared == record else record)
    if kind == "step":
        _check_packets(record)
    if kind in ("step", "result"):
        _check_calls(record.get("calls", ()))
    if kind == "fault":
        _check_hex(record.get("packet", ""), "packet")


def check(hint: Any, value: Any) -> Any:
    """The declared part of the JSON `value`. Raises ShapeError unless it is a `hint`."""
    try:
        return msgspec.convert(value, hint)
    except msgspec.ValidationError as error:
        raise _explained(str(error), hint, value) from None


def _explained(message: str, hint: Any, value: Any) -> ShapeError:
    problem, found, place = message.rpartition(" - at `$")
    if not found:
        problem, place = message, ""
    path = _path(place, message, hint, value)
    if missing := _MISSING.fullmatch(problem):
        return ShapeError("missing", *path, missing[1])
    if wrong := _WRONG_TYPE.fullmatch(problem):
        wanted = " or ".join(_TYPES.get(name, name) for name in wrong[1].split(" | "))
        return ShapeError(f"expected {wanted}, found {_TYPES.get(wrong[2], wrong[2])}", *path)
    return ShapeError(problem.replace("Invalid enum value", "unknown value")[:200], *path)


def _path(place: str, message: str, hint: Any, value: Any) -> list[str | int]:
    """The keys that lead to an error. msgspec writes `[...]` for the key of a dict."""
    path: list[str | int] = []
    inner = value
    for name, index in _PATH_STEP.findall(place):
        key = int(index) if index else name or _key_at_fault(inner, message, hint, value)
        path.append(key)
        inner = inner[key]
    return path


def _key_at_fault(entries: Record, message: str, hint: Any, whole: Any) -> str:
    """The key of `entries`, a dict inside `whole`, whose value alone gives the same error."""
    original = dict(entries)
    try:
        for key, item in original.items():
            entries.clear()
            entries[key] = item
            try:
                msgspec.convert(whole, hint)
            except msgspec.ValidationError as error:
                if str(error) == message:
                    break
    finally:
        entries.clear()
        entries.update(original)
    return key


def _check_depth(value: Any, depth: int = 0) -> None:
    if type(value) is dict or type(value) is list:
        if depth == _MAX_DEPTH:
            raise ShapeError("lists and objects are nested too deeply")
        for item in value.values() if type(value) is dict else value:
            _check_depth(item, depth + 1)


def _check_packets(step: Record) -> None:
    for name in PACKETS:
        value = step["outputs"].get(name, UNKNOWN)
        by_actor = name == "keyPackages" and name in step["outputs"]
        if by_actor and type(value) is not dict:
            raise ShapeError("expected an object", "outputs", name)
        for packet in value.values() if by_actor else (value,):
            if packet != UNKNOWN:
                _check_hex(packet, "outputs", name)
    for name, packet in step.get("observed", {}).items():
        _check_hex(packet, "observed", name)
    for name, opened in step.get("opened", {}).items():
        _check_hex(opened.get("content", ""), "opened", name, "content")
    for name, at_issue in step.get("at_issue", {}).items():
        _check_hex(at_issue["packet"], "at_issue", name, "packet")


def _check_hex(value: Any, *path: str) -> None:
    try:
        bytes.fromhex(value)
    except (TypeError, ValueError):
        raise ShapeError("expected bytes in hex", *path) from None


def _check_calls(calls: list[Record]) -> None:
    for index, call in enumerate(calls):
        for part in ("request", "response"):
            if part not in call:
                continue
            from mls_driver.interface import RPCS, from_json  # protobuf is slow to load

            if call["rpc"] not in RPCS:
                raise ShapeError("the interface has no such RPC", "calls", index, "rpc")
            try:
                from_json(getattr(RPCS[call["rpc"]], part), call[part])
            except ValueError as error:
                raise ShapeError(str(error), "calls", index, part) from None
