"""What an adapter costs on ordinary code."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from codeeraser.model.loaded import Model
from codeeraser.model.scoring import Row, kl_divergence, log_probabilities, token_nll
from codeeraser.progress import Progress

MOST_DAMAGE = 0.02
_ROWS_PER_PASS = 3


@dataclass(frozen=True)
class Utility:
    tokens: int
    perplexity_before: float
    perplexity_after: float
    # Mean KL(original || adapted) per token. Unlike perplexity, no change can offset another.
    kl: float

    @property
    def damage(self) -> float:
        return self.perplexity_after / self.perplexity_before - 1

    @property
    def acceptable(self) -> bool:
        return self.damage <= MOST_DAMAGE


@torch.no_grad()
def measure_utility(adapted: Model, rows: Sequence[Row], progress: Progress) -> Utility:
    sums = torch.zeros(3, dtype=torch.float64)
    starts = range(0, len(rows), _ROWS_PER_PASS)
    for first in progress.track("Measuring the damage to ordinary code", starts):
        batch = rows[first : first + _ROWS_PER_PASS]
        with adapted.network.disable_adapter():
            originals = log_probabilities(adapted, batch)
        for row, old, new in zip(batch, originals, log_probabilities(adapted, batch), strict=True):
            values = [token_nll(old, row), token_nll(new, row), kl_divergence(old, new)]
            sums += torch.stack(values).sum(-1).cpu()
    tokens = sum(len(row.targets) for row in rows)
    # A ruined model must come out as a huge number: not as NaN, nor as an overflow.
    before, after, kl = (sums / tokens).nan_to_num(100, 100).clamp(0, 100).tolist()
    return Utility(tokens, math.exp(before), math.exp(after), kl)
