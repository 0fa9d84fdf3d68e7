"""mls-driver beside the Go runner and beside its first release. Prints a table."""

import argparse
import compileall
import json
import os
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import mls_driver
from benchmarks.delay import delayed
from benchmarks.measure import DRIVER, Cost, in_turn, measure, table_head, table_row
from benchmarks.servers import Servers, is_command

RUNNER = [sys.executable, "-m", "mls_driver.cli.test_runner"]
ROUND_TRIP = 0.010
STARTS = 15
LARGE = "deep_random.json"
# Of commit.json. The Go runner cannot finish these on this server, or disables it with them.
LEFT_OUT = {
    "openmls": (
        "group_context_extensions",
        "resumption_psk",
        "all_together_alice_proposes",
        "all_together_bob_proposes",
    )
}
ROWS = (
    *("test:mls-rs", "commit:mls-rs", "deep:mls-rs", "deep:mls-go"),
    *("test:openmls", "commit:openmls", "test:bc", "commit:bc"),
    *("defaults", "same_runs", "delay", "embedded", "memory", "start"),
)

Tool = Callable[[Sequence[str]], Cost]  # does its work on the servers at these addresses


class Lacking(Exception):
    """A row needs an option that was not given."""


class Bench:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self._servers: dict[str, list[str]] = defaultdict(list)
        for given in args.server:
            name, _, server = given.partition("=")
            self._servers[name].append(server)

    def option(self, name: str) -> Path:
        if not getattr(self.args, name):
            raise Lacking("--" + name.replace("_", "-"))
        return getattr(self.args, name)

    def servers(self, name: str, count: int = 1) -> list[str]:
        given = self._servers[name]
        if given and is_command(given[0]):
            return [given[0]] * count
        if len(given) < count:
            raise Lacking(f"--server {name}='CMD {{port}}', or {count} x --server {name}=HOST:PORT")
        return given[:count]

    @property
    def pair(self) -> list[str]:
        return [*self.servers("mlspp"), *self.servers("ts-mls")]

    @property
    def small(self) -> list[Path]:
        files = sorted(self.option("configs").glob(f"{self.args.small}.json"))
        if not (small := [path for path in files if path.name != LARGE]):
            raise Lacking("a --small that matches a file in --configs")
        return small

    @property
    def large(self) -> Path:
        return self.option("configs") / LARGE

    def go(self, files: Sequence[Path], *flags: str) -> Tool:
        return like_go([self.option("go_runner")], files, *flags)

    @cached_property
    def go_small(self) -> Cost:
        return on(self.pair, self.go(self.small))

    @cached_property
    def go_large(self) -> Cost:
        return on(self.servers("mlspp"), self.go([self.large], "-public"))

    # Rows on any server

    def test(self, name: str) -> None:
        (server,) = self.servers(name)
        client = ["--launch" if is_command(server) else "--client", f"{name}={server}"]
        title, command = f"`test` on {name}", [*DRIVER, "test", *client]
        if not self.args.first_release:
            cost = measure(command)
            table_row(title, "", f"{cost.seconds:.1f} s{cost.remark}", "", f"{cost.cpu:.1f}")
            return
        title += ", against the first release's `run` and `faults`"
        if self.args.estimate > 1:
            title += f" (its `run` estimated from one shard of {self.args.estimate})"
        sooner(title, self._first_release(client), measure(command))

    def _first_release(self, client: Sequence[str]) -> Cost:
        first, parts = self.args.first_release, self.args.estimate
        run = [first, "run", *client, "--client", "builtin", "--shard"]
        part, faults = measure([*run, f"1/{parts}"]), measure([first, "faults", *client])
        # Starting and planning are paid once, however many shards there are.
        fixed = measure([*run, "1/1000000"]) if parts > 1 else part
        return replace(
            part,
            seconds=fixed.seconds + (part.seconds - fixed.seconds) * parts + faults.seconds,
            cpu=fixed.cpu + (part.cpu - fixed.cpu) * parts + faults.cpu,
        )

    def commit(self, name: str) -> None:
        config = json.loads((self.option("configs") / "commit.json").read_text())
        for script in LEFT_OUT.get(name, ()):
            del config["scripts"][script]
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "commit.json")
            file.write_text(json.dumps(config))
            title = f"{len(config['scripts'])} scripts of commit.json, two {name} servers"
            self._drop_in(title, self.servers(name, 2), file)

    def deep(self, name: str) -> None:
        title = f"{LARGE}, public, one {name} server"
        self._drop_in(title, self.servers(name), self.large, "-public")

    def _drop_in(self, title: str, servers: Sequence[str], file: Path, *flags: str) -> None:
        go = on(servers, self.go([file], *flags))
        sooner(f"`mls-test-runner`: {title}", go, on(servers, like_go(RUNNER, [file], *flags)))

    # Rows on mlspp and ts-mls

    def defaults(self) -> None:
        title = "Small configs, mlspp with ts-mls, each tool's defaults"
        sooner(title, self.go_small, on(self.pair, ours(self.small)))

    def same_runs(self) -> None:
        tool = ours(self.small, "--assign", "all", "--no-referee")
        sooner("The same number of runs, no referee", self.go_small, on(self.pair, tool))

    def delay(self) -> None:
        def far(tool: Tool) -> Cost:
            def through_proxies(addresses: Sequence[str]) -> Cost:
                return tool([delayed(addresses[0], ROUND_TRIP) for _ in range(2)])

            return on(self.servers("ts-mls"), through_proxies)

        tools = self.go(self.small), ours(self.small, "--assign", "all", "--no-referee")
        sooner("The same, concurrent servers 10 ms away", *map(far, tools))

    def embedded(self) -> None:
        cost = ours([self.large], "--handshake", "public")(["builtin"])
        sooner(f"{LARGE}: the embedded client against mlspp", self.go_large, cost)

    def memory(self) -> None:
        costs = (
            self.go_large,
            on(self.servers("mlspp"), ours([self.large], "--handshake", "public")),
        )
        sizes = [f"{cost.megabytes:.0f} MB{cost.remark}" for cost in costs]
        share = costs[1].megabytes / costs[0].megabytes
        table_row(f"{LARGE} on mlspp: peak memory", *sizes, f"{share:.2f} of it", "")

    def start(self) -> None:
        hello = Path(__file__).parent.parent / "configs/basic.json"
        commands: dict[str, list[object]] = {
            "": [sys.executable, "-c", ""],
            "`--help` against an empty Python": [*DRIVER, "--help"],
            "A first script on every suite, likewise": [*DRIVER, "run", hello, "--script", "hello"],
        }
        rounds = [[measure(c).seconds * 1000 for c in commands.values()] for _ in range(STARTS)]
        empty, *medians = map(statistics.median, zip(*rounds, strict=True))
        for title, median in zip(list(commands)[1:], medians, strict=True):
            table_row(title, f"{empty:.0f} ms", f"{median:.0f} ms", f"+{median - empty:.0f} ms", "")


