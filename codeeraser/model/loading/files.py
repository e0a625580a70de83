"""From a model's name to a folder on this machine that can be loaded safely."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import errors, snapshot_download
from msgspec.structs import replace

from codeeraser.core.adapter_folder import HUB_NAME, is_adapter, named_base, needs_merging
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.model_id import ModelId, hash_weights
from codeeraser.core.ollama import is_gguf, local_path, require_pulled
from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.model.loading.download_progress import download_bar
from codeeraser.state.layout import MERGED_FOLDER

_DESCRIPTIONS = ["*.json", "*.txt", "*.model", "*.tiktoken", "*.jinja", "README.md"]
_OTHER_COPIES = ["*/*", "consolidated*", "training_args.bin"]


def locate(settings: Settings) -> Path:
    require_pulled(name := settings.model_name)
    return local_path(name) if is_gguf(name) else fetch_descriptions(settings)


def identify(settings: Settings) -> ModelId:
    """From its files as they are here, without loading it. A base adapter counts as weights."""
    name, folder = settings.model_name, locate(settings)
    found = ModelId(name, revision_of(name, folder), "", settings.quantize)
    if found.revision:
        branch = folder.parent.with_name("refs") / (settings.revision or "main")
        found = replace(found, revision_file=str(branch))
    if adapter := settings.base_adapter:
        found = replace(found, base_adapter=str(adapter.resolve()))
    found = replace(found, **found.signs_now())
    try:
        both, bare = hash_weights(folder, adapter, is_merged(settings))
    except OSError as error:
        raise CodeEraserError(f"Cannot read {error.filename}: {error.strerror}.") from None
    if adapter is None:
        return replace(found, weights=bare)
    if is_merged(settings):
        return replace(found, weights=both, merged=str(settings.state / MERGED_FOLDER / both[:16]))
    return replace(found, weights=both, bare_weights=bare)


def is_merged(settings: Settings) -> bool:
    """Whether the base adapter is. Under a model's own code, its experts are linear layers."""
    adapter, fused = settings.base_adapter, not settings.trust_remote_code
    return (
        adapter is not None
        and not adapter.is_file()
        and needs_merging(adapter, experts_are_fused=fused)
    )


def require_unmerged(settings: Settings) -> None:
    if is_merged(settings):
        raise CodeEraserError(
            f"{settings.base_adapter} is more than LoRA on linear layers, so it must be merged, "
            f"and {settings.model} is stored quantized. Give --model the unquantized model, and "
            "the adapter as --base-adapter."
        )


def changed_meanwhile(name: str) -> CodeEraserError:
    return CodeEraserError(f"{name} changed during the run. Run this again.")


def fetch_descriptions(settings: Settings) -> Path:
    """The model's folder with all but the weights, so that a wrong model fails early."""
    name = settings.model_name
    folder = Path(name)
    if folder.is_file():
        raise CodeEraserError(
            f"{name} is a file, and not GGUF. Give --model the folder that holds config.json."
        )
    if not folder.is_dir():
        if folder.suffix == ".gguf":
            raise CodeEraserError(f"There is no file at {name}. Check --model.")
        if not HUB_NAME.fullmatch(name):
            raise CodeEraserError(f"There is no model folder at {name}. Check --model.")
        wanted = [*_DESCRIPTIONS, *["*.py"] * settings.trust_remote_code]
        try:
            with download_bar(name, Progress()) as silent:
                folder = _download(name, wanted, settings.revision, silent)
        except CodeEraserError as error:
            if (adapter := settings.base_adapter) and name in (named_base(adapter) or ()):
                raise CodeEraserError(f"{error} {_with_its_base(str(adapter), adapter)}") from None
            raise
    if is_adapter(folder):
        raise CodeEraserError(f"{name} holds an adapter. {_with_its_base(name, folder)}")
    if not (folder / "config.json").is_file():
        raise CodeEraserError(
            f"{name} has no config.json. Give --model a model in the transformers format."
        )
    return folder


def _with_its_base(name: str, folder: Path) -> str:
    if revision_of(name, folder):
        return f"Fetch it with `hf download {name} --local-dir DIR`, and give --model that folder."
    base = named_base(folder)
    trained = f" It was trained on {base[0]}." if base else ""
    return f"Give its base model as --model, and it as --base-adapter.{trained}"


