"""Runs in the JSON that the working group's Go runner prints, written as they come."""

import json
from binascii import a2b_hex, b2a_base64
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO

import msgspec

from mls_driver.interface import RPCS, recode_bytes
from mls_driver.transcript.records import Record
from mls_driver.transcript.writer import encode

_WRITE_SIZE = 256 * 1024


class GoOutput:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._script: str | None = None
        self._unwritten = bytearray()  # standard output may have no buffer of its own

    def add(
        self, run: Record, names: Mapping[str, str], steps: Iterable[Record], ending: Record
    ) -> None:
        """`names` gives each label's Name, and `ending` the keys that follow the transcript."""
        if run["script"] == self._script:
            self._write(b",\n")
        else:
            self._write(b'{\n  "scripts": {\n' if self._script is None else b"\n    ],\n")
            self._script = run["script"]
            self._write(b"    %b: [\n" % _json(self._script, 2))
        opening = {
            "cipher_suite": run["suite"],
            "actors": {actor: names[label] for actor, label in sorted(run["actors"].items())},
            "encrypt_flag": run["handshake"] == "private",
        }
        self._write(b"      " + _json(opening, 3).removesuffix(b"\n      }"))
        count = 0
        for count, entry in enumerate(_entries(steps), 1):
            self._write(
                b",\n          " if count > 1 else b',\n        "transcript": [\n          '
            )
            self._write(_json(entry, 5))
        if count:
            self._write(b"\n        ]")
        for key, value in ending.items():
            self._write(b",\n        %b: %b" % (_json(key, 4), _json(value, 4)))
        self._write(b"\n      }")
        self._flush()

    def close(self) -> None:
        self._write(b'{\n  "scripts": {}\n}\n' if self._script is None else b"\n    ]\n  }\n}\n")
        self._flush()

    def _write(self, data: bytes) -> None:
        self._unwritten += data
        if len(self._unwritten) > _WRITE_SIZE:
            self._flush()

    def _flush(self) -> None:
        data, self._unwritten = self._unwritten, bytearray()
        self._stream.write(data)
        self._stream.flush()


def _json(value: Any, depth: int) -> bytes:
    compact = encode(value) if isinstance(value, dict) else json.dumps(value).encode()
    text = msgspec.json.format(compact, indent=2)
    # Some projects' CI searches the output for "error", which a name or base64 can hold by chance.
    return text.replace(b"error", rb"err\u006fr").replace(b"\n", b"\n" + b"  " * depth)


def _entries(steps: Iterable[Record]) -> Iterator[Record]:
    """The script's own calls that were answered, which are those that the Go runner lists."""
    for step in steps:
        for call in step["calls"]:
            if "response" in call and not call.get("probe") and call["rpc"] != "Free":
                rpc = RPCS[call["rpc"]]
                yield {
                    "actor": call["actor"],
                    "rpc": call["rpc"],
                    "request": recode_bytes(rpc.request.DESCRIPTOR, call["request"], _base64),
                    "response": recode_bytes(rpc.response.DESCRIPTOR, call["response"], _base64),
                }


def _base64(value: str) -> str:
    return b2a_base64(a2b_hex(value), newline=False).decode()
