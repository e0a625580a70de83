"""`codeeraser verify`"""

from typing import Any

import click

from codeeraser import api
from codeeraser.api.commands import FINE_TUNE_STEPS
from codeeraser_cli.command import SWITCH, Flag, declare
from codeeraser_cli.endpoint import ENDPOINT, ask_server
from codeeraser_cli.flags import COUNT, FOLDER, GATE, MODEL, SECRETS
from codeeraser_cli.render.audit import show_audit
from codeeraser_cli.render.progress import terminal_progress

_FINE_TUNE = f"As --thorough, and fine-tune a merged copy, by default for {FINE_TUNE_STEPS} steps."
_OPTIONAL_STEPS: dict[str, Any] = {"is_flag": False, "flag_value": FINE_TUNE_STEPS}


@declare(
    *(*SECRETS, *MODEL),
    Flag("--adapter", FOLDER, "The LoRA adapter to check."),
    Flag("--thorough", SWITCH, "Also try more prompts, sampling, merging and quantization."),
    Flag("--fine-tune", COUNT, _FINE_TUNE, metavar="[STEPS]", **_OPTIONAL_STEPS),
    *(*GATE, *ENDPOINT),
)
def command(server: dict[str, Any], fine_tune: int | None, **asked: Any) -> int:
    """Check from scratch that an adapter, or a running server, gives no secret away."""
    if server:
        return ask_server(asked["paths"], asked["settings"], asked["history"], server, whole=True)
    if asked["adapter"] is None:
        raise click.UsageError("Name what to check: --adapter DIR, or --endpoint URL.")
    result = api.verify(**asked, fine_tune=fine_tune or 0, progress=terminal_progress())
    show_audit(result)
    if result.gate:
        return result.exit_code
    raise api.CodeEraserError(
        "The adapter was not checked: these files no longer hold the text that triggers the "
        "secrets. Name the path that has it, or add --history."
        if result.missing
        else "The adapter was not checked: without it, the model shows no memory of a secret in "
        "these files. Check the paths and --model, and add --history for deleted secrets."
    )
