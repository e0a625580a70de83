"""`codeeraser init`"""

from codeeraser.api import CodeEraserError, Settings, load_settings
from codeeraser.api.commands import Scope, init, key, shown_path
from codeeraser_cli.command import SWITCH, Flag, declare
from codeeraser_cli.commands.key import set_up
from codeeraser_cli.commands.scan import write_baseline
from codeeraser_cli.hints import suggest
from codeeraser_cli.render.lines import say, warn


@declare(Flag("--new-key", SWITCH, "Make a team key, even if you keep one already."))
def command(new_key: bool) -> int:
    """Set up a repository: settings, the team's key, a pre-commit hook and a baseline.

    No file that is already there is changed, but a state folder moves to the team's key.
    """
    root = (settings := load_settings()).root
    if init.write_settings(root):
        say(f"Wrote {shown_path(root / init.SETTINGS_FILE)}.")
    hook_file = shown_path(root / init.HOOK_FILE)
    if init.write_hook(root):
        say(f"Wrote {hook_file}. Turn it on with `pre-commit install`.")
    elif not init.has_hook(root):
        say(f"Add this under `repos:` in {hook_file}:", "", *init.HOOK.split("\n"))
    try:
        _set_up_key(settings, new=new_key)
    except CodeEraserError as error:
        # The hook needs no key.
        warn(f"warning: {error}")
    if settings.baseline.exists():
        say(suggest("Kept the baseline. To bring it up to date", "scan", "--update-baseline"))
        return 0
    return write_baseline([root], settings, Scope.FILES)


def _set_up_key(settings: Settings, *, new: bool) -> None:
    found = key.describe(settings)
    if found.team:
        if found.team != found.in_use:
            say(suggest("You lack the team's key. To see what to do", "key"))
    elif found.file and settings.verdicts.exists():
        say(suggest("The shared verdicts have a key already. Pipe it to this", "key", "add", "-"))
    else:
        key.require_movable(settings)
        set_up(settings, new=new)
