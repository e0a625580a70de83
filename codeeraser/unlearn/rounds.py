"""Training and the gate by turns, until the gate passes or the budget is spent."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from codeeraser.audit.checks import failing_pieces, pieces_to_check
from codeeraser.audit.examine import Audit
from codeeraser.audit.gate import GateReport, run_gate
from codeeraser.audit.pieces import Piece, places_of
from codeeraser.audit.policies import RELEASE
from codeeraser.audit.thorough import Thorough, check_thoroughly, require_room
from codeeraser.core.keys import Key
from codeeraser.core.model_id import ModelId, adapter_hash
from codeeraser.core.progress import Progress
from codeeraser.core.verdict import Metrics
from codeeraser.model.copying import mostly_copied
from codeeraser.model.corpus import Corpus
from codeeraser.model.loaded import Model
from codeeraser.model.lora import read_lora
from codeeraser.results import DAMAGE_CHECKS
from codeeraser.scan.split import Secret
from codeeraser.unlearn.checkpoint import Checkpoint
from codeeraser.unlearn.duration import in_words, seconds_to_erase
from codeeraser.unlearn.recipe import Recipe
from codeeraser.unlearn.stopping_rule import StoppingRule
from codeeraser.unlearn.trainer import Remaining, Training

_GATE_ATTEMPTS = 3


@dataclass(frozen=True)
class Task:
    secrets: Sequence[Secret]
    # One of these that training makes the model remember is erased too.
    others: Sequence[Secret]
    thresholds: Metrics
    corpus: Corpus
    recipe: Recipe
    # For the checkpoint, and for other forms of the model.
    work: Path
    # An adapter to train on from, and the fingerprints that it has passed the gate for. Those
    # are held in place and checked, but trained on only if they fail.
    start: Path | None = None
    covered: frozenset[str] = frozenset()
    # Stay near `start` rather than the original, which would pull back what only `start` hides.
    anchored: bool = False
    # A value of `time.monotonic` after which no more training starts. The gate still runs.
    deadline: float = math.inf


@dataclass(frozen=True)
class Unlearned:
    """What is in the draft folder, whether or not it passed."""

    model_id: ModelId
    report: GateReport
    settings: Mapping[str, Any]
    losses: Sequence[float]


def unlearn(model: Model, task: Task, draft: Path, key: Key, progress: Progress) -> Unlearned:
    """A failed gate sends training back to what failed; the next gate draws new prompts."""
    settings, recipe, thresholds = model.settings, task.recipe, task.thresholds
    pieces = {secret.fingerprint: pieces_to_check(secret) for secret in task.secrets}
    training = _training(model, task, pieces, key, progress)
    how = Thorough(task.work, whole=not recipe.writes_adapter) if settings.gate == "full" else None
    if how:
        require_room(model, how)
    held = [secret for secret in task.secrets if secret.fingerprint in task.covered]
    fresh = [secret for secret in task.secrets if secret.fingerprint not in task.covered]
    seconds = seconds_to_erase(model, recipe, fresh, held, task.others)
    progress.say(
        f"Training and the checks take about {in_words(seconds)}. If the gate fails, "
        f"they are repeated: about {in_words(_GATE_ATTEMPTS * seconds)} for all "
        f"{_GATE_ATTEMPTS} tries."
    )
    rule = StoppingRule(
        thresholds, task.corpus.stopping, progress, gate=settings.gate, seed=settings.seed
    )
    anchor = read_lora(task.start) if task.start and task.anchored else None
    todo = Remaining(tuple(p for s, own in pieces.items() if s not in task.covered for p in own))
    result: Unlearned | None = None
    kept: dict[str, Tensor] = {}

    def thoroughly(report: GateReport, seed: str) -> GateReport:
        if not (how and report.utility.passed) or report.thorough:
            return report
        audit = Audit(model, RELEASE, thresholds, progress, f"thorough {seed}")
        return check_thoroughly(audit, draft, {s: pieces[s] for s in report.checks}, report, how)

    for attempt in range(_GATE_ATTEMPTS):
        with recipe.student(model, settings.seed, task.start, anchor) as student:
            if not attempt:
                todo = training.resume(student) or todo
            for name, weight in kept.items():
                student.changed.weights[name].data.copy_(weight)
            trained = training.run(student, todo, partial(rule.remaining, student, training.pieces))
            # The same weights must not get another try at the gate.
            if result and not trained:
                break
            recipe.save(student, draft)
            kept = {name: weight.data.cpu() for name, weight in student.changed.weights.items()}
        seed = f"erase {settings.seed} {attempt}"
        others = [secret for secret in task.others if secret.fingerprint not in pieces]
        with recipe.reloaded(model, draft) as adapted:
            code = task.corpus.held_out
            report = run_gate(adapted, pieces, others, thresholds, code, progress, seed=seed)
        if report.passed:
            report = thoroughly(report, seed)
        used = recipe.to_json(model) | {"max_steps": training.max_steps, "seed": settings.seed}
        result = Unlearned(adapted.model_id, report, used, training.losses)
        if report.passed or not training.may_go_on or attempt == _GATE_ATTEMPTS - 1:
            break
        failed = [f"{len(report.failures)} of the secrets"] * bool(report.failures)
        failed += [f'"{DAMAGE_CHECKS[c.name]}"' for c in report.utility.checks if not c.passed]
        again = f"try {attempt + 2} of {_GATE_ATTEMPTS}"
        progress.say(f"The gate failed {' and '.join(failed)}. Training goes on, for {again}.")
        rule.learn_from(report.utility)
        new = {
            s.fingerprint: pieces_to_check(s) for s in others if s.fingerprint in report.failures
        }
        added = [piece for own in new.values() for piece in own]
        pieces |= new
        training.pieces += added
        failing = failing_pieces(list(report.checks.values())) + added
        todo = Remaining(tuple(failing), too_damaged=not report.utility.passed)
    assert result is not None
    if result.report.checks.keys() <= result.report.failures.keys():
        return result
    # The secrets that passed may be released without the rest.
    return replace(result, report=thoroughly(result.report, seed))


def _training(
    model: Model, task: Task, pieces: Mapping[str, list[Piece]], key: Key, progress: Progress
) -> Training:
    every, settings = [piece for own in pieces.values() for piece in own], model.settings
    job = (
        (model.model_id.key, task.recipe.to_json(model), settings.seed, settings.gate),
        (task.start and adapter_hash(task.start), sorted(task.covered), task.anchored),
        (settings.reference_name, [row.ids for row in task.corpus.retain]),
        [piece.sample.context_id for piece in every],
    )
    checkpoint = Checkpoint(task.work / "checkpoint", key.digest("job", repr(job)))
    training = Training(
        task.recipe,
        every,
        task.corpus.retain,
        settings.seed,
        task.recipe.most_steps([own[0] for own in places_of(every).values()], task.corpus.retain),
        progress,
        checkpoint if task.recipe.writes_adapter else None,
        task.deadline,
        brief=settings.gate == "thresholds",
        copying=mostly_copied(model, task.corpus.copying) if task.recipe.method.bounded else (),
        listed=task.corpus.listed,
        new=task.recipe.writes_adapter and task.start is None,
    )
    training.hold([piece for secret in task.covered for piece in pieces.get(secret, ())])
    return training
