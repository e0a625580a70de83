"""The identity of a model as it was loaded, which a verdict belongs to."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

_WEIGHTS = (".safetensors", ".bin")
_DESCRIPTIONS = (
    *("config.json", "adapter_config.json"),
    *("tokenizer.json", "tokenizer.model", "vocab.json", "merges.txt"),
)


@dataclass(frozen=True)
class Subject:
    # A hub name, or the absolute path of a folder or a GGUF file.
    name: str
    revision: str | None
    # SHA-256 over the weights, the configuration and the tokenizer.
    weights: str
    quantize: str
    adapter: str | None = None
    stamp: str | None = None
    # The folder of the team's own LoRA. `weights` then covers it too, and `bare_weights` does not.
    base_adapter: str | None = None
    bare_weights: str | None = None

    def stamp_now(self) -> str | None:
        """What `stamp` would be today. None where the files are not on this machine."""
        folders = [self.name, *filter(None, [self.base_adapter])]
        stamps = [folder_stamp(Path(folder)) for folder in folders]
        return "".join(filter(None, stamps)) or None

    def same_model(self, other: "Subject") -> bool:
        mine = self.weights, self.quantize, self.adapter
        return mine == (other.weights, other.quantize, other.adapter)

    def to_json(self) -> dict[str, str | None]:
        """The base model, as reports name it."""
        return {
            "name": self.name,
            "revision": self.revision,
            "sha256": self.weights,
            "quantize": self.quantize,
            **(
                {"base_adapter": self.base_adapter, "bare_sha256": self.bare_weights}
                if self.base_adapter
                else {}
            ),
        }


def model_files(folder: Path) -> list[Path]:
    """The files that decide what the model in `folder` outputs. A GGUF file is all of them."""
    if folder.is_file():
        return [folder]
    files = sorted(f for f in folder.iterdir() if f.is_file())
    kind = next((k for k in _WEIGHTS if any(f.suffix == k for f in files)), None)
    return [f for f in files if f.suffix == kind or f.name in _DESCRIPTIONS]


def hash_files(files: list[Path]) -> str:
    total = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()


def folder_stamp(folder: Path) -> str | None:
    """Changes when a model's files do, without reading them. None where there is no such folder."""
    if not folder.is_absolute():
        return None
    try:
        stats = [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in model_files(folder)]
    except OSError:
        return None
    return hashlib.sha256(repr(stats).encode()).hexdigest()[:16]