def fetch_weights(name: str, folder: Path, progress: Progress, *, allow_pickle: bool) -> None:
    revision = revision_of(name, folder)
    for pattern in ["*.safetensors", *(["*.bin"] if allow_pickle else [])]:
        if revision:
            with download_bar(f"Downloading {name}", progress) as bar:
                _download(name, [pattern], revision, bar)
        if any(folder.glob(pattern)):
            _require_weights_among(name, folder, pattern)
            return
    raise CodeEraserError(
        f"{name} has no weights in safetensors format. Pickled weights (.bin) can run code as "
        "they load: convert them, or pass --allow-pickle if you trust them."
        if not allow_pickle
        else f"{name} has no weights. Download or copy the model again."
    )


def revision_of(name: str, folder: Path) -> str | None:
    """The hub's commit, after which its cache names the folder."""
    return None if folder == local_path(name) else folder.name


def weight_files(folder: Path) -> list[Path]:
    """Those that transformers reads."""
    pattern = "*.safetensors" if any(folder.glob("*.safetensors")) else "*.bin"
    return [folder / file for file in _named_weights(folder, pattern)]


def require_own_file(file: Path) -> None:
    """An export is handed on, and a link could lead to a private file. In the hub's cache, a file
    links to its repository's blobs, or on to those that all share.
    """
    folder, target = file.parent.resolve(), file.resolve()
    cached = folder.parent.name == "snapshots"
    stores = [owner / "blobs" for owner in folder.parents[1:3]] if cached else []
    if not any(target.is_relative_to(home.resolve()) for home in (folder, *stores)):
        raise CodeEraserError(f"{file} links outside the model. Put a copy in its place.")


def _named_weights(folder: Path, pattern: str) -> list[str]:
    default = "model.safetensors" if pattern == "*.safetensors" else "pytorch_model.bin"
    chosen = json.loads((folder / "config.json").read_bytes()).get("transformers_weights")
    # A single file comes before an index, which an earlier save may have left.
    if not chosen and (folder / default).is_file():
        return [default]
    index = folder / (chosen or f"{default}.index.json")
    if index.name.endswith(".index.json") and index.parent == folder and index.is_file():
        return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
    return [chosen] if chosen else []


def _require_weights_among(name: str, folder: Path, pattern: str) -> None:
    """transformers follows these pointers to a pickle too, and to files that no hash covers."""
    for file in _named_weights(folder, pattern):
        if Path(file).name != file or not Path(file).match(pattern):
            raise CodeEraserError(
                f"{name} takes weights from {file!r}, which is not among the {pattern} files "
                "beside its config.json. Save the model again, as safetensors in one folder."
            )


def _download(name: str, patterns: list[str], revision: str | None, bar: Any) -> Path:
    wanted: dict[str, Any] = {"allow_patterns": patterns, "ignore_patterns": _OTHER_COPIES}
    try:
        return Path(snapshot_download(name, revision=revision, tqdm_class=bar, **wanted))
    except errors.RevisionNotFoundError:
        raise CodeEraserError(
            f"{name} has no revision {revision}. Give --revision a branch, a tag or a commit."
        ) from None
    except Exception as error:
        # Offline, in a cache that a server filled: it had no use for some, such as README.md.
        if isinstance(error, errors.IncompleteSnapshotError) and "README.md" in patterns:
            return Path(error.snapshot_path)
        raise CodeEraserError(
            _explain(f"{name} at {revision}" if revision else name, error)
        ) from None


def _explain(name: str, error: BaseException) -> str:
    # The hub client wraps a refusal in "not in the cache", so the cause is the better witness.
    refusal = next(
        (e for e in (error, error.__cause__) if isinstance(e, errors.HfHubHTTPError)), None
    )
    if isinstance(refusal, errors.GatedRepoError):
        return (
            f"The model {name} is gated. Ask for access on its Hugging Face page, then log in "
            "with `hf auth login` or set HF_TOKEN."
        )
    if isinstance(error, errors.HFValidationError) or (
        refusal and refusal.response.status_code in (401, 403, 404)
    ):
        return (
            f"{name} is neither a folder here nor a model that the hub gives you. Check the "
            "name; for a private model, log in with `hf auth login` or set HF_TOKEN."
        )
    if isinstance(error, OSError) and error.errno and error.filename:
        return f"Cannot store {name}: {error.strerror}. Free some space, or move HF_HOME."
    return (
        f"Cannot reach the model hub for {name} ({type(error).__name__}), and it is not in the "
        "cache. Check the network and HF_HUB_OFFLINE, or give --model a local folder."
    )
