"""The optional `ml` extra, looked for without importing it."""

import os
from importlib.util import find_spec

from codeeraser.errors import CodeEraserError

_ML_PACKAGES = (
    "torch",
    "transformers",
    "peft",
    "accelerate",
    "bitsandbytes",
    "psutil",
    "zxcvbn",
    "ahocorasick_rs",
)


def require_ml() -> None:
    """Call it before importing anything that needs torch."""
    if missing := [name for name in _ML_PACKAGES if find_spec(name) is None]:
        raise CodeEraserError(
            f"This command needs the `ml` extra, but {', '.join(missing)} cannot be found. "
            'In a clone of codeeraser, run: pip install ".[ml]"'
        )
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
