"""The options that the commands share. A group of them reaches the command as one value."""

import functools
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from mls_driver.clients.spec import DEFAULT_TIMEOUT

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

FILE = click.Path(path_type=Path)


class _Seconds(click.FloatRange):
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = super().convert(value, param, ctx)
        if math.isnan(seconds):
            self.fail("nan is not a number of seconds", param, ctx)
        return seconds


SECONDS = _Seconds(0, 86400, min_open=True)


class _Suite(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "suite"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        from mls_driver.mls.numbering import suite_number

        try:
            return suite_number(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


class _Option(click.Option):
    def get_help_extra(self, ctx: click.Context) -> click.types.OptionHelpExtra:
        """No range in the help: the bounds are far off, and an error names them."""
        extra = super().get_help_extra(ctx)
        extra.pop("range", None)
        return extra


option = functools.partial(click.option, cls=_Option)


def _group(name: str, build: Callable[..., Any], **options: Decorator) -> Decorator:
    """Add `options`, each keyed by its parameter, and pass `build(**values)` as `name`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def bundled(*args: Any, **values: Any) -> Any:
            values[name] = build(**{key: values.pop(key) for key in options})
            return command(*args, **values)

        return _all(*options.values())(bundled)

    return decorate


def _all(*options: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda f, add: add(f), reversed(options), command)


def repeated(flag: str, name: str, metavar: str, text: str, **more: Any) -> Decorator:
    return option(flag, name, multiple=True, metavar=metavar, help=text, **more)


def _client_setup(**values: Any) -> Any:
    from mls_driver.job.clients import ClientSetup

    return ClientSetup(**values)


def _selection(**values: Any) -> Any:
    from mls_driver.run.selection import Selection

    return Selection.from_options(**values)


def _not_a_dash(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    if str(path) == "-":
        raise click.BadParameter("it needs a file, since the transcript has standard output")
    return path


def new_seed() -> int:
    return int.from_bytes(os.urandom(4))


profiles_option = repeated("--profiles", "profiles", "FILE", "More client profiles.", type=FILE)

# Passes `setup`, a job.clients.ClientSetup: `with setup.open(setup.specs()) as clients`.
client_options = _group(
    "setup",
    _client_setup,
    clients=repeated(
        "--client",
        "clients",
        "[LABEL=]SPEC",
        "A client: builtin (the default), builtin:BUG or HOST:PORT. Repeatable.",
    ),
    launches=repeated(
        "--launch",
        "launches",
        "LABEL='CMD {port}'",
        "Start a server on a free port, restart it after a crash and stop it. Repeatable.",
    ),
    optional=repeated("--optional", "optional", "LABEL", "Skip this client if it is absent."),
    profiles=profiles_option,
    timeout=option(
        "--timeout",
        type=SECONDS,
        default=DEFAULT_TIMEOUT,
        metavar="S",
        help=f"The deadline for each RPC. Default: {DEFAULT_TIMEOUT:g}.",
    ),
    connect_timeout=option(
        "--connect-timeout",
        type=SECONDS,
        metavar="S",
        help="How long to wait for a server to answer. Default: 10, and 60 with --launch.",
    ),
    copies=option(
        "--copies",
        type=click.IntRange(1, 64),
        metavar="N",
        help="The most copies of a launched server. Default: one a core, up to 4.",
    ),
    logs=option("--logs", type=FILE, metavar="DIR", help="Keep launched servers' logs here."),
)

suite_option = repeated(
    "--suite",
    "suites",
    "N",
    "Only this cipher suite, in decimal or as 0x0001. Repeatable.",
    type=_Suite(),
)
handshake_option = option(
    "--handshake",
    type=click.Choice(["public", "private", "both"]),
    help="How handshake messages are framed. Default: both.",
)
shard_option = option("--shard", metavar="I/N", help="Only the Ith of N parts of the job.")

# Passes `selection`, a run.selection.Selection.
selection_options = _group(
    "selection",
    _selection,
    scripts=repeated(
        "--script", "scripts", "GLOB", "Only scripts whose NAME or FILE/NAME matches. Repeatable."
    ),
    tags=repeated("--tag", "tags", "TAG", "Only scripts with this tag. Repeatable."),
    suites=suite_option,
    handshake=handshake_option,
    assign=option(
        "--assign",
        type=click.Choice(["pairwise", "all", "random", "solo"]),
        help="Who plays whom. Default: pairwise.",
    ),
    pins=repeated("--pin", "pins", "ACTOR=LABEL", "This client plays this actor. Repeatable."),
    cast=option(
        "--cast",
        metavar="LETTERS",
        help="Pin every actor, in order of appearance: a is the first client, b the second.",
    ),
    choices=repeated(
        "--choice",
        "choices",
        "NAME",
        "The embedded client makes this lawful choice, or all of them. Repeatable.",
    ),
    shard=shard_option,
)

source_options = _all(
    click.argument("files", nargs=-1, type=click.Path(), metavar="[FILE]..."),
    repeated("-e", "shorthands", "SHORTHAND", "A script in shorthand, such as 'Cab;Sa:1;Eb:1'."),
)

seed_option = option(
    "--seed",
    type=click.IntRange(0, 2**64 - 1),
    metavar="N",
    default=new_seed,
    help="Repeat an earlier run's randomness. Default: a new one, which is printed.",
)
jobs_option = option(
    "--jobs",
    "-j",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="Runs in flight. Default: two a core, and at least 16 with outside clients.",
)
fail_fast_option = option("--fail-fast", is_flag=True, help="Stop at the first failure.")
referee_option = option(
    "--no-referee",
    "referee",
    flag_value=False,
    default=True,
    help="Skip the rule checks. stateUpdate and the agreement checks stay.",
)
rpc_option = option(
    "--rpc", is_flag=True, help="Record every request and response, private keys included."
)

# Passes `baseline` and `write_baseline`, each a path or None.
baseline_options = _all(
    option(
        "--baseline",
        type=FILE,
        metavar="FILE",
        help="Known findings and missing features, with reasons.",
    ),
    option(
        "--write-baseline",
        type=FILE,
        callback=_not_a_dash,
        metavar="FILE",
        help="Write this job's findings to a baseline, keeping the reasons that it holds.",
    ),
)

strict_option = option(
    "--strict", is_flag=True, help="Also fail where the RFC asks less than MUST."
)
thorough_option = option(
    "--thorough", is_flag=True, help="Run every case, not a sample. This takes many times as long."
)
fault_option = repeated("--fault", "faults", "GLOB", "Only faults whose id matches. Repeatable.")

output_option = option(
    "-o", "--output", type=FILE, metavar="FILE", help="Write the transcript to this file."
)
quiet_option = option("-q", "--quiet", is_flag=True, help="Show only what went wrong.")
verbose_option = option("-v", "--verbose", is_flag=True, help="Show everything, unshortened.")


def output_options(about: str = "Default: text on a terminal, JSON Lines otherwise.") -> Decorator:
    """Passes `form`, `output`, `quiet` and `verbose`. `about` is the help of --format."""
    form = option("--format", "form", type=click.Choice(["text", "jsonl"]), help=about)
    return _all(form, output_option, quiet_option, verbose_option)
