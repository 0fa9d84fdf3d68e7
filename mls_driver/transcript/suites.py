"""What the suite numbers of a stored run stand for."""

from collections.abc import Mapping
from typing import Any

from mls_driver.mls.numbering import Numbering, agreed, read_numbering


def run_numbering(header: Mapping[str, Any], run: Mapping[str, Any]) -> Numbering:
    """The numbering of the clients in a run. The embedded client takes that of the others."""
    entries = {label: header["clients"].get(label, {}) for label in run["actors"].values()}
    outside = {label: entry for label, entry in entries.items() if not entry.get("adopts")}
    return agreed(
        read_numbering(entry.get("numbering", {}), f"the header's numbering of {label}")
        for label, entry in (outside or entries).items()
    )
