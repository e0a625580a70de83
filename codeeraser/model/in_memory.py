"""A model that the caller has loaded, such as one in training. It is left as it was found."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import peft
from msgspec import structs

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.model_id import ModelId
from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.core.storage import prepare_state
from codeeraser.model.loaded import Change, Model, Reference
from codeeraser.model.loader import with_named_reference
from codeeraser.model.loading.files import identify
from codeeraser.model.loading.network import with_path_chosen
from codeeraser.model.loading.tokenizers import require_offsets
from codeeraser.model.own_weights import save_model


@contextmanager
def borrowed(
    network: Any, tokenizer: Any, settings: Settings, progress: Progress, *, saved: bool
) -> Iterator[Model]:
    """A `saved` one is written to disk meanwhile, to be hashed, merged and quantized."""
    name = f"{network.name_or_path or 'a model'} (in memory)"
    has_adapter = isinstance(network, peft.PeftModel)
    if tokenizer is None:
        raise CodeEraserError("A model that is already loaded needs its `tokenizer` too.")
    if saved and (has_adapter or getattr(network, "is_quantized", False)):
        raise CodeEraserError(
            "A loaded model that is quantized or has an adapter on can only be probed. Give its "
            "name instead, with the settings `quantize` and `base_adapter`."
        )
    require_offsets(name, tokenizer)
    settings = replace(settings, model=name, base_adapter=None, quantize="none")
    model = Model(ModelId(name, None, "", "none"), network, tokenizer, settings)
    with ExitStack() as stack:
        for module in network.modules():
            stack.callback(setattr, module, "training", module.training)
        for weight in network.parameters():
            stack.callback(weight.requires_grad_, weight.requires_grad)
        network.eval().requires_grad_(False)
        if saved:
            prepare_state(settings.state)
            folder = stack.enter_context(tempfile.TemporaryDirectory(dir=settings.state))
            save_model(model, Path(folder))
            stored = replace(settings, model=folder)
            model_id = structs.replace(identify(stored), name=name, stamp=None, sample=None)
            model = replace(model, model_id=model_id, settings=stored)
        model = with_named_reference(with_path_chosen(model, progress), progress)
        if has_adapter and not model.reference:
            off = network.disable_adapter
            change = Change({}, off, off, again=nullcontext, off=off)
            model = replace(model, change=change, reference=Reference(network.name_or_path))
        yield model
