"""What is known of each target between gates, and whether training still gains."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from random import Random

from codeeraser.audit.examine import Audit, Result
from codeeraser.audit.measuring.measure import Trial
from codeeraser.audit.prompts.fitting import short_prompt, unseen_prompt
from codeeraser.unlearn.schedule import FULL_ROUND, Target

# Training has stalled if what is left has not shrunk by a twentieth in so many rounds or gates.
_GAIN, _PATIENCE = 0.95, 5


@dataclass
class Watch:
    """The latest result of each trial that has failed or only just passed."""

    results: list[Result] = field(default_factory=list)

    def look(self, audit: Audit, trained: Sequence[Target]) -> None:
        """After a round: those trials again, and a new prompt for each target that it was for."""
        rng, model, trials = Random(audit.seed), audit.model, [one.trial for one in self.results]
        for piece in (rng.choice(target.places) for target in trained if not target.precaution):
            unseen = unseen_prompt(model, piece, "stopping", rng)
            prompt = unseen if audit.policy.once else short_prompt(model, piece)
            trials.append(Trial(piece, prompt, "a new prompt", audit.seed))
        found = audit.judge(trials, "Checking what is left to unlearn")
        self.results = [r for r in found if r.excess or r.is_far_off or not r.trial.is_held_out]

    def excesses(self) -> list[Result]:
        """At the worst place of each target that a correction can help."""
        ordered = sorted(self.results, key=lambda one: (one.excess > 0, abs(one.excess)))
        return [*{one.trial.piece.identity: one for one in ordered if one.excess}.values()]

    def with_failures(self, targets: Sequence[Target]) -> list[Target]:
        """Each with a trial that it is far from passing, if training may see one."""
        trials = (r.trial for r in self.results if r.is_far_off and not r.trial.is_held_out)
        failed = {trial.piece.identity: trial for trial in trials}
        return [replace(one, failed=failed.get(one.places[0].identity)) for one in targets]

    def calibrate(self, audit: Audit) -> None:
        """The gate tries some prompts without the reference, and then overstates the excess."""
        plain = [replace(r.trial, calibrated=True) for r in self.results if not r.trial.calibrated]
        kept = [one for one in self.results if one.trial.calibrated]
        self.results = kept + (audit.judge(plain, "Comparing with the reference") if plain else [])

    def look_again(self, audit: Audit, corrected: Iterable[Result]) -> None:
        identities = {one.trial.piece.identity for one in corrected}
        stale = [one.trial for one in self.results if one.trial.piece.identity in identities]
        kept = [one for one in self.results if one.trial.piece.identity not in identities]
        self.results = kept + audit.judge(stale, "Checking the corrections")

    def failing(self, targets: Sequence[Target], *, far_off: bool = False) -> list[int]:
        failed = (r for r in self.results if (r.is_far_off if far_off else not r.decision.passes))
        identities = {one.trial.piece.identity for one in failed}
        return [n for n, target in enumerate(targets) if target.places[0].identity in identities]

    @property
    def left(self) -> float:
        """The more, the further the trials are from passing."""
        return sum(
            1 + e.ma + (abs(e.z) if e.traits.fair else 10 / (1 + e.bits / 10))
            for e in (one.evidence for one in self.results if not one.decision.passes)
        )


@dataclass
class Patience:
    """Fed what is left after each round, or after each gate."""

    _least: float = math.inf
    _since: float = 0

    @property
    def has_gained(self) -> bool:
        return self._since == 0

    def has_run_out(self, left: float, steps: int = FULL_ROUND) -> bool:
        """A round of ascent may be a single step, so a short round counts for less."""
        self._since += min(steps / FULL_ROUND, 1)
        if left < _GAIN * self._least:
            self._least, self._since = left, 0
        return self._since >= _PATIENCE
