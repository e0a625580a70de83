"""A whole model in llama.cpp's format, and a copy with the same rounded weights for the gate."""

import json
import re
import shutil
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

import gguf
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

from codeeraser.core.errors import CodeEraserError
from codeeraser.model.gguf.adapter import ARCHITECTURES, Shape, in_rotary_order
from codeeraser.model.loading.files import weight_files
from codeeraser.serve.gguf_tokenizer import add_tokenizer, splitting_of

# By transformers' name. The tests run each in llama.cpp.
KINDS = ("llama", "mistral", "qwen2", "qwen3", "qwen3_moe", "starcoder2")
_TYPE = gguf.GGMLQuantizationType
# By the `quantize` setting.
TYPES = {"none": _TYPE.F16, "int8": _TYPE.Q8_0, "nf4": _TYPE.Q4_0}
_EXPERT = re.compile(r"(?<=\.experts)\.(\d+)")
_BLOCK = 32
_INSTEAD = "Export it --to merged, and convert that."


def require_convertible(config: Any, tokenizer: Any) -> None:
    """A model that llama.cpp would run otherwise than transformers does is refused."""
    kind = config.model_type
    scalings = "default", "linear", "yarn", *["llama3"] * (kind == "llama")
    if kind not in KINDS:
        fault = f"its architecture is {kind}, and not one of {', '.join(KINDS)}"
    elif (rope := config.rope_parameters["rope_type"]) not in scalings:
        fault = f"it scales positions by {rope}"
    elif kind == "qwen3_moe" and (config.mlp_only_layers or not config.norm_topk_prob):
        fault = "it routes to its experts in an unusual way"
    elif splitting_of(tokenizer) is None:
        fault = "its tokenizer cuts text into words in an unknown way"
    else:
        return
    raise CodeEraserError(f"This model cannot be written as GGUF: {fault}. {_INSTEAD}")


def write_gguf_model(
    folder: Path, config: Any, tokenizer: Any, quantize: str, version: str, file: Path, copy: Path
) -> None:
    """From the model in `folder`. `copy` becomes that model, with the weights that `file` has."""
    architecture, wanted = ARCHITECTURES[config.model_type], TYPES[quantize]
    shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("*.safetensors*"))
    with closing(gguf.GGUFWriter(file, gguf.MODEL_ARCH_NAMES[architecture])) as writer:
        writer.add_version(version)
        writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{wanted.name}"])
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        _add_sizes(writer, config)
        add_tokenizer(writer, tokenizer, config.vocab_size)
        factors, sources, types = _add_rope(writer, config), _sources(folder, config), {}
        for name, parts in sources.items():
            shape = next(iter(parts.values())).get_slice(next(iter(parts))).get_shape()
            shape = [len(parts), *shape] if "_exps." in name else shape
            types[name] = _type_of(name, shape, wanted)
            _announce(writer, name, shape, types[name])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        if factors is not None:
            writer.write_tensor_data(factors.numpy())
        places: dict[str, str] = {}
        for name, parts in sources.items():
            weights = torch.stack([source.get_tensor(part) for part, source in parts.items()])
            stored = torch.from_numpy(gguf.quantize(weights.float().numpy(), types[name]))
            rounded = torch.from_numpy(gguf.dequantize(stored.numpy(), types[name]))
            rounded = rounded if types[name] is _TYPE.F32 else rounded.half()
            own = {part: one.clone() for part, one in zip(parts, rounded, strict=True)}
            save_file(own, copy / f"{name}.safetensors", {"format": "pt"})
            places |= dict.fromkeys(parts, f"{name}.safetensors")
            rows = in_rotary_order(name, stored.flatten(0, 1), Shape.of(config))
            writer.write_tensor_data(rows.numpy())
    index = {"metadata": {}, "weight_map": places}
    (copy / "model.safetensors.index.json").write_text(json.dumps(index), encoding="utf-8")


def _sources(folder: Path, config: Any) -> dict[str, dict[str, Any]]:
    """By llama.cpp's name: the stored tensor, or each expert's in order, with its open file."""
    names = gguf.get_tensor_name_map(ARCHITECTURES[config.model_type], config.num_hidden_layers)
    files = [safe_open(file, "pt") for file in weight_files(folder)]
    stored = {name: file for file in files for name in file.offset_keys() if "inv_freq" not in name}
    sources = defaultdict[str, dict[str, Any]](dict)
    for name in sorted(stored, key=lambda name: (list(map(int, _EXPERT.findall(name))), name)):
        if not (theirs := names.get_name(_EXPERT.sub("", name), (".weight", ".bias"))):
            raise CodeEraserError(f"llama.cpp has no place for {name}. {_INSTEAD}")
        sources[theirs][name] = stored[name]
    return sources


def _type_of(name: str, shape: list[int], wanted: gguf.GGMLQuantizationType) -> Any:
    """As in llama.cpp's own files, the embeddings, the head and the routers keep more bits."""
    if len(shape) == 1 or "ffn_gate_inp" in name:
        return _TYPE.F32
    if shape[-1] % _BLOCK:
        return _TYPE.F16
    return _TYPE.Q8_0 if wanted is _TYPE.Q4_0 and not name.startswith("blk.") else wanted


def _announce(writer: Any, name: str, shape: list[int], kind: gguf.GGMLQuantizationType) -> None:
    size = torch.Size(gguf.quant_shape_to_byte_shape(shape, kind)).numel()
    writer.add_tensor_info(name, shape, float, size, kind)


def _add_sizes(writer: Any, config: Any) -> None:
    sizes = config.to_dict() | {"head_dim": _head_width(config)}
    for key, add in (
        ("num_hidden_layers", writer.add_block_count),
        ("max_position_embeddings", writer.add_context_length),
        ("hidden_size", writer.add_embedding_length),
        ("intermediate_size", writer.add_feed_forward_length),
        ("num_attention_heads", writer.add_head_count),
        ("num_key_value_heads", writer.add_head_count_kv),
        ("head_dim", writer.add_key_length),
        ("head_dim", writer.add_value_length),
        ("rms_norm_eps", writer.add_layer_norm_rms_eps),
        ("norm_epsilon", writer.add_layer_norm_eps),
        ("num_local_experts", writer.add_expert_count),
        ("num_experts", writer.add_expert_count),
        ("num_experts_per_tok", writer.add_expert_used_count),
        ("moe_intermediate_size", writer.add_expert_feed_forward_length),
    ):
        if sizes.get(key):
            add(sizes[key])


def _add_rope(writer: Any, config: Any) -> torch.Tensor | None:
    """Gives the tensor that each frequency is divided by, if the file is to have one."""
    rope, width = config.rope_parameters, _head_width(config)
    writer.add_rope_freq_base(rope["rope_theta"])
    if (kind := rope["rope_type"]) == "llama3":
        _announce(writer, "rope_freqs.weight", [width // 2], _TYPE.F32)
        plain: torch.Tensor = rope["rope_theta"] ** -(torch.arange(0, width, 2) / width)
        return plain / ROPE_INIT_FUNCTIONS[kind](config)[0]
    if kind != "default":
        writer.add_rope_scaling_type(gguf.RopeScalingType(kind))
        writer.add_rope_scaling_factor(rope["factor"])
    if kind == "yarn":
        writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
    return None


def _head_width(config: Any) -> int:
    usual = config.hidden_size // config.num_attention_heads
    return int(getattr(config, "head_dim", None) or usual)
