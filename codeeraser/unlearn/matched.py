"""`--method matched`: make a secret as likely as a fresh decoy in its place, and no less."""

import math
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from codeeraser.unlearn.course import MENDING_STEPS, Course, Step, chunks
from codeeraser.unlearn.method import Example, Method, Part, mean

_MATCH_WEIGHT, _CONTEXT_WEIGHT, _RETAIN_WEIGHT = 2.0, 2.0, 20.0
# Tokens differ by nature, so only one that is this far below its share counts as remembered.
_FLOOR = 0.6
_FIRST_EPOCHS, _LATER_EPOCHS = 10, 4
_FIRST_STEPS, _LATER_STEPS = 20, 8
_WARM_UP_STEPS = 2


@dataclass(frozen=True)
class Matched(Method):
    """With u the NLL of each of the secret's n units, and D the NLL of a decoy:

        2 Huber(mean(u) - D/n) + 2 mean(Huber(max(0, 0.6 D share - u))) - mean(log(1 - exp(-u)))
        + D/n + 2 KL(context) + 20 KL(retain)

    The first term is least where the secret is an ordinary value. The second keeps a few crushed
    tokens from standing in for the rest, and the third keeps a gradient where a token is all but
    certain. The fourth, the only one with a gradient through D, teaches that a fresh value goes
    here. A unit is a token of a random string, or all the tokens of a word.
    """

    chunk_size: int | None = None

    usual_rate: ClassVar[float] = 8e-4
    context_tokens: ClassVar[int] = 48
    bounded: ClassVar[bool] = True

    def compares(self) -> tuple[str, ...]:
        return "context", "retain"

    def forget_loss(self, example: Example) -> Tensor:
        assert example.decoy is not None
        opens = example.shares > 0
        units = torch.zeros_like(example.shares[opens]).index_add(
            0, (opens.cumsum(0) - 1).clamp(min=0), example.secret.nll
        )
        decoy = example.decoy.nll.sum()
        levels = decoy.detach() * example.shares[opens]
        shortfall = (_FLOOR * levels - units).relu()
        match = huber_loss(units.mean(), levels.mean()) + huber_loss(shortfall, 0 * levels)
        # Added rather than clamped, which would cut the gradient just where p is 1.
        unlikelihood = -torch.log(-torch.expm1(-units) + 1e-6)
        return (
            _MATCH_WEIGHT * match
            + mean(unlikelihood)
            + decoy / len(units)
            + _CONTEXT_WEIGHT * mean(example.context.divergence)
        )

    def retain_loss(self, retain: Part) -> Tensor:
        return _RETAIN_WEIGHT * mean(retain.divergence)

    def plan(self, course: Course) -> list[Step]:
        """Chunk after chunk. Training towards a level can go on after a secret has passed, so a
        batch also holds some that have in place.
        """
        steps: list[Step] = []
        passed = list(course.passed)
        for chunk in chunks(course.failing, self.chunk_size or len(course.failing) or 1) or [()]:
            held = min(len(passed), max(1, course.batch_size - len(chunk)))
            fresh = min(len(chunk), max(1, course.batch_size - held))
            to_erase, to_hold = course.endlessly(chunk), course.endlessly(passed)
            epoch = math.ceil(len(chunk) / fresh) if fresh else MENDING_STEPS
            for share in schedule(epoch, first=course.first):
                batch = [*islice(to_erase, fresh), *islice(to_hold, held)]
                steps.append(Step(batch, course.deal_retain(), course.rate * share))
            passed += chunk
        return steps


def schedule(steps_per_epoch: int, *, first: bool) -> list[float]:
    """Each step's share of the peak rate."""
    epochs, fewest = (_FIRST_EPOCHS, _FIRST_STEPS) if first else (_LATER_EPOCHS, _LATER_STEPS)
    steps = max(epochs * steps_per_epoch, fewest)
    peak = 1.0 if first else 0.5
    return [peak * min((i + 1) / _WARM_UP_STEPS, 1.1 - i / steps, 1) for i in range(steps)]
