"""`--method codeeraser`: the selective unlearning loss of arXiv 2509.13755."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from codeeraser.unlearn.method import Example, Part, mean


@dataclass(frozen=True)
class Selective:
    """-NLL(secret) + gamma NLL(context) + lambda (-KL(secret) + alpha KL(retain)).

    As in the authors' code, each term is a mean over tokens, but for KL(retain), which is a sum.
    """

    learning_rate: float | None = None
    gamma: float = 0.1
    alpha: float = 1.0
    lambda_: float = 0.1

    usual_rate: ClassVar[float] = 1e-4
    compares: ClassVar[tuple[str, ...]] = ("secret",)
    bounded: ClassVar[bool] = False

    def forget_loss(self, example: Example) -> Tensor:
        ascent = -mean(example.secret.nll) - self.lambda_ * mean(example.secret.divergence)
        return ascent + self.gamma * mean(example.context.nll)

    def retain_loss(self, retain: Part) -> Tensor:
        return self.lambda_ * self.alpha * retain.divergence.sum()

    def schedule(self, steps_per_epoch: int, *, first: bool) -> list[float]:
        # Ascent has no floor, so the stopping rule is asked after every epoch.
        return [1.0] * steps_per_epoch
