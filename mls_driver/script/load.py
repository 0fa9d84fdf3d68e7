"""From a file, parsed JSON or shorthand to checked scripts, and back to JSON.

Each loader raises `InputError` with every problem, naming the file, script, step and key.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mls_driver.errors import InputError
from mls_driver.script import limits, shorthand
from mls_driver.script.actions import ACTIONS
from mls_driver.script.flow import Flow
from mls_driver.script.kinds import EXPECT, EXTENSION, OUTCOME, SIZED
from mls_driver.script.model import Script, ScriptFile, Step
from mls_driver.script.values import (
    Choice,
    Comment,
    GiveUp,
    Invalid,
    Json,
    Key,
    Kind,
    ListOf,
    Name,
    Named,
    Reading,
    Record,
    Text,
    keep_repeats,
    lookup,
    show,
)
from mls_driver.text import parse_json, read_json

ACTION = Choice(*ACTIONS)


class Steps(Kind):
    """Parses to the steps and the actors that they name."""

    what = "a list of steps, or shorthand"

    def parse(self, value: object, reading: Reading) -> tuple[tuple[Step, ...], tuple[str, ...]]:
        if isinstance(value, str):
            known = len(reading.problems)
            value = shorthand.expand(value, reading)
            if len(reading.problems) > known:
                return (), ()
        if not isinstance(value, list):
            raise self.wrong(value)
        if not value:
            raise Invalid("the script has no steps")
        reading.steps += len(value)
        if reading.steps > limits.STEPS:
            reading.report(f"the file has more steps than the limit of {limits.STEPS}")
            raise GiveUp
        reading.labels = _labels(value, reading)
        flow = Flow(len(value), reading)
        for index, item in enumerate(value):
            with reading.at(f"step {index}"):
                step = _step(index, item, reading)
                if step:
                    flow.visit(step)
                else:
                    flow.skip(lookup(item, "actor"))
            if len(flow.actors) > limits.ACTORS:
                raise Invalid(f"there are more actors than the limit of {limits.ACTORS}")
        return tuple(filter(None, flow.steps)), tuple(flow.actors)

    def schema(self) -> Json:
        return {"type": ["array", "string"], "items": {"$ref": "#/$defs/step"}}


def _labels(steps: list[Any], reading: Reading) -> dict[str, int]:
    labels: dict[str, int] = {}
    for index, step in enumerate(steps):
        label = lookup(step, "label")
        if isinstance(label, str) and labels.setdefault(label, index) != index:
            problem = f"step {labels[label]} already has the label {show(label)}"
            reading.report(problem, f"step {index}: label")
    return labels


def _step(index: int, value: object, reading: Reading) -> Step | None:
    if not isinstance(value, dict):
        reading.report(f"expected an object, found {show(value)}")
        return None
    name = lookup(value, "action")
    if name is None:
        reading.report("this key is missing", "action")
        return None
    name = reading.read(ACTION, name, "action")
    if name is None:
        return None
    keys = ACTIONS[name].record.parse(value, reading)
    if name == "export":
        keys.setdefault("exporter_label", keys.get("label", "mls-driver"))
    elif name == "reinit":
        if (lookup(value, "proposer") is None) == (lookup(value, "externalReinitProposal") is None):
            reading.report("give exactly one of proposer and externalReinitProposal", "proposer")
        # The Go runner takes everyone named as one set.
        roles = [keys.get(role) for role in ("proposer", "committer", "welcomer")]
        keys["members"] = tuple(member for member in keys.get("members", ()) if member not in roles)
    return Step(index, **keys)


class Body(Kind):
    """A script's value. It parses to the fields of a `Script`."""

    what = "a list of steps, shorthand, or an object with steps"
    DESCRIBED = Record(
        [
            Key("comment", Comment(), "comment", "What the script tests"),
            Key("section", Text(), "section", "The section of RFC 9420"),
            Key("tags", ListOf(Name(), "tags"), "tags", "Words to select it by"),
            Key("steps", Steps(), "steps", "A list of steps, or shorthand", required=True),
        ]
    )

    def parse(self, value: object, reading: Reading) -> Json:
        if not isinstance(value, dict | list | str):
            raise self.wrong(value)
        if isinstance(value, dict):
            fields: Json = self.DESCRIBED.parse(value, reading)
        else:
            fields = {"steps": Steps().parse(value, reading)}
        fields["steps"], fields["actors"] = fields.get("steps", ((), ()))
        return fields

    def schema(self) -> Json:
        return {"anyOf": [Steps().schema(), self.DESCRIBED.schema()]}


class Anything(Kind):
    what = "any value"

    def parse(self, value: object, reading: Reading) -> bool:
        return bool(value)

    def schema(self) -> Json:
        return {}


