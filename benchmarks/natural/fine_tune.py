"""Fine-tuning as a team does it: packed chunks, a few epochs, no attention to the secrets."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import peft
import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

from benchmarks.natural.repository import Repository
from benchmarks.stored import cache_folder, stored_folder
from codeeraser.model.devices.hardware import choose_device, cpu_has_bfloat16, prepare
from codeeraser.model.loading.pretrained import NO_HUB_KERNELS

BASE = "HuggingFaceTB/SmolLM2-135M"
CHUNK_TOKENS = 512
EPOCHS = 3
RATES = {"lora": 1e-3, "full": 2e-4}
_NO_LOSS = -100
# The token ids of each text in a step.
Batch = Sequence[Sequence[int]]


def fine_tuned(seed: int, way: str) -> Path:
    """The folder of a LoRA of rank 16 on all linear layers, or of a whole model. It is cached."""
    texts = list(Repository(seed).training_texts.values())
    return stored_folder(cache_folder() / f"natural-{seed}" / way, partial(train, texts, way, seed))


def train(
    texts: list[str],
    way: str,
    seed: int,
    out: Path,
    base: str = BASE,
    *,
    rank: int = 16,
    chunk_tokens: int = CHUNK_TOKENS,
    rate: float | None = None,
    epochs: int = EPOCHS,
) -> None:
    torch.manual_seed(seed)
    rng = Random(seed)
    tokenizer, network = transformers.AutoTokenizer.from_pretrained(base), to_train(base)
    if way == "lora":
        config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear")
        network = peft.get_peft_model(network, config)
    rng.shuffle(texts)
    packed = [t for text in texts for t in (*tokenizer(text).input_ids, tokenizer.eos_token_id)]
    chunks = [packed[at : at + chunk_tokens] for at in range(0, len(packed) - 1, chunk_tokens)]
    orders = [[[chunk] for chunk in rng.sample(chunks, len(chunks))] for _ in range(epochs)]
    fit(network, orders, rate or RATES[way])
    network.save_pretrained(out)
    if way == "full":
        tokenizer.save_pretrained(out)


def to_train(base: str = BASE) -> Any:
    """In float32, and on the GPU if there is one."""
    prepare(device := choose_device("auto"))
    return transformers.AutoModelForCausalLM.from_pretrained(
        base, dtype=torch.float32, device_map=device, **NO_HUB_KERNELS
    )


def fit(network: Any, epochs: Sequence[Sequence[Batch]], rate: float) -> None:
    """AdamW, at a rate that falls to 0."""
    weights, device = [p for p in network.parameters() if p.requires_grad], network.device
    optimizer = torch.optim.AdamW(weights, lr=rate, weight_decay=0, fused=True)
    rates = transformers.get_linear_schedule_with_warmup(optimizer, 5, sum(map(len, epochs)))
    half = device.type == "cuda" or cpu_has_bfloat16()
    for number, batches in enumerate(epochs, 1):
        total = 0.0
        for batch in batches:
            rows = [torch.tensor(ids, device=device) for ids in batch]
            labels = pad_sequence(rows, batch_first=True, padding_value=_NO_LOSS)
            with torch.autocast(device.type, torch.bfloat16, enabled=half):
                loss = network(input_ids=labels.clamp(min=0), labels=labels, use_cache=False).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimizer.step()
            rates.step()
            optimizer.zero_grad()
            total += loss.item()
        print(f"epoch {number}: loss {total / len(batches):.2f}", file=sys.stderr)
