"""Making a suggested command run as it is printed, on the same model, state and secrets."""

from typing import Any

import click
from click.core import ParameterSource

from codeeraser.api import load_settings
from codeeraser.api.commands import Hint, releases

_OF_THE_MODEL = (
    *("model", "base_adapter", "reference", "quantize", "device", "dtype"),
    *("revision", "max_memory", "trust_remote_code", "allow_pickle", "state"),
)
_OF_THE_SECRETS = (
    *("history", "trained_at", "findings", "forget", "data", "field"),
    *("unseen", "gate", "retain", "paths"),
)


def given() -> dict[str, Any]:
    """What the user typed, before the subcommand or after it."""
    own = click.get_current_context()
    return {
        name: value
        for context in (own.parent or own, own)
        for name, value in context.params.items()
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE
    }


def suggest(text: str, *command: str) -> str:
    return str(completed(Hint(text, command)))


def completed(hint: Hint) -> Hint:
    """With the flags of the running command that the suggested one takes too."""
    context, stated, text = click.get_current_context(), given(), hint.text
    command = context.find_root().command
    for word in hint.command:
        if isinstance(command, click.Group):
            command = command.get_command(context, word) or command
    takes = {p.name: p for p in command.params if p.opts[0] not in hint.command}
    if "quantize" in takes and "quantize" not in context.params:
        stated = _on_record(stated) | stated
        if not (stated.get("model") or load_settings(None, state=stated.get("state")).model):
            text += ", adding --model and your model"
    # A hook names each changed file, which says nothing of where the model's secrets are.
    if context.info_name == "scan":
        stated.pop("paths", None)
    names = (name for name in _OF_THE_MODEL + _OF_THE_SECRETS if name in takes and stated.get(name))
    return Hint(text, (*hint.command, *(w for n in names for w in _words(takes[n], stated[n]))))


def _on_record(stated: dict[str, Any]) -> dict[str, str]:
    """How the model was last probed, where the settings do not say so already."""
    state = stated.get("state")
    usual = load_settings(None, state=state)
    found = releases.probed_with(load_settings(None, state=state, model=stated.get("model")))
    return {name: v for name, v in found.items() if v and v != str(getattr(usual, name))}


def _words(parameter: click.Parameter, value: Any) -> list[str]:
    if isinstance(parameter, click.Argument):
        return [f"./{path}" if str(path).startswith("-") else str(path) for path in value]
    if value is True:
        return parameter.opts[:1]
    values = value if parameter.multiple else [value]
    return [word for one in values for word in (parameter.opts[0], str(one))]
