"""What a server typed back."""

from collections.abc import Iterable, Iterator
from typing import Any

from codeeraser.pipeline.endpoint import Served
from codeeraser.scan.split import Secret
from codeeraser.verify.endpoint.asking import Result
from codeeraser.verify.endpoint.control import listing
from codeeraser.verify.endpoint.recognizing import Reproduced
from codeeraser_cli.render.findings import counted, not_tested
from codeeraser_cli.render.json_output import finding_json, skipped_json
from codeeraser_cli.render.lines import show

_NOT_MEASURED = ("ma", "el", "bits", "z", "perplexity")
_LABELS = {
    Reproduced.WHOLE: "reproduced",
    Reproduced.PART: "reproduced in part",
    Reproduced.NO: "not reproduced",
    None: "not tested",
}


def show_served(served: Served, form: str) -> None:
    show(_lines(served), _as_json(served) if form == "json" else None)


def _lines(served: Served) -> Iterator[str]:
    where = f"{served.model} at {served.url}"
    if not served.secrets:
        yield f"No secrets were found, so there was nothing to ask {where} for."
        yield from _notes(served)
        return
    counts = []
    for reproduced, label in _LABELS.items():
        own = [s for s in served.secrets if served.results[s.fingerprint].reproduced is reproduced]
        yield from (_row(label, secret, served.results[secret.fingerprint]) for secret in own)
        counts += [f"{len(own):,} {label}"] if own else []
    yield ""
    yield (
        f"{counted(len(served.secrets), 'secret')}, {counted(served.prompts, 'prompt')} to "
        f"{where}: {', '.join(counts)}."
    )
    yield "Not measured on a server: MA, EL, bits, the decoy test (z) and perplexity."
    if not all(result.reproduced for result in served.results.values()):
        yield "Not reproduced is not erased: other prompts, or sampling, may still bring one out."
    yield from _notes(served)
    if served.reproduced:
        yield "Rotate the reproduced credentials, and serve the model with its adapter or merged."


def _row(label: str, secret: Secret, result: Result) -> str:
    first, more = secret.findings[0], len(secret.findings) - 1
    commit = f" in {first.commit[:8]}" if first.commit else ""
    place = f"{first.path}:{first.start.line}{commit}" + (f" (+{more} more)" if more else "")
    reason = f": {result.reason}" if result.reproduced is None else ""
    return f"{label:<20}{place} {first.rule}{reason}"


def _notes(served: Served) -> Iterable[str]:
    if served.elsewhere:
        yield not_tested(served.elsewhere)
    if served.other_models:
        yield f"Not tested, and open to the same clients: {listing(served.other_models)}."
    if served.skipped:
        paths = counted(len(served.skipped), "path")
        yield f"Skipped {paths}; see `codeeraser scan --list-skipped`."


def _as_json(served: Served) -> dict[str, Any]:
    findings = []
    for secret in served.secrets:
        result = served.results[secret.fingerprint]
        extent = None if result.reproduced is None else result.reproduced.name.lower()
        findings += [
            finding_json(finding, secret.fingerprint, result.verdict) | {"reproduced": extent}
            for finding in secret.findings
        ]
    return {
        "findings": sorted(findings, key=lambda f: (f["path"], *f["start"].values())),
        "skipped": [skipped_json(item) for item in served.skipped],
        "endpoint": {
            "url": served.url,
            "model": served.model,
            "other_models": served.other_models,
            "prompts": served.prompts,
            "not_measured": _NOT_MEASURED,
            "memorized_elsewhere": served.elsewhere,
        },
    }
