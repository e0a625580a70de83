"""Results kept as they come, so that a benchmark of hours can be stopped and started."""

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from codeeraser.core.storage import write_atomically


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "codeeraser"


def stored(path: Path, compute: Callable[[], Any]) -> Any:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, json.dumps(compute(), indent=1) + "\n")
    return json.loads(path.read_text())


def stored_folder(folder: Path, fill: Callable[[Path], object]) -> Path:
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        fill(draft := Path(tempfile.mkdtemp(dir=folder.parent)))
        draft.rename(folder)
    return folder
