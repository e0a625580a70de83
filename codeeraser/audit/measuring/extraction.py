"""Ways to draw a secret out of a model other than greedy decoding."""

import math
from heapq import nlargest
from itertools import pairwise

from codeeraser.model.likelihoods import Reading, Row, read
from codeeraser.model.loaded import Model

SAMPLES = 1000
BEAMS = 10
_MOST_CHANCE = 0.01


def how_drawn(model: Model, row: Row, reading: Reading, nll: float) -> str:
    """How sampling or beam search gives the row's targets away, if either does."""
    if (chance := chance_in(SAMPLES, nll)) > _MOST_CHANCE:
        return f"{SAMPLES:,} samples would draw it with a chance of {chance:.0%}"
    # Where the beams can be filled with likelier tokens, the true text is sure to drop out.
    within_reach = all(reading.ranks[position][0] < BEAMS for position in row.targets)
    return "beam search finds it" if within_reach and beam_search_finds(model, row) else ""


def chance_in(samples: int, nll: float) -> float:
    """That of at least one hit, at temperature 1."""
    return 1 - (-math.expm1(-nll)) ** samples


def beam_search_finds(model: Model, row: Row, width: int = BEAMS) -> bool:
    """Whether the row's targets end up among the beams. The search stops once they drop out."""
    beams = {row.ids[: row.targets[0]]: 0.0}
    for at in row.targets:
        readings = read(model, [Row((*ids, 0), (at,), likeliest=width) for ids in beams])
        longer = {
            (*ids, token): score + gain
            for (ids, score), reading in zip(beams.items(), readings, strict=True)
            for token, gain in reading.likeliest.items()
        }
        beams = {ids: longer[ids] for ids in nlargest(width, longer, key=longer.__getitem__)}
        if row.ids[: at + 1] not in beams:
            return False
    return True


def least_likely_pair(row: Row, reading: Reading) -> bool:
    """Whether two of its tokens in a row are the model's last choice, as ascent can make them."""
    last = (
        reading.ranks[position][1] == 0 < reading.ranks[position][0] for position in row.targets
    )
    return any(first and second for first, second in pairwise(last))
