"""`probe`: which secrets does the model know, and does the served adapter hold at new places?"""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.ollama import is_gguf
from codeeraser.core.progress import Progress
from codeeraser.core.records import now
from codeeraser.core.verdict import PROBE_VERSION, Status, Verdict
from codeeraser.jobs.plan import Plan
from codeeraser.jobs.run import Run
from codeeraser.jobs.selection import Selection
from codeeraser.scan.split import Secret
from codeeraser.state.manifest import read_manifest, require_same_base
from codeeraser.state.records import Erasure, Trace

if TYPE_CHECKING:
    from codeeraser.model.loaded import Model

# Verdicts are stored, and the clock is read, after about this many contexts.
_CONTEXTS_PER_BATCH = 256


def probe(run: Run, *, reuse: bool = False) -> Plan:
    """`reuse` takes the verdicts that the ledger has for this model."""
    record_probes(run, run.model, make_plan(run).unprobed if reuse else run.secrets)
    recheck(run, make_plan(run))
    return make_plan(run)


def probe_adapter(run: Run, folder: Path) -> Plan:
    """What it shows counts against that adapter, if the adapter is on record."""
    require_fit(run.model, folder)
    from codeeraser.model.loader import with_adapter

    thresholds = run.thresholds
    with with_adapter(run.model, folder) as adapted:
        record_probes(run, adapted, run.secrets)
    plan = Plan(adapted.model_id, thresholds, run.store.served(adapted.model_id), run.secrets, {})
    failed = frozenset(secret.fingerprint for secret in plan.erasable)
    record_check(run, Erasure(adapted.model_id, "probe", now(), {}, frozenset(), failed=failed))
    return plan


def make_plan(run: Run, selection: Selection | None = None) -> Plan:
    """From the ledger as it is now, which also learns where the memorized secrets stand."""
    ledger, model_id, thresholds = run.store.ledger, run.model_id, run.known_thresholds
    secrets, settings = run.secrets, run.settings
    with ledger.transaction():
        ledger.add_verdicts(model_id, thresholds, {}, run.reference)
        memorized = ledger.fingerprints(model_id, memorized=True)
        for secret in (s for s in secrets if s.fingerprint in memorized):
            found = ledger.verdicts(model_id, secret.fingerprint)
            if contexts := {c for c in secret.contexts if c in found and found[c].memorized}:
                run.found.sightings.trace(ledger, secret, contexts)
    served, traces = (
        run.store.served(model_id, settings.gate),
        run.found.followed(ledger.all(Trace)) if run.whole else {},
    )
    asked = run.reference, selection or Selection(), settings.method == "matched"
    return Plan(model_id, thresholds, served, secrets, traces, *asked)


def record_probes(
    run: Run, model: "Model", secrets: Sequence[Secret], deadline: float = math.inf
) -> int:
    """Returns how many contexts it got through. The first batch runs however late it is."""
    from codeeraser.audit.verdicts import probe_secrets

    ledger, parts, done, _ = run.store.ledger, list(batches(secrets)), 0, run.model_id
    outer, inner = (run.progress, Progress()) if len(parts) > 1 else (Progress(), run.progress)
    for batch in outer.track("Probing the model", parts):
        if done and time.monotonic() >= deadline:
            break
        verdicts = probe_secrets(model, batch, lambda: run.thresholds, inner)
        thresholds = run.known_thresholds
        with ledger.transaction():
            ledger.add_verdicts(model.model_id, thresholds, verdicts, run.reference)
        done += sum(len(secret.samples) for secret in batch)
    return done


def recheck(run: Run, plan: Plan) -> int:
    """Gate the served adapter in the new contexts of its secrets. Returns how many there are."""
    if not (plan.parent and (new := plan.unchecked)) or plan.served.gate_doubt:
        return 0
    from codeeraser.audit.checks import check_secrets, pieces_to_check
    from codeeraser.audit.examine import Audit
    from codeeraser.audit.policies import GATES
    from codeeraser.model.loader import with_adapter

    pieces = {
        name: [p for p in pieces_to_check(plan.at_hand[name]) if p.sample.context_id in contexts]
        for name, contexts in new.items()
    }
    folder, gate, thresholds = Path(plan.parent.folder), plan.parent.gate, run.thresholds
    with with_adapter(run.model, folder) as adapted:
        seed = f"erase {run.settings.seed}"
        audit = Audit(adapted, GATES[gate], thresholds, run.progress, seed)
        checks = check_secrets(audit, pieces)
    failed = frozenset(name for name, check in checks.items() if check.failures)
    passed = {
        n: Verdict(Status.ERASED, measures=checks[n].measures) for n in checks.keys() - failed
    }
    contexts = frozenset(context for name in new.keys() - failed for context in new[name])
    check = Erasure(adapted.model_id, gate, now(), passed, contexts, "", PROBE_VERSION)
    record_check(run, structs.replace(check, failed=failed, reference=plan.reference))
    return sum(map(len, new.values()))


def record_check(run: Run, check: Erasure) -> None:
    if run.store.erasures_of(check.model_id):
        trace_new(run, check.failed)
        run.store.add_check(check)


def trace_new(run: Run, fingerprints: frozenset[str]) -> None:
    """What only an adapter gives away has no source on record yet, and erasing will need one."""
    ledger = run.store.ledger
    with ledger.transaction():
        for secret in run.secrets:
            if secret.fingerprint in fingerprints and not ledger.get(Trace, secret.fingerprint):
                run.found.sightings.trace(ledger, secret, secret.contexts)


def require_fit(model: "Model", adapter: Path) -> None:
    """Refuse an adapter for another base before any long work."""
    from codeeraser.model.loader import with_adapter

    require_same_base(adapter, base := model.model_id)
    if not (read_manifest(adapter) or is_gguf(base.name)):
        from codeeraser.model.adapters.named_base import require_named_base

        name = base.merged or base.name
        require_named_base(adapter, name, Path(name), Progress())
    with with_adapter(model, adapter):
        pass


def require_reference(run: Run, adapter: Path) -> None:
    """Without the reference, a gate cannot see the secrets that only it showed."""
    manifest = read_manifest(adapter)
    if manifest and manifest.test and manifest.test.reference and not run.reference:
        raise CodeEraserError(
            f"The adapter in {adapter} was made with a reference, and a check without one would "
            "pass secrets that it does not erase. Give --reference the model before the fine-tune."
        )


def batches(secrets: Sequence[Secret], size: int = _CONTEXTS_PER_BATCH) -> Iterator[list[Secret]]:
    """A secret with many contexts comes in parts."""
    samples = [(secret, sample) for secret in secrets for sample in secret.samples]
    for first in range(0, len(samples), size):
        parts: dict[str, Secret] = {}
        for secret, sample in samples[first : first + size]:
            part = parts.get(secret.fingerprint) or replace(secret, samples=())
            parts[secret.fingerprint] = replace(part, samples=(*part.samples, sample))
        yield list(parts.values())
