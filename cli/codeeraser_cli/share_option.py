"""The flag that writes verdicts for teammates, on the commands that change them."""

from collections.abc import Callable

import click

from codeeraser.config import Settings
from codeeraser.keys import load_key
from codeeraser.printable import printable
from codeeraser.sharing import export_verdicts
from codeeraser_cli.model_options import F


def share_option() -> Callable[[F], F]:
    return click.option("--share", is_flag=True, help="Write the verdicts file for teammates.")


def share_verdicts(settings: Settings) -> None:
    if export_verdicts(settings, load_key()):
        name = printable(str(settings.verdicts))
        click.echo(f"The verdicts in {name} have changed. Commit that file.", err=True)
