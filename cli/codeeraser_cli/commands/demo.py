"""`codeeraser demo`"""

import shlex
from contextlib import chdir
from itertools import count
from pathlib import Path

import click

from codeeraser.extras import require_ml
from codeeraser.printable import printable
from codeeraser_cli.render.findings import report_text
from codeeraser_cli.render.progress import terminal_progress

_FOLDER = "codeeraser-demo"


@click.command("demo")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help=f"A new or empty folder for what it makes; by default, {_FOLDER}.",
)
@click.option("--seed", type=click.IntRange(0), help="For the same fake secrets at each run.")
def command(out: Path | None, seed: int | None) -> int:
    """Plant fake secrets in a small model, then find and erase them. Takes a few minutes."""
    require_ml()
    from codeeraser.demo.staging import stage_demo
    from codeeraser.pipeline.erasing import erase
    from codeeraser.pipeline.probing import probe
    from codeeraser.pipeline.reporting import report_on
    from codeeraser.pipeline.run import open_run
    from codeeraser.pipeline.scanning import Scope
    from codeeraser.unlearn.recipe import Recipe
    from codeeraser_cli.render.outcome import show_gate, show_probe

    out = out or _first_free_folder()
    progress = terminal_progress()
    _heading("1. A small model learns part of a repository, fake secrets and all")
    settings = stage_demo(out, seed, progress)
    with chdir(settings.root):
        _heading("2. codeeraser scan: where are the secrets?")
        report = report_on([], settings, Scope.FILES, progress)
        click.echo("\n".join(report_text(report, list_skipped=False)))
        _heading("3. codeeraser probe: which of them does the model know?")
        with open_run([], settings, progress, with_code=True) as run:
            show_probe(probe(run), "text")
            _heading("4. codeeraser erase: unlearn those, and check the adapter")
            outcome = erase(run, Path("../adapter"), Recipe())
    show_gate(outcome, "text")
    if not outcome.succeeded:
        return 1
    _heading("Try it yourself")
    click.echo(f"  cd {printable(shlex.quote(str(out / settings.root.name)))}")
    for arguments in ("scan", "probe", "probe --adapter ../adapter", "verify --adapter ../adapter"):
        click.echo(f"  codeeraser {arguments}")
    return 0


def _first_free_folder() -> Path:
    names = (Path(f"{_FOLDER}-{n}" if n > 1 else _FOLDER) for n in count(1))
    return next(name for name in names if not name.exists())


def _heading(text: str) -> None:
    click.echo(f"\n{text}\n{'=' * len(text)}")
