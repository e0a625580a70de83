"""A quick look after each round, on prompts and code of its own, and whether training gains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from random import Random

from codeeraser.audit.examine import Audit, Result
from codeeraser.audit.measure import Trial
from codeeraser.audit.policies import GATES
from codeeraser.audit.prompts import short_prompt, unseen_prompt
from codeeraser.core.progress import Progress
from codeeraser.core.verdict import Metrics
from codeeraser.model.loaded import Model
from codeeraser.unlearn.schedule import Target

# Stricter than the gate's rate, so that the gate is likely to agree.
_FALSE_ALARMS = 1 / 200
# Training has stalled if what is left has not shrunk by a twentieth in so many rounds and steps.
_GAIN, _PATIENT_ROUNDS, _PATIENT_STEPS = 0.95, 3, 40


def look(
    student: Model, targets: Sequence[Target], thresholds: Metrics, progress: Progress, seed: str
) -> list[float]:
    """For each target, 0 if it passes, and otherwise the more the further it is from that. What
    it failed at the gate is tried again first of all.
    """
    gate, rng = GATES[student.settings.gate], Random(seed)
    again = [(n, trial) for n, target in enumerate(targets) for trial in target.failed]
    new = []
    for n, target in enumerate(targets):
        if target.precaution:
            continue
        piece = rng.choice(target.places)
        prompts = [short_prompt(student, piece)]
        prompts += [unseen_prompt(student, piece, "stopping", rng)] if gate.once else []
        new += [(n, Trial(piece, prompt, seed=seed)) for prompt in prompts]
    left = [0.0] * len(targets)
    for policy, trials in ((gate, again), (replace(gate, false_alarms=_FALSE_ALARMS), new)):
        audit = Audit(student, policy, thresholds, progress)
        results = audit.judge([trial for _, trial in trials], "Checking what is left to unlearn")
        for (n, _), result in zip(trials, results, strict=True):
            left[n] = max(left[n], _shortfall(result))
    return left


@dataclass
class Patience:
    """Fed what is left after each round, or after each gate."""

    # The steps that had been taken at each look since the last gain.
    _since: list[int] = field(default_factory=list)
    _least: float = math.inf

    def has_run_out(self, left: float, steps: int) -> bool:
        if left < _GAIN * self._least:
            self._least, self._since = left, []
        self._since.append(steps)
        return len(self._since) > _PATIENT_ROUNDS and steps - self._since[0] >= _PATIENT_STEPS


def _shortfall(result: Result) -> float:
    evidence = result.evidence
    distance = abs(evidence.z) if evidence.traits.fair else 10 / (1 + evidence.bits / 10)
    return 0.0 if result.decision.passes else 1 + evidence.ma + distance
