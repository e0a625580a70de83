"""Where a model's weights go: on one device if they fit, else on several, or offloaded."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch.distributed.tensor import DTensor

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.settings import Settings
from codeeraser.model.devices import hardware
from codeeraser.model.network.layers import linear_layers

# NF4 has a float32 scale for each 64 weights. Methods that are not listed are unpacked.
_BYTES_PER_QUANTIZED_WEIGHT = {"int8": 1.0} | dict.fromkeys(("nf4", "gptq", "awq"), 0.5 + 4 / 64)
# Where there is a choice, the rest of a device's memory is left to activations.
_SHARE_FOR_WEIGHTS = 0.85
# Blocks are placed whole, so they do not fill several devices to their limits.
_FILLED = 0.9


@dataclass(frozen=True)
class Placement:
    device: torch.device
    dtype: torch.dtype
    parameters: int
    weight_bytes: int
    # The most bytes on each device, as accelerate names them. None puts all on `device`.
    limits: dict[int | str, int] | None = None
    # Some weights lie in main memory or on disk, and come to the device for each pass.
    offloads: bool = False

    @property
    def options(self) -> dict[str, Any]:
        """For `from_pretrained`."""
        if self.limits is None:
            return {"dtype": self.dtype, "device_map": {"": self.device}}
        way = "sequential" if self.offloads else "balanced"
        return {"dtype": self.dtype, "device_map": way, "max_memory": dict(self.limits)}

    def __str__(self) -> str:
        if self.limits is None:
            return f"on {self.device}"
        gpus = [f"cuda:{index}" for index in self.limits if isinstance(index, int)]
        return f"on {', '.join(gpus) or self.device}{', and offloaded' * self.offloads}"


def weight_bytes(network: Any, quantize: str, dtype: torch.dtype) -> int:
    """bitsandbytes quantizes linear layers alone: no embeddings, head or fused experts."""
    sizes = linear_layers(network) if quantize in _BYTES_PER_QUANTIZED_WEIGHT else {}
    head = network.get_output_embeddings()
    quantized = sum(i * o for name, (i, o) in sizes.items() if network.get_submodule(name) != head)
    plain = network.num_parameters() - quantized
    return int(plain * dtype.itemsize + quantized * _BYTES_PER_QUANTIZED_WEIGHT.get(quantize, 0))


def place(
    outline: Any, settings: Settings, quantize: str, shards: int = 1, rejected: int = 0
) -> Placement:
    """Refuses weights that cannot fit: the system would kill the process without a word.

    Those that will be cut into `shards` are read into main memory first. See `choose_dtype` for
    `rejected`.
    """
    device = hardware.choose_device(settings.device)
    width = outline.get_input_embeddings().weight.shape[1]
    dtype = hardware.choose_dtype(settings, device, width, rejected)
    size = weight_bytes(outline, quantize, dtype)
    known = dtype, outline.num_parameters(), size
    if shards > 1:
        if quantize != "none" or settings.max_memory:
            raise CodeEraserError(
                "--fsdp goes with neither a quantized model nor --max-memory. Leave it and the "
                "launcher out: one process splits a model over all GPUs."
            )
        require_memory(size // shards, device)
        return Placement(torch.device("cpu"), *known)
    free = {one: hardware.free_memory(one, size) for one in usable_devices(device)}
    most = int(settings.max_memory * 1e9) if settings.max_memory else None
    limits = {one: min(int(_SHARE_FOR_WEIGHTS * n), most or n) for one, n in free.items()}
    if size <= limits[device] or (len(free) == 1 and not most and size <= free[device]):
        return Placement(device, *known)
    named: dict[int | str, int] = {
        one.index if one.type == "cuda" else one.type: n for one, n in limits.items()
    }
    if size <= _FILLED * sum(limits.values()):
        return Placement(device, *known, named)
    if not most or quantize != "none":
        room = int(_FILLED * sum(limits.values())) if most else free_for_weights(device, size)
        raise _too_large(size, room, device, _remedy(outline, quantize, dtype, room))
    if device.type == "cuda":
        named["cpu"] = int(_SHARE_FOR_WEIGHTS * hardware.free_memory(torch.device("cpu")))
    return Placement(device, *known, named, offloads=True)


def free_for_weights(device: torch.device, wanted: int) -> int:
    """On all the devices that `place` would use."""
    free = [hardware.free_memory(one, wanted) for one in usable_devices(device)]
    return free[0] if len(free) == 1 else int(_FILLED * _SHARE_FOR_WEIGHTS * sum(free))


def require_memory(size: int, device: torch.device) -> None:
    """For weights that must lie on this one device."""
    if size > (free := hardware.free_memory(device, size)):
        raise _too_large(size, free, device, "Close other programs, or use a larger machine.")


def device_of(layer: Any) -> torch.device:
    """Where it computes. An offloaded layer's weights are elsewhere between passes."""
    chosen = getattr(getattr(layer, "_hf_hook", None), "execution_device", None)
    return torch.device(next(layer.parameters()).device if chosen is None else chosen)


def is_whole(network: Any) -> bool:
    """Whether this process holds all of its weights between passes."""
    return not any(map(_is_away, network.parameters()))


@contextmanager
def as_if_whole(network: Any) -> Iterator[None]:
    """peft takes an adapter's device and shape from the weight that it goes on. So each weight
    that is offloaded or sharded has a stand-in meanwhile, which takes no memory.
    """
    away = [
        (layer, name, weight)
        for layer in network.modules()
        for name, weight in layer.named_parameters(recurse=False)
        if _is_away(weight)
    ]
    # Once a state is loaded, FSDP's hook would take the stand-in for the new shard.
    hooks = {layer: layer._load_state_dict_post_hooks for layer, _, _ in away}
    for layer, name, weight in away:
        zero = torch.zeros((), dtype=weight.dtype, device=device_of(layer))
        layer._parameters[name] = torch.nn.Parameter(zero.expand(weight.shape), False)
        layer._load_state_dict_post_hooks = {}
    try:
        yield
    finally:
        for layer, name, weight in away:
            layer._parameters[name], layer._load_state_dict_post_hooks = weight, hooks[layer]


def _is_away(weight: torch.Tensor) -> bool:
    return weight.is_meta or isinstance(weight, DTensor)


def usable_devices(device: torch.device) -> list[torch.device]:
    """Under a launcher, the other GPUs are those of other processes."""
    if device.type != "cuda" or os.environ.get("WORLD_SIZE", "1") != "1":
        return [device]
    return [torch.device("cuda", index) for index in range(torch.cuda.device_count())]


def _remedy(outline: Any, quantize: str, dtype: torch.dtype, room: int) -> str:
    smaller = weight_bytes(outline, "nf4", dtype)
    if quantize != "nf4" and smaller <= room:
        return f"Try --quantize nf4, which needs {smaller / 1e9:.1f} GB, or a larger machine."
    if quantize != "none":
        return (
            "Quantized weights cannot be offloaded. Use a larger machine, or offload the "
            "unquantized model with --max-memory, which is slow."
        )
    return (
        f"Even under nf4 they need {smaller / 1e9:.1f} GB. Use a larger machine, or offload them "
        "with --max-memory, which is slow."
    )


def _too_large(size: int, room: int, device: torch.device, remedy: str) -> CodeEraserError:
    return CodeEraserError(
        f"The model's weights need {size / 1e9:.1f} GB of {device.type} memory, and "
        f"{room / 1e9:.1f} GB is free. {remedy}"
    )
