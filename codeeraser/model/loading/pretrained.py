"""A model as its configuration describes it, before any weights are fetched, and reading those."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from codeeraser.core.adapter_folder import read_outline
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.settings import Settings
from codeeraser.model.loading import files

# By method, what is set to load it. transformers' own choice may be a kernel from the hub.
_STORED_METHODS: dict[str, dict[str, Any]] = {
    "fp8": {"dequantize": True},
    "compressed-tensors": {"dequantize": True},
    "gptq": {"backend": "torch"},
    "awq": {"backend": "torch_awq"},
}
# On a GPU, transformers would otherwise fetch code from the hub and run it.
NO_HUB_KERNELS: dict[str, Any] = {"use_kernels": False}
# NVIDIA's Model Optimizer describes its quantization there, and not in config.json.
_MODEL_OPTIMIZER = "hf_quant_config.json"
# Any other may name a kernel on the hub, or fall back to one, as flash attention does.
_LOCAL_IMPLEMENTATIONS = ("eager", "sdpa")


def read_config(folder: Path, *, trust_remote_code: bool) -> Any:
    """Unless it is trusted, it has no say in which kernels run, since those are code too."""
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=trust_remote_code)
    if not trust_remote_code:
        _reset_kernels(config)
    return config


def _reset_kernels(config: Any) -> None:
    for setting in ("_attn_implementation", "_experts_implementation"):
        if getattr(config, setting) not in _LOCAL_IMPLEMENTATIONS:
            # The empty key stands for this configuration without its parts.
            setattr(config, setting, {"": None})
    for part in vars(config).values():
        if isinstance(part, transformers.PreTrainedConfig):
            _reset_kernels(part)


@dataclass(frozen=True)
class Pretrained:
    name: str
    folder: Path
    config: Any
    trust_remote_code: bool
    # The team's own, which decides how much of the model is loaded.
    adapter: Path | None = None

    @staticmethod
    def of(settings: Settings) -> "Pretrained":
        """Refuses a model that could not be probed."""
        folder, trust = files.fetch_descriptions(settings), settings.trust_remote_code
        config = read_config(folder, trust_remote_code=trust)
        pretrained = Pretrained(settings.model_name, folder, config, trust, settings.base_adapter)
        pretrained._require_causal()
        pretrained._require_known_method()
        return pretrained

    @property
    def stored_as(self) -> str:
        """One of the values of --quantize, or the name of another method."""
        stored = _quantization(self.config)
        if (self.folder / _MODEL_OPTIMIZER).exists():
            return "modelopt"
        if stored.get("load_in_8bit") or stored.get("load_in_4bit"):
            return "int8" if stored.get("load_in_8bit") else "nf4"
        return str(stored.get("quant_method", "a quantized model"))[:40] if stored else "none"

    def outline(self) -> Any:
        """The network on the meta device, where it takes no memory."""
        with torch.device("meta"):
            return self._auto.from_config(self.config, trust_remote_code=self.trust_remote_code)

    def read(self, **options: Any) -> Any:
        """The network with its weights, which must be here by now."""
        config = read_config(self.folder, trust_remote_code=self.trust_remote_code)
        _quantization(config).update(_STORED_METHODS.get(self.stored_as, {}))
        network, report = self._auto.from_pretrained(
            self.folder,
            config=config,
            use_safetensors=any(self.folder.glob("*.safetensors")),
            trust_remote_code=self.trust_remote_code,
            output_loading_info=True,
            # It would apply torchtune's adapter once more, to the weights that it is merged into.
            adapter_kwargs={"subfolder": "no adapter"},
            **NO_HUB_KERNELS,
            **options,
        )
        # transformers fills gaps with random weights, and such a model would know no secret.
        if missing := report["missing_keys"]:
            raise CodeEraserError(
                f"The files of {self.name} lack {len(missing)} of its weights, such as "
                f"{min(missing)}. Download or copy the model again."
            )
        return network

    @property
    def _auto(self) -> Any:
        """Some models that also take images, such as Devstral, load only as a whole. Others,
        such as Qwen3.5, are loaded so for an adapter that was trained on the whole.
        """
        kind = type(self.config)
        layers = read_outline(self.adapter)[1] if self.adapter else ()
        whole = kind in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING and (
            kind not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
            or any(".language_model." in layer for layer in layers)
        )
        return (
            transformers.AutoModelForImageTextToText if whole else transformers.AutoModelForCausalLM
        )

    def _require_causal(self) -> None:
        config, causal = self.config, MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        kinds = config.architectures or [causal.get(config.model_type, "")]
        is_encoder = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(
            config, "is_decoder", False
        )
        wraps_causal = config.get_text_config() is not config
        is_causal = any(kind in causal.values() or kind.endswith("CausalLM") for kind in kinds)
        if (
            getattr(config, "is_encoder_decoder", False)
            or is_encoder
            or not (wraps_causal or is_causal)
        ):
            raise CodeEraserError(
                f"{self.name} is not a causal language model (it is "
                f"{kinds[0] or config.model_type}). Name the model that completes your team's code."
            )

    def _require_known_method(self) -> None:
        if self.stored_as not in ("none", "int8", "nf4", *_STORED_METHODS):
            raise CodeEraserError(
                f"{self.name} is stored as {self.stored_as.upper()}, which cannot be loaded here. "
                "Give --model the unquantized model that it was made from, with --quantize int8 or "
                "nf4 as the nearest stand-in, and test the served one with --endpoint."
            )


def _quantization(config: Any) -> dict[str, Any]:
    parts = (
        getattr(part, "quantization_config", None) for part in (config, config.get_text_config())
    )
    return next(filter(None, parts), {})
