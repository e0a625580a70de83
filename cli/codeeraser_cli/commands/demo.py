"""`codeeraser demo`"""

import shlex
from contextlib import chdir
from itertools import count
from pathlib import Path

from codeeraser import api
from codeeraser.api.commands import stage_demo
from codeeraser_cli.command import Flag, declare
from codeeraser_cli.flags import NEW_FOLDER, NUMBER
from codeeraser_cli.render.audit import show_audit
from codeeraser_cli.render.findings import scan_text
from codeeraser_cli.render.lines import say, write
from codeeraser_cli.render.progress import terminal_progress

_FOLDER = "codeeraser-demo"
_TO_TRY = "probe --adapter ../adapter", "verify --adapter ../adapter", "refresh", "scan"


@declare(
    Flag("--out", NEW_FOLDER, f"A new or empty folder for what it makes. By default, {_FOLDER}."),
    Flag("--seed", NUMBER, "For the same fake secrets at each run."),
)
def command(out: Path | None, seed: int | None) -> int:
    """Plant fake secrets in a small model, then find and erase them. It takes a few minutes."""
    names = (Path(f"{_FOLDER}-{n}" if n > 1 else _FOLDER) for n in count(1))
    out, progress = out or next(name for name in names if not name.exists()), terminal_progress()
    _heading("1. Fine-tune a small model on part of a repository that has fake secrets")
    settings = stage_demo(out, seed, progress)
    with chdir(settings.root):
        _heading("2. codeeraser scan: where are the secrets?")
        write(scan_text(api.scan(settings=settings, details=True)))
        _heading("3. codeeraser probe: which of them does the model know?")
        show_audit(api.probe(settings=settings, progress=progress))
        _heading("4. codeeraser erase: unlearn those, and check the adapter")
        show_audit(result := api.erase(out="../adapter", settings=settings, progress=progress))
    if not result.exit_code:
        _heading("Try it yourself")
        say(f"  cd {shlex.quote(str(out / settings.root.name))}")
        say(*(f"  codeeraser {words}" for words in _TO_TRY))
    return result.exit_code


def _heading(text: str) -> None:
    say("", text, "=" * len(text))
