"""Text from users and clients: reading it from files, and showing it safely."""

import json
from pathlib import Path
from typing import Any

from mls_driver.errors import InputError


def printable(text: str) -> str:
    """`text` on one line, with every character that a terminal could act on escaped."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def read_json(path: str | Path, **options: Any) -> Any:
    """The JSON value in a file. `options` go to `json.loads`."""
    try:
        return json.loads(Path(path).read_bytes(), **options)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
