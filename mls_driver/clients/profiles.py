"""What is known about a server, as data chosen by its answer to Name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Profile:
    """The defaults are the cautious profile, which an unknown server gets."""

    id: str = "cautious"
    concurrent_calls: bool = False
    concurrent_runs: bool = False
    unsupported: tuple[str, ...] = ()

    def says_unsupported(self, rpc: str, code: str, text: str) -> bool:
        """Whether this gRPC status is the server's way of saying that it lacks a feature."""
        return code == "UNIMPLEMENTED" or any(
            re.search(pattern, f"{rpc} {code} {text}") for pattern in self.unsupported
        )


class Profiles:
    """The bundled profiles, overlaid with the user's files."""

    def __init__(self, files: Sequence[Path] = ()) -> None:
        self.files = files

    def for_name(self, name: str) -> Profile:
        return Profile()
