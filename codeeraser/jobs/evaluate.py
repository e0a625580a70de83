"""`evaluate`: the papers' measures of a model, before and after unlearning."""

import gc
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from codeeraser import results
from codeeraser.audit.checks import pieces_to_check
from codeeraser.audit.stress.attacks import Attacker
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.model_id import ModelId
from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.core.verdict import rounded_metrics
from codeeraser.evaluate import results as evaluated
from codeeraser.evaluate.cases import Case, item_cases, secret_cases, whole_cases
from codeeraser.evaluate.figures import Comparison
from codeeraser.evaluate.humaneval import load_problems
from codeeraser.evaluate.memorization import SecretResult
from codeeraser.evaluate.mmlu import load_exam
from codeeraser.evaluate.results import Evaluation
from codeeraser.evaluate.suite import Measured, Suite, measure
from codeeraser.inputs.collect import Scope
from codeeraser.jobs.probe import make_plan, record_probes, require_fit
from codeeraser.jobs.run import Run, open_run
from codeeraser.jobs.summary import audit_result
from codeeraser.model.devices.memory import explaining_memory
from codeeraser.model.loader import load_model, with_adapter
from codeeraser.scan.data.sets import Item, forget_items, is_set, read_items, retain_items
from codeeraser.scan.engine import Scanner
from codeeraser.scan.masks import Masker
from codeeraser.scan.records import REQUEST_RULE
from codeeraser.scan.split import Secret

_HELD_OUT_ROWS = 24


@dataclass(frozen=True)
class Measurements:
    """What to measure, beyond what is always measured."""

    non_members: Path | None = None
    humaneval: bool = False
    run_code: bool = False
    samples: int = 1
    mmlu_task: str | None = None
    # HumanEval's first problems, and the first questions of each MMLU subject.
    limit: int | None = None


class _Before(NamedTuple):
    probed: results.AuditResult
    suite: Suite
    measured: Measured
    vocabulary: dict[str, int]
    thresholds: results.Metrics


def evaluate_adapter(
    paths: Sequence[Path],
    settings: Settings,
    adapter: Path,
    wanted: Measurements,
    progress: Progress,
    scope: Scope,
) -> Evaluation:
    given = _given_suite(settings, wanted)
    with open_run(paths, settings, progress, scope, with_code=True) as run:
        require_fit(run.model, adapter)
        before = _measure_before(run, given)
        progress.say("Measuring the model with the adapter.")
        with with_adapter(run.model, adapter) as adapted:
            after = measure(adapted, before.suite, progress)
    return _compared(before, adapted.model_id, after)


def evaluate_model(
    paths: Sequence[Path],
    settings: Settings,
    unlearned: Path,
    wanted: Measurements,
    progress: Progress,
    scope: Scope,
) -> Evaluation:
    """Only one of the two models is in memory at a time."""
    given = _given_suite(settings, wanted)
    with open_run(paths, settings, progress, scope, with_code=True) as run:
        before = _measure_before(run, given)
    del run
    gc.collect()
    with explaining_memory():
        # A whole model has the team's own adapter merged into it.
        second = replace(settings, model=str(unlearned.resolve()), base_adapter=None)
        model = load_model(second, progress)
        if model.tokenizer.get_vocab() != before.vocabulary:
            raise CodeEraserError(
                f"{unlearned} has another tokenizer than {settings.model}, so their measures "
                "cannot be compared. Give --model the model that it was made from."
            )
        progress.say("Measuring the unlearned model.")
        return _compared(before, model.model_id, measure(model, before.suite, progress))


def _compared(before: _Before, model_id: ModelId, after: Measured) -> Evaluation:
    both, probed = Comparison(before.measured, after), before.probed
    places, measured = {s.fingerprint: s.places for s in probed.secrets}, before.measured.secrets
    return Evaluation(
        schema=1,
        before=probed.model,
        after=results.Model.of(model_id),
        thresholds=before.thresholds,
        figures=both.figures,
        absent=both.absent,
        absent_labels=both.absent_labels,
        secrets=[
            evaluated.MeasuredSecret(
                old.fingerprint, places[old.fingerprint], *map(_shown, (old, new))
            )
            for old, new in zip(measured, after.secrets, strict=True)
        ],
        remembered=sum(secret.verbatim or secret.told_from_decoys for secret in after.secrets),
        left_out=[
            evaluated.LeftOut(secret.fingerprint, secret.places, secret.status)
            for secret in probed.secrets
            if all(secret.fingerprint != one.fingerprint for one in measured)
        ],
        problems=[
            {"before": old, "after": new}
            for old, new in zip(before.measured.humaneval, after.humaneval, strict=True)
        ],
        skipped=probed.skipped,
    )


