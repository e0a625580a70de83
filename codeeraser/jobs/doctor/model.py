"""What a transformers model needs of this machine, and which export each server takes for it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from codeeraser.core.progress import Progress
from codeeraser.core.settings import Settings
from codeeraser.jobs.doctor import Line, in_bytes
from codeeraser.jobs.doctor.needs import Needs
from codeeraser.jobs.doctor.timing import time_lines
from codeeraser.model.devices import hardware
from codeeraser.model.devices.placement import (
    Placement,
    free_for_weights,
    usable_devices,
    weight_bytes,
)
from codeeraser.model.gguf.adapter import ARCHITECTURES
from codeeraser.model.loader import load_model
from codeeraser.model.loading import files
from codeeraser.model.loading.network import plan_loading
from codeeraser.serve.gguf_model import KINDS


def device_lines(settings: Settings) -> Iterator[Line]:
    for device in usable_devices(hardware.choose_device(settings.device)):
        kind = f" ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else ""
        yield Line(
            "device", f"{device}{kind}, with {in_bytes(hardware.free_memory(device, 0))} free"
        )


def model_lines(settings: Settings, progress: Progress) -> Iterator[Line]:
    free = free_for_weights(hardware.choose_device(settings.device), 0)
    pretrained, placement = plan_loading(settings)
    network, mergeable = pretrained.outline(), pretrained.stored_as == "none"
    kind = network.config.get_text_config().model_type
    yield Line("model", f"{settings.model_name}: {kind}, {placement.parameters:,} parameters")
    stored = str(placement.dtype).removeprefix("torch.")
    under = "" if settings.quantize == "none" else f" under {settings.quantize}"
    yield Line("weights", f"{in_bytes(placement.weight_bytes)} in {stored}{under}, {placement}")
    yield from _memory_lines(network, placement, settings, free, mergeable=mergeable)
    yield from _export_lines(kind, mergeable=mergeable)
    if not all(map(_is_here, filter(None, (settings, settings.of_reference)))):
        yield Line("time", "not measured: the weights are not here. `calibrate` downloads them")
        return
    yield from time_lines(load_model(settings, progress), progress)


def _memory_lines(
    network: Any, placement: Placement, settings: Settings, free: int, *, mergeable: bool
) -> Iterator[Line]:
    needs = Needs.of(network, placement, settings)
    short = f", and only {in_bytes(free)} is free"
    yield Line(
        "memory",
        f"probe: about {in_bytes(needs.probe)}{short * (needs.probe > free)}",
        needs.probe > free,
    )
    erase = f"erase: about {in_bytes(needs.erase)}, or {in_bytes(needs.slow_erase)} in more passes"
    yield Line("memory", erase + short * (needs.slow_erase > free), needs.slow_erase > free)
    if mergeable:
        size = weight_bytes(network, "none", network.dtype)
        room = hardware.free_memory(torch.device("cpu"), size)
        merge = f"a merged copy: {in_bytes(size)} of main memory, and as much disk"
        yield Line("memory", merge + f". Only {in_bytes(room)} is free" * (size > room))


def _export_lines(kind: str, *, mergeable: bool) -> Iterator[Line]:
    takes = {
        "vLLM and SGLang": {"peft": True, "merged": mergeable},
        "llama.cpp": {"gguf": kind in ARCHITECTURES, "merged": mergeable},
        "Ollama": {"ollama": mergeable and kind in KINDS, "merged": mergeable},
    }
    for servers, forms in takes.items():
        ways = " or ".join(f"--to {form}" for form, possible in forms.items() if possible)
        yield Line("export", f"{servers}: {ways or 'none. Use the unquantized model'}")


def _is_here(settings: Settings) -> bool:
    if Path(settings.model_name).exists():
        return True
    weights = files.weight_files(files.locate(settings))
    return bool(weights) and all(map(Path.exists, weights))
