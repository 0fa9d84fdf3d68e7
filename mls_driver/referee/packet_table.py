"""A table of what is known about packets, which holds on to few of the large ones."""

import hashlib
from collections import UserDict, deque
from collections.abc import Iterator
from functools import lru_cache
from typing import TypeVar

from mls_driver.mls.codec import LONG, interned

T = TypeVar("T")

KEPT_BYTES = 8 << 20


@lru_cache(maxsize=4)  # each member of a group is handed the same packet
def _digest(packet: bytes) -> bytes:
    return hashlib.sha256(packet).digest()


def _key(packet: bytes) -> bytes:
    return packet if len(packet) < LONG else _digest(interned(packet))


class PacketTable(UserDict[bytes, T]):
    """By the bytes of the packet. Any packet can be looked up, but iterating gives only the most
    recent `KEPT_BYTES` of them, and always the last.
    """

    def __init__(self) -> None:
        super().__init__()
        self._recent: deque[bytes] = deque()
        self._size = 0

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._recent)

    def __getitem__(self, packet: bytes) -> T:
        return self.data[_key(packet)]

    def __setitem__(self, packet: bytes, value: T) -> None:
        self.data[_key(packet)] = value
        self._recent.append(packet)
        self._size += len(packet)
        while self._size > KEPT_BYTES and len(self._recent) > 1:
            self._size -= len(self._recent.popleft())

    def __contains__(self, packet: object) -> bool:
        return isinstance(packet, bytes) and _key(packet) in self.data
