"""LoRA adapters on a loaded model. The base weights are never copied or changed.

A server applies one adapter to a request. So on a model with a base adapter, any other takes that
one's place.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import peft
import torch
from msgspec import structs
from safetensors import SafetensorError
from transformers.pytorch_utils import Conv1D

from codeeraser.core.adapter_folder import changes_base, read_outline
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.model_id import adapter_hash
from codeeraser.core.storage import let_group_read
from codeeraser.model.adapters.lora import Lora, Overlay, readable_by_peft
from codeeraser.model.adapters.matrices import not_plain
from codeeraser.model.devices.memory import is_out_of_memory
from codeeraser.model.devices.placement import as_if_whole
from codeeraser.model.loaded import Change, Model
from codeeraser.model.loading.tokenizers import (
    brings_tokenizer,
    require_same_template,
    save_tokenizer,
)
from codeeraser.model.network.layers import bare, last_blocks, linear_layers, lora_targets

# vLLM refuses a higher rank unless it is told otherwise.
RANK = 16
_SCALE = 4
# Servers fold this layer of DeepSeek's attention into others, and would leave its adapter out.
_FOLDED = ".kv_b_proj"


@contextmanager
def new_adapter(
    model: Model, seed: int, *, layers: int | None = None, widest: bool = False
) -> Iterator[Model]:
    """A trainable adapter on the linear layers of every transformer block, or of the last few
    `layers`. With `widest`, only on each block's layers with the most outputs: the MLP's first.
    """
    network, names = model.network, set[str]()
    linear = {n: size[1] for n, size in linear_layers(network).items() if not n.endswith(_FOLDED)}
    for block in last_blocks(network, layers):
        own = {name: outputs for name, outputs in linear.items() if name.startswith(block)}
        names |= {name for name in own if not widest or own[name] == max(own.values())}
    config = peft.LoraConfig(
        task_type="CAUSAL_LM",
        r=RANK,
        lora_alpha=_SCALE * RANK,
        **lora_targets(network, names),
        fan_in_fan_out=any(isinstance(layer, Conv1D) for layer in network.modules()),
    )
    torch.manual_seed(seed)
    with _configured(config, None, model) as adapted:
        yield adapted


@contextmanager
def saved_adapter(
    model: Model, folder: Path, *, trainable: bool = False, anchor: Lora | None = None
) -> Iterator[Model]:
    """The adapter in `folder`, loaded as any user of peft would load it. Training stays near the
    model with `anchor`, if there is one.
    """
    (config, stored), digest = read_outline(folder), adapter_hash(folder)
    # It would stay in the base for good, whose verdicts would then be false.
    if changes_base(config, stored):
        raise not_plain(folder)
    require_same_template(model, folder)
    # Else it is in bfloat16, as a server has it. Other processes take its weights in float32.
    shared = torch.distributed.is_initialized()
    in_float32 = trainable or shared or model.network.dtype != torch.bfloat16

    def load(network: Any) -> Any:
        options = {"is_trainable": trainable, "autocast_adapter_dtype": in_float32}
        return load_adapter(network, model.model_id.name, folder, model.device, **options)

    with _attached(model, load, digest, anchor) as adapted:
        # peft only warns when a layer gets no weights, or weights find no layer.
        expected = peft.get_peft_model_state_dict(adapted.network, save_embedding_layers=False)
        if stored.keys() != expected.keys():
            raise misfit(model.model_id.name, folder)
        if trainable or model.engine is None:
            yield adapted
            return
        from codeeraser.model.gguf.model import on_file

        with on_file(model, folder, adapted) as served:
            yield served


def load_adapter(network: Any, name: str, folder: Path, device: object, **options: Any) -> Any:
    """Onto the network of the model `name`."""
    with readable_by_peft(folder) as readable:
        try:
            return peft.PeftModel.from_pretrained(
                network, readable, torch_device=str(device), **options
            )
        except Exception as error:
            if is_out_of_memory(error):
                raise
            raise misfit(name, folder) from None


def lora_matrices(adapted: Model) -> dict[str, tuple[torch.nn.Parameter, torch.nn.Parameter]]:
    """A and B of each linear layer that has them."""
    layers: dict[str, Any] = dict(bare(adapted.network).named_modules())
    return {
        name: (layers[name].lora_A["default"].weight, layers[name].lora_B["default"].weight)
        for name, layer in layers.items()
        if isinstance(layer, peft.tuners.lora.LoraLayer)
    }


def set_update(
    matrices: tuple[torch.Tensor, torch.Tensor], a: torch.Tensor, b: torch.Tensor
) -> None:
    """Have a new adapter add B A to a layer. Each row of A keeps the length that it began with,
    so that one learning rate suits all layers.
    """
    own_a, own_b = (half.data for half in matrices)
    a, b = a.to(own_a), b.to(own_b)
    used = a.norm(dim=1).nonzero()[:, 0]
    lengths = a[used].norm(dim=1) / own_a[used].norm(dim=1)
    own_a[used] = a[used] / lengths[:, None]
    own_b[:, used] = b[:, used] * lengths / _SCALE


def save_adapter(adapted: Model, folder: Path) -> None:
    config = adapted.network.active_peft_config
    base = adapted.model_id
    config.base_model_name_or_path = base.merged or base.name
    config.revision = None if base.merged else base.revision
    try:
        adapted.network.save_pretrained(folder, save_embedding_layers=False)
        if brings_tokenizer(adapted.settings.base_adapter):
            save_tokenizer(adapted.tokenizer, folder)
        let_group_read(folder)
    except (OSError, SafetensorError) as error:
        raise CodeEraserError(f"Cannot save the adapter: {error}. Free some space.") from None


def misfit(name: str, folder: Path) -> CodeEraserError:
    return CodeEraserError(
        f"The adapter in {folder} does not fit {name}: it was made for another "
        "base model, or is damaged. Give --model the model that it was trained on."
    )


@contextmanager
def _configured(config: peft.LoraConfig, anchor: Lora | None, model: Model) -> Iterator[Model]:
    def wrap(network: Any) -> Any:
        try:
            return peft.get_peft_model(network, deepcopy(config))
        except ValueError:
            raise CodeEraserError(
                f"peft cannot put LoRA on the layers of {model.model_id.name}. Try --train all."
            ) from None

    with _attached(model, wrap, "unsaved", anchor) as adapted:
        yield adapted


@contextmanager
def _attached(
    model: Model, wrap: Callable[[Any], Any], digest: str, anchor: Lora | None
) -> Iterator[Model]:
    base = model.base_adapter
    with ExitStack() as stack:
        # Before peft wraps the layers, which would hide the overlay when the adapter is off.
        anchored = anchor and stack.enter_context(closing(Overlay(model.network, anchor, on=False)))
        with as_if_whole(model.network):
            # Dropout stays off in training too, so the model equals the original at the start.
            network = wrap(model.network).eval()
        stack.callback(network.unload)
        weights = {name: p for name, p in network.named_parameters() if ".lora_" in name}
        if base:
            stack.enter_context(base.switched(on=False))
        undone = partial(_replaced, network, base)
        change = Change(
            weights,
            undone,
            anchored=partial(_replaced, network, anchored) if anchored else undone,
            again=partial(_configured, network.active_peft_config, anchor),
            off=network.disable_adapter,
        )
        model_id = structs.replace(model.model_id, adapter=digest)
        yield replace(model, model_id=model_id, network=network, change=change, engine=None)


@contextmanager
def _replaced(network: Any, other: Overlay | None) -> Iterator[None]:
    with network.disable_adapter(), other.switched(on=True) if other else nullcontext():
        yield
