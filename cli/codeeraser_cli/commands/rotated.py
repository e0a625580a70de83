"""`codeeraser rotated`"""

from datetime import date, datetime

import click

from codeeraser.api import Settings
from codeeraser.api.commands import rotation
from codeeraser_cli.command import SWITCH, Flag, declare, refuse_together
from codeeraser_cli.commands.releases import share_verdicts
from codeeraser_cli.flags import SHARE, STATE
from codeeraser_cli.render.lines import say
from codeeraser_cli.render.progress import terminal_progress


@declare(
    click.Argument(["secrets"], nargs=-1, required=True, metavar="SECRET..."),
    Flag("--on", click.DateTime(["%Y-%m-%d"]), "By default, today.", metavar="YYYY-MM-DD"),
    Flag("--undo", SWITCH, "Count it as live again."),
    *(STATE, SHARE),
)
def command(
    secrets: tuple[str, ...], on: datetime | None, undo: bool, settings: Settings, share: bool
) -> None:
    """Record that a credential no longer works.

    SECRET is PATH:LINE or a fingerprint, never the value.
    """
    refuse_together("undo", "on")
    day = on.date() if on else date.today()
    chosen = rotation.credentials_named(secrets, settings, terminal_progress())
    rotation.mark_rotated(chosen, settings, None if undo else day)
    for name, label in chosen.items():
        who = (
            f"{label.places[0]} [{label.rule}, {name[:8]}]" if label and label.places else name[:8]
        )
        say(f"{who} counts as live." if undo else f"{who} was rotated on {day}.")
    if share:
        share_verdicts(settings)
