"""95% intervals."""

import math
from collections.abc import Callable, Sequence
from random import Random
from statistics import NormalDist, quantiles
from typing import NamedTuple, TypeVar

T = TypeVar("T")

_Z = NormalDist().inv_cdf(0.975)
_RESAMPLES = 2000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def wilson(share: float, count: int) -> Estimate:
    """For a mean of shares, such as pass@k from many samples, it errs on the wide side."""
    weight = _Z**2 / count
    middle = (share + weight / 2) / (1 + weight)
    reach = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return Estimate(share, max(0.0, middle - reach), min(1.0, middle + reach))


def bootstrap(units: Sequence[T], statistic: Callable[[Sequence[T]], float]) -> Estimate:
    """The percentile interval. Where a unit holds both models' results, it is paired."""
    rng = Random(0)
    values = [statistic(rng.choices(units, k=len(units))) for _ in range(_RESAMPLES)]
    low, *_, high = quantiles(values, n=40, method="inclusive")
    return Estimate(statistic(units), low, high)
