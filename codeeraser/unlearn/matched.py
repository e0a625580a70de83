"""`--method matched`: make a secret as likely as a fresh decoy in its place, and no less."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from codeeraser.unlearn.method import Example, Part, mean

_CONTEXT_WEIGHT = 2.0
_RETAIN_WEIGHT = 10.0
_FIRST_EPOCHS, _LATER_EPOCHS = 10, 4
_FIRST_STEPS, _LATER_STEPS = 16, 8
_WARM_UP_STEPS = 2


@dataclass(frozen=True)
class Matched:
    """Huber(decoy's NLL - secret's NLL) - log(1 - p(secret)) + NLL(decoy)
    + 2 KL(context) + 10 KL(retain).

    The first term has its minimum where the secret is an ordinary value. The second keeps a
    gradient where p is near 1, and the third teaches that a fresh value goes here.
    """

    learning_rate: float = 4e-4

    compares: ClassVar[tuple[str, ...]] = ("context",)
    bounded: ClassVar[bool] = True

    def forget_loss(self, example: Example) -> Tensor:
        assert example.decoy is not None
        # A unit is a token of a random string, or all the tokens of a word. Each is matched to
        # its share of the decoy's NLL, so that a few crushed tokens cannot stand in for the rest.
        opens = example.shares > 0
        units = torch.zeros_like(example.shares[opens]).index_add(
            0, (opens.cumsum(0) - 1).clamp(min=0), example.secret.nll
        )
        level = example.decoy.nll.sum().detach() * example.shares[opens]
        # Added rather than clamped, which would cut the gradient just where p is 1.
        unlikelihood = -torch.log(-torch.expm1(-units) + 1e-6)
        return (
            huber_loss(units, level)
            + mean(unlikelihood)
            + example.decoy.nll.sum() / len(units)
            + _CONTEXT_WEIGHT * mean(example.context.divergence)
        )

    def retain_loss(self, retain: Part) -> Tensor:
        return _RETAIN_WEIGHT * mean(retain.divergence)

    def learning_rates(self, steps_per_epoch: int, *, first: bool) -> list[float]:
        epochs, fewest = (_FIRST_EPOCHS, _FIRST_STEPS) if first else (_LATER_EPOCHS, _LATER_STEPS)
        steps = max(epochs * steps_per_epoch, fewest)
        peak = self.learning_rate if first else self.learning_rate / 2
        return [peak * min((i + 1) / _WARM_UP_STEPS, 1.1 - i / steps, 1) for i in range(steps)]
