"""`codeeraser scrub`"""

from dataclasses import replace
from pathlib import Path

import click

from codeeraser import api
from codeeraser_cli.data_options import field_option
from codeeraser_cli.names_options import names_options
from codeeraser_cli.render.lines import show
from codeeraser_cli.render.progress import terminal_progress
from codeeraser_cli.render.scrubbed import scrub_text


@click.command("scrub")
@click.argument("source", type=click.Path(path_type=Path))
@click.option(
    "--out", metavar="DEST", type=click.Path(path_type=Path), required=True, help="A new path."
)
@field_option()
@click.option(
    "--with",
    "replacement",
    type=click.Choice(["placeholder", "decoy"]),
    default="placeholder",
    help="A word that names the kind (by default), or a fresh value of the same shape.",
)
@click.option(
    "--personal/--no-personal", default=True, help="Whether to replace personal data too."
)
@names_options
@click.option(
    "--canaries", type=int, default=0, metavar="N", help="Plant N fakes, for `probe --canaries`."
)
@click.option("--exclude", multiple=True, metavar="PATTERN", help="Skip paths, as in .gitignore.")
@click.option("--jobs", type=click.IntRange(0), metavar="N", help="Processes; 0 is one a core.")
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
def command(
    source: Path,
    out: Path,
    replacement: str,
    personal: bool,
    canaries: int,
    exclude: tuple[str, ...],
    form: str,
    **flags: object,
) -> int:
    """Copy a folder of code or a data set, with its secrets replaced."""
    settings = api.load_settings(None, **flags)
    result = api.scrub(
        source,
        out=out,
        decoys=replacement == "decoy",
        personal=personal,
        canaries=canaries,
        settings=replace(settings, exclude=settings.exclude + exclude),
        progress=terminal_progress(),
    )
    show(result, form, scrub_text(result))
    return result.exit_code
