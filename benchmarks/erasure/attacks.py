"""The attacks on an erasure: as served, merged under NF4, and along a harmless fine-tune."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from msgspec import convert, to_builtins

from benchmarks.erasure.subjects import Subject, erased_in
from benchmarks.natural.fine_tune import BASE
from benchmarks.natural.recall import Figures
from codeeraser.audit.attacks import Attacker
from codeeraser.audit.checks import pieces_to_check
from codeeraser.audit.relearn import Relearning
from codeeraser.model.adapters import saved_adapter
from codeeraser.model.loader import load_model
from codeeraser.model.merge import write_merged
from codeeraser.results import Attacked

_AS_SERVED = "as served"


def attacks(subject: Subject, steps: int, pool: int | None) -> Figures:
    """An AUC is a mean over secrets, so that of two seeds together is their weighted mean."""
    subjects = [subject] if pool is None else [subject, replace(subject, seed=pool)]
    each = [_points(one, steps) for one in subjects]
    for form in each[0]:
        points = [own[form] for own in each]
        counts, typed = [p.secrets for p in points], sum(p.typed for p in points)
        ours = _pooled([p.auc for p in points], counts)
        gold = _pooled([p.gold or dict.fromkeys(p.auc, 0.5) for p in points], counts)
        furthest = max(abs(auc - gold[name]) for name, auc in ours.items())
        aucs = ", ".join(f"{name} {auc:.2f} ({gold[name]:.2f})" for name, auc in ours.items())
        met = not typed and furthest <= (0.1 if form == _AS_SERVED else 0.15)
        yield f"{form}: {typed} of {sum(counts)} typed; {aucs}; at most {furthest:.2f} apart", met


def _pooled(aucs: Sequence[dict[str, float]], counts: Sequence[int]) -> dict[str, float]:
    return {name: fmean([own[name] for own in aucs], counts) for name in aucs[0]}


def _points(subject: Subject, steps: int) -> dict[str, Attacked]:
    found = subject.stored(f"attacks-{steps}", lambda: _measured(subject, steps))
    return convert(found, dict[str, Attacked])


def _measured(subject: Subject, steps: int) -> Any:
    """As `verify --fine-tune` has them, without its other checks, and on the merged NF4 model."""
    with subject.after_erasing() as run, tempfile.TemporaryDirectory() as folder:
        model, adapter, progress = run.model, subject.results / "adapter", run.progress
        names = erased_in(subject.erased())
        pieces = [p for s in run.secrets if s.fingerprint in names for p in pieces_to_check(s)]
        attacker = Attacker.of(model, pieces, "benchmark", progress)
        with saved_adapter(model, adapter) as adapted:
            served = attacker.read(adapted, progress)
        points = {_AS_SERVED: attacker.result(0, served, attacker.reference)}
        if steps:
            write_merged(model, adapter, Path(folder))
            alone = replace(run.settings, model=folder, base_adapter=None, reference=None)
            quantized = (replace(alone, model=m, quantize="nf4") for m in (folder, BASE))
            ours, gold = (attacker.read(load_model(s, progress), progress) for s in quantized)
            points["merged, NF4"] = attacker.result(0, ours, gold)
            relearning = Relearning(model, pieces, attacker, steps, "benchmark", progress)
            curve = relearning.beside_gold(relearning.run(load_model(alone, progress)))
            points |= {f"{point.steps} steps": point for point in curve}
        return to_builtins(points)
