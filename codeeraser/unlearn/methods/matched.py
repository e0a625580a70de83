"""`--method matched`: make a secret as likely as a fresh decoy in its place, and no less."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse, islice
from random import Random
from statistics import fmean
from typing import ClassVar

from torch import Tensor

from codeeraser.audit.measure import Trial, score
from codeeraser.audit.pieces import Piece, places_of
from codeeraser.audit.policies import KNOWN_Z
from codeeraser.audit.prompts import short_prompt
from codeeraser.core.progress import Progress
from codeeraser.model.adapters import scale_update
from codeeraser.model.loaded import Model
from codeeraser.unlearn.closed_form import revert_fine_tune
from codeeraser.unlearn.levels import has_reference, to_decoy, to_reference
from codeeraser.unlearn.method import Example, Method, Part, mean
from codeeraser.unlearn.schedule import Schedule, Step, chunks

_CONTEXT_WEIGHT, _RETAIN_WEIGHT = 10.0, 30.0
# Fine-tuning undoes an adapter much as scaling it down does. One that is trained to work at a
# third of its strength has to cancel the memory, where it could otherwise just muffle it.
_WEAK = 0.3, 0.7
# That overshoots a reference, so a round towards one takes only this share of its steps so. It
# takes none within so many nats a token, where the closed form has cancelled the memory.
_WEAK_SHARE, _NEAR = 0.6, 1.0
# Cut to our rank, the closed form takes back only a part of a full fine-tune, and is scaled up.
# More overshoots, and costs copying.
_STRENGTHS = 1.0, 1.25, 1.5
_FIRST_EPOCHS, _LATER_EPOCHS = 12, 4
_FIRST_STEPS, _LATER_STEPS = 24, 8
_WARM_UP_STEPS, _MOST_RETAIN_FACTOR = 2, 4
_MENDING_STEPS, _MENDING_RATE = 8, 0.15
# With a reference, for each nat a token that is left to go: the share of the peak rate, and the
# epochs. Then the least and the most of each.
_RATE_PER_NAT, _RATES = 0.25, (0.05, 0.6)
_EPOCHS_PER_NAT, _EPOCHS = 3, (2, 6)
_NEAR_STEPS = 8
_COPYING_ROWS, _MOST_LISTED_ROWS = 6, 256
# Against the code's. A retain set can differ from what is erased by no more than a name.
_LISTED_WEIGHT = 48.0
_MEASURED, _PROMPT_TOKENS = 12, 48


@dataclass(frozen=True)
class Matched(Method):
    """The loss of `unlearn/levels.py`, + 10 KL(context) + 30 KL(retain). With a reference, the
    adapter begins as `unlearn/closed_form.py` has it.
    """

    chunk_size: int | None = None

    usual_rate: ClassVar[float] = 1e-3
    context_tokens: ClassVar[int] = 48
    bounded: ClassVar[bool] = True

    def compares(self) -> tuple[str, ...]:
        return "context", "retain"

    def begin(self, student: Model, schedule: Schedule, progress: Progress) -> None:
        if student.reference:
            pieces, rng, listed = schedule.failing, schedule.rng, schedule.listed
            ordinary = filterfalse(set(listed).__contains__, schedule.retain)
            code = [*schedule.copying[:_COPYING_ROWS], *ordinary]
            kept = rng.sample(listed, min(len(listed), _MOST_LISTED_ROWS))
            revert_fine_tune(student, pieces, code, rng, progress, kept)
            scale_update(student, self._best_strength(student, pieces))

    def _best_strength(self, student: Model, pieces: Sequence[Piece]) -> float:
        """The first that brings the secrets near the reference, or else the nearest."""
        best, least = 1.0, math.inf
        for strength in _STRENGTHS:
            with student.changed.scaled(strength):
                nats = self.distance(student, pieces)
            if nats is None or nats >= least:
                break
            best, least = strength, nats
            if nats <= _NEAR:
                break
        return best

    def distance(self, student: Model, pieces: Sequence[Piece]) -> float | None:
        """From the reference, in nats a token. None if that knows all these secrets too."""
        if student.reference is None:
            return None
        firsts = [own[0] for own in places_of(pieces).values()]
        # At random, since every nth part of a set of records could be the same field.
        some = Random(0).sample(firsts, min(len(firsts), _MEASURED))
        trials = [Trial(p, short_prompt(student, p, _PROMPT_TOKENS)) for p in some]
        secrets = [scored.secret for scored in score(student, trials)]
        # One that it knows is far from its level, and has a round of its own once the rest pass.
        gaps = [
            abs(secret.reading.nll[at] - secret.reference.nll[at])
            for secret in secrets
            if secret.reference and secret.reference_z <= KNOWN_Z
            for at in secret.encoded.scored
        ]
        return fmean(gaps) if gaps else None

    def forget_loss(self, example: Example) -> Tensor:
        level = to_reference if has_reference(example.secret) else to_decoy
        return level(example) + _CONTEXT_WEIGHT * mean(example.context.divergence)

    def retain_loss(self, retain: Part) -> Tensor:
        return _RETAIN_WEIGHT * mean(retain.divergence)

    def plan(self, schedule: Schedule) -> list[Step]:
        """Chunk after chunk. Training towards a level can go on after a secret has passed, so a
        batch also holds some that have in place.
        """
        referenced = schedule.distance is not None
        # Retain code alone would pull a model that is near the reference back to the fine-tune.
        failing, passed = schedule.failing, list(schedule.passed)
        if referenced and not failing:
            failing, passed = list(islice(schedule.endlessly(passed), _NEAR_STEPS)), []
        steps: list[Step] = []
        for chunk in chunks(failing, self.chunk_size or len(failing) or 1):
            held = _held(schedule, len(chunk), len(passed))
            fresh = min(len(chunk), max(1, schedule.batch_size - held))
            to_erase, to_hold = schedule.endlessly(chunk), schedule.endlessly(passed)
            # A retain set's rows bring back what resembles them, so all that passed are then held.
            fewest = math.ceil(len(passed) / held) if held and schedule.listed else 0
            shares = rate_shares(math.ceil(len(chunk) / fresh), schedule, fewest)
            for index, share in enumerate(shares):
                batch = [*islice(to_erase, fresh), *islice(to_hold, held)]
                step = _step(schedule, batch, schedule.rate * share)
                if index < _weak_share(schedule) * len(shares):
                    strengths = schedule.rng.sample([schedule.rng.uniform(*_WEAK), 1.0], 2)
                    step = replace(step, strengths=strengths)
                steps.append(step if schedule.first else replace(step, resisting=chunk))
            passed += chunk
        # A brief round is too short to settle, and so ends by mending.
        settles = referenced or (steps and not schedule.brief)
        return steps if settles else steps + _mending(schedule)


def _held(schedule: Schedule, failing: int, passed: int) -> int:
    """How many pieces of a batch have passed before."""
    size = schedule.batch_size
    share = passed / (passed + _EPOCHS[1] * failing) if schedule.listed else 0
    return min(passed, max(1, size - failing, min(round(share * size), size - 1)))


def _far(schedule: Schedule) -> bool:
    """Such a round asks for a larger change, which is less likely to spare a retain set."""
    return bool(schedule.failing) and not schedule.listed and (schedule.distance or 0) > _NEAR


def _weak_share(schedule: Schedule) -> float:
    if schedule.distance is None:
        return 0.0 if schedule.listed else 1.0
    return _WEAK_SHARE if _far(schedule) else 0.0


def _step(schedule: Schedule, pieces: Sequence[Piece], rate: float) -> Step:
    """Teaching that a fresh value goes here would unteach copying one, so a row asks for that.
    A retain set resembles what is erased, so each piece is set against one of its rows. All rows
    count more after mending, or the next round would undo that.
    """
    code, factor = schedule.deal_retain(), min(1 + schedule.mended, _MOST_RETAIN_FACTOR)
    copying, listed = (
        schedule.rng.sample(rows, min(len(rows), count))
        for rows, count in ((schedule.copying, 1), (schedule.listed, len(pieces)))
    )
    kinds = (code, 1.0), (copying, 1.0), (listed, _LISTED_WEIGHT)
    weights = [factor * weight / len(rows) for rows, weight in kinds for _ in rows]
    retain = [*code, *copying, *listed]
    # Beside secrets that are held in place, the damage would add up from night to night.
    far = _far(schedule) and not schedule.passed
    return Step(pieces, retain, rate, retain_weights=weights, far=far)


def _mending(schedule: Schedule) -> list[Step]:
    """Retain code alone: with secrets in the batch, the damage would stay about as it is."""
    rate = schedule.rate * _MENDING_RATE
    return [
        replace(_step(schedule, (), rate), fresh_optimizer=not index)
        for index in range(_MENDING_STEPS)
    ]


def rate_shares(steps_per_epoch: int, schedule: Schedule, fewest: int = 0) -> list[float]:
    """Each step's share of the peak rate."""
    if (nats := schedule.distance) is not None:
        epochs = round(_within(_EPOCHS_PER_NAT * nats, _EPOCHS))
        steps = max(epochs * steps_per_epoch, epochs + _NEAR_STEPS // (1 if schedule.first else 2))
        peak = _within(_RATE_PER_NAT * nats, _RATES)
    elif schedule.first and not schedule.brief:
        steps, peak = max(_FIRST_EPOCHS * steps_per_epoch, _FIRST_STEPS), 1.0
    else:
        steps = max(_LATER_EPOCHS * steps_per_epoch, _LATER_STEPS)
        peak = 1.0 if schedule.first else 0.5
    steps = max(steps, fewest)
    return [peak * min((i + 1) / _WARM_UP_STEPS, 1.1 - i / steps, 1) for i in range(steps)]


def _within(value: float, limits: tuple[float, float]) -> float:
    return min(max(value, limits[0]), limits[1])
