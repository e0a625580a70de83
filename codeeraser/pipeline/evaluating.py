"""`evaluate`: the papers' measures of a model, before and after unlearning."""

import gc
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from codeeraser.config import Settings
from codeeraser.errors import CodeEraserError
from codeeraser.evaluate.cases import Case, item_cases, secret_cases, whole_cases
from codeeraser.evaluate.figures import Line, compare_models
from codeeraser.evaluate.humaneval import load_problems
from codeeraser.evaluate.mmlu import load_exam
from codeeraser.evaluate.suite import Measured, Suite, measure
from codeeraser.model.adapters import saved_adapter
from codeeraser.model.hardware import explaining_memory
from codeeraser.model.loading import load_model
from codeeraser.pipeline.outcome import Outcome
from codeeraser.pipeline.probing import probe, require_fit
from codeeraser.pipeline.run import Run, open_run
from codeeraser.progress import Progress
from codeeraser.scan.engine import Scanner
from codeeraser.scan.masking import Masker
from codeeraser.scan.records import REQUEST_RULE
from codeeraser.scan.sets import Item, forget_items, is_set, read_items, retain_items
from codeeraser.scan.split import Secret
from codeeraser.subject import Subject


@dataclass(frozen=True)
class Wanted:
    """What to measure, beyond what is always measured."""

    non_members: Path | None = None
    humaneval: bool = False
    run_code: bool = False
    samples: int = 1
    mmlu_task: str | None = None
    # HumanEval's first problems, and the first questions of each MMLU subject.
    limit: int | None = None


@dataclass(frozen=True)
class Evaluation:
    # The probe of the model before, which chose the secrets to measure.
    outcome: Outcome
    after: Subject
    # The adapter's folder, or the unlearned model's.
    folder: Path
    measured: tuple[Measured, Measured]
    lines: list[Line]


class _Before(NamedTuple):
    outcome: Outcome
    suite: Suite
    measured: Measured
    vocabulary: dict[str, int]


def evaluate_adapter(
    paths: Sequence[Path],
    settings: Settings,
    adapter: Path,
    wanted: Wanted,
    progress: Progress,
    *,
    history: bool = False,
) -> Evaluation:
    given = _given_suite(settings, wanted)
    with open_run(paths, settings, progress, history=history, with_code=True) as run:
        require_fit(run.model, adapter)
        before = _measure_before(run, given)
        progress.say("Measuring the model with the adapter.")
        with saved_adapter(run.model, adapter) as adapted:
            after = measure(adapted, before.suite, progress)
    return _compared(before, adapted.subject, adapter, after)


def evaluate_model(
    paths: Sequence[Path],
    settings: Settings,
    unlearned: Path,
    wanted: Wanted,
    progress: Progress,
    *,
    history: bool = False,
) -> Evaluation:
    """Only one of the two models is in memory at a time."""
    if not (unlearned / "config.json").is_file():
        raise CodeEraserError(
            f"{unlearned} holds no model, since it has no config.json. If it holds an adapter, "
            "name it with --adapter."
        )
    given = _given_suite(settings, wanted)
    with open_run(paths, settings, progress, history=history, with_code=True) as run:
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
        return _compared(before, model.subject, unlearned, measure(model, before.suite, progress))


def _compared(before: _Before, subject: Subject, folder: Path, after: Measured) -> Evaluation:
    measured = before.measured, after
    return Evaluation(before.outcome, subject, folder, measured, compare_models(*measured))


def _given_suite(settings: Settings, wanted: Wanted) -> Suite:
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
    outcome = probe(run, reuse=True)
    requested = [secret for secret in run.secrets if _request_paths(secret)]
    secrets = {secret.fingerprint: secret for secret in (*outcome.erasable, *requested)}
    in_files = [s for s in outcome.erasable if {f.path for f in s.findings} - _request_paths(s)]
    masker = Masker(Scanner(run.settings.rules), (f for s in run.secrets for f in s.findings))

    # A name that shows a secret gives way to a number, since masks could make two names one.
    names = sorted({case.task for case in (*given.forget, *given.retain)})
    tasks = {t: t if masker.path(t) == t else f"task {n}" for n, t in enumerate(names, start=1)}

    def masked(cases: Sequence[Case]) -> list[Case]:
        return [replace(case, task=tasks[case.task]) for case in cases]

    suite = replace(
        given,
        held_out=run.corpus().held_out,
        secrets=list(secrets.values()),
        forget=[*masked(given.forget), *secret_cases(in_files)],
        retain=masked(given.retain),
    )
    run.progress.say("Measuring the model as it was.")
    measured = measure(run.model, suite, run.progress)
    return _Before(outcome, suite, measured, run.model.tokenizer.get_vocab())


def _request_paths(secret: Secret) -> set[str]:
    return {finding.path for finding in secret.findings if finding.rule == REQUEST_RULE}
