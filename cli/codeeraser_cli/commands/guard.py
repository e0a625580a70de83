"""`codeeraser guard`"""

import os
import sys
from pathlib import Path
from typing import Any

import click

from codeeraser.api import load_settings
from codeeraser.api.commands import guard
from codeeraser_cli.render.progress import terminal_progress

_SECONDS = click.FloatRange(0, 86400, min_open=True)


@click.command("guard", context_settings={"show_default": True})
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(path_type=Path))
@click.option("--upstream", required=True, metavar="URL", help="The model server.")
@click.option("--host", default="127.0.0.1", metavar="H", help="The address to listen on.")
@click.option("--port", default=8484, type=click.IntRange(0, 65535), metavar="N")
@click.option("--pin-model", metavar="NAME", help="Ask for this model, whatever the client names.")
@click.option(
    "--allow-route",
    "allowed",
    multiple=True,
    metavar="PATH",
    help="Pass on a route that generates no text, such as /api/tags. May be repeated.",
)
@click.option(
    "--timeout",
    default=300.0,
    type=_SECONDS,
    metavar="SECONDS",
    help="How long the server may be silent.",
)
@click.option(
    "--rescan",
    default=30.0,
    type=_SECONDS,
    metavar="SECONDS",
    help="How often to look for new secrets.",
)
@click.option("--personal/--no-personal", default=True, help="Whether to mask personal data too.")
@click.option("--state", metavar="DIR", help="The folder of the ledger and of the guard's records.")
def command(paths: tuple[Path, ...], state: str | None, **flags: Any) -> int:
    """Stand in front of a model server, and mask the secrets in what it generates.

    It masks the secrets in PATH (by default this folder) and in its git history, and whatever
    else the scanner takes for one. Each masked value gives a line of JSON on standard output.
    """
    guard(paths, load_settings(None, state=state), terminal_progress(), _log, **flags)
    return 0


def _log(line: str) -> None:
    """Past Python's buffer, whose lock a stalled write would still hold when the guard exits."""
    os.write(sys.stdout.fileno(), f"{line}\n".encode())
