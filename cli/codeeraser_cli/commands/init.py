"""`codeeraser init`"""

import click

from codeeraser.config import SETTINGS_FILE, load_settings
from codeeraser.pipeline.initializing import HOOK, HOOK_FILE, has_hook, write_hook, write_settings
from codeeraser.pipeline.scanning import Scope
from codeeraser.printable import printable
from codeeraser.scan.entries import shown_path
from codeeraser_cli.commands.scan import write_baseline


@click.command("init")
def command() -> int:
    """Set up a repository: settings, a pre-commit hook, and a baseline of today's findings.

    No file that is already there is changed.
    """
    settings = load_settings()
    root = settings.root
    if write_settings(root):
        click.echo(f"Wrote {printable(shown_path(root / SETTINGS_FILE))}.")
    hook_file = printable(shown_path(root / HOOK_FILE))
    if write_hook(root):
        click.echo(f"Wrote {hook_file}. Turn it on with `pre-commit install`.")
    elif not has_hook(root):
        click.echo(f"Add this under `repos:` in {hook_file}:\n\n{HOOK}")
    if settings.baseline.exists():
        click.echo("Kept the baseline. `codeeraser scan --update-baseline` brings it up to date.")
        return 0
    return write_baseline([root], settings, Scope.FILES)
