"""`--method gd`: gradient difference (Premptis 2025, equation 4.3.2)."""

from dataclasses import dataclass

from torch import Tensor

from codeeraser.unlearn.method import Example, Method, Part, mean


@dataclass(frozen=True)
class Difference(Method):
    """-NLL(secret) + lambda NLL(retain), each a mean over tokens."""

    lambda_: float = 1.0

    def forget_loss(self, example: Example) -> Tensor:
        return -mean(example.secret.nll)

    def retain_loss(self, retain: Part) -> Tensor:
        return self.lambda_ * mean(retain.nll)
