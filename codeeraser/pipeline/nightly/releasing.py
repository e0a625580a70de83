"""Training on from the current release, and deciding whether the result may replace it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from codeeraser.ledger import Erasure, edit_ledger, now, shelf
from codeeraser.ledger.records import Release
from codeeraser.pipeline.nightly.records import Log, Wishes
from codeeraser.pipeline.nightly.survey import Survey
from codeeraser.pipeline.nightly.tonight import Tonight
from codeeraser.pipeline.run import Run
from codeeraser.pipeline.thorough import Thorough
from codeeraser.pipeline.unlearning import Unattended, Unlearned, unlearn
from codeeraser.release import store
from codeeraser.release.manifest import write_manifest
from codeeraser.release.report import write_report
from codeeraser.scan.split import Secret
from codeeraser.unlearn.recipe import Recipe
from codeeraser.verdict import Status, Verdict
from codeeraser.verify.gate import GateReport

_AGAIN = "Try again with more --max-steps, or another --seed."
_LATER = "The next run trains on from here, unless the secrets have changed."


def erase_and_release(
    tonight: Tonight,
    run: Run,
    survey: Survey,
    fresh: Sequence[Secret],
    recipe: Recipe,
    wishes: Wishes,
    log: Log,
) -> None:
    state = run.settings.state
    with store.drafting_release(state) as draft:
        night = Unattended(
            start=Path(survey.parent.erasure.folder) if survey.parent else None,
            covered=frozenset(secret.fingerprint for secret in survey.held),
            anchored=survey.needs_anchor,
            checkpoint=store.checkpoint_folder(state),
            deadline=wishes.deadline,
            thorough=Thorough(scratch=draft),
        )
        secrets, adapter = [*survey.held, *fresh], draft / shelf.ADAPTER_FOLDER
        result = unlearn(run, secrets, survey.others, survey.thresholds, recipe, adapter, night)
        report = result.report
        log.trained, log.gate, log.failures = True, report.to_json(), report.failures
        log.out_of_time = not report.passed and wishes.out_of_time
        log.refusal = refusal(survey, report, partial=wishes.partial, late=log.out_of_time)
        if log.refusal:
            return
        release = _fill(draft, tonight, survey, result)
        if store.publish_release(state, draft, release, run.key):
            log.released.append(release.number)
        else:
            log.overruled = True
            log.refusal = (
                f"Another release was made current meanwhile, and stays so. Release "
                f"{release.number} is stored: `codeeraser releases promote {release.number}`."
            )
    store.clear_work(state)


def refusal(survey: Survey, report: GateReport, *, partial: bool, late: bool) -> str | None:
    """Why the adapter may not be released. `partial` or `late`, a gain without a loss will do."""
    if report.passed:
        return None
    failed, fresh = report.failures.keys(), {secret.fingerprint for secret in survey.fresh}
    gated = survey.parent.erasure.contexts if survey.parent else frozenset()
    faults = (failure for check in report.checks.values() for failure in check.failures)
    again = _LATER if late else _AGAIN
    if not report.utility.acceptable:
        return f"The adapter damages the model on ordinary code. {again}"
    if any(failure.piece.sample.context_id in gated for failure in faults):
        return f"The adapter fails a secret where the current release passed. {again}"
    if failed - fresh:
        return f"The adapter fails a secret that was safe without it. {again}"
    if not (report.checks.keys() - failed) & fresh:
        return f"No new secret passed the gate. {again}"
    if not (partial or late):
        return f"{again} To release those that passed, run `codeeraser refresh --partial`."
    return None


def left_by(before: Survey, after: Survey, failures: Mapping[str, list[str]]) -> dict[str, Verdict]:
    """What a new release should have erased and did not. It is the parent in `after`."""
    reasons = {
        name: Verdict(Status.MEMORIZED, f"it failed the gate: {found[0]}")
        for name, found in failures.items()
    }
    # The base model's verdicts may not show these, so only the release's record can.
    still = {name: v for name, v in before.failed_later.items() if name not in after.covered}
    return still | {k.fingerprint: reasons.get(k.fingerprint, k.verdict) for k in after.left}


def _fill(draft: Path, tonight: Tonight, survey: Survey, result: Unlearned) -> Release:
    """Write the manifest and the report beside the adapter, and give the release's record."""
    adapter, failures = draft / shelf.ADAPTER_FOLDER, result.report.failures
    checks = {name: c for name, c in result.report.checks.items() if name not in failures}
    erased = [secret for secret in survey.secrets if secret.fingerprint in checks]
    release = _record(tonight, survey, result, erased)
    ledger = replace(survey.ledger, traces=dict(release.traces), current=release.number)
    after = replace(survey, ledger=replace(ledger, releases={release.number: release}))
    left = left_by(survey, after, failures)
    write_manifest(
        adapter,
        result.subject,
        key_id=tonight.key.id,
        settings=result.settings,
        losses=result.losses,
        thresholds=survey.thresholds,
        erased=erased,
        before={secret.fingerprint: survey.before(secret) for secret in erased},
        report=replace(result.report, checks=checks),
        not_erased=[
            known._replace(verdict=left.get(known.fingerprint, known.verdict))
            for known in after.known
            if known.fingerprint not in checks
        ],
        release={"number": release.number, "partial": bool(left), "parent": release.parent},
    )
    write_report(adapter, draft / shelf.REPORT_FILE)
    return replace(release, left=left, partial=bool(left), files=store.hash_adapter(adapter))


def _record(
    tonight: Tonight, survey: Survey, result: Unlearned, erased: Sequence[Secret]
) -> Release:
    state, checks = tonight.settings.state, result.report.checks
    with edit_ledger(state, tonight.key) as ledger:
        # Those that only training made the model remember have no source yet.
        for secret in erased:
            if secret.fingerprint not in ledger.traces:
                tonight.found.sightings.trace(ledger, secret, secret.contexts)
    probing = survey.ledger.probing(survey.subject)
    assert probing is not None
    number = store.next_number(state)
    verdicts = {
        s.fingerprint: Verdict(Status.ERASED, measures=checks[s.fingerprint].measures)
        for s in erased
    }
    erasure = Erasure(
        result.subject,
        str(shelf.release_folder(state, number) / shelf.ADAPTER_FOLDER),
        result.report.gate,
        now(),
        verdicts,
        frozenset(context for secret in erased for context in secret.contexts),
        unverifiable=(survey.covered & survey.missing) - survey.given_up,
        failed=frozenset(result.report.failures.keys() | (survey.failed_later.keys() - verdicts)),
    )
    traced = {name: found for name, found in probing.verdicts.items() if name in ledger.traces}
    return Release(
        number,
        survey.ledger.current,
        erasure,
        replace(probing, verdicts=traced),
        ledger.traces,
        left={},
        partial=False,
        files={},
    )
