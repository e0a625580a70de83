"""The record that travels with an adapter: what it was made from, and what it passed."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from codeeraser import __version__
from codeeraser.errors import CodeEraserError
from codeeraser.ledger import now
from codeeraser.scan.split import Secret
from codeeraser.storage import write_atomically
from codeeraser.subject import Subject
from codeeraser.verdict import PROBE_VERSION, Recall, Verdict
from codeeraser.verify.gate import GateReport

FORMAT = 1
MANIFEST_FILE = "codeeraser-manifest.json"
ADVICE = (
    "Rotate every credential: erasing does not make a leaked one safe.",
    "Serve only the adapted model: the base weights still hold the secrets.",
    "Guard the adapter like the weights: its changes point to what was erased.",
)


def write_manifest(
    folder: Path,
    adapted: Subject,
    *,
    key_id: str,
    settings: Mapping[str, Any],
    losses: Sequence[float],
    thresholds: Recall,
    erased: Sequence[Secret],
    before: Mapping[str, Verdict],
    report: GateReport,
) -> None:
    manifest = {
        "format": FORMAT,
        "codeeraser": __version__,
        "probe_version": PROBE_VERSION,
        "created": now(),
        "base": adapted.to_json(),
        "adapter_sha256": adapted.adapter,
        "key_id": key_id,
        "settings": settings,
        "losses": [round(loss, 3) for loss in losses],
        "thresholds": thresholds.to_json(),
        "gate": report.to_json(),
        "secrets": [
            {
                "fingerprint": secret.fingerprint,
                "rule": secret.findings[0].rule,
                "places": [{"path": f.path, "line": f.start.line} for f in secret.findings],
                "before": before[secret.fingerprint].to_json()["probe"],
                "after": report.checks[secret.fingerprint].measures.to_json(),
                "decoys": [round(z, 1) for z in report.checks[secret.fingerprint].decoys[:64]],
            }
            for secret in erased
        ],
        "advice": ADVICE,
    }
    write_atomically(folder / MANIFEST_FILE, json.dumps(manifest, indent=1) + "\n")
    # In place of the empty model card that peft writes.
    card = f"A LoRA adapter that erases secrets. {MANIFEST_FILE} names its base and its checks.\n\n"
    write_atomically(folder / "README.md", card + "".join(f"- {line}\n" for line in ADVICE))


def require_same_base(folder: Path, base: Subject) -> None:
    """Refuse an adapter whose manifest names other weights. One without a manifest may pass."""
    path = folder / MANIFEST_FILE
    if not path.exists():
        return
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] > FORMAT:
            raise CodeEraserError(f"{path} was written by a newer codeeraser. Upgrade this one.")
        name, weights = manifest["base"]["name"], manifest["base"]["sha256"]
    except (OSError, ValueError, KeyError, TypeError):
        raise CodeEraserError(f"{path} is damaged. Restore it, or move it away.") from None
    if weights != base.weights:
        raise CodeEraserError(
            f"The adapter in {folder} was made for another base model ({name}, weights "
            f"{str(weights)[:12]}) than {base.name} (weights {base.weights[:12]}). Give --model "
            "that one, or run `codeeraser erase` for this one."
        )
