"""`codeeraser probe`"""

from pathlib import Path

import click

from codeeraser.config import load_settings
from codeeraser.extras import require_ml
from codeeraser_cli.endpoint_options import ask_endpoint, endpoint_options, names_endpoint
from codeeraser_cli.model_options import FOLDER, model_options, secrets_options
from codeeraser_cli.render.progress import terminal_progress


@click.command("probe")
@secrets_options()
@model_options()
@click.option("--adapter", type=FOLDER, help="Probe the model with this LoRA adapter on.")
@endpoint_options()
def command(
    paths: tuple[Path, ...], history: bool, form: str, adapter: Path | None, **flags: object
) -> int:
    """Show which of the secrets the model has memorized."""
    if names_endpoint(flags):
        flags["adapter"] = adapter
        return ask_endpoint(paths, flags, history=history, form=form, verifying=False)
    settings = load_settings(None, **flags)
    require_ml()
    from codeeraser.pipeline.probing import probe
    from codeeraser.pipeline.run import open_run
    from codeeraser_cli.render.outcome import show_probe

    with open_run(paths, settings, terminal_progress(), history=history) as run:
        outcome = probe(run, adapter)
    show_probe(outcome, form)
    if outcome.memorized:
        return 1
    return 2 if any(item.failed for item in outcome.skipped) else 0
