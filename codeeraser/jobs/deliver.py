"""What to train the next adapter on, and handing it over if the gate allows."""

import dataclasses
import shutil
from pathlib import Path

from msgspec.structs import replace

from codeeraser import __version__, results
from codeeraser.audit.gate import GateReport
from codeeraser.core.advice import ADVICE
from codeeraser.core.errors import CodeEraserError, Hint
from codeeraser.core.output_folder import drafting, publish
from codeeraser.core.records import now
from codeeraser.core.storage import cannot_write, write_atomically
from codeeraser.core.verdict import PROBE_VERSION, Status, Verdict
from codeeraser.jobs.erase_options import Options, Outcome, Refused, Released, Written
from codeeraser.jobs.plan import Plan
from codeeraser.jobs.probe import trace_new
from codeeraser.jobs.run import Run
from codeeraser.jobs.summary import caught_by_guard, error_rate
from codeeraser.jobs.verify import erasure_of
from codeeraser.model.loading.files import changed_meanwhile
from codeeraser.report import report_html
from codeeraser.state import layout
from codeeraser.state.discovered import read_discoveries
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
from codeeraser.unlearn.rounds import Task, Unlearned

_AGAIN = "Try again with another --seed, or with --reference if the model is a fine-tune."
_LATER = "The next run trains on from here, unless the secrets have changed."


def recipe_for(run: Run, options: Options) -> Recipe:
    recipe = Recipe.of(run.settings.method, options.tuning)
    if not (options.out or recipe.writes_adapter):
        raise CodeEraserError(
            "A release is an adapter, and these flags would write a whole model. Leave them out, "
            "or use `erase` with --out."
        )
    run.prepare_network()
    recipe.require_fit(run.model)
    return recipe


def task_for(run: Run, plan: Plan, wanted: set[str], recipe: Recipe, options: Options) -> Task:
    fresh = [secret for secret in plan.fresh if secret.fingerprint in wanted]
    start = _start(plan, recipe, again=bool(options.out and not fresh))
    asked = {secret.fingerprint for secret in plan.precautions} & wanted
    return Task(
        [*plan.held, *fresh],
        [secret for secret in plan.others if secret not in fresh],
        run.thresholds,
        # Decoys already keep digits likely.
        run.corpus(with_numbers=not recipe.method.uses_decoys),
        recipe,
        layout.work_folder(run.settings.state) / "checkpoint",
        frozenset(asked | (plan.taken_back if start else set())),
        start,
        covered=plan.covered | plan.taken_back if start else frozenset(),
        anchored=plan.needs_anchor,
        deadline=options.deadline,
    )


def deliver(
    run: Run,
    plan: Plan,
    task: Task,
    result: Unlearned,
    adapter: Path,
    options: Options,
    current: int | None,
) -> Outcome:
    """`current` is the release that was current when training began."""
    report = result.report
    if run.model.model_id.has_changed():
        raise changed_meanwhile(run.model_id.name)
    if run.store.failures_of(result.model_id) - report.failures.keys():
        return Refused(f"Training gave the very adapter that failed a check. {_AGAIN}", report)
    if reason := harm_of(plan, report):
        return Refused(f"{reason} {_LATER if options.out_of_time else _AGAIN}", report)
    erasure = erasure_of(report, result.model_id, adapter, plan)
    in_place = bool(plan.model_id.base_adapter)
    erasure = replace(erasure, precautions=result.taken_back, in_place=in_place)
    if task.start and plan.parent:
        still_failed = plan.parent.failed.difference(erasure.verdicts)
        erasure = replace(erasure, unverifiable=plan.unverifiable).failing(still_failed)
    trace_new(run, erasure.covered | erasure.failed)
    after = plan.under(erasure)
    if report.passed and options.out:
        write_manifest(adapter, _manifest(run, after, result, None))
        return Written(_hand_over(run, erasure, options.out, task.recipe.last_file), report)
    resisting = f"{len(report.failures)} of the secrets did not pass the gate."
    if not task.recipe.writes_adapter:
        return Refused(f"{resisting} {_AGAIN}", report)
    serve = report.passed or options.partial or options.out_of_time
    number, is_current = _release(run, after, result, current, serve=serve)
    if is_current:
        return Released(number, report)
    why = "Another release was made current meanwhile." if serve else resisting
    what = "This one is" if serve else "An adapter that passed for the rest is"
    promote = Hint("To serve it", ("releases", "promote", str(number)))
    return Refused(f"{why} {what} stored as release {number}.", report, serve, promote)


def harm_of(plan: Plan, report: GateReport) -> str | None:
    """Why the adapter is no gain over what is served, even for the secrets that passed."""
    failed, fresh = report.failures.keys(), {secret.fingerprint for secret in plan.fresh}
    gated = plan.parent.contexts if plan.parent else frozenset()
    faults = (failure for check in report.checks.values() for failure in check.failures)
    if not report.utility.passed:
        return "The adapter does too much damage to what the model must keep."
    if any(f.piece.sample.context_id in gated for f in faults) and failed - fresh:
        return "The adapter fails a secret where the current release passed."
    if failed - fresh:
        return "The adapter fails a secret that was safe without it."
    if failed and not (report.checks.keys() - failed) & fresh:
        return "No new secret passed the gate."
    return None


def _start(plan: Plan, recipe: Recipe, *, again: bool) -> Path | None:
    """The served adapter, unless the same secrets are to be erased `again`, or in other layers."""
    if plan.parent is None or plan.is_stacked or not recipe.writes_adapter:
        return None
    manifest = read_manifest(folder := Path(plan.parent.folder))
    train = manifest.settings.get("train", "lora") if manifest else "lora"
    return folder if plan.needs_anchor or (train == recipe.train and not again) else None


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
    run.progress.say("`scan` and the editor follow releases alone. `refresh` makes one.")
    return erasure


def _release(
    run: Run, after: Plan, result: Unlearned, parent: int | None, *, serve: bool
) -> tuple[int, bool]:
    """Its number, and whether it became current."""
    assert after.parent
    state, ledger, adapter = run.settings.state, run.store.ledger, Path(after.parent.folder)
    same = (r.number for r in run.store.releases() if r.erasure.is_of(result.model_id))
    if not serve and (stored := next(same, None)):
        return stored, False
    number, traces = max(layout.release_numbers(state), default=0) + 1, ledger.all(Trace)
    note = ReleaseNote(number, bool(after.left), parent)
    manifest = _manifest(run, after, result, note)
    write_manifest(adapter, manifest)
    report = adapter.with_name(layout.REPORT_FILE)
    caught = caught_by_guard(run, after)
    write_atomically(report, report_html(manifest, caught, run.store.rotations))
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
    return number, publish_release(state, adapter.parent, release, parent, serve=serve)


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
        thresholds=run.thresholds,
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
        discovery=read_discoveries(run.settings.state, run.key).runs.get(after.model_id.weights),
        test=error_rate(after),
        given_up=len(after.given_up - after.at_hand.keys()),
        advice=ADVICE[result.settings["writes"]],
    )
