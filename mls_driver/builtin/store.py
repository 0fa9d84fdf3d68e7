"""What the embedded client holds for its callers, under the ids that it hands out."""

from dataclasses import dataclass, field
from typing import TypeVar

from mls_driver.interface import CallError
from mls_driver.mls.extensions import ExternalSender
from mls_driver.mls.group import Committed, Group
from mls_driver.mls.keys import PrivateKey
from mls_driver.mls.leaves import PrivateKeyPackage


@dataclass
class Member:
    group: Group
    pending: Committed | None = None


@dataclass
class Transaction:
    package: PrivateKeyPackage
    psks: dict[bytes, bytes] = field(default_factory=dict)


@dataclass
class Reinit:
    parent: Group
    package: PrivateKeyPackage


@dataclass
class Signer:
    sender: ExternalSender
    key: PrivateKey


Held = Member | Transaction | Reinit | Signer
H = TypeVar("H", bound=Held)


class Store:
    """One counter serves every kind, so Free takes any id and none is ever reissued."""

    def __init__(self) -> None:
        self._held: dict[int, Held] = {}
        self._last = 0

    def __len__(self) -> int:
        return len(self._held)

    def put(self, value: Held) -> int:
        self._last += 1
        self._held[self._last] = value
        return self._last

    def get(self, id: int, *kinds: type[H]) -> H:
        value = self._held.get(id)
        if not isinstance(value, kinds):
            wanted = " or ".join(kind.__name__.lower() for kind in kinds)
            raise CallError("refused", "NOT_FOUND", f"no {wanted} has the id {id}")
        return value

    def free(self, id: int) -> None:
        self._held.pop(id, None)
