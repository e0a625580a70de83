"""A GGUF file's weights as a transformers network, on which an adapter can be trained."""

import math
import tempfile
from contextlib import redirect_stderr
from dataclasses import replace
from io import StringIO
from pathlib import Path
from statistics import fmean
from typing import Any

import gguf
import torch
import transformers

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.ollama import local_path
from codeeraser.model.devices import hardware
from codeeraser.model.devices.placement import require_memory
from codeeraser.model.likelihoods import read
from codeeraser.model.loaded import Model
from codeeraser.model.loading.pretrained import NO_HUB_KERNELS
from codeeraser.model.tokens import sample_row

_NAME = "model.gguf"
# In nats for each token. llama.cpp rounds the activations too, so the two never quite agree.
_MOST_DIFFERENCE = 0.2
ADVICE = (
    "Erase from the model that it was made from, then probe this file with that adapter as "
    "--base-adapter."
)


def unpacked(model: Model, rejected: int) -> Model:
    """See `choose_dtype` for `rejected`. The result has no engine."""
    file, settings = local_path(model.model_id.name), model.settings
    header, device = gguf.GGUFReader(file), hardware.choose_device(settings.device)

    def stored(key: str, default: Any = None) -> Any:
        field = header.get_field(f"{header.fields['general.architecture'].contents()}.{key}")
        return default if field is None else field.contents()

    dtype = hardware.choose_dtype(settings, device, stored("embedding_length"), rejected)
    require_memory(sum(tensor.n_elements for tensor in header.tensors) * dtype.itemsize, device)
    # transformers would take an adapter from beside the file, and draws a progress bar of its own.
    with tempfile.TemporaryDirectory() as folder, redirect_stderr(StringIO()):
        Path(folder, _NAME).symlink_to(file.resolve())
        network: Any = transformers.AutoModelForCausalLM.from_pretrained(
            folder, gguf_file=_NAME, dtype=dtype, device_map={"": device}, **NO_HUB_KERNELS
        )
    # It passes over what the rotary frequencies are divided by.
    factors = [torch.tensor(t.data) for t in header.tensors if t.name == "rope_freqs.weight"]
    if stored("rope.scaling.type", "linear") == "linear":
        factors.append(
            torch.tensor(stored("rope.scaling.factor", stored("rope.scale_linear")) or 1)
        )
    for name, frequencies in network.named_buffers():
        if name.endswith(".inv_freq"):
            frequencies /= math.prod(factor.to(device) for factor in factors)
    return replace(model, network=network.eval().requires_grad_(False), engine=None)


def require_agreement(served: Model, trained: Model) -> None:
    """transformers passes over whatever it does not know in a file."""
    ours, theirs = (read(one, [sample_row(served)])[0].nll for one in (served, trained))
    if fmean(abs(ours[at] - theirs[at]) for at in ours) > _MOST_DIFFERENCE:
        raise CodeEraserError(
            f"Unpacked for training, {served.model_id.name} predicts otherwise than in llama.cpp. "
            f"{ADVICE}"
        )
