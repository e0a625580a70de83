"""An attention mask under which a CPU skips the keys that a whole block of queries cannot see.

A tree's token sees only its ancestors, but the kernel scores every pair before it applies a mask.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

_QUERIES = 128


class BlockMask(Tensor):
    """To any other operation it is the plain mask, so a model needs to know nothing of it."""

    # A range of queries, the keys that any of them sees, and that part of the mask.
    blocks: list[tuple[slice, slice | Tensor, Tensor]]

    @staticmethod
    def of(mask: Tensor, visible: NDArray[np.bool_]) -> "BlockMask":
        blocked = mask.as_subclass(BlockMask)
        blocked.blocks = []
        for first in range(0, len(visible), _QUERIES):
            queries = slice(first, first + _QUERIES)
            seen = np.flatnonzero(visible[queries].any(0))
            # A slice takes no copy.
            keys = slice(len(seen)) if seen[-1] < len(seen) else torch.from_numpy(seen)
            blocked.blocks.append((queries, keys, mask[:, :, queries, keys]))
        return blocked

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], _types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        options = dict(kwargs or {})
        mask = options.get("attn_mask")
        with torch.DisableTorchFunctionSubclass():
            if not (func is scaled_dot_product_attention and len(args) == 3 and type(mask) is cls):
                return func(*args, **options)
            query, key, value = args
            parts = [
                func(
                    query[:, :, own], _at(key, seen), _at(value, seen), **options | {"attn_mask": m}
                )
                for own, seen, m in mask.blocks
            ]
            return torch.cat(parts, 2)


def _at(states: Tensor, keys: slice | Tensor) -> Tensor:
    return states[:, :, keys] if isinstance(keys, slice) else states.index_select(2, keys)
