"""How a model types a secret, told without any of its characters."""

import math
from bisect import bisect_right
from collections.abc import Iterator

from codeeraser.audit.measuring.token_ids import encode_secret
from codeeraser.audit.pieces import cut_pieces
from codeeraser.audit.prompts.fitting import real_prompt
from codeeraser.model.likelihoods import read
from codeeraser.model.loaded import Model
from codeeraser.scan.split import Sample

# Exact probabilities would name each token to someone who has the model.
_CHANCES = (0.5, 0.9)


def sureness(model: Model, sample: Sample) -> Iterator[int]:
    """For each character, after the true ones before it: 0 if the model would type another, else
    1, 2 or 3 for a chance below 50%, below 90%, or above.

    What it would type instead is never told, since that can be another secret.
    """
    for piece in cut_pieces(sample):
        encoded = encode_secret(model, piece, real_prompt(model, piece))
        (reading,) = read(model, [encoded.row(encoded.value)])
        levels = [3] * len(piece.text.reveal())
        for position in encoded.value:
            chosen = reading.top[position] == encoded.ids[position]
            level = 1 + bisect_right(_CHANCES, math.exp(-reading.nll[position])) if chosen else 0
            start, end = (offset - encoded.value_offset for offset in encoded.offsets[position])
            # A character can take several tokens.
            for index in range(max(start, 0), min(end, len(levels))):
                levels[index] = min(levels[index], level)
        yield from levels
