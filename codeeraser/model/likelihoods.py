"""What a model predicts along given token sequences, and where it goes from them."""

from collections.abc import Sequence
from dataclasses import replace

from codeeraser.model.loaded import Model
from codeeraser.model.scorer import Ids, Reading, Row, Scorer

__all__ = ["Reading", "Row", "continue_greedily", "read", "scorer_of", "with_cache"]
_MOST_READINGS = 4096


def scorer_of(model: Model) -> Scorer:
    if model.engine:
        return model.engine
    from codeeraser.model.network.logits import NetworkScorer

    return NetworkScorer(model)


def with_cache(model: Model) -> Model:
    """Use the result only while the weights stay as they are."""
    return replace(model, readings={})


def read(model: Model, rows: Sequence[Row]) -> list[Reading]:
    if (cache := model.readings) is None:
        return scorer_of(model).read(rows)
    new = [row for row in dict.fromkeys(rows) if row not in cache]
    found = dict(zip(new, scorer_of(model).read(new), strict=True))
    cache.update((row, found[row]) for row in new[: _MOST_READINGS - len(cache)])
    return [found.get(row) or cache[row] for row in rows]


def continue_greedily(
    model: Model, starts: Sequence[Ids], lengths: Sequence[int]
) -> list[list[int]]:
    return scorer_of(model).continue_greedily(starts, lengths)
