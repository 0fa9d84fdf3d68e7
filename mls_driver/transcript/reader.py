"""Reads a transcript, ours or the Go runner's, one whole run at a time."""

import io
import json
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO, cast

from mls_driver.errors import InputError
from mls_driver.text import unzipped
from mls_driver.transcript.recorded import MAX_LINE, RecordedRun, Steps
from mls_driver.transcript.records import FORMAT, RECORDS, Record
from mls_driver.transcript.shapes import LOG_ADVICE, ShapeError, check_record
from mls_driver.transcript.writer import decode

__all__ = ["RecordedRun", "Transcript", "open_transcript"]

_GO_START = re.compile(r'\s*\{\s*"scripts"\s*:')
_START = 256  # characters that tell the two formats apart
_LATE_START = re.compile(r'(?P<go>"scripts":\s*\{)|\{"type":\s*"header"')
_LOG = 16 << 20  # the characters of log that are searched for it
_HINT = "a transcript is what `mls-driver run -o FILE` or the Go runner writes"


class Transcript:
    """Iterate once: it yields each whole run, and each fault record as a dict.

    Its findings and how it ends are known when the iteration has ended. The Go runner's output
    has no header, so there `header["clients"]` grows as runs are read, with each name as its label.
    """

    def __init__(self, name: str, stream: TextIO) -> None:
        self.name = name
        self.summary: Record | None = None
        self.findings: list[Record] = []
        self.unknown: list[Record] = []  # records of the types that a later version added
        self.truncated = ""  # if the file is cut short, a sentence for the user that says so
        self.line = 1  # of the record that was read last
        self._stream = stream
        self._whole = 0
        self._has_header = False
        with self._located():
            start = stream.read(_START)
            if _GO_START.match(start):
                self.header: Record = {"type": "header", "format": "go-runner", "clients": {}}
                self._items = self._go_items(start)
            else:
                start += stream.readline(MAX_LINE)
                self._records = self._parsed(start)
                self.header = self._read_header(start)
                self._items = self._own_items()

    def __iter__(self) -> Iterator[RecordedRun | Record]:
        while True:
            with self._located():
                item = next(self._items, None)
            if item is None:
                return
            self._whole += 1
            yield item

    @property
    def stopped(self) -> str:
        """Why it holds less than its whole plan, if it does."""
        return "truncated" if self.truncated else str((self.summary or {}).get("stopped", ""))

    @property
    def unfinished(self) -> str:
        """The same, as a sentence for the user."""
        early = self.stopped and f"{self.name}: the job was stopped early ({self.stopped})"
        return self.truncated or early

    def runs(self) -> Iterator[RecordedRun]:
        return (item for item in self if isinstance(item, RecordedRun))

    @contextmanager
    def _located(self) -> Iterator[None]:
        try:
            yield
        except ShapeError as error:
            problem = f"line {self.line}: {error}"
        except UnicodeError:
            problem = f"this is not {self._stream.encoding.upper()} text; {_HINT}"
        except json.JSONDecodeError as error:
            problem = f"line {self.line}: not JSON ({error.msg.removesuffix(' at')})"
        except RecursionError:
            problem = f"line {self.line}: lists and objects are nested too deeply"
        except ValueError as error:
            problem = f"line {self.line}: {str(error).partition(';')[0]}"
        except OSError as error:
            problem = error.strerror or str(error)
        else:
            return
        raise InputError(f"{self.name}: {problem}")

    def _cut_short(self) -> None:
        self.truncated = (
            f"{self.name}: the transcript is truncated at line {self.line};"
            f" it was read up to its last whole run ({self._whole:,} in all)"
        )

    def _lines(self, start: str) -> Iterator[str]:
        yield from io.StringIO(start)
        while line := self._stream.readline(MAX_LINE):
            yield line

    def _parsed(self, start: str) -> Iterator[tuple[Record, int]]:
        """Each line's value, not yet checked, and its length."""
        for self.line, text in enumerate(self._lines(start), 1):  # noqa: B020
            if len(text) >= MAX_LINE:
                raise ShapeError(f"the line is longer than the limit of {MAX_LINE >> 20} MiB")
            if text.isspace():
                continue
            try:
                record = decode(text)
            except json.JSONDecodeError:
                is_record = text.lstrip().startswith("{")
                if self._has_header and not is_record:
                    raise ShapeError(f"not JSON, but perhaps a log line; {LOG_ADVICE}") from None
                if text.endswith("\n") or self.summary or not is_record:
                    raise
                return  # the writer was stopped within this line
            yield record, len(text)

    def _read_header(self, start: str) -> Record:
        if not start.strip():
            raise InputError(f"{self.name}: the file is empty")
        try:
            header, _ = next(self._records)
        except StopIteration:
            raise ShapeError("the file ends before its header does") from None
        except json.JSONDecodeError:
            raise self._wrong_start(start, "not a line of JSON") from None
        if type(header) is not dict or header.get("type") != "header":
            raise self._wrong_start(start, "not a header record")
        if header.get("format") != FORMAT:
            found = json.dumps(header.get("format"))[:80]
            raise ShapeError(f"unknown format {found}; this version of mls-driver reads {FORMAT}")
        check_record(header)
        self._has_header = True
        return header

    def _wrong_start(self, start: str, problem: str) -> ShapeError:
        """Looks further on, since the commonest cause is a log in front of a good recording."""
        text = start + self._stream.read(_LOG)
        if found := _LATE_START.search(text):
            what = "the Go runner's JSON" if found["go"] else "a transcript"
            line = text.count("\n", 0, found.start()) + 1
            problem = f"there are log lines or other text before {what}, which is at line {line}"
            return ShapeError(f"{problem}; {LOG_ADVICE}")
        return ShapeError(f"{problem}; {_HINT}")

    def _own_items(self) -> Iterator[RecordedRun | Record]:
        run: Record | None = None
        steps, lines = Steps(), [0]
        for record, size in self._records:
            check_record(record)
            if record["type"] not in RECORDS:
                self.unknown.append(record)
                continue
            self._check_place(record, run)
            if record["type"] == "step":
                steps.add(record, size)
                lines.append(self.line)
            elif record["type"] == "run":
                run, steps, lines = record, Steps(), [self.line]
            elif record["type"] == "summary":
                self.summary = record
            elif record["type"] == "finding":
                self.findings.append(record)
            elif run is None:
                yield record
            else:
                yield RecordedRun(run, steps, record, [*lines, self.line])
                run = None
        if self.summary is None:
            self._cut_short()

    def _check_place(self, record: Record, run: Record | None) -> None:
        kind = record["type"]
        if kind == "header":
            raise ShapeError("a second header; give each transcript its own file")
        if self.summary is not None:
            raise ShapeError(f"a {kind} record after the summary")
        if kind not in ("step", "result"):
            if run is not None:
                raise ShapeError(f"a {kind} record before the result of run {run['run']}")
        elif run is None or run["run"] != record["run"]:
            raise ShapeError(f"a {kind} record of run {record['run']}, which has not begun")

    def _go_items(self, start: str) -> Iterator[RecordedRun | Record]:
        from mls_driver.transcript.go_runner import Cursor, read_runs  # it loads protobuf

        cursor = Cursor(self._stream, start)
        try:
            for recorded in read_runs(cursor):
                self._enlist(recorded.run)
                yield recorded
        except EOFError:
            self.line = cursor.line
            self._cut_short()
        finally:
            self.line = cursor.line

    def _enlist(self, run: Record) -> None:
        for name in run["actors"].values():
            client = self.header["clients"].setdefault(name, {"name": name, "suites": []})
            client["suites"] = sorted({*client["suites"], run["suite"]})


@contextmanager
def open_transcript(path: str | Path) -> Iterator[Transcript]:
    """The transcript in a file, gzipped or not, or on standard input for `-`.

    Only InputError comes of it.
    """
    name = "standard input" if str(path) == "-" else str(path)
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(open(path, "rb"))
            plain = unzipped(cast(io.BufferedReader, file))
            encoding = json.detect_encoding(plain.peek(4)[:4])
        except OSError as error:
            raise InputError(f"{name}: {error.strerror or error}") from None
        stream = io.TextIOWrapper(plain, encoding)
        stack.callback(stream.detach if str(path) == "-" else stream.close)
        yield Transcript(name, stream)
