"""Releases, listed and shown."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from codeeraser.ledger.records import Release
from codeeraser.ledger.shelf import REPORT_FILE
from codeeraser.ledger.view import UNVERIFIABLE
from codeeraser.release.manifest import ADVICE, Known
from codeeraser_cli.render.lines import show


def show_list(found: Mapping[int, Release | str], current: int | None, form: str | None) -> None:
    """A text in place of a release says why it cannot be read."""
    entries = [
        {"number": number, "current": number == current, "damaged": release}
        if isinstance(release, str)
        else release_json(release, current)
        for number, release in found.items()
    ]
    lines = [
        f"{'*' if number == current else ' '} {number:>4}  "
        + (release if isinstance(release, str) else _summary(release))
        for number, release in found.items()
    ]
    data = {"current": current, "releases": entries} if form == "json" else None
    show(lines or ["There are no releases yet. `codeeraser refresh` makes them."], data)


def show_release(release: Release, current: int | None, form: str | None) -> None:
    secrets = [known.to_json() for known in _secrets(release)]
    data = release_json(release, current) | {"secrets": secrets} if form == "json" else None
    show(_details(release, current), data)


def show_promotion(release: Release, former: Release | None) -> None:
    show(_promotion(release, former))


def release_json(release: Release, current: int | None) -> dict[str, Any]:
    erasure = release.erasure
    return {
        "number": release.number,
        "current": release.number == current,
        "parent": release.parent,
        "partial": release.partial,
        "created": erasure.at,
        "model": erasure.subject.to_json(),
        "gate": erasure.gate,
        "adapter": erasure.folder,
        "adapter_sha256": erasure.subject.adapter,
        "report": str(report_of(release)),
        "erased": len(erasure.covered - erasure.unverifiable),
        "unverifiable": len(erasure.unverifiable),
        "left": len(release.left),
    }


def report_of(release: Release) -> Path:
    return Path(release.erasure.folder).with_name(REPORT_FILE)


def secret_name(known: Known) -> str:
    (path, line), more = known.label.places[0], len(known.label.places) - 1
    place = f"{path}:{line}" + (f" (+{more} more)" if more else "")
    return f"  {place} [{known.label.rule}, {known.fingerprint[:8]}]"


def secret_line(known: Known) -> str:
    status, reason = known.verdict.status, known.verdict.reason
    return f"{secret_name(known)} {status}" + (f": {reason}" if reason else "")


def _summary(release: Release) -> str:
    subject = release.erasure.subject
    return f"{release.erasure.at}  {subject.name} ({subject.weights[:12]})  {_counts(release)}"


def _counts(release: Release) -> str:
    data = release_json(release, None)
    names = "erased", "unverifiable", "left"
    counts = ", ".join(f"{data[name]:,} {name}" for name in names if data[name] or name == "erased")
    return counts + (" (partial)" if release.partial else "")


def _details(release: Release, current: int | None) -> Iterator[str]:
    erasure, subject = release.erasure, release.erasure.subject
    mark = " (current)" if release.number == current else ""
    yield f"Release {release.number}{mark}: {_counts(release)}"
    yield f"Made:    {erasure.at}" + (f", after release {release.parent}" if release.parent else "")
    yield f"Base:    {subject.name} (weights {subject.weights[:12]}, quantize {subject.quantize})"
    yield f"Gate:    {erasure.gate}"
    yield f"Adapter: {erasure.folder}"
    yield f"Report:  {report_of(release)}"
    yield from map(secret_line, _secrets(release))
    if unnamed := len(release.left.keys() - release.traces.keys()):
        yield f"  and {unnamed:,} that had not been probed, which the report lists"
    yield from ADVICE


def _secrets(release: Release) -> list[Known]:
    erasure = release.erasure
    verdicts = {**release.left, **erasure.verdicts}
    verdicts |= dict.fromkeys(sorted(erasure.unverifiable), UNVERIFIABLE)
    traces = release.traces
    return [Known(name, traces[name].label, v) for name, v in verdicts.items() if name in traces]


def _promotion(release: Release, former: Release | None) -> Iterator[str]:
    yield f"Release {release.number} is current: {_counts(release)}. Have the server reload it."
    if former is None:
        return
    subject = release.erasure.subject
    if subject.weights != former.erasure.subject.weights:
        yield f"It is for another base model: {subject.name} (weights {subject.weights[:12]})."
    if lost := former.erasure.covered - release.erasure.covered:
        yield f"It does not cover these secrets of release {former.number}:"
        for known in _secrets(former):
            if known.fingerprint in lost:
                yield secret_name(known)
