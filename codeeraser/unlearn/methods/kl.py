"""`--method kl`: ascent that KL on retain text holds back (Premptis 2025, equation 4.3.3)."""

from dataclasses import dataclass

from torch import Tensor

from codeeraser.unlearn.method import Example, Method, Part, mean


@dataclass(frozen=True)
class Regularized(Method):
    """-NLL(secret) + KL(retain), each a mean over tokens."""

    def compares(self) -> tuple[str, ...]:
        return ("retain",)

    def forget_loss(self, example: Example) -> Tensor:
        return -mean(example.secret.nll)

    def retain_loss(self, retain: Part) -> Tensor:
        return mean(retain.divergence)
