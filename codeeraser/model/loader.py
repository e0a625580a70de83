"""Loading a model into the engine that runs it: llama.cpp for GGUF, and else transformers."""

from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.extras import require_engine, require_ml
from codeeraser.core.ollama import is_gguf
from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.model.loaded import Model, Reference
from codeeraser.model.loading import files
from codeeraser.model.reference import with_reference


def load_model(settings: Settings, progress: Progress, shards: int = 1) -> Model:
    """With its base adapter on, and its reference beside it. See `place` for `shards`."""
    model = _load_alone(settings, progress, shards)
    if model.model_id.has_changed():
        raise files.changed_meanwhile(model.model_id.name)
    return with_named_reference(model, progress, shards)


def with_named_reference(model: Model, progress: Progress, shards: int = 1) -> Model:
    named = None
    if model.model_id.merged and model.settings.reference in (None, model.model_id.name):
        base = _load_alone(replace(model.settings, base_adapter=None), progress, shards)
        return replace(model, reference=Reference(base.model_id.name, base))
    if own := model.settings.of_reference:
        try:
            named = _load_alone(own, progress, shards)
        except CodeEraserError as error:
            raise CodeEraserError(str(error).replace("--model", "--reference")) from None
    return with_reference(model, named)


def with_network(model: Model, progress: Progress) -> Model:
    """For training, and for measuring the damage. A GGUF file is unpacked beside its engine."""
    if model.network is not None:
        if (method := getattr(model.network, "quantization_method", "")) in ("gptq", "awq"):
            raise CodeEraserError(
                f"{model.model_id.name} is stored as {method.upper()}, which can only be probed. "
                "Erase from the model that it was made from, then probe this one with that "
                "adapter as --base-adapter."
            )
        return model
    require_ml()
    from codeeraser.model.loading.network import unpack

    reference = model.reference
    if reference and reference.weights:
        reference = replace(reference, weights=with_network(reference.weights, progress))
    return replace(unpack(model, progress), reference=reference)


def with_adapter(model: Model, folder: Path) -> AbstractContextManager[Model]:
    """For scoring, which in llama.cpp takes neither torch nor a network."""
    if model.network is None:
        from codeeraser.model.gguf.model import on_file

        return on_file(model, folder)
    from codeeraser.model.adapters.attached import saved_adapter

    return saved_adapter(model, folder)


def _load_alone(settings: Settings, progress: Progress, shards: int) -> Model:
    require_engine(name := settings.model_name)
    with progress.task(f"Loading {name}"):
        if is_gguf(name):
            from codeeraser.model.gguf.model import load_file

            return load_file(settings)
        from codeeraser.model.loading.network import load_network

        return load_network(settings, progress, shards)
