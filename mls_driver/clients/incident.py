"""What can befall a run from outside. Importing this does not load gRPC."""

from dataclasses import dataclass

ID_REUSED = "id-reused"


@dataclass(eq=False)
class Incident:
    """A crash, a time-out, a broken reply, or an id given to two runs at once.

    It stays the same object for all the runs that it hits.
    """

    client: str
    rpc: str
    code: str  # a gRPC status, or ID_REUSED
    text: str
    log: str = ""
    reported: bool = False  # some run's `error` verdict stands for it


class Cancelled(Exception):
    """Nobody wants this run's outcome any more."""
