"""`--thorough`: the gate's further checks, on the adapter and on other forms of the model."""

import math
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

import torch

from codeeraser.audit.checks import Failure, Pieces, find_failures
from codeeraser.audit.examine import Audit
from codeeraser.audit.gate import GateReport
from codeeraser.audit.policies import VARIANT
from codeeraser.audit.prompts.forms import remainders
from codeeraser.audit.stress.attacks import Attacker
from codeeraser.audit.stress.relearn import BYTES_PER_WEIGHT, Relearning
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.model.adapters.attached import saved_adapter
from codeeraser.model.adapters.merge import can_merge, explaining_disk, merged_bytes, write_merged
from codeeraser.model.devices.hardware import free_memory
from codeeraser.model.devices.placement import free_for_weights, weight_bytes
from codeeraser.model.distributed.process_group import alone
from codeeraser.model.loaded import Model
from codeeraser.model.loader import load_model
from codeeraser.model.loading.files import changed_meanwhile
from codeeraser.results import THOROUGH_CHECKS


@dataclass(frozen=True)
class Thorough:
    # Where a merged model may lie meanwhile. The system's temporary folder is often too small.
    scratch: Path
    # How many steps of harmless fine-tuning to try.
    fine_tune: int = 0


def require_room(model: Model, thorough: Thorough) -> None:
    """Refuse before any long work: a merge that does not fit is killed without a word."""
    size = merged_bytes(model) if can_merge(model) else 0
    needs = [
        ("merge", size, "memory", free_memory(torch.device("cpu"), size)),
        ("merge", size, "disk", shutil.disk_usage(thorough.scratch).free),
    ]
    if thorough.fine_tune:
        to_train = BYTES_PER_WEIGHT * model.network.num_parameters(exclude_embeddings=True)
        needs.append(("fine-tune", to_train, "memory", free_memory(model.device, to_train)))
    if size:
        other = weight_bytes(model.network, _other_quantization(model), model.network.dtype)
        needs.append(("quantize", other, "memory", free_for_weights(model.device, other)))
    for work, needed, kind, free in needs:
        if free < needed:
            raise CodeEraserError(
                f"The thorough checks {work} a copy of the model, which takes "
                f"{math.ceil(needed / 1e6):,} MB of {kind}, and {free // 10**6:,} MB is free. Free "
                "some, or use a larger machine."
            )


def check_thoroughly(
    audit: Audit,
    folder: Path,
    pieces: Pieces,
    report: GateReport,
    thorough: Thorough,
    attacker: Attacker | None = None,
) -> GateReport:
    """The gate's `report` on what is in `folder`, with what else fails. `audit` has the base."""
    base, every = audit.model, [piece for own in pieces.values() for piece in own]
    progress, attacks = audit.progress, []
    with saved_adapter(base, folder) as adapted:
        found = find_failures(replace(audit, model=adapted), pieces, "Trying other ways to ask")
        if attacker:
            attacks.append(attacker.result(0, attacker.read(adapted, progress), attacker.reference))
    begun = ["given-beginnings"] if any(map(remainders, every)) else []
    tried = ["other-prompts", *begun, "sampling", "beam-search", "last-choices"]
    relearning = Relearning(base, every, attacker, thorough.fine_tune, audit.seed, progress)

    def check_on(form: str, variant: Model) -> None:
        for name, failures in failures_on(form, replace(audit, model=variant), pieces).items():
            found.setdefault(name, []).extend(failures)

    curve = {}
    with alone():
        for form, variant in _variants(base, folder, thorough, progress):
            if form == "merged-fine-tuned":
                # A secret may come back, and then be trained over.
                curve = relearning.run(variant, partial(check_on, form, variant))
            else:
                check_on(form, variant)
            tried.append(form)
            # Or it would still be in memory while the next one loads.
            del variant
        attacks += relearning.beside_gold(curve)
    return replace(report.with_failures(found, tried), attacks=tuple(attacks))


def failures_on(form: str, audit: Audit, pieces: Pieces) -> dict[str, list[Failure]]:
    """On another form of the model, which `audit` has."""
    described = THOROUGH_CHECKS[form]
    found = find_failures(replace(audit, policy=VARIANT), pieces, f"Trying {described}")
    return {
        name: [replace(one, reason=f"on {described}, {one.reason}") for one in own]
        for name, own in found.items()
    }


def _other_quantization(model: Model) -> Literal["int8", "nf4"]:
    return "int8" if model.settings.quantize == "nf4" else "nf4"


def _variants(
    base: Model, adapter: Path, how: Thorough, progress: Progress
) -> Iterator[tuple[str, Model]]:
    # A second model for each form would double the memory. Quantized weights cannot be offloaded.
    settings = replace(base.settings, reference=None, max_memory=None)
    if base.network.dtype == torch.bfloat16:
        settings = replace(settings, dtype="bfloat16")
    if not can_merge(base):
        progress.say("The model is stored quantized, so no other form of it can be checked.")
        return
    other = _other_quantization(base)
    reloaded = load_model(replace(settings, quantize=other), progress)
    if reloaded.model_id.weights != base.model_id.weights:
        raise changed_meanwhile(base.model_id.name)
    with saved_adapter(reloaded, adapter) as on:
        yield other, on
    del on, reloaded
    with tempfile.TemporaryDirectory(prefix="merged-", dir=how.scratch) as folder:
        with progress.task("Merging the adapter"), explaining_disk(Path(folder)):
            write_merged(base, adapter, Path(folder))
        merged = replace(settings, model=folder, base_adapter=None, quantize="nf4")
        yield "merged-nf4", load_model(merged, progress)
        if how.fine_tune:
            yield "merged-fine-tuned", load_model(replace(merged, quantize="none"), progress)
