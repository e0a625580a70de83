"""A saved LoRA as plain matrices, read without torch."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, deserialize

from codeeraser.core.adapter_folder import COMPILED, is_matrices, read_outline, unreadable
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.model_id import ADAPTER_WEIGHTS

Matrix = NDArray[np.float32]


def read_matrices(folder: Path) -> dict[str, tuple[Matrix, Matrix]]:
    """By layer, A and B such that the layer's output gains B A x. B includes the scaling."""
    config, shapes = read_outline(folder)
    if not is_matrices(config, shapes):
        raise not_plain(folder)
    try:
        stored = deserialize((folder / ADAPTER_WEIGHTS).read_bytes())
        tensors = {name.replace(COMPILED, ""): _in_float32(**one) for name, one in stored}
    except (OSError, SafetensorError, KeyError):
        raise unreadable(folder) from None
    lora, patterns = {}, (config.get("alpha_pattern") or {}).items()
    for name in sorted({name.partition(".lora_")[0] for name in tensors}):
        layer = name.removeprefix("base_model.model.")
        a, b = (tensors[f"{name}.lora_{half}.weight"] for half in "AB")
        own = (n for p, n in patterns if re.match(rf"(.*\.)?({p.replace(COMPILED, '')})$", layer))
        alpha = next(own, config.get("lora_alpha", 8))
        lora[layer] = a, b * alpha / (math.sqrt(len(a)) if config.get("use_rslora") else len(a))
    return lora


def not_plain(folder: Path) -> CodeEraserError:
    return CodeEraserError(
        f"{folder} is not a plain LoRA adapter: it holds more than LoRA matrices on linear layers "
        "(such as DoRA or embeddings), or its initialization changed the base. If it is your "
        "fine-tune, give it as --model, which merges it."
    )


def _in_float32(dtype: str, shape: list[int], data: Any) -> Matrix:
    values = np.frombuffer(data, {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}[dtype])
    # numpy has no bfloat16, which is the upper half of a float32.
    values = (values.astype("<u4") << 16).view("<f4") if dtype == "BF16" else values
    return values.astype(np.float32).reshape(shape)
