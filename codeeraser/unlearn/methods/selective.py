"""`--method codeeraser`: the selective unlearning loss of arXiv 2509.13755."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from codeeraser.unlearn.method import Example, Method, Part, mean


@dataclass(frozen=True)
class Selective(Method):
    """-NLL(secret) + gamma NLL(context) + lambda (-KL(secret) + alpha KL(retain)).

    As in the authors' code, each term is a mean over tokens, but for KL(retain), which is a sum.
    """

    gamma: float = 0.1
    alpha: float = 1.0
    lambda_: float = 0.1

    context_tokens: ClassVar[int] = 48

    def compares(self) -> tuple[str, ...]:
        return "secret", "retain"

    def forget_loss(self, example: Example) -> Tensor:
        ascent = -mean(example.secret.nll) - self.lambda_ * mean(example.secret.divergence)
        return ascent + self.gamma * mean(example.context.nll)

    def retain_loss(self, retain: Part) -> Tensor:
        return self.lambda_ * self.alpha * retain.divergence.sum()
