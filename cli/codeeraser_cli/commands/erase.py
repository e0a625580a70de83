"""`codeeraser erase`"""

from pathlib import Path
from typing import Any

import click

from codeeraser.config import CHOICES, load_settings
from codeeraser.extras import require_ml
from codeeraser.release.folder import require_vacant
from codeeraser_cli.model_options import gate_options, model_options, secrets_options
from codeeraser_cli.render.progress import terminal_progress

_TUNING = ("learning_rate", "gamma", "alpha", "lambda_")
_WEIGHT = click.FloatRange(0)


@click.command("erase")
@secrets_options()
@model_options()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="A new or empty folder for the adapter.",
)
@click.option("--method", type=click.Choice(CHOICES["method"]), help="By default, matched.")
@gate_options()
@click.option("--max-steps", type=click.IntRange(1), help="Give up after this many steps.")
@click.option("--learning-rate", type=click.FloatRange(0, min_open=True), help="Rarely needed.")
@click.option("--gamma", type=_WEIGHT, help="codeeraser: weight of the context, 0.1.")
@click.option("--alpha", type=_WEIGHT, help="codeeraser: weight of KL on retain code, 1.")
@click.option("--lambda", "lambda_", type=_WEIGHT, help="codeeraser: weight of both KL terms, 0.1.")
def command(
    paths: tuple[Path, ...],
    history: bool,
    form: str,
    out: Path,
    max_steps: int | None,
    **flags: Any,
) -> int:
    """Unlearn the memorized secrets into a LoRA adapter, which is written if it passes the gate."""
    tuning = {name: value for name in _TUNING if (value := flags.pop(name)) is not None}
    settings = load_settings(None, **flags)
    require_vacant(out)
    require_ml()
    from codeeraser.pipeline.erasing import erase
    from codeeraser.pipeline.run import open_run
    from codeeraser.unlearn.methods import make_method
    from codeeraser_cli.render.outcome import show_gate, show_probe

    method = make_method(settings.method, tuning)
    with open_run(paths, settings, terminal_progress(), history=history, with_code=True) as run:
        outcome = erase(run, out, method, max_steps=max_steps)
    if outcome.report:
        show_gate(outcome, form)
    else:
        show_probe(outcome, form)
        what = "can be erased from these files" if outcome.memorized else "is memorized"
        click.echo(f"Nothing {what}, so nothing was trained or written.", err=True)
    return 0 if outcome.succeeded else 1
