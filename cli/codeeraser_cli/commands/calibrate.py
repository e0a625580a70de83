"""`codeeraser calibrate`"""

from codeeraser.api import Settings
from codeeraser.api.commands import calibrate
from codeeraser_cli.command import declare
from codeeraser_cli.flags import MODEL
from codeeraser_cli.render.lines import say
from codeeraser_cli.render.progress import terminal_progress


@declare(*MODEL)
def command(settings: Settings) -> None:
    """Measure how much unseen code the model guesses. It runs by itself when it is needed."""
    thresholds = calibrate(settings, terminal_progress())
    say(f"Thresholds for {settings.model_name}, from code that it never saw:")
    say(f"  MA     {thresholds.ma:6.1%}  of tokens are its top choice")
    for n, value in thresholds.el.items():
        say(f"  EL_{n:<3} {value:6.1%}  of the runs of {n} tokens that it types are right")
