"""`mls-driver faults`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from mls_driver.cli import options as shared
from mls_driver.errors import InputError
from mls_driver.output import open_output, write_lines

if TYPE_CHECKING:
    from mls_driver.faults.fault import Fault
    from mls_driver.job.clients import ClientSetup
    from mls_driver.job.summary import Summary
    from mls_driver.job.work import Sink


def _filter(flag: str, name: str, metavar: str, text: str) -> shared.Decorator:
    return shared.repeated(flag, name, metavar, f"{text} Repeatable.")


@click.command("faults")
@shared.client_options
@shared.fault_option
@_filter("--tag", "tags", "TAG", "Only faults of this kind, level or stage.")
@_filter("--section", "sections", "N", "Only faults under this section of the RFC, such as 12.4.")
@click.option("--list", "listing", is_flag=True, help="Print the catalogue, and run nothing.")
@click.option(
    "--export",
    "export_to",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write the faults as test vectors, and run no client.",
)
@shared.thorough_option
@shared.strict_option
@shared.suite_option
@shared.handshake_option
@shared.shard_option
@shared.seed_option
@shared.jobs_option
@shared.fail_fast_option
@shared.rpc_option
@shared.baseline_options
@shared.output_options()
def command(
    setup: "ClientSetup",
    faults: tuple[str, ...],
    tags: tuple[str, ...],
    sections: tuple[str, ...],
    listing: bool,
    export_to: Path | None,
    thorough: bool,
    strict: bool,
    suites: tuple[int, ...],
    handshake: str | None,
    shard: str | None,
    seed: int,
    jobs: int | None,
    fail_fast: bool,
    rpc: bool,
    baseline: Path | None,
    write_baseline: Path | None,
    form: str | None,
    output: Path | None,
    quiet: bool,
    verbose: bool,
) -> None:
    """Send invalid messages to each client, and show what it accepts.

    Each fault has a valid twin that the client must accept first. Without --suite, most faults
    run on a client's first cipher suite, and those about keys and signatures on all of them.
    """
    from mls_driver.cli import driving
    from mls_driver.faults import choice, export
    from mls_driver.faults.catalogue import select
    from mls_driver.job.loop import Controls, Loop
    from mls_driver.job.sinks import JsonLines, check_outputs
    from mls_driver.job.trials import MatrixChecks, Scope, fault_work
    from mls_driver.job.workload import header_of
    from mls_driver.report.matrix import TextMatrix, Totals
    from mls_driver.run.case import Options
    from mls_driver.run.selection import Selection

    chosen, specs = select(faults, tags, sections), {spec.label: spec for spec in setup.specs()}
    chosen = choice.chosen(chosen, thorough or listing or bool(faults))
    if part := Selection.from_options((), shard).shard:
        chosen = chosen[part[0] - 1 :: part[1]]  # whole rows, which the majority needs
    modes = tuple(mode for mode in choice.HANDSHAKES if handshake in (None, "both", mode))
    if export_to:
        if listing or output or baseline or write_baseline or setup.clients or setup.launches:
            raise InputError("--export runs no job, and takes no client, baseline, --list or -o")
        with setup.open(list(specs.values())) as clients:
            Scope(suites).check(clients)
        some = chosen if thorough or faults else export.usual(chosen)
        return driving.say(export.write(export_to, some, suites, modes if handshake else ()))
    check_outputs(
        output, write_baseline, [*setup.profiles, baseline or ""], as_text=listing or form == "text"
    )
    if listing:
        with open_output(output) as stream:
            return _list(chosen, stream, form, verbose)
    plan: dict[str, object] = {"faults": faults, "tags": tags, "sections": sections, "shard": part}
    plan["thorough"] = thorough
    options, scope = Options(seed, rpc=rpc), Scope(suites, modes)
    with setup.open(list(specs.values())) as clients:
        scope.check(clients)
        header = header_of(setup, specs, clients, options, fail_fast, plan)
        header |= {"command": "faults", "strict": strict}
        work = fault_work(chosen, clients, specs, scope, header, options, baseline)
        loop, totals = Loop(work, Controls(jobs, fail_fast, write_baseline)), Totals(header)

        def conclude(summary: "Summary") -> None:
            if quiet and summary.succeeded:
                return
            if stream.isatty():
                driving.say([""])
            driving.say(totals.lines(summary, verbose, driving.wants_colour(sys.stderr)))

        with open_output(output, live=True) as stream:
            sinks: list[Sink] = [MatrixChecks(header, not (faults or tags or sections)), totals]
            if driving.wants_text(form, stream):
                ids, colour = [fault.id for fault in chosen], driving.wants_colour(stream)
                sinks.append(TextMatrix(stream, header, ids, verbose, quiet, colour))
            else:
                sinks.append(JsonLines(stream, header))
            summary = driving.drive(loop, sinks, conclude, quiet, stream.isatty())
    sys.exit(0 if summary.succeeded else 1)


def _list(faults: "Sequence[Fault]", stream: BinaryIO, form: str | None, verbose: bool) -> None:
    from mls_driver.faults.records import describe
    from mls_driver.report.matrix import catalogue_lines
    from mls_driver.transcript.writer import encode

    entries = [describe(f) | {"tags": f.tags, "checks": sorted(f.checks)} for f in faults]
    if form == "jsonl":
        stream.writelines(map(encode, entries))
    else:
        write_lines(stream, catalogue_lines(entries, verbose))
