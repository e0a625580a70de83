"""`codeeraser demo`"""

import shlex
from contextlib import chdir
from itertools import count
from pathlib import Path

import click

from codeeraser import api
from codeeraser.api.commands import printable, stage_demo
from codeeraser_cli.render.audit import show_audit
from codeeraser_cli.render.findings import scan_text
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
    """Plant fake secrets in a small model, then find and erase them. Takes a minute or two."""
    out = out or _first_free_folder()
    progress = terminal_progress()
    _heading("1. A small model learns part of a repository, fake secrets and all")
    settings = stage_demo(out, seed, progress)
    with chdir(settings.root):
        _heading("2. codeeraser scan: where are the secrets?")
        click.echo(
            "\n".join(scan_text(api.scan(settings=settings, details=True), list_skipped=False))
        )
        _heading("3. codeeraser probe: which of them does the model know?")
        show_audit(api.probe(settings=settings, progress=progress))
        _heading("4. codeeraser erase: unlearn those, and check the adapter")
        show_audit(result := api.erase(out="../adapter", settings=settings, progress=progress))
    if result.exit_code:
        return result.exit_code
    _heading("Try it yourself")
    click.echo(f"  cd {printable(shlex.quote(str(out / settings.root.name)))}")
    for arguments in (
        "probe --adapter ../adapter",
        "verify --adapter ../adapter",
        "refresh",
        "scan",
    ):
        click.echo(f"  codeeraser {arguments}")
    return 0


def _first_free_folder() -> Path:
    names = (Path(f"{_FOLDER}-{n}" if n > 1 else _FOLDER) for n in count(1))
    return next(name for name in names if not name.exists())


def _heading(text: str) -> None:
    click.echo(f"\n{text}\n{'=' * len(text)}")
