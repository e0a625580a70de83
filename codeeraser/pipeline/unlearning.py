"""Training and the gate by turns, for `erase` and `refresh`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from codeeraser.model import adapters
from codeeraser.pipeline.run import Run
from codeeraser.scan.split import Secret
from codeeraser.subject import Subject
from codeeraser.unlearn.recipe import Recipe
from codeeraser.unlearn.training import PIECES_PER_STEP, Remaining, Training
from codeeraser.verdict import Recall
from codeeraser.verify.checks import failing_pieces, pieces_to_check
from codeeraser.verify.gate import GateReport, run_gate
from codeeraser.verify.stopping import StoppingRule

_GATE_ATTEMPTS = 3
# The budget. Training stops long before, unless a secret resists.
_MOST_EPOCHS, _SPARE_STEPS = 40, 100


@dataclass(frozen=True)
class Night:
    """What an unattended run adds."""

    # An adapter to train on from, and the fingerprints that it has passed the gate for. Those
    # are held in place and checked, but trained on only if they fail.
    start: Path | None = None
    covered: frozenset[str] = frozenset()
    # Stay near `start` rather than the original, which would pull back what only `start` hides.
    anchored: bool = False
    # Where training is saved as it goes, and taken up from if that was the same job.
    checkpoint: Path | None = None
    # A value of `time.monotonic` after which no more training starts. The gate still runs.
    deadline: float | None = None


@dataclass(frozen=True)
class Unlearned:
    """What is in the draft folder, whether or not it passed."""

    subject: Subject
    report: GateReport
    settings: Mapping[str, Any]
    losses: Sequence[float]


def unlearn(
    run: Run,
    secrets: Sequence[Secret],
    others: Sequence[Secret],
    thresholds: Recall,
    recipe: Recipe,
    draft: Path,
    night: Night | None = None,
) -> Unlearned:
    """A failed gate sends training back to what failed; the next gate draws new decoys.

    One of the `others` that training made the model remember is erased too.
    """
    settings, progress, method = run.settings, run.progress, recipe.method
    pieces = {secret.fingerprint: pieces_to_check(secret) for secret in secrets}
    corpus = run.corpus(with_numbers=not method.bounded)
    epoch = math.ceil(sum(map(len, pieces.values())) / PIECES_PER_STEP)
    budget = recipe.max_steps or _MOST_EPOCHS * epoch + _SPARE_STEPS
    training = Training(method, run.model.width, corpus.retain, run.settings.seed, budget)
    rule = StoppingRule(
        thresholds,
        corpus.stopping,
        progress,
        full=settings.gate == "full",
        seed=settings.seed,
    )
    todo = Remaining(tuple(piece for own in pieces.values() for piece in own))
    for attempt in range(_GATE_ATTEMPTS):
        every = [piece for own in pieces.values() for piece in own]
        with (
            adapters.saved_adapter(run.model, draft, trainable=True)
            if attempt
            else adapters.new_adapter(run.model, settings.seed)
        ) as student:
            training.run(student, todo, partial(rule.remaining, student, every), progress)
            adapters.save_adapter(student, draft)
        with adapters.saved_adapter(run.model, draft) as adapted:
            report = run_gate(
                adapted,
                pieces,
                [secret for secret in others if secret.fingerprint not in pieces],
                thresholds,
                corpus.held_out,
                progress,
                gate=settings.gate,
                seed=f"erase {settings.seed} {attempt}",
            )
        if report.passed or not training.steps_left or attempt == _GATE_ATTEMPTS - 1:
            break
        progress.say(
            f"The gate failed {len(report.failures)} of the secrets, with perplexity at "
            f"{report.utility.damage:+.1%}. Training goes on."
        )
        rule.learn_from(report.utility)
        failing = failing_pieces(list(report.checks.values()))
        for secret in others:
            if secret.fingerprint in report.failures and secret.fingerprint not in pieces:
                pieces[secret.fingerprint] = pieces_to_check(secret)
                failing += pieces[secret.fingerprint]
        todo = Remaining(tuple(failing), too_damaged=not report.utility.acceptable)
    used = {"method": settings.method, **asdict(method), "seed": settings.seed}
    return Unlearned(adapted.subject, report, used, training.losses)
