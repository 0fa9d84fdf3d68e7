"""`mls-test-runner`: the Go runner's flags, output and exit codes on this engine."""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from mls_driver.cli import driving
from mls_driver.cli.exits import clean_exit
from mls_driver.cli.options import new_seed
from mls_driver.errors import InputError
from mls_driver.job.clients import ClientSetup
from mls_driver.job.loop import Controls, Loop
from mls_driver.job.perform import Outcome
from mls_driver.job.runs import RunItem, run_work
from mls_driver.job.summary import Summary
from mls_driver.job.tuning import tune_start
from mls_driver.job.work import Item, Sink
from mls_driver.job.workload import Workload
from mls_driver.report.summary import summary_lines, totals_line
from mls_driver.run.case import Options
from mls_driver.run.plan import Plan, Planned
from mls_driver.run.selection import Selection
from mls_driver.script.load import dump_script, load_file
from mls_driver.transcript.findings import parts
from mls_driver.transcript.go_output import GoOutput
from mls_driver.transcript.records import FAILING, Record

# Each flag's default, whose type says how its value is read, and its help.
FLAGS: dict[str, tuple[Any, str]] = {
    "client": ((), "HOST:PORT of a client, or builtin; repeatable"),
    "config": ("config.json", "the script file"),
    "suite": (0, "only this cipher suite"),
    "public": (False, "only handshake messages as PublicMessage"),
    "private": (False, "only handshake messages as PrivateMessage"),
    "random": (False, "one random assignment of clients to actors, not all of them"),
    "fail-fast": (False, "stop at the first failure"),
    "quiet": (False, "do not print the results"),
    "pairwise": (False, "a covering set of assignments, not all of them"),
    "no-referee": (False, "skip the rule checks"),
    "seed": (-1, "repeat an earlier run's randomness"),
    "jobs": (0, "runs in flight"),
    "timeout": (120, "the deadline for each RPC, in seconds"),
}
# The Go runner does not look at whether these were honoured.
IGNORABLE = frozenset({"force_path", "external_tree"})
_TRUE = ("1", "t", "T", "true", "TRUE", "True")
_FALSE = ("0", "f", "F", "false", "FALSE", "False")


def usage() -> list[str]:
    values = {bool: "", int: " N", str: " FILE", tuple: " SPEC"}
    return [
        "Usage: mls-test-runner -client HOST:PORT [-client HOST:PORT]... [-config FILE] [FLAG]...",
        *(f"  -{name + values[type(v)]:14} {text}" for name, (v, text) in FLAGS.items()),
    ]


def parse_flags(arguments: Sequence[str]) -> dict[str, Any]:
    """As Go's `flag` package does: -x and --x, -x V and -x=V, and for a switch only -x=V."""
    flags = {name: default for name, (default, _) in FLAGS.items()}
    words = iter(arguments)
    for word in words:
        if word == "--" and next(words, None) is None:
            break
        name, given, value = word.removeprefix("-").removeprefix("-").partition("=")
        if word.startswith("-") and name in ("h", "help"):
            driving.say(usage())
            sys.exit(0)
        if not word.startswith("-") or name not in FLAGS:
            kind = "flag provided but not defined" if word.startswith("-") else "not a flag"
            raise InputError(f"{kind}: {word}", *usage())
        if not given:
            value = "true" if isinstance(flags[name], bool) else next(words, "")
        flags[name] = _read(name, value, flags[name])
    return flags


def _read(name: str, value: str, old: Any) -> Any:
    if not value:
        raise InputError(f"flag needs an argument: -{name}")
    if isinstance(old, tuple):
        return (*old, value)
    if isinstance(old, str):
        return value
    if isinstance(old, bool):
        if value in _TRUE + _FALSE:
            return value in _TRUE
    else:
        with suppress(ValueError):
            if (number := int(value, 0)) >= (name == "timeout"):
                return number
    raise InputError(f"invalid value {value!r} for flag -{name}")


