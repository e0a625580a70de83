"""Loading any transformers causal language model, plain or quantized."""

import logging
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.core.storage import prepare_state
from codeeraser.model import fast_path, files, hardware
from codeeraser.model.base_adapter import with_base_adapter
from codeeraser.model.loaded import Model
from codeeraser.model.memory import is_out_of_memory
from codeeraser.model.placement import Placement, place
from codeeraser.model.pretrained import Pretrained
from codeeraser.model.quantization import mend_layers, quantizing
from codeeraser.model.reference import suggested_reference, with_reference


def load_model(settings: Settings, progress: Progress, shards: int = 1) -> Model:
    """With its base adapter on, and its reference beside it. See `place` for `shards`."""
    model = _load_alone(settings, progress, shards)
    if model.model_id.has_changed():
        raise files.changed_meanwhile(model.model_id.name)
    return with_named_reference(model, progress, shards)


def with_named_reference(model: Model, progress: Progress, shards: int = 1) -> Model:
    named = None
    if own := model.settings.of_reference:
        try:
            named = _load_alone(own, progress, shards)
        except CodeEraserError as error:
            raise CodeEraserError(str(error).replace("--model", "--reference")) from None
    return with_reference(model, named)


def plan_loading(settings: Settings, shards: int = 1) -> tuple[Pretrained, Placement]:
    """All that can be known and refused before the weights are fetched."""
    with _explained(settings.model_name):
        pretrained = Pretrained.of(settings)
        if pretrained.stored_as != "none" and settings.quantize != "none":
            raise CodeEraserError(f"{pretrained.name} is stored quantized. Leave --quantize out.")
        quantize = pretrained.stored_as if settings.quantize == "none" else settings.quantize
        return pretrained, place(pretrained.outline(), settings, quantize, shards)


def with_path_chosen(model: Model, progress: Progress) -> Model:
    model = fast_path.checked(model)
    if model.slow_path:
        progress.say(
            f"{model.model_id.name} cannot take the fast path, since {model.slow_path}. It reads "
            "each sequence by itself, which gives the same results many times more slowly."
        )
    return model


def _load_alone(settings: Settings, progress: Progress, shards: int) -> Model:
    name = settings.model_name
    device = hardware.choose_device(settings.device)
    hardware.prepare(device)
    with progress.task(f"Loading {name}"), _explained(name):
        if files.is_gguf(name):
            model = _load_file(name, device, settings)
        else:
            model = _load(settings, progress, shards)
        return with_base_adapter(with_path_chosen(model, progress))


@contextmanager
def _explained(name: str) -> Iterator[None]:
    _quieten_libraries()
    try:
        yield
    except Exception as error:
        if isinstance(error, CodeEraserError) or is_out_of_memory(error):
            raise
        # No secret has come near the model yet, so the library's words are safe to show.
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)[:300]
        advice = (
            "Pass --trust-remote-code if you trust its code."
            if "trust_remote_code" in str(error)
            else "Check that transformers can load it, or download it again."
        )
        raise CodeEraserError(f"Cannot load the model {name}: {cause} {advice}") from None


def _load_file(name: str, device: torch.device, settings: Settings) -> Model:
    from codeeraser.model.gguf_file import load_gguf

    if settings.quantize != "none":
        raise CodeEraserError(f"{name} has a quantization of its own. Pass --quantize none.")
    model_id = files.identify(settings)
    network, tokenizer = load_gguf(Path(name), device, settings)
    require_offsets(name, tokenizer)
    return Model(model_id, network.eval().requires_grad_(False), tokenizer, settings)


def _load(settings: Settings, progress: Progress, shards: int) -> Model:
    pretrained, placement = plan_loading(settings, shards)
    name, folder = pretrained.name, pretrained.folder
    tokenizer = load_tokenizer(name, folder, trust_remote_code=settings.trust_remote_code)

    files.fetch_weights(name, folder, progress, allow_pickle=settings.allow_pickle)
    model_id = files.identify(settings)
    if placement.limits:
        progress.say(f"The weights take {placement.weight_bytes / 1e9:.1f} GB, {placement}.")
    network = _read(pretrained, placement, settings).eval().requires_grad_(False)
    mend_layers(network)
    return Model(model_id, network, tokenizer, settings, card_base=suggested_reference(folder))


def _read(pretrained: Pretrained, placement: Placement, settings: Settings) -> Any:
    options = placement.options | quantizing(settings.quantize, placement.dtype)
    if placement.limits is None:
        return pretrained.read(**options)
    # For offloaded weights that are stored in another layout, as experts are.
    prepare_state(settings.state)
    spare = tempfile.mkdtemp(prefix="offload-", dir=settings.state)
    try:
        network = pretrained.read(**options, offload_folder=spare)
    except BaseException:
        shutil.rmtree(spare)
        raise
    weakref.finalize(network, shutil.rmtree, spare, ignore_errors=True)
    # With it, peft would place the model anew whenever it loads an adapter.
    vars(network).pop("hf_device_map", None)
    return network


def load_tokenizer(name: str, folder: Path, *, trust_remote_code: bool) -> Any:
    # With mistral-common installed, Mistral's models would get a tokenizer that gives no offsets.
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        folder, trust_remote_code=trust_remote_code, mistral_format=False
    )
    require_offsets(name, tokenizer)
    return tokenizer


def require_offsets(name: str, tokenizer: Any) -> None:
    text = "x = f(1)"
    ids = tokenizer(text, add_special_tokens=False).input_ids
    if not tokenizer.is_fast or tokenizer.decode(ids).replace(" ", "") != text.replace(" ", ""):
        raise CodeEraserError(
            f"{name} has no usable tokenizer. Put the model's tokenizer.json beside its weights."
        )


def _quieten_libraries() -> None:
    """Their advice is for programmers, and int8 repeats it at every layer of every pass."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    for library in ("accelerate", "huggingface_hub"):
        logging.getLogger(library).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module=r"(bitsandbytes|peft|transformers|huggingface_hub)\b")
