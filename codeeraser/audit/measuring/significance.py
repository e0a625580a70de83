"""The p-values of the two tests: token by token, and against whole decoys."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codeeraser.audit.evidence import Comparison

# For each position, the true token's score and then those of its alternatives.
Scores = Sequence[NDArray[Any]]

# In nats. Scores are rounded to steps, and one token counts for no more than the limit.
_STEP, _LIMIT = 0.125, 16.0
# Differences far under this are rounding, and must not be blown up to a large z.
LEAST_DEVIATION = 0.5


def compare_tokens(scores: Scores) -> Comparison:
    """If the model never saw the value, each true token is just one more draw among its
    alternatives. The distribution of their sum is then a convolution.
    """
    steps = [np.rint(np.clip(s - s.mean(), -_LIMIT, _LIMIT) / _STEP).astype(int) for s in scores]
    return Comparison(zs_of(scores, 1)[0], *tails(steps), _deviation(scores))


def tails(scores: Scores) -> tuple[float, float]:
    """For whole numbers: how often a draw at each position sums to at least, and to at most,
    what the true tokens do.
    """
    chances, observed = np.ones(1), 0
    for position in scores:
        shifted = position - position.min()
        chances = np.convolve(chances, np.bincount(shifted) / len(shifted))
        observed += int(shifted[0])
    return min(1.0, float(chances[observed:].sum())), min(1.0, float(chances[: observed + 1].sum()))


def zs_of(scores: Scores, count: int) -> list[float]:
    """The true tokens' z, and then that of each position's first alternative, second, and so on."""
    varied = [position for position in scores if len(position) > 1]
    mean = sum(float(position[1:].mean()) for position in varied)
    deviation = _deviation(scores)
    sums = (sum(float(p[min(index, len(p) - 1)]) for p in varied) for index in range(count))
    return [(total - mean) / deviation for total in sums]


def compare_decoys(secret: float, decoys: Sequence[float]) -> Comparison:
    """Student's test of one more draw, since the decoys' mean and spread are estimates."""
    if len(decoys) < 3:
        return Comparison()
    deviation = max(stdev(decoys), LEAST_DEVIATION)
    z = (secret - fmean(decoys)) / deviation
    freedom, t = len(decoys) - 1, z / math.sqrt(1 + 1 / len(decoys))
    # Wallace's normal approximation (Annals of Mathematical Statistics 30, 1959).
    size = (8 * freedom + 1) / (8 * freedom + 3) * math.sqrt(freedom * math.log1p(t * t / freedom))
    normal = math.copysign(size, z)
    return Comparison(z, NormalDist().cdf(-normal), NormalDist().cdf(normal), deviation)


def _deviation(scores: Scores) -> float:
    variance = sum(position[1:].var() for position in scores if len(position) > 1)
    return max(math.sqrt(variance), LEAST_DEVIATION)
