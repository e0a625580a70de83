"""Declaring a command and its flags, and handing it the settings that they give."""

from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import Any, Literal

import click

from codeeraser.api import CodeEraserError, load_settings
from codeeraser.api.commands import choices
from codeeraser_cli.hints import completed, given

SWITCH = None
# "settings" reach the command as one `Settings`, "tuning" and "server" each as a dictionary of
# those that were given, and "output" is read by whatever prints.
Group = Literal["settings", "tuning", "server", "output"]


class Flag(click.Option):
    """`kind` is a click type, the name of a text value, a tuple of choices, or SWITCH. Only
    --help-all shows a `rare` flag.
    """

    def __init__(
        self, names: str, kind: Any, text: str, group: Group | None = None, **how: Any
    ) -> None:
        self.group, how["hidden"] = group, how.pop("rare", False)
        if kind is SWITCH:
            how["is_flag"] = True
        elif isinstance(kind, str):
            how["metavar"] = kind
        else:
            how["type"] = click.Choice(kind) if isinstance(kind, tuple) else kind
        super().__init__(names.split(), help=text, **how)


def setting(name: str, kind: Any, text: str, **how: Any) -> Flag:
    """A flag for the setting of that name. If the setting has choices, they are its `kind`."""
    return Flag(name, choices(name[2:].replace("-", "_")) or kind, text, "settings", **how)


class Command(click.Command):
    def __init__(self, *arguments: Any, beside_code: bool = False, **how: Any) -> None:
        """With `beside_code`, --data does not take the place of the working directory."""
        super().__init__(*arguments, **how)
        self.beside_code = beside_code
        if any(isinstance(flag, Flag) and flag.hidden for flag in self.params):
            text, eager = "Show the rare flags too.", {"is_eager": True, "callback": _help_all}
            self.params.append(Flag("--help-all", SWITCH, text, "output", **eager))

    def invoke(self, ctx: click.Context) -> Any:
        assert self.callback
        try:
            return self.callback(**self._arguments(ctx))
        except CodeEraserError as error:
            error.hint = error.hint and completed(error.hint)
            raise

    def _arguments(self, context: click.Context) -> dict[str, Any]:
        own, stated = dict(context.params), given()
        for flag in (flag for flag in self.params if isinstance(flag, Flag) and flag.group):
            name, group = str(flag.name), own.setdefault(str(flag.group), {})
            if (value := own.pop(name)) or name in stated:
                group[name] = stated.get(name, value)
        own.pop("output", None)
        if data := stated.get("data"):
            own["paths"] = (*(own["paths"] or [Path()] * self.beside_code), *data)
        if "settings" in own:
            own["settings"] = context.obj = load_settings(None, **own["settings"])
        return own


def declare(*flags: click.Parameter, **how: Any) -> Callable[[Callable[..., Any]], click.Command]:
    return click.command(cls=Command, params=list(flags), **how)


def with_subcommands(default: click.Command, others: list[click.Command], text: str) -> click.Group:
    """Without one it runs `default`, whose flags may also stand before a subcommand."""

    @click.pass_context
    def run(context: click.Context, /, **_: object) -> Any:
        return None if context.invoked_subcommand else default.invoke(context)

    return click.Group(None, others, True, callback=run, params=default.params, help=text)


def spelled(name: str) -> str:
    return "a PATH" if name == "paths" else f"--{name.replace('_', '-')}"


def refuse_together(name: str, *others: str) -> None:
    if name in (stated := given()) and (clash := next((o for o in others if o in stated), None)):
        raise click.UsageError(f"{spelled(name)} does not go with {spelled(clash)}.")


def _help_all(context: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if wanted:
        command = copy(context.command)
        command.params = list(map(copy, command.params))
        for flag in command.params:
            vars(flag)["hidden"] = False
        click.echo(command.get_help(context))
        context.exit()
