"""`codeeraser scrub`"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import click

from codeeraser import api
from codeeraser_cli.command import SWITCH, Flag, declare
from codeeraser_cli.flags import ANY_PATH, FIELD, FORMAT, SCANNING
from codeeraser_cli.render.findings import skip_reasons
from codeeraser_cli.render.lines import counted, show
from codeeraser_cli.render.progress import terminal_progress

_WITH = "A word that names the kind (by default), or a fresh value of the same shape."


@declare(
    click.Argument(["source"], type=ANY_PATH),
    Flag("--out", ANY_PATH, "A new path.", required=True),
    FIELD,
    Flag("--with kind", ("placeholder", "decoy"), _WITH),
    Flag("--personal/--no-personal", SWITCH, "Whether to replace personal data too.", default=True),
    Flag("--canaries", int, "Plant so many fakes, for `probe --canaries`.", default=0),
    *(*SCANNING, FORMAT),
)
def command(settings: api.Settings, exclude: tuple[str, ...], kind: str, **asked: Any) -> None:
    """Copy a folder of code or a data set, with its secrets replaced."""
    settings, progress = replace(settings, exclude=settings.exclude + exclude), terminal_progress()
    result = api.scrub(**asked, decoys=kind == "decoy", settings=settings, progress=progress)
    show(_text(result), result)


def _text(result: api.ScrubResult) -> Iterator[str]:
    rows = f"{counted(result.rows, 'row')} in " if result.rows else ""
    replaced = counted(sum(result.replaced.values()), "replacement")
    yield f"Wrote {rows}{counted(result.files, 'file')} to {result.out}, with {replaced}."
    yield from (f"{count:>9,}  {rule}" for rule, count in result.replaced.items())
    if result.copies:
        yield f"Of those, copies of a value that was found in another place: {result.copies:,}."
    if result.canaries:
        text = f"Canaries planted: {result.canaries:,}. After training, run this with the same key"
        yield f"{text}: `codeeraser probe --canaries {result.out}`."
    if result.skipped:
        yield f"Left out of the copy: {skip_reasons(result.skipped)}. `--format json` names them."
    yield from (f"warning: {place} no longer parses." for place in result.unparsed)
