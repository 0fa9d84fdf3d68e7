"""A report as one HTML file, which loads nothing and runs no script but its own."""

import base64
import hashlib
import json
from collections.abc import Iterator
from html import escape
from importlib.resources import files

from mls_driver.interface import RPCS
from mls_driver.mls.numbering import show_number
from mls_driver.mls.rules import RULES
from mls_driver.report.cases import counted, title_of
from mls_driver.report.digest import Digest
from mls_driver.report.page.details import Details, packed
from mls_driver.text import printable
from mls_driver.transcript.coverage import heading
from mls_driver.transcript.findings import identify, parts
from mls_driver.transcript.records import Record
from mls_driver.transcript.rerun import shell_line

# They are joined into one module, in which each may use what the earlier ones define.
_SCRIPTS = (
    *("dom", "report", "address", "widgets", "filters"),
    *("packets", "trees", "steps", "cases", "panel"),
    *("clients", "matrix", "faults", "runs", "main"),
)


def as_html(digest: Digest, details: Details) -> Iterator[str]:
    """`details` has watched the transcripts being read."""
    details.choose(digest)
    style = _asset("page.css")
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    policy = f"default-src 'none'; style-src {_allowed(style)}; script-src {_allowed(script)}"
    totals = escape(counted(digest.totals()) or "nothing ran")
    yield (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f"<title>MLS conformance: {totals}</title>\n<style>{style}</style>\n</head>\n<body>\n"
    )
    yield f'<div id="plain">\n<h1>{totals}</h1>\n<ul>\n'
    yield from (f"<li>{escape(printable(line))}</li>\n" for line in _plain_lines(digest))
    yield "</ul>\n<p>The rest of this report needs JavaScript.</p>\n</div>\n"
    # Base64 cannot end the element that it is in.
    yield f'<script type="text/plain" id="report">{packed(_report(digest, details))}</script>\n'
    yield f'<script type="application/json" id="blobs">{json.dumps(details.blobs)}</script>\n'
    yield f'<script type="module">{script}</script>\n</body>\n</html>\n'


def _plain_lines(digest: Digest) -> Iterator[str]:
    """For a viewer that runs no script, such as Jenkins by default."""
    yield from digest.problems
    for finding in digest.findings.ranked():
        yield f"{finding.blame or 'undecided'}, {finding.severity}: {title_of(finding)}"


def _report(digest: Digest, details: Details) -> Record:
    document, rows = digest.document(), [*digest.runs, *digest.faults]
    places = {id(row): place for place, row in enumerate(rows)}
    for finding in (*document["findings"], *document["untested"]):
        cases = digest.cases[finding["id"]]
        finding["cases"] = [places[id(row)] for row in cases]
    rules = {part.get("rule") for row in rows for part in parts(row)}
    suites = {row["suite"] for row in rows if "suite" in row}
    suites.update(*(client.get("suites", ()) for client in digest.clients.values()))
    for key in ("runs", "faults", "matrix"):
        del document[key]
    # A JavaScript object would reorder keys that are numbers, so tables are lists of pairs.
    return document | {
        "clients": list(digest.clients.items()),
        "sources": [_source(source) for source in digest.sources],
        "cases": [_case(row, digest, details) for row in rows],
        "rules": [(name, rule.text) for name, rule in RULES.items() if name in rules],
        "suites": [(suite, show_number(suite)) for suite in suites],
        "sending": [name for name, rpc in RPCS.items() if rpc.emits],
        "receiving": [name for name, rpc in RPCS.items() if rpc.consumes],
    }


def _source(source: Record) -> str:
    """A seed may have more digits than JavaScript keeps of a number."""
    seed = "" if source["seed"] is None else f" (seed {source['seed']})"
    return f"{source['file']}{seed}"


def _case(row: Record, digest: Digest, details: Details) -> Record:
    sections = [part.get("section") or row.get("script_section") for part in parts(row)]
    case = row | {
        "blobs": details.of(row),
        "headings": [heading(section) for section in sections if section],
    }
    if "others" in row:
        names = digest.findings.names
        case["findingOfPart"] = [identify(row, part, names).id for part in parts(row)]
    if "fault" in row:
        case.pop("packet", None)  # its evidence has it
    elif row["verdict"] == "fail":
        file = digest.sources[row["source"]]["file"]
        case["explain"] = shell_line(
            ["mls-driver", "explain", "--run", str(row["run"]), "--", file]
        )
    return case


def _asset(name: str) -> str:
    return (files("mls_driver.report.page") / "assets" / name).read_text(encoding="utf-8")


def _allowed(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
