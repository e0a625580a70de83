"""`--method agad`: alternating gradient ascent and descent (Premptis 2025, algorithm 1)."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from codeeraser.model.likelihoods import Row
from codeeraser.unlearn.method import Example, Method, mean
from codeeraser.unlearn.schedule import Schedule, Step, chunks


@dataclass(frozen=True)
class Alternating(Method):
    """Ascent on one chunk's secrets after another. After every 1 / `interleaving` chunks comes
    annealing: descent on a fresh sample of the retain set. Each phase has its own optimizer.

    The defaults are the thesis's first run, but for annealing's rate. The thesis's retain set
    was memorized already; on other text, twice the rate of forgetting overfits.
    """

    chunk_size: int = 32
    epochs: int = 4
    interleaving: float = 1.0
    annealing_fraction: float = 0.25
    annealing_rate: float | None = None
    annealing_epochs: int = 4
    final_annealing: bool = False

    def forget_loss(self, example: Example) -> Tensor:
        return -mean(example.secret.nll)

    def plan(self, schedule: Schedule) -> list[Step]:
        steps: list[Step] = []
        for number, chunk in enumerate(chunks(schedule.failing, self.chunk_size), start=1):
            batches = [batch for _ in range(self.epochs) for batch in schedule.epoch(chunk)]
            steps += [Step(batch, (), schedule.rate, i == 0) for i, batch in enumerate(batches)]
            if self.interleaving and number % round(1 / self.interleaving) == 0:
                count = max(1, round(self.annealing_fraction * len(schedule.retain)))
                steps += self._anneal(
                    schedule, schedule.rng.sample(schedule.retain, count), self.annealing_epochs
                )
        return steps + (self._anneal(schedule, schedule.retain, 1) if self.final_annealing else [])

    def _anneal(self, schedule: Schedule, rows: Sequence[Row], epochs: int) -> list[Step]:
        rate = self.annealing_rate or schedule.rate / 10
        batches = [batch for _ in range(epochs) for batch in schedule.epoch(rows)]
        return [Step((), batch, rate, i == 0) for i, batch in enumerate(batches)]
