"""Finding a network's layers, whatever its architecture calls them."""

from collections.abc import Collection
from contextlib import ExitStack
from typing import Any

import torch
from accelerate.utils import align_module_device
from peft import PeftModel
from peft.utils.integrations import dequantize_module_weight
from torch.distributed.fsdp import FSDPModule
from transformers.pytorch_utils import Conv1D

from codeeraser.core.errors import CodeEraserError


def bare(network: Any) -> Any:
    """Without peft's wrapper, so that its layers have their own names. Adapters stay on."""
    return network.get_base_model() if isinstance(network, PeftModel) else network


def weight_of(network: Any, name: str) -> torch.Tensor:
    """A linear layer's own (outputs, inputs) matrix in float32, however it is stored."""
    layer = network.get_submodule(name)
    layer = getattr(layer, "base_layer", layer)
    with ExitStack() as stack:
        for prefix, block in network.named_modules():
            if isinstance(block, FSDPModule) and name.startswith(f"{prefix}."):
                block.unshard()
                stack.callback(block.reshard)
        stack.enter_context(align_module_device(layer))
        weight: torch.Tensor = dequantize_module_weight(layer).data.to(torch.float32, copy=True)
    return weight.T if isinstance(layer, Conv1D) else weight


def linear_layers(network: Any) -> dict[str, tuple[int, int]]:
    """The width of each one's input and output."""
    return {
        name.removesuffix(".base_layer"): (layer.nx, layer.nf)
        if isinstance(layer, Conv1D)
        else (layer.in_features, layer.out_features)
        for name, layer in network.named_modules()
        if isinstance(layer, torch.nn.Linear | Conv1D)
    }


def decoder_blocks(network: Any) -> dict[str, torch.nn.Module]:
    """The text model's transformer blocks, by name and in order. A vision tower has others."""
    depth = network.config.get_text_config().num_hidden_layers
    modules, embeddings = dict(network.named_modules()), network.get_input_embeddings()
    inside = next(name for name, module in modules.items() if module is embeddings)
    while inside:
        inside = inside.rpartition(".")[0]
        for name, module in modules[inside].named_modules(prefix=inside):
            if isinstance(module, torch.nn.ModuleList) and len(module) == depth:
                return {f"{name}.{index}": block for index, block in enumerate(module)}
    raise CodeEraserError("This model's layers cannot be told apart. Use --train all.")


def last_blocks(network: Any, count: int | None) -> tuple[str, ...]:
    """How the names in the last `count` transformer blocks begin, or in all of them."""
    blocks = [f"{name}." for name in decoder_blocks(network)]
    if count and count > len(blocks):
        raise CodeEraserError(f"The model has only {len(blocks)} layers. Give a lower --layers.")
    return tuple(blocks[-(count or 0) :])


def lora_targets(network: Any, names: Collection[str]) -> dict[str, Any]:
    """The arguments by which peft puts LoRA on just these layers."""
    # By its last part alone, peft would take a name for that of the fused experts too. Servers
    # do not read the adapters that it makes for those.
    blocks = decoder_blocks(network).values()
    parts = 2 if any(weight.ndim > 2 for block in blocks for weight in block.parameters()) else 1
    endings = {name: ".".join(name.split(".")[-parts:]) for name, _ in network.named_modules()}
    targets = {endings[name] for name in names}
    others = [name for name, ending in endings.items() if ending in targets and name not in names]
    return {"target_modules": sorted(targets), "exclude_modules": others or None}
