"""The `mls-driver` command. Each subcommand is `command` in the module of the same name."""

from importlib import import_module

import click

from mls_driver import __version__
from mls_driver.cli.exits import clean_exit
from mls_driver.job.tuning import tune_start

COMMANDS = {
    "test": "Test an implementation, and list its defects, worst first.",
    "run": "Run scripts or a harness, and print the transcript.",
    "check": "Validate scripts, or list the runs that they would give.",
    "compare": "Run two clients alone and mixed, and say who is at fault.",
    "diff": "Compare two transcripts by meaning.",
    "audit": "Referee a recording offline, ours or the Go runner's.",
    "explain": "Show the values that a correct client computes at a failure.",
    "decode": "Show an MLS message or a ratchet tree field by field.",
    "vectors": "Verify the working group's test vectors, or export new ones.",
    "fuzz": "Run random valid scripts, and shrink what fails.",
    "faults": "Send invalid messages to each client, and show what it accepts.",
    "report": "Merge transcripts into HTML, Markdown, CSV, JSON or JUnit XML.",
    "serve": "Serve the embedded client over gRPC.",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):  # without importing any
            formatter.write_dl(list(COMMANDS.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"mls_driver.cli.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with clean_exit():  # --help and --version write from here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        tune_start()
        with clean_exit():
            return super().invoke(ctx)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="mls-driver")
def main() -> None:
    """Test implementations of MLS (RFC 9420), and learn whose fault a failure is."""
