"""`verify`: put any adapter through the gate, trusting no result that came with it."""

from pathlib import Path

from msgspec.structs import replace

from codeeraser.audit.checks import pieces_to_check
from codeeraser.audit.examine import Audit
from codeeraser.audit.gate import GateReport, run_gate
from codeeraser.audit.policies import THOROUGH
from codeeraser.audit.stress.attacks import Attacker
from codeeraser.audit.stress.thorough import Thorough, check_thoroughly, require_room
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.gate_result import FINE_TUNE_STEPS
from codeeraser.core.model_id import ModelId
from codeeraser.core.records import now
from codeeraser.core.verdict import PROBE_VERSION, Status, Verdict
from codeeraser.jobs.plan import Plan
from codeeraser.jobs.probe import (
    make_plan,
    record_check,
    record_probes,
    require_fit,
    require_reference,
)
from codeeraser.jobs.run import Run
from codeeraser.model.adapters.attached import saved_adapter
from codeeraser.model.adapters.merge import require_mergeable
from codeeraser.scan.split import Secret
from codeeraser.state.manifest import read_manifest
from codeeraser.state.records import Erasure

_MOST_STEPS = 100_000


def verify(
    run: Run, adapter: Path, *, thorough: bool = False, fine_tune: int = False
) -> tuple[Plan, GateReport | None]:
    """Where the secrets would stand under `adapter`. With none memorized there is no report."""
    steps = FINE_TUNE_STEPS if fine_tune is True else fine_tune
    if not 0 <= steps <= _MOST_STEPS:
        raise CodeEraserError(f"Give --fine-tune a number of steps up to {_MOST_STEPS:,}.")
    how = Thorough(run.settings.state, steps) if thorough or fine_tune else None
    if fine_tune:
        require_mergeable(run.model)
    require_reference(run, adapter)
    require_fit(run.model, adapter)
    run.prepare_network()
    if how:
        require_room(run.model, how)
    thresholds = run.thresholds
    record_probes(run, run.model, run.secrets)
    plan, seed = make_plan(run).under(None), f"verify {run.settings.seed}"
    with saved_adapter(run.model, adapter) as adapted:
        if not (pieces := {s.fingerprint: pieces_to_check(s) for s in claimed(plan, adapter)}):
            return plan, None
        others = [secret for secret in plan.unmemorized if secret.fingerprint not in pieces]
        code = run.corpus().held_out
        report = run_gate(adapted, pieces, others, thresholds, code, run.progress, seed=seed)
    if how:
        audit = Audit(run.model, THOROUGH, thresholds, run.progress, f"thorough {seed}")
        every = [piece for own in pieces.values() for piece in own]
        attacker = Attacker.of(run.model, every, seed, run.progress)
        attacking = attacker if attacker.groups else None
        report = check_thoroughly(audit, adapter, pieces, report, how, attacking)
    check = erasure_of(report, adapted.model_id, adapter, plan)
    if not report.passed:
        # A doubt fails this check. It may be luck, so it does not stay with the adapter.
        checks = report.checks.items()
        doubts = {n for n, own in checks if all(failure.unsure for failure in own.failures)}
        check = replace(check, verdicts={}, contexts=frozenset(), failed=check.failed - doubts)
    check = with_earlier_failures(run, check)
    record_check(run, check)
    covered = {name for old in run.store.erasures_of(adapted.model_id) for name in old.covered}
    return plan.under(replace(check, unverifiable=plan.missing & covered)), report


def claimed(plan: Plan, adapter: Path) -> list[Secret]:
    """The secrets to hold the adapter to: those that its manifest lists as erased, and that the
    model shows memory of. If there are none, it is held to all the memorized secrets.
    """
    manifest = read_manifest(adapter)
    listed = {secret.fingerprint for secret in manifest.secrets} if manifest else set()
    listed -= plan.missing
    return [secret for secret in plan.suspected if secret.fingerprint in listed] or plan.erasable


def erasure_of(report: GateReport, model_id: ModelId, folder: Path, plan: Plan) -> Erasure:
    passed = {name: c for name, c in report.checks.items() if name not in report.failures}
    return Erasure(
        model_id,
        report.gate,
        now(),
        {name: Verdict(Status.ERASED, measures=check.measures) for name, check in passed.items()},
        frozenset(context for name in passed for context in plan.at_hand[name].contexts),
        str(folder.resolve()),
        PROBE_VERSION,
        failed=frozenset(report.failures),
        reference=plan.reference,
    )


def with_earlier_failures(run: Run, check: Erasure) -> Erasure:
    failed = run.store.failures_of(check.model_id)
    if count := len(failed.intersection(check.verdicts)):
        run.progress.say(
            f"This adapter failed an earlier check for {count} of these secrets, so they stay "
            "`memorized`. `refresh` makes a new adapter."
        )
    return check.failing(failed)
