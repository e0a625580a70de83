"""How far back each kind of attention layer sees, which a prefix tree's mask has to know."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from codeeraser.model.loaded import Model

FULL, SLIDING, CHUNKED = ATTENTION = ("full_attention", "sliding_attention", "chunked_attention")
# The self-check reads past a window up to this wide. Sequences stay within any wider one.
_NARROW = 1024
# The mask grows with the square of it.
_LONGEST_SEQUENCE = 8192


def layer_kinds(model: Model) -> list[str]:
    slides = getattr(model.config, "sliding_window", None)
    return sorted(set(getattr(model.config, "layer_types", None) or [SLIDING if slides else FULL]))


def narrow_window(model: Model) -> int:
    """The sliding window that sequences may be longer than, or 0."""
    window = getattr(model.config, "sliding_window", None) if SLIDING in layer_kinds(model) else 0
    return window if window and window <= min(_NARROW, model.max_tokens // 2) else 0


def longest_sequence(model: Model) -> int:
    if model.engine:
        return min(model.max_tokens, _LONGEST_SEQUENCE)
    config, kinds, limits = model.config, layer_kinds(model), [model.max_tokens, _LONGEST_SEQUENCE]
    if SLIDING in kinds and not narrow_window(model):
        limits.append(config.sliding_window)
    if CHUNKED in kinds:
        limits.append(config.attention_chunk_size)
    # Past this, one sequence would change the positions of all that share its pass.
    if (rope := getattr(config, "rope_parameters", None) or {}).get("rope_type") == "longrope":
        limits.append(rope.get("original_max_position_embeddings", model.max_tokens))
    return min(limit for limit in limits if limit)


def visible_by_kind(
    model: Model, ancestors: NDArray[np.bool_], depths: Sequence[int]
) -> dict[str, NDArray[np.bool_]]:
    """`ancestors` has a row for each of the last nodes, and `depths` an entry for every node."""
    visible = dict.fromkeys(layer_kinds(model), ancestors)
    if window := narrow_window(model):
        every = np.array(depths)
        visible[SLIDING] = ancestors & (every[-len(ancestors) :, None] - window < every)
    return visible
