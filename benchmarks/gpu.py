"""The natural benchmark from end to end on one GPU, and the times of a model of 7B's shape.

    hf download HuggingFaceTB/SmolLM2-135M --local-dir smollm     # where there is a network
    python -m benchmarks.gpu smollm

It uses no network, and needs about 40 GB of GPU memory and 16 GB of disk. Times are by the clock.
It exits with 1 if a figure misses its bound. `--rehearse` runs the same code at a size for a CPU.
"""

import argparse
import os
import secrets
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import peft
import torch
import transformers

from benchmarks.natural.fine_tune import train
from benchmarks.natural.recall import Figures
from benchmarks.natural.repository import Repository
from codeeraser import api
from codeeraser.audit.checks import pieces_to_check
from codeeraser.demo.repository import fill, write
from codeeraser.jobs.doctor.needs import Needs
from codeeraser.jobs.doctor.timing import made_up_secrets, seconds_per_place
from codeeraser.model.corpus import build_corpus
from codeeraser.model.devices import hardware
from codeeraser.model.loader import load_model
from codeeraser.model.loading.network import plan_loading
from codeeraser.unlearn.recipe import Recipe
from codeeraser.unlearn.schedule import Target
from codeeraser.unlearn.trainer import State, Trainer
from codeeraser_cli.render.progress import terminal_progress

# Qwen2.5-Coder-7B's.
SHAPE = {"hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28}
SHAPE |= {"num_attention_heads": 28, "num_key_value_heads": 4, "vocab_size": 152064}
_SMALL = {"hidden_size": 56, "intermediate_size": 64, "num_hidden_layers": 2}
_SEED, _MINUTES, _PLACES, _STEPS = 2, 10, 8, 5


def natural(base: Path, device: torch.device, folder: Path, *, rehearse: bool) -> Figures:
    repository, began, progress = Repository(_SEED), time.monotonic(), terminal_progress()
    files, texts = folder / "repository", list(repository.training_texts.values())
    if rehearse:
        # A small model learns a secret only by heart.
        few = fill({"app/db.py": 'import psycopg\n\nDB_PASSWORD = "<<password>>"\n'}, Random(_SEED))
        write(few, files)
        texts = [few[0].text.reveal()] * 400
    else:
        repository.write(files)
    with _measured(device) as took:
        train(texts, "lora", _SEED, folder / "lora", str(base))
    yield f"fine-tune: {took}", True
    settings = api.load_settings(
        files, model=base, base_adapter=folder / "lora", device=device.type
    )
    how: dict[str, Any] = {"settings": settings, "progress": progress}
    with chdir(files):
        with _measured(device) as took:
            probed = api.probe(**how)
        yield f"probe: {took}, {_tally(probed)}", "memorized" in _tally(probed)
        with _measured(device) as took:
            erased = api.erase(out=folder / "adapter", **how)
        yield (
            f"erase: {took}, {_tally(erased)}",
            erased.exit_code == 0 and "erased" in _tally(erased),
        )
    minutes = (time.monotonic() - began) / 60
    yield f"from end to end: {minutes:.1f} min", minutes < _MINUTES


def shaped(base: Path, device: torch.device, folder: Path, *, rehearse: bool) -> Figures:
    """Its weights are random, so only times and memory mean anything."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    shape = SHAPE | (_SMALL | {"vocab_size": len(tokenizer)} if rehearse else {})
    config = transformers.AutoConfig.for_model("llama", **shape)
    with device:
        network = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    network.save_pretrained(folder / "random")
    tokenizer.save_pretrained(folder / "random")
    lora = peft.LoraConfig(r=16, target_modules="all-linear", init_lora_weights=False)
    peft.get_peft_model(network, lora).save_pretrained(folder / "lora")
    del network
    settings = api.load_settings(folder, model="random", base_adapter=folder / "lora")
    for quantize in ("none", "nf4"):
        for line, met in _timed(replace(settings, quantize=quantize), device):
            yield f"--quantize {quantize}: {line}", met


def _timed(settings: api.Settings, device: torch.device) -> Figures:
    (pretrained, placement), progress = plan_loading(settings), terminal_progress()
    needs = Needs.of(pretrained.outline(), placement, settings)
    with _measured(device) as took:
        model = load_model(settings, progress)
    yield f"{placement.parameters:,} parameters load in {took}", True
    yield f"fast path: {model.slow_path or 'taken'}", not model.slow_path
    with _measured(device) as took:
        seconds_per_place(model, progress, _PLACES)
    yield f"probe of {_PLACES} places: {took}; estimated {needs.probe / 1e9:.1f} GB", True
    pieces = [piece for secret in made_up_secrets(_PLACES) for piece in pieces_to_check(secret)]
    recipe, corpus = Recipe(), build_corpus(model, [], lambda _: True)
    targets, state = [Target([piece]) for piece in pieces], State(failing=[*range(len(pieces))])
    with recipe.student(model, 0) as student:
        trainer = Trainer(recipe, corpus, progress, 0, state)
        with _measured(device) as took:
            trainer.train_round(student, targets, new=True)
        yield f"initializing: {took}", True
        trainer.max_steps = _STEPS
        with _measured(device) as took:
            while trainer.may_go_on:
                trainer.train_round(student, targets)
    yield f"{_STEPS} steps: {took}; estimated {needs.erase / 1e9:.1f} GB", True


class _Took:
    text = ""

    def __str__(self) -> str:
        return self.text


@contextmanager
def _measured(device: torch.device) -> Iterator[_Took]:
    hardware.free_memory(device)
    if on_gpu := device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
    took, began = _Took(), time.monotonic()
    yield took
    if on_gpu:
        torch.cuda.synchronize()
    peak = f", at most {torch.cuda.max_memory_allocated() / 1e9:.1f} GB" if on_gpu else ""
    took.text = f"{time.monotonic() - began:.1f} s{peak}"


def _tally(result: api.AuditResult) -> dict[str, int]:
    return dict(Counter(secret.status.value for secret in result.secrets))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("model", type=Path, help="the folder of SmolLM2-135M")
    parser.add_argument("--rehearse", action="store_true", help="one file and a small shape")
    parser.add_argument("--only", choices=(parts := {"natural": natural, "shaped": shaped}))
    arguments = parser.parse_args()
    device, missed = hardware.choose_device("auto"), False
    if not (arguments.model / "config.json").is_file():
        parser.error(f"{arguments.model} holds no model; see --help for how to bring it")
    if device.type != "cuda" and not arguments.rehearse:
        parser.error("PyTorch finds no GPU here; pass --rehearse to try the code on a CPU")
    os.environ["CODEERASER_KEY"] = secrets.token_hex(32)
    print(torch.cuda.get_device_name() if device.type == "cuda" else device, torch.__version__)
    for part in [parts[arguments.only]] if arguments.only else parts.values():
        with tempfile.TemporaryDirectory() as folder:
            asked = arguments.model.resolve(), device, Path(folder)
            for line, met in part(*asked, rehearse=arguments.rehearse):
                print(line if met else f"{line}  MISSED", flush=True)
                missed |= not met
    return missed


if __name__ == "__main__":
    sys.exit(main())
