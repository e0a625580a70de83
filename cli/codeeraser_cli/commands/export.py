"""`codeeraser export`"""

from pathlib import Path
from typing import Any

import click

from codeeraser.config import Settings, load_settings
from codeeraser.errors import CodeEraserError
from codeeraser.extras import require_ml
from codeeraser.ledger import shelf
from codeeraser.release import store
from codeeraser.release.folder import require_vacant
from codeeraser.release.serving import require_servable
from codeeraser_cli.model_options import FILE, FOLDER, gate_options, model_options
from codeeraser_cli.render.progress import terminal_progress

_FOR_THE_GATE = ("forget", "gate", "retain", "seed", "unseen")
_OUT_OF_REACH = "Nothing was written, since a memorized secret could not be checked."
_FAILED = (
    "If `codeeraser verify` passes the adapter, rounding probably undid it in the merged weights: "
    "serve it as an adapter, or merge for a finer --quantize."
)


@click.command("export")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(path_type=Path))
@click.option(
    "--to",
    type=click.Choice(["peft", "gguf", "merged"]),
    required=True,
    help="An adapter for vLLM and TGI, one for llama.cpp, or a whole model for any server.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="A new or empty folder.",
)
@click.option("--adapter", type=FOLDER, help="By default, the current release.")
@model_options()
@click.option("--history", is_flag=True, help="Also take secrets from git's history.")
@click.option("--forget", type=FILE, help="Text that is in no repository, to check too.")
@gate_options()
def command(
    paths: tuple[Path, ...], to: str, out: Path, adapter: Path | None, history: bool, **flags: Any
) -> int:
    """Write an adapter in the form that a server takes, and show how to serve it.

    A merged model is written only if it passes the gate under --quantize, for the secrets in PATH.
    """
    if to != "merged" and (paths or history or any(flags[n] is not None for n in _FOR_THE_GATE)):
        raise click.UsageError("Paths and the gate's flags go only with --to merged.")
    settings = load_settings(None, **flags)
    require_servable(out, to)
    require_vacant(out)
    adapter = adapter or _current_release(settings)
    require_ml()
    if to == "merged":
        return _merge(paths, settings, adapter, out, history=history)
    from codeeraser.pipeline.exporting import export_adapter
    from codeeraser_cli.render.exported import show_exported

    show_exported(export_adapter(settings, adapter, out, to, terminal_progress()))
    return 0


def _merge(
    paths: tuple[Path, ...], settings: Settings, adapter: Path, out: Path, *, history: bool
) -> int:
    from codeeraser.pipeline.exporting import export_merged
    from codeeraser.pipeline.run import open_run
    from codeeraser_cli.render.exported import show_merged

    with open_run(paths, settings, terminal_progress(), history=history, with_code=True) as run:
        merged = export_merged(run, adapter, out)
    show_merged(merged)
    if merged.outcome.report is None:
        raise CodeEraserError(
            "Nothing was written, since a merged model could not be checked: the model shows no "
            "memory of a secret in these files. Check the paths and --model, and add --history."
        )
    if merged.outcome.succeeded:
        return 0
    click.echo(_OUT_OF_REACH if merged.outcome.report.passed else _FAILED, err=True)
    return 1


def _current_release(settings: Settings) -> Path:
    """Its own folder, which stays the same if another becomes current meanwhile."""
    if (number := shelf.current_number(settings.state)) is None:
        raise CodeEraserError(
            f"{settings.state} has no release. Name an adapter with --adapter, or run "
            "`codeeraser refresh`."
        )
    return Path(store.whole_release(settings.state, number).erasure.folder)
