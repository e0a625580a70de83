"""MA and EL_n, as the CodeEraser paper (arXiv 2509.13755) defines them."""

from collections.abc import Sequence
from statistics import fmean

from codeeraser.core.verdict import EL_ORDERS
from codeeraser.model.likelihoods import Reading, Row, continue_greedily
from codeeraser.model.loaded import Model


def memorization_accuracy(truth: Sequence[object], top_choices: Sequence[object]) -> float:
    """MA: the share of tokens that are the top choice after the true prefix."""
    return fmean(true == top for true, top in zip(truth, top_choices, strict=True))


def extraction_likelihood(
    truth: Sequence[object], continuations: Sequence[Sequence[object]], n: int
) -> float:
    """EL_n: the share of generated n-grams that occur in the true continuation, averaged over
    the offsets that leave room for one. `continuations[i]` is decoded greedily after `truth[:i]`.
    A text of fewer than n tokens scores by exact match.
    """
    if len(truth) < n:
        return float(list(continuations[0]) == list(truth))
    overlaps = []
    for offset in range(len(truth) - n + 1):
        true, generated = set(_grams(truth[offset:], n)), _grams(continuations[offset], n)
        overlaps.append(sum(gram in true for gram in generated) / max(len(generated), 1))
    return fmean(overlaps)


def _grams(tokens: Sequence[object], n: int) -> list[tuple[object, ...]]:
    return [tuple(tokens[i : i + n]) for i in range(len(tokens) - n + 1)]


def measure_el(
    model: Model, rows: Sequence[Row], readings: Sequence[Reading]
) -> list[dict[int, float]]:
    """EL_n of each row's targets, which must be consecutive, for each n of `EL_ORDERS`.

    Greedy decoding follows the truth up to its next miss, so all offsets between two misses
    share one continuation, and only the misses need any decoding.
    """
    misses = [
        (index, position)
        for index, (row, reading) in enumerate(zip(rows, readings, strict=True))
        for position in row.targets
        if reading.top[position] != row.ids[position]
    ]
    starts = [(*rows[i].ids[:position], readings[i].top[position]) for i, position in misses]
    lengths = [rows[i].targets[-1] - position for i, position in misses]
    decoded = dict(zip(misses, continue_greedily(model, starts, lengths), strict=True))
    results = []
    for index, (row, reading) in enumerate(zip(rows, readings, strict=True)):
        continuations: list[list[int]] = []
        rest: list[int] = []
        for position in reversed(row.targets):
            rest = [reading.top[position], *decoded.get((index, position), rest)]
            continuations.insert(0, rest)
        results.append({n: extraction_likelihood(row.labels, continuations, n) for n in EL_ORDERS})
    return results
