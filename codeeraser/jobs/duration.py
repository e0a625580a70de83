"""How long training will take: a count of tokens, at this machine's pace."""

import time
from random import Random

from codeeraser.model.likelihoods import Row, read
from codeeraser.model.loaded import Model

# What the benchmark's cases read for training and the damage checks.
_FIXED_TOKENS, _TOKENS_PER_VALUE = 50_000, 3000
_PACE_ROWS, _PACE_TOKENS = 4, 96


def tokens_to_erase(values: float) -> float:
    return _FIXED_TOKENS + _TOKENS_PER_VALUE * values


def seconds_to_erase(model: Model, values: float) -> float:
    """By the quicker of two passes, since the first may have to warm up."""
    rng, length = Random(0), min(_PACE_TOKENS, model.max_tokens)
    targets, times = tuple(range(length // 2, length)), []
    for _ in range(2):
        every = (rng.choices(range(model.vocabulary), k=length) for _ in range(_PACE_ROWS))
        rows, began = [Row(tuple(ids), targets) for ids in every], time.monotonic()
        read(model, rows)
        times.append(time.monotonic() - began)
    return tokens_to_erase(values) * min(times) / (_PACE_ROWS * length)
