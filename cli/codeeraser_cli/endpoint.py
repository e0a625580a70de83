"""What `probe` and `verify` do when they are given a server in place of a model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from codeeraser.api import CodeEraserError, Settings
from codeeraser.api.commands import check_endpoint, scope_of
from codeeraser_cli.command import SWITCH, Flag, refuse_together, spelled
from codeeraser_cli.flags import GATE, MODEL, SECONDS, SERVED_MODEL
from codeeraser_cli.hints import given
from codeeraser_cli.render.lines import counted
from codeeraser_cli.render.progress import terminal_progress
from codeeraser_cli.render.served import show_served

_KEY = "Its API key goes in CODEERASER_ENDPOINT_KEY."
_AT_ONCE = "Requests at a time. By default 1, or 16 with --send-secrets."
# None is a setting: a scanned repository must not choose where its text is sent.
ENDPOINT = (
    Flag("--endpoint", "URL", f"Ask this OpenAI-compatible server instead. {_KEY}", "server"),
    SERVED_MODEL,
    Flag("--send-secrets", SWITCH, "Have it score the secrets: the full test.", "server"),
    Flag("--tokenizer", "NAME", "That of its model: a folder or a hub name.", "server"),
    Flag("--timeout", SECONDS, "Seconds for each answer. By default, 120.", "server"),
    Flag("--concurrency", click.IntRange(1, 256), _AT_ONCE, "server", rare=True),
)
_FOR_LIKELIHOODS = {"reference", "unseen"}
_FOR_WEIGHTS = {str(flag.name) for flag in (*MODEL, *GATE)} - {"state", *_FOR_LIKELIHOODS}
_USE_WEIGHTS = "or probe the served weights with --model."


def ask_server(
    paths: tuple[Path, ...], settings: Settings, history: bool, server: dict[str, Any], whole: bool
) -> int:
    """With `whole`, it is no pass unless every secret on record was tested."""
    stated, sends = given(), "send_secrets" in server
    if "endpoint" not in server:
        raise click.UsageError(f"{spelled(next(iter(server)))} needs --endpoint.")
    for name in (*_FOR_WEIGHTS, "adapter", "findings", "thorough", "fine_tune"):
        refuse_together(name, "endpoint")
    if sends and "tokenizer" not in server:
        raise click.UsageError("--send-secrets needs --tokenizer: that of the served model.")
    if not sends and (names := _FOR_LIKELIHOODS & stated.keys()):
        raise click.UsageError(f"With --endpoint, {spelled(min(names))} needs --send-secrets.")
    # Here the reference is another of the server's models.
    server |= {"address": server.pop("endpoint"), "reference": stated.get("reference")}
    settings, scope = replace(settings, reference=None), scope_of(history)
    result = check_endpoint(paths, settings, terminal_progress(), scope, whole, **server)
    show_served(result, sends_secrets=sends)
    if result.exit_code != 2:
        return result.exit_code
    if sends and result.endpoint.test == "greedy":
        raise CodeEraserError(
            "The server gives no log-probabilities for a prompt's tokens, so no secret was sent "
            "and only the weaker check ran. Check --tokenizer and ask vLLM or llama-server "
            f"directly, {_USE_WEIGHTS}"
        )
    if untested := result.endpoint.missed + result.endpoint.memorized_elsewhere * whole:
        raise CodeEraserError(
            f"{counted(untested, 'secret')} could not be tested, so this is no pass. Fix the "
            f"cause given above, {_USE_WEIGHTS}"
        )
    if result.discovery:
        return result.exit_code
    raise CodeEraserError(
        "The server was not checked: these files hold no secret to ask it for. Check the paths, "
        "and add --history for deleted secrets."
    )
