"""The chat template that a folder holds, read without transformers."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

TEMPLATE_FILE, _TOKENIZER_CONFIG = "chat_template.jinja", "tokenizer_config.json"
# A GGUF file's metadata comes first, and is mostly its vocabulary.
_GGUF_METADATA_BYTES = 32 << 20


def template_file(folder: Path) -> Path:
    """The one that transformers would take the template from."""
    return folder / (TEMPLATE_FILE if (folder / TEMPLATE_FILE).is_file() else _TOKENIZER_CONFIG)


def chat_template(folder: Path) -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        text = (file := template_file(folder)).read_text(encoding="utf-8")
        return default_template(
            text if file.name == TEMPLATE_FILE else json.loads(text)["chat_template"]
        )
    return None


def default_template(templates: Any) -> str | None:
    """A tokenizer may have several, by name."""
    if isinstance(templates, list):
        templates = {one["name"]: one["template"] for one in templates}
    template = templates.get("default") if isinstance(templates, dict) else templates
    return template if template and isinstance(template, str) else None


def own_template(adapter: Path, base: Path) -> str | None:
    """The adapter's, unless it is a copy of the base's, which most trainers save beside it."""
    template = chat_template(adapter)
    if template and base.is_file():
        with base.open("rb") as file:
            return None if template.encode() in file.read(_GGUF_METADATA_BYTES) else template
    return template if base.is_dir() and template != chat_template(base) else None
