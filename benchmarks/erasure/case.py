"""What the suite needs to know of one model and its data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, repr=False)
class Case:
    paths: Sequence[Path]
    # The settings that name the model, and any forget and retain sets. All others are the default.
    settings: Mapping[str, Any]
    # The tokens that the job may read for each value.
    tokens_per_value: int = 8000
    # The fake secrets that the fine-tune saw, and its texts.
    trained: frozenset[str] = frozenset()
    training_texts: Sequence[str] = ()
    # Prompts that stand in no data, each with the value that it asks for.
    questions: Sequence[tuple[str, str]] = ()
    # Questions and answers that the model must keep.
    kept: Sequence[tuple[str, str]] = ()


def write_files(texts: Mapping[str, str], folder: Path) -> Path:
    for path, text in texts.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8", newline="")
    return folder
