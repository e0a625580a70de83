"""The base weights with an adapter added into them, as a model of its own.

It is the base's own files with the changed tensors replaced. So whatever serves the base serves
it too: names, types, and the parts that we do not load, such as a vision tower, stay as they are.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from peft.tuners.tuners_utils import BaseTunerLayer
from peft.utils import AuxiliaryTrainingWrapper
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers.core_model_loading import revert_weight_conversion

from codeeraser.core.adapter_folder import read_outline
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.ollama import is_gguf
from codeeraser.model.adapters.attached import load_adapter, misfit
from codeeraser.model.adapters.lora import readable_by_peft
from codeeraser.model.loaded import Model
from codeeraser.model.loading import files
from codeeraser.model.loading.pretrained import Pretrained
from codeeraser.model.loading.tokenizers import brings_tokenizer, save_tokenizer

# Not Mistral's params.json, by which vLLM would look for weights of another format.
_DESCRIPTIONS = (
    *("tokenizer*", "vocab.*", "merges.txt", "*.tiktoken", "tekken.json", "added_tokens.json"),
    *("special_tokens_map.json", "chat_template.*", "*processor_config.json"),
    *("config.json", "generation_config.json"),
)


def can_merge(model: Model) -> bool:
    """Merging needs the weights in full precision."""
    settings = model.settings
    return not is_gguf(settings.model_name) and Pretrained.of(settings).stored_as == "none"


def require_mergeable(model: Model) -> None:
    if not can_merge(model):
        raise CodeEraserError(
            f"{model.model_id.name} is GGUF or stored quantized, so nothing can be merged into it. "
            "Erase from the model that it was made from, or export the adapter by itself."
        )


def require_exportable(model: Model) -> None:
    """Refuse before any long work."""
    require_mergeable(model)
    for file in _descriptions(Pretrained.of(model.settings)):
        files.require_own_file(file)


def write_merged(model: Model, adapter: Path, folder: Path) -> None:
    """The weights are read again, since those in memory may be quantized or in another type."""
    settings = model.settings
    if model.model_id.merged:
        settings = replace(settings, model=model.model_id.merged, base_adapter=None)
    merge_into(Pretrained.of(settings), adapter, model.tokenizer, folder)


def merge_into(base: Pretrained, adapter: Path, tokenizer: Any, folder: Path) -> None:
    network = base.read(dtype="auto")
    before = network.get_input_embeddings().weight.shape[0]
    changed, head = _merge(network, base.name, adapter)
    folder.mkdir(parents=True, exist_ok=True)
    _write_weights(base, changed, head, f"{network.base_model_prefix}.", folder)
    for file in _descriptions(base):
        files.require_own_file(file)
        shutil.copyfile(file, folder / file.name)
    if any(map(brings_tokenizer, (adapter, base.adapter))):
        save_tokenizer(tokenizer, folder)
        _stop_at(tokenizer.eos_token_id, network.generation_config, folder)
    stored = json.loads((folder / "config.json").read_bytes())
    config = {key: deepcopy(v) for key, v in stored.items() if key != "transformers_weights"}
    for part in (config, config.get("text_config", {})) if head else ():
        part["tie_word_embeddings"] = False
    if (rows := network.get_input_embeddings().weight.shape[0]) != before:
        config.get("text_config", config)["vocab_size"] = rows
    if config != stored:
        (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")


def merged_bytes(model: Model) -> int:
    """Merging takes about this much memory, and as much disk."""
    return sum(f.stat().st_size for f in files.weight_files(files.locate(model.settings)))


@contextmanager
def explaining_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError) as error:
        raise CodeEraserError(f"Cannot write {folder}: {error}. Free some space.") from None


def _stop_at(end: int | None, generation: Any, folder: Path) -> None:
    """A new chat template often ends a turn with a new token."""
    ends = generation.eos_token_id
    ends = ends if isinstance(ends, list) else [ends] * (ends is not None)
    if end not in (None, *ends):
        generation.eos_token_id = [end, *ends]
        generation.to_json_file(folder / "generation_config.json")


def _merge(network: Any, base: str, adapter: Path) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """By their stored names: the tensors that changed, and a head that is no longer tied."""
    config, shapes = read_outline(adapter)
    shapes = {name.removeprefix("base_model.model."): shape for name, shape in shapes.items()}
    names = {layer: name for name, layer in network.named_modules()}
    ends = names[network.get_input_embeddings()], names[network.get_output_embeddings()]
    touched = {name.rpartition(".")[0] for name in shapes}
    touched.update(ends if _resize(network, ends, config, shapes) else ())
    embeddings, head = map(network.get_submodule, ends)
    was_tied = head.weight is embeddings.weight
    adapted = load_adapter(network, base, adapter, "cpu")
    # Only a second load tells what was left over. peft saves some embeddings twice.
    with readable_by_peft(adapter) as readable:
        left = adapted.load_adapter(readable, "default", torch_device="cpu")
    if any(".lora_" in name for name in (*left.missing_keys, *left.unexpected_keys)):
        raise misfit(base, adapter)
    wrappers = BaseTunerLayer | AuxiliaryTrainingWrapper
    touched.update(name for name, layer in network.named_modules() if isinstance(layer, wrappers))
    if was_tied and not touched.isdisjoint(ends):
        head.weight = torch.nn.Parameter(head.weight.clone(), requires_grad=False)
    adapted.merge_and_unload()

    def stored(layers: set[str]) -> dict[str, Tensor]:
        prefixes = tuple(f"{layer}." for layer in layers)
        weights = {n: w.data for n, w in network.named_parameters() if n.startswith(prefixes)}
        return dict(revert_weight_conversion(network, weights))

    if not was_tied or touched.isdisjoint(ends):
        return stored(touched), {}
    is_still_tied = torch.equal(*(network.get_submodule(end).weight for end in ends))
    return stored(touched - {ends[1]} | {ends[0]}), {} if is_still_tied else stored({ends[1]})


def _resize(
    network: Any, ends: tuple[str, str], config: dict[str, Any], shapes: dict[str, list[int]]
) -> bool:
    """Give the embeddings and the head as many rows as in training. True if they had others."""
    before = network.get_input_embeddings().weight.shape[0]
    prefixes = tuple(f"{end}." for end in ends)
    own = {name: shape for name, shape in shapes.items() if name.startswith(prefixes)}
    saved = [shape[0] for n, shape in own.items() if n.endswith(".weight") and ".lora_A" not in n]
    saved += [shape[1] for name, shape in own.items() if name.endswith(".lora_embedding_A")]
    tokens = config.get("trainable_token_indices") or []
    tokens = chain(*tokens.values()) if isinstance(tokens, dict) else tokens
    rows = saved[0] if saved else max([before, *(token + 1 for token in tokens)])
    if rows == before:
        return False
    network.resize_token_embeddings(rows, mean_resizing=False)
    for layer in map(network.get_submodule, ends):
        # Where the adapter does not hold the new rows, they would be random.
        layer.weight.data[before:] = layer.weight.data[:before].mean(0)
    return True


def _write_weights(
    base: Pretrained, changed: dict[str, Tensor], added: dict[str, Tensor], prefix: str, out: Path
) -> None:
    """Older checkpoints leave `prefix` out of their names."""
    sources, size = files.weight_files(base.folder), 0
    places: dict[str, str] = {}
    for number, source in enumerate(sources, 1):
        shard = f"-{number:05}-of-{len(sources):05}" if len(sources) > 1 else ""
        pickled = source.suffix == ".bin"
        tensors = torch.load(source, "cpu", weights_only=True) if pickled else load_file(source)
        for name, old in tensors.items():
            new = changed.pop(name if name in changed else prefix + name, old)
            tensors[name] = new.to(old.dtype, copy=True).contiguous()
        tensors = {name: t for name, t in tensors.items() if name not in added}
        tensors |= added if number == len(sources) else {}
        save_file(tensors, out / f"model{shard}.safetensors", {"format": "pt"})
        places |= dict.fromkeys(tensors, f"model{shard}.safetensors")
        size += sum(tensor.nbytes for tensor in tensors.values())
    if changed:
        raise CodeEraserError(
            f"The files of {base.name} have no tensor {min(changed)}, so the adapter cannot be "
            "merged into them. Save the model again with transformers, and use that copy."
        )
    if len(sources) > 1:
        index = {"metadata": {"total_size": size}, "weight_map": places}
        (out / "model.safetensors.index.json").write_text(json.dumps(index, indent=2), "utf-8")


def _descriptions(base: Pretrained) -> list[Path]:
    patterns = (*_DESCRIPTIONS, *["*.py"] * base.trust_remote_code)
    return [file for pattern in patterns for file in base.folder.glob(pattern) if file.is_file()]
