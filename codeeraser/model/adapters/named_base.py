"""Whether a model is the one that an adapter says it was trained on."""

import re
from collections.abc import Iterator
from pathlib import Path

import torch
from huggingface_hub import try_to_load_from_cache
from safetensors import safe_open

from codeeraser.core.adapter_folder import HUB_NAME, named_base
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress

# Unsloth trains on its own NF4 copy of a model, under such a name.
_NF4_COPY = re.compile(r"(-unsloth)?-bnb-4bit$")
_COMPARED_VALUES, _UNQUANTIZED = 64, ("F32", "F16", "BF16")
# A copy in another 16-bit type is the same model.
_ROUNDING, _UNDERFLOW = 2**-7, 1e-7


def require_named_base(adapter: Path, name: str, files: Path, progress: Progress) -> None:
    """`files` are those of the model `name`. A copy or a mirror has another name, so the weights
    decide where both are here.
    """
    named = (named_base(adapter) or (name,))[0]
    if named == name:
        return
    is_hub_name = bool(HUB_NAME.fullmatch(named))
    own, other = sorted((_stem(name), _stem(named)), key=len)
    if is_hub_name and other.endswith(own):
        if _NF4_COPY.search(named):
            progress.say(
                f"The adapter was trained on the NF4 copy {named}. If it is served on NF4 weights "
                "too, check it under --quantize nf4."
            )
        return
    cached = is_hub_name and try_to_load_from_cache(named, "config.json")
    theirs = dict(_first_values(Path(cached).parent if isinstance(cached, str) else Path(named)))
    same = [
        torch.allclose(values, theirs[key], rtol=_ROUNDING, atol=_UNDERFLOW)
        for key, values in _first_values(files)
        if key in theirs
    ]
    are_two_hub_models = is_hub_name and "/" in named and not Path(name).exists()
    if not all(same) or (not same and are_two_hub_models):
        raise CodeEraserError(
            f"The adapter in {adapter} was made for another base model ({named}) than {name}. "
            "Give --model the one that it was trained on. If you do serve it on this one, change "
            "base_model_name_or_path in its adapter_config.json."
        )
    if not same and not other.endswith(own):
        progress.say(f"The adapter was trained on {named}. {name} is taken for a copy of that.")


def _stem(name: str) -> str:
    return _NF4_COPY.sub("", Path(name).name).lower()


def _first_values(folder: Path) -> Iterator[tuple[tuple[str, int], torch.Tensor]]:
    """Of each unquantized matrix, by its name and width."""
    for file in folder.glob("*.safetensors") if folder.is_absolute() else ():
        with safe_open(file, "pt") as tensors:
            for name in tensors.keys():  # noqa: SIM118
                part = tensors.get_slice(name)
                if len(shape := part.get_shape()) == 2 and part.get_dtype() in _UNQUANTIZED:
                    yield (name, shape[1]), part[0, :_COMPARED_VALUES].to(torch.float32, copy=True)
