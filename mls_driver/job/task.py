"""The unit that the engine gives servers to, sends to a worker process, and repeats."""

import threading
import traceback
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, Self, TypeVar

from mls_driver.clients.base import Client
from mls_driver.clients.incident import Cancelled
from mls_driver.transcript.findings import DRIVER_DEFECT

Value = TypeVar("Value")


@dataclass
class TaskContext:
    """What a task finds in the process that performs it."""

    clients: Mapping[str, Client]
    folder: str | None = None  # for records that are too large to wait in memory
    cancel: threading.Event = field(default_factory=threading.Event)
    kept: dict[Any, Any] = field(default_factory=dict)  # from one task for the next


class Task(ABC, Generic[Value]):
    """It and its value can be pickled. The defaults suit a task that uses no client."""

    @abstractmethod
    def perform(self, context: TaskContext) -> Value:
        """May be called on any thread of any process."""

    @property
    def labels(self) -> Collection[str]:
        """The clients that it calls."""
        return ()

    @property
    def makes_signers(self) -> bool:
        return False

    @property
    def is_large(self) -> bool:
        """Whether it holds so much memory that a process should have only one like it."""
        return False

    def verdicts(self, value: Value) -> Collection[str]:
        return ()

    def caused_crash(self, value: Value) -> bool:
        """Whether a crash that it met, with the server to itself, can be put down to it."""
        return True

    def skipped(self, reason: str) -> Value:
        """The value if one of its clients is absent or down."""
        raise NotImplementedError

    def reseeded(self, offset: int) -> Self:
        """The same task with other randomness."""
        return self


def own_defect(error: Exception) -> dict[str, Any]:
    """The fields of a result for an exception of ours, which is being handled.

    It accuses nobody, and does not cost the user the other cases.
    """
    if isinstance(error, Cancelled | OSError | MemoryError):
        raise error
    return {
        "verdict": "error",
        "blame": None,
        "rule": DRIVER_DEFECT,
        "message": f"a defect in mls-driver itself: {error!r}",
        "log": traceback.format_exc(limit=-6),
    }


class Attempt(Protocol):
    """Performs a task on servers that are fit for it, and waits for its value."""

    def __call__(self, task: Task[Value], /) -> Value: ...
