"""A saved LoRA as tensors, and a way to apply one that costs no copy of the model."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from codeeraser.core.adapter_folder import COMPILED, read_outline, unreadable
from codeeraser.core.model_id import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from codeeraser.model.adapters.matrices import read_matrices

# By layer, A and B such that the layer's output gains B A x.
Lora = dict[str, tuple[Tensor, Tensor]]


@contextmanager
def readable_by_peft(folder: Path) -> Iterator[Path]:
    """It finds no layer for the names that torch.compile gave, so those are changed in a copy."""
    config, shapes = read_outline(folder)
    try:
        stored = load_file(folder / ADAPTER_WEIGHTS)
    except (OSError, SafetensorError):
        raise unreadable(folder) from None
    if stored.keys() == shapes.keys():
        yield folder
        return
    tensors = {name.replace(COMPILED, ""): tensor for name, tensor in stored.items()}
    with tempfile.TemporaryDirectory() as copy:
        Path(copy, ADAPTER_CONFIG).write_text(
            json.dumps(config).replace(COMPILED, ""), encoding="utf-8"
        )
        save_file(tensors, Path(copy, ADAPTER_WEIGHTS))
        yield Path(copy)


def read_lora(folder: Path) -> Lora:
    matrices = read_matrices(folder).items()
    return {layer: (torch.from_numpy(a), torch.from_numpy(b)) for layer, (a, b) in matrices}


class Overlay:
    """A frozen LoRA on a network's layers, which can be switched on and off."""

    def __init__(self, network: Any, lora: Lora, *, on: bool) -> None:
        self.lora, self._on = lora, on
        # In the model's own type, as a server has it. float16 has too little range for that.
        self._dtype = torch.bfloat16 if network.dtype == torch.bfloat16 else torch.float32
        # Each goes to the device that its layer turns out to compute on.
        self._placed: dict[tuple[str, torch.device], list[Tensor]] = {}
        self._hooks = [
            network.get_submodule(layer).register_forward_hook(partial(self._add, layer))
            for layer in lora
        ]

    @property
    def rank(self) -> int:
        return max(len(a) for a, _ in self.lora.values())

    @contextmanager
    def switched(self, *, on: bool) -> Iterator[None]:
        before, self._on = self._on, on
        try:
            yield
        finally:
            self._on = before

    def close(self) -> None:
        for hook in self._hooks:
            hook.remove()

    def _add(self, name: str, _layer: object, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        if not self._on:
            return output
        if (key := (name, output.device)) not in self._placed:
            self._placed[key] = [half.to(output.device, self._dtype) for half in self.lora[name]]
        a, b = self._placed[key]
        low = inputs[0].to(a).flatten(0, -2) @ a.T
        added = torch.addmm(output.flatten(0, -2).to(a.dtype), low, b.T)
        return added.to(output.dtype).view_as(output)
