"""The record that travels with an export, and the lines that serve it."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from codeeraser import __version__
from codeeraser.ledger import now
from codeeraser.release.serving import Steps, script
from codeeraser.storage import write_atomically

FORMAT = 1
RECORD_FILE = "codeeraser-export.json"
SERVING_FILE = "SERVING.txt"


def write_record(folder: Path, facts: Mapping[str, Any], steps: Sequence[Steps]) -> None:
    record = {"format": FORMAT, "codeeraser": __version__, "created": now(), **facts}
    write_atomically(folder / RECORD_FILE, json.dumps(record, indent=1) + "\n")
    write_atomically(folder / SERVING_FILE, "".join(f"{line}\n" for line in script(steps)))
