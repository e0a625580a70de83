"""What a report says, read from a manifest."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codeeraser.errors import CodeEraserError
from codeeraser.release.manifest import FORMAT, MANIFEST_FILE
from codeeraser.scan.records import Category
from codeeraser.verdict import Measures, Recall, Status

# For manifests from before a secret's category was recorded.
_PERSONAL_RULES = ("email", "public-ip")


@dataclass(frozen=True)
class Named:
    """A secret, as far as it may be shown. `number` is its place in the report."""

    number: int
    fingerprint: str
    rule: str
    credential: bool
    places: Sequence[str]


@dataclass(frozen=True)
class Erased:
    secret: Named
    before: Measures | None
    after: Measures
    decoys: Sequence[float]


@dataclass(frozen=True)
class NotErased:
    secret: Named
    status: str
    reason: str


@dataclass(frozen=True)
class Release:
    number: int
    partial: bool
    parent: int | None


@dataclass(frozen=True)
class Utility:
    tokens: int
    before: float
    after: float
    kl: float
    passed: bool

    @property
    def change(self) -> float:
        return self.after / self.before - 1


@dataclass(frozen=True)
class Contents:
    version: str
    created: str
    release: Release | None
    base: Mapping[str, Any]
    adapter: str
    key_id: str
    settings: Mapping[str, Any]
    losses: Sequence[float]
    thresholds: Recall
    gate: str
    passed: bool
    utility: Utility
    erased: Sequence[Erased]
    # Those that the adapter is not known to protect, and those that can no longer be checked.
    exposed: Sequence[NotErased]
    unverifiable: Sequence[NotErased]

    @property
    def partial(self) -> bool:
        return bool(self.exposed or (self.release and self.release.partial))

    @property
    def failed(self) -> bool:
        """A partial release accounts for the secrets that failed, but never for damage."""
        return not self.utility.passed or not (self.passed or self.exposed)

    @property
    def secrets(self) -> list[Named]:
        left = [item.secret for item in (*self.exposed, *self.unverifiable)]
        return left + [item.secret for item in self.erased]

    @property
    def credentials(self) -> list[Named]:
        return [secret for secret in self.secrets if secret.credential]


def read_contents(folder: Path) -> Contents:
    path = folder / MANIFEST_FILE
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] > FORMAT:
            raise CodeEraserError(f"{path} was written by a newer codeeraser. Upgrade this one.")
        return _contents(manifest)
    except OSError as error:
        raise CodeEraserError(
            f"Cannot read {path}: {error.strerror}. A report needs the folder of an adapter "
            "that `codeeraser erase` or `refresh` wrote."
        ) from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        raise CodeEraserError(f"{path} is damaged. Restore it, or erase again.") from None


def _contents(manifest: Mapping[str, Any]) -> Contents:
    gate, release, base = manifest["gate"], manifest.get("release"), manifest["base"]
    left = _not_erased(manifest.get("not_erased") or [])
    return Contents(
        version=str(manifest["codeeraser"]),
        created=str(manifest["created"]),
        release=_release(release) if release else None,
        base={**base, **{name: base[name] for name in ("name", "revision", "sha256", "quantize")}},
        adapter=str(manifest["adapter_sha256"]),
        key_id=str(manifest["key_id"]),
        settings=dict(manifest["settings"]),
        losses=[float(loss) for loss in manifest["losses"]],
        thresholds=Recall.from_json(manifest["thresholds"]),
        gate=str(gate["name"]),
        passed=gate["passed"] is True,
        utility=_utility(gate["utility"]),
        erased=_erased(manifest["secrets"], left),
        exposed=[item for item in left if item.status != Status.UNVERIFIABLE],
        unverifiable=[item for item in left if item.status == Status.UNVERIFIABLE],
    )


def _release(data: Mapping[str, Any]) -> Release:
    parent = None if data["parent"] is None else int(data["parent"])
    return Release(int(data["number"]), bool(data["partial"]), parent)


def _utility(data: Mapping[str, Any]) -> Utility:
    before, after = float(data["perplexity_before"]), float(data["perplexity_after"])
    if not before > 0:
        raise ValueError
    return Utility(int(data["tokens"]), before, after, float(data["kl"]), data["passed"] is True)


def _not_erased(rows: Sequence[Mapping[str, Any]]) -> list[NotErased]:
    ordered = sorted(rows, key=lambda row: row["status"] == Status.UNVERIFIABLE)
    return [
        NotErased(_named(number, row), str(row["status"]), str(row["reason"] or ""))
        for number, row in enumerate(ordered, 1)
    ]


def _erased(rows: Sequence[Mapping[str, Any]], left: Sequence[NotErased]) -> list[Erased]:
    """One that is on both lists is not erased."""
    excepted = {item.secret.fingerprint for item in left}
    return [
        Erased(
            _named(number, row),
            _measures(row["before"]) if row["before"] else None,
            _measures(row["after"]),
            [_finite(z) for z in row.get("decoys", ())],
        )
        for number, row in enumerate(
            (row for row in rows if row["fingerprint"] not in excepted), len(left) + 1
        )
    ]


def _named(number: int, row: Mapping[str, Any]) -> Named:
    personal = row["rule"] in _PERSONAL_RULES
    if "category" in row:
        personal = row["category"] == Category.PERSONAL.value
    places = dict.fromkeys(f"{place['path']}:{place['line']}" for place in row["places"])
    return Named(number, str(row["fingerprint"]), str(row["rule"]), not personal, list(places))


def _measures(data: Mapping[str, Any]) -> Measures:
    _finite(data["z"])
    return Measures.from_json(data)


def _finite(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError
    return number
