"""Test implementations of MLS (RFC 9420). docs/python.md describes the names in `__all__`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mls_driver.errors import InputError
    from mls_driver.job.api import JobOptions, run_conformance, run_script, run_scripts
    from mls_driver.job.results import FaultResult, JobResult, RunResult, StepResult
    from mls_driver.transcript.findings import Finding

__version__ = "0.3.0"

__all__ = [
    "FaultResult",
    "Finding",
    "InputError",
    "JobOptions",
    "JobResult",
    "RunResult",
    "StepResult",
    "run_conformance",
    "run_script",
    "run_scripts",
]


def __getattr__(name: str) -> Any:
    """The API is loaded when it is first used, so that `mls-driver --help` does not wait for it."""
    if name in __all__:
        for module in ("errors", "job.results", "job.api"):
            if value := getattr(import_module(f"{__name__}.{module}"), name, None):
                return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
