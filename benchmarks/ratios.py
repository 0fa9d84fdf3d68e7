"""mls-driver beside the Go runner, on servers that are already listening. Prints a table."""

import argparse
import statistics
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from benchmarks.delay import delayed
from benchmarks.measure import DRIVER, Cost, in_turn, measure, table_head, table_row

ROUND_TRIP = 0.010
STARTS = 15
LARGE = "deep_random.json"


class Bench:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.pair = [args.mlspp, args.ts_mls]
        self.small = sorted(path for path in args.configs.glob("*.json") if path.name != LARGE)
        self.large = args.configs / LARGE

    def go(self, files: Sequence[Path], clients: Sequence[str], *flags: str) -> Cost:
        named = [word for client in clients for word in ("-client", client)]
        runner = [self.args.go_runner, *named, "-suite", 1, *flags]
        return in_turn([*runner, "-config", file] for file in files)

    def ours(self, files: Sequence[Path], clients: Sequence[str], *options: str) -> Cost:
        named = [word for client in clients for word in ("--client", client)]
        return measure([*DRIVER, "run", *files, *named, "--suite", 1, *options])

    @cached_property
    def go_small(self) -> Cost:
        return self.go(self.small, self.pair)

    @cached_property
    def go_large(self) -> Cost:
        return self.go([self.large], [self.args.mlspp], "-public")

    def defaults(self) -> None:
        title = "Small configs, mlspp with ts-mls, each tool's defaults"
        sooner(title, self.go_small, self.ours(self.small, self.pair))

    def same_runs(self) -> None:
        ours = self.ours(self.small, self.pair, "--assign", "all", "--no-referee")
        sooner("The same number of runs, no referee", self.go_small, ours)

    def delay(self) -> None:
        servers = self.args.concurrent or [self.args.ts_mls] * 2
        clients = [delayed(server, ROUND_TRIP) for server in servers]
        ours = self.ours(self.small, clients, "--assign", "all", "--no-referee")
        sooner("The same, concurrent servers 10 ms away", self.go(self.small, clients), ours)

    def embedded(self) -> None:
        ours = self.ours([self.large], ["builtin"], "--handshake", "public")
        sooner(f"{LARGE}: the embedded client against mlspp", self.go_large, ours)

    def memory(self) -> None:
        go = self.go_large
        ours = self.ours([self.large], [self.args.mlspp], "--handshake", "public")
        table_row(
            f"{LARGE} on mlspp: peak memory",
            f"{go.megabytes:.0f} MB{go.remark}",
            f"{ours.megabytes:.0f} MB{ours.remark}",
            f"{ours.megabytes / go.megabytes:.2f} of it",
        )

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
            table_row(title, f"{empty:.0f} ms", f"{median:.0f} ms", f"+{median - empty:.0f} ms")


ROWS = ("defaults", "same_runs", "delay", "embedded", "memory", "start")


def sooner(title: str, go: Cost, ours: Cost) -> None:
    times = [f"{cost.seconds:.1f} s{cost.remark}" for cost in (go, ours)]
    table_row(title, *times, f"{go.seconds / ours.seconds:.1f}x sooner")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--go-runner", required=True, type=Path, help="its executable")
    parser.add_argument("--configs", required=True, type=Path, help="the working group's configs")
    parser.add_argument("--mlspp", required=True, metavar="HOST:PORT")
    parser.add_argument("--ts-mls", required=True, metavar="HOST:PORT")
    parser.add_argument(
        "--concurrent",
        action="append",
        metavar="HOST:PORT",
        help="a server for the row with delay; repeatable (default: ts-mls as both clients)",
    )
    parser.add_argument("--only", action="append", choices=ROWS, help="repeatable")
    args = parser.parse_args()
    if not (args.go_runner.is_file() and (args.configs / LARGE).is_file()):
        parser.error(f"--go-runner must name the executable, and --configs the folder of {LARGE}")
    bench = Bench(args)
    # The Go runner would wait for an absent server for ever.
    servers = [word for s in bench.pair + (args.concurrent or []) for word in ("--client", s)]
    measure([*DRIVER, "check", "--list", "-e", "Cab", *servers])
    table_head("Work", "Baseline", "mls-driver", "Result")
    for row in args.only or ROWS:
        getattr(bench, row)()


if __name__ == "__main__":
    main()
