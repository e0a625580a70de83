"""What a trainer's folder says of the adapter in it, read without torch."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.model_id import ADAPTER_CONFIG, ADAPTER_WEIGHTS

# torch.compile puts it into the names of all that it wraps.
COMPILED = "_orig_mod."
HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
# The others, such as PiSSA, subtract the first B A from the base's weights.
_INITIALIZATIONS_BESIDE_THE_BASE = (True, False, "gaussian", "orthogonal", "eva")
_MOST_HEADER_BYTES = 100_000_000


def is_adapter(folder: Path) -> bool:
    """torchtune, which alone writes the .pt file, has merged it into any weights beside it."""
    is_merged = (folder / "adapter_model.pt").exists() and any(folder.glob("*model-*.safetensors"))
    return (folder / ADAPTER_CONFIG).exists() and not is_merged


def named_base(folder: Path) -> tuple[str, str | None] | None:
    """The model that it was trained on, as a folder that is here or a hub name, and the revision.
    A relative path starts from wherever the trainer ran, which is mostly above its output.
    """
    with suppress(OSError, ValueError, LookupError, TypeError):
        config = json.loads((folder / ADAPTER_CONFIG).read_bytes())
        if name := config["base_model_name_or_path"]:
            places = (above / name for above in folder.absolute().parents)
            if local := next((p for p in places if (p / "config.json").is_file()), None):
                return str(local.resolve()), None
            return name, config.get("revision")
    return None


def read_outline(folder: Path) -> tuple[dict[str, Any], dict[str, list[int]]]:
    """A LoRA adapter's configuration, and the shapes of its tensors."""
    try:
        config = dict(json.loads((folder / ADAPTER_CONFIG).read_bytes()))
        with (folder / ADAPTER_WEIGHTS).open("rb") as file:
            size = min(int.from_bytes(file.read(8), "little"), _MOST_HEADER_BYTES)
            header = dict(json.loads(file.read(size)))
        header.pop("__metadata__", None)
        shapes = {name.replace(COMPILED, ""): one["shape"] for name, one in header.items()}
    except (OSError, ValueError, TypeError, KeyError):
        raise unreadable(folder) from None
    if config.get("peft_type") != "LORA" or config.get("layer_replication"):
        raise CodeEraserError(
            f"{folder} is not a LoRA adapter on the base's own layers. Merge it into the model "
            "with peft, and give --model the result."
        )
    return config, shapes


def changes_base(config: dict[str, Any], names: dict[str, Any]) -> bool:
    """Whether peft writes into the base's weights as it loads the adapter."""
    initialization = config.get("init_lora_weights", True)
    is_beside = initialization in _INITIALIZATIONS_BESIDE_THE_BASE
    return not (is_beside and all(".lora_" in name for name in names))


def is_matrices(config: dict[str, Any], names: dict[str, Any]) -> bool:
    """Whether it is nothing but an A and a B for each of some layers."""
    layers = {name.partition(".lora_")[0] for name in names}
    pairs = {f"{layer}.lora_{half}.weight" for layer in layers for half in "AB"}
    is_special = changes_base(config, names) or config.get("alora_invocation_tokens")
    return bool(names) and names.keys() == pairs and not is_special


def needs_merging(folder: Path, *, experts_are_fused: bool) -> bool:
    """Whether it is more than LoRA on linear layers, and so cannot be edited in place."""
    config, shapes = read_outline(folder)
    on_experts = experts_are_fused and any(".experts." in name for name in shapes)
    return on_experts or bool(config.get("target_parameters")) or not is_matrices(config, shapes)


def unreadable(folder: Path) -> CodeEraserError:
    return CodeEraserError(
        f"{folder} does not hold a readable {ADAPTER_CONFIG} and {ADAPTER_WEIGHTS}. Name a PEFT "
        "adapter's folder, saved in safetensors format."
    )
