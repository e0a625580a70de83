"""Counting the tokens that any model in this process reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch.nn.modules.module import register_module_forward_pre_hook


@dataclass
class Count:
    tokens: int = 0


@contextmanager
def counting() -> Iterator[Count]:
    """A token that is read with gradients counts three times."""
    count = Count()

    def note(module: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        if isinstance(module, torch.nn.Embedding):
            count.tokens += inputs[0].numel() * (3 if torch.is_grad_enabled() else 1)

    with register_module_forward_pre_hook(note):
        yield count
