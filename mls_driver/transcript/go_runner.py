"""The JSON of the working group's Go runner, read as our records, one call at a time."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any, NotRequired, TextIO, TypedDict

from mls_driver.interface import RPCS, recode_bytes
from mls_driver.transcript.recorded import MAX_LINE, RecordedRun, Steps
from mls_driver.transcript.records import OUTPUT_OF, Record, Verdict
from mls_driver.transcript.shapes import LOG_ADVICE, ShapeError, check, check_record

_SPACE = re.compile(r"[ \t\r\n]*")
_UNFINISHED = re.compile(r"[\w.+\\-]{0,8}")  # the start of a word, a number or an escape
_LOG_LINE = re.compile(r"\d{4}[/-]\d\d[/-]\d\d[ T]\d\d:\d\d")  # as Go's log package starts one
_STATUS = re.compile(r"rpc error: code = (\w+)")
_VERDICTS = {"Unimplemented": "unsupported", "Unavailable": "error", "DeadlineExceeded": "error"}
_ADDED = ("verdict", "blame", "rule", "section")
_CHUNK = 1 << 16


class _Call(TypedDict):
    actor: str
    rpc: str
    request: dict[str, Any] | None
    response: dict[str, Any] | None


class _Result(TypedDict):
    cipher_suite: int
    actors: dict[str, str]
    encrypt_flag: bool
    error: NotRequired[str | None]
    failed_step: NotRequired[int | None]
    # What mls-test-runner adds:
    unsupported: NotRequired[str]
    verdict: NotRequired[Verdict]
    blame: NotRequired[str]
    rule: NotRequired[str]
    section: NotRequired[str]


class Cursor:
    """Walks a JSON document that need not fit in memory. EOFError means that it is cut short."""

    def __init__(self, stream: TextIO, start: str) -> None:
        self._stream, self._text, self._at = stream, start, 0
        self._decode = json.JSONDecoder().raw_decode
        self.line = 1
        self.consumed = 0

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self.consumed += to - self._at
        self._at = to

    def _fill(self) -> bool:
        rest = self._text[self._at :]
        if len(rest) > MAX_LINE:
            raise ShapeError(f"a value is longer than the limit of {MAX_LINE >> 20} MiB")
        more = self._stream.read(max(_CHUNK, len(rest)))
        self._text, self._at = rest + more, 0
        return bool(more)

    def peek(self) -> str:
        """The next character that is not a space; none at the end."""
        while True:
            self._move(_SPACE.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._fill():
                return self._text[self._at : self._at + 1]

    def _take(self, allowed: str) -> str:
        found = self.peek()
        if not found:
            raise EOFError
        if found not in allowed:
            self._refuse_log_line()
            raise ShapeError(f"expected {' or '.join(map(repr, allowed))}, found {found!r}")
        self._move(self._at + 1)
        return found

    def _refuse_log_line(self) -> None:
        if _LOG_LINE.match(self._text, self._text.rfind("\n", 0, self._at) + 1):
            raise ShapeError(f"a log line is mixed into the Go runner's JSON; {LOG_ADVICE}")

    def value(self) -> Any:
        if self.peek().isdigit():  # its date would pass for a number
            self._refuse_log_line()
        while True:
            try:
                value, end = self._decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if not _UNFINISHED.fullmatch(self._text, error.pos) and not error.msg.startswith(
                    "Unterminated"
                ):
                    self._move(error.pos)
                    self._refuse_log_line()
                    raise
            else:
                if end < len(self._text):  # else a number might go on
                    self._move(end)
                    return value
            if not self._fill():
                raise EOFError

    def items(self, brackets: str = "[]") -> Iterator[None]:
        """Stops at each item of a list, for the caller to read. Go writes no items as null."""
        if self.peek() == "n":
            self.value()
            return
        self._take(brackets[0])
        if self.peek() == brackets[1]:
            self._take(brackets[1])
            return
        while True:
            self.peek()
            yield
            if self._take("," + brackets[1]) != ",":
                return

    def keys(self) -> Iterator[str]:
        for _ in self.items("{}"):
            key = self.value()
            check(str, key)
            self._take(":")
            yield key


def read_runs(cursor: Cursor) -> Iterator[RecordedRun]:
    number = 0
    for key in cursor.keys():  # noqa: SIM118
        if key != "scripts":
            cursor.value()
            continue
        for script in cursor.keys():  # noqa: SIM118
            for _ in cursor.items():
                yield _read_run(cursor, script, number)
                number += 1
    if cursor.peek() == "{":
        raise ShapeError("more follows the Go runner's JSON; give each output its own file")
    if cursor.peek():
        raise ShapeError(f"log lines or other text follow the Go runner's JSON; {LOG_ADVICE}")


def _read_run(cursor: Cursor, script: str, number: int) -> RecordedRun:
    fields, steps, lines = {}, Steps(), [cursor.line]
    for key in cursor.keys():  # noqa: SIM118
        if key != "transcript":
            fields[key] = cursor.value()
            continue
        for _ in cursor.items():
            lines.append(cursor.line)
            before = cursor.consumed
            step = step_of(_call(cursor.value()), number, len(lines) - 2)
            check_record(step)
            steps.add(step, cursor.consumed - before)
    if "action" in fields:
        raise ShapeError("this is a script file; a transcript is what running it writes")
    check(_Result, fields)
    run = {
        "type": "run",
        "run": number,
        "config": "",
        "script": script,
        "suite": fields["cipher_suite"],
        "handshake": "private" if fields["encrypt_flag"] else "public",
        "actors": fields["actors"],
    }
    return RecordedRun(run, steps, _result(fields, number), [*lines, cursor.line], by_call=True)


def _result(fields: Record, number: int) -> Record:
    result = {"type": "result", "run": number, "verdict": "pass"}
    error, step = fields.get("error"), fields.get("failed_step")
    if error is not None or step is not None:
        status = _STATUS.search(error or "")
        verdict = _VERDICTS.get(status[1] if status else "", "fail")
        result |= {"verdict": verdict, "blame": None, "message": error or "", "scriptStep": step}
    elif "unsupported" in fields:
        result |= {"verdict": "unsupported", "message": fields["unsupported"]}
    return result | {key: fields[key] for key in _ADDED if key in fields}


def _call(entry: Any) -> Record:
    check(_Call, entry)
    if entry["rpc"] not in RPCS:
        raise ShapeError("the interface has no such RPC", "rpc")
    call = {"actor": entry["actor"], "rpc": entry["rpc"]}
    for part in ("request", "response"):
        try:
            descriptor = getattr(RPCS[entry["rpc"]], part).DESCRIPTOR
            call[part] = recode_bytes(descriptor, entry[part] or {}, _in_hex, keep_empty=False)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ShapeError(f"not a {part} of {entry['rpc']}: {error}", part) from None
    return call


def _in_hex(value: str | None) -> str:
    # Go writes an empty item of a list as null.
    return base64.b64decode("" if value is None else value, validate=True).hex()


def step_of(call: Record, run: int, index: int) -> Record:
    """The step record for one recorded call."""
    response = call.get("response", {})
    return {
        "type": "step",
        "run": run,
        "index": index,
        "action": call["rpc"],
        "actor": call["actor"],
        "outputs": {
            OUTPUT_OF[name]: value for name, value in response.items() if name in OUTPUT_OF
        },
        "calls": [call],
    }
