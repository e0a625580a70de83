"""Training the next adapter, and handing it over if the gate allows."""

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from codeeraser import __version__, results
from codeeraser.audit.gate import GateReport
from codeeraser.core.advice import ADVICE
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.output_folder import drafting, publish
from codeeraser.core.records import now
from codeeraser.core.storage import cannot_write
from codeeraser.core.verdict import PROBE_VERSION, Status, Verdict
from codeeraser.jobs.erase_options import Log, Options
from codeeraser.jobs.plan import Plan
from codeeraser.jobs.probe import trace_new
from codeeraser.jobs.run import Run
from codeeraser.jobs.summary import caught_by_guard, error_rate
from codeeraser.jobs.verify import erasure_of
from codeeraser.report import write_report
from codeeraser.scan.split import Secret
from codeeraser.state import layout
from codeeraser.state.manifest import (
    ErasedSecret,
    Manifest,
    ReleaseNote,
    read_manifest,
    write_manifest,
)
from codeeraser.state.records import Erasure, Release, Trace
from codeeraser.state.releases import publish_release
from codeeraser.unlearn.recipe import Recipe
from codeeraser.unlearn.rounds import Task, Unlearned, unlearn

_AGAIN = "Try again with more --max-steps, or another --seed."
_FAILED_BEFORE = "Training gave the very adapter that failed an earlier check."
_LATER = "The next run trains on from here, unless the secrets have changed."


def recipe_for(run: Run, options: Options) -> Recipe:
    recipe = Recipe.of(run.settings.method, options.tuning)
    if not (options.out or recipe.writes_adapter):
        raise CodeEraserError(
            "A release is an adapter, and these flags would write a whole model. Leave them out, "
            "or use `erase` with --out."
        )
    recipe.require_fit(run.model)
    return recipe


def train_and_deliver(
    run: Run, plan: Plan, fresh: Sequence[Secret], recipe: Recipe, options: Options, log: Log
) -> None:
    """Until it has passed, the adapter lies in the state folder, which the next run clears."""
    state, current = run.settings.state, run.store.current_number(plan.model_id)
    start = _start(plan, recipe, again=bool(options.out and not fresh))
    task = Task(
        [*plan.held, *fresh],
        plan.others,
        plan.thresholds,
        # A bounded method's decoys already keep digits likely.
        run.corpus(with_numbers=not recipe.method.bounded),
        recipe,
        layout.work_folder(state),
        start,
        covered=plan.covered if start else frozenset(),
        anchored=plan.needs_anchor,
        deadline=options.deadline,
    )
    with layout.draft_folder(state) as adapter:
        result = unlearn(run.model, task, adapter, run.key, run.progress)
        log.report, log.writes = result.report, "adapter" if recipe.writes_adapter else "model"
        log.out_of_time = not result.report.passed and options.out_of_time
        log.refusal = refusal(plan, result.report, partial=options.partial, late=log.out_of_time)
        if run.store.failures_of(result.model_id) - result.report.failures.keys():
            run.progress.say(_FAILED_BEFORE)
            log.refusal = _AGAIN
        if log.refusal:
            return
        erasure = erasure_of(result.report, result.model_id, adapter, plan)
        if start and plan.parent:
            still_failed = plan.parent.failed.difference(erasure.verdicts)
            erasure = replace(erasure, unverifiable=plan.unverifiable).failing(still_failed)
        trace_new(run, erasure.covered | erasure.failed)
        if options.out:
            write_manifest(adapter, _manifest(run, plan.under(erasure), result, None))
            log.written = _hand_over(run, erasure, options.out, recipe.last_file)
        else:
            _release(run, plan.under(erasure), result, current, log)
    layout.clear_work(state)
    if options.out and current:
        run.progress.say(
            f"Release {current} stays current, and `scan` and the editor follow it. "
            "Run `codeeraser refresh` to make a new release."
        )


