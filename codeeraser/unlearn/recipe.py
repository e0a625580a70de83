"""A method, what it trains, and how it is run."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.model_id import ADAPTER_CONFIG
from codeeraser.model import own_weights
from codeeraser.model.adapters import attached as adapters
from codeeraser.model.adapters.lora import Lora
from codeeraser.model.loaded import Model
from codeeraser.unlearn.method import Method
from codeeraser.unlearn.methods import METHODS, make_method
from codeeraser.unlearn.methods.matched import Matched

# The papers' methods take this learning rate on LoRA, in a model of this width.
_USUAL_RATE, _USUAL_WIDTH = 1e-4, 576
# At the same rate, a step on a whole matrix moves a layer's output some ten times as far.
_OWN_WEIGHTS_RATE = 0.1
_USUAL_LAYERS = 8


@dataclass(frozen=True)
class Recipe:
    method: Method = field(default_factory=Matched)
    max_steps: int | None = None
    # "lora", "lora-last-k", "last-k" or "all".
    train: str = "lora"
    layers: int | None = None
    batch_size: int = 4
    accumulate: int = 1
    gradient_checkpointing: bool = False

    @staticmethod
    def of(method: str, tuning: Mapping[str, Any]) -> "Recipe":
        """`tuning` has fields of the recipe and of the method."""
        general = {field.name for field in fields(Recipe)}
        return Recipe(
            make_method(method, {name: v for name, v in tuning.items() if name not in general}),
            **{name: value for name, value in tuning.items() if name in general},
        )

    def __post_init__(self) -> None:
        if self.layers and not self.train.endswith("last-k"):
            raise CodeEraserError("--layers goes with --train last-k or --train lora-last-k.")

    @property
    def writes_adapter(self) -> bool:
        return self.train.startswith("lora")

    @property
    def last_file(self) -> str:
        """Without this file, nothing takes the output for finished."""
        return ADAPTER_CONFIG if self.writes_adapter else "config.json"

    def usual_rate(self, model: Model) -> float:
        # A step moves a wider layer's output further.
        rate = _USUAL_RATE * math.sqrt(_USUAL_WIDTH / model.width)
        return rate * (1 if self.writes_adapter else _OWN_WEIGHTS_RATE)

    def require_fit(self, model: Model) -> None:
        """Refuse before any long work."""
        if model.base_adapter and self.train != "lora":
            raise CodeEraserError(
                f"--train {self.train} does not go with --base-adapter. Leave --train out, or "
                "merge that adapter into the model first."
            )
        stored_quantized = model.engine or getattr(
            model.network.config, "quantization_config", None
        )
        if not self.writes_adapter and (stored_quantized or model.model_id.quantize != "none"):
            raise CodeEraserError(
                f"--train {self.train} cannot change quantized weights. Use --train lora, or the "
                "model before it was quantized."
            )
        if self.writes_adapter:
            with self.student(model, 0):
                pass

    def student(
        self, model: Model, seed: int, start: Path | None = None, anchor: Lora | None = None
    ) -> AbstractContextManager[Model]:
        """The model to train. An adapter begins as the one in `start`, or as the team's own."""
        if not self.writes_adapter:
            return own_weights.loose_weights(model, self._layers(model))
        if start := start or (model.settings.base_adapter if model.base_adapter else None):
            return adapters.saved_adapter(model, start, trainable=True, anchor=anchor)
        # Without a reference to hold the model in place, training the other layers only harms it.
        widest = self.method.uses_decoys and not model.reference
        return adapters.new_adapter(model, seed, layers=self._layers(model), widest=widest)

    def save(self, student: Model, folder: Path) -> None:
        (adapters.save_adapter if self.writes_adapter else own_weights.save_model)(student, folder)

    def reloaded(self, model: Model, folder: Path) -> AbstractContextManager[Model]:
        load = adapters.saved_adapter if self.writes_adapter else own_weights.saved_weights
        return load(model, folder)

    def to_json(self, model: Model) -> dict[str, Any]:
        """What decides the result."""
        rank = model.base_adapter.rank if model.base_adapter else adapters.RANK
        return {
            "method": next(name for name, kind in METHODS.items() if kind is type(self.method)),
            **{name.strip("_"): value for name, value in asdict(self.method).items()},
            "batch_size": self.batch_size,
            "train": self.train,
            "layers": self._layers(model),
            "writes": "adapter" if self.writes_adapter else "model",
            "rank": rank if self.writes_adapter else None,
            "replaces_base_adapter": model.base_adapter is not None,
        }

    def _layers(self, model: Model) -> int | None:
        if not self.train.endswith("last-k"):
            return None
        depth: int = model.network.config.get_text_config().num_hidden_layers
        return self.layers or min(_USUAL_LAYERS, depth)
