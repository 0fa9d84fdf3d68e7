"""The parts of the docs that derive from the declarations.

`python -m mls_driver.script.manual`, from the root of a clone, brings them up to date.
"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from mls_driver.script.actions import ACTIONS
from mls_driver.script.load import json_schema
from mls_driver.script.values import Key

MARKER = "<!-- The rest is written by `python -m mls_driver.script.manual`. -->\n"


def generated(docs: Path) -> dict[Path, str]:
    """What each of those files should hold."""
    reference = docs / "script-reference.md"
    start = reference.read_text("utf-8").partition(MARKER)[0]
    return {
        docs / "script.schema.json": json.dumps(json_schema(), indent=1) + "\n",
        reference: start + MARKER + "\n".join(_actions()) + "\n",
    }


def _actions() -> Iterator[str]:
    for name, action in ACTIONS.items():
        outputs = ", ".join(f"`{output}`" for output in action.outputs) or "none"
        outcome = " The step may expect `refuse` or `either`." if action.one_call else ""
        yield from ("", f"### {name}", "", f"{action.doc}{outcome}", "")
        yield from _table(action.keys)
        yield from ("", f"Outputs: {outputs}.")


def _table(keys: Iterable[Key]) -> Iterator[str]:
    yield "| Key | Value | Meaning |"
    yield "|---|---|---|"
    for key in keys:
        name = f"**`{key.name}`**" if key.required else f"`{key.name}`"
        yield f"| {name} | {key.kind.what} | {key.doc} |"


if __name__ == "__main__":
    for path, text in generated(Path("docs")).items():
        path.write_text(text, "utf-8")
