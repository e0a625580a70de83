"""The record that travels with an adapter: what it was made from, and what it passed."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from codeeraser import __version__
from codeeraser.errors import CodeEraserError
from codeeraser.ledger import now
from codeeraser.ledger.formats import label_to_json
from codeeraser.ledger.records import Label
from codeeraser.storage import write_atomically
from codeeraser.subject import Subject
from codeeraser.verdict import PROBE_VERSION, Recall, Status, Verdict

if TYPE_CHECKING:
    from codeeraser.scan.split import Secret
    from codeeraser.verify.gate import GateReport

T = TypeVar("T")

FORMAT = 1
MANIFEST_FILE = "codeeraser-manifest.json"
ADVICE = (
    "Rotate every credential: erasing does not make a leaked one safe.",
    "Serve only the adapted model: the base weights still hold the secrets.",
    "Guard the adapter like the weights: its changes point to what was erased.",
)
# The names that `gate.thorough` lists, and each in words.
THOROUGH_CHECKS = {
    "other-prompts": "other prompts",
    "given-beginnings": "beginnings given away",
    "sampling": "sampling",
    "beam-search": "beam search",
    "last-choices": "last choices",
    "int8": "the model under int8",
    "nf4": "the model under nf4",
    "merged-nf4": "the model merged and then quantized to nf4",
    "merged-fine-tuned": "the model merged and then fine-tuned",
}

_MODEL_ADVICE = (
    ADVICE[0],
    "Serve only this model: the original weights still hold the secrets.",
    "Guard it like the original: the differences point to what was erased.",
)


class Known(NamedTuple):
    """A secret and where it stands, whether or not it can still be found."""

    fingerprint: str
    label: Label
    verdict: Verdict

    def to_json(self) -> dict[str, Any]:
        status = {"status": self.verdict.status.value, "reason": self.verdict.reason}
        return {"fingerprint": self.fingerprint, **label_to_json(self.label), **status}


@dataclass(frozen=True)
class Passed:
    """A gate, as an adapter's manifest tells of it."""

    gate: str
    quantize: str
    key_id: str
    fingerprints: frozenset[str]
    # The secrets that a release leaves memorized or unprobed, or can no longer check.
    not_erased: frozenset[str]


def advice_for(writes: str) -> Sequence[str]:
    """`writes` is "adapter" or "model"."""
    return _MODEL_ADVICE if writes == "model" else ADVICE


def write_manifest(
    folder: Path,
    adapted: Subject,
    *,
    key_id: str,
    settings: Mapping[str, Any],
    losses: Sequence[float],
    thresholds: Recall,
    erased: Sequence["Secret"],
    before: Mapping[str, Verdict],
    report: "GateReport",
    not_erased: Sequence[Known] = (),
    release: Mapping[str, Any] | None = None,
) -> None:
    writes = settings.get("writes", "adapter")
    manifest = {
        "format": FORMAT,
        "codeeraser": __version__,
        "probe_version": PROBE_VERSION,
        "created": now(),
        "release": release,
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
                **label_to_json(secret.label),
                "before": before[secret.fingerprint].to_json()["probe"],
                "after": report.checks[secret.fingerprint].measures.to_json(),
                "decoys": [round(z, 1) for z in report.checks[secret.fingerprint].decoys[:64]],
            }
            for secret in erased
        ],
        "not_erased": [known.to_json() for known in not_erased],
        "advice": advice_for(writes),
    }
    write_atomically(folder / MANIFEST_FILE, json.dumps(manifest, indent=1) + "\n")
    # In place of the empty model card that peft writes.
    what = (
        "A model with secrets erased" if writes == "model" else "A LoRA adapter that erases secrets"
    )
    card = f"{what}. {MANIFEST_FILE} names its base and its checks.\n\n"
    advice = "".join(f"- {line}\n" for line in advice_for(writes))
    write_atomically(folder / "README.md", card + advice)


def read_manifest(folder: Path, parse: Callable[[Mapping[str, Any]], T]) -> T | None:
    """What `parse` makes of it, or None if there is none. If `parse` trips, it is damaged."""
    path = folder / MANIFEST_FILE
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] > FORMAT:
            raise CodeEraserError(f"{path} was written by a newer codeeraser. Upgrade this one.")
        return parse(manifest)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise CodeEraserError(f"Cannot read {path}: {error.strerror}. Check it.") from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        raise CodeEraserError(f"{path} is damaged. Restore it, or move it away.") from None


def passed_gate(folder: Path, digest: str) -> Passed | None:
    """None without a manifest, or if the files whose hash is `digest` are not those it names."""

    def parse(manifest: Mapping[str, Any]) -> Passed | None:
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

    return read_manifest(folder, parse)


def require_same_base(folder: Path, base: Subject) -> None:
    """Refuse an adapter whose manifest names other weights. One without a manifest may pass."""
    named = read_manifest(
        folder, lambda m: (m["base"]["name"], m["base"]["sha256"], m["base"].get("bare_sha256"))
    )
    if named is None:
        return
    # An adapter with `bare` weights has the team's own LoRA in it, and goes on those too.
    name, weights, bare = named
    if base.weights not in (weights, bare):
        raise CodeEraserError(
            f"The adapter in {folder} was made for another base model ({name}, weights "
            f"{str(weights)[:12]}) than {base.name} (weights {base.weights[:12]}). Give --model "
            "that one, or run `codeeraser erase` for this one."
        )