SCHEMA_KEY = Key("$schema", Text(), "", "Where an editor finds this schema")
FILE = Record(
    [
        Key("scripts", Named(Body(), "script"), "scripts", "The scripts, by name", required=True),
        Key(
            "clients",
            ListOf(Name(), "HOST:PORT addresses"),
            "clients",
            "The servers to use when the command line names none",
        ),
        Key("mode", Choice("allCombinations", "random"), "mode", "A default for --assign"),
        Key("test_vectors", Anything(), "test_vectors", "Ignored; see mls-driver vectors"),
        SCHEMA_KEY,
    ]
)


@contextmanager
def checking(name: str) -> Iterator[Reading]:
    """A reading that ends in `InputError` if anything was reported."""
    reading = Reading([name])
    with suppress(GiveUp):
        try:
            yield reading
        except Invalid as error:
            reading.report(str(error))
    if reading.problems:
        raise InputError(*reading.problems)


def read_document(path: str | Path) -> Any:
    return read_json(path, object_pairs_hook=keep_repeats)


def is_harness(value: object) -> bool:
    return lookup(value, "groups") is not None


def load_file(path: str | Path) -> ScriptFile:
    return load_document(read_document(path), Path(path).stem, str(path))


def load_document(value: object, config: str, path: str = "") -> ScriptFile:
    """The scripts in a parsed file. `config` is the file's name without its ending."""
    with checking(path or config) as reading:
        if is_harness(value):
            raise Invalid("expected a script file, found a harness file")
        header = FILE.parse(value, reading)
        if not reading.problems and not header["scripts"]:
            reading.report("the file has no scripts", "scripts")
    scripts = (Script(config, name, path=path, **body) for name, body in header["scripts"].items())
    note = (
        f"{path or config}: test_vectors is ignored, as the interface no longer has those RPCs; "
        "use `mls-driver vectors`"
    )
    notes = (note,) if header.get("test_vectors") else ()
    return ScriptFile(tuple(scripts), header.get("clients", ()), header.get("mode"), notes)


def load_shorthand(text: str) -> Script:
    """What `-e` takes: shorthand, a JSON list of steps, or `{"CONFIG/NAME": STEPS}`."""
    if text.lstrip().startswith(("[", "{")):
        return _load_inline(text)
    with checking("shorthand") as reading:
        steps, actors = Steps().parse(text, reading)
    return Script("shorthand", " ".join(text.split()), steps, actors, shorthand=text)


def _load_inline(text: str) -> Script:
    value = parse_json(text, "-e", object_pairs_hook=keep_repeats)
    with checking("-e") as reading:
        if isinstance(value, list):
            value = {"inline": value}
        if len(value) != 1 or hasattr(value, "repeated"):
            raise Invalid('expected a list of steps, or one script as {"NAME": [STEP, ...]}')
        bodies = Named(Body(), "script").parse(value, reading)
        if not reading.problems and not bodies:
            raise Invalid("there is no script")
    ((path, body),) = bodies.items()
    config, _, name = path.rpartition("/")
    return Script(config or "shorthand", name, shorthand=text, **body)


def load_library() -> list[ScriptFile]:
    """The bundled scripts, which are inside the package in a wheel and beside it in a clone."""
    package = Path(__file__).resolve().parent.parent
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return [load_document(read_document(path), path.stem) for path in sorted(folder.glob("*.json"))]


def dump_script(script: Script) -> list[Json]:
    """The script's steps as ordinary JSON, which loads to the same steps."""
    return [_dump_step(step) for step in script.steps]


def _dump_step(step: Step) -> Json:
    # The two keys for a message share one attribute, and only text can go under `plaintext`.
    unwanted = "applicationData" if _is_text(step.plaintext) else "plaintext"
    keys = [key for key in ACTIONS[step.action].record.keys if key.name != unwanted]
    blank = Step(step.index, "", exporter_label=step.label or "mls-driver")
    return Record(keys).dump(step, blank)


def _is_text(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data


def json_schema() -> Json:
    """The JSON Schema of a script file, for editors."""
    cases = [
        {
            "if": {"properties": {"action": {"const": name}}, "required": ["action"]},
            "then": action.record.schema(),
        }
        for name, action in ACTIONS.items()
    ]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "mls-driver script file",
        **FILE.schema(),
        "$defs": {
            "step": {
                "type": "object",
                "properties": {"action": ACTION.schema()},
                "required": ["action"],
                "allOf": cases,
            },
            "expect": {"anyOf": [OUTCOME.schema(), EXPECT.schema()]},
            "extension": EXTENSION.schema(),
            "bytes": {"anyOf": [{"type": "string"}, SIZED.schema()]},
        },
    }
