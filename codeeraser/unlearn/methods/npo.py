"""`--method npo`: negative preference optimization (Premptis 2025, equation 4.3.4)."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor
from torch.nn.functional import softplus

from codeeraser.unlearn.method import Example, Method


@dataclass(frozen=True)
class NegativePreference(Method):
    """(2 / beta) log(1 + (p / p_reference) ** beta), with p the whole secret's probability."""

    beta: float = 0.1

    retains: ClassVar[bool] = False

    def compares(self) -> tuple[str, ...]:
        return ("secret",)

    def forget_loss(self, example: Example) -> Tensor:
        assert example.secret.original_nll is not None
        log_ratio = (example.secret.original_nll - example.secret.nll).sum()
        return 2 / self.beta * softplus(self.beta * log_ratio)
