"""`mls-driver decode`."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mls_driver.cli import options as shared
from mls_driver.cli.vendor import numbering_of, profile_option

if TYPE_CHECKING:
    from mls_driver.decode.checks import Known
    from mls_driver.decode.packets import DecodedPacket
    from mls_driver.mls.numbering import Numbering

MAX_BYTES = 64 << 20
_WIDTH = 64
_LONGEST_NAME = 40  # of an argument that is more likely a missing file than a packet


@click.command("decode")
@click.argument("source", metavar="[TEXT | FILE | -]", default="-")
@click.option(
    "--as",
    "struct",
    metavar="STRUCT",
    help="What the bytes are, such as message, tree, key-package or leaf-node."
    " Default: the one that fits.",
)
@click.option("--check", is_flag=True, help="Exit with 1 if the packet breaks a MUST.")
@click.option("--suite", metavar="N", help="The cipher suite, for a struct that does not name it.")
@click.option("--group-id", metavar="HEX", help="The group's ID, to check a tree's signatures.")
@click.option("--tree", metavar="TEXT | FILE", help="The tree, for a GroupInfo that has none.")
@profile_option
@shared.profiles_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with bytes in hex.")
@click.option("--full", is_flag=True, help=f"Do not shorten values of more than {_WIDTH} bytes.")
def command(
    source: str,
    struct: str | None,
    check: bool,
    suite: str | None,
    group_id: str | None,
    tree: str | None,
    profile: str | None,
    profiles: tuple[Path, ...],
    as_json: bool,
    full: bool,
) -> None:
    """Show an MLS packet field by field, and the rules that it breaks.

    It reads hex, base64, byte lists and string literals as languages print them, hex dumps, JSON
    or a log with packets in it, and the bytes themselves. For a malformed packet it shows the
    fields up to the damage, and the exit status is 2 (with --check, 1).
    """
    import json

    from mls_driver.decode import checks
    from mls_driver.decode.recognise import STRUCTS
    from mls_driver.errors import InputError
    from mls_driver.text import printable

    if struct is not None and struct not in STRUCTS:
        raise click.BadParameter(f"choose from {', '.join(STRUCTS)}", param_hint="--as")
    known = _known(numbering_of(profile, profiles), suite, group_id, tree)
    name, packets = _read(source, struct)
    documents, problems, broken = [], [], False
    for count, packet in enumerate(packets):
        checked = checks.check(packet.reading.roots, known)
        if as_json:
            documents.append(packet.json(checked))
        else:
            if count:
                print()
            lines = packet.lines(checked, None if full else _WIDTH)
            sys.stdout.writelines(f"{printable(line)}\n" for line in lines)
        place = ": ".join(filter(None, (name, packet.spelled.place)))
        problems += [x if x.startswith(" ") else f"{place}: {x}" for x in packet.problems]
        broken |= checked.breaks_a_must or bool(packet.problems and not packet.unreadable)
    if as_json:
        print(json.dumps(documents[0] if len(documents) == 1 else documents, indent=2))
    if check and broken:
        sys.stdout.flush()
        sys.stderr.writelines(f"{printable(line)}\n" for line in problems)
        sys.exit(1)
    if problems:
        raise InputError(*problems)


def _known(
    numbering: "Numbering", suite: str | None, group_id: str | None, tree: str | None
) -> "Known":
    import time

    from mls_driver.decode.checks import Known
    from mls_driver.errors import InputError
    from mls_driver.mls.numbering import suite_number

    try:
        chosen = None if suite is None else numbering[suite_number(suite)]
    except (ValueError, KeyError):
        raise click.BadParameter(f"{suite!r} is no known suite", param_hint="--suite") from None
    try:
        group = None if group_id is None else bytes.fromhex(group_id)
    except ValueError:
        raise click.BadParameter("expected bytes in hex", param_hint="--group-id") from None
    encoded = b""
    if tree is not None:
        name, packets = _read(tree, "tree")
        packet = next(packets)
        if packet.problems:
            raise InputError(f"--tree {name}: {packet.problems[0]}")
        encoded = packet.reading.data
    return Known(int(time.time()), numbering, chosen, group, encoded)


def _read(source: str, struct: str | None) -> "tuple[str, Iterator[DecodedPacket]]":
    """What to call the source in messages, and the packets in it."""
    from mls_driver.decode.packets import find_packets
    from mls_driver.errors import InputError

    if source != "-" and not os.path.exists(source):
        if _names_a_file(source):
            raise InputError(f"{source}: no such file, and neither hex nor base64")
        shown = source if len(source) <= _LONGEST_NAME else f"{source[:_LONGEST_NAME]}..."
        return shown, find_packets(os.fsencode(source), struct, shown)
    if source == "-" and sys.stdin.isatty():
        click.echo("Paste the packet, then press Ctrl-D.", err=True)
    name = "standard input" if source == "-" else source
    with click.open_file(source, "rb") as file:
        raw = file.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise InputError(f"{name}: larger than the limit of {MAX_BYTES >> 20} MiB")
    if not raw.strip():
        raise InputError(f"{name}: there is nothing to decode")
    return name, find_packets(raw, struct, name)


def _names_a_file(source: str) -> bool:
    """A short word or a path is valid base64, but more likely the name of a missing file."""
    import re

    if re.fullmatch(r"[\w./~ -]{1,250}\.[A-Za-z]\w{0,5}", source):
        return True
    spells_bytes = re.match(r"AA|0[xX]|[0-9a-fA-F]+$|\d+\W|.*[\[{<\\\"']", source)
    return not spells_bytes and (len(source) <= _LONGEST_NAME or source.startswith(("/", "./")))
