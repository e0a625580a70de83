"""The record that travels with an adapter: what it was made from, and what it passed."""

from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from codeeraser.core.errors import CodeEraserError, Hint
from codeeraser.core.model_id import ModelId
from codeeraser.core.records import read_record, write_record
from codeeraser.core.storage import write_atomically
from codeeraser.core.verdict import Label, Measures, Metrics
from codeeraser.results import Discovery, Gate, Model, Record, Secret

MANIFEST_FILE = "codeeraser-manifest.json"


class ErasedSecret(Label, frozen=True, kw_only=True):
    fingerprint: str
    category: str = ""
    before: Measures | None
    after: Measures
    # The z of some fresh values, with the adapter on.
    decoys: tuple[float, ...] = ()


class ReleaseNote(Struct, frozen=True):
    number: int
    partial: bool
    parent: int | None


class Repository(Record, frozen=True):
    """Or a data set or folder that the settings expect."""

    # Its path in the project, or else its own name. A remote's address could hold a credential.
    name: str
    commit: str | None
    # The secrets are distinct values, in its history too.
    files: int | None = None
    secrets: int | None = None
    # The settings expect it, and nothing of it was read.
    missing: bool = False


class Coverage(Record, frozen=True):
    """What a scan read."""

    repositories: tuple[Repository, ...] = ()
    files: int = 0
    # From git's history, with the commit messages.
    versions: int = 0
    # How many paths were left out, by reason.
    skipped: dict[str, int] = field(default_factory=dict)
    # About how many bytes of text today's files have.
    size: int = 0


class ErrorRate(Struct, frozen=True):
    # The chance at each place that a value which the model never saw is called memorized.
    false_alarms: Annotated[float, Meta(gt=0)]
    places: int
    reference: str | None


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = 1
    codeeraser: str
    probe_version: int
    created: str
    release: ReleaseNote | None = None
    base: Model
    adapter_sha256: str | None
    key_id: str
    settings: dict[str, Any]
    losses: list[float]
    thresholds: Metrics
    gate: Gate
    secrets: list[ErasedSecret]
    not_erased: tuple[Secret, ...] = ()
    coverage: Coverage | None = None
    discovery: Discovery | None = None
    test: ErrorRate | None = None
    given_up: int = 0
    advice: tuple[str, ...]


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_record(folder / MANIFEST_FILE, manifest)
    # In place of the empty model card that peft writes.
    whole = manifest.settings.get("writes") == "model"
    what = "A model with secrets erased" if whole else "A LoRA adapter that erases secrets"
    card = f"{what}. {MANIFEST_FILE} names its base and its checks.\n\n"
    write_atomically(folder / "README.md", card + "".join(f"- {s}\n" for s in manifest.advice))


def read_manifest(folder: Path) -> Manifest | None:
    path = folder / MANIFEST_FILE
    return read_record(path, Manifest, f"{path} is damaged. Restore it, or move it away.")


def passed_manifest(folder: Path, digest: str) -> Manifest | None:
    """None unless it tells of a passed gate, for the very files whose hash is `digest`."""
    found = read_manifest(folder)
    return found if found and found.adapter_sha256 == digest and found.gate.passed else None


def require_same_base(folder: Path, base: ModelId) -> None:
    """Refuse an adapter whose manifest names other weights. One without a manifest may pass."""
    named = found.base if (found := read_manifest(folder)) else None
    # An adapter with `bare_sha256` has the team's own LoRA in it, and goes on those weights too.
    if named and base.weights not in (named.sha256, named.bare_sha256):
        raise CodeEraserError(
            f"The adapter in {folder} was made for another base model ({named.name}, weights "
            f"{named.sha256[:12]}) than {base.name} (weights {base.weights[:12]}). Give --model "
            "that one.",
            Hint("Or make an adapter for this one", ("refresh",)),
        )
