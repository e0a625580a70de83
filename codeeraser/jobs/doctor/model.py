"""What a model needs of this machine, and which export each server takes for it."""

import time
from collections.abc import Iterator
from pathlib import Path
from random import Random
from string import ascii_letters, digits
from typing import Any

import torch

from codeeraser.audit.verdicts import probe_secrets
from codeeraser.core.forecast import roughly
from codeeraser.core.keys import Key
from codeeraser.core.progress import Progress
from codeeraser.core.secret_text import SecretText
from codeeraser.core.settings import Settings
from codeeraser.core.verdict import EL_ORDERS, Metrics
from codeeraser.jobs.doctor import Line
from codeeraser.jobs.duration import seconds_to_erase
from codeeraser.model import files, hardware
from codeeraser.model.loaded import Model
from codeeraser.model.loader import load_model, plan_loading
from codeeraser.model.memory import explaining_memory
from codeeraser.model.needs import Needs
from codeeraser.model.placement import Placement, free_for_weights, usable_devices, weight_bytes
from codeeraser.scan.engine import Scanner
from codeeraser.scan.split import Secret, split
from codeeraser.serve.gguf_adapter import ARCHITECTURES

_TIMED, _ERASED = 4, 10
_FILLER = "def total_{0}(orders):\n    return sum(order.amount for order in orders[{0}:])\n\n\n"
# Nothing exceeds these, so each value gets the whole of the likelihood test.
NO_THRESHOLDS = Metrics(1.0, dict.fromkeys(EL_ORDERS, 1.0))


def device_lines(settings: Settings) -> Iterator[Line]:
    for device in usable_devices(hardware.choose_device(settings.device)):
        kind = f" ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else ""
        yield Line("device", f"{device}{kind}, with {_size(hardware.free_memory(device, 0))} free")


def model_lines(settings: Settings, progress: Progress) -> Iterator[Line]:
    free = free_for_weights(hardware.choose_device(settings.device), 0)
    model: Model | None = None
    if files.is_gguf(settings.model_name):
        model = load_model(settings, progress)
        network, dtype, mergeable = model.network, model.network.dtype, False
        size = weight_bytes(network, "none", dtype)
        placement = Placement(model.device, dtype, network.num_parameters(), size)
    else:
        pretrained, placement = plan_loading(settings)
        network, mergeable = pretrained.outline(), pretrained.stored_as == "none"
    kind = network.config.get_text_config().model_type
    yield Line("model", f"{settings.model_name}: {kind}, {placement.parameters:,} parameters")
    stored = str(placement.dtype).removeprefix("torch.")
    under = "" if settings.quantize == "none" else f" under {settings.quantize}"
    yield Line("weights", f"{_size(placement.weight_bytes)} in {stored}{under}, {placement}")
    yield from _memory_lines(network, placement, settings, free, mergeable=mergeable)
    yield from _export_lines(kind, is_gguf=model is not None, mergeable=mergeable)
    if not all(map(_is_here, filter(None, (settings, settings.of_reference)))):
        yield Line("time", "not measured: the weights are not here. `calibrate` downloads them")
        return
    model = model or load_model(settings, progress)
    yield Line("fast path", f"not taken, since {model.slow_path}" if model.slow_path else "taken")
    with explaining_memory():
        pace = seconds_per_place(model, progress, _TIMED)
        erasing = seconds_to_erase(model, _ERASED) + 2 * _ERASED * pace
    yield Line("time", f"probe: about {pace:.2f} s for each place that a secret stands at")
    yield Line("time", f"erase: {roughly(erasing)} for {_ERASED} secrets")


def made_up_secrets(count: int) -> list[Secret]:
    rng, scanner, documents = Random(0), Scanner(), []
    for number in range(count):
        value = "".join(rng.choices(ascii_letters + digits, k=24))
        code = "".join(map(_FILLER.format, rng.sample(range(100), 6)))
        documents.append(scanner.scan_text(f'{code}API_TOKEN = "{value}"\n', f"{number}.py"))
    return list(split(documents, Key(SecretText("these are no secrets"))))


def seconds_per_place(model: Model, progress: Progress, count: int) -> float:
    secrets, began = made_up_secrets(count), time.monotonic()
    probe_secrets(model, secrets, NO_THRESHOLDS, progress, title="Timing a probe")
    return (time.monotonic() - began) / count


def _memory_lines(
    network: Any, placement: Placement, settings: Settings, free: int, *, mergeable: bool
) -> Iterator[Line]:
    needs = Needs.of(network, placement, settings)
    short = f", and only {_size(free)} is free"
    yield Line(
        "memory",
        f"probe: about {_size(needs.probe)}{short * (needs.probe > free)}",
        needs.probe > free,
    )
    erase = f"erase: about {_size(needs.erase)}, or {_size(needs.slow_erase)} in more passes"
    yield Line("memory", erase + short * (needs.slow_erase > free), needs.slow_erase > free)
    if mergeable:
        size = weight_bytes(network, "none", network.dtype)
        room = hardware.free_memory(torch.device("cpu"), size)
        merge = f"a merged copy: {_size(size)} of main memory, and as much disk"
        yield Line("memory", merge + f". Only {_size(room)} is free" * (size > room))


def _export_lines(kind: str, *, is_gguf: bool, mergeable: bool) -> Iterator[Line]:
    takes = {
        "vLLM, SGLang and TGI": {"peft": not is_gguf, "merged": mergeable},
        "llama.cpp": {"gguf": kind in ARCHITECTURES, "merged": mergeable},
        "Ollama": {"merged": mergeable},
    }
    for servers, forms in takes.items():
        ways = " or ".join(f"--to {form}" for form, possible in forms.items() if possible)
        yield Line("export", f"{servers}: {ways or 'none. Use the unquantized model'}")


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def _is_here(settings: Settings) -> bool:
    if Path(settings.model_name).exists():
        return True
    weights = files.weight_files(files.locate(settings))
    return bool(weights) and all(map(Path.exists, weights))
