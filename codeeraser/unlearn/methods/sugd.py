"""`--method sugd`: sequential unlearning with gradient difference (Premptis 2025, algorithm 2)."""

from dataclasses import dataclass

from torch import Tensor

from codeeraser.unlearn.method import Example, Method, Part, mean
from codeeraser.unlearn.schedule import Schedule, Step, chunks


@dataclass(frozen=True)
class Sequential(Method):
    """-NLL(secret) + lambda NLL(retain), or KL(retain), on one chunk after another.

    A step has one secret and the `retain_ratio` rows that were dealt to it, in the same order
    at each epoch. Each chunk has a fresh optimizer, whose rate falls linearly to 0. The defaults
    are those of the thesis's table 5.3.
    """

    chunk_size: int = 32
    epochs: int = 5
    retain_ratio: int = 7
    retain_term: str = "ce"
    lambda_: float = 1.0

    def compares(self) -> tuple[str, ...]:
        return ("retain",) if self.retain_term == "kl" else ()

    def forget_loss(self, example: Example) -> Tensor:
        return -mean(example.secret.nll)

    def retain_loss(self, retain: Part) -> Tensor:
        return self.lambda_ * mean(retain.divergence if self.retain_term == "kl" else retain.nll)

    def plan(self, schedule: Schedule) -> list[Step]:
        steps: list[Step] = []
        for chunk in chunks(schedule.failing, self.chunk_size):
            pairs = [
                (piece, schedule.deal_retain(self.retain_ratio)) for piece in chunk
            ] * self.epochs
            steps += [
                Step((piece,), rows, schedule.rate * (1 - i / len(pairs)), fresh_optimizer=i == 0)
                for i, (piece, rows) in enumerate(pairs)
            ]
        return steps
