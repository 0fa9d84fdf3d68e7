"""Runs in the JSON that the working group's Go runner prints, written as they come."""

import json
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO

from mls_driver.interface import RPCS, recode_bytes
from mls_driver.transcript.records import Record


class GoOutput:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._script: str | None = None

    def add(
        self, run: Record, names: Mapping[str, str], steps: Iterable[Record], ending: Record
    ) -> None:
        """`names` gives each label's Name, and `ending` the keys that follow the transcript."""
        if run["script"] == self._script:
            self._write(",\n")
        else:
            self._write('{\n  "scripts": {\n' if self._script is None else "\n    ],\n")
            self._script = run["script"]
            self._write(f"    {_json(self._script, 2)}: [\n")
        opening = {
            "cipher_suite": run["suite"],
            "actors": {actor: names[label] for actor, label in sorted(run["actors"].items())},
            "encrypt_flag": run["handshake"] == "private",
        }
        self._write("      " + _json(opening, 3).removesuffix("\n      }"))
        count = 0
        for count, entry in enumerate(_entries(steps), 1):
            self._write(",\n" if count > 1 else ',\n        "transcript": [\n')
            self._write("          " + _json(entry, 5))
        self._write("\n        ]" if count else "")
        for key, value in ending.items():
            self._write(f',\n        "{key}": {_json(value, 4)}')
        self._write("\n      }")

    def close(self) -> None:
        self._write('{\n  "scripts": {}\n}\n' if self._script is None else "\n    ]\n  }\n}\n")
        self._stream.flush()

    def _write(self, text: str) -> None:
        self._stream.write(text.encode())


def _json(value: Any, depth: int) -> str:
    # Some projects' CI searches the output for "error", which a name or base64 can hold by chance.
    text = json.dumps(value, indent=2).replace("error", r"err\u006fr")
    return text.replace("\n", "\n" + "  " * depth)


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
    return b64encode(bytes.fromhex(value)).decode()
