"""`verify`: put any adapter through the gate, trusting nothing that came with it."""

from dataclasses import replace
from pathlib import Path

from codeeraser.ledger import edit_ledger
from codeeraser.model.adapters import saved_adapter
from codeeraser.pipeline.outcome import Outcome
from codeeraser.pipeline.probing import probe, require_fit
from codeeraser.pipeline.run import Run
from codeeraser.pipeline.thorough import Thorough, check_thoroughly, require_room
from codeeraser.release.merging import require_mergeable
from codeeraser.storage import prepare_state
from codeeraser.verify.checks import pieces_to_check
from codeeraser.verify.gate import run_gate


def verify(run: Run, adapter: Path, *, thorough: bool = False, fine_tune: bool = False) -> Outcome:
    how = Thorough(run.settings.state, fine_tune) if thorough or fine_tune else None
    if fine_tune:
        require_mergeable(run.model)
    require_fit(run.model, adapter)
    if how:
        prepare_state(run.settings.state)
        require_room(run.model, how)
    outcome = probe(run)
    pieces = {secret.fingerprint: pieces_to_check(secret) for secret in outcome.erasable}
    if not pieces:
        return outcome
    seed = f"verify {run.settings.seed}"
    with saved_adapter(run.model, adapter) as adapted:
        report = run_gate(
            adapted,
            pieces,
            outcome.unmemorized,
            outcome.thresholds,
            run.corpus().held_out,
            run.progress,
            gate=run.settings.gate,
            seed=seed,
        )
    if how:
        report = check_thoroughly(run, adapter, pieces, outcome.thresholds, report, seed, how)
    outcome = replace(outcome, subject=adapted.subject, report=report, adapter=adapter)
    with edit_ledger(run.settings.state, run.key) as ledger:
        if report.passed:
            ledger.confirm(outcome.erasure())
        ledger.revoke(adapted.subject, report.failures)
        # What only the adapter gives away has no source yet, and `refresh` will need one.
        if run.sightings and ledger.records_of(adapted.subject):
            for secret in outcome.unmemorized:
                if secret.fingerprint in report.failures:
                    run.sightings.trace(ledger, secret, secret.contexts)
    if warning := outcome.overruled_by(ledger):
        run.progress.say(warning)
    return outcome