class GoResults(Sink):
    def __init__(self, plan: Plan, output: GoOutput | None, fail_fast: bool) -> None:
        self._names = {label: client.name for label, client in plan.clients.items()}
        self._output, self._fail_fast = output, fail_fast
        self.failed = False

    def add(self, item: Item, outcome: Outcome, summary: Summary) -> None:
        assert isinstance(item, RunItem)
        ending = _ending(item.planned, outcome)
        self.failed |= "error" in ending
        if self.failed and self._fail_fast:
            summary.stopped = "-fail-fast"
        if self._output and outcome.result["verdict"] != "skip":
            self._output.add(outcome.run, self._names, outcome.steps, ending)

    def end(self, summary: Summary) -> None:
        if self._output:
            self._output.close()


def _ending(planned: Planned, outcome: Outcome) -> Record:
    """A run that did not get through all its calls is one that the Go runner fails."""
    result = outcome.result
    failing = [part for part in parts(result) if part["verdict"] in FAILING]
    if not failing and (result["verdict"] == "skip" or not result.get("incomplete")):
        return {"unsupported": result["message"]} if result["verdict"] == "unsupported" else {}
    result = failing[0] if failing else result
    message = result.get("message", "")
    steps = dump_script(planned.run.script)
    index = result.get("step")
    ending = {"error": message, "failed_step": len(steps) if index is None else index}
    if index is not None and index < len(steps):
        ending["failed_step_json"] = json.dumps(steps[index])
    more = {key: result[key] for key in ("verdict", "blame", "rule", "section") if result.get(key)}
    return ending | more


def _workload(flags: dict[str, Any]) -> Workload:
    handshakes = [name for name in ("public", "private") if flags[name]]
    selection = Selection(
        suites=(flags["suite"],) if flags["suite"] else (),
        handshake=handshakes[0] if len(handshakes) == 1 else "",
        assign="random" if flags["random"] else "pairwise" if flags["pairwise"] else "all",
    )
    setup = ClientSetup(flags["client"], timeout=min(flags["timeout"], 86400))
    return Workload([flags["config"]], (), setup, selection)


def _run(flags: dict[str, Any]) -> bool:
    seed = new_seed() if flags["seed"] < 0 else flags["seed"]
    options = Options(
        seed, referee=not flags["no-referee"], rpc=not flags["quiet"], ignorable=IGNORABLE
    )
    workload = _workload(flags)
    with workload.plan(seed, instead="-pairwise or -random") as plan:
        work = run_work(workload, plan, options, flags["fail-fast"])
        loop = Loop(work, Controls(flags["jobs"] or None, flags["fail-fast"]))
        output = None if flags["quiet"] else GoOutput(sys.stdout.buffer)
        results = GoResults(plan, output, flags["fail-fast"])
        shares_screen = bool(output) and sys.stdout.isatty()
        summary = driving.drive(loop, [results], lambda summary: None, False, shares_screen)
    header = work.header
    ran = summary.counts["pass"] + summary.counts["unsupported"]
    if results.failed or summary.incidents or summary.problems or not ran:
        driving.say([*summary_lines(summary, header, plan), "Test failed"])
        return False
    driving.say([totals_line(summary, header, len(plan), colour=False)])
    return True


def _clients_in(config: str) -> Sequence[str]:
    """Those that the file's header names. With none named, the mistake to report is the flag."""
    with suppress(InputError):
        return load_file(config).clients
    return ()


def main() -> None:
    tune_start()
    with clean_exit(bad_input=2):
        flags = parse_flags(sys.argv[1:])
        flags["client"] = flags["client"] or _clients_in(flags["config"])
        if not flags["client"]:
            raise InputError("no -client was given, so nothing would be tested", *usage())
    with clean_exit(bad_input=1):
        sys.exit(0 if _run(flags) else 1)


if __name__ == "__main__":
    main()
