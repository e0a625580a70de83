"""`codeeraser verify`"""

from pathlib import Path

import click

from codeeraser.config import load_settings
from codeeraser.errors import CodeEraserError
from codeeraser.extras import require_ml
from codeeraser_cli.model_options import (
    FOLDER,
    gate_options,
    model_options,
    secrets_options,
)
from codeeraser_cli.render.progress import terminal_progress


@click.command("verify")
@secrets_options()
@model_options()
@click.option("--adapter", type=FOLDER, required=True, help="The LoRA adapter to check.")
@gate_options()
def command(
    paths: tuple[Path, ...], history: bool, form: str, adapter: Path, **flags: object
) -> int:
    """Check from scratch that an adapter erases every secret that the model has memorized."""
    settings = load_settings(None, **flags)
    require_ml()
    from codeeraser.pipeline.run import open_run
    from codeeraser.pipeline.verifying import verify
    from codeeraser_cli.render.outcome import show_gate, show_probe

    with open_run(paths, settings, terminal_progress(), history=history, with_code=True) as run:
        outcome = verify(run, adapter)
    if outcome.report is None:
        show_probe(outcome, form)
        raise CodeEraserError(
            "The adapter was not checked: without it, the model shows no memory of a secret "
            "in these files. Check the paths and --model, and add --history for deleted secrets."
        )
    show_gate(outcome, form)
    return 0 if outcome.succeeded else 1
