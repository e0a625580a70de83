"""`releases report`: a release's report, with its secrets as they stand today."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from codeeraser import results
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.core.storage import write_atomically
from codeeraser.core.verdict import Label
from codeeraser.jobs.plan import Plan
from codeeraser.jobs.releases import not_current, show_release
from codeeraser.jobs.status import plan_of_today
from codeeraser.report import report_html
from codeeraser.scan.files.git import repository_of
from codeeraser.state.clean_blobs import CleanBlobs
from codeeraser.state.discovered import read_discoveries
from codeeraser.state.manifest import ErasedSecret, Manifest, read_manifest
from codeeraser.state.records import Release
from codeeraser.state.releases import read_release
from codeeraser.state.store import ServedModel, Store, open_store


def write_current_report(
    settings: Settings, number: int | None, out: Path, progress: Progress
) -> int:
    """Returns the release's number. Its own report stays as it was made."""
    number = show_release(settings, number).number
    if out.resolve().is_relative_to(settings.state.resolve()):
        raise CodeEraserError("--out is in the state folder. Name a file elsewhere.")
    # A folder that the command merely runs in is not scanned. The sources are read anyway.
    is_project = settings.state.parent == settings.root or repository_of(settings.root)
    paths = [settings.root] if is_project else None
    write_atomically(out, current_report(settings, number, progress, paths=paths))
    return number


def current_report(
    settings: Settings,
    number: int,
    progress: Progress,
    clean: CleanBlobs | None = None,
    *,
    paths: Sequence[Path] | None,
) -> str:
    with open_store(settings) as store:
        release = read_release(settings.state, number, store.key)
        if (manifest := read_manifest(Path(release.erasure.folder))) is None:
            raise CodeEraserError(f"Release {number} has no manifest to make a report from.")
        served = _served_with(release, store, settings)
        plan, _ = plan_of_today(paths, settings, progress, store, served, clean)
        runs = read_discoveries(settings.state, store.key).runs
        manifest = replace(manifest, discovery=runs.get(manifest.base.sha256, manifest.discovery))
        note = not_current(number, store.current_number(release.erasure.model_id))
        return report_html(_as_of_today(manifest, plan), (), store.rotations, note)


def _served_with(release: Release, store: Store, settings: Settings) -> ServedModel:
    """The model that it was made for, as it is or would be served with it."""
    base = replace(release.erasure.model_id, adapter=None)
    served = store.served_as(dataclasses.replace(settings, model=base.name))
    if not any(probing.model_id.weights == base.weights for probing in served.probings):
        served = store.served(base, settings.gate)
    return dataclasses.replace(served, erasure=release.erasure, release=release)


def _as_of_today(manifest: Manifest, plan: Plan) -> Manifest:
    """A secret that today's scan does not come by, and that nothing follows, stays as it was."""
    known, gated = plan.labels.keys() | plan.given_up, {s.fingerprint: s for s in manifest.secrets}
    erased = [secret for secret in manifest.secrets if secret.fingerprint not in known]
    others = [secret for secret in manifest.not_erased if secret.fingerprint not in known]
    for name, label in plan.labels.items():
        standing = plan.standings[name]
        if standing.erasure and name in gated:
            erased.append(replace(gated[name], places=label.places))
        elif standing.erasure and (after := standing.verdict.measures):
            named = {field: getattr(label, field) for field in Label.__struct_fields__}
            erased.append(ErasedSecret(**named, fingerprint=name, before=None, after=after))
        else:
            others.append(results.Secret.of(name, label, standing.verdict))
    given_up = len(plan.given_up - plan.at_hand.keys())
    return replace(manifest, secrets=erased, not_erased=tuple(others), given_up=given_up)
