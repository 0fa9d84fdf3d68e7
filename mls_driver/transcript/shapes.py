"""Checks that a record has the shape that records.py declares, so that no view need doubt it."""

from collections.abc import Callable
from functools import cache
from types import NoneType, UnionType
from typing import (
    Any,
    Literal,
    NotRequired,
    TypedDict,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

from mls_driver.transcript.records import (
    UNKNOWN,
    Record,
    ResultRecord,
    RunRecord,
    StepRecord,
    Verdict,
)

PACKETS = (
    "keyPackage",
    "keyPackages",
    "proposal",
    "commit",
    "welcome",
    "ratchetTree",
    "groupInfo",
    "externalSender",
    "ciphertext",
)
"""The outputs of a step that hold an encoded struct, or one for each actor."""

OUTPUT_OF = {
    "key_package": "keyPackage",
    "proposal": "proposal",
    "commit": "commit",
    "welcome": "welcome",
    "ratchet_tree": "ratchetTree",
    "group_info": "groupInfo",
    "external_sender": "externalSender",
    "ciphertext": "ciphertext",
    "epoch_authenticator": "epochAuthenticator",
    "state_auth_secret": "epochAuthenticator",
    "exported_secret": "exportedSecret",
    "plaintext": "applicationData",
    "authenticated_data": "authenticatedData",
}
"""The output that each field of a response becomes."""

Outcome = Literal["rejected", "accepted", "damaged", "crashed", "unsupported", "skip"]
OUTCOMES: tuple[str, ...] = get_args(Outcome)

_MAX_DEPTH = 16


class _Client(TypedDict, total=False):
    name: str
    suites: list[int]
    spec: str
    launch: str
    directory: str
    absent: str


class _Settings(TypedDict, total=False):
    referee: bool
    rpc: bool
    fail_fast: bool
    timeout: int | float
    profiles: list[str]


class _Plan(TypedDict, total=False):
    files: list[str]
    shorthands: list[str]
    scripts: list[str]
    tags: list[str]
    suites: list[int]
    handshake: str
    assign: str
    pins: list[list[str]]
    cast: str
    shard: list[int]
    clients: list[str]


class _Header(TypedDict):
    seed: NotRequired[int | None]
    clients: dict[str, _Client]
    settings: NotRequired[_Settings]
    plan: NotRequired[_Plan]
    command: NotRequired[str]


class _Run(RunRecord, total=False):
    path: str
    shorthand: str
    configuration: str


class _Result(ResultRecord, total=False):
    known: str


class _Fault(TypedDict):
    fault: str
    rule: NotRequired[str | None]
    client: str
    outcome: Outcome
    suite: NotRequired[int]
    handshake: NotRequired[str]
    section: NotRequired[str | None]
    level: NotRequired[str | None]
    kind: NotRequired[str]
    summary: NotRequired[str]
    expected: NotRequired[str]
    verdict: NotRequired[Verdict]
    message: NotRequired[str]
    packet: NotRequired[str]
    rerun: NotRequired[str]
    majority: NotRequired[str | None]
    known: NotRequired[str]
    log: NotRequired[str]
    reason: NotRequired[str]
    trials: NotRequired[dict[str, list[str]]]


class _Incident(TypedDict):
    client: str
    message: str


class _Summary(TypedDict, total=False):
    problems: list[str]
    incidents: list[_Incident]
    stopped: str


_RECORDS = {
    "header": _Header,
    "run": _Run,
    "step": StepRecord,
    "result": _Result,
    "fault": _Fault,
    "summary": _Summary,
}

_NAMES = {
    str: "a string",
    int: "an integer",
    float: "a number with a point",
    bool: "true or false",
    NoneType: "null",
    list: "a list",
    dict: "an object",
}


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
    if type(record) is not dict:
        raise ShapeError(f"expected an object, found {_NAMES[type(record)]}")
    kind = record.get("type")
    if type(kind) is not str or kind not in _RECORDS:
        raise ShapeError(f"expected one of {', '.join(_RECORDS)}", "type")
    if kind == "step":
        record.setdefault("outputs", {})
        record.setdefault("calls", [])
    check(_RECORDS[kind], record)
    if kind == "step":
        _check_packets(record)
    if kind in ("step", "result"):
        _check_calls(record.get("calls", ()))
    if kind == "fault":
        _check_hex(record.get("packet", ""), "packet")


def check(hint: Any, value: Any) -> None:
    """Raises ShapeError unless the JSON `value` is a `hint`."""
    _checker(hint)(value)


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


Checker = Callable[[Any], None]


@cache
def _checker(hint: Any) -> Checker:
    origin, args = get_origin(hint), get_args(hint)
    if hint is Any:
        return _check_depth
    if is_typeddict(hint):
        return _object(hint)
    if origin is Literal:
        return lambda value: _one_of(args, value)
    if origin in (Union, UnionType):
        return _union({_json_type(arg): _checker(arg) for arg in args})
    if origin in (list, dict):
        return _container(origin, _checker(args[-1]))
    return lambda value: _expect(value, hint)


def _json_type(hint: Any) -> type:
    if get_origin(hint) is Literal:
        return str
    return dict if is_typeddict(hint) else get_origin(hint) or hint


def _expect(value: Any, *kinds: type) -> None:
    if type(value) not in kinds:
        wanted = " or ".join(_NAMES[kind] for kind in kinds)
        raise ShapeError(f"expected {wanted}, found {_NAMES[type(value)]}")


def _one_of(allowed: tuple[str, ...], value: Any) -> None:
    if value not in allowed:
        raise ShapeError(f"expected one of {', '.join(allowed)}")


def _check_depth(value: Any, depth: int = 0) -> None:
    if type(value) is dict or type(value) is list:
        if depth == _MAX_DEPTH:
            raise ShapeError("lists and objects are nested too deeply")
        for item in value.values() if type(value) is dict else value:
            _check_depth(item, depth + 1)


def _union(arms: dict[type, Checker]) -> Checker:
    def check_union(value: Any) -> None:
        if type(value) not in arms:
            _expect(value, *arms)
        arms[type(value)](value)

    return check_union


def _container(kind: type, check_item: Checker) -> Checker:
    def check_items(value: Any) -> None:
        _expect(value, kind)
        for key, item in value.items() if kind is dict else enumerate(value):
            try:
                check_item(item)
            except ShapeError as error:
                error.path.insert(0, key)
                raise

    return check_items


def _object(hint: Any) -> Checker:
    fields = {name: _checker(field) for name, field in get_type_hints(hint).items()}
    required = hint.__required_keys__

    def check_fields(value: Any) -> None:
        _expect(value, dict)
        if not value.keys() >= required:
            raise ShapeError("missing", min(required - value.keys()))
        for name, item in value.items():
            try:
                fields.get(name, _check_depth)(item)
            except ShapeError as error:
                error.path.insert(0, name)
                raise

    return check_fields
