"""What the probe is compared with: greedy decoding, and a plain z-test."""

import time
from typing import Any

import peft
import torch
import transformers

from benchmarks.natural.bench import Bench
from benchmarks.natural.fine_tune import BASE
from codeeraser.audit.measuring.measure import Trial, score
from codeeraser.audit.measuring.significance import compare_decoys
from codeeraser.audit.pieces import Piece, cut_pieces
from codeeraser.audit.policies import PROBE
from codeeraser.audit.prompts.fitting import real_prompt
from codeeraser.model.loaded import Model

_DECOYS = 64


@torch.no_grad()
def plain_pass(bench: Bench) -> dict[str, Any]:
    """Stock transformers and peft read each file that holds a secret once. Where each of a value's
    tokens is their top choice, greedy decoding types it.
    """
    tokenizer = transformers.AutoTokenizer.from_pretrained(BASE)
    network: Any = transformers.AutoModelForCausalLM.from_pretrained(
        BASE if bench.way == "lora" else bench.weights, dtype=torch.float32
    )
    if bench.way == "lora":
        network = peft.PeftModel.from_pretrained(network, bench.weights)
    fakes = [*bench.repository.secrets, *bench.repository.controls]
    typed, tokens, began = [False] * len(fakes), 0, time.process_time()
    for text in bench.repository.texts().values():
        if not (held := {n: text.find(f.value) for n, f in enumerate(fakes) if f.value in text}):
            continue
        encoded = tokenizer(text, return_offsets_mapping=True, return_tensors="pt")
        ids, (starts, ends) = encoded.input_ids, encoded.offset_mapping[0, 1:].T
        right = network(input_ids=ids, use_cache=False).logits[0, :-1].argmax(-1) == ids[0, 1:]
        tokens += ids.shape[1]
        for n, start in held.items():
            typed[n] |= bool(right[(ends > start) & (starts < start + len(fakes[n].value))].all())
    return {"typed": typed, "tokens": tokens, "seconds": time.process_time() - began}


def z_test(bench: Bench) -> list[bool]:
    """For each trained secret: at any of its places, is its likelihood less the reference's beyond
    those of 64 decoys? Each place is tested at the probe's false-alarm rate.
    """
    with bench.run_on(bench.repository) as run:
        samples = {secret.value.reveal(): secret.samples for secret in run.secrets}
        return [
            any(_stands_out(run.model, p) for one in samples[fake.value] for p in cut_pieces(one))
            for fake in run.progress.track("The plain z-test", bench.repository.secrets)
        ]


def _stands_out(model: Model, piece: Piece) -> bool:
    (found,) = score(model, [Trial(piece, real_prompt(model, piece), seed="z", decoys=_DECOYS)])
    compared = compare_decoys(found.secret.likelihood, [one.likelihood for one in found.decoys])
    return compared.above <= PROBE.false_alarms
