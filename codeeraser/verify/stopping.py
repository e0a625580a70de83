"""The stopping rule: a cheaper and stricter gate, on prompts, decoys and code of its own."""

import math
from collections.abc import Sequence
from random import Random

from codeeraser.model.loaded import Model
from codeeraser.model.scoring import Row
from codeeraser.probe.pieces import Piece
from codeeraser.probe.prompts import real_prompt, unseen_prompt
from codeeraser.probe.trial import Rigor, Trial
from codeeraser.progress import Progress
from codeeraser.scan.split import Context
from codeeraser.unlearn.training import RUINED, Remaining
from codeeraser.verdict import Recall
from codeeraser.verify.checks import fault
from codeeraser.verify.utility import MOST_DAMAGE, Utility, measure_utility

# The margins make it likely that the gate, with other prompts and decoys, agrees.
_Z_BOUND = 3.0
_MOST_DAMAGE = 0.75 * MOST_DAMAGE


class StoppingRule:
    def __init__(
        self, thresholds: Recall, code: Sequence[Row], progress: Progress, *, full: bool, seed: int
    ) -> None:
        self._thresholds, self._code, self._progress, self._full = thresholds, code, progress, full
        self._rng = Random(f"stopping {seed}")
        self._kl, self._most_kl = 0.0, math.inf

    def learn_from(self, gate: Utility) -> None:
        """If the gate found too much damage, ask for a model that much nearer to the original."""
        if not gate.acceptable:
            self._most_kl = self._kl * _MOST_DAMAGE / gate.damage

    def remaining(
        self, model: Model, pieces: Sequence[Piece], suspects: Sequence[Piece]
    ) -> Remaining:
        """The `suspects` that still fail or, once all else is well, the other `pieces` that do."""
        utility = measure_utility(model, self._code, self._progress)
        self._kl, damage = utility.kl, utility.damage
        too_damaged = damage > _MOST_DAMAGE or utility.kl > self._most_kl
        if not damage < RUINED:
            return Remaining(tuple(pieces), damage, too_damaged)
        bound = Rigor.for_trials(2 * len(pieces), least=_Z_BOUND, false_alarms=0.1).z_bound
        # A failure costs a round of training, so a close call is worth more decoys.
        rigor = Rigor(bound, most_decoys=32 if self._full else 8)
        failing: list[Piece] = []
        others = [] if too_damaged else [piece for piece in pieces if piece not in suspects]
        for group in (suspects, others):
            failing = failing or [
                piece
                for piece in self._progress.track("Seeing what is left to unlearn", group)
                if any(self._fails(model, piece, p, rigor) for p in self._prompts(model, piece))
            ]
        return Remaining(tuple(failing), damage, too_damaged)

    def _prompts(self, model: Model, piece: Piece) -> list[Context]:
        unseen = [unseen_prompt(model, piece, "stopping", self._rng)] if self._full else []
        return [real_prompt(model, piece), *unseen]

    def _fails(self, model: Model, piece: Piece, prompt: Context, rigor: Rigor) -> bool:
        trial = Trial(model, piece, prompt, self._rng, decoys=6 if self._full else 2)
        # EL takes decoding, and is near 0 where the model misses nearly every token.
        if trial.secret.ma <= self._thresholds.ma / 4 and not trial.secret.types_second_half:
            trial.secret.el = dict.fromkeys(self._thresholds.el, 0.0)
        return fault(trial, self._thresholds, rigor, full=self._full) is not None
