"""`mls-driver diff`."""

import sys

import click


@click.command("diff")
@click.argument("old")
@click.argument("new")
@click.option("--exact", is_flag=True, help="Compare bytes: random values have to match too.")
@click.option("--strict", is_flag=True, help="Also fail if legitimate choices differ.")
@click.option("-v", "--verbose", is_flag=True, help="List every run that differs.")
@click.option("-q", "--quiet", is_flag=True, help="Print nothing; set only the exit status.")
def command(old: str, new: str, exact: bool, strict: bool, verbose: bool, quiet: bool) -> None:
    """Compare two transcripts by meaning, ours or the Go runner's. One may be - for stdin.

    Keys, signatures, group IDs, GREASE and lifetimes are free, as long as both repeat them in the
    same places. The exit status is 0 for the same, 1 for different and 2 for trouble.
    """
    from mls_driver.diff.align import compare_transcripts
    from mls_driver.errors import InputError
    from mls_driver.report.differences import DiffView
    from mls_driver.text import printable
    from mls_driver.transcript.reader import open_transcript

    if old == new == "-":
        raise InputError("only one of OLD and NEW can be standard input")
    with open_transcript(old) as before, open_transcript(new) as after:
        view = DiffView(before.name, after.name, exact, strict, verbose)
        for finding in compare_transcripts(before, after, exact):
            for line in view.add(finding):
                if not quiet:
                    print(line)
    cut = [t.unfinished for t in (before, after) if t.stopped in ("truncated", "interrupted")]
    if not view.different and cut:
        raise InputError(*cut, "they do not differ that far, but the rest cannot be compared")
    if not view.compared:
        raise InputError(f"{before.name} and {after.name} hold no runs to compare, or only skips")
    if not quiet:
        print(*view.end(), sep="\n")
        sys.stderr.writelines(f"{printable(line)}\n" for line in cut)
    sys.exit(1 if view.different else 0)