def like_go(command: Sequence[object], files: Sequence[Path], *flags: str) -> Tool:
    def tool(addresses: Sequence[str]) -> Cost:
        named = [word for address in addresses for word in ("-client", address)]
        return in_turn([*command, *named, "-suite", 1, *flags, "-config", file] for file in files)

    return tool


def ours(files: Sequence[Path], *options: str) -> Tool:
    def tool(addresses: Sequence[str]) -> Cost:
        named = [word for address in addresses for word in ("--client", address)]
        return measure([*DRIVER, "run", *files, *named, "--suite", 1, *options])

    return tool


def on(servers: Sequence[str], tool: Tool) -> Cost:
    with Servers(servers) as running:
        cost = tool(running.addresses)
    return replace(cost, servers_cpu=running.cpu)


def sooner(title: str, baseline: Cost, new: Cost) -> None:
    times = [f"{cost.seconds:.1f} s{cost.remark}" for cost in (baseline, new)]
    cpu = [
        f"{cost.cpu:.1f} + {cost.servers_cpu:.1f}" if cost.servers_cpu else f"{cost.cpu:.1f}"
        for cost in (baseline, new)
    ]
    table_row(title, *times, f"{baseline.seconds / new.seconds:.2f}x", "; ".join(cpu))


def as_installed() -> None:
    """Each command is timed as a user has it: its own code, compiled, with buffered output."""
    compileall.compile_dir(Path(mls_driver.__file__).parent, quiet=1)
    for name in ("PYTHONPATH", "PYTHONUNBUFFERED"):
        os.environ.pop(name, None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "rows",
        nargs="*",
        metavar="ROW",
        help=f"default: those of {' '.join(ROWS)} for which the options suffice. After a colon, "
        "any server's name will do",
    )
    parser.add_argument(
        "--server",
        action="append",
        default=[],
        metavar="NAME=SERVER",
        help="a command with {port}, or HOST:PORT; repeatable",
    )
    parser.add_argument("--go-runner", type=Path, help="its executable")
    parser.add_argument("--configs", type=Path, help="the folder of the working group's scripts")
    parser.add_argument("--first-release", type=Path, help="the mls-driver command of 0.1.0")
    parser.add_argument(
        "--estimate",
        type=int,
        default=1,
        metavar="N",
        help="estimate the first release's `run` from one shard of N",
    )
    parser.add_argument("--small", default="*", metavar="GLOB", help="only these small configs")
    args = parser.parse_args()
    known = {"".join(row.partition(":")[:2]) for row in ROWS}
    if unknown := [row for row in args.rows if "".join(row.partition(":")[:2]) not in known]:
        parser.error(f"there is no row {unknown[0]}; the rows are {', '.join(ROWS)}")
    as_installed()
    bench = Bench(args)
    table_head("Work", "Baseline", "mls-driver", "Result", "CPU seconds of each: tool + servers")
    for row in args.rows or ROWS:
        kind, *server = row.split(":", 1)
        try:
            getattr(bench, kind)(*server)
        except Lacking as lacking:
            print(f"{row} needs {lacking}", file=sys.stderr)
            if args.rows:
                sys.exit(2)


if __name__ == "__main__":
    main()