def _shown(result: SecretResult) -> evaluated.Memorization:
    metrics = rounded_metrics(result.recall.ma, result.recall.el)
    z = None if result.z is None else round(result.z, 1)
    return evaluated.Memorization(metrics.ma, metrics.el, result.verbatim, z)


def _given_suite(settings: Settings, wanted: Measurements) -> Suite:
    """What needs no model, so that a bad file or a missing extra fails at once."""
    forget = forget_items(settings.forget) if settings.forget else []
    retain = retain_items(settings.retain) if settings.retain and is_set(settings.retain) else []
    members, non_members = _membership_cases(forget, wanted.non_members)
    return Suite(
        held_out=(),
        forget=item_cases(forget),
        retain=item_cases(retain),
        members=members,
        non_members=non_members,
        problems=load_problems()[: wanted.limit] if wanted.humaneval else (),
        samples=wanted.samples,
        run_code=wanted.run_code,
        exam=load_exam(wanted.mmlu_task, wanted.limit) if wanted.mmlu_task else None,
        seed=f"evaluate {settings.seed}",
    )


def _membership_cases(forget: list[Item], path: Path | None) -> tuple[list[Case], list[Case]]:
    if path is None:
        return [], []
    if not forget:
        raise CodeEraserError("--non-members are compared with a forget set. Add --forget FILE.")
    others, texts = read_items(path), {item.text for item in forget}
    if copy := next((item for item in others if item.text in texts), None):
        raise CodeEraserError(
            f"{path}, line or row {copy.line}: the forget set has this text too, so it is a "
            "member. Remove it."
        )
    # Like is compared with like: parts with parts, or whole texts with whole texts.
    as_cases = item_cases if all(item.parts for item in others) else whole_cases
    return as_cases(forget), as_cases(others)


def _measure_before(run: Run, given: Suite) -> _Before:
    """Of the scanned secrets only the memorized count: the others would flatter every mean."""
    record_probes(run, run.model, make_plan(run).unprobed)
    plan = make_plan(run).under(None)
    requested = [secret for secret in run.secrets if _request_paths(secret)]
    secrets = {secret.fingerprint: secret for secret in (*plan.erasable, *requested)}
    in_files = [s for s in plan.erasable if {f.path for f in s.findings} - _request_paths(s)]
    masker = Masker(Scanner(run.settings.rules), (f for s in run.secrets for f in s.findings))

    # A name that shows a secret gives way to a number, since masks could make two names one.
    names = sorted({case.task for case in (*given.forget, *given.retain)})
    tasks = {t: t if masker.path(t) == t else f"task {n}" for n, t in enumerate(names, start=1)}

    def masked(cases: Sequence[Case]) -> list[Case]:
        return [replace(case, task=tasks[case.task]) for case in cases]

    pieces = [piece for secret in secrets.values() for piece in pieces_to_check(secret)]
    suite = replace(
        given,
        attacker=Attacker.of(run.model, pieces, given.seed, run.progress),
        held_out=run.corpus().held_out.first(_HELD_OUT_ROWS),
        secrets=list(secrets.values()),
        forget=[*masked(given.forget), *secret_cases(in_files)],
        retain=masked(given.retain),
    )
    run.progress.say("Measuring the original model.")
    measured = measure(run.model, suite, run.progress)
    vocabulary = run.model.tokenizer.get_vocab()
    return _Before(audit_result(run, plan), suite, measured, vocabulary, run.thresholds)


def _request_paths(secret: Secret) -> set[str]:
    return {finding.path for finding in secret.findings if finding.rule == REQUEST_RULE}
