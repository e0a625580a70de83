"""Counting the tokens that any model in this process reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch.nn.modules.module import register_module_forward_hook


@dataclass
class Count:
    tokens: int = 0


@contextmanager
def counting() -> Iterator[Count]:
    """A token that is read with gradients counts three times. They are counted at the first
    block's attention, since the closed form embeds them again for each group of blocks.
    """
    count = Count()

    def note(module: torch.nn.Module, _inputs: object, output: tuple[torch.Tensor, ...]) -> None:
        if getattr(module, "layer_idx", None) == 0 and "Attention" in type(module).__name__:
            count.tokens += output[0].shape[:-1].numel() * (3 if torch.is_grad_enabled() else 1)

    with register_module_forward_hook(note):
        yield count
