"""`export`: an adapter in the form that a server takes, or merged into the model."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from codeeraser import results
from codeeraser.audit.checks import pieces_to_check
from codeeraser.audit.examine import Audit
from codeeraser.audit.gate import GateReport, finish_gate, gate_secrets
from codeeraser.audit.policies import VARIANT
from codeeraser.audit.stress.thorough import failures_on
from codeeraser.core.chat_template import TEMPLATE_FILE, chat_template
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.model_id import ADAPTER_CONFIG, ModelId, adapter_hash, hash_files
from codeeraser.core.ollama import is_gguf, local_path
from codeeraser.core.output_folder import drafting, publish
from codeeraser.core.settings import Settings
from codeeraser.core.storage import write_atomically
from codeeraser.core.verdict import Status
from codeeraser.jobs.plan import Plan
from codeeraser.jobs.probe import make_plan, record_probes, require_fit, require_reference
from codeeraser.jobs.run import Run
from codeeraser.jobs.summary import audit_result
from codeeraser.jobs.verify import claimed, erasure_of
from codeeraser.model.adapters.lora import read_lora
from codeeraser.model.adapters.merge import explaining_disk, require_exportable, write_merged
from codeeraser.model.distributed.process_group import alone
from codeeraser.model.gguf.adapter import shape_of, write_gguf_adapter
from codeeraser.model.loaded import Model
from codeeraser.model.loader import load_model
from codeeraser.model.loading.pretrained import read_config
from codeeraser.model.loading.tokenizers import brings_tokenizer, save_tokenizer
from codeeraser.scan.split import Secret
from codeeraser.serve.gguf_model import TYPES, require_convertible, write_gguf_model
from codeeraser.serve.instructions import GGUF_FILES, mark_of, script, write_export_record
from codeeraser.serve.modelfile import modelfile
from codeeraser.serve.peft_adapter import write_peft_adapter
from codeeraser.state.manifest import Manifest, passed_manifest


class Exported(NamedTuple):
    # The lines that serve it. There are none if nothing was written.
    script: Sequence[str] = ()
    # The adapter's, if it tells of a passed gate for these very files.
    manifest: Manifest | None = None
    # The gate of a merged model.
    result: results.AuditResult | None = None


def export(run: Run, adapter: Path, out: Path, form: str) -> Exported:
    return (export_adapter if form in ("peft", "gguf") else _export_model)(run, adapter, out, form)


def export_adapter(run: Run, adapter: Path, out: Path, form: str) -> Exported:
    """`form` is "peft" or "gguf". The model is loaded to make sure that the adapter is for it."""
    lora, digest, name = read_lora(adapter), adapter_hash(adapter), run.settings.model_name
    passed = passed_manifest(adapter, digest)
    if form == "peft" and is_gguf(name):
        raise CodeEraserError(f"An adapter for {name} is served --to gguf.")
    require_fit(run.model, adapter)
    if _failures(run, digest):
        passed = None
    with drafting(out) as draft, explaining_disk(out):
        if any(map(brings_tokenizer, (adapter, run.settings.base_adapter))):
            save_tokenizer(run.model.tokenizer, draft)
        if form == "gguf":
            write_gguf_adapter(lora, shape_of(run.model), draft / GGUF_FILES[form])
        else:
            write_peft_adapter(lora, run.model, adapter, draft)
        facts = {
            "rank": max(len(a) for a, _ in lora.values()),
            "layers": {layer.rpartition(".")[2] for layer in lora},
            "template": chat_template(draft) and out.absolute() / TEMPLATE_FILE,
            "base_file": is_gguf(name) and local_path(name),
        }
        lines = script(form, run.model.model_id, out, **facts)
        gate = passed and {"name": passed.gate.name, "quantize": passed.base.quantize}
        record = {"to": form, "adapter_sha256": digest, "adapter_gate": gate}
        write_export_record(draft, run.model.model_id, lines, **record)
        publish(draft, out, last=GGUF_FILES.get(form, ADAPTER_CONFIG))
    return Exported(lines.splitlines(), passed)


def _export_model(run: Run, adapter: Path, out: Path, form: str) -> Exported:
    """Rounding can undo a small change, so the gate runs on the model as it is read back."""
    require_reference(run, adapter)
    require_exportable(run.model)
    require_fit(run.model, adapter)
    digest, tokenizer, for_ollama = adapter_hash(adapter), run.model.tokenizer, form == "ollama"
    text = modelfile(GGUF_FILES[form], tokenizer)
    if for_ollama:
        require_convertible(run.model.network.config, tokenizer)
    if for_ollama and text is None:
        raise CodeEraserError("Ollama cannot take this model's chat template. Export --to merged.")
    record_probes(run, run.model, make_plan(run).unprobed)
    plan, passed = make_plan(run).under(None), passed_manifest(adapter, digest)
    # A merged model answers for every memorized secret, whatever the adapter claims.
    gated = [*plan.erasable, *(s for s in claimed(plan, adapter) if s not in plan.erasable)]
    if not gated and (passed is None or passed.secrets):
        return Exported(result=audit_result(run, plan))
    listed = _listed(run, passed)
    with drafting(out) as draft:
        whole = (draft.with_name("merged") if for_ollama else draft).absolute()
        rounded = whole.with_name("rounded") if for_ollama else None
        with run.progress.task("Merging the adapter"), explaining_disk(out):
            write_merged(run.model, adapter, whole)
            if rounded:
                how = read_config(whole, trust_remote_code=False), tokenizer, run.settings.quantize
                write_gguf_model(whole, *how, mark_of(digest), draft / GGUF_FILES[form], rounded)
        report, merged = _gate(run, plan, gated, whole, rounded)
        if report.passed:
            erasure = erasure_of(report, merged, out, plan)
            erasure = structs.replace(erasure, unverifiable=plan.missing & listed)
            plan = plan.under(erasure.failing(_failures(run, digest)))
        if plan.left or not report.passed:
            result = audit_result(run, plan.under(None), report)
            return Exported(result=structs.replace(result, writes="model"))
        unchecked = len(listed - report.checks.keys() - plan.given_up)
        write_export_record(
            draft,
            run.model_id,
            lines := script(form, run.model_id, out),
            to=form,
            adapter_sha256=digest,
            sha256=hash_files([draft / GGUF_FILES[form]]) if for_ollama else merged.weights,
            quantize=TYPES[merged.quantize].name if for_ollama else merged.quantize,
            gate=report.result,
            key_id=run.key.id,
            erased=sorted(report.checks),
            unchecked=unchecked if passed and passed.key_id == run.key.id else None,
        )
        if text:
            write_atomically(draft / "Modelfile", text)
        publish(draft, out, last="Modelfile" if for_ollama else "config.json")
    result = audit_result(run, plan, report, out)
    untested = max(unchecked, result.memorized_elsewhere)
    code = results.exit_code(bad=False, incomplete=bool(untested))
    result = structs.replace(result, writes="model", memorized_elsewhere=untested, exit_code=code)
    return Exported(lines.splitlines(), passed, result)


def _gate(
    run: Run, plan: Plan, gated: Sequence[Secret], whole: Path, rounded: Path | None
) -> tuple[GateReport, ModelId]:
    """The report, and the model that it speaks for. The secrets are checked in the `rounded`
    weights if there are any, and the damage in `whole`: what rounding costs is not the erasure's.
    """
    code, seed = run.corpus().held_out, f"export {run.settings.seed}"
    # The team's own LoRA is in the adapter, and so by now in the weights.
    settings = replace(run.settings, model=str(whole), base_adapter=None, reference=None)
    as_served = replace(settings, model=str(rounded), quantize="none") if rounded else settings
    pieces = {secret.fingerprint: pieces_to_check(secret) for secret in gated}
    others = [secret for secret in plan.unmemorized if secret.fingerprint not in pieces]
    # Other processes could not load that reference.
    with alone() if run.model.reference else nullcontext():
        merged = _with_reference(run, as_served)
        checks = gate_secrets(merged, pieces, run.thresholds, run.progress, seed)
        if rounded:
            del merged
            merged = _with_reference(run, settings)
        report = finish_gate(merged, checks, others, run.thresholds, code, run.progress, run.model)
    model_id = merged.model_id
    del merged
    if report.passed and settings.gate == "full" and settings.quantize == "none" and not rounded:
        # It is likely to be quantized next, which can bring a secret back.
        quantized = load_model(replace(settings, quantize="nf4", max_memory=None), run.progress)
        with alone():
            audit = Audit(quantized, VARIANT, run.thresholds, run.progress, seed)
            report = report.with_failures(failures_on("merged-nf4", audit, pieces), ["merged-nf4"])
    return report, model_id


def _with_reference(run: Run, settings: Settings) -> Model:
    model, reference = load_model(settings, run.progress), run.model.reference
    if reference is None:
        return model
    return replace(model, reference=replace(reference, weights=reference.weights or run.model))


def _failures(run: Run, digest: str) -> frozenset[str]:
    """A manifest knows nothing of the checks that came after it."""
    failed = run.store.failures_of(structs.replace(run.model.model_id, adapter=digest))
    if failed:
        run.progress.say(
            f"This adapter has failed a check for {len(failed)} of the secrets on record. "
            "`refresh` makes a new one."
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
