"""`--thorough`: the gate's further checks, on the adapter and on other forms of the model."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from codeeraser.errors import CodeEraserError
from codeeraser.model.adapters import saved_adapter
from codeeraser.model.crew import alone
from codeeraser.model.loaded import Model
from codeeraser.model.loading import load_model
from codeeraser.pipeline.run import Run
from codeeraser.probe.pieces import Piece
from codeeraser.release.merging import base_folder, write_merged
from codeeraser.storage import prepare_state
from codeeraser.verdict import Recall
from codeeraser.verify.gate import GateReport
from codeeraser.verify.thorough import Failures, check_forms, check_variant


def check_thoroughly(
    run: Run,
    adapter: Path,
    pieces: Mapping[str, Sequence[Piece]],
    thresholds: Recall,
    report: GateReport,
    seed: str,
) -> GateReport:
    """The gate's `report`, with what else fails."""
    with saved_adapter(run.model, adapter) as adapted:
        found = [check_forms(adapted, pieces, thresholds, run.progress, seed)]
    tried = ["other prompts", "beginnings given away", "sampling", "beam search", "last choices"]
    with alone():
        for described, variant in _variants(run, adapter):
            found.append(check_variant(variant, described, pieces, thresholds, run.progress, seed))
            tried.append(f"the model {described}")
    return replace(_with_failures(report, found), thorough=tuple(tried))


def _variants(run: Run, adapter: Path) -> Iterator[tuple[str, Model]]:
    settings = run.settings
    try:
        base_folder(run.model)
    except CodeEraserError:
        run.progress.say("The model is stored quantized, so no other form of it can be checked.")
        return
    other = "int8" if settings.quantize == "nf4" else "nf4"
    with saved_adapter(load_model(replace(settings, quantize=other), run.progress), adapter) as on:
        yield f"under {other}", on
    # Not in the system's temporary folder, which is often too small for a model.
    prepare_state(settings.state)
    with tempfile.TemporaryDirectory(prefix="merged-", dir=settings.state) as folder:
        with run.progress.task("Merging"):
            write_merged(run.model, adapter, Path(folder))
        merged = replace(settings, model=folder, base_adapter=None, quantize="nf4")
        yield "merged and then quantized to nf4", load_model(merged, run.progress)


def _with_failures(report: GateReport, found: Sequence[Failures]) -> GateReport:
    checks = {
        name: replace(c, failures=(*c.failures, *(f for more in found for f in more.get(name, ()))))
        for name, c in report.checks.items()
    }
    return replace(report, checks=checks)
