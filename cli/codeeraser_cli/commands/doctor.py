"""`codeeraser doctor`"""

import click

from codeeraser.api import Settings
from codeeraser.api.commands import doctor
from codeeraser_cli.command import Flag, declare
from codeeraser_cli.flags import MODEL, SERVED_MODEL
from codeeraser_cli.render.lines import say
from codeeraser_cli.render.progress import terminal_progress


@declare(*MODEL, Flag("--endpoint", "URL", "Also try this server, on ordinary code."), SERVED_MODEL)
def command(settings: Settings, endpoint: str | None, server: dict[str, str]) -> int:
    """Check this machine, and estimate the memory and time that a model needs."""
    if server and endpoint is None:
        raise click.UsageError("--served-model needs --endpoint.")
    problems, topic = False, ""
    for line in doctor(settings, terminal_progress(), endpoint, server.get("served_model")):
        label, topic = "" if line.topic == topic else line.topic, line.topic
        say(f"{label:<12}{'PROBLEM: ' * line.problem}{line.text}")
        problems |= line.problem
    return 2 if problems else 0
