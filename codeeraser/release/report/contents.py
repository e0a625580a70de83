"""What a report says, read from a manifest."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from codeeraser.errors import CodeEraserError
from codeeraser.release.manifest import MANIFEST_FILE, THOROUGH_CHECKS, read_manifest
from codeeraser.scan.records import Category
from codeeraser.verdict import Measures, Recall, Status

# For manifests from before a secret's category was recorded.
_PERSONAL_RULES = ("email", "public-ip")
# Any other status leaves a secret exposed.
_NOT_EXPOSED = (Status.UNVERIFIABLE, Status.INCONCLUSIVE, Status.NOT_MEMORIZED)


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
    # What the thorough checks tried, if they ran.
    thorough: Sequence[str]
    passed: bool
    utility: Utility
    erased: Sequence[Erased]
    # Those that the adapter is not known to protect, and those that can no longer be checked.
    exposed: Sequence[NotErased]
    unverifiable: Sequence[NotErased]
    # Those that were not trained on, since the probe did not show them to be memorized.
    inconclusive: Sequence[NotErased]
    not_memorized: Sequence[NotErased]

    @property
    def partial(self) -> bool:
        return bool(self.exposed or (self.release and self.release.partial))

    @property
    def failed(self) -> bool:
        """A partial release accounts for the secrets that failed, but never for damage."""
        return not self.utility.passed or not (self.passed or self.exposed)

    @property
    def secrets(self) -> list[Named]:
        """Those that were to be erased."""
        left = [item.secret for item in (*self.exposed, *self.unverifiable)]
        return left + [item.secret for item in self.erased]

    @property
    def credentials(self) -> list[Named]:
        others = [item.secret for item in (*self.inconclusive, *self.not_memorized)]
        return [secret for secret in self.secrets + others if secret.credential]


def read_contents(folder: Path) -> Contents:
    path, contents = folder / MANIFEST_FILE, read_manifest(folder, _contents)
    if contents is None:
        raise CodeEraserError(
            f"Cannot read {path}: there is no such file. A report needs the folder of an adapter "
            "that `codeeraser erase` or `refresh` wrote."
        )
    if contents.settings.get("writes") == "model":
        raise CodeEraserError(
            f"{folder} holds a whole model, and reports are on adapters. Read {path} instead."
        )
    return contents


def _contents(manifest: Mapping[str, Any]) -> Contents:
    gate, release, base = manifest["gate"], manifest.get("release"), manifest["base"]
    erased, left = _secrets(manifest["secrets"], manifest.get("not_erased") or [])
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
        thorough=[THOROUGH_CHECKS.get(name, name) for name in map(str, gate.get("thorough", ()))],
        passed=gate["passed"] is True,
        utility=_utility(gate["utility"]),
        erased=erased,
        exposed=[item for item in left if item.status not in _NOT_EXPOSED],
        unverifiable=[item for item in left if item.status == Status.UNVERIFIABLE],
        inconclusive=[item for item in left if item.status == Status.INCONCLUSIVE],
        not_memorized=[item for item in left if item.status == Status.NOT_MEMORIZED],
    )


def _release(data: Mapping[str, Any]) -> Release:
    parent = None if data["parent"] is None else int(data["parent"])
    return Release(int(data["number"]), bool(data["partial"]), parent)


def _utility(data: Mapping[str, Any]) -> Utility:
    before, after = float(data["perplexity_before"]), float(data["perplexity_after"])
    if not before > 0:
        raise ValueError
    return Utility(int(data["tokens"]), before, after, float(data["kl"]), data["passed"] is True)


def _secrets(
    passed: Sequence[Mapping[str, Any]], others: Sequence[Mapping[str, Any]]
) -> tuple[list[Erased], list[NotErased]]:
    """Numbered in the order of the report's tables. One that is on both lists is not erased."""
    numbers, excepted = count(1), {row["fingerprint"] for row in others}

    def left(*statuses: str) -> list[NotErased]:
        return [
            NotErased(_named(next(numbers), row), str(row["status"]), str(row["reason"] or ""))
            for row in others
            if row["status"] in statuses
        ]

    exposed = left(*{row["status"] for row in others}.difference(_NOT_EXPOSED))
    unverifiable = left(Status.UNVERIFIABLE)
    erased = [_erased(next(numbers), row) for row in passed if row["fingerprint"] not in excepted]
    return erased, exposed + unverifiable + left(Status.INCONCLUSIVE) + left(Status.NOT_MEMORIZED)


def _erased(number: int, row: Mapping[str, Any]) -> Erased:
    return Erased(
        _named(number, row),
        _measures(row["before"]) if row["before"] else None,
        _measures(row["after"]),
        [_finite(z) for z in row.get("decoys", ())],
    )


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
