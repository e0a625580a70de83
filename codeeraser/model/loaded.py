"""A model in memory, with whatever is on top of its weights."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import torch

from codeeraser.core.model_id import ModelId
from codeeraser.core.settings import Settings
from codeeraser.model.lora import Overlay
from codeeraser.model.placement import device_of

if TYPE_CHECKING:
    from codeeraser.model.likelihoods import Reading, Row

Switch = Callable[[], AbstractContextManager[object]]


class Remote(Protocol):
    """A server that answers in place of the network, as the functions of the same names do."""

    max_tokens: int

    @property
    def at_once(self) -> int:
        """How many rows keep it busy."""

    def read(self, rows: Sequence["Row"]) -> list["Reading"]: ...

    def continue_greedily(
        self, starts: Sequence[tuple[int, ...]], lengths: Sequence[int]
    ) -> list[list[int]]: ...


@dataclass(frozen=True, eq=False, repr=False)
class Change:
    """A LoRA adapter, or unfrozen weights."""

    weights: Mapping[str, torch.nn.Parameter]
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
    # For `read_reference`.
    memory: dict[Hashable, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Model:
    model_id: ModelId
    # A transformers model, or a PEFT model around one.
    network: Any = field(repr=False)
    tokenizer: Any = field(repr=False)
    # What it was loaded with, so that another process can load the same.
    settings: Settings = field(repr=False)
    base_adapter: Overlay | None = field(default=None, repr=False)
    change: Change | None = None
    reference: Reference | None = None
    # What its model card says that it was fine-tuned from.
    card_base: str | None = None
    # Why it reads each sequence by itself, if it cannot read a prefix tree.
    slow_path: str | None = None
    # With one, there is no network, and the model can only be probed.
    remote: Remote | None = None
    # For `original_log_probabilities`. Every adapter on this model shares it.
    memory: dict[Hashable, torch.Tensor] = field(default_factory=dict, repr=False, compare=False)

    @property
    def config(self) -> Any:
        """Of its text model, if it takes images too."""
        return self.network.config.get_text_config()

    @property
    def device(self) -> torch.device:
        """Where its input goes and its output comes, if it lies on several."""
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
        if self.remote:
            return self.remote.max_tokens
        return int(getattr(self.config, "max_position_embeddings", None) or 2048)

    @property
    def changed(self) -> Change:
        assert self.change is not None, "the model is as it was loaded"
        return self.change
