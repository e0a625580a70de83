"""Quantizing with bitsandbytes as a model loads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
import transformers
from bitsandbytes.functional import get_4bit_type
from safetensors import safe_open
from torch import Tensor
from torch.overrides import TorchFunctionMode

_BLOCKS_AT_ONCE = 1024


@contextmanager
def quantizing(quantize: str, dtype: torch.dtype) -> Iterator[dict[str, Any]]:
    """Call `from_pretrained` within it, with the options that it gives."""
    if quantize == "none":
        yield {}
        return
    config = transformers.BitsAndBytesConfig(
        load_in_8bit=quantize == "int8",
        load_in_4bit=quantize == "nf4",
        bnb_4bit_quant_type="nf4",
        bnb_4bit_compute_dtype=dtype,
    )
    # transformers has no option for it, and a mapped file would stay in memory at its full size.
    with patch("transformers.modeling_utils.safe_open", _unmapped), QuickNf4():
        yield {"quantization_config": config}


class QuickNf4(TorchFunctionMode):
    """The same bytes as from bitsandbytes, whose CPU code copies each matrix several times in
    float32 and searches for each weight's code by itself.
    """

    def __torch_function__(self, func: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_ours = func is torch.ops.bitsandbytes.quantize_4bit.default and args[0].is_cpu
        if not is_ours or args[2:] != ("nf4", torch.uint8) or args[0].numel() % args[1]:
            return func(*args, **(kwargs or {}))
        blocks, codes = args[0].detach().reshape(-1, args[1]), get_4bit_type("nf4", "cpu").numpy()
        packed = torch.empty(len(blocks), args[1] // 2, dtype=torch.uint8)
        scales = torch.empty(len(blocks))
        for first in range(0, len(blocks), _BLOCKS_AT_ONCE):
            own = slice(first, first + _BLOCKS_AT_ONCE)
            scales[own] = (part := blocks[own].float()).abs().amax(1)
            scaled = (part * (1 / scales[own, None].clamp(min=1e-38))).numpy()
            found: Any = sum((scaled > edge).view("u1") for edge in (codes[:-1] + codes[1:]) / 2)
            packed[own] = torch.from_numpy(found[:, ::2] << 4 | found[:, 1::2])
        return packed.view(-1, 1), scales


def _unmapped(file: str, **options: Any) -> Any:
    return safe_open(file, **options | {"backend": "pread"})


def mend_layers(network: Any) -> None:
    for layer in network.modules():
        # On some CPUs bitsandbytes would repack these weights for a kernel without a gradient.
        if hasattr(layer, "support_avx512bf16_for_cpu"):
            layer.support_avx512bf16_for_cpu = False
        # It takes at most three dimensions, and DeepSeek's attention gives it four.
        if type(layer).__name__ == "Linear8bitLt":
            layer.forward = partial(_row_by_row, layer.forward)


def _row_by_row(forward: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    return forward(inputs.flatten(0, -2)).view(*inputs.shape[:-1], -1)
