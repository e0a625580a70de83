"""`export`: an adapter in the form that a server takes, or merged into the model."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from msgspec import structs

from codeeraser import results
from codeeraser.audit.checks import pieces_to_check
from codeeraser.audit.examine import Audit
from codeeraser.audit.gate import GateReport, run_gate
from codeeraser.audit.policies import VARIANT
from codeeraser.audit.thorough import failures_on
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.model_id import ADAPTER_CONFIG, ModelId, adapter_hash
from codeeraser.core.output_folder import drafting, publish
from codeeraser.core.storage import write_atomically
from codeeraser.core.verdict import Status
from codeeraser.jobs.plan import Plan
from codeeraser.jobs.probe import make_plan, record_probes, require_fit, require_reference
from codeeraser.jobs.run import Run
from codeeraser.jobs.summary import audit_result
from codeeraser.jobs.verify import claimed, erasure_of
from codeeraser.model.files import is_gguf
from codeeraser.model.loader import load_model
from codeeraser.model.lora import read_lora
from codeeraser.model.merge import explaining_disk, require_exportable, write_merged
from codeeraser.model.process_group import alone
from codeeraser.scan.split import Secret
from codeeraser.serve import instructions
from codeeraser.serve.export_record import write_export_record
from codeeraser.serve.gguf_adapter import write_gguf_adapter
from codeeraser.serve.peft_adapter import write_peft_adapter
from codeeraser.state.manifest import Manifest, passed_manifest


@dataclass(frozen=True)
class Exported:
    # The lines that serve it. There are none if nothing was written.
    script: Sequence[str] = ()
    # The adapter's, if it tells of a passed gate for these very files.
    manifest: Manifest | None = None
    # The gate of a merged model.
    result: results.AuditResult | None = None


def export_adapter(run: Run, adapter: Path, out: Path, form: str) -> Exported:
    """`form` is "peft" or "gguf". The model is loaded to make sure that the adapter is for it."""
    lora, digest, name = read_lora(adapter), adapter_hash(adapter), run.settings.model_name
    passed = passed_manifest(adapter, digest)
    if form == "peft" and is_gguf(name):
        raise CodeEraserError(f"An adapter for {name} is served --to gguf.")
    require_fit(run.model, adapter)
    if _failures(run, digest):
        passed = None
    with drafting(out) as draft:
        with explaining_disk(out):
            if form == "gguf":
                last = instructions.GGUF_FILE
                write_gguf_adapter(lora, run.model.network, draft / last)
                steps = instructions.gguf_steps(
                    run.model_id, out.absolute(), base_is_gguf=is_gguf(name)
                )
            else:
                last, rank = ADAPTER_CONFIG, write_peft_adapter(lora, run.model, adapter, draft)
                steps = instructions.peft_steps(run.model_id, out.absolute(), rank, lora.keys())
        gate = passed and {"name": passed.gate.name, "quantize": passed.base.quantize}
        write_export_record(
            draft, _facts(form, run.model_id, digest) | {"adapter_gate": gate}, steps
        )
        publish(draft, out, last=last)
    return Exported(list(instructions.script(steps)), passed)


def export_merged(run: Run, adapter: Path, out: Path) -> Exported:
    """Rounding can undo a small change, so the gate runs on the model as it is read back."""
    require_reference(run, adapter)
    require_exportable(run.model)
    require_fit(run.model, adapter)
    digest = adapter_hash(adapter)
    record_probes(run, run.model, make_plan(run).unprobed)
    plan, passed = make_plan(run).under(None), passed_manifest(adapter, digest)
    # A merged model answers for every memorized secret, whatever the adapter claims.
    gated = [*plan.erasable, *(s for s in claimed(plan, adapter) if s not in plan.erasable)]
    if not gated and (passed is None or passed.secrets):
        return Exported(result=audit_result(run, plan))
    listed = _listed(run, passed)
    with drafting(out) as draft:
        with run.progress.task("Merging"), explaining_disk(out):
            write_merged(run.model, adapter, draft)
        report, merged = _gate(run, plan, gated, draft.absolute())
        if report.passed:
            erasure = erasure_of(report, merged, out, plan)
            erasure = structs.replace(erasure, unverifiable=plan.missing & listed)
            plan = plan.under(erasure.failing(_failures(run, digest)))
        if plan.left or not report.passed:
            result = audit_result(run, plan.under(None), report)
            return Exported(result=structs.replace(result, writes="model"))
        unchecked = len(listed - report.checks.keys() - plan.given_up)
        steps = instructions.merged_steps(run.model_id, out.absolute())
        facts = _facts("merged", run.model_id, digest) | {
            "sha256": merged.weights,
            "quantize": merged.quantize,
            "gate": report.result,
            "key_id": run.key.id,
            "erased": sorted(report.checks),
            "unchecked": unchecked if passed and passed.key_id == run.key.id else None,
        }
        write_export_record(draft, facts, steps)
        write_atomically(draft / instructions.MODELFILE, instructions.MODELFILE_TEXT)
        publish(draft, out, last="config.json")
    result = audit_result(run, plan, report, out)
    untested = max(unchecked, result.memorized_elsewhere)
    code = results.exit_code(bad=False, incomplete=bool(untested))
    result = structs.replace(result, writes="model", memorized_elsewhere=untested, exit_code=code)
    return Exported(list(instructions.script(steps)), passed, result)


def _gate(run: Run, plan: Plan, gated: Sequence[Secret], draft: Path) -> tuple[GateReport, ModelId]:
    """The report, and the model that it speaks for."""
    code, seed = run.corpus().held_out, f"export {run.settings.seed}"
    # The team's own LoRA is in the adapter, and so by now in the weights.
    settings = replace(run.settings, model=str(draft), base_adapter=None, reference=None)
    merged = load_model(settings, run.progress)
    if reference := run.model.reference:
        weights = reference.weights or run.model
        merged = replace(merged, reference=replace(reference, weights=weights))
    pieces = {secret.fingerprint: pieces_to_check(secret) for secret in gated}
    others = [secret for secret in plan.unmemorized if secret.fingerprint not in pieces]
    # Other processes could not load that reference.
    with alone() if reference else nullcontext():
        asked = merged, pieces, others, plan.thresholds, code, run.progress
        report = run_gate(*asked, seed=seed, original=run.model)
    model_id = merged.model_id
    del merged, asked
    if report.passed and settings.gate == "full" and settings.quantize == "none":
        # It is likely to be quantized next, which can bring a secret back.
        quantized = load_model(replace(settings, quantize="nf4", max_memory=None), run.progress)
        with alone():
            audit = Audit(quantized, VARIANT, plan.thresholds, run.progress, seed)
            report = report.with_failures(failures_on("merged-nf4", audit, pieces), ["merged-nf4"])
    return report, model_id


def _failures(run: Run, digest: str) -> frozenset[str]:
    """A manifest knows nothing of the checks that came after it."""
    failed = run.store.failures_of(structs.replace(run.model_id, adapter=digest))
    if failed:
        run.progress.say(
            f"This adapter has failed a check for {len(failed)} of the secrets on record. "
            "Make another with `codeeraser refresh`."
        )
    return failed


def _listed(run: Run, manifest: Manifest | None) -> frozenset[str]:
    """The secrets that, by the adapter's manifest, the model knows or may know."""
    if manifest is None:
        return frozenset()
    if manifest.key_id != run.key.id:
        run.progress.say(
            "The adapter's manifest was written with another fingerprint key, so it cannot tell "
            "whether these files hold every secret that the adapter erases."
        )
        return frozenset()
    harmless = Status.NOT_MEMORIZED, Status.INCONCLUSIVE
    left = {secret.fingerprint for secret in manifest.not_erased if secret.status not in harmless}
    return frozenset(left.union(secret.fingerprint for secret in manifest.secrets))


def _facts(form: str, base: ModelId, digest: str) -> dict[str, Any]:
    return {"to": form, "base": results.Model.of(base), "adapter_sha256": digest}
