"""`codeeraser guard`"""

import os
import sys
from typing import Any

import click

from codeeraser.api.commands import guard
from codeeraser_cli.command import SWITCH, Flag, declare
from codeeraser_cli.flags import PATHS, SECONDS, STATE
from codeeraser_cli.render.progress import terminal_progress


@declare(
    PATHS,
    Flag("--upstream", "URL", "The model server.", required=True),
    Flag("--host", "ADDRESS", "The address to listen on.", default="127.0.0.1"),
    Flag("--port", click.IntRange(0, 65535), "The port to listen on.", default=8484),
    Flag("--pin-model", "NAME", "Always ask for this model. By default, the server's one adapter."),
    Flag("--allow-route allowed", "PATH", "Pass on routes that generate no text.", multiple=True),
    Flag("--timeout", SECONDS, "For how many seconds the server may be silent.", default=300.0),
    Flag("--rescan", SECONDS, "Seconds between looks for new secrets.", default=30.0),
    Flag("--personal/--no-personal", SWITCH, "Whether to mask personal data too.", default=True),
    STATE,
    context_settings={"show_default": True},
)
def command(**arguments: Any) -> None:
    """Stand in front of a model server, and mask the secrets in what it generates.

    It masks the secrets in PATH (by default this folder) and in its git history, and whatever
    else the scanner takes for one. Each masked value gives a line of JSON on standard output.
    """
    guard(**arguments, progress=terminal_progress(), log=_log)


def _log(line: str) -> None:
    """Past Python's buffer, whose lock a stalled write would still hold when the guard exits."""
    os.write(sys.stdout.fileno(), f"{line}\n".encode())
