"""What an exported adapter has passed, and the record that travels with the export."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codeeraser import __version__
from codeeraser.errors import CodeEraserError
from codeeraser.ledger import now
from codeeraser.release.manifest import MANIFEST_FILE
from codeeraser.release.serving import Steps, script
from codeeraser.storage import write_atomically
from codeeraser.verdict import Status

FORMAT = 1
RECORD_FILE = "codeeraser-export.json"
SERVING_FILE = "SERVING.txt"


@dataclass(frozen=True)
class Passed:
    """A gate, as an adapter's manifest tells of it."""

    gate: str
    quantize: str
    key_id: str
    fingerprints: frozenset[str]
    # The secrets that a release leaves memorized or unprobed, or can no longer check.
    not_erased: frozenset[str]


def passed_gate(adapter: Path, digest: str) -> Passed | None:
    """None without a manifest, or if the files whose hash is `digest` are not those it names."""
    path = adapter / MANIFEST_FILE
    if not path.exists():
        return None
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["adapter_sha256"] != digest or manifest["gate"]["passed"] is not True:
            return None
        return Passed(
            str(manifest["gate"]["name"]),
            str(manifest["base"]["quantize"]),
            str(manifest["key_id"]),
            frozenset(secret["fingerprint"] for secret in manifest["secrets"]),
            frozenset(
                secret["fingerprint"]
                for secret in manifest.get("not_erased", ())
                if secret["status"] not in (Status.NOT_MEMORIZED, Status.INCONCLUSIVE)
            ),
        )
    except (OSError, ValueError, KeyError, TypeError):
        raise CodeEraserError(f"{path} is damaged. Restore it, or move it away.") from None


def write_record(folder: Path, facts: Mapping[str, Any], steps: Sequence[Steps]) -> None:
    record = {"format": FORMAT, "codeeraser": __version__, "created": now(), **facts}
    write_atomically(folder / RECORD_FILE, json.dumps(record, indent=1) + "\n")
    write_atomically(folder / SERVING_FILE, "".join(f"{line}\n" for line in script(steps)))
