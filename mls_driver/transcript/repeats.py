"""Writing once a large value that a step sends to many members.

Each of a thousand joiners gets the same Welcome, which would make one line of a gigabyte. In a
file, such a request field is null, and stands for that field's last value in the step.
"""

from collections.abc import Mapping
from typing import Any

from mls_driver.transcript.records import Record

_LARGE = 32 * 1024  # hex digits


def _is_large(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return sum(len(item) for item in items if isinstance(item, str)) >= _LARGE


def share(request: Record, last: Record) -> Record:
    """`request`, with each value that `last` holds too as the same object. Updates `last`."""
    last |= {name: value for name, value in request.items() if last.get(name) != value}
    return {name: last[name] for name in request}


def elide(record: Mapping[str, Any]) -> Mapping[str, Any]:
    calls = record.get("calls", ())
    if len(calls) < 2 or "request" not in calls[0]:
        return record
    last: Record = {}
    written = []
    for call in calls:
        request = call.get("request", {})
        same = {
            k: None for k, value in request.items() if last.get(k) == value and _is_large(value)
        }
        written.append(call | {"request": request | same} if same else call)
        last |= request
    return {**record, "calls": written}


def restore(record: Any) -> Any:
    """The inverse of `elide`, in place. The record's shape need not have been checked."""
    calls = record.get("calls") if isinstance(record, dict) else None
    if not isinstance(calls, list):
        return record
    last: Record = {}
    for call in calls:
        request = call.get("request") if isinstance(call, dict) else None
        if isinstance(request, dict):
            if None in request.values():
                request |= {name: last.get(name) for name, v in request.items() if v is None}
            last |= request
    return record
