"""`codeeraser key`"""

import os
from pathlib import Path

import click

from codeeraser.api import CodeEraserError, Settings
from codeeraser.api.commands import key
from codeeraser_cli.command import Flag, declare, with_subcommands
from codeeraser_cli.flags import PATHS, STATE
from codeeraser_cli.hints import suggest
from codeeraser_cli.private_input import read_private
from codeeraser_cli.render.lines import counted, say
from codeeraser_cli.render.progress import terminal_progress

_FILE, _VARIABLE = key.KEY_ID_FILE, key.KEY_VARIABLE


def _describe(settings: Settings) -> None:
    found = key.describe(settings)
    say(f"In use:     {found.in_use}, from {found.file or _VARIABLE}")
    say(f"The team's: {found.team or 'none is named'}")
    say(f"The state:  {found.state or 'nothing is on record'}")
    if found.to_move:
        say(suggest("Bring the state under the key in use", "key", "move"))
    elif found.team and found.team != found.in_use and found.file:
        text = f"Get the team's key from its password manager. Put it in {_VARIABLE}, or pipe it to"
        say(suggest(f"{text} this", "key", "add", "-"))
    elif found.state not in (None, found.in_use):
        text = f"Put the state's key in {_VARIABLE}. Or, to move the state, pipe that key to this"
        say(suggest(text, "key", "move", "--old-key", "-"))
    elif found.team and found.team != found.in_use:
        say(f"{_VARIABLE} holds another key than {_FILE} names. Correct one of them.")
    elif not found.team:
        say(suggest("Set up the team's key", "init"))


@declare(STATE)
def new(settings: Settings) -> None:
    """Make a new key for the team, and move the state to it."""
    if _VARIABLE in os.environ:
        raise CodeEraserError(
            f"{_VARIABLE} is set, and would hide a new key. Put the new key in it, and give the "
            "present one to the move with --old-key."
        )
    key.require_movable(settings)
    set_up(settings, new=True)


@declare(click.Argument(["file"]), STATE)
def add(file: str, settings: Settings) -> None:
    """Keep the team's key on this machine. FILE holds it; - is standard input."""
    key.add(read_private(file, "the key"), settings)
    _describe(settings)


@declare(PATHS, Flag("--old-key", "FILE", "If this machine lacks it; - to pipe it."), STATE)
def move(paths: tuple[Path, ...], old_key: str | None, settings: Settings) -> None:
    """Move the state and the shared verdicts to the key in use. Add other repositories as PATH."""
    _move(paths, settings, None if old_key is None else read_private(old_key, "the old key"))


command = with_subcommands(
    declare(STATE)(_describe), [new, add, move], "Show, share or change the fingerprints' key."
)


def set_up(settings: Settings, *, new: bool) -> None:
    is_reused = key.name_team_key(settings, new=new)
    found = key.describe(settings)
    say(f"The team's key has the id {found.in_use}. Commit {_FILE}, which names it.")
    if is_reused:
        say("You keep it already. For another team's repository, `key new` makes a new one.")
    elif found.file:
        say(
            f"The key is in {found.file}, and nowhere else. Copy it to the team's password "
            f"manager, and to the nightly job's secrets as {_VARIABLE}. Keep it out of git."
        )
    if found.to_move:
        _move((), settings, None)


def _move(paths: tuple[Path, ...], settings: Settings, old_key: bytes | None) -> None:
    if (moved := key.move(paths, settings, old_key, terminal_progress())) is None:
        say("Nothing is on record under another key.")
        return
    say(f"Moved {settings.state} to the key {moved.key_id}, with all that is on record.")
    if moved.carried:
        secrets = counted(moved.carried, "memorized secret")
        say(f"That includes {secrets} whose value the scan did not find.")
    for path in filter(Path.exists, (settings.root / _FILE, settings.verdicts)):
        say(f"Commit {path.name} if it has changed.")
