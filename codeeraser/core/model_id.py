"""The identity of a model as it was loaded, which a verdict belongs to."""

import hashlib
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from codeeraser.core.chat_template import own_template
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.ollama import local_path

ADAPTER_CONFIG, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
_WEIGHTS = (".safetensors", ".bin")
_DESCRIPTIONS = (
    *("config.json", ADAPTER_CONFIG),
    *("tokenizer.json", "tokenizer.model", "vocab.json", "merges.txt"),
)
_SAMPLES, _SAMPLE_BYTES = 64, 1024
FileStamp = tuple[int, int, int, int] | None


class ModelId(Struct, frozen=True, omit_defaults=True):
    # A hub name, `ollama:NAME`, or the absolute path of a folder or a GGUF file.
    name: str
    revision: str | None
    # SHA-256 over the weights, the configuration and the tokenizer.
    weights: str
    quantize: str
    adapter: str | None = None
    # Of the files' sizes and times, and of samples of their bytes: quick signs of a change.
    stamp: str | None = None
    sample: str | None = None
    # The folder of the team's own LoRA. `weights` then covers it too, and `bare_weights` does not.
    base_adapter: str | None = None
    bare_weights: str | None = None
    # The file in which the hub's cache says which revision it fetched last.
    revision_file: str | None = None
    # The copy that the base adapter is merged into, if it must be. Other adapters go on that.
    merged: str | None = None

    @property
    def key(self) -> str:
        """The same for models that give the same output."""
        return f"{self.weights} {self.quantize} {self.adapter or ''}"

    def signs_now(self) -> dict[str, str | None]:
        """What `stamp` and `sample` would be today. None where the files are not here."""
        signs = [folder_signs(local_path(name)) for name in (self.name, self.base_adapter) if name]
        if self.base_adapter and (own := own_template(Path(self.base_adapter), self._files)):
            signs.append((hashlib.sha256(own.encode()).hexdigest()[:16], ""))
        stamp, sample = ("".join(parts) or None for parts in zip(*signs, strict=True))
        return {"stamp": stamp, "sample": sample}

    @property
    def _files(self) -> Path:
        """The base's folder or GGUF file."""
        if not (self.revision and self.revision_file):
            return local_path(self.name)
        repository = self.revision_file.partition(f"{os.sep}refs{os.sep}")[0]
        return Path(repository, "snapshots", self.revision)

    def is_at(self, revision: str) -> bool:
        """Whether it was fetched as that commit, branch or tag. Local files have no revisions."""
        file = self.revision_file
        return file is None or revision == self.revision or Path(file).match(f"refs/{revision}")

    def has_changed(self) -> bool:
        """A quick test, which is also true of files that were only copied or touched."""
        stamp, sample = self.signs_now().values()
        differs = stamp is not None and (stamp != self.stamp or self.sample not in (None, sample))
        return differs or self._revision_has_moved()

    def has_other_weights(self) -> bool:
        """By their hash. False where the files are not here."""
        adapter = Path(self.base_adapter) if self.base_adapter else None
        with suppress(OSError, CodeEraserError):
            if self.has_changed() and not self._revision_has_moved():
                return hash_weights(self._files, adapter, bool(self.merged))[0] != self.weights
        return self._revision_has_moved()

    def _revision_has_moved(self) -> bool:
        with suppress(OSError):
            file = self.revision_file
            return file is not None and Path(file).read_text().strip() != self.revision
        return False


def hash_weights(folder: Path, adapter: Path | None, is_merged: bool) -> tuple[str, str]:
    """The hash with the base adapter, and the hash without it."""
    bare = hash_files(model_files(folder))
    if adapter is None:
        return bare, bare
    parts, template = [bare, adapter_hash(adapter)], own_template(adapter, folder)
    if template or is_merged:
        parts += template or "", hash_files(list(adapter.glob("tokenizer.json")))
    return hashlib.sha256(" ".join(parts).encode()).hexdigest(), bare


def model_files(folder: Path) -> list[Path]:
    """The files that decide what the model in `folder` outputs. A GGUF file is all of them."""
    if folder.is_file():
        return [folder]
    files = sorted(f for f in folder.iterdir() if f.is_file())
    kind = next((k for k in _WEIGHTS if any(f.suffix == k for f in files)), None)
    return [f for f in files if f.suffix == kind or f.name in _DESCRIPTIONS]


def hash_files(files: list[Path]) -> str:
    return hashlib.sha256(b"".join(_digest(path, file_stamp(path)) for path in files)).hexdigest()


def adapter_hash(folder: Path) -> str:
    try:
        return hash_files(
            [folder] if folder.is_file() else [folder / ADAPTER_CONFIG, folder / ADAPTER_WEIGHTS]
        )
    except OSError as error:
        raise CodeEraserError(
            f"Cannot read {error.filename}: {error.strerror}. Name the folder of a LoRA adapter."
        ) from None


def erased_files(folder: Path) -> list[Path]:
    """The files of an adapter, or of a whole model that `erase` wrote."""
    adapter = [folder / ADAPTER_CONFIG, folder / ADAPTER_WEIGHTS]
    return adapter if adapter[0].exists() else model_files(folder)


def file_stamp(path: Path) -> FileStamp:
    try:
        status = path.stat()
    except OSError:
        return None
    # `cp -p` keeps the time of modification, but nothing keeps the time of change.
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def folder_signs(folder: Path) -> tuple[str, str]:
    """A reproducible image gives other weights the same size and time, hence the samples."""
    stats, samples = [], hashlib.sha256()
    if not folder.is_absolute():
        return "", ""
    try:
        for path in model_files(folder):
            stats.append((path.name, size := path.stat().st_size, path.stat().st_mtime_ns))
            with path.open("rb", buffering=0) as file:
                for start in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
                    file.seek(start)
                    samples.update(file.read(_SAMPLE_BYTES))
    except OSError:
        return "", ""
    return hashlib.sha256(repr(stats).encode()).hexdigest()[:16], samples.hexdigest()[:16]


@lru_cache(maxsize=1024)
def _digest(path: Path, _stamp: FileStamp) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
