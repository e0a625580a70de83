"""`--method ga`: gradient ascent, the first baseline of arXiv 2509.13755."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from codeeraser.audit.prompts.fitting import SHORT_TOKENS
from codeeraser.unlearn.method import Example, Method, mean


@dataclass(frozen=True)
class Ascent(Method):
    """-NLL(sample), as a mean over the context's tokens and the secret's alike."""

    context_tokens: ClassVar[int] = SHORT_TOKENS
    retains: ClassVar[bool] = False

    def forget_loss(self, example: Example) -> Tensor:
        return -mean(example.context.nll, example.secret.nll)
