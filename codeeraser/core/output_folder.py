"""An output folder that is filled whole or not at all, and never over anything."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.storage import let_group_read, writing

_DRAFT = ".codeeraser-draft-"


def require_vacant(out: Path) -> None:
    """Fail now, rather than after the training, if `out` is taken or cannot be written."""
    with drafting(out):
        pass


@contextmanager
def drafting(out: Path) -> Iterator[Path]:
    """A private folder on `out`'s file system, which is gone afterwards."""
    _require_empty(out)
    with writing(out):
        nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
        holder = Path(tempfile.mkdtemp(prefix=_DRAFT, dir=nearest))
    try:
        (holder / "draft").mkdir()
        yield holder / "draft"
    finally:
        shutil.rmtree(holder, ignore_errors=True)


def publish(draft: Path, out: Path, last: str) -> None:
    """Move `draft` to `out`. Without the file named `last`, nothing takes it for an adapter."""
    try:
        _require_empty(out)
    except CodeEraserError:
        kept = draft.replace(tempfile.mkdtemp(prefix="codeeraser-", dir=draft.parent.parent))
        raise CodeEraserError(
            f"Something else wrote into {out} meanwhile, so the result is in {kept} instead."
        ) from None
    with writing(out):
        let_group_read(draft)
        if out.exists():
            # It may be a mount point or a link, so it is filled rather than replaced.
            for file in sorted(draft.iterdir(), key=lambda file: file.name == last):
                file.rename(out / file.name)
        else:
            out.parent.mkdir(parents=True, exist_ok=True)
            draft.rename(out)


def _require_empty(out: Path) -> None:
    with writing(out):
        names = [entry.name for entry in out.iterdir()] if os.path.lexists(out) else []
    if any(not name.startswith(_DRAFT) for name in names):
        raise CodeEraserError(f"{out} is not empty, and nothing is overwritten. Name a new folder.")
