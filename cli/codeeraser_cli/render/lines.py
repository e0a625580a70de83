"""Writing results to standard output."""

import json
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import click

from codeeraser.printable import printable
from codeeraser_cli.render.json_output import SCHEMA


def show(lines: Iterable[str], data: Mapping[str, Any] | None = None) -> None:
    """`data` as JSON if there is any, else `lines` as plain text."""
    if data is None:
        write("\n".join(map(printable, lines)))
    else:
        write(json.dumps({"schema": SCHEMA, **data}, indent=1))


def write(text: str, *, nl: bool = True, color: bool | None = None) -> None:
    """The exit code must not depend on the terminal's encoding, or on a reader that left."""
    encoding = sys.stdout.encoding or "utf-8"
    with suppress(BrokenPipeError):
        click.echo(text.encode(encoding, "backslashreplace").decode(encoding), nl=nl, color=color)
