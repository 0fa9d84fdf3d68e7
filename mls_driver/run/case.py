"""One planned run, and the settings that it runs under."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from mls_driver.script.model import Script


@dataclass(frozen=True, slots=True)
class Run:
    number: int  # its place in the whole plan, whatever the shard
    script: Script
    suite: int
    handshake: Literal["public", "private"]
    actors: Mapping[str, str]  # the label of the client that plays each actor
    choices: frozenset[str] = frozenset()  # those of builtin.choices that the embedded client makes


@dataclass(frozen=True, slots=True)
class Options:
    seed: int
    referee: bool = True
    rpc: bool = False
    reruns: bool = True  # to settle the blame
    ignorable: frozenset[str] = frozenset()  # parts of a request that any client may leave undone
