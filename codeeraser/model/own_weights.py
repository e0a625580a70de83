"""Changing a model's own weights, rather than an adapter's. They are put back afterwards."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from msgspec import structs
from safetensors import SafetensorError
from torch import Tensor

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.model_id import hash_files, model_files
from codeeraser.model.devices.placement import is_whole
from codeeraser.model.loaded import Change, Model
from codeeraser.model.loading.pretrained import NO_HUB_KERNELS
from codeeraser.model.network.layers import last_blocks


@contextmanager
def loose_weights(model: Model, layers: int | None) -> Iterator[Model]:
    """With all weights trainable, or those of the last few `layers`."""
    _require_whole(model)
    blocks = last_blocks(model.network, layers) if layers else ("",)
    names = [name for name, _ in model.network.named_parameters() if name.startswith(blocks)]
    with _loosened(names, True, model) as loose:
        yield loose


@contextmanager
def saved_weights(model: Model, folder: Path) -> Iterator[Model]:
    """With the weights of the model in `folder`, read as any user of transformers would."""
    network = model.network
    _require_whole(model)
    # It is never run, and its configuration must not choose a kernel from the hub.
    eager = {"attn_implementation": "eager", "experts_implementation": "eager"}
    saved = type(network).from_pretrained(folder, dtype=network.dtype, **eager, **NO_HUB_KERNELS)
    saved = dict(saved.named_parameters())
    differing = [n for n, p in network.named_parameters() if not torch.equal(p.cpu(), saved[n])]
    with _loosened(differing, False, model) as loose:
        for name, weight in loose.changed.weights.items():
            weight.data.copy_(saved[name])
        saved.clear()
        digest = hash_files(model_files(folder))
        yield replace(loose, model_id=structs.replace(model.model_id, adapter=digest))


def save_model(model: Model, folder: Path) -> None:
    try:
        model.network.save_pretrained(folder)
        model.tokenizer.save_pretrained(folder)
    except (OSError, SafetensorError) as error:
        raise CodeEraserError(f"Cannot save the model: {error}. Free some space.") from None


def _require_whole(model: Model) -> None:
    if not is_whole(model.network):
        raise CodeEraserError(
            "Weights that are offloaded or sharded cannot be changed. Train an adapter, or leave "
            "--max-memory and --fsdp out."
        )


@contextmanager
def _loosened(names: Sequence[str], trainable: bool, model: Model) -> Iterator[Model]:
    every = dict(model.network.named_parameters())
    loaded = {name: weight.data for name, weight in every.items()}
    weights = {name: every[name] for name in names}
    try:
        for name, weight in every.items():
            # Half precision would round small steps away.
            dtype = torch.float32 if trainable else weight.dtype
            weight.data = weight.data.to(dtype, copy=name in weights)
            weight.requires_grad_(trainable and name in weights)
        undone = partial(_swapped, weights, loaded)
        change = Change(weights, undone, undone, again=partial(_loosened, names, trainable))
        yield replace(
            model, model_id=structs.replace(model.model_id, adapter="unsaved"), change=change
        )
    finally:
        for name, weight in every.items():
            weight.grad = None
            weight.requires_grad_(False).data = loaded[name]


@contextmanager
def _swapped(weights: Mapping[str, Tensor], others: Mapping[str, Tensor]) -> Iterator[None]:
    own = {name: weight.data for name, weight in weights.items()}
    try:
        for name, weight in weights.items():
            weight.data = others[name].to(weight.dtype)
        yield
    finally:
        for name, weight in weights.items():
            weight.data = own[name]
