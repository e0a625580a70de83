"""`codeeraser forget`"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from codeeraser.api import Status
from codeeraser.api.commands import forget
from codeeraser_cli import flags
from codeeraser_cli.command import SWITCH, Flag, declare
from codeeraser_cli.hints import completed, suggest
from codeeraser_cli.private_input import read_private
from codeeraser_cli.render.findings import not_covered, warn_of_unread
from codeeraser_cli.render.lines import counted, listed, say
from codeeraser_cli.render.progress import terminal_progress

if TYPE_CHECKING:
    from codeeraser.api.commands import Forgotten

_DRY_RUN = ["This was a dry run: nothing was probed or written."]


@declare(
    flags.PATHS,
    Flag("--values", "FILE", "The person's values, one on each line; - to pipe them."),
    Flag("--record", flags.ANY_PATH, "A new text file for the requester."),
    Flag("--dry-run", SWITCH, "Only show where the values stand."),
    *(flags.PARTIAL, *flags.DATA, flags.TRAINED_AT, flags.DETAILS),
    *(*flags.MODEL, *flags.GATE, *flags.TRAINING),
)
def command(values: str | None, record: Path | None, dry_run: bool, **arguments: Any) -> int:
    """Answer a deletion request: find a person's values, erase them, and write a record.

    It searches the files, their history and the data sets, and makes the next release.
    """
    if values is None or not (record or dry_run):
        raise click.UsageError(
            "Give the values in a file with --values, never as arguments, and name the "
            "requester's record with --record."
        )
    data, record = read_private(values, "the values"), None if dry_run else record
    result = forget(data, progress=terminal_progress(), record=record, **arguments)
    say(*(_DRY_RUN if dry_run else _outcome(result)), "", *_values(result, dry_run))
    warn_of_unread(result.skipped)
    return 0 if dry_run else result.exit_code


def _outcome(result: "Forgotten") -> Iterator[str]:
    if result.refusal:
        yield f"Nothing was made current. {result.refusal}"
    if result.hint:
        yield str(completed(result.hint))
    if result.release and result.is_new:
        yield f"Release {result.release.number} is now current. Serve it before you answer."
    if result.lost:
        yield suggest(
            f"Not compared: {counted(result.lost, 'personal value')} on record as memorized, whose "
            "text is gone. It may be one of these. To see what to do",
            "status",
        )
    yield "Wrote the record, which holds no value."
    if any(answer.status is Status.MEMORIZED for answer in result.answers):
        yield "Keep the texts that hold the values until they are erased: erasing needs them."
    elif any(result.places.values()):
        yield "The files, their history and the data sets still hold the values."


def _values(result: "Forgotten", dry_run: bool) -> Iterator[str]:
    for answer in result.answers:
        outcome = "found" if dry_run and answer.status else answer.status or "not found"
        yield f"Line {answer.line} ({answer.kind}): {outcome}; {answer.where}"
        yield from listed([str(place) for place in result.places[answer.line]])
    if any(answer.status is None for answer in result.answers):
        yield (
            "A value that is not found is not tested. Check its spelling, and name all that the "
            "model was trained on, with --data for data sets."
        )
    yield from not_covered(0, result.skipped)
