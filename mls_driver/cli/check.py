"""`mls-driver check`."""

import json
import sys
from typing import TYPE_CHECKING

import click

from mls_driver.cli import options as shared
from mls_driver.errors import InputError
from mls_driver.text import printable

if TYPE_CHECKING:
    from mls_driver.job.clients import ClientSetup
    from mls_driver.job.workload import Workload
    from mls_driver.run.selection import Selection
    from mls_driver.script.model import Script


@click.command("check")
@shared.source_options
@click.option("--list", "listing", is_flag=True, help="List the planned runs. Reaches the clients.")
@click.option("--expand", is_flag=True, help="Print the scripts as plain steps, in JSON.")
@click.option("--schema", is_flag=True, help="Print the JSON Schema of script files.")
@shared.client_options
@shared.selection_options
@shared.seed_option
def command(
    files: tuple[str, ...],
    shorthands: tuple[str, ...],
    listing: bool,
    expand: bool,
    schema: bool,
    setup: "ClientSetup",
    selection: "Selection",
    seed: int,
) -> None:
    """Validate scripts without running them; with no FILE and no -e, the bundled scripts."""
    if listing + expand + schema > 1:
        raise InputError("give only one of --list, --expand and --schema")
    if schema:
        from mls_driver.script.load import json_schema

        print(json.dumps(json_schema(), indent=2))
        return

    from mls_driver.job.baseline_file import read_entries
    from mls_driver.job.workload import Workload
    from mls_driver.report.text import plural

    workload = Workload(files, shorthands, setup, selection)
    for baseline in workload.baselines:
        read_entries(baseline)
    for note in workload.notes:
        print(printable(note), file=sys.stderr)
    scripts = [script for script in workload.scripts if selection.keeps(script)]
    if listing:
        _list(workload, seed)
    elif expand:
        _expand(scripts)
    else:
        steps = plural(sum(len(script.steps) for script in scripts), "step")
        print(f"{plural(len(scripts), 'script')}, {steps}: no problems")


def _list(workload: "Workload", seed: int) -> None:
    from mls_driver.report.summary import coverage_lines
    from mls_driver.report.text import plural

    with workload.plan(seed) as plan:
        for planned in plan:
            run = planned.run
            name = f"{run.script.config}/{run.script.name}"
            cast = " ".join(map("=".join, run.actors.items()))
            fields = [str(run.number), name, f"suite {run.suite}", run.handshake, cast]
            fields += filter(None, [planned.job.name, planned.skip and f"skip: {planned.skip}"])
            print("\t".join(map(printable, fields)))
        sys.stdout.flush()
        drawn = f" Seed {seed}." if "random" in plan.coverage.assigns else ""
        print(
            *coverage_lines(plan), f"{plural(len(plan), 'run')}.{drawn}", sep="\n", file=sys.stderr
        )


def _expand(scripts: "list[Script]") -> None:
    """A script file that means the same, with one step a line."""
    from mls_driver.script.load import dump_script

    clash = len({script.name for script in scripts}) < len(scripts)
    names = [f"{script.config}/{script.name}" if clash else script.name for script in scripts]
    bodies = (",\n".join(f"    {json.dumps(step)}" for step in dump_script(s)) for s in scripts)
    entries = (f"  {json.dumps(n)}: [\n{body}\n  ]" for n, body in zip(names, bodies, strict=True))
    print('{"scripts": {', ",\n".join(entries), "}}", sep="\n")
