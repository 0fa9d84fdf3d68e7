"""What the suite numbers of a stored run stand for."""

from collections.abc import Mapping
from typing import Any

from mls_driver.mls.numbering import Numbering, read_numbering


def run_numbering(run: Mapping[str, Any]) -> Numbering:
    """Suites 1 to 7, and those that the record of the run explains."""
    return read_numbering(run.get("numbering", {}), f"the numbering of run {run.get('run')}")
