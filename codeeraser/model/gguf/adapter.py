"""A LoRA adapter in llama.cpp's format."""

import re
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np

from codeeraser.core.errors import CodeEraserError
from codeeraser.model.loaded import Model

_ARCH = gguf.MODEL_ARCH
# By transformers' name for the kind of text model. The tests run each in llama.cpp.
ARCHITECTURES = {
    "llama": _ARCH.LLAMA,
    "mistral": _ARCH.LLAMA,
    "mixtral": _ARCH.LLAMA,
    "ministral3": _ARCH.MISTRAL3,
    "granite": _ARCH.GRANITE,
    "qwen2": _ARCH.QWEN2,
    "qwen3": _ARCH.QWEN3,
    "qwen3_moe": _ARCH.QWEN3MOE,
    "starcoder2": _ARCH.STARCODER2,
    "gemma": _ARCH.GEMMA,
    "gemma2": _ARCH.GEMMA2,
    "gemma3_text": _ARCH.GEMMA3,
    "phi3": _ARCH.PHI3,
}
_BY_NAME = {gguf.MODEL_ARCH_NAMES[known]: known for known in ARCHITECTURES.values()}
_ROTATING_PAIRS = (_ARCH.LLAMA, _ARCH.MISTRAL3, _ARCH.GRANITE)
# In the text model, whether or not that is inside a model that also takes images.
_BLOCKS = re.compile(r"^(model\.language_model|language_model\.model|model)\.layers\.")


class Shape(NamedTuple):
    """What decides the names and the order of rows in a file."""

    # llama.cpp's name for the architecture, or that of transformers if we know no other.
    kind: str
    blocks: int
    heads: int
    key_heads: int

    @staticmethod
    def of(config: Any) -> "Shape":
        kind, heads = config.model_type, getattr(config, "num_attention_heads", 0)
        kind = gguf.MODEL_ARCH_NAMES[ARCHITECTURES[kind]] if kind in ARCHITECTURES else kind
        return Shape(
            kind, config.num_hidden_layers, heads, getattr(config, "num_key_value_heads", heads)
        )


def shape_of(model: Model) -> Shape:
    return model.file.weights.shape if model.file else Shape.of(model.config)


def write_gguf_adapter(lora: Mapping[str, tuple[Any, Any]], shape: Shape, file: Path) -> None:
    if (architecture := _BY_NAME.get(shape.kind)) is None:
        raise CodeEraserError(
            f"No GGUF adapter can be written for a {shape.kind} model. Export it --to merged, and "
            "convert that."
        )
    writer = gguf.GGUFWriter(file, shape.kind)
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    # llama.cpp scales each layer by alpha over that layer's rank, and not at all if alpha is 0.
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, 0.0)
    names = gguf.get_tensor_name_map(architecture, shape.blocks)
    for module, (a, b) in lora.items():
        name = _BLOCKS.match(module) and names.get_name(_BLOCKS.sub("model.layers.", module))
        if not name:
            raise CodeEraserError(
                f"llama.cpp takes no adapter on {module} of this model. Give --model the model "
                "that it was trained on, or export it --to merged and convert that."
            )
        for letter, matrix in (("a", a), ("b", in_rotary_order(name, b, shape))):
            writer.add_tensor(f"{name}.weight.lora_{letter}", np.ascontiguousarray(matrix))
    with closing(writer):
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()


def in_rotary_order(name: str, rows: Any, shape: Shape) -> Any:
    """transformers rotates row i of a head with row i + half; llama.cpp, in some, with the next."""
    counts = {"attn_q": shape.heads, "attn_k": shape.key_heads}
    heads = next(filter(None, map(counts.get, name.split("."))), None)
    # llama.cpp refuses rows of another model by their number.
    if not heads or _BY_NAME[shape.kind] not in _ROTATING_PAIRS or len(rows) % (2 * heads):
        return rows
    return rows.reshape(heads, 2, -1, *rows.shape[1:]).swapaxes(1, 2).reshape(rows.shape)
