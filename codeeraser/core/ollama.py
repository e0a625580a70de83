"""GGUF files on this machine, and those that Ollama and LM Studio hold in their folders."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from codeeraser.core.errors import CodeEraserError

PREFIX = "ollama:"
_HOST, _NAMESPACE, _TAG = "registry.ollama.ai", "library", "latest"
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_LAYER = "application/vnd.ollama.image."
# Where the Linux service keeps them.
_SERVICE_STORES = ("/usr/share/ollama/.ollama/models", "/var/lib/ollama/.ollama/models")
_NOT_A_MODEL = re.compile(r"^mmproj|-(?!00001)\d{5}-of-\d{5}\.gguf$")


def local_models() -> list[tuple[str, str]]:
    """Each one's name for --model, and the program that holds it."""
    found = [
        (name, "Ollama") for name, manifest in _manifests().items() if _blobs(manifest, "model")
    ]
    for folder in (".lmstudio/models", ".cache/lm-studio/models"):
        files = sorted((Path.home() / folder).glob("*/*/*.gguf"))
        found += [(str(file), "LM Studio") for file in files if not _NOT_A_MODEL.search(file.name)]
    return found


def is_gguf(name: str) -> bool:
    """Told by its content, since the hub's cache and Ollama name their files by a hash."""
    if not Path(name).is_file():
        return name.startswith(PREFIX)
    with Path(name).open("rb") as file:
        return file.read(4) == b"GGUF"


def local_path(name: str) -> Path:
    """The GGUF file of a model that Ollama holds. Any other name is taken as a path."""
    return next(iter(layers(name, "model")), Path(name))


def layers(name: str, kind: str) -> list[Path]:
    """The files of one kind, such as "adapter", of an `ollama:` name."""
    if not name.startswith(PREFIX):
        return []
    known = {own.lower(): manifest for own, manifest in _manifests().items()}
    *path, last = name.removeprefix(PREFIX).lower().split("/")
    path = [*[_HOST, _NAMESPACE][: max(0, 2 - len(path))], *path]
    manifest = known.get(_short([*path, *f"{last}:{_TAG}".split(":")[:2]]))
    return _blobs(manifest, kind) if manifest else []


def require_pulled(name: str) -> None:
    if name.startswith(PREFIX) and not local_path(name).is_file():
        held = ", ".join(own for own, program in local_models() if program == "Ollama") or "none"
        raise CodeEraserError(
            f"Ollama holds no GGUF file for {name}. Run `ollama pull {name.removeprefix(PREFIX)}`, "
            f"or set OLLAMA_MODELS if its store is elsewhere. The models found here: {held}."
        )
    if len(layers(name, "adapter")) > 1:
        raise CodeEraserError(f"{name} has several adapters. Serve it, and use --endpoint.")


def _manifests() -> dict[str, Path]:
    named = os.environ.get("OLLAMA_MODELS", "").strip("\"' ")
    found: dict[str, Path] = {}
    for store in [named] if named else [f"{Path.home()}/.ollama/models", *_SERVICE_STORES]:
        with suppress(OSError):
            for file in sorted(Path(store, "manifests").absolute().glob("*/*/*/*")):
                found.setdefault(_short(list(file.parts[-4:])), file)
    return found


def _short(parts: list[str]) -> str:
    """As `ollama list` shows a host, a namespace, a model and a tag."""
    path = "/".join(parts[:-1]).removeprefix(f"{_HOST}/{_NAMESPACE}/").removeprefix(f"{_HOST}/")
    return f"{PREFIX}{path}:{parts[-1]}"


def _blobs(manifest: Path, kind: str) -> list[Path]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        listed = json.loads(manifest.read_bytes())["layers"]
        digests = [layer["digest"] for layer in listed if layer["mediaType"] == _LAYER + kind]
        blobs = manifest.parents[4] / "blobs"
        return [blobs / digest.replace(":", "-") for digest in digests if _DIGEST.fullmatch(digest)]
    return []
