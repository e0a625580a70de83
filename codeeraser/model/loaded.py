"""A model in memory, with whatever is on top of its weights."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

from codeeraser.core.model_id import ModelId
from codeeraser.core.settings import Settings
from codeeraser.model.local_scorer import LocalScorer
from codeeraser.model.scorer import Reading, Row, Scorer

if TYPE_CHECKING:
    import torch

    from codeeraser.model.adapters.lora import Overlay
    from codeeraser.model.gguf.engine import FileScorer

Switch = Callable[[], AbstractContextManager[object]]


@dataclass(frozen=True, eq=False, repr=False)
class Change:
    """A LoRA adapter, or unfrozen weights."""

    weights: Mapping[str, "torch.nn.Parameter"]
    # Within it, the model is as it was loaded.
    undone: Switch
    # Within it, the model is the one that training is to stay near.
    anchored: Switch
    # Makes a change of the same shape to a copy of the model. It can be pickled.
    again: Callable[["Model"], AbstractContextManager["Model"]]
    # Within it, this adapter is off.
    off: Switch = nullcontext


@dataclass(frozen=True, eq=False, repr=False)
class Reference:
    """The model before the fine-tune. Without its base adapter, `weights` is that model."""

    name: str
    # None stands for the model whose reference this is.
    weights: "Model | None" = None
    readings: dict[Row, Reading] = field(default_factory=dict)


@dataclass(frozen=True)
class Model:
    model_id: ModelId
    # A transformers model, or a PEFT model around one.
    network: Any = field(repr=False)
    tokenizer: Any = field(repr=False)
    # What it was loaded with, so that another process can load the same.
    settings: Settings = field(repr=False)
    base_adapter: "Overlay | None" = field(default=None, repr=False)
    change: Change | None = None
    reference: Reference | None = None
    # What its model card says that it was fine-tuned from.
    card_base: str | None = None
    # Why it reads each sequence by itself, if it cannot read a prefix tree.
    slow_path: str | None = None
    # llama.cpp or a server. It does all the scoring, and any network serves only for training.
    engine: Scorer | None = None
    # Set while its weights cannot change.
    readings: dict[Row, Reading] | None = field(default=None, repr=False, compare=False)
    # For `original_log_probabilities`. Every adapter on this model shares it.
    memory: dict[Hashable, "torch.Tensor"] = field(default_factory=dict, repr=False, compare=False)

    @property
    def config(self) -> Any:
        """Of its text model, if it takes images too."""
        return self.network.config.get_text_config()

    @property
    def device(self) -> "torch.device":
        """Where its input goes and its output comes, if it lies on several."""
        from codeeraser.model.devices.placement import device_of

        return device_of(self.network.get_input_embeddings())

    @property
    def width(self) -> int:
        return int(self.network.get_input_embeddings().weight.shape[1])

    @property
    def vocabulary(self) -> int:
        """How many tokens it can read. A tokenizer may have more than there are embeddings."""
        if self.network is None:
            return len(self.tokenizer)
        return min(len(self.tokenizer), int(self.config.vocab_size))

    @property
    def max_tokens(self) -> int:
        if self.engine:
            return self.engine.max_tokens
        return int(getattr(self.config, "max_position_embeddings", None) or 2048)

    @property
    def file(self) -> "FileScorer | None":
        """Its engine, if that is llama.cpp."""
        return cast("FileScorer", self.engine) if isinstance(self.engine, LocalScorer) else None

    @property
    def has_base_adapter(self) -> bool:
        """One that can be switched off, which a merged one cannot."""
        return self.model_id.bare_weights is not None

    @property
    def changed(self) -> Change:
        assert self.change is not None, "the model is as it was loaded"
        return self.change
