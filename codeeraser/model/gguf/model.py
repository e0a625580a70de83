"""A GGUF file as a model, and adapters on it."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import llama_cpp as llama
from msgspec import structs

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.model_id import adapter_hash
from codeeraser.core.settings import Settings
from codeeraser.model.adapters.matrices import read_matrices
from codeeraser.model.gguf.adapter import write_gguf_adapter
from codeeraser.model.gguf.engine import FileScorer, Weights
from codeeraser.model.gguf.tokenizer import FileTokenizer
from codeeraser.model.loaded import Model
from codeeraser.model.loading import files
from codeeraser.model.loading.tokenizers import require_same_template, with_template_of


def load_file(settings: Settings) -> Model:
    name, adapter = settings.model_name, settings.base_adapter
    if settings.quantize != "none":
        raise CodeEraserError(f"{name} has a quantization of its own. Pass --quantize none.")
    files.require_unmerged(settings)
    weights = Weights(files.locate(settings), on_gpu=settings.device != "cpu")
    is_encoder = weights.get(f"{weights.shape.kind}.attention.causal") == "false"
    if is_encoder or llama.llama_model_has_encoder(weights.pointer):
        raise CodeEraserError(
            f"{name} is not a causal language model. Name the one that completes your team's code."
        )
    engine = FileScorer(weights)
    engine.adapter = adapter and _loaded(weights, adapter)
    tokenizer = with_template_of(adapter, FileTokenizer(weights))
    slow = None if engine.shares_beginnings else "it has recurrent layers"
    return Model(files.identify(settings), None, tokenizer, settings, engine=engine, slow_path=slow)


@contextmanager
def on_file(model: Model, folder: Path, unpacked: Model | None = None) -> Iterator[Model]:
    """With the adapter in place of the base adapter, as llama.cpp serves it. `unpacked` has it on
    the network too, if there is one.
    """
    engine, adapted = model.file, unpacked or model
    assert engine
    require_same_template(model, folder)
    before, adapter = engine.adapter, _loaded(engine.weights, folder)

    @contextmanager
    def undone() -> Iterator[None]:
        with engine.using(before), adapted.change.undone() if adapted.change else nullcontext():
            yield

    with ExitStack() as stack:
        stack.callback(llama.llama_adapter_lora_free, adapter)
        stack.callback(engine.free_context)
        stack.enter_context(engine.using(adapter))
        model_id = structs.replace(model.model_id, adapter=adapter_hash(folder))
        change = adapted.change and replace(adapted.change, undone=undone)
        yield replace(adapted, model_id=model_id, engine=engine, change=change)


def _loaded(weights: Weights, adapter: Path) -> Any:
    """From a GGUF file or a PEFT folder."""
    if adapter.is_file():
        return weights.load_adapter(adapter, adapter)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "adapter.gguf")
        write_gguf_adapter(read_matrices(adapter), weights.shape, file)
        return weights.load_adapter(file, adapter)
