"""`--method cu`: constraint-based unlearning, the second baseline of arXiv 2509.13755."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from codeeraser.audit.prompts.fitting import SHORT_TOKENS
from codeeraser.unlearn.method import Example, Method, Part, mean


@dataclass(frozen=True)
class Constrained(Method):
    """-NLL(sample) + lambda (-KL(sample) + alpha KL(retain)).

    The sample is the context and the secret. KL(retain) is a sum, as it is in `Selective`.
    """

    alpha: float = 1.0
    lambda_: float = 0.1

    context_tokens: ClassVar[int] = SHORT_TOKENS

    def compares(self) -> tuple[str, ...]:
        return "secret", "context", "retain"

    def forget_loss(self, example: Example) -> Tensor:
        context, secret = example.context, example.secret
        away = mean(context.divergence, secret.divergence)
        return -mean(context.nll, secret.nll) - self.lambda_ * away

    def retain_loss(self, retain: Part) -> Tensor:
        return self.lambda_ * self.alpha * retain.divergence.sum()
