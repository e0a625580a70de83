"""The optional extras, looked for without importing them."""

import os
from importlib.util import find_spec

from codeeraser.core.errors import CodeEraserError
from codeeraser.core.ollama import is_gguf

_ML_PACKAGES = (
    "torch",
    "transformers",
    "peft",
    "gguf",
    "jinja2",
    "accelerate",
    "bitsandbytes",
    "psutil",
    "yaml",
)


def require_ml() -> None:
    """Call it before importing anything that needs torch."""
    require("This command", "ml", *_ML_PACKAGES)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # OpenMP's threads spin while they wait for each other. On a busy machine the one that they
    # wait for then has no core, and each operation takes a whole time slice.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def require_engine(model: str | None) -> None:
    """What it takes to probe that model."""
    if model and is_gguf(model):
        require("A GGUF model", "gguf", "llama_cpp", "gguf", "huggingface_hub", "safetensors")
    else:
        require_ml()


def require(what: str, extra: str, *packages: str) -> None:
    if missing := [name for name in packages if find_spec(name) is None]:
        raise CodeEraserError(
            f"{what} needs the `{extra}` extra, but {', '.join(missing)} cannot be found. "
            f"Install codeeraser again with it, as codeeraser[{extra}]; or in a clone, run: "
            f'pip install ".[{extra}]"'
        )
