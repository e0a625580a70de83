"""Results as plain lines or as JSON, for the commands that mostly write to a log."""

import json
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import click

from codeeraser.printable import printable
from codeeraser.release.manifest import Known
from codeeraser_cli.render.json_output import SCHEMA


def show(lines: Iterable[str], data: Mapping[str, Any] | None = None) -> None:
    """`data` if there is any, else `lines`."""
    if data is None:
        encoding = sys.stdout.encoding or "utf-8"
        text = (
            "\n".join(map(printable, lines)).encode(encoding, "backslashreplace").decode(encoding)
        )
    else:
        text = json.dumps({"schema": SCHEMA, **data}, indent=1)
    # The exit code must not depend on a reader that left.
    with suppress(BrokenPipeError):
        click.echo(text)


def secret_name(known: Known) -> str:
    (path, line), more = known.label.places[0], len(known.label.places) - 1
    place = f"{path}:{line}" + (f" (+{more} more)" if more else "")
    return f"  {place} [{known.label.rule}, {known.fingerprint[:8]}]"


def secret_line(known: Known) -> str:
    status, reason = known.verdict.status, known.verdict.reason
    return f"{secret_name(known)} {status}" + (f": {reason}" if reason else "")
