"""LoRA adapters on a loaded model. The base weights are never copied or changed."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import peft
import torch
from safetensors import SafetensorError, safe_open
from transformers.pytorch_utils import Conv1D

from codeeraser.errors import CodeEraserError
from codeeraser.model.hardware import is_out_of_memory
from codeeraser.model.loaded import Model
from codeeraser.subject import hash_files

# vLLM refuses a higher rank unless it is told otherwise.
RANK = 16
LORA_ALPHA = 64
CONFIG_FILE = "adapter_config.json"
WEIGHTS_FILE = "adapter_model.safetensors"


@contextmanager
def new_adapter(model: Model, seed: int) -> Iterator[Model]:
    """A trainable adapter on every linear layer but the output head."""
    head = model.network.get_output_embeddings()
    layers = {
        name.rpartition(".")[2]: module
        for name, module in model.network.named_modules()
        if isinstance(module, torch.nn.Linear | Conv1D) and module is not head
    }
    config = peft.LoraConfig(
        task_type="CAUSAL_LM",
        r=RANK,
        lora_alpha=LORA_ALPHA,
        target_modules=sorted(layers),
        fan_in_fan_out=any(isinstance(layer, Conv1D) for layer in layers.values()),
    )
    torch.manual_seed(seed)
    with _attached(model, peft.get_peft_model(model.network, config), "unsaved") as adapted:
        yield adapted


@contextmanager
def saved_adapter(model: Model, folder: Path, *, trainable: bool = False) -> Iterator[Model]:
    """The adapter in `folder`, loaded as any user of peft would load it."""
    stored, digest = _lora_tensors(folder), adapter_hash(folder)
    try:
        network = peft.PeftModel.from_pretrained(
            model.network, folder, is_trainable=trainable, torch_device=str(model.device)
        )
    except Exception as error:
        if is_out_of_memory(error):
            raise
        raise _misfit(model, folder) from None
    with _attached(model, network, digest) as adapted:
        # peft only warns when a layer gets no weights, or weights find no layer.
        expected = peft.get_peft_model_state_dict(network, save_embedding_layers=False)
        if stored != set(expected):
            raise _misfit(model, folder)
        yield adapted


def save_adapter(adapted: Model, folder: Path) -> None:
    config = adapted.network.active_peft_config
    config.base_model_name_or_path = adapted.subject.name
    config.revision = adapted.subject.revision
    try:
        adapted.network.save_pretrained(folder, save_embedding_layers=False)
    except (OSError, SafetensorError) as error:
        raise CodeEraserError(f"Cannot save the adapter: {error}. Free some space.") from None


def adapter_hash(folder: Path) -> str:
    return hash_files([folder / CONFIG_FILE, folder / WEIGHTS_FILE])


def _lora_tensors(folder: Path) -> set[str]:
    """The names of the adapter's tensors, provided that loading it leaves the base as it is."""
    try:
        config = dict(json.loads((folder / CONFIG_FILE).read_bytes()))
        with safe_open(folder / WEIGHTS_FILE, "pt") as file:
            names = set(file.keys())
    except (OSError, ValueError, TypeError, SafetensorError):
        raise CodeEraserError(
            f"{folder} does not hold a readable {CONFIG_FILE} and {WEIGHTS_FILE}. Give --adapter "
            "a PEFT adapter's folder, saved in safetensors format."
        ) from None
    # peft would write anything else into the base for good, and its verdicts would be false.
    if (
        config.get("peft_type") != "LORA"
        or config.get("init_lora_weights", True) not in (True, False, "gaussian")
        or config.get("layer_replication")
        or not all(".lora_" in name for name in names)
    ):
        raise CodeEraserError(
            f"{folder} is not a plain LoRA adapter: it changes the base model's own weights. "
            "Merge it into the model, and probe the result."
        )
    return names


@contextmanager
def _attached(
    model: Model, network: peft.PeftModel | peft.PeftMixedModel, digest: str
) -> Iterator[Model]:
    try:
        # Dropout stays off in training too, so that the model equals its reference at the start.
        yield replace(model, subject=replace(model.subject, adapter=digest), network=network.eval())
    finally:
        network.unload()


def _misfit(model: Model, folder: Path) -> CodeEraserError:
    return CodeEraserError(
        f"The adapter in {folder} does not fit {model.subject.name}: it was made for another "
        "base model, or is damaged. Give --model the model that it was trained on."
    )
