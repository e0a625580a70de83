"""A model in memory, with whatever is on top of its weights."""

from dataclasses import dataclass, field
from typing import Any

import torch

from codeeraser.config import Settings
from codeeraser.subject import Subject


@dataclass(frozen=True)
class Model:
    subject: Subject
    # A transformers model, or a PEFT model around one.
    network: Any = field(repr=False)
    tokenizer: Any = field(repr=False)
    # What it was loaded with, so that another process can load the same.
    settings: Settings = field(repr=False)

    @property
    def device(self) -> torch.device:
        return torch.device(self.network.device)

    @property
    def width(self) -> int:
        return int(self.network.get_input_embeddings().weight.shape[1])

    @property
    def max_tokens(self) -> int:
        return int(getattr(self.network.config, "max_position_embeddings", None) or 2048)
