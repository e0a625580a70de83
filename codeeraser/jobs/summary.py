"""The result of a job with a model, from the plan that it ended with."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from codeeraser import results
from codeeraser.audit.pieces import cut_pieces
from codeeraser.audit.policies import PROBE
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.verdict import Status
from codeeraser.jobs.erase_options import Erased
from codeeraser.jobs.findings import finding_result, in_order, skipped_results
from codeeraser.jobs.plan import Plan
from codeeraser.jobs.releases import folder_to_serve, release_result
from codeeraser.jobs.run import Run
from codeeraser.scan.split import Secret
from codeeraser.state.catches import read_caught
from codeeraser.state.current import read_current
from codeeraser.state.manifest import ErrorRate
from codeeraser.state.records import Trace
from codeeraser.state.status import priority

if TYPE_CHECKING:
    from codeeraser.audit.gate import GateReport


def audit_result(
    run: Run, plan: Plan, report: "GateReport | None" = None, adapter: Path | None = None
) -> results.AuditResult:
    secrets = [_secret(plan, name, report) for name in _most_urgent_first(plan)]
    traces = run.found.followed(run.store.ledger.all(Trace))
    known = plan.memorized | (traces.keys() if plan.model_id.adapter is None else set())
    settled = {name for name, trace in traces.items() if trace.given_up} | plan.covered
    elsewhere = len(known - settled - plan.standings.keys())
    exposed = any(secret.status is Status.MEMORIZED for secret in secrets)
    bad = (bool(plan.left) if run.whole else exposed) or bool(report and not report.passed)
    unread = any(item.failed for item in run.found.skipped)
    unread |= bool(run.discovery and run.discovery.is_open)
    rate = error_rate(plan)
    model, reference = run.loaded, plan.reference
    return results.AuditResult(
        schema=1,
        findings=in_order(f for secret in plan.secrets for f in _findings(plan, secret, report)),
        skipped=skipped_results(run.found.skipped),
        exit_code=results.exit_code(bad=bad, incomplete=unread or bool(run.whole and elsewhere)),
        secrets=secrets,
        model=results.Model.of(plan.model_id),
        reference=model.reference.name if model and model.reference else reference,
        suggested_reference=model.card_base if model else None,
        expected_false_alarms=round(rate.places * rate.false_alarms, 6),
        thresholds=run.known_thresholds,
        adapter=str(adapter) if adapter else None,
        gate=report.result if report else None,
        memorized_elsewhere=elsewhere,
        missing=[secret for secret in secrets if secret.fingerprint in plan.missing],
        left=plan.left,
        refusal=None,
        discovery=run.discovery,
    )


def erase_result(run: Run, done: Erased, out: Path | None) -> results.AuditResult:
    """`out` is where the adapter is, if there is one."""
    result = audit_result(run, done.plan, done.report, out)
    return (
        replace(result, refusal=done.refusal, hint=done.hint, exit_code=1)
        if done.refusal
        else result
    )


def refresh_result(
    run: Run, done: Erased, dry_run: results.DryRun | None = None
) -> results.RefreshResult:
    plan = done.plan
    state, release = run.settings.state, plan.served.release
    served = folder_to_serve(state, release.number) if release else None
    result = erase_result(run, done, served)
    if release is None and (own := read_current(state).get(plan.model_id.name)):
        release = next((r for r in run.store.releases() if r.number == own.release), None)
    incomplete = any(item.failed for item in result.skipped) or bool(result.memorized_elsewhere)
    incomplete |= bool(run.discovery and run.discovery.is_open)
    code = results.exit_code(bad=bool(plan.left or done.refusal), incomplete=incomplete)
    findings = [replace(finding, failures=finding.failures or []) for finding in result.findings]
    return results.RefreshResult(
        **asdict(replace(result, findings=findings, exit_code=0 if dry_run else code)),
        release=release_result(release, current=True) if release else None,
        released=done.released,
        probed=done.probed,
        rechecked=done.rechecked,
        trained=done.report is not None,
        out_of_time=done.out_of_time,
        guard=caught_by_guard(run, plan),
        dry_run=dry_run,
    )


def error_rate(plan: Plan) -> ErrorRate:
    """It holds where decoys are fair. A value that is typed elsewhere may have been guessed."""
    samples = (sample for secret in plan.secrets for sample in secret.samples)
    places = sum(piece.fair for sample in samples for piece in cut_pieces(sample))
    return ErrorRate(PROBE.false_alarms, places, plan.reference)


def caught_by_guard(run: Run, plan: Plan) -> list[results.Caught]:
    """No release fails for the lack of it."""
    try:
        return read_caught(run.settings.state, run.key, plan.labels)
    except CodeEraserError as error:
        run.progress.say(str(error))
        return []


def _most_urgent_first(plan: Plan) -> list[str]:
    ranks = {
        name: priority(one, plan.labels[name].category) for name, one in plan.standings.items()
    }
    return sorted(ranks, key=ranks.__getitem__, reverse=True)


def _secret(plan: Plan, name: str, report: "GateReport | None") -> results.Secret:
    standing, own = plan.standings[name], plan.at_hand.get(name)
    before = plan.before(own) if own and name not in plan.missing else standing.verdict
    erased = standing.verdict.measures if standing.erasure else None
    return replace(
        results.Secret.of(name, plan.labels[name], standing.verdict),
        commit=own.findings[0].commit if own else None,
        rotated=standing.rotated,
        before=before.measures,
        after=(report.measures(name) if report else None) or erased,
        failures=tuple(report.failures.get(name, ())) if report else (),
    )


def _findings(plan: Plan, secret: Secret, report: "GateReport | None") -> Iterator[results.Finding]:
    """The figures are each place's own."""
    name, standing = secret.fingerprint, plan.standings[secret.fingerprint]
    for finding, context in zip(secret.findings, secret.context_ids, strict=True):
        result = finding_result(finding, name, standing, context)
        own = None if name in plan.missing else plan.verdicts[name].get(context)
        before = own.measures if own else result.probe
        after = report.measures_at(name, context) if report else None
        result = replace(result, probe=(after or result.probe) if standing.erasure else before)
        if report:
            failures = report.failures.get(name, [])
            result = replace(result, before=before, after=after, failures=failures)
        yield result
