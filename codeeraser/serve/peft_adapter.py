"""A PEFT adapter that every server reads as peft does.

vLLM has passed over two things without a word, in versions that are still in use: `rank_pattern`
and `alpha_pattern`, and layers that are not named as in the class that config.json declares.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from torch.nn.functional import pad

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.model_id import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from codeeraser.model.adapters.lora import Lora
from codeeraser.model.loaded import Model
from codeeraser.model.loading.files import locate
from codeeraser.model.loading.pretrained import read_config
from codeeraser.state.manifest import MANIFEST_FILE

_PLAIN_SCALING = {"rank_pattern": {}, "alpha_pattern": {}, "use_rslora": False}
_NO_SELECTION = dict.fromkeys(("exclude_modules", "layers_to_transform", "layers_pattern"))


def write_peft_adapter(lora: Lora, model: Model, source: Path, folder: Path) -> None:
    """An adapter that needs no change is copied, and so keeps its hash."""
    config = json.loads((source / ADAPTER_CONFIG).read_bytes())
    rank, served = max(len(a) for a, _ in lora.values()), _as_served(lora, model)
    if renamed := served.keys() != lora.keys():
        config |= _NO_SELECTION | {"target_modules": sorted(served)}
    if renamed or any(config.get(key) for key in _PLAIN_SCALING):
        config |= _PLAIN_SCALING | {"r": rank, "lora_alpha": rank}
        (folder / ADAPTER_CONFIG).write_text(json.dumps(config, indent=1) + "\n", encoding="utf-8")
        _save_with_rank(served, rank, folder / ADAPTER_WEIGHTS)
    else:
        for name in (ADAPTER_CONFIG, ADAPTER_WEIGHTS, MANIFEST_FILE):
            if (source / name).exists():
                shutil.copyfile(source / name, folder / name)


def _as_served(lora: Lora, model: Model) -> Lora:
    """Of some models that also take images only the text model is loaded, but all is served."""
    trust = model.settings.trust_remote_code
    config = read_config(locate(model.settings), trust_remote_code=trust)
    if type(config) is type(model.network.config):
        return lora
    with torch.device("meta"):
        whole = transformers.AutoModelForImageTextToText.from_config(config)
    old, new = _text_model(model.network), _text_model(whole)
    served = {new + n.removeprefix(old) if n.startswith(old) else n: ab for n, ab in lora.items()}
    if unknown := served.keys() - dict(whole.named_modules()).keys():
        raise CodeEraserError(
            f"A server would find no layer {min(unknown)} in {model.model_id.name}, and pass over "
            "that part of the adapter. Export it --to merged."
        )
    return served


def _text_model(network: Any) -> str:
    """How the names of its layers begin."""
    embeddings = network.get_input_embeddings()
    name: str = next(name for name, module in network.named_modules() if module is embeddings)
    return name[: name.rfind(".") + 1]


def _save_with_rank(lora: Lora, rank: int, file: Path) -> None:
    """A layer of a lower rank is filled up with zeros."""
    tensors = {}
    for layer, (a, b) in lora.items():
        name, spare = f"base_model.model.{layer}", rank - len(a)
        tensors[f"{name}.lora_A.weight"] = pad(a, (0, 0, 0, spare)).contiguous()
        tensors[f"{name}.lora_B.weight"] = pad(b, (0, spare)).contiguous()
    save_file(tensors, file, {"format": "pt"})
