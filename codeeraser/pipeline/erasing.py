"""`erase`: probe, unlearn, put the saved adapter through the gate, and only then hand it over."""

import math
from collections.abc import Collection
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from codeeraser.ledger import edit_ledger
from codeeraser.model import adapters
from codeeraser.model.corpus import Corpus
from codeeraser.pipeline.outcome import Outcome
from codeeraser.pipeline.probing import probe
from codeeraser.pipeline.run import Run
from codeeraser.probe.pieces import Piece
from codeeraser.release.folder import drafting, publish
from codeeraser.release.manifest import write_manifest
from codeeraser.unlearn.method import Method
from codeeraser.unlearn.training import PIECES_PER_STEP, Remaining, Training
from codeeraser.verify.checks import failing_pieces, pieces_to_check
from codeeraser.verify.gate import run_gate
from codeeraser.verify.stopping import StoppingRule

_GATE_ATTEMPTS = 3
# The budget. Training stops long before, unless a secret resists.
_MOST_EPOCHS, _SPARE_STEPS = 40, 100


def erase(
    run: Run,
    out: Path,
    method: Method,
    *,
    max_steps: int | None = None,
    only: Collection[str] | None = None,
) -> Outcome:
    """Erase the memorized secrets, or those of them whose fingerprints are in `only`."""
    outcome = probe(run, reuse=True)
    pieces = {
        secret.fingerprint: pieces_to_check(secret)
        for secret in outcome.erasable
        if only is None or secret.fingerprint in only
    }
    if not pieces:
        return outcome
    # A bounded method's decoys already keep digits likely.
    corpus = run.corpus(with_numbers=not method.bounded)
    epoch = math.ceil(sum(map(len, pieces.values())) / PIECES_PER_STEP)
    budget = max_steps or _MOST_EPOCHS * epoch + _SPARE_STEPS
    training = Training(method, run.model.width, corpus.retain, run.settings.seed, budget)
    with drafting(out) as draft:
        outcome = _train_and_check(run, outcome, pieces, training, corpus, draft)
        if not (outcome.report and outcome.report.passed):
            return outcome
        write_manifest(
            draft,
            outcome.subject,
            key_id=run.key.id,
            settings={
                "method": run.settings.method,
                **{name.strip("_"): value for name, value in asdict(method).items()},
                "learning_rate": training.learning_rate,
                "rank": adapters.RANK,
                "lora_alpha": adapters.LORA_ALPHA,
                "max_steps": budget,
                "seed": run.settings.seed,
            },
            losses=training.losses,
            thresholds=outcome.thresholds,
            erased=[secret for secret in run.secrets if secret.fingerprint in pieces],
            before=outcome.probed,
            report=outcome.report,
        )
        publish(draft, out, last=adapters.CONFIG_FILE)
    outcome = replace(outcome, adapter=out)
    with edit_ledger(run.settings.state, run.key) as ledger:
        ledger.add_erasure(outcome.erasure())
    return outcome


def _train_and_check(
    run: Run,
    probed: Outcome,
    pieces: dict[str, list[Piece]],
    training: Training,
    corpus: Corpus,
    draft: Path,
) -> Outcome:
    """A failed gate sends training back to what failed; the next gate draws new decoys.

    A secret that training made the model remember joins `pieces`.
    """
    settings, progress = run.settings, run.progress
    rule = StoppingRule(
        probed.thresholds,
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
                [secret for secret in probed.unmemorized if secret.fingerprint not in pieces],
                probed.thresholds,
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
        for secret in probed.unmemorized:
            if secret.fingerprint in report.failures and secret.fingerprint not in pieces:
                pieces[secret.fingerprint] = pieces_to_check(secret)
                failing += pieces[secret.fingerprint]
        todo = Remaining(tuple(failing), too_damaged=not report.utility.acceptable)
    return replace(probed, subject=adapted.subject, report=report)
