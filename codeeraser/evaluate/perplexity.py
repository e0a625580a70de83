"""Perplexity on rows of tokens."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from codeeraser.core.progress import Progress
from codeeraser.evaluate.uncertainty import Estimate, bootstrap
from codeeraser.model.likelihoods import Row, read
from codeeraser.model.loaded import Model

# A ruined model must come out as a huge number, not as an overflow.
_MOST_NATS = 100


@dataclass(frozen=True)
class Perplexity:
    # By row: the summed negative log-likelihood, and the tokens that it is of.
    nll: tuple[float, ...]
    tokens: tuple[int, ...]

    @property
    def value(self) -> float:
        return math.exp(min(sum(self.nll) / sum(self.tokens), _MOST_NATS))


def measure_perplexity(model: Model, rows: Sequence[Row], progress: Progress) -> Perplexity:
    with progress.task("Measuring perplexity"):
        nll = tuple(sum(reading.nll.values()) for reading in read(model, rows))
    return Perplexity(nll, tuple(len(row.targets) for row in rows))


def perplexity_change(before: Perplexity, after: Perplexity) -> Estimate:
    """After / before - 1, with an interval paired by row."""

    def change(rows: Sequence[int]) -> float:
        nats = sum(after.nll[i] - before.nll[i] for i in rows) / sum(before.tokens[i] for i in rows)
        return math.expm1(min(nats, _MOST_NATS))

    return bootstrap(range(len(before.nll)), change)
