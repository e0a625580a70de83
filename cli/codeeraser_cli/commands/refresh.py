"""`codeeraser refresh`"""

from pathlib import Path
from typing import Any

from codeeraser import api
from codeeraser_cli import flags
from codeeraser_cli.command import SWITCH, Flag, declare, refuse_together
from codeeraser_cli.commands.releases import share_verdicts
from codeeraser_cli.render.progress import terminal_progress
from codeeraser_cli.render.refresh import show_refresh


@declare(
    *(flags.PATHS, *flags.DATA, flags.FINDINGS, flags.FORGET, flags.FORMAT, flags.DETAILS),
    Flag("--dry-run", SWITCH, "Count the work and estimate its time."),
    Flag("--time-budget", flags.duration, "Such as 45m or 2h. Credentials come first."),
    *(flags.DISCOVER, flags.PARTIAL),
    Flag("--give-up", "FINGERPRINT", "Stop looking for a secret that is gone.", multiple=True),
    Flag("--deploy", "COMMAND", "Has your server load $CODEERASER_EXPORT.", "server"),
    Flag("--to", flags.EXPORTS, "What to deploy. By default, merged.", "server"),
    Flag("--deploy-timeout", flags.duration, "For the command, and the server.", "server"),
    Flag("--endpoint", "URL", "The server to check at the end.", "server"),
    *(flags.SERVED_MODEL, flags.TRAINED_AT, flags.SHARE),
    *(*flags.MODEL, *flags.SELECTION, *flags.GATE, *flags.TRAINING),
    beside_code=True,
)
def command(settings: api.Settings, share: bool, server: dict[str, Any], **asked: Any) -> int:
    """The nightly job: erase what is new in the files and their history, and release it."""
    refuse_together("discover", "dry_run")
    result = api.refresh(**asked, **server, settings=settings, progress=terminal_progress())
    show_refresh(result, asked["time_budget"], settings.data or asked["paths"] or [Path()])
    if share and not result.dry_run:
        share_verdicts(settings)
    return result.exit_code
