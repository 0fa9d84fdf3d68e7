"""`--profile`, for the commands that read packets with no client at hand to ask."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from mls_driver.mls.numbering import Numbering

profile_option = click.option(
    "--profile",
    metavar="NAME",
    help="Read cipher suite numbers above 7 as this profile does. Default: as the draft does.",
)


def numbering_of(profile: str | None, files: tuple[Path, ...]) -> "Numbering":
    from mls_driver.mls.suites import ALL_SUITES

    if profile is None:
        if files:
            raise click.UsageError("--profiles goes with --profile, which says which one to use")
        return ALL_SUITES
    from mls_driver.clients.profiles import Profiles

    known = Profiles(files).known
    if profile not in known:
        raise click.BadParameter(f"choose from {', '.join(known)}", param_hint="--profile")
    return known[profile].numbering
