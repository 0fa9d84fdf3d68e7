"""A report as one HTML file, which loads nothing and runs no script but its own."""

import base64
import hashlib
import json
from collections.abc import Iterator
from html import escape
from importlib.resources import files
from typing import Any

from mls_driver.mls.rules import RULES
from mls_driver.report.details import Details
from mls_driver.report.digest import SENDS, TAKES, Digest
from mls_driver.report.text import tally
from mls_driver.transcript.reader import RecordedRun
from mls_driver.transcript.records import Record

_SCRIPTS = ("base.js", "figures.js", "detail.js", "runs.js", "faults.js", "main.js")


class Page:
    """Give `watch` to `Digest.read`, then `render` the digest."""

    def __init__(self) -> None:
        self._details = Details()
        self._blobs: dict[int, Record] = {}  # by the identity of the run's row

    def watch(self, row: Record, recorded: RecordedRun) -> None:
        self._blobs[id(row)] = self._details.of_run(row, recorded)

    def render(self, digest: Digest) -> Iterator[str]:
        style, script = _asset("page.css"), "".join(map(_asset, _SCRIPTS))
        policy = f"default-src 'none'; style-src {_allowed(style)}; script-src {_allowed(script)}"
        totals = escape(tally(digest.totals()) or "nothing ran")
        yield (
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
            f"<title>MLS interop: {totals}</title>\n<style>{style}</style>\n</head>\n<body>\n"
            f"<noscript>{totals}. The rest of this report needs JavaScript.</noscript>\n"
        )
        yield _data("report", self._report(digest))
        yield _data("blobs", self._details.blobs)
        yield f"<script>{script}</script>\n</body>\n</html>\n"

    def _report(self, digest: Digest) -> Record:
        faults = [row | {"packet": self._details.of_fault(row)} for row in digest.faults]
        used = {row.get("rule") for row in (*digest.runs, *digest.faults)}
        return digest.document() | {
            "clients": list(digest.clients.items()),  # a JavaScript object would reorder numbers
            "runs": [row | self._blobs[id(row)] for row in digest.runs],
            "faults": faults,
            "rules": [(id_, rule.text) for id_, rule in RULES.items() if id_ in used],
            "sends": list(SENDS),
            "takes": list(TAKES),
        }


def _asset(name: str) -> str:
    return (files("mls_driver.report") / "assets" / name).read_text(encoding="utf-8")


def _allowed(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _data(name: str, value: Any) -> str:
    """JSON with no `<`, so that nothing in it can end the element."""
    text = json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
    return f'<script type="application/json" id="{name}">{text}</script>\n'
