"""FSDP: each process keeps a share of every transformer block, and gathers it for a pass.

FSDP expects all processes to run the same passes. Ours do not: their shares of the work differ,
and the first also works alone. So before each all-gather they tell each other which block they
want, and each contributes to all of those. The blocks are frozen and the adapter is not sharded,
so no other collective comes from FSDP.
"""

from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor

from codeeraser.model.devices import hardware
from codeeraser.model.loaded import Model
from codeeraser.model.network.layers import decoder_blocks

_NOTHING = -1
# The same in every process.
_gathers: list["_Gather"] = []


def shard(model: Model) -> Model:
    """And its reference. Every process must have done so before any runs a pass."""
    device = hardware.choose_device(model.settings.device)
    assert dist.group.WORLD
    mesh = DeviceMesh.from_group(dist.group.WORLD, device.type)
    for one in filter(None, (model, model.reference.weights if model.reference else None)):
        for block in decoder_blocks(one.network).values():
            fully_shard(block, mesh=mesh, reshard_after_forward=True)
            _gathers.append(_Gather(block, len(_gathers)))
        one.network.to(device)
    return model


def wait_for_all() -> None:
    """Contribute to the others' passes until none wants more. It comes before any collective."""
    while wanted := _agree(_NOTHING):
        for number in wanted:
            _gathers[number].contribute()


def _agree(own: int) -> list[int]:
    every = torch.empty(dist.get_world_size(), dtype=torch.long)
    dist.all_gather(list(every.split(1)), torch.tensor([own]))
    return sorted(set(every.tolist()) - {_NOTHING})


class _Gather:
    """One block's all-gather, in the form that `set_custom_all_gather` takes."""

    def __init__(self, block: Any, number: int) -> None:
        self._block, self._number, self._agreed = block, number, False
        block.set_custom_all_gather(self)

    def allocate(self, size: Sequence[int], *, dtype: torch.dtype, device: torch.device) -> Tensor:
        return torch.empty(*size, dtype=dtype, device=device)

    def __call__(
        self, output_tensor: Tensor, input_tensor: Tensor, group: Any, async_op: bool = False
    ) -> None:
        for number in [self._number] if self._agreed else _agree(self._number):
            if number == self._number:
                dist.all_gather(list(output_tensor.chunk(group.size())), input_tensor, group)
            else:
                _gathers[number].contribute()

    def contribute(self) -> None:
        """The block is left as it was, since a pass of this process may be using it."""
        in_use = not any(isinstance(weight, DTensor) for weight in self._block.parameters())
        self._agreed = True
        self._block.reshard()
        self._block.unshard()
        self._agreed = False
        if not in_use:
            self._block.reshard()