def refusal(plan: Plan, report: GateReport, *, partial: bool, late: bool) -> str | None:
    """Why the adapter may not be served. `partial` or `late`, a gain without a loss will do."""
    if report.passed:
        return None
    failed, fresh = report.failures.keys(), {secret.fingerprint for secret in plan.fresh}
    gated = plan.parent.contexts if plan.parent else frozenset()
    faults = (failure for check in report.checks.values() for failure in check.failures)
    again = _LATER if late else _AGAIN
    if not report.utility.passed:
        return f"The adapter does too much damage to what the model must keep. {again}"
    if any(f.piece.sample.context_id in gated for f in faults) and failed - fresh:
        return f"The adapter fails a secret where the current release passed. {again}"
    if failed - fresh:
        return f"The adapter fails a secret that was safe without it. {again}"
    if not (report.checks.keys() - failed) & fresh:
        return f"No new secret passed the gate. {again}"
    if not (partial or late):
        return f"{again} To release those that passed, run `codeeraser refresh --partial`."
    return None


def _start(plan: Plan, recipe: Recipe, *, again: bool) -> Path | None:
    """The served adapter, unless the same secrets are to be erased `again`, or in other layers."""
    if plan.parent is None or not recipe.writes_adapter:
        return None
    manifest = read_manifest(folder := Path(plan.parent.folder))
    train = manifest.settings.get("train", "lora") if manifest else "lora"
    wanted = plan.needs_anchor or (train == recipe.train and not again)
    return folder if wanted and train.startswith("lora") else None


def _hand_over(run: Run, erasure: Erasure, out: Path, last_file: str) -> Erasure:
    with drafting(out) as beside:
        try:
            for file in Path(erasure.folder).iterdir():
                shutil.move(file, beside)
        except OSError as error:
            raise cannot_write(out, error) from None
        publish(beside, out, last=last_file)
    erasure = replace(erasure, folder=str(out.resolve()))
    run.store.add_erasure(erasure)
    return erasure


def _release(run: Run, after: Plan, result: Unlearned, parent: int | None, log: Log) -> None:
    assert after.parent
    state, ledger, adapter = run.settings.state, run.store.ledger, Path(after.parent.folder)
    number, traces = max(layout.release_numbers(state), default=0) + 1, ledger.all(Trace)
    note = ReleaseNote(number, bool(after.left), parent)
    manifest = _manifest(run, after, result, note)
    write_manifest(adapter, manifest)
    report = adapter.with_name(layout.REPORT_FILE)
    write_report(manifest, report, caught_by_guard(run, after), run.store.rotations)
    verdicts = {name: ledger.verdicts(after.model_id, name) for name in traces}
    release = Release(
        key_id=run.key.id,
        number=number,
        parent=parent,
        partial=note.partial,
        files={},
        erasure=after.parent,
        left={name: _verdict(after, result, name) for name in after.left},
        probing=replace(after.served.probings[0], verdicts=verdicts),
        traces=traces,
    )
    if publish_release(state, adapter.parent, release, parent):
        log.released.append(number)
        return
    log.overruled = True
    log.refusal = (
        f"Another release was made current meanwhile, and stays so. Release {number} is stored: "
        f"`codeeraser releases promote {number}`."
    )


def _verdict(after: Plan, result: Unlearned, name: str) -> Verdict:
    if failures := result.report.failures.get(name):
        return Verdict(Status.MEMORIZED, f"it failed the gate: {failures[0]}")
    return after.standings[name].verdict


def _manifest(run: Run, after: Plan, result: Unlearned, note: ReleaseNote | None) -> Manifest:
    report = result.report
    checks = {name: c for name, c in report.checks.items() if name not in report.failures}
    return Manifest(
        codeeraser=__version__,
        probe_version=PROBE_VERSION,
        created=now(),
        release=note,
        base=results.Model.of(result.model_id),
        adapter_sha256=result.model_id.adapter,
        key_id=run.key.id,
        settings=dict(result.settings),
        losses=[round(loss, 3) for loss in result.losses],
        thresholds=after.thresholds,
        gate=dataclasses.replace(report, checks=checks).result,
        secrets=[
            ErasedSecret(
                fingerprint=name,
                rule=after.labels[name].rule,
                category=after.labels[name].category,
                places=after.labels[name].places,
                before=after.before(after.at_hand[name]).measures,
                after=check.measures,
                decoys=tuple(round(z, 1) for z in check.decoys),
            )
            for name, check in checks.items()
        ],
        not_erased=tuple(
            results.Secret.of(name, label, _verdict(after, result, name))
            for name, label in after.labels.items()
            if name not in checks
        ),
        coverage=run.found.coverage,
        test=error_rate(after),
        given_up=len(after.given_up - after.at_hand.keys()),
        advice=ADVICE[result.settings["writes"]],
    )
