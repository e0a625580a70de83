"""`doctor`: what this machine, a model and a server allow, before any long work.

It reads no repository, fetches no weights and records nothing.
"""

import platform
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from codeeraser import __version__
from codeeraser.core.errors import CodeEraserError
from codeeraser.core.extras import require, require_engine, require_ml
from codeeraser.core.ollama import is_gguf, local_path
from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings

_LIBRARIES = ("torch", "transformers", "peft", "accelerate", "bitsandbytes", "huggingface_hub")
_TIMEOUT = 30.0


@dataclass(frozen=True)
class Line:
    topic: str
    text: str
    # It would stop a job.
    problem: bool = False


def doctor(
    settings: Settings, progress: Progress, endpoint: str | None, served_model: str | None
) -> Iterator[Line]:
    """Each line as soon as it is known. A problem with one part does not hide the others."""
    python = f"Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    yield Line("codeeraser", f"{__version__}, on {python}")
    yield Line("git", shutil.which("git") or "not found, so --history and --staged cannot run")
    yield from _guarded("model", _local(settings, progress))
    if endpoint is not None:
        yield from _guarded("server", _server(settings, endpoint, served_model))


def in_bytes(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def _guarded(topic: str, lines: Iterator[Line]) -> Iterator[Line]:
    try:
        yield from lines
    except CodeEraserError as error:
        yield Line(topic, str(error), problem=True)


def _local(settings: Settings, progress: Progress) -> Iterator[Line]:
    if settings.model and is_gguf(settings.model):
        yield from _file(settings, progress)
        return
    try:
        require_ml()
    except CodeEraserError:
        if settings.model:
            raise
        yield Line("libraries", "the `ml` extra is not installed, so no model can be loaded")
        return
    from importlib import metadata

    from codeeraser.jobs.doctor.model import device_lines, model_lines

    yield Line("libraries", ", ".join(f"{name} {metadata.version(name)}" for name in _LIBRARIES))
    yield from device_lines(settings)
    if settings.model:
        yield from model_lines(settings, progress)
    else:
        yield Line("model", "none is named. Pass --model to see what it needs")


def _file(settings: Settings, progress: Progress) -> Iterator[Line]:
    require_engine(settings.model)
    from codeeraser.jobs.doctor.timing import time_lines
    from codeeraser.model.loader import load_model

    model = load_model(settings, progress)
    assert model.file
    weights, size = model.file.weights, local_path(settings.model_name).stat().st_size
    yield Line("libraries", weights.build)
    yield Line(
        "model", f"{settings.model}: {weights.shape.kind}, {weights.parameters:,} parameters"
    )
    yield Line("weights", f"{in_bytes(size)}, on the {'GPU' if weights.on_gpu else 'CPU'}")
    unpacked = f"{in_bytes(2 * weights.parameters)} in bfloat16, or twice that in float32"
    yield Line("memory", f"erase: it also holds the unpacked weights, {unpacked}")
    yield from time_lines(model, progress)


def _server(settings: Settings, address: str, served_model: str | None) -> Iterator[Line]:
    require("--endpoint", "ml", "httpx", "tenacity", "zxcvbn", "ahocorasick_rs")
    from codeeraser.serve.endpoint.client import connect
    from codeeraser.serve.endpoint.survey import Options, survey

    with connect(address, _TIMEOUT) as server:
        able = survey(server, Options(address, _TIMEOUT, served_model), settings)
    served = able.served
    filling = ", also in the middle of a file" if able.infilling else ""
    yield Line("server", f"{served.name} at {server.url} completes code{filling}")
    if served.base:
        yield Line(
            "server", f"It is an adapter. Clients can still ask for its base, {served.base}."
        )
    yield from (Line("server", note) for note in able.notes)
