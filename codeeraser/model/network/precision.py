"""Arithmetic on float32 tensors at the speed of a model that runs in bfloat16."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from peft.helpers import disable_input_dtype_casting

from codeeraser.model.devices.placement import device_of


@contextmanager
def products_like(dtype: torch.dtype) -> Iterator[None]:
    """For bfloat16, float32 matrices are rounded to it to be multiplied. Sums stay in float32."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium" if dtype == torch.bfloat16 else before)
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


@contextmanager
def mixed_precision(network: Any, dtype: torch.dtype) -> Iterator[None]:
    """For a forward pass with float32 weights in a model that was loaded as `dtype`."""
    on, device = dtype == torch.bfloat16, device_of(network.get_input_embeddings())
    with (
        torch.autocast(device.type, torch.bfloat16, enabled=on),
        disable_input_dtype_casting(network, active=on),
    ):
        yield
