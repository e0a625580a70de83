"""Loading any transformers causal language model, plain or quantized."""

import logging
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import transformers

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.core.storage import prepare_state
from codeeraser.model.adapters.attached import misfit
from codeeraser.model.adapters.lora import Overlay, read_lora
from codeeraser.model.adapters.merged_copy import merged_copy
from codeeraser.model.adapters.named_base import require_named_base
from codeeraser.model.devices import hardware
from codeeraser.model.devices.memory import is_out_of_memory
from codeeraser.model.devices.placement import Placement, place
from codeeraser.model.gguf import unpacked
from codeeraser.model.loaded import Model
from codeeraser.model.loading import files
from codeeraser.model.loading.pretrained import Pretrained
from codeeraser.model.loading.quantization import mend_layers, quantizing
from codeeraser.model.loading.tokenizers import trained_tokenizer
from codeeraser.model.network import fast_path
from codeeraser.model.network.layers import linear_layers
from codeeraser.model.network.rounding import agrees_with_float32
from codeeraser.model.reference import suggested_reference


def load_network(settings: Settings, progress: Progress, shards: int) -> Model:
    with _explained(settings.model_name):
        return _prepared(partial(_load, settings, progress, shards), settings, progress)


def unpack(model: Model, progress: Progress) -> Model:
    name, adapter = model.model_id.name, model.settings.base_adapter
    if adapter and adapter.is_file():
        raise CodeEraserError(
            f"{adapter} is a GGUF adapter, which can only be probed. Name the PEFT folder that it "
            "was made from with --base-adapter."
        )
    with progress.task(f"Unpacking {name}"), _explained(name, unpacked.ADVICE):
        alone = replace(model, slow_path=None, reference=None)
        trained = _prepared(partial(unpacked.unpacked, alone), model.settings, progress)
    unpacked.require_agreement(model, trained)
    return replace(trained, engine=model.engine)


def plan_loading(
    settings: Settings, shards: int = 1, rejected: int = 0
) -> tuple[Pretrained, Placement]:
    """All that can be known and refused before the weights are fetched."""
    with _explained(settings.model_name):
        pretrained = Pretrained.of(settings)
        if pretrained.stored_as != "none" and settings.quantize != "none":
            raise CodeEraserError(f"{pretrained.name} is stored quantized. Leave --quantize out.")
        if adapter := settings.base_adapter:
            require_named_base(adapter, pretrained.name, pretrained.folder, Progress())
        if pretrained.stored_as != "none":
            files.require_unmerged(settings)
        quantize = pretrained.stored_as if settings.quantize == "none" else settings.quantize
        return pretrained, place(pretrained.outline(), settings, quantize, shards, rejected)


def with_path_chosen(model: Model, progress: Progress) -> Model:
    model = fast_path.checked(model)
    if model.slow_path:
        progress.say(
            f"{model.model_id.name} cannot take the fast path, since {model.slow_path}. It reads "
            "each sequence by itself, which gives the same results many times more slowly."
        )
    return model


def _prepared(load: Callable[[int], Model], settings: Settings, progress: Progress) -> Model:
    """In the fastest type that agrees with float32, and with its base adapter on. `load` is told
    how many types were rejected.
    """
    hardware.prepare(device := hardware.choose_device(settings.device))
    model, rejected = load(0), 0
    while settings.dtype == "auto" and not agrees_with_float32(model, progress):
        del model
        hardware.free_memory(device)
        model = load(rejected := rejected + 1)
    model = with_path_chosen(model, progress)
    # Gives back what loading and these checks have left in the heap.
    hardware.free_memory(device, model.network.num_parameters())
    if (folder := settings.base_adapter) is None or model.model_id.merged:
        return model
    lora, shapes = read_lora(folder), linear_layers(model.network)
    if any(shapes.get(layer) != (a.shape[1], b.shape[0]) for layer, (a, b) in lora.items()):
        raise misfit(model.model_id.name, folder)
    return replace(model, base_adapter=Overlay(model.network, lora, on=True))


@contextmanager
def _explained(
    name: str, advice: str = "Check that transformers can load it, or download it again."
) -> Iterator[None]:
    _quieten_libraries()
    try:
        yield
    except Exception as error:
        if isinstance(error, CodeEraserError) or is_out_of_memory(error):
            raise
        # No secret has come near the model yet, so the library's words are safe to show.
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)[:300]
        if isinstance(error, ImportError):
            advice = "Install that package beside codeeraser."
        if "trust_remote_code" in str(error):
            advice = "Pass --trust-remote-code if you trust its code."
        raise CodeEraserError(f"Cannot load the model {name}: {cause} {advice}") from None


def _load(settings: Settings, progress: Progress, shards: int, rejected: int) -> Model:
    pretrained, placement = plan_loading(settings, shards, rejected)
    name, folder = pretrained.name, pretrained.folder
    options = {"config": pretrained.config, "trust_remote_code": settings.trust_remote_code}
    tokenizer = trained_tokenizer(name, folder, settings.base_adapter, **options)

    files.fetch_weights(name, folder, progress, allow_pickle=settings.allow_pickle)
    model_id = files.identify(settings)
    if adapter := settings.base_adapter:
        require_named_base(adapter, name, folder, progress)
    if model_id.merged:
        pretrained = merged_copy(pretrained, settings, tokenizer, progress)
    if placement.limits:
        progress.say(f"The weights take {placement.weight_bytes / 1e9:.1f} GB, {placement}.")
    with quantizing(settings.quantize, placement.dtype) as quantized:
        network = _read(pretrained, placement, settings, quantized).eval().requires_grad_(False)
    mend_layers(network)
    return Model(model_id, network, tokenizer, settings, card_base=suggested_reference(folder))


def _read(pretrained: Pretrained, placement: Placement, settings: Settings, more: Any) -> Any:
    options = placement.options | more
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


def _quieten_libraries() -> None:
    """Their advice is for programmers, and int8 repeats it at every layer of every pass."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    for library in ("accelerate", "huggingface_hub"):
        logging.getLogger(library).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module=r"(bitsandbytes|peft|transformers|huggingface_hub)\b")
