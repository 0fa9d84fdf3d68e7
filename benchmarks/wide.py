"""Every command at the usual size and at ten times that, on the embedded client. Prints a table."""

import argparse
import json
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from benchmarks.measure import DRIVER, Cost, measure, table_head, table_row
from mls_driver.cli.main import COMMANDS
from mls_driver.mls.numbering import show_number
from mls_driver.mls.suites import ALL_SUITES

ONE = ["--suite", 1, "--handshake", "public"]
TWO = ["--client", "a=builtin", "--client", "b=builtin"]
STORY = "Cab;Cac;Ub;Sa:1;Ec:1"  # on two clients and both handshakes, 16 runs

Command = tuple[str, str, Sequence[object]]  # the work, its size, and the arguments


class Inputs:
    """Files that grow with `scale`, each made when it is first needed."""

    def __init__(self, folder: Path, scale: float) -> None:
        self.folder, self.scale = folder / str(scale), scale
        self.folder.mkdir()
        self.members, self.steps = self.times(100), self.times(1700)
        self.stories, self.crowd = self.times(125), self.times(1000)

    def times(self, usual: int) -> int:
        return max(3, round(usual * self.scale))

    def _scripts(self, name: str, scripts: dict[str, object]) -> Path:
        path = self.folder / f"{name}.json"
        path.write_text(json.dumps({"scripts": scripts}))
        return path

    @cached_property
    def group(self) -> Path:
        """A group is made, and then three members commit to all the others."""
        names = [f"m{n}" for n in range(self.members)]
        steps = [{"action": "createGroup", "actor": names[0], "members": names[1:]}]
        for actor in (names[-1], names[len(names) // 2], names[0]):
            others = [name for name in names if name != actor]
            steps.append({"action": "fullCommit", "actor": actor, "members": others})
        return self._scripts("group", {"group": steps})

    @cached_property
    def one_commit(self) -> Path:
        """A group ten times as large is made, and then one member commits to all the others."""
        others = [f"m{n}" for n in range(1, self.crowd)]
        steps = [
            {"action": action, "actor": "m0", "members": others}
            for action in ("createGroup", "fullCommit")
        ]
        return self._scripts("one-commit", {"one_commit": steps})

    @cached_property
    def external_joins(self) -> Path:
        steps = [{"action": "createGroup", "actor": "m0"}]
        for n in range(1, self.members + 1):
            steps.append({"action": "externalJoin", "actor": "m0", "joiner": f"m{n}"})
        return self._scripts("external-joins", {"external_joins": steps})

    @cached_property
    def welcomes(self) -> Path:
        steps: list[object] = [{"action": "createGroup", "actor": "m0"}]
        for n in range(1, self.members + 1):
            add = {"proposalType": "add", "keyPackage": len(steps)}
            steps += [
                {"action": "createKeyPackage", "actor": f"m{n}"},
                {"action": "fullCommit", "actor": "m0", "byValue": [add], "joiners": [f"m{n}"]},
            ]
        return self._scripts("welcomes", {"welcomes": steps})

    @cached_property
    def long(self) -> Path:
        rounds = (f"Sa:{n};Eb:{n};Uc" for n in range(self.steps // 4))
        return self._scripts("long", {"long": ";".join(["Cab;Cac", *rounds])})

    @cached_property
    def many(self) -> list[object]:
        file = self._scripts("many", {f"s{n}": STORY for n in range(self.stories)})
        return [file, *TWO, "--assign", "all", "--suite", 1]

    def _recorded(self, name: str, *job: object) -> Path:
        path = self.folder / f"{name}.jsonl"
        if not path.exists():
            measure([*DRIVER, "run", *job, "--rpc", "-o", path])
        return path

    def transcript(self, seed: int = 1) -> Path:
        return self._recorded(f"many-{seed}", *self.many, "--seed", seed)

    @cached_property
    def vectors(self) -> Path:
        path = self.folder / "vectors.json"
        measure([*DRIVER, "vectors", "--export", self.transcript(), "-o", path])
        return path

    @cached_property
    def commit(self) -> Path:
        """The commit that adds the whole group."""
        # Without --rpc, since a child's peak memory is never reported below this process's.
        recording = self.folder / "group.jsonl"
        measure([*DRIVER, "run", self.group, *ONE, "-o", recording])
        with recording.open() as lines:
            step = next(record for record in map(json.loads, lines) if record["type"] == "step")
        path = self.folder / "commit.bin"
        path.write_bytes(bytes.fromhex(step["outputs"]["commit"]))
        return path


def commands(name: str, given: Inputs) -> Iterator[Command]:
    members, steps = f"{given.members:,} members", f"{given.steps:,} steps"
    runs = f"{given.stories * 16:,} runs"
    match name:
        case "run":
            for suite in map(show_number, ALL_SUITES):
                job = [given.group, "--suite", suite, "--handshake", "public"]
                yield f"one group, suite {suite}", members, job
            yield "one group, with --rpc", members, [given.group, *ONE, "--rpc"]
            yield "one commit", f"{given.crowd:,} members", [given.one_commit, *ONE]
            yield "external joins", members, [given.external_joins, *ONE]
            yield "Welcomes, one at a time", members, [given.welcomes, *ONE]
            yield "one long script", steps, [given.long, *ONE]
            yield "many runs", runs, given.many
        case "test":
            parts = max(1, round(10 / given.scale))
            job = ["--client", "a=builtin", "--seed", 1, "--shard", f"1/{parts}"]
            yield "the embedded client", f"1/{parts} of the job", job
        case "check":
            yield "one long script", steps, [given.long]
            yield "--list", runs, ["--list", *given.many]
        case "compare":
            yield "many runs", runs, ["a", "b", *given.many]
        case "diff":
            yield "two seeds", _size(given.transcript()), [given.transcript(), given.transcript(2)]
        case "audit":
            yield "many runs", _size(given.transcript()), [given.transcript()]
        case "explain":
            last = [given.transcript(), "--run", given.stories * 16 - 1]
            yield "the last run", _size(given.transcript()), last
        case "report":
            page = given.folder / "report.html"
            yield "--html", _size(given.transcript()), [given.transcript(), "--html", page]
        case "decode":
            yield "a commit", members, [given.commit]
        case "vectors":
            yield "passive clients", _size(given.vectors), [given.vectors]
        case "fuzz":
            count = given.times(100)
            yield "one client", f"{count:,} scenarios", ["--runs", count, "--seed", 1]
        case "faults":
            count = max(1, round(given.scale))
            clients = [word for n in range(count) for word in ("--client", f"c{n}=builtin")]
            yield "the catalogue", f"{count} x builtin", clients
        case "serve":
            server = shlex.join([*DRIVER, "serve", "--port", "{port}"])
            job = [given.many[0], "--launch", f"s={server}", "--copies", 1, "--suite", 1]
            yield "with its driver", f"{given.stories * 2:,} runs", job


def _size(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:,.0f} MB"


def _shown(size: str, cost: Cost) -> str:
    return f"{size}: {cost.seconds:.2f} s, {cost.megabytes:.0f} MB{cost.remark}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=COMMANDS, help="repeatable")
    parser.add_argument("--work", default="", help="only the rows whose name holds this text")
    parser.add_argument("--scale", type=float, default=1, help="multiplies both sizes")
    args = parser.parse_args()
    table_head("Command", "Usual size", "Ten times", "CPU grows")
    with tempfile.TemporaryDirectory() as folder:
        sizes = [Inputs(Path(folder), args.scale * factor) for factor in (1, 10)]
        for name in args.only or COMMANDS:
            verb = "run" if name == "serve" else name
            for pair in zip(*(commands(name, inputs) for inputs in sizes), strict=True):
                if args.work not in pair[0][0]:
                    continue
                usual, large = (measure([*DRIVER, verb, *words]) for _, _, words in pair)
                cells = _shown(pair[0][1], usual), _shown(pair[1][1], large)
                table_row(f"`{name}`, {pair[0][0]}", *cells, f"{large.cpu / usual.cpu:.1f}x")


if __name__ == "__main__":
    main()
