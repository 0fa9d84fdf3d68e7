"""`mls-driver decode`."""

import os
import sys

import click

MAX_BYTES = 64 << 20
_WIDTH = 64


@click.command("decode")
@click.argument("source", metavar="[HEX | BASE64 | FILE | -]", default="-")
@click.option(
    "--as",
    "struct",
    metavar="STRUCT",
    help="What the bytes are, such as message, tree, key-package or leaf-node."
    " Default: the first that fits.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with bytes in hex.")
@click.option("--full", is_flag=True, help=f"Do not shorten values of more than {_WIDTH} bytes.")
def command(source: str, struct: str | None, as_json: bool, full: bool) -> None:
    """Show an MLS message, key package or ratchet tree as a tree of fields.

    A file or standard input may hold hex, base64 or the bytes themselves. For malformed input it
    gives the offset and the field, and the exit status is 2.
    """
    import json

    from mls_driver.errors import InputError
    from mls_driver.report.decoding import STRUCTS, examine, parse
    from mls_driver.report.fields import field_json, field_lines
    from mls_driver.text import printable

    if struct is not None and struct not in STRUCTS:
        raise click.BadParameter(f"choose from {', '.join(STRUCTS)}", param_hint="--as")
    name, data = _read(source)
    root = parse(data, struct, name)
    drawings, problems = examine(root)
    if as_json:
        print(json.dumps({root.name: field_json(root)}, indent=2))
    else:
        lines = ["offset  field", *field_lines(root, None if full else _WIDTH), *drawings]
        sys.stdout.writelines(f"{printable(line)}\n" for line in lines)
    if problems:
        raise InputError(*(f"{name}: malformed {problem}" for problem in problems))


def _read(source: str) -> tuple[str, bytes]:
    from mls_driver.errors import InputError
    from mls_driver.report.decoding import from_text

    if source != "-" and not os.path.exists(source):
        shown = source[:40] + "..." * (len(source) > 40)
        # A short word is valid base64, but more likely the name of a missing file.
        spelled = from_text(os.fsencode(source), shown)
        if spelled and (
            len(source) > 40 or spelled[:1] == b"\0" or spelled.hex() == source.lower()
        ):
            return shown, spelled
        raise InputError(f"{shown}: no such file, and neither hex nor base64")
    if source == "-" and sys.stdin.isatty():
        click.echo("Paste hex or base64, then press Ctrl-D.", err=True)
    name = "standard input" if source == "-" else source
    with click.open_file(source, "rb") as file:
        raw = file.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise InputError(f"{name}: larger than the limit of {MAX_BYTES >> 20} MiB")
    if not raw.strip():
        raise InputError(f"{name}: there is nothing to decode")
    return name, from_text(raw, name) or raw
