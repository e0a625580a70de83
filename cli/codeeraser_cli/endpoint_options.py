"""What `probe` and `verify` do when they are given a server in place of a model."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from codeeraser.config import load_settings
from codeeraser.errors import CodeEraserError
from codeeraser_cli.model_options import F, together
from codeeraser_cli.render.findings import counted
from codeeraser_cli.render.progress import terminal_progress

_PACKAGES = ("httpx", "zxcvbn", "ahocorasick_rs")
_SETTINGS = ("state", "forget")
_TIMEOUT = 120.0


def endpoint_options() -> Callable[[F], F]:
    """None is a setting: a scanned repository must not choose where its text is sent."""
    return together(
        click.option(
            "--endpoint",
            metavar="URL",
            help="Ask this OpenAI-compatible completions server, and load no model. "
            "An API key goes in CODEERASER_ENDPOINT_KEY.",
        ),
        click.option("--served-model", metavar="NAME", help="Which of its models, if several."),
        click.option(
            "--timeout",
            type=click.FloatRange(0, 86400, min_open=True),
            metavar="SECONDS",
            help=f"For each of its answers. By default, {_TIMEOUT:g}.",
        ),
    )


def names_endpoint(flags: dict[str, Any]) -> bool:
    """If not, the endpoint's flags are taken out of `flags`."""
    if flags["endpoint"] is not None:
        return True
    for name in ("endpoint", "served_model", "timeout"):
        if flags.pop(name) is not None:
            raise click.UsageError(f"{_flag(name)} needs --endpoint.")
    return False


def ask_endpoint(
    paths: Sequence[Path], flags: dict[str, Any], *, history: bool, form: str, verifying: bool
) -> int:
    address, model, timeout = (flags.pop(name) for name in ("endpoint", "served_model", "timeout"))
    for name, value in flags.items():
        if value is not None and name not in _SETTINGS:
            raise click.UsageError(
                f"{_flag(name)} does not go with --endpoint, which asks the server as it runs. "
                "Choose among its models with --served-model."
            )
    settings = load_settings(None, **flags)
    if missing := [name for name in _PACKAGES if find_spec(name) is None]:
        raise CodeEraserError(f"--endpoint needs more packages: pip install {' '.join(missing)}")
    from codeeraser.pipeline.endpoint import Endpoint, check_endpoint
    from codeeraser_cli.render.served import show_served

    endpoint = Endpoint(address, model, timeout or _TIMEOUT)
    served = check_endpoint(paths, settings, endpoint, terminal_progress(), history=history)
    show_served(served, form)
    if served.reproduced:
        return 1
    if served.missed:
        raise CodeEraserError(
            f"{counted(served.missed, 'secret')} could not be tested, so this is no pass. Mend "
            "the cause given above, or give `codeeraser probe` the served weights as --model."
        )
    if verifying and not served.tested:
        raise CodeEraserError(
            "The server was not checked: these files hold no secret to ask it for. Check the "
            "paths, and add --history for deleted secrets."
        )
    return 0


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
