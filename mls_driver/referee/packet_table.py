"""A table of what is known about packets, which does not hold on to the large ones."""

import hashlib
from collections import UserDict
from functools import lru_cache
from typing import TypeVar

from mls_driver.mls.codec import LONG, interned

T = TypeVar("T")


@lru_cache(maxsize=4)  # each member of a group is handed the same packet
def _digest(packet: bytes) -> bytes:
    return hashlib.sha256(packet).digest()


def _key(packet: bytes) -> bytes:
    return packet if len(packet) < LONG else _digest(interned(packet))


class PacketTable(UserDict[bytes, T]):
    """By the bytes of the packet. It is for looking up: iterating may give digests."""

    def __getitem__(self, packet: bytes) -> T:
        return self.data[_key(packet)]

    def __setitem__(self, packet: bytes, value: T) -> None:
        self.data[_key(packet)] = value

    def __contains__(self, packet: object) -> bool:
        return isinstance(packet, bytes) and _key(packet) in self.data
