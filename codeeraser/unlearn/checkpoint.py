"""Training's place on disk, so that a killed run can go on.

The optimizer's moments are left out: they are gradients, from which tokens can be worked out.
"""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from codeeraser.core.errors import CodeEraserError

_FORMAT = "2"
_FILE = "checkpoint.safetensors"
# Saving takes about this share of the time at most.
_OVERHEAD = 0.02


class Checkpoint:
    def __init__(self, folder: Path, job: str) -> None:
        """`job` is a keyed hash of all that the training depends on."""
        self._file, self._label = folder / _FILE, {"format": _FORMAT, "job": job}
        self._due = 0.0

    def restore(self, weights: Mapping[str, Tensor]) -> dict[str, Any] | None:
        """The saved place, with `weights` as they were then. None unless it is of this job."""
        try:
            with safe_open(self._file, "pt") as file:
                label = file.metadata()
                place: dict[str, Any] = json.loads(label.pop("place"))
                if label != self._label:
                    return None
                saved = {name: file.get_tensor(name) for name in weights}
        except (OSError, SafetensorError, ValueError, KeyError, AttributeError):
            return None
        for name, weight in weights.items():
            weight.data.copy_(saved[name])
        return place

    def save_if_due(self, weights: Mapping[str, Tensor], place: Mapping[str, Any]) -> None:
        if (began := time.monotonic()) < self._due:
            return
        draft = self._file.with_suffix(".draft")
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            tensors = {name: weight.data.cpu() for name, weight in weights.items()}
            save_file(tensors, draft, self._label | {"place": json.dumps(place)})
            draft.replace(self._file)
        except (OSError, SafetensorError):
            raise CodeEraserError(
                f"Cannot write {self._file}. Check the folder's permissions and free space."
            ) from None
        self._due = began + (time.monotonic() - began) / _OVERHEAD
