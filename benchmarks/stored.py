"""Results kept as they come, so that a benchmark of hours can be stopped and started."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from codeeraser.storage import write_atomically


def stored(path: Path, compute: Callable[[], Any]) -> Any:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, json.dumps(compute(), indent=1) + "\n")
    return json.loads(path.read_text())
