"""The `mls-driver` command. Each subcommand is `command` in the module of the same name."""

import io
import sys
from importlib import import_module
from importlib.util import find_spec

import click

from mls_driver import __version__
from mls_driver.cli.exits import clean_exit

COMMANDS = (
    "run",
    "check",
    "compare",
    "diff",
    "audit",
    "decode",
    "vectors",
    "fuzz",
    "faults",
    "report",
    "serve",
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS or not find_spec(f"mls_driver.cli.{cmd_name}"):
            return None
        command: click.Command = import_module(f"mls_driver.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # names outside the locale's range
        with clean_exit():
            return super().invoke(ctx)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="mls-driver")
def main() -> None:
    """Run MLS (RFC 9420) scenarios against implementations, and learn whose fault a failure is."""
