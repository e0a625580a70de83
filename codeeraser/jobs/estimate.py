"""`refresh --dry-run`: count the work, and estimate its time from a few probes."""

import time
from collections.abc import Iterable
from dataclasses import replace
from random import Random

from codeeraser.jobs.erase import begin, to_gate
from codeeraser.jobs.erase_options import Options
from codeeraser.jobs.plan import Plan
from codeeraser.jobs.run import Run
from codeeraser.results import DryRun
from codeeraser.scan.split import Secret

_SAMPLE = 12
# What a context costs the gate, in probes of one.
_TO_GATE = 1.5


def estimate(run: Run, options: Options) -> tuple[Plan, DryRun]:
    began = time.monotonic()
    plan = begin(run, options)
    if not (plan.unprobed or to_gate(plan, options)):
        return plan, DryRun(0, 0, 0, 0)
    pace, share = _time_a_sample(run, plan)
    to_probe, to_recheck = _count(plan.unprobed), sum(map(len, plan.unchecked.values()))
    settled = plan.covered | {secret.fingerprint for secret in plan.fresh}
    open_ = [secret for secret in plan.unprobed if secret.fingerprint not in settled]
    to_erase = _count(plan.fresh) + round(share * _count(open_))
    seconds = time.monotonic() - began + pace * (to_probe + _TO_GATE * to_recheck)
    if to_erase or plan.precautions:
        from codeeraser.jobs.duration import seconds_to_erase

        covered = len(open_) * (1 if plan.covers_all and plan.reference else share)
        seconds += seconds_to_erase(run.model, len(to_gate(plan, options)) + covered)
        seconds += pace * _TO_GATE * _count(plan.secrets)
    return plan, DryRun(to_probe, to_recheck, to_erase, round(seconds))


def _time_a_sample(run: Run, plan: Plan) -> tuple[float, float]:
    """Seconds for each context, and the share of them that is memorized."""
    from codeeraser.audit.stages import HIGHEST
    from codeeraser.audit.verdicts import probe_secrets

    singles = [
        replace(s, samples=(one,)) for s in plan.unprobed or plan.secrets for one in s.samples
    ]
    chosen = Random(0).sample(singles, min(_SAMPLE, len(singles)))
    numbered = [replace(secret, fingerprint=str(n)) for n, secret in enumerate(chosen)]
    model, began = run.model, time.monotonic()
    found = probe_secrets(model, numbered, HIGHEST, run.progress, title="Timing a sample")
    memorized = sum(verdict.memorized for own in found.values() for verdict in own.values())
    return (time.monotonic() - began) / len(chosen), memorized / len(chosen)


def _count(secrets: Iterable[Secret]) -> int:
    return sum(len(secret.samples) for secret in secrets)
